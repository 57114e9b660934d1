"""Where in a text, as the user wrote it, each of its terms occurs."""

import re
import unicodedata
from itertools import pairwise

import numpy as np

from polytag.arrays import Array, Ints
from polytag.models.sparse.terms import find_terms, kinds_of
from polytag.texts import folded

_WORD = re.compile(b"\x01+|\x02")  # over kinds of characters: a run of letters, or a single
_LONGEST_CLUSTER = 30


def occurrences(text: str) -> tuple[Array, Ints]:
    """The key and the (start, end) of every word and pair. A pair with an edge of the text is its word's."""
    plain, sources = _folded_with_sources(text)
    found = [word.span() for word in _WORD.finditer(kinds_of(plain).tobytes())]
    if not found:
        return np.zeros(0, np.uint64), np.zeros((0, 2), np.int64)
    words = [plain[start:end] for start, end in found]
    spans = np.array([(sources[start][0], sources[end - 1][1]) for start, end in found])
    # Alone, a word's terms are itself and its pairs with the two edges. Of two words, their pair is second to last.
    alone, pairs = find_terms(words), find_terms([f"{a} {b}" for a, b in pairwise(words)])
    keys = alone.keys[alone.starts[:-1]], alone.keys[[1, alone.starts[-1] - 1]], pairs.keys[pairs.starts[1:] - 2]
    return np.concatenate(keys), np.vstack([spans, spans[[0, -1]], np.column_stack([spans[:-1, 0], spans[1:, 1]])])


def _folded_with_sources(text: str) -> tuple[str, list[tuple[int, int]]]:
    """For each folded character, the span that it came from: folding splits some characters and joins others."""

    def fold(part: str) -> str:
        return folded([part])[0].decode().casefold()

    parts: list[str] = []
    sources: list[tuple[int, int]] = []
    start = 0
    for end in range(1, len(text) + 1):
        part, following = text[start:end], text[end : end + 1]
        if (
            following.isascii()
            or len(part) > _LONGEST_CLUSTER
            or not (unicodedata.combining(following) or fold(part + following) != fold(part) + fold(following))
        ):
            parts.append(fold(part))
            sources += [(start, end)] * len(parts[-1])
            start = end
    return "".join(parts), sources
