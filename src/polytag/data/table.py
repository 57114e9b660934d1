"""Rows as they were read, with enough about where they came from to point at any of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from polytag.data.arrays import TEXT, as_json, json_field
from polytag.data.phrases import counted, listed
from polytag.errors import DataError

BATCH_ROWS = 16_384
BATCH_CHARACTERS = 2**24
MAX_COLUMNS = 20_000

Item = TypeVar("Item")


@dataclass
class Origin:
    """One input, filled in as it is read."""

    name: str
    unit: str = "line"  # what its rows are numbered in
    has_header: bool = True
    plain_lines: bool = False
    loosely_typed: bool = False  # its batches may differ in their columns and types
    notes: list[str] = field(default_factory=list)
    _oddities: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"

    def remark(self, what: str, number: int) -> None:
        """Record a line that was skipped or mended. Only the first few numbers are kept."""
        count, numbers = self._oddities.get(what, (0, []))
        self._oddities[what] = count + 1, [*numbers, number][:5]

    def remarks(self) -> list[str]:
        return self.notes + [
            f"{what}: {counted(count, self.unit)} ({listed(numbers)}{', ...' * (count > len(numbers))})."
            for what, (count, numbers) in self._oddities.items()
        ]

    def check_width(self, columns: int, limit: int = MAX_COLUMNS) -> None:
        if columns > limit:
            raise DataError(
                f"{self.name} has more than {limit:,} columns. List each row's labels in one column instead."
            )


@dataclass(frozen=True)
class Table:
    data: pa.Table
    numbers: NDArray[np.int64]  # (rows,) the line, row or record on which each begins
    origin: Origin

    def __len__(self) -> int:
        return len(self.numbers)

    def place(self, row: int) -> str:
        return self.origin.place(int(self.numbers[row]))


def batched(
    numbered: Iterable[tuple[int, Item]], size: Callable[[Item], int]
) -> Iterator[tuple[NDArray[np.int64], list[Item]]]:
    """Batches of bounded size. There is always one, so that a table with no rows still has its columns."""
    numbers: list[int] = []
    items: list[Item] = []
    characters, started = 0, False
    for number, item in numbered:
        numbers.append(number)
        items.append(item)
        characters += size(item)
        if characters >= BATCH_CHARACTERS or len(items) == BATCH_ROWS:
            yield np.array(numbers, np.int64), items
            numbers, items, characters, started = [], [], 0, True
    if items or not started:
        yield np.array(numbers, np.int64), items


def stacked(batches: Sequence[Table]) -> Table:
    """One table from a file's batches."""
    numbers = np.concatenate([batch.numbers for batch in batches])
    return Table(stacked_data([batch.data for batch in batches]), numbers, batches[0].origin)


def stacked_data(parts: list[pa.Table]) -> pa.Table:
    """Batches of JSON may differ in their keys and types."""
    if not all(part.schema.equals(parts[0].schema, check_metadata=True) for part in parts):
        names = list(dict.fromkeys(name for part in parts for name in part.column_names))
        parts = [_all_json(part, names) for part in parts]
    return pa.concat_tables(parts)


def _all_json(part: pa.Table, names: list[str]) -> pa.Table:
    own = {field.name: as_json(column, field) for field, column in zip(part.schema, part.columns, strict=True)}
    columns = [own.get(name, pa.nulls(len(part), TEXT)) for name in names]
    return pa.Table.from_arrays(columns, schema=pa.schema(map(json_field, names)))
