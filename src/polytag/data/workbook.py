"""Spreadsheet workbooks: the sheet that holds the data, and any that continue it."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError, MergedCellsNotSupported
from python_calamine import SheetTypeEnum as Kind
from python_calamine import SheetVisibleEnum as Visibility

from polytag.data.arrays import TEXT, json_field, optional_strings, strings
from polytag.data.grid import grid_tables
from polytag.data.header import SAMPLE_ROWS, Row, Start, find_start
from polytag.data.phrases import listed
from polytag.data.table import Origin, Table
from polytag.data.vocabulary import is_sentence, name_key
from polytag.errors import DataError


class _Number(str):
    """A cell that the sheet holds as a number, and that outputs should too."""


@dataclass(frozen=True)
class _Sheet:
    name: str
    rows: list[Row]
    start: Start

    def promise(self) -> tuple[bool, bool, bool, bool, int]:
        has_prose = any(is_sentence(cell) for cells in self.start.body for cell in cells)
        start = self.start
        is_table = start.width > 1 and bool(start.body)
        return start.wanted and bool(start.body), is_table, has_prose, start.familiar > 0, len(self.rows)

    def names(self) -> list[str]:
        return [name_key(name) for name in self.start.header or ()]


def workbook_tables(file: BinaryIO, wanted: frozenset[str], origin: Origin) -> Iterator[Table]:
    sheets = _sheets(file, wanted, origin)
    if not sheets:
        raise DataError(f"{origin.name} is empty: none of its visible sheets has any cells. Export it again.")
    best = max(sheets, key=_Sheet.promise)
    chosen = [sheet for sheet in sheets if sheet is best or (best.names() and sheet.names() == best.names())]
    if len(sheets) > 1:
        left = [sheet.name for sheet in sheets if all(sheet is not each for each in chosen)]
        ignored = f" Ignored: {listed(left)}." if left else ""
        origin.notes.append(f"Sheets read: {listed(sheet.name for sheet in chosen)}.{ignored}")
    origin.unit, origin.loosely_typed = "row", True
    parts = (grid_tables(sheet.rows, sheet.start, origin, _column) for sheet in chosen)
    names = None
    for table in chain.from_iterable(parts):
        names = names or table.data.column_names
        schema = pa.schema(field.with_name(name) for field, name in zip(table.data.schema, names, strict=True))
        yield Table(pa.Table.from_arrays(table.data.columns, schema=schema), table.numbers, origin)


def _sheets(file: BinaryIO, wanted: frozenset[str], origin: Origin) -> list[_Sheet]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        grids = {
            about.name: _rows(book, about.name)
            for about in book.sheets_metadata
            if about.typ == Kind.WorkSheet and about.visible == Visibility.Visible
        }
    except CalamineError as error:
        raise DataError(
            f"{origin.name} cannot be read as a workbook ({error}). If it is an archive, unpack it. "
            "Otherwise save it again as .xlsx or CSV, without a password."
        ) from error
    return [_Sheet(name, rows, find_start(rows[:SAMPLE_ROWS], wanted)) for name, rows in grids.items() if rows]


def _rows(book: CalamineWorkbook, name: str) -> list[Row]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges or []
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.start is None:
        return []
    top, left = sheet.start
    grid = [
        [cell if type(cell) is str else _text(cell) for cell in row] for row in sheet.to_python(preserve_errors=True)
    ]
    # A cell merged downwards belongs to every row that it spans, but is stored only in the first.
    for (first, column), (last, _) in merged:
        if first >= top and 0 <= column - left < len(grid[0]):
            for row in grid[first - top + 1 : last - top + 1]:
                if any(row):
                    row[column - left] = grid[first - top][column - left]
    return list(enumerate(grid, top + 1))


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, int | float):
        return _Number(int(cell) if abs(cell) < 1e16 and cell == int(cell) else cell)
    if isinstance(cell, CellError):
        return cell.value
    return cell.isoformat(" ") if isinstance(cell, datetime.datetime) else str(cell)


def _column(name: str, cells: Sequence[str]) -> tuple[pa.Field, pa.Array]:
    if any(cells) and all(type(cell) is _Number for cell in cells if cell):
        return json_field(name), optional_strings([cell or None for cell in cells])
    return pa.field(name, TEXT), strings(cells)
