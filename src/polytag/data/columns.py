"""A table's columns as text, with cheap facts about each, and finding one by name or number."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from polytag.data.arrays import as_text, distinct, holds_json, is_blank, strings, take, to_json
from polytag.data.phrases import listed
from polytag.data.table import Table
from polytag.data.vocabulary import ADDRESS, is_figure, name_key
from polytag.errors import DataError

_SAMPLE_SIZE = 500
_SAMPLE_WIDTH = 1_000
_DEEPEST_FIELD = 3
_MOST_FIELDS = 50


class Column:
    """Cells are converted and examined on demand: most columns of a wide export are never needed."""

    def __init__(self, table: Table, name: str, load: Callable[[], pa.Array], position: int) -> None:
        self.table, self.name, self._load, self.position = table, name, load, position
        self.own_name = name  # without the path, for a field of nested objects
        self.is_nested = False

    def __str__(self) -> str:
        return self.name or f"column {self.position + 1}"

    @cached_property
    def key(self) -> str:
        return name_key(self.own_name)

    @cached_property
    def cells(self) -> pa.Array:
        return self._load()

    @cached_property
    def filled(self) -> NDArray[np.int64]:
        """The rows whose cell is not blank."""
        return np.flatnonzero(~is_blank(self.cells))

    @cached_property
    def distinct(self) -> tuple[list[str], NDArray[np.int64]]:
        """The distinct cells, and (rows,) each row's index among them."""
        values, codes = distinct(self.cells)
        return values.to_pylist(), codes

    @cached_property
    def sample(self) -> list[str]:
        """Trimmed cells that are not blank, from all over the column."""
        rows = self.filled[:: max(1, len(self.filled) // _SAMPLE_SIZE)]
        cells = pc.utf8_slice_codeunits(take(self.cells, rows), 0, _SAMPLE_WIDTH)
        return [cell.strip() for cell in cells.to_pylist()]

    def share(self, test: Callable[[str], object]) -> float:
        return sum(1 for cell in self.sample if test(cell)) / max(1, len(self.sample))

    @cached_property
    def variety(self) -> float:
        """Near 1 for prose and ids. Low for labels, whose pieces come again and again."""
        pieces = [piece.strip() for cell in self.sample for piece in re.split(r"[,;|、，<\[\]]", cell)]
        pieces = [piece for piece in pieces if piece]
        return len(set(pieces)) / max(1, len(pieces))

    @cached_property
    def holds_facts(self) -> bool:
        """Numbers, dates or addresses."""
        return self.share(lambda cell: is_figure(cell) or ADDRESS.fullmatch(cell)) >= 0.8

    def place(self, code: int) -> str:
        """Where the distinct cell with this index first occurs."""
        row = int(np.argmax(self.distinct[1] == code))
        return f"{self.table.place(row)}, column {self.name or self.position + 1}"


def columns_of(table: Table) -> list[Column]:
    """The table's own columns, then the fields of nested objects under names such as `data.text`."""
    own = [_own_column(table, at) for at in range(table.data.num_columns)]
    nested = [
        column
        for column, field in zip(own, table.data.schema, strict=True)
        if holds_json(field) or pa.types.is_struct(field.type)
    ]
    return own + [field for column in nested for field in _fields(column, 1)]


def _own_column(table: Table, at: int) -> Column:
    field = table.data.field(at)
    return Column(table, field.name, lambda: as_text(table.data.column(at), field), at)


def _fields(parent: Column, depth: int) -> list[Column]:
    objects = [_object(cell) for cell in take(parent.cells, parent.filled[:50]).to_pylist()]
    # An object of numbers is a row's label marks, not a group of columns.
    if depth > _DEEPEST_FIELD or not any(isinstance(v, str | list | dict) for o in objects for v in o.values()):
        return []
    keys = list(dict.fromkeys(key for each in objects for key in each))[:_MOST_FIELDS]
    fields = [_field(parent, key) for key in keys]
    deeper = [f for f in fields if any(isinstance(each.get(f.own_name), dict) for each in objects)]
    return fields + [inner for field in deeper for inner in _fields(field, depth + 1)]


def _field(parent: Column, key: str) -> Column:
    def load() -> pa.Array:
        values = (_object(cell).get(key) for cell in parent.cells.to_pylist())
        return strings([v if isinstance(v, str) else "" if v is None else to_json(v) for v in values])

    field = Column(parent.table, f"{parent.name}.{key}", load, parent.position)
    field.own_name, field.is_nested = key, True
    return field


def _object(cell: str) -> dict[str, Any]:
    try:
        return dict(json.loads(cell)) if cell.startswith("{") else {}
    except (ValueError, RecursionError):
        return {}


def named(columns: Sequence[Column], name: str) -> list[Column]:
    """The columns of that name: spelt exactly if there are any, else whatever the case and spacing."""
    key = name_key(name)
    return (
        [column for column in columns if column.name == name]
        or [column for column in columns if name_key(column.name) == key]
        or [column for column in columns if column.is_nested and column.key == key]
    )


def chosen(columns: Sequence[Column], choices: Iterable[str], option: str) -> list[Column]:
    """The columns that an option gives: names, 1-based numbers, `a,b,c` or `3-8`."""
    return list(dict.fromkeys(column for choice in choices for column in _one_choice(columns, choice, option)))


def _one_choice(columns: Sequence[Column], choice: str, option: str) -> list[Column]:
    own = [column for column in columns if not column.is_nested]
    exact = [column for column in columns if column.name == choice]
    span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", choice.strip())
    if span and not exact and 1 <= int(span[1]) <= int(span[2] or span[1]) <= len(own):
        return own[int(span[1]) - 1 : int(span[2] or span[1])]
    if found := exact or named(columns, choice):
        return found
    if "," in choice:
        return chosen(columns, filter(None, map(str.strip, choice.split(","))), option)
    raise DataError(
        f"{columns[0].table.origin.name} has no column {choice!r}, which {option} asks for. Its columns are "
        f"{listed(columns, 30)}. Give one of those names, or a number from 1 to {len(own)}."
    )
