"""The training texts as one sparse matrix of TF-IDF weighted words, word pairs and character n-grams.

A word's n-grams take the word's own weight in the text. So the score of a known word is a fixed vector, and
prediction reads one row of weights for it, not one for each n-gram.
"""

from typing import NamedTuple

import numpy as np

from polytag.arrays import Array, Floats, Ints
from polytag.kernels import in_threads, kernel, thread_count
from polytag.models.sparse.lanes import prefetch
from polytag.models.sparse.terms import MOST_GRAMS, Terms, find_terms, spell, term_weight, text_scale
from polytag.models.sparse.vocabulary import find_or_add, home, table_of
from polytag.texts import Texts, batches

_IDF_POWER = 0.85
_LOOKAHEAD = 12


class Rows(NamedTuple):
    """A sparse matrix. Rows need not be adjacent in memory, so that threads can fill them independently."""

    starts: Ints  # (rows,) int64
    stops: Ints  # (rows,) int64
    columns: Ints  # (cells,) int32
    values: Floats  # (cells,) float32


class Features(NamedTuple):
    """Features are numbered from the commonest, which keeps the busiest weights together in cache."""

    texts: Rows  # (texts, features)
    keys: Array  # (features,) uint64
    parts: Rows  # (features, features) what one occurrence adds: the feature itself, and a word's n-grams


class _Batch(NamedTuple):
    starts: Ints
    terms: Ints
    counts: Floats


