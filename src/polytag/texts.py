"""Texts as models take them: a sequence of strings, cut into batches of bounded size."""

import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import pairwise
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np

from polytag.arrays import Ints, as_list, is_missing
from polytag.errors import DataError

Texts = Sequence[str]  # a list, or a `data.text_array.TextArray`, which has the methods that are looked for below

MAX_CHARACTERS = 10_000_000
_MANY_MARKS = re.compile(r"(?:[^\w\s\x00-\x7f]|[\uff9e\uff9f]){100}")


def folded(texts: Texts) -> list[bytes]:
    """UTF-8, with case and compatibility forms folded. ASCII texts keep their case: bytes fold faster."""
    return [text.encode() if text.isascii() else _folded(text) for text in texts]


def _folded(text: str) -> bytes:
    if len(text) > 1000:  # normalising sorts each run of marks, in quadratic time
        text = _MANY_MARKS.sub(r"\g<0> ", text)
    return normalize("NFKC", text).casefold().encode("utf-8", "replace")


def lengths_of(texts: Sequence[Sized]) -> Ints:
    found: Ints = texts.lengths() if hasattr(texts, "lengths") else np.fromiter(map(len, texts), np.int64, len(texts))
    return found


def taken(texts: Texts, rows: Ints) -> Texts:
    return texts.take(rows) if hasattr(texts, "take") else [texts[row] for row in rows.tolist()]


def joined(first: Texts, second: Texts) -> Texts:
    return first.followed_by(second) if hasattr(first, "followed_by") else [*first, *second]


def batches(texts: Texts, rows: int, characters: int) -> list[slice]:
    """Consecutive slices of at most `rows` texts and about `characters` characters."""
    if len(texts) == 1 and len(texts[0]) <= MAX_CHARACTERS:
        return [slice(0, 1)]
    lengths = lengths_of(texts)
    if lengths.max(initial=0) > MAX_CHARACTERS:
        raise DataError(
            f"A text has {lengths.max():,} characters, and the limit is {MAX_CHARACTERS:,}. It begins "
            f"{texts[int(lengths.argmax())][:40]!r}. Split it into parts."
        )
    batch = np.maximum(lengths, characters // rows + 1).cumsum() // characters
    starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
    return [slice(start, stop) for start, stop in pairwise([*starts, len(texts)])]


def as_texts(given: Any) -> list[str]:
    """From a list, or a NumPy, pandas, Polars or Arrow column. A missing value is an empty text."""
    if isinstance(given, str | bytes) or (not isinstance(given, Iterable) and not hasattr(given, "to_pylist")):
        raise DataError(f"Give a list or column of texts, such as [text], not one {type(given).__name__}.")
    shape: tuple[int, ...] = getattr(given, "shape", (0,))
    if len(shape) == 2 and shape[1] == 1 and hasattr(given, "__array__"):
        given = np.asarray(given)[:, 0]
    elif len(shape) != 1 or isinstance(given, Mapping):
        raise DataError("Give one column of texts, not a table. Choose the column, or join several into one.")
    texts = as_list(given)
    return texts if set(map(type, texts)) <= {str} else [_text(text, at) for at, text in enumerate(texts)]


def _text(value: object, at: int) -> str:
    if is_missing(value):
        return ""
    if isinstance(value, str | Real):  # pandas reads a text such as 404 as a number
        return str(value)
    raise DataError(f"The text at position {at} is a {type(value).__name__}, not a string. Convert it first.")
