"""From UTF-8 to hashed terms: words, word pairs, and the character n-grams of a word.

Saved models hold these hashes, so any change here needs a new format version.
"""

from typing import NamedTuple

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask
from polytag.kernels import kernel, subroutine
from polytag.texts import Texts, folded

GRAM_SIZE = 4
LENGTH_POWER = -0.375
MOST_GRAMS = 32  # of one word: the rest of a long token is a link or a code, not spelling

_SPACE, _LETTER, _SINGLE = 0, 1, 2
_END_OF_TEXT = 0xFF  # no UTF-8 holds this byte

# Code points from each start up to the next. A single is a word by itself: punctuation, symbols, emoji, and
# the characters of scripts written without spaces, whose pairs then serve as their words.
_RANGES = (
    (0x0000, _SPACE), (0x0021, _SINGLE), (0x0030, _LETTER), (0x003A, _SINGLE), (0x0041, _LETTER),
    (0x005B, _SINGLE), (0x005F, _LETTER), (0x0060, _SINGLE), (0x0061, _LETTER), (0x007B, _SINGLE),
    (0x007F, _SPACE), (0x00A1, _SINGLE), (0x00C0, _LETTER), (0x00D7, _SINGLE), (0x00D8, _LETTER),
    (0x00F7, _SINGLE), (0x00F8, _LETTER),
    (0x0589, _SINGLE), (0x0591, _LETTER),  # Armenian punctuation
    (0x0600, _SINGLE), (0x0610, _LETTER), (0x061B, _SINGLE), (0x0620, _LETTER),  # Arabic punctuation
    (0x066A, _SINGLE), (0x066E, _LETTER), (0x06D4, _SINGLE), (0x06D5, _LETTER),
    (0x0964, _SINGLE), (0x0966, _LETTER),  # dandas
    (0x0E00, _SINGLE), (0x10A0, _LETTER),  # Thai, Lao, Tibetan, Myanmar
    (0x1361, _SINGLE), (0x1369, _LETTER),  # Ethiopic punctuation
    (0x1780, _SINGLE), (0x1800, _LETTER),  # Khmer
    (0x2000, _SPACE), (0x2010, _SINGLE), (0x2028, _SPACE), (0x2030, _SINGLE), (0x205F, _SPACE),
    (0x2070, _SINGLE), (0x2C00, _LETTER),  # symbols
    (0x2E00, _SINGLE), (0xA4D0, _LETTER),  # kana, Han, Yi
    (0xE000, _SINGLE), (0xFB00, _LETTER), (0xFE00, _SPACE), (0xFE10, _SINGLE), (0xFE70, _LETTER),
    (0xFEFF, _SPACE), (0xFF00, _SINGLE), (0x10000, _LETTER),
    (0x1F000, _SINGLE), (0xE0000, _SPACE),  # emoji, rare Han; tags and variation selectors
)  # fmt: skip
_STARTS = np.array([start for start, _ in _RANGES])
_KINDS = np.array([kind for _, kind in _RANGES], np.uint8)
_ASCII_KINDS = _KINDS[np.searchsorted(_STARTS, np.arange(128), "right") - 1]
_ASCII_LOWER = np.frombuffer(bytes(range(128)).lower(), np.uint8).copy()

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_WORD, _GRAM, _EDGE = np.uint64(0x243F6A8885A308D3), np.uint64(0x13198A2E03707344), np.uint64(1)


class Terms(NamedTuple):
    """The distinct words and word pairs of each text in a batch."""

    data: Array  # the texts' bytes
    starts: Ints  # (texts + 1,) where each text's terms begin
    keys: Array  # (terms,) uint64
    counts: Floats  # (terms,) how often the term occurs in its text
    places: Ints  # (terms,) where a word first occurs in `data`; -1 for a pair


def find_terms(texts: Texts) -> Terms:
    encoded = folded(texts)
    data = np.frombuffer(b"\xff".join(encoded) + b"\xff", np.uint8)
    most = 2 * len(data)  # every byte a word, and a pair
    terms = Terms(
        data,
        np.empty(len(texts) + 1, np.int64),
        np.empty(most, np.uint64),
        np.empty(most, np.float32),
        np.empty(most, np.int32),
    )
    seen = np.zeros(2 << max(map(len, encoded), default=0).bit_length() + 1, np.int32)
    _find_terms(*terms, seen)
    return terms


