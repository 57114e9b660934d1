"""Which columns hold the text."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from polytag.data import vocabulary as words
from polytag.data.arrays import concatenated, literal
from polytag.data.columns import Column, chosen, named
from polytag.data.options import ReadOptions, Trained
from polytag.data.phrases import listed
from polytag.errors import DataError

_CODE = re.compile(r"[A-Za-z_#:./-]*\d[A-Za-z\d_#:./-]*")
_STRUCTURE = re.compile(r"""[\[({]\s*["'{\])}]|\[[\d\s,.]+\]$|<[^<>]+><""")
_LABEL_NAMES = words.TAG_NAMES | words.CLASS_NAMES


def text_columns(
    columns: Sequence[Column], options: ReadOptions, trained: Trained, taken: Sequence[Column] = ()
) -> list[Column]:
    """In the order in which they are joined. `taken` columns are known to hold something else."""
    if options.text:
        return chosen(columns, options.text, "--text")
    added = words.ADDED_COLUMNS if named(columns, words.CORRECTED) else ()
    free = [column for column in columns if column not in taken and column.name not in added]
    if len(columns) == 1 and columns[0].table.origin.plain_lines:
        return list(columns)
    return _as_trained(free, trained) or _detected(free, columns)


def joined_text(columns: Sequence[Column]) -> pa.Array:
    """The columns' cells with a line break between those that are not empty."""
    text = columns[0].cells
    for column in columns[1:]:
        both = pc.and_(pc.not_equal(text, literal("")), pc.not_equal(column.cells, literal("")))
        text = concatenated(text, pc.if_else(both, literal("\n"), literal("")), column.cells)
    return text


def _as_trained(columns: Sequence[Column], trained: Trained) -> list[Column]:
    found = {name: named(columns, name) for name in trained.text_columns}
    present = [column for matches in found.values() for column in matches]
    missing = [name for name, matches in found.items() if not matches]
    if any(map(words.NUMBERED_COLUMN.fullmatch, found)):
        # A position means less than a name: this file's columns may be arranged differently.
        best = max(map(_weight, columns), default=0)
        return [] if missing or 2 * max(map(_weight, present)) < best else present
    if present and missing:
        raise DataError(
            f"Training uses the columns {listed(found)}, but {present[0].table.origin.name} lacks "
            f"{listed(missing)}. Add it, or choose the text with --text (such as --text {str(present[0])!r})."
        )
    return present


def _detected(free: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    if len(columns) == 1 and columns[0].key not in _LABEL_NAMES:
        return list(columns)
    weights = {column: weight for column in free if (weight := _weight(column))}
    titles = [column for column in weights if column.key in words.TITLE_NAMES]
    title = max(titles, key=lambda column: (column.key != "summary", weights[column]), default=None)
    bodies = sorted((c for c in weights if c is not title), key=lambda column: -weights[column])
    if title:
        bodies = [body for body in bodies if _name_bonus(body) > 1 or weights[body] > 1.5 * weights[title]]
        if not bodies:
            return [title]
    if not bodies:
        return _only_by_name(free, columns)
    rivals = [body for body in bodies if 2 * weights[body] > weights[bodies[0]]]
    if len(rivals) > 1:
        raise DataError(
            f"{columns[0].table.origin.name} has more than one column that could be the text: "
            f"{listed(sorted(rivals, key=lambda column: column.position))}. "
            "Choose one with --text, or repeat --text to join several."
        )
    return [title, bodies[0]] if title and not _is_the_label(title, bodies[0], columns) else bodies[:1]


def _only_by_name(free: Sequence[Column], columns: Sequence[Column]) -> list[Column]:
    """For a table whose texts are all empty or look like figures."""
    by_name = [column for column in free if _name_bonus(column) > 1 or column.key in words.TITLE_NAMES]
    if by_name:
        return [max(by_name, key=_name_bonus)]
    if not len(columns[0].table):
        return list(columns[:1])
    raise DataError(
        f"No column of {columns[0].table.origin.name} looks like text. Its columns are "
        f"{listed(columns, 30)}. Choose one with --text."
    )


def _is_the_label(title: Column, body: Column, columns: Sequence[Column]) -> bool:
    """A "subject" that repeats, in a table with nothing else to learn, is a school subject or the like."""
    others = [c for c in columns if c not in (title, body) and not words.is_record_name(c.own_name)]
    return not others and title.variety < 0.6 * body.variety


def _name_bonus(column: Column) -> float:
    last_word = "".join(words.name_words(column.own_name)[-1:])
    if column.key in words.TITLE_NAMES:
        return 1
    if column.key in words.TEXT_NAMES:
        return 100
    if column.key in words.BODY_NAMES or last_word in words.TEXT_NAMES:
        return 8
    return 3 if last_word in words.BODY_NAMES | words.PROSE_NAMES else 1


def _weight(column: Column) -> float:
    """How much the column looks like the text: mostly its length, weighted by its name."""
    name_words = [word.rstrip("0123456789") for word in words.name_words(column.own_name)]
    bonus = _name_bonus(column)
    if column.key in words.TEXT_NAMES and not column.is_nested:
        return bonus * (1 + _mean_length(column))
    if words.TAG_NAMES.intersection(name_words) or _LABEL_NAMES.intersection(name_words[-1:]):
        return 0
    if column.holds_facts or column.share(_CODE.fullmatch) >= 0.8 or column.share(_STRUCTURE.match) >= 0.8:
        return 0
    if bonus == 1 and column.key not in words.TITLE_NAMES:
        if column.name and words.is_record_name(column.own_name):
            bonus = 0.1
        if _mean_length(column) < 3:
            return 0
    return bonus * _mean_length(column) * column.variety


def _mean_length(column: Column) -> float:
    """In bytes, so that scripts with few characters to a word are not at a disadvantage."""
    size = sum(len(cell.encode()) for cell in column.sample) / max(1, len(column.sample))
    return size * len(column.filled) / max(1, len(column.table))
