"""Batches held on disk until their columns are all known.

A JSON Lines file may bring a new key, or a new type for an old one, on its last line. A CSV header or a
Parquet schema has to be written first.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from polytag.data.arrays import TEXT, as_json, as_text, holds_json, json_field, whole

_Key = tuple[str, int]  # a name, and which of the columns with that name


class Spool:
    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (closed by `close`)
        self._sizes: list[int] = []
        self._fields: dict[_Key, pa.Field] = {}

    def add(self, table: pa.Table) -> None:
        keys = _keys(table)
        # Keys only ever join a file's batches, so the latest batch has the final order.
        fields = {key: self._fields.get(key, field) for key, field in zip(keys, table.schema, strict=True)}
        for key, field in zip(keys, table.schema, strict=True):
            if holds_json(field) or field.type != fields[key].type:
                fields[key] = json_field(field.name)
        self._fields = fields | self._fields | fields
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema) as stream:
            stream.write_table(table)
        self._sizes.append(self._file.write(buffer.getvalue()))

    def tables(self, typed: bool) -> Iterator[pa.Table]:
        """All with the same columns. With `typed`, JSON gets an Arrow type where one fits every value."""
        kinds = {key: self._common_type(key) for key, f in self._fields.items() if typed and holds_json(f)}
        for columns in self._batches():
            fields = dict(self._fields)
            for key, kind in kinds.items():
                cells = columns[key]
                columns[key] = _as_strings(cells) if kind is None else _typed(cells, kind)
                fields[key] = pa.field(key[0], columns[key].type)
            yield pa.Table.from_arrays(list(columns.values()), schema=pa.schema(fields.values()))

    def close(self) -> None:
        self._file.close()

    def _batches(self) -> Iterator[dict[_Key, pa.Array]]:
        self._file.seek(0)
        for size in self._sizes:
            table = pa.ipc.open_stream(self._file.read(size)).read_all()
            columns = {key: pa.nulls(len(table), field.type) for key, field in self._fields.items()}
            for key, field, column in zip(_keys(table), table.schema, table.columns, strict=True):
                columns[key] = as_json(column, field) if holds_json(self._fields[key]) else whole(column)
            yield columns

    def _common_type(self, key: _Key) -> pa.DataType | None:
        try:
            kinds = {_typed(columns[key], None).type for columns in self._batches()}
            schemas = [pa.schema([("values", kind)]) for kind in sorted(kinds, key=str)]
            kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
            if len(kinds) > 1:
                for columns in self._batches():
                    _typed(columns[key], kind)  # a long integer may not fit the float that others need
        except (pa.ArrowException, OverflowError):
            return None
        return None if "struct<>" in str(kind) else kind  # Parquet has no empty object


def _keys(table: pa.Table) -> list[_Key]:
    seen: dict[str, int] = {}
    keys = []
    for name in table.column_names:
        seen[name] = seen.get(name, 0) + 1
        keys.append((name, seen[name]))
    return keys


def _typed(cells: pa.Array, kind: pa.DataType | None) -> pa.Array:
    return pa.array(json.loads(f"[{','.join(cell or 'null' for cell in cells.to_pylist())}]"), kind)


def _as_strings(cells: pa.Array) -> pa.Array:
    return pc.if_else(cells.is_valid(), as_text(cells, json_field("")), pa.nulls(1, TEXT)[0])
