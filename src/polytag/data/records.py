"""JSON Lines and JSON documents as tables: a column for each key."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from polytag.data.arrays import TEXT, json_field, optional_strings, to_json
from polytag.data.table import Origin, Table, batched
from polytag.errors import DataError

MAX_DOCUMENT = 2**30
MAX_KEYS = 2_000
MAX_DEPTH = 100
_NOT_DATA = ("//", "#", "```")
_DECODER = json.JSONDecoder(strict=False)  # a tab or line break typed inside a string has one meaning

Record = tuple[dict[str, Any], int]  # and about how many characters it takes


def is_comment(line: str) -> bool:
    return line.lstrip().startswith(_NOT_DATA)


def json_tables(lines: Iterable[str], origin: Origin) -> Iterator[Table]:
    origin.loosely_typed = True
    keys: dict[str, None] = {}
    for numbers, batch in batched(_records(lines, origin), lambda record: record[1]):
        records = [record for record, _ in batch]
        keys.update(dict.fromkeys(chain.from_iterable(records)))
        origin.check_width(len(keys), MAX_KEYS)
        columns = [_column(key, [record.get(key) for record in records]) for key in keys or ["text"]]
        schema = pa.schema([field for field, _ in columns])
        yield Table(pa.Table.from_arrays([array for _, array in columns], schema=schema), numbers, origin)


def _column(key: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    name = key.encode("utf-8", "replace").decode()
    if set(map(type, values)) <= {str, type(None)}:
        return pa.field(name, TEXT), optional_strings(values)
    return json_field(name), optional_strings([None if value is None else to_json(value) for value in values])


def _records(lines: Iterable[str], origin: Origin) -> Iterator[tuple[int, Record]]:
    numbered = (
        (number, line)
        for number, line in enumerate(lines, 1)
        if line[0] == "{" or (line.strip() and not is_comment(line))
    )
    first = list(islice(numbered, 2))
    numbered_again = chain(first, numbered)
    if len(first) == 2 and _is_complete(first[0][1]):
        for number, line in numbered_again:
            for value in _values(line, origin, number):
                yield number, (_record(value, origin, number, len(line) > MAX_DEPTH), len(line))
    elif first:
        yield from _document_records(numbered_again, origin)


def _is_complete(line: str) -> bool:
    try:
        _DECODER.raw_decode(line.strip())
    except (ValueError, RecursionError):
        return line.strip()[-1] == "}"
    return True


def _document_records(lines: Iterable[tuple[int, str]], origin: Origin) -> Iterator[tuple[int, Record]]:
    pieces: list[str] = []
    size = last = 0
    for number, line in lines:
        pieces.append("\n" * (number - last - 1) + line)  # so that errors give the file's line numbers
        size, last = size + len(line), number
        if size > MAX_DOCUMENT:
            raise DataError(
                f"{origin.name} is one JSON document of more than {MAX_DOCUMENT:,} characters. "
                "Save it as JSON Lines, one record a line."
            )
    values = _values("".join(pieces), origin, 1)
    values = _unwrapped(values[0]) if len(values) == 1 else values
    origin.unit = "record"
    for number, value in enumerate(values, 1):
        yield number, (_record(value, origin, number, True), size // len(values))


def _values(text: str, origin: Origin, first_line: int) -> list[Any]:
    """The values that follow one another in the text, with or without commas between."""
    values, at, end = [], 0, len(text.rstrip(", \t\r\n"))
    try:
        while at < end:
            if text[at] in ", \t\r\n":
                at += 1
            else:
                value, at = _DECODER.raw_decode(text, at)
                values.append(value)
    except json.JSONDecodeError as error:
        line = first_line + text.count("\n", 0, min(error.pos, end))
        raise DataError(
            f"{origin.place(line)} is not valid JSON: {error.msg.removesuffix(' at')} at character "
            f"{error.colno}. Correct it, or export the file again."
        ) from error
    except RecursionError as error:
        raise _too_deep(origin, first_line) from error
    except ValueError as error:
        raise DataError(f"{origin.place(first_line)} has a number too long to read. Quote it.") from error
    return values


def _unwrapped(document: Any) -> list[Any]:
    """The records of a document: a list, a list inside an envelope, or one of pandas' layouts."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or not document:
        return [document]
    values = list(document.values())
    names, rows = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        return [dict(zip(map(str, names), row, strict=False)) for row in rows]
    if all(isinstance(value, dict) for value in values) and len(values) > 1:
        if all(key.isdigit() for key in values[0]):
            return [{name: cells.get(key) for name, cells in document.items()} for key in values[0]]
        return [{"id": key, **record} for key, record in document.items()]
    if all(isinstance(value, list) and len(value) == len(values[0]) for value in values) and len(values) > 1:
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    is_a_record = isinstance(document.get("text"), str) or "annotations" in document
    return lists[0] if len(lists) == 1 and not is_a_record else [document]


def _record(value: Any, origin: Origin, number: int, maybe_deep: bool) -> dict[str, Any]:
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, dict):
        raise DataError(
            f'{origin.place(number)} is not a JSON object. Write each row like {{"text": "...", "labels": ["a", "b"]}}.'
        )
    if maybe_deep and _is_too_deep(value):
        raise _too_deep(origin, number)
    return value


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: Iterable[Any] = record.values()
    for _ in range(MAX_DEPTH):
        nested = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not nested:
            return False
        level = chain.from_iterable(nested)
    return True


def _too_deep(origin: Origin, number: int) -> DataError:
    return DataError(f"{origin.place(number)} is nested more than {MAX_DEPTH} deep. Flatten it.")
