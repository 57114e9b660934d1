"""Input rows with new columns beside them, in the format that the output's name asks for."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from polytag.data.arrays import TEXT, as_json, is_list, joined_items, whole
from polytag.data.sinks import DelimitedSink, JsonLinesSink, ParquetSink, Sink, WorkbookSink, unique_names
from polytag.data.spool import Spool
from polytag.data.stream import TextBatch
from polytag.data.vocabulary import CORRECTED, name_key
from polytag.errors import OutputError
from polytag.files import atomic_output, check_output

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_JSON_LINES = (".jsonl", ".ndjson")
_SUFFIXES = (*_SEPARATORS, *_JSON_LINES, ".parquet", ".xlsx")


def check_table_output(path: Path | None, inputs: Iterable[Path | None] = ()) -> None:
    if path is not None and path.suffix.lower() not in _SUFFIXES:
        raise OutputError(
            f"Cannot tell which format to write {path} in. End its name with .csv, .tsv, .jsonl, .parquet or .xlsx."
        )
    if path is not None:
        check_output(path, inputs)


class Writer:
    def __init__(self, sink: Sink, spool: Spool | None, label_names: Sequence[str]) -> None:
        self._sink, self._spool = sink, spool
        # One choice for the whole file, so that whoever reads it needs one rule.
        self._lists_as_json = any("|" in name or name.startswith(("[", "{", "(")) for name in label_names)

    def write_for_labelling(self, batch: TextBatch, added: Mapping[str, pa.Array]) -> None:
        """A text inside a nested column gets one of its own, where the format would turn that column into JSON."""
        if CORRECTED in (own := batch.table.column_names):  # what an earlier round added
            batch = replace(batch, table=batch.table.select([at for at, name in enumerate(own) if name not in added]))
        names = set(map(name_key, batch.table.column_names))
        hidden = self._sink.is_flat and not names.issuperset(map(name_key, batch.text_columns))
        self.write(replace(batch, columns_may_change=False), {"text": batch.texts, **added} if hidden else added)

    def write(self, batch: TextBatch, added: Mapping[str, pa.Array]) -> None:
        names = [f"input_{name}" if name in added else name for name in batch.table.column_names]
        if names != batch.table.column_names:
            names = unique_names([*added, *names])[len(added) :]
        fields = [field.with_name(name) for field, name in zip(batch.table.schema, names, strict=True)]
        columns = [self._flattened(whole(column)) for column in added.values()]
        fields += [pa.field(name, column.type) for name, column in zip(added, columns, strict=True)]
        table = pa.Table.from_arrays([*batch.table.columns, *columns], schema=pa.schema(fields))
        if self._spool is not None and batch.columns_may_change:
            self._spool.add(table)
        else:
            self._sink.write(table)

    def _flattened(self, column: pa.Array) -> pa.Array:
        if not self._sink.is_flat or not is_list(column.type):
            return column
        if self._lists_as_json:
            return as_json(column)
        return joined_items(column, pc.cast(column.values, TEXT), "|")


@contextmanager
def open_writer(path: Path | None, label_names: Sequence[str]) -> Iterator[Writer]:
    """With no path, CSV on standard output. A file appears only once it is complete."""
    check_table_output(path)
    if path is None:
        sys.stdout.flush()
        yield Writer(DelimitedSink(sys.stdout.buffer, ",", for_excel=False), None, label_names)
        return
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        file = stack.enter_context(atomic_output(path))
        sink: Sink
        if suffix in _SEPARATORS:
            sink = DelimitedSink(file, _SEPARATORS[suffix], for_excel=True)
        elif suffix in _JSON_LINES:
            sink = JsonLinesSink(file)
        else:
            sink = ParquetSink(file) if suffix == ".parquet" else WorkbookSink(file, path)
        stack.enter_context(closing(sink))
        spool = None if suffix in _JSON_LINES else stack.enter_context(closing(Spool(path.resolve().parent)))
        yield Writer(sink, spool, label_names)
        for table in spool.tables(typed=not sink.is_flat) if spool else ():
            sink.write(table)
