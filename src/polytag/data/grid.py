"""From rows of cells to tables, leaving out what is not data: titles, empty rows, totals."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

import pyarrow as pa

from polytag.data.arrays import strings
from polytag.data.formulas import restored
from polytag.data.header import Row, Start
from polytag.data.table import Origin, Table, batched
from polytag.data.vocabulary import NUMBER, is_sentence
from polytag.errors import DataError

ColumnMaker = Callable[[str, Sequence[str]], tuple[pa.Field, pa.Array]]

_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale?|totaal|итого|合计|总计|合計", re.IGNORECASE)
_UNIT = re.compile(r"\([^()]{1,15}\)|\[[^\[\]]{1,15}\]|0/1|1/0|y/n|yes/no|-+", re.IGNORECASE)


def text_column(name: str, cells: Sequence[str]) -> tuple[pa.Field, pa.Array]:
    array = restored(strings(cells))
    return pa.field(name, array.type), array


def grid_tables(
    rows: Iterable[Row], start: Start, origin: Origin, make_column: ColumnMaker = text_column
) -> Iterator[Table]:
    origin.check_width(start.width)
    origin.has_header = start.header is not None
    if start.header is None:
        names = [f"column_{at + 1}" for at in range(start.width)]
        origin.notes.append("There is no header, so the columns are numbered.")
    else:
        names = restored(strings([name.strip() for name in start.header])).to_pylist()
    rows = _below(rows, start, origin)
    if start.width == 1:
        rows = without_blank_end((number, cells or [""]) for number, cells in rows)
    else:
        rows = _without_totals(_data_rows(rows, start, origin), origin)
    for numbers, batch in batched(rows, lambda cells: len("".join(cells)) + 4 * len(cells)):
        columns = zip(*batch, strict=True) if batch else [()] * len(names)
        fields, arrays = zip(*map(make_column, names, columns), strict=True)
        yield Table(pa.Table.from_arrays(list(arrays), schema=pa.schema(fields)), numbers, origin)


def without_blank_end(rows: Iterable[Row]) -> Iterator[Row]:
    """In a single column an empty line is an empty text, unless nothing follows it."""
    blanks = 0
    for number, cells in rows:
        if cells[0].strip():
            if blanks:
                yield from ((blank, [""]) for blank in range(number - blanks, number))
                blanks = 0
            yield number, cells
        else:
            blanks += 1


def _below(rows: Iterable[Row], start: Start, origin: Origin) -> Iterator[Row]:
    rows = iter(rows)
    for number, cells in rows:
        if number >= start.number:
            if start.header is None:
                yield number, cells
            break
        if "".join(cells).strip():
            origin.remark("Skipped above the table", number)
    yield from rows


def _data_rows(rows: Iterable[Row], start: Start, origin: Origin) -> Iterator[Row]:
    width = start.width
    header = [name.strip().casefold() for name in start.header or ()]
    last_names = {start.header[-1], header[-1], header[-1].upper(), header[-1].title()} if start.header else ()
    fitter = _Fitter(start, origin)
    maybe_units = _has_units_row(start)
    for number, cells in rows:
        if not (cells and cells[0].strip()) and not "".join(cells).strip():
            origin.remark("Skipped as empty", number)
        elif maybe_units:
            origin.remark("Skipped as units under the header", number)
            maybe_units = False
        elif cells[-1] in last_names and [cell.strip('\ufeff" ').casefold() for cell in cells] == header:
            origin.remark("Skipped as a repeated header", number)
        elif len(cells) == width:
            yield number, cells
        elif len(cells) == 1 and cells[0].strip() == "```":
            origin.remark("Skipped as a code fence", number)
        else:
            yield number, fitter.fitted(number, cells)


def _has_units_row(start: Start) -> bool:
    """Whether the first row has no text, and only units such as (0/1) or dashes over columns of numbers."""
    if start.header is None or len(start.body) < 2:
        return False
    pairs = [(unit.strip(), cell.strip()) for unit, cell in zip(*start.body[:2], strict=False)]
    units = [(unit, cell) for unit, cell in pairs if unit]
    over_numbers = [unit for unit, cell in units if NUMBER.fullmatch(cell) and not NUMBER.fullmatch(unit)]
    lacks_text = any(is_sentence(cell) and not unit for unit, cell in pairs if cell)
    return bool(over_numbers) and all(
        _UNIT.fullmatch(unit) or (lacks_text and unit in over_numbers) for unit, _ in units
    )


class _Fitter:
    """Rows with too few or too many cells: mended where that is safe, otherwise refused."""

    def __init__(self, start: Start, origin: Origin) -> None:
        self.width, self.usual_length, self.origin = start.width, start.usual_length, origin
        short = sum(len(cells) < start.width for cells in start.body)
        self.often_short = short >= max(3, len(start.body) / 5)

    def fitted(self, number: int, cells: list[str]) -> list[str]:
        missing = self.width - len(cells)
        # An empty extra cell in just one row is more likely the trace of an unquoted separator.
        if missing < 0 and len(cells) == self.usual_length and not "".join(cells[self.width :]).strip():
            return cells[: self.width]
        if missing == 1 or (missing > 0 and self.often_short):
            self.origin.remark("Took cells missing from the end as empty", number)
            return cells + [""] * missing
        raise DataError(
            f"{self.origin.place(number)} has {len(cells)} cells, but the table has {self.width} columns. "
            "Put double quotes around any cell that holds the separator or a line break, "
            "or delete the line if it is not data."
        )


def _without_totals(rows: Iterable[Row], origin: Origin) -> Iterator[Row]:
    held = None
    for row in rows:
        if held:
            yield held
        held = row
    if held and _is_totals(held[1]):
        origin.remark("Skipped as totals", held[0])
    elif held:
        yield held


def _is_totals(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    sums = [cell for cell in filled if not _TOTAL.fullmatch(cell.rstrip(":"))]
    if len(sums) != len(filled) - 1 or not all(map(NUMBER.fullmatch, sums)):
        return False
    # A text that says "total" has at most an id before it and marks after it.
    after = sums if filled[0] not in sums else sums[1:]
    return any(cell not in {"0", "1"} for cell in after)
