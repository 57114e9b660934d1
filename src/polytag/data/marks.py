"""Labels kept as a column each, with a mark such as 1, x or yes in the rows that carry them."""

import re
import unicodedata
from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array

from polytag.data.columns import Column
from polytag.data.phrases import quoted
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix


class Mark(IntEnum):
    BLANK = 0
    YES = 1
    NO = 2
    UNKNOWN = 3
    MINUS_ONE = 4  # "no" where the other mark is 1, "unknown" where 0 or a blank says no
    OTHER = 5


_SPELLINGS = {
    Mark.YES: "x × ✓ ✔ ☑ ✅ √ ○ 〇 ◯ ◎ ⭕ ● + y yes t true p pos positive checked ja j oui si sí sim wahr vrai "
    "verdadero да 是 はい",
    Mark.NO: "- – — ✗ ✘ ☐ ❌ n no f false neg negative unchecked nein nee non não falsch faux falso нет 否 いいえ",
    Mark.UNKNOWN: "? ?? na n/a #n/a <na> nan null none unknown unsure",
    Mark.MINUS_ONE: "(1) 1- −1 –1",
}
_WORDS = {word: mark for mark, words in _SPELLINGS.items() for word in words.split()}
_CROSSES, _TICKS, _CIRCLES = frozenset("x×"), frozenset("✓✔☑✅√●"), frozenset("○〇◯◎⭕")
_NUMBERS = {1.0: Mark.YES, 0.0: Mark.NO, -1.0: Mark.MINUS_ONE}


def _word(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).casefold().strip().rstrip(".\ufe0f")


@lru_cache(maxsize=4096)
def _short_mark(cell: str) -> Mark:
    word = _word(cell)
    if word in _WORDS:
        return _WORDS[word]
    try:
        return _NUMBERS.get(float(re.sub(r"^(-?[01]),(0{1,2})$", r"\1.\2", word)), Mark.OTHER)
    except ValueError:
        return Mark.OTHER


def mark_of(cell: str) -> Mark:
    cell = cell.strip()
    if not cell:
        return Mark.BLANK
    return _short_mark(cell) if len(cell) <= 30 else Mark.OTHER


def mark_share(column: Column) -> float:
    """Of the cells that are not blank."""
    return column.share(lambda cell: mark_of(cell) != Mark.OTHER)


def looks_marked(column: Column) -> bool:
    """True also where a few cells are not marks: those must be reported, not the column ignored."""
    if not column.share(lambda cell: mark_of(cell) in (Mark.YES, Mark.NO)):
        return bool(column.sample) and column.share(lambda cell: cell == "?" or cell == "-1") == 1
    others = round((1 - mark_share(column)) * len(column.sample))
    return others <= max(1, len(column.sample) / 4)


def mark_style(column: Column) -> str:
    """Digits or words, and which: columns filled in together share a style."""
    cells = [cell.casefold() for cell in column.sample if mark_of(cell) in (Mark.YES, Mark.NO)]
    if 2 * sum(cell in ("true", "false") for cell in cells) > len(cells):
        return "boolean"
    if 2 * sum(cell.endswith("checked") for cell in cells) > len(cells):
        return "boxes"
    return "digits" if 2 * sum(any(map(str.isdigit, cell)) for cell in cells) >= len(cells) else "words"


def read_marks(columns: Sequence[Column]) -> LabelMatrix:
    marks = [_marks(column) for column in columns]
    if _crosses_say_no(columns, marks):
        for column, own in zip(columns, marks, strict=True):
            own[_written_as(column, _CROSSES)] = Mark.NO
    says_no = any(np.isin(column, (Mark.NO, Mark.BLANK)).any() for column in marks)
    doubts = (Mark.UNKNOWN, Mark.MINUS_ONE) if says_no else (Mark.UNKNOWN,)
    rows = len(marks[0])
    present = _sparse([np.flatnonzero(column == Mark.YES) for column in marks], rows)
    unknown = _sparse([np.flatnonzero(np.isin(column, doubts)) for column in marks], rows)
    names = tuple(column.own_name or str(column) for column in columns)
    return LabelMatrix(names, present, unknown, np.zeros(rows, bool)).tidied()


def _crosses_say_no(columns: Sequence[Column], marks: list[NDArray[np.int8]]) -> bool:
    """A cross is the opposite of a circle, and of a tick unless something else is the usual no."""
    written = {_word(value) for column in columns for value in column.distinct[0]}
    if written.isdisjoint(_CROSSES) or written.isdisjoint(_TICKS | _CIRCLES):
        return False
    crosses = sum(int(_written_as(column, _CROSSES).sum()) for column in columns)
    noes = sum(int(np.isin(own, (Mark.NO, Mark.BLANK)).sum()) for own in marks)
    return crosses > noes or not written.isdisjoint(_CIRCLES)


def _written_as(column: Column, words: frozenset[str]) -> NDArray[np.bool_]:
    values, codes = column.distinct
    return np.array([_word(value) in words for value in values], bool)[codes]


def _marks(column: Column) -> NDArray[np.int8]:
    values, codes = column.distinct
    marks = [mark_of(value) for value in values]
    if Mark.OTHER in marks:
        code = marks.index(Mark.OTHER)
        raise DataError(
            f"{column.place(code)} holds {quoted(values[code])}, which is not a mark. Write 1, x or yes "
            "where the label applies, 0, no or nothing where it does not, and ? where it is unknown. "
            "If this column is not a label, name the ones that are with --labels."
        )
    return np.array(marks, np.int8)[codes]


def _sparse(columns: list[NDArray[np.int64]], rows: int) -> csr_array:
    starts = np.cumsum([0, *map(len, columns)])
    cells = np.ones(starts[-1], bool)
    return csc_array((cells, np.concatenate(columns), starts), shape=(rows, len(columns))).tocsr()
