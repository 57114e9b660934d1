"""Arrow columns to and from Python values, plain text and JSON.

`pa.array`, `pa.scalar` and `to_numpy` import pandas where it is installed, which takes longer than a
small prediction. These helpers work on the buffers instead.
"""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

TEXT = pa.large_string()
_JSON_MARK = {b"polytag": b"json"}


def _json_default(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)


to_json = json.JSONEncoder(ensure_ascii=False, default=_json_default, check_circular=False).encode


def strings(values: Sequence[str]) -> pa.Array:
    joined = "".join(values)
    if joined.isascii():
        data, sizes = joined.encode(), map(len, values)
    else:
        # JSON can spell half a surrogate pair, as in a tweet cut short, and UTF-8 cannot.
        encoded = [value.encode("utf-8", "replace") for value in values]
        data, sizes = b"".join(encoded), map(len, encoded)
    offsets = np.zeros(len(values) + 1, np.int64)
    np.cumsum(np.fromiter(sizes, np.int64, len(values)), out=offsets[1:])
    return pa.Array.from_buffers(TEXT, len(values), [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def optional_strings(values: Sequence[str | None]) -> pa.Array:
    if None not in values:
        return strings(values)  # type: ignore[arg-type]
    valid = np.packbits([value is not None for value in values], bitorder="little")
    buffers = strings([value or "" for value in values]).buffers()
    return pa.Array.from_buffers(TEXT, len(values), [pa.py_buffer(valid), *buffers[1:]])


@cache
def literal(value: str) -> pa.Scalar:
    return strings([value])[0]


def integers(array: pa.Array) -> NDArray[np.int64]:
    """The values of an integer or boolean array that has no nulls."""
    if not len(array):
        return np.zeros(0, np.int64)
    array = array.cast(pa.int64())
    return np.frombuffer(array.buffers()[1], np.int64, len(array), array.offset * 8)


def numbers(values: NDArray[Any]) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def take(array: pa.Array, rows: NDArray[np.integer[Any]]) -> pa.Array:
    return array.take(numbers(np.asarray(rows, np.int64)))


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    if column.num_chunks == 1:
        return column.chunk(0)
    return pa.concat_arrays(column.chunks) if column.num_chunks else pa.nulls(0, column.type)


def distinct(cells: pa.Array) -> tuple[pa.Array, NDArray[np.int64]]:
    """The distinct cells in order of appearance, and (rows,) each row's index among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary, integers(encoded.indices)


def is_blank(cells: pa.Array) -> NDArray[np.bool_]:
    empty = integers(pc.binary_length(cells)) == 0
    return np.asarray(empty | (integers(pc.utf8_is_space(cells)) == 1))


def concatenated(*parts: pa.Array | str, between: str = "") -> pa.Array:
    """Row by row. A row is null where any part is."""
    values = [literal(part) if isinstance(part, str) else part for part in parts]
    return pc.binary_join_element_wise(*values, literal(between))


def joined_items(lists: pa.Array, items: pa.Array, between: str) -> pa.Array:
    """Each list's items in one string. `items` stands in for `lists.values`."""
    rebuilt = type(lists).from_arrays(lists.offsets, items)
    return pc.if_else(lists.is_valid(), pc.binary_join(rebuilt, literal(between)), pa.nulls(1, TEXT)[0])


def json_field(name: str) -> pa.Field:
    """A column of JSON texts. It holds what no Arrow type can: values whose type changes from row to row."""
    return pa.field(name, TEXT, metadata=_JSON_MARK)


def holds_json(field: pa.Field) -> bool:
    return bool(field.metadata == _JSON_MARK)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def as_text(column: pa.Array | pa.ChunkedArray, field: pa.Field | None = None) -> pa.Array:
    """Values as a CSV file would hold them: nulls are empty, and nested values are JSON."""
    array = _decoded(column)
    if field is not None and holds_json(field):
        if pc.any(pc.starts_with(array, '"')).as_py():
            array = optional_strings([_unquoted(cell) for cell in array.to_pylist()])
    elif pa.types.is_nested(array.type):
        array = as_json(array)
    else:
        try:
            array = array.cast(TEXT)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            values = array.to_pylist()
            array = strings(["" if value is None else _json_default(value) for value in values])
    return pc.coalesce(array, literal("")) if array.null_count else array


def as_json(column: pa.Array | pa.ChunkedArray, field: pa.Field | None = None) -> pa.Array:
    """Each value as JSON text. Nulls stay null, and so do the numbers that JSON cannot spell."""
    array = _decoded(column)
    kind = array.type
    if field is not None and holds_json(field):
        return array
    if pa.types.is_floating(kind):
        digits = pc.replace_substring_regex(array.cast(TEXT), r"^(-?\d+)$", r"\1.0")
        return pc.if_else(pc.is_finite(array.cast(pa.float64())), digits, pa.nulls(1, TEXT)[0])
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
        return array.cast(TEXT)
    if is_list(kind):
        items = pc.coalesce(as_json(array.values), literal("null"))
        return concatenated("[", joined_items(array, items, ", "), "]")
    if pa.types.is_nested(kind):
        values: list[Any] = array.to_pylist()
        if pa.types.is_map(kind):
            values = [None if pairs is None else {str(k): v for k, v in pairs} for pairs in values]
        return optional_strings([None if value is None else to_json(value) for value in values])
    return pc.if_else(array.is_valid(), _json_strings(as_text(array)), pa.nulls(1, TEXT)[0])


def _json_strings(cells: pa.Array) -> pa.Array:
    if pc.any(pc.match_substring_regex(cells, r"[\x00-\x08\x0b\x0c\x0e-\x1f]")).as_py():
        return strings([to_json(cell) for cell in cells.to_pylist()])
    for plain, escaped in ("\\", r"\\"), ('"', r"\""), ("\n", r"\n"), ("\r", r"\r"), ("\t", r"\t"):
        cells = pc.replace_substring(cells, plain, escaped)
    return concatenated('"', cells, '"')


def _decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    array = whole(column)
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _unquoted(cell: str | None) -> str | None:
    return str(json.loads(cell)) if cell and cell[0] == '"' else cell
