"""Labels written by name in a column's cells. Each distinct cell is parsed once."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polytag.data import corrections, lists
from polytag.data.columns import Column
from polytag.data.formats import FASTTEXT_PREFIX
from polytag.data.marks import Mark, mark_of
from polytag.data.phrases import quoted
from polytag.data.separators import (
    PUNCTUATION,
    UnclearSpacesError,
    detect_separators,
    known_separators,
    split,
)
from polytag.data.vocabulary import CORRECTED, PREDICTED
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix, PartialLabels
from polytag.labels.names import commonest_spellings, key

MAX_LABEL = 1_000
MAX_LABEL_CELL = 1_000_000
_SPELT_SEPARATORS = {"\\t": "\t", "tab": "\t", "\\n": "\n", "newline": "\n", "space": " "}
_SEPARATOR_NAMES = {" ": "spaces", "\t": "tabs", "\n": "line breaks"}
_WHOLE_FLOAT = re.compile(r"\d+\.0")


def read_cells(
    column: Column, label_sep: str | None, known: Sequence[str], one_of_several: bool = False
) -> tuple[LabelMatrix, str]:
    """The column's labels, and a few words on how they were written."""
    values, codes = column.distinct
    cells = [value.strip() for value in values]
    _check_sizes(column, [[cell] for cell in cells], MAX_LABEL_CELL)
    counts = np.bincount(codes, minlength=len(cells)).tolist()
    ours = column.name in (PREDICTED, CORRECTED)
    if label_sep is None and ours:
        label_sep = "|"
    elif label_sep is None and one_of_several and not any(each in cell for cell in cells for each in PUNCTUATION):
        label_sep = ""  # among several columns of labels, a space is part of a name
    if column.name == CORRECTED:
        sets, layout = list(map(corrections.understood, cells)), "edited labels"
    else:
        sets, layout = _parsed(column, cells, counts, label_sep, frozenset(map(key, known)))
    _check_sizes(column, sets, MAX_LABEL)
    declared: list[str] = []
    if not ours and _is_multi_hot(column, sets):
        declared = [str(at) for at in range(max(map(len, sets)))]
        sets, layout = [_positions(marks) for marks in sets], "0/1 lists, with labels named by position"
    elif not ours and _are_ids_as_floats(cells, known):
        sets = [[cell.removesuffix(".0")] if cell else [] for cell in cells]
    if column.key == "annotations" and any('"result"' in cell for cell in cells):
        # Label Studio exports the tasks that nobody has opened yet, too.
        sets = [PartialLabels() if cell in ("", "[]") else names for cell, names in zip(cells, sets, strict=True)]
    return _by_row(sets, counts, declared).take(codes).tidied(), layout


def _by_row(sets: list[list[str]], counts: list[int], declared: list[str]) -> LabelMatrix:
    """One row for each distinct cell, under the spellings that are commonest over all rows."""
    matrix = LabelMatrix.from_rows(sets, declared)
    spellings: Counter[str] = Counter()
    for names, count in zip(sets, counts, strict=True):
        for name in names:
            spellings[name] += count
    commonest = commonest_spellings(spellings)
    return replace(matrix, names=tuple(commonest.get(key(name), name) for name in matrix.names))


def _parsed(
    column: Column, cells: list[str], counts: list[int], label_sep: str | None, known: frozenset[str]
) -> tuple[list[list[str]], str]:
    listed = [None if known and key(cell) in known else lists.quoted_list(cell) for cell in cells]
    rest = {at: cell for at, cell in enumerate(cells) if cell and listed[at] is None}
    layout = "lists" if any(names is not None for names in listed) else ""
    for at, cell in rest.items():
        if lists.OPENS_LIST.match(cell) and (layout or cell[0] != "(") and key(cell) not in known:
            raise DataError(
                f"{column.place(at)} holds {quoted(cell)}, which is not a list of labels or an object of "
                '0/1 marks. Write it like ["a", "b"], or choose another column with --labels.'
            )
    if label_sep is None and rest and all(map(lists.angled_list, rest.values())):
        return [listed[at] or lists.angled_list(cell) or [] for at, cell in enumerate(cells)], "<a><b> tags"
    if label_sep is None and not known.intersection(map(key, rest.values() if known else ())):
        bracketed = {at: lists.bracketed_list(cell) or [] for at, cell in rest.items()}
        several = any(len(names) > 1 for names in bracketed.values())
        if rest and all(bracketed.values()) and (several or all(cell[0] == "【" for cell in rest.values())):
            return [listed[at] or bracketed.get(at, []) for at in range(len(cells))], "[a][b] tags"
        inside = {at: bare for at, cell in rest.items() if (bare := lists.bare_list(cell)) is not None}
        if 2 * len(inside) > len(rest):
            rest, layout = rest | inside, "lists"
    weights: Counter[str] = Counter()
    for at, cell in rest.items():
        weights[cell] += counts[at]
    separators = _separators(column, weights, label_sep, known)
    sets = [
        names if names is not None else _split(rest.get(at, ""), separators, known if not label_sep else None)
        for at, names in enumerate(listed)
    ]
    between = " and ".join(_SEPARATOR_NAMES.get(each, repr(each)) for each in separators)
    return sets, layout or (f"separated by {between}" if separators else "one label a cell")


