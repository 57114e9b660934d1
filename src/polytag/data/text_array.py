"""Texts that stay in Arrow's buffers, and become Python strings only a batch at a time."""

from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from polytag.arrays import Ints
from polytag.data.arrays import integers, strings, take, whole

_AT_ONCE = 4096


class TextArray(Sequence[str]):
    def __init__(self, *parts: pa.LargeStringArray) -> None:
        self._array = pa.chunked_array(parts)

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, at: Any) -> Any:
        return self._array[at].to_pylist() if isinstance(at, slice) else self._array[int(at)].as_py()

    def __iter__(self) -> Iterator[str]:
        for first in range(0, len(self), _AT_ONCE):
            yield from self[first : first + _AT_ONCE]

    def lengths(self) -> Ints:
        return integers(whole(pc.utf8_length(self._array)))

    def take(self, rows: Ints) -> "TextArray":
        return TextArray(whole(take(self._array, rows)))

    def followed_by(self, others: Sequence[str]) -> "TextArray":
        return TextArray(
            *self._array.chunks, *(others._array.chunks if isinstance(others, TextArray) else [strings(others)])
        )
