"""The model file: nested dataclasses as JSON and arrays, checksummed. docs/model-file.md has the layout."""

import hashlib
import json
import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from polytag.arrays import Array, aligned_zeros
from polytag.errors import MissingExtraError, ModelFileError, OutputError
from polytag.files import atomic_output

T = TypeVar("T")

FORMAT_VERSION = 1
_MAGIC = b"\x89POLYTAG"
_HEADER = struct.Struct("<8sQQQ")  # magic, format version, bytes of JSON, bytes in the file
_DIGEST_SIZE = 32
_ALIGNMENT = 64
_DTYPES = {"|b1", "|i1", "|u1", "<u2", "<i4", "<i8", "<u8", "<f2", "<f4", "<f8"}


def write(path: Path, content: object) -> None:
    check_replaceable(path)
    arrays: list[Array] = []
    document = {"content": to_plain(content, arrays)}
    document["arrays"] = [[array.dtype.str, array.shape] for array in arrays]
    text = json.dumps(document, allow_nan=False).encode()
    size = sum(_padded(length) for length in (_HEADER.size + len(text), *(array.nbytes for array in arrays)))
    header = _HEADER.pack(_MAGIC, FORMAT_VERSION, len(text), size + _DIGEST_SIZE)
    digest = hashlib.sha256()
    with atomic_output(path) as file:
        for part in (memoryview(header + text), *(array.reshape(-1).view(np.uint8).data for array in arrays)):
            for piece in (part, memoryview(bytes(_padded(len(part)) - len(part)))):
                digest.update(piece)
                file.write(piece)
        file.write(digest.digest())


def check_replaceable(path: Path) -> None:
    """A model may replace an older model, but a slip in its name must not cost the user any other file."""
    if path.is_file() and os.access(path, os.R_OK):
        with path.open("rb") as file:
            if not _MAGIC.startswith(file.read(len(_MAGIC))):
                raise OutputError(f"{path} exists and is not a polytag model. Choose another name, or delete it.")


def read(path: Path) -> Any:
    """The content as plain dicts, lists and arrays."""
    data, text_size = _verified_bytes(path)
    with refusing_nonsense(path):
        at = _HEADER.size + text_size
        document = json.loads(data[_HEADER.size : at].tobytes())
        arrays = []
        for dtype, shape in document["arrays"]:
            if dtype not in _DTYPES:
                raise ModelFileError(f"it holds an array of type {dtype}")
            start = _padded(at)
            at = start + math.prod(shape) * np.dtype(dtype).itemsize
            arrays.append(data[start:at].view(dtype).reshape(shape))
        return _with_arrays(document["content"], arrays)


def identity(path: Path) -> str:
    """The start of the file's checksum."""
    with path.open("rb") as file:
        file.seek(-_DIGEST_SIZE, os.SEEK_END)
        return file.read(6).hex()


@contextmanager
def refusing_nonsense(path: Path) -> Iterator[None]:
    """A right checksum shows that a file is unchanged, not that polytag wrote it."""
    try:
        yield
    except MissingExtraError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ModelFileError(f"{path} is not a valid polytag model ({error}). Train it again.") from error


def to_plain(value: Any, arrays: list[Array]) -> Any:
    """JSON values, with each array moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays.append(np.ascontiguousarray(value))
        return {"$array": len(arrays) - 1}
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value) if field.init}
    if isinstance(value, dict):
        return {name: to_plain(item, arrays) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _instance(kind: type[T], plain: Any) -> T:
    hints = get_type_hints(kind)
    value = kind(**{name: restored(hints[name], item) for name, item in plain.items()})
    if hasattr(value, "check"):
        value.check()
    return value


def restored(hint: Any, plain: Any) -> Any:
    """Rebuild a value from plain ones, following and enforcing annotations. In a union, its fields tell its class."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        if plain is None and NoneType in inner:
            return None
        fitting = (kind for kind in inner if is_dataclass(kind) and {f.name for f in fields(kind)} >= set(plain))
        return restored(next(fitting, inner[0]), plain)
    if is_dataclass(hint):
        return _instance(hint, plain)  # type: ignore[arg-type]
    if origin in (tuple, list):
        return origin(restored(inner[0], item) for item in plain)
    if origin is dict:
        return {name: restored(inner[1], item) for name, item in plain.items()}
    if origin in (str, int, float, bool, np.ndarray) and not isinstance(
        plain, int | float if origin is float else origin
    ):
        raise ModelFileError(f"it holds a {type(plain).__name__} where a {origin.__name__} belongs")
    return plain


def _with_arrays(plain: Any, arrays: list[Array]) -> Any:
    if isinstance(plain, list):
        return [_with_arrays(item, arrays) for item in plain]
    if isinstance(plain, dict):
        if len(plain) == 1 and isinstance(plain.get("$array"), int):
            return arrays[plain["$array"]]
        return {name: _with_arrays(item, arrays) for name, item in plain.items()}
    return plain


def _verified_bytes(path: Path) -> tuple[Array, int]:
    try:
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            if not header.startswith(_MAGIC):
                raise ModelFileError(f"{path} is not a polytag model. Give the file that `polytag train` wrote.")
            found = file.seek(0, 2)
            _, version, text_size, size = _HEADER.unpack(header.ljust(_HEADER.size, b"\0"))
            if version > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path} has format version {version}, from a newer polytag; this one reads up to version "
                    f"{FORMAT_VERSION}. Upgrade polytag."
                )
            if found != size:
                cause = "was altered" if 0 < size < found else "is truncated"
                raise ModelFileError(f"{path} {cause}: it has {found:,} bytes. Copy or train it again.")
            data = aligned_zeros((size,), np.uint8)
            file.seek(0)
            file.readinto(data.data)
    except OSError as error:
        raise ModelFileError(f"Cannot read the model {path}: {error.strerror}. Check the path.") from error
    if hashlib.sha256(data[:-_DIGEST_SIZE].data).digest() != data[-_DIGEST_SIZE:].tobytes():
        raise ModelFileError(f"{path} is damaged or was altered: its checksum is wrong. Copy or train it again.")
    return data, text_size


def _padded(size: int) -> int:
    return size + -size % _ALIGNMENT
