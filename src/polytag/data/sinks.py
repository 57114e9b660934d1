"""One class for each output format. Each takes tables with the same columns, one after another."""

import json
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polytag.data.arrays import as_json, as_text, concatenated, holds_json, literal, strings, to_json
from polytag.data.formulas import defused
from polytag.data.phrases import listed
from polytag.errors import OutputError

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384
SHEET_CELL = 32_767
_SHEET_DIGITS = 15


class Sink(Protocol):
    is_flat: bool  # it has no lists

    def write(self, table: pa.Table) -> None: ...

    def close(self) -> None: ...


def unique_names(names: Sequence[str]) -> list[str]:
    """For formats in which a second column of the same name would hide the first."""
    taken, counts, unique = set(names), dict.fromkeys(names, 0), []
    for name in names:
        counts[name] += 1
        new = name
        if counts[name] > 1:
            while (new := f"{name}_{counts[name]}") in taken:
                counts[name] += 1
            taken.add(new)
        unique.append(new)
    return unique


def _write_lines(file: BinaryIO, lines: pa.Array) -> None:
    if len(lines):
        _, offsets, data = lines.buffers()
        bounds = np.frombuffer(offsets, np.int64, len(lines) + 1, lines.offset * 8)
        file.write(memoryview(data)[bounds[0] : bounds[-1]])


class DelimitedSink:
    is_flat = True

    def __init__(self, file: BinaryIO, separator: str, for_excel: bool) -> None:
        self._file, self._separator = file, separator
        self._names: list[str] | None = None
        if for_excel:
            file.write("\ufeff".encode())  # without it Excel assumes a local code page

    def write(self, table: pa.Table) -> None:
        if self._names is None:
            self._names = table.column_names
            header = self._separator.join(self._cells(strings(table.column_names)).to_pylist())
            self._file.write(f"{header}\n".encode())
        elif table.column_names != self._names:
            late = [name for name in table.column_names if name not in self._names]
            raise OutputError(
                f"The input has keys that first appear after the header was printed: {listed(late)}. "
                "Write to a file with -o instead."
            )
        cells = [self._cells(as_text(c, field)) for field, c in zip(table.schema, table.columns, strict=True)]
        cells[-1] = concatenated(cells[-1], "\n")
        _write_lines(self._file, concatenated(*cells, between=self._separator))
        self._file.flush()

    def _cells(self, cells: pa.Array) -> pa.Array:
        cells = defused(cells)
        # Excel splits on semicolons in many countries, so those are quoted as well.
        awkward = pc.match_substring_regex(cells, rf'^ |["\r\n\t;{self._separator}]')
        if not pc.any(awkward).as_py():
            return cells
        return pc.if_else(awkward, concatenated('"', pc.replace_substring(cells, '"', '""'), '"'), cells)

    def close(self) -> None:
        """Every table is flushed as it is written."""


class JsonLinesSink:
    is_flat = False

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, table: pa.Table) -> None:
        parts: list[pa.Array | str] = []
        for name, field, column in zip(unique_names(table.column_names), table.schema, table.columns, strict=True):
            values = pc.coalesce(as_json(column, field), literal("null"))
            parts += [f"{', ' if parts else '{'}{to_json(name)}: ", values]
        _write_lines(self._file, concatenated(*parts, "}\n"))

    def close(self) -> None:
        """Nothing is held back."""


class ParquetSink:
    is_flat = False

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._writer: Any = None

    def write(self, table: pa.Table) -> None:
        import pyarrow.parquet as pq

        table = table.rename_columns(unique_names(table.column_names))
        if self._writer is None:
            self._writer = pq.ParquetWriter(self._file, table.schema)
        self._writer.write_table(table if table.schema == self._writer.schema else table.cast(self._writer.schema))

    def close(self) -> None:
        if self._writer is None:
            self.write(pa.Table.from_arrays([]))
        self._writer.close()


class WorkbookSink:
    is_flat = True

    def __init__(self, file: BinaryIO, path: Path) -> None:
        from xlsxwriter import Workbook

        self._path = path
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._book = Workbook(file, {"constant_memory": True, "tmpdir": self._scratch.name, "use_zip64": True})
        self._sheet = self._book.add_worksheet()
        self._rows = 0

    def write(self, table: pa.Table) -> None:
        if max(self._rows, 1) + len(table) > SHEET_ROWS or table.num_columns > SHEET_COLUMNS:
            raise self._too_big(f"a sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns")
        if not self._rows:
            self._sheet.freeze_panes(1, 0)
            self._write_row(table.column_names)
        for row in zip(*map(_sheet_values, table.schema, table.columns), strict=True):
            self._write_row(row)

    def _write_row(self, values: Sequence[Any]) -> None:
        for at, value in enumerate(values):
            if isinstance(value, bool):
                self._sheet.write_boolean(self._rows, at, value)
            elif isinstance(value, int | float) and _fits_a_sheet(value):
                self._sheet.write_number(self._rows, at, value)
            elif value is not None and value != "":
                self._write_text(at, value if isinstance(value, str) else to_json(value))
        self._rows += 1

    def _write_text(self, at: int, text: str) -> None:
        if 2 * len(text) > SHEET_CELL and len(text.encode("utf-16-le")) > 2 * SHEET_CELL:
            raise self._too_big(
                f"row {self._rows + 1}, column {at + 1} has more than the {SHEET_CELL:,} characters of a cell"
            )
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as markup. In two pieces it is escaped.
            self._sheet.write_rich_string(self._rows, at, text[:1], text[1:2], text[2:])
        else:
            self._sheet.write_string(self._rows, at, text)

    def _too_big(self, reason: str) -> OutputError:
        return OutputError(f"Cannot write {self._path}: {reason}. Write .csv, .jsonl or .parquet instead.")

    def close(self) -> None:
        from xlsxwriter.exceptions import FileCreateError

        with self._scratch:
            try:
                self._book.close()
            except FileCreateError as error:
                raise error.args[0] from None  # the OSError that it wraps


def _sheet_values(field: pa.Field, column: pa.ChunkedArray) -> list[Any]:
    if holds_json(field):
        return [json.loads(cell or "null") for cell in column.to_pylist()]
    if pa.types.is_floating(field.type):
        # By way of text, so that a 32-bit 0.93 does not become 0.930000007.
        return [float(cell) if cell else None for cell in as_text(column).to_pylist()]
    is_plain = pa.types.is_integer(field.type) or pa.types.is_boolean(field.type)
    return list((column if is_plain else as_text(column)).to_pylist())


def _fits_a_sheet(number: float) -> bool:
    return abs(number) < 10**_SHEET_DIGITS if isinstance(number, int) else math.isfinite(number)
