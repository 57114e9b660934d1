"""Opening a file or a stream: its decompressed bytes, and its lines."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from polytag.data.table import Origin
from polytag.errors import DataError

MAX_LINE = 2**28
_MAGIC_SIZE = 8


class _Rewound(io.RawIOBase):
    """A stream with the bytes already taken from it put back. Closing it leaves the stream open."""

    def __init__(self, taken: bytes, rest: BinaryIO) -> None:
        self._taken, self._rest = taken, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._taken[: len(buffer)] or self._rest.read(len(buffer))
        self._taken = self._taken[len(data) :]
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(source: Path | BinaryIO, origin: Origin) -> Iterator[tuple[bytes, BinaryIO]]:
    """The first bytes, which tell the format, and the whole content, both after any gzip."""
    try:
        with ExitStack() as stack:
            if isinstance(source, Path):
                if source.is_dir():
                    raise DataError(f"{source} is a folder. Name a file instead.")
                magic, file = _peeked(stack.enter_context(source.open("rb")), own=True)
            else:
                magic, file = _peeked(source, own=False)
            if magic.startswith(b"\x1f\x8b"):
                magic, file = _peeked(cast(BinaryIO, stack.enter_context(gzip.open(file))), own=False)
            yield magic, file
    except FileNotFoundError as error:
        raise DataError(f"{origin.name} does not exist. Check the name and the folder.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{origin.name} is damaged or cut short ({error}). Copy or export it again.") from error
    except OSError as error:
        raise DataError(
            f"Cannot read {origin.name}: {error.strerror or error}. Check that it is whole and yours to read."
        ) from error


def _peeked(file: BinaryIO, own: bool) -> tuple[bytes, BinaryIO]:
    magic = file.read(_MAGIC_SIZE)
    if own and file.seekable():
        file.seek(0)
        return magic, file
    return magic, io.BufferedReader(_Rewound(magic, file), 2**16)


def seekable(file: BinaryIO) -> BinaryIO:
    return file if file.seekable() else io.BytesIO(file.read())


def text_lines(file: BinaryIO, encoding: str | None, origin: Origin) -> Iterator[str]:
    """Lines with their endings as they are."""
    try:
        text = io.TextIOWrapper(file, encoding or "utf-8", newline="")
    except LookupError as error:
        raise DataError(f"--encoding {encoding} is unknown. Try utf-8, cp1252 or utf-16.") from error
    number = 1
    try:
        with text:
            line = text.readline(MAX_LINE).removeprefix("\ufeff")
            while line:
                if len(line) >= MAX_LINE - 1:
                    raise DataError(
                        f"{origin.place(number)} is longer than {MAX_LINE:,} characters. Split it into rows."
                    )
                yield line
                number += 1
                line = text.readline(MAX_LINE)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            number += error.object.count(b"\n", 0, error.start)
        raise DataError(
            f"{origin.place(number)} is not {encoding or 'UTF-8'} text. Save the file as UTF-8, or name its "
            "encoding, such as --encoding cp1252 (Western Windows) or --encoding utf-16."
        ) from error
