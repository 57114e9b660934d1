"""Labels as Python programs hold them: lists of names or numbers, single labels, or an indicator matrix."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array, issparse

from polytag.arrays import as_list, is_missing
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix, PartialLabels
from polytag.labels.names import Form, clean, key

_JOINERS = re.compile(r"""[|;,\[\]'"]""")


def label_matrix(given: Any, columns: Sequence[str] | None = None) -> tuple[LabelMatrix, Form]:
    """`columns` names those of an indicator matrix that has no names of its own."""
    if isinstance(given, str | bytes | Mapping) or not (isinstance(given, Iterable) or issparse(given)):
        raise DataError("Give the labels as a list with one list of labels for each text, or as a 0/1 matrix.")
    if len(getattr(given, "shape", ())) == 2 and (issparse(given) or _is_numeric(np.asarray(given))):
        names = getattr(given, "column_names", getattr(given, "columns", columns))
        return _from_indicators(given, names), "matrix"
    rows = as_list(np.asarray(given) if len(getattr(given, "shape", ())) == 2 else given)
    if not set(map(type, rows)) <= {list, tuple, PartialLabels}:
        _refuse_joined({row for row in rows if isinstance(row, str)})
        rows = [_row(row) for row in rows]
    values = _distinct(rows)
    if all(type(value) is str for value in values):
        return LabelMatrix.from_rows(rows), "names"
    if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1 and all(map(_is_mark, values)):
        return _from_indicators(rows, columns), "matrix"
    whole = all(isinstance(value, Real) and float(value).is_integer() for value in values if not is_missing(value))
    named = [[str(int(value) if whole else value) for value in row if not is_missing(value)] for row in rows]
    matrix = LabelMatrix.from_rows(named)
    return (matrix.aligned(sorted(matrix.names, key=int)), "integers") if whole else (matrix, "names")


def _refuse_joined(cells: set[str]) -> None:
    """A string is one label, unless it is plainly made of others."""
    parts = {cell: [part for part in map(key, _JOINERS.split(cell)) if part] for cell in cells}
    counts = Counter(part for found in parts.values() for part in set(found))
    for cell, found in sorted(parts.items()):
        if len(found) > 1 and all(counts[part] > 1 for part in found):
            raise DataError(
                f"{cell!r} looks like several labels in one string. Give a list of labels for each text (a list of "
                "one, if it is one label), or let polytag.read split them."
            )


def _row(row: Any) -> Sequence[Any]:
    if is_missing(row):
        return []
    if isinstance(row, Mapping):
        raise DataError("A row's labels are a dict. Give a list of the labels that apply, or a 0/1 matrix.")
    return as_list(row) if isinstance(row, Iterable) and not isinstance(row, str) else [row]


def _distinct(rows: Iterable[Iterable[Any]]) -> set[Any]:
    try:
        values = {value for row in rows for value in row}
    except TypeError:
        values = {()}
    if not all(isinstance(value, str | Real | np.bool_) or is_missing(value) for value in values):
        raise DataError("Each label must be a string or a number. Give one flat list of labels for each text.")
    return values


def _is_mark(value: Any) -> bool:
    return is_missing(value) or (isinstance(value, Integral | float | np.bool_) and value in (-1, 0, 1))


def _is_numeric(table: Any) -> bool:
    return table.dtype.kind in "biuf" or (table.dtype == object and all(map(_is_mark, table.ravel())))


def _from_indicators(given: Any, columns: Iterable[Any] | None) -> LabelMatrix:
    if not issparse(given):
        given = np.asarray(given)
        if given.dtype == object:
            given = np.where(np.vectorize(is_missing, otypes=[bool])(given), np.nan, given).astype(np.float32)
    cells = coo_array(given)
    names = tuple(clean(str(name)) for name in (range(cells.shape[1]) if columns is None else columns))
    present, unknown = cells.data == 1, (cells.data == -1) | (cells.data != cells.data)
    if not (present | unknown | (cells.data == 0)).all():
        raise DataError("An indicator matrix holds 1 (present), 0 (absent), and -1 or NaN (unknown), and no more.")
    if (cells.data == -1).any() and np.count_nonzero(cells.data) == np.prod(cells.shape):
        raise DataError("This matrix has -1 and no 0. Here -1 means unknown; if it means absent, give `y > 0`.")
    if len(set(map(key, names))) != cells.shape[1] or len(names) != cells.shape[1]:
        raise DataError(f"The matrix has {cells.shape[1]} columns, which must match {len(names)} distinct labels.")
    marked, masked = (
        csr_array((kept[kept], (cells.row[kept], cells.col[kept])), cells.shape) for kept in (present, unknown)
    )
    return LabelMatrix(names, marked, masked, np.zeros(cells.shape[0], bool))
