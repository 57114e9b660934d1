"""A column of dates as numbers that sort the same way."""

import re
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from polytag.data.columns import Column
from polytag.data.phrases import quoted
from polytag.errors import DataError

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_CLOCK = re.compile(
    r"[T\s,]+(?:at )?(\d{1,2}):(\d\d)(:\d\d(?:\.\d+)?)?\s*([ap]m)?\s*(?:Z|UTC|GMT)?([+-]\d\d:?\d\d)?$", re.I
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年]\s?(\d{1,2})(?:[-/.月]\s?(\d{1,2})日?)?")
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])\s?(\d{1,2})[-/.]\s?(\d{4}|\d\d)")
_DAY_THEN_NAME = re.compile(r"(?:[a-z]+,? )?(\d{1,2})(?:st|nd|rd|th)?[-/. ]+([a-z]{3,9})[-/., ]+(\d{4}|\d\d)")
_NAME_THEN_DAY = re.compile(r"(?:[a-z]+,? )?([a-z]{3,9})[-/. ]+(\d{1,2})(?:st|nd|rd|th)?[-/, ]+(\d{4}|\d\d)")
_YEAR_AFTER_CLOCK = re.compile(r"(.*?) (\d\d:\d\d:\d\d(?: UTC| GMT)?(?: [+-]\d{4})?) (\d{4})")  # as `date` prints
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_SPREADSHEET_EPOCH = 25_569


def read_dates(column: Column) -> NDArray[np.float64]:
    """(rows,) seconds since 1970, or the column's own numbers. NaN for a blank cell."""
    values, codes = column.distinct
    cells = [value.strip() for value in values]
    if not any(cells):
        raise DataError(f"Column {column} of {column.table.origin.name} is empty. Give --date another column.")
    day_first = _is_day_first(column, cells)
    seconds = np.full(len(cells), np.nan)
    for code, cell in enumerate(cells):
        try:
            if cell:
                seconds[code] = _seconds(cell, day_first)
        except (ValueError, OverflowError) as error:
            raise DataError(
                f"{column.place(code)} holds {quoted(cell)}, which is not a date. "
                "Write it like 2024-01-31 or 2024-01-31 14:30."
            ) from error
    return seconds[codes]


def _is_day_first(column: Column, cells: list[str]) -> bool:
    dates = [
        (code, int(found[1]), int(found[3]), found[2])
        for code, cell in enumerate(cells)
        if (found := _YEAR_LAST.match(cell))
    ]
    day_first = [code for code, first, _, _ in dates if first > 12]
    month_first = [code for code, _, second, _ in dates if second > 12]
    if day_first and month_first:
        raise DataError(
            f"{column.place(day_first[0])} has the day first ({cells[day_first[0]]}), but "
            f"{column.place(month_first[0])} has the month first ({cells[month_first[0]]}). "
            "Write the dates like 2024-01-31."
        )
    # Nobody writes the month first with dots.
    unclear = [code for code, first, second, mark in dates if first != second and mark != "."]
    if unclear and not day_first and not month_first:
        raise DataError(
            f"{column.place(unclear[0])} holds {quoted(cells[unclear[0]])}, and no date in the column shows "
            "whether the day or the month comes first. Write the dates like 2024-01-31."
        )
    return not month_first


def _seconds(cell: str, day_first: bool) -> float:
    if len(cell) > 80:
        raise ValueError(cell)
    try:
        moment = datetime.fromisoformat(cell) if cell[4:5] == "-" or len(cell) == 8 else None
    except ValueError:
        moment = None
    if moment is None and re.fullmatch(r"\d+([.,]\d+)?", cell):
        number = float(cell.replace(",", "."))
        is_serial = _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]
        return (number - _SPREADSHEET_EPOCH) * 86_400 if is_serial else number
    moment = moment or _written_moment(cell, day_first)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _written_moment(cell: str, day_first: bool) -> datetime:
    time = "00:00"
    if found := _YEAR_AFTER_CLOCK.fullmatch(cell):
        cell = f"{found[1]} {found[3]} {found[2]}"
    if clock := _CLOCK.search(cell):
        hour = int(clock[1]) % 12 + 12 * (clock[4].lower() == "pm") if clock[4] else int(clock[1])
        time = f"{hour:02}:{clock[2]}{clock[3] or ''}{clock[5] or ''}"
        cell = cell[: clock.start()]
    year, month, day = _calendar(cell.lower(), day_first)
    if year < 100:
        year += 2000 if year < 69 else 1900
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{time}")


def _calendar(date: str, day_first: bool) -> tuple[int, int, int]:
    if found := _YEAR_FIRST.fullmatch(date):
        return int(found[1]), int(found[2]), int(found[3] or 1)
    if found := _YEAR_LAST.fullmatch(date):
        day, month = (found[1], found[3]) if day_first else (found[3], found[1])
        return int(found[4]), int(month), int(day)
    if found := _DAY_THEN_NAME.fullmatch(date):
        return int(found[3]), _MONTHS.index(found[2][:3]) + 1, int(found[1])
    if found := _NAME_THEN_DAY.fullmatch(date):
        return int(found[3]), _MONTHS.index(found[1][:3]) + 1, int(found[2])
    raise ValueError(date)