def among(words: Texts, keys: Array) -> Mask:
    found = find_terms(words)
    return np.isin(found.keys[found.starts[:-1]], keys)


def kinds_of(text: str) -> Array:
    """(characters,) uint8: 0 for a space, 1 for a letter, 2 for a word by itself."""
    kinds: Array = _KINDS[_STARTS.searchsorted(np.frombuffer(text.encode("utf-32-le"), np.uint32), "right") - 1]
    return kinds


@subroutine
def _mixed(state: np.uint64, value: np.uint64) -> np.uint64:
    product = (state ^ value) * _MULTIPLIER
    return product ^ (product >> np.uint64(29))


@subroutine
def _character(data: Array, at: int) -> tuple[np.uint64, int, int]:
    """The lower-case code point at `at`, its kind, and where the next one starts."""
    first = data[at]
    if first < 0x80:
        return np.uint64(_ASCII_LOWER[first]), _ASCII_KINDS[first], at + 1
    if first == _END_OF_TEXT:
        return np.uint64(0), _SPACE, at
    size = 2 + (first >= 0xE0) + (first >= 0xF0)
    point = first & (0x7F >> size)
    for following in range(at + 1, at + size):
        point = (point << 6) | (data[following] & 0x3F)
    low, high = 0, len(_STARTS)
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if _STARTS[middle] <= point else (low, middle)
    return np.uint64(point), _KINDS[low], at + size


@kernel
def _find_terms(data: Array, starts: Ints, keys: Array, counts: Floats, places: Ints, seen: Ints) -> None:
    """`seen` is a hash table of term numbers plus one. Numbers from earlier texts count as empty slots."""
    mask = np.uint64(len(seen) - 1)
    at = found = 0
    for text in range(len(starts) - 1):
        first = starts[text] = found
        previous = _EDGE
        while previous != 0:
            place = at
            point, kind, at = _character(data, at)
            if at == place:  # the end makes a last pair, unless the text has no words
                word, pair = np.uint64(0), _mixed(previous, _EDGE) if found > first else np.uint64(0)
            elif kind == _SPACE:
                continue
            else:
                word = _mixed(_WORD, point)
                while kind == _LETTER:
                    point, kind, after = _character(data, at)
                    if kind == _LETTER:
                        word, at = _mixed(word, point), after
                pair = _mixed(_mixed(_EDGE, previous), word)
            for key, where in ((word, place), (pair, -1)):
                if key == 0:
                    continue
                slot = key & mask
                while seen[slot] > first and keys[seen[slot] - 1] != key:
                    slot = (slot + np.uint64(1)) & mask
                if seen[slot] > first:
                    counts[seen[slot] - 1] += 1
                else:
                    keys[found], counts[found], places[found] = key, 1, where
                    seen[slot] = found = found + 1
            previous = word
        at += 1
    starts[len(starts) - 1] = found


@subroutine
def spell(data: Array, at: int, grams: Array) -> int:
    """Fill `grams` with the character n-grams of the word at `at`, its edges included. Returns how many."""
    a = b = np.uint64(0)
    c = _EDGE
    letters = found = 0
    kind = _LETTER
    while kind == _LETTER and found < MOST_GRAMS:
        d, kind, at = _character(data, at)
        d = d if kind == _LETTER else _EDGE
        letters += 1
        if letters >= GRAM_SIZE - 1:
            grams[found] = _mixed(_mixed(_GRAM, a << np.uint64(32) | b), c << np.uint64(32) | d)
            found += 1
        a, b, c = b, c, d
    return found


@subroutine
def term_weight(count: float) -> float:
    return 1.0 if count == 1 else 1.0 + np.log(count)


@subroutine
def text_scale(counts: Floats, start: int, stop: int) -> float:
    """Between no normalisation, which suits short texts with several topics, and L2, which suits long ones."""
    mass = 1.0
    for term in range(start, stop):
        mass += term_weight(counts[term]) ** 2
    return mass**LENGTH_POWER  # type: ignore[no-any-return]