def _separators(column: Column, cells: Counter[str], label_sep: str | None, known: frozenset[str]) -> list[str]:
    if label_sep is not None:
        return [_SPELT_SEPARATORS.get(label_sep, label_sep)] if label_sep else []
    if cells and all(cell.startswith(FASTTEXT_PREFIX) for cell in cells):
        return [" "]
    if known and (settled := known_separators(cells, known)) is not None:
        return settled
    try:
        return detect_separators(cells)
    except UnclearSpacesError as error:
        raise DataError(
            f"In {column.table.origin.name}, column {column}, {quoted(error.args[0])} could be one label or "
            'several. Give --label-sep " " if spaces separate labels, or --label-sep "|" if they do not.'
        ) from error


def _split(cell: str, separators: list[str], known: frozenset[str] | None) -> list[str]:
    """`known` is None where the separator was given, and the cell is to be taken literally."""
    pieces = [cell] if cell else []
    for separator in separators:
        pieces = [
            part
            for piece in pieces
            for part in ([piece] if known and key(piece) in known else split(piece, [separator]))
        ]
    return [(piece if known is None else _unquoted(piece)).removeprefix(FASTTEXT_PREFIX) for piece in pieces]


def _unquoted(name: str) -> str:
    return name[1:-1] if name[0] == name[-1] == '"' and name.count('"') == 2 else name


def _check_sizes(column: Column, sets: list[list[str]], limit: int) -> None:
    for at, names in enumerate(sets):
        if names and max(map(len, names)) > limit:
            raise DataError(
                f"{column.place(at)} holds more than {limit:,} characters where labels should be. "
                "Correct the cell, or choose the label column with --labels."
            )


def _are_ids_as_floats(cells: list[str], known: Sequence[str]) -> bool:
    """A column of ids with one blank cell comes out of pandas as 3.0, 17.0."""
    floats = [cell for cell in cells if cell and not cell.isdecimal()]
    if not floats or not all(map(_WHOLE_FLOAT.fullmatch, floats)):
        return False
    mixed = not {cell.removesuffix(".0") for cell in floats}.isdisjoint(cells)
    return set(known).isdisjoint(floats) if known else mixed or "" in cells


def _is_multi_hot(column: Column, sets: list[list[str]]) -> bool:
    """A list of ids has no reason to repeat one, and a list of marks soon does."""
    spellings = {name for names in sets for name in names}
    if not all(
        mark_of(name) != Mark.OTHER and (name[-1:] in "01." or name.lower() in ("true", "false")) for name in spellings
    ):
        return False
    lengths = Counter(len(names) for names in sets if names)
    if not any(len(set(names)) < len(names) for names in sets) and (set(lengths) != {2} or sum(lengths.values()) < 2):
        return False
    usual = lengths.most_common(1)[0][0]
    for at, names in enumerate(sets):
        if names and len(names) != usual:
            raise DataError(
                f"{column.place(at)} has {len(names)} marks where other rows have {usual}. "
                "Give every row one 0 or 1 for each label."
            )
    return True


def _positions(cells: list[str]) -> list[str]:
    marks = list(enumerate(map(mark_of, cells)))
    unknown = [str(at) for at, mark in marks if mark in (Mark.UNKNOWN, Mark.MINUS_ONE)]
    return PartialLabels((str(at) for at, mark in marks if mark == Mark.YES), unknown)