class _Lexicon:
    """Every term seen so far, how many texts hold it, and each word's n-grams."""

    def __init__(self) -> None:
        self.size = 0
        self.keys: Array = np.zeros(0, np.uint64)
        self.frequency: Array = np.zeros(0, np.int32)
        self.gram_spans: Array = np.zeros((0, 2), np.int64)
        self.gram_count = 0
        self.grams: Array = np.zeros(0, np.int32)
        self.table: Array = np.zeros(0, np.uint64)

    def add(self, found: Terms) -> _Batch:
        cells = int(found.starts[-1])
        most = cells + len(found.data)  # a word has no more n-grams than bytes
        if self.size + most > len(self.keys):
            room = self.size + 2 * most
            self.table = table_of(self.keys[: self.size], room // 2)
            self.keys, self.frequency, self.gram_spans = (
                _grown(array, self.size + room) for array in (self.keys, self.frequency, self.gram_spans)
            )
        if self.gram_count + most > len(self.grams):
            self.grams = _grown(self.grams, 2 * (self.gram_count + most))
        terms = np.empty(cells, np.int32)
        self.size, self.gram_count = _number_terms(
            found.data, found.keys, found.places, terms,
            self.table, self.keys, self.frequency, self.gram_spans, self.grams, self.size, self.gram_count,
            np.empty(MOST_GRAMS, np.uint64),
        )  # fmt: skip
        return _Batch(found.starts, terms, found.counts[:cells].copy())


def build_features(texts: Texts, min_texts: int, most_features: int, jobs: int | None) -> Features:
    """Features that fewer than `min_texts` texts hold are dropped, and then all but the commonest."""
    lexicon = _Lexicon()
    numbered: list[_Batch] = []
    slices = batches(texts, 4096, 1 << 18)
    step = 16 * thread_count(jobs)  # bounds how many batches wait to be numbered
    for first in range(0, len(slices), step):
        found = in_threads(lambda part: find_terms(texts[part]), slices[first : first + step], jobs)
        numbered.extend(map(lexicon.add, found))
    kept, parts = _select(lexicon, len(texts), min_texts, most_features)
    part_counts = parts.stops - parts.starts
    room = np.cumsum([0, *in_threads(lambda batch: part_counts[batch.terms].sum(), numbered, jobs)])
    rows = Rows(
        np.empty(len(texts), np.int64),
        np.empty(len(texts), np.int64),
        np.empty(room[-1], np.int32),
        np.empty(room[-1], np.float32),
    )

    def fill(at: int) -> None:
        starts, stops = rows.starts[slices[at]], rows.stops[slices[at]]
        cell_of = np.zeros(len(kept), np.int32)
        _fill_rows(*numbered[at], *parts, starts, stops, rows.columns, rows.values, room[at], cell_of)

    list(in_threads(fill, range(len(slices)), jobs))
    return Features(rows, lexicon.keys[kept], parts._replace(starts=parts.starts[kept], stops=parts.stops[kept]))


def _select(lexicon: _Lexicon, texts: int, min_texts: int, most_features: int) -> tuple[Ints, Rows]:
    """The terms kept as features, and the (terms, features) matrix of what each term adds to a text."""
    size = lexicon.size
    grams = lexicon.grams[: lexicon.gram_count]
    owners = np.repeat(np.arange(size), np.diff(lexicon.gram_spans[:size])[:, 0])
    # An n-gram is counted once for each word that holds it: close enough, and needs no pass over the texts.
    frequency = lexicon.frequency[:size].copy()
    np.add.at(frequency, grams, frequency[owners])
    common = np.flatnonzero(frequency >= min_texts)
    kept = common[np.argsort(-frequency[common], kind="stable")[:most_features]]
    idf = (1 + np.log((texts + 1) / (np.minimum(frequency[kept], texts) + 1))) ** _IDF_POWER
    feature_of = np.full(size, -1, np.int32)
    feature_of[kept] = np.arange(len(kept))
    own = np.flatnonzero(feature_of >= 0)
    is_feature = feature_of[grams] >= 0
    terms = np.concatenate([own, owners[is_feature]])
    columns = feature_of[np.concatenate([own, grams[is_feature]])][np.argsort(terms, kind="stable")]
    stops = np.bincount(terms, minlength=size).cumsum()
    return kept, Rows(stops - np.diff(stops, prepend=0), stops, columns, idf.astype(np.float32)[columns])


def _grown(array: Array, length: int) -> Array:
    grown = np.zeros((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


@kernel
def _number_terms(
    data: Array, found: Array, places: Ints, terms: Ints,
    table: Array, keys: Array, frequency: Ints, gram_spans: Ints, grams: Ints, size: int, gram_count: int,
    spelling: Array,
) -> tuple[int, int]:  # fmt: skip
    for cell in range(len(terms)):
        prefetch(table, home(table, found[min(cell + _LOOKAHEAD, len(terms) - 1)]))
        term = terms[cell] = find_or_add(table, found[cell], size)
        frequency[term] += 1
        if term < size:
            continue
        keys[term] = found[cell]
        size += 1
        if places[cell] < 0:
            continue
        gram_spans[term, 0] = gram_count
        for at in range(spell(data, np.int64(places[cell]), spelling)):
            gram = grams[gram_count] = find_or_add(table, spelling[at], size)
            keys[gram] = spelling[at]
            size += gram == size
            gram_count += 1
        gram_spans[term, 1] = gram_count
    return size, gram_count


@kernel
def _fill_rows(
    term_starts: Ints, terms: Ints, counts: Floats,
    part_starts: Ints, part_stops: Ints, part_columns: Ints, part_values: Floats,
    starts: Ints, stops: Ints, columns: Ints, values: Floats, base: int, cell_of: Ints,
) -> None:  # fmt: skip
    """`cell_of` is where each feature was last written, from `base` and plus one: words share n-grams."""
    at = base
    for text in range(len(starts)):
        start = starts[text] = at
        scale = text_scale(counts, term_starts[text], term_starts[text + 1])
        for cell in range(term_starts[text], term_starts[text + 1]):
            weight = scale * term_weight(counts[cell])
            for part in range(part_starts[terms[cell]], part_stops[terms[cell]]):
                feature = part_columns[part]
                earlier = base + cell_of[feature] - 1
                if earlier >= start:
                    values[earlier] += weight * part_values[part]
                else:
                    columns[at], values[at] = feature, weight * part_values[part]
                    at += 1
                    cell_of[feature] = at - base
        stops[text] = at
