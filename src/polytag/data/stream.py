"""Texts to predict, a batch at a time, each with the row that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from polytag.data.arrays import strings
from polytag.data.columns import Column, columns_of
from polytag.data.folders import Folder
from polytag.data.formats import Expected, read_batches
from polytag.data.options import NO_HINT, ReadOptions, Trained
from polytag.data.table import Table
from polytag.data.text_columns import joined_text, text_columns


@dataclass(frozen=True)
class TextBatch:
    table: pa.Table  # every input column
    texts: pa.LargeStringArray
    text_columns: tuple[str, ...] = ("text",)
    notes: tuple[str, ...] = ()  # what has been skipped or mended up to here
    columns_may_change: bool = False  # a later batch may bring new keys or other types

    @classmethod
    def from_texts(cls, texts: list[str]) -> "TextBatch":
        array = strings(texts)
        return cls(pa.Table.from_arrays([array], ["text"]), array)

    def __len__(self) -> int:
        return len(self.texts)

    def cut(self, rows: int) -> Iterator["TextBatch"]:
        """In parts of at most `rows`; an empty batch is one part."""
        for first in range(0, max(1, len(self)), rows):
            yield replace(self, table=self.table.slice(first, rows), texts=self.texts.slice(first, rows))


def stream_texts(source: Path | BinaryIO, options: ReadOptions, trained: Trained = NO_HINT) -> Iterator[TextBatch]:
    """At least one batch, which is empty if the input has no rows."""
    if isinstance(source, Path) and source.is_dir():
        return _of_shards(Folder(source), options, trained)
    return _of_file(read_batches(source, _expected(options, trained)), options, trained)


def _expected(options: ReadOptions, trained: Trained) -> Expected:
    return Expected("texts", options.text or trained.text_columns, options.encoding)


def _of_file(tables: Iterator[Table], options: ReadOptions, trained: Trained) -> Iterator[TextBatch]:
    first: list[Column] = []
    for table in tables:
        columns = columns_of(table)
        # The first batch settles the columns, so that every row is read the same way.
        first = first or text_columns(columns, options, trained)
        yield TextBatch(
            table.data,
            joined_text([_same_column(column, columns, table) for column in first]),
            tuple(column.name for column in first),
            tuple(table.origin.remarks()),
            table.origin.loosely_typed,
        )


def _of_shards(folder: Folder, options: ReadOptions, trained: Trained) -> Iterator[TextBatch]:
    """Unless they are Parquet files of one schema, a later shard may bring other columns."""
    import pyarrow.parquet as pq

    try:
        alike = len({pq.read_schema(path).remove_metadata() for path in folder.files}) == 1
    except (pa.ArrowException, OSError):
        alike = False
    last: TextBatch | None = None
    for path in folder.files:
        notes = () if last is None else last.notes
        for batch in _of_file(folder.batches(path, _expected(options, trained)), options, trained):
            trained, own = replace(trained, text_columns=batch.text_columns), (f"{path}: {n}" for n in batch.notes)
            yield (last := replace(batch, notes=(*notes, *own), columns_may_change=not alike))
    if last is None:
        yield from stream_texts(folder.files[0], options, trained)


def _same_column(wanted: Column, columns: list[Column], table: Table) -> Column:
    for column in columns:
        if (column.name, column.position) == (wanted.name, wanted.position):
            return column
    return Column(table, wanted.name, lambda: strings([""] * len(table)), wanted.position)
