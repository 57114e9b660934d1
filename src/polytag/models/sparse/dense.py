"""`fast` with a weight for every feature and label: from texts to scores."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask, expect
from polytag.kernels import kernel
from polytag.models.base import BaseModel
from polytag.models.evidence import Evidence
from polytag.models.sparse.lanes import LANES, load, prefetch, splat, store
from polytag.models.sparse.terms import (
    LENGTH_POWER,
    MOST_GRAMS,
    Terms,
    among,
    find_terms,
    spell,
    term_weight,
    text_scale,
)
from polytag.models.sparse.vocabulary import find, home, table_of
from polytag.scores import Scores
from polytag.texts import Texts


def padded(labels: int) -> int:
    return labels + -labels % LANES


@dataclass(frozen=True, eq=False)
class DenseModel(BaseModel):
    """Labels lie in columns by frequency, so that rare ones share blocks, which then train quickly."""

    keys: Array  # (features,) uint64
    weights: Array  # (features, padded labels) bfloat16 in uint16; a word's row includes its n-grams'
    bias: Floats  # (padded labels,)
    columns: Ints  # (labels,) the column of each label

    def check(self) -> None:
        expect(self.columns, np.int32, None, below=len(self.columns))
        expect(self.keys, np.uint64, None)
        expect(self.weights, np.uint16, len(self.keys), padded(len(self.columns)))
        expect(self.bias, np.float32, padded(len(self.columns)))

    @property
    def width(self) -> int:
        return len(self.columns)

    @cached_property
    def _table(self) -> Array:
        return table_of(self.keys)

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        return Scores.dense(self._logits(find_terms(texts), self.bias, self.columns))

    def evidence(self, text: str, labels: Ints, jobs: int | None = 1) -> Evidence:
        """Exact: each term is scored as a text of its own, then scaled as it is in the whole."""
        from polytag.models.sparse.spans import occurrences

        terms, (keys, spans), columns = find_terms([text]), occurrences(text), self.columns[labels]
        count = int(terms.starts[1])
        alone = self._logits(terms._replace(starts=np.arange(count + 1)), 0 * self.bias, columns)
        masses = (1 + np.log(terms.counts[:count])) ** 2
        shares = ((1 + masses.sum()) / (1 + masses)) ** LENGTH_POWER / terms.counts[:count]
        order = np.argsort(terms.keys[:count])
        term = order[np.minimum(terms.keys[:count].searchsorted(keys, sorter=order), count - 1)]
        weights = (alone * shares[:, None])[term] * (terms.keys[term] == keys)[:, None]
        return Evidence(spans, weights, self.bias[columns])

    def knows(self, words: Texts) -> Mask:
        return among(words, self.keys)

    def _logits(self, terms: Terms, bias: Floats, columns: Ints) -> Floats:
        logits = np.empty((len(terms.starts) - 1, len(columns)), np.float32)
        _score_texts(
            *terms, self._table, self.weights, bias, columns, logits,
            np.empty_like(self.bias), np.empty(_WAITING, np.int64), np.empty(_WAITING, np.float32),
            np.empty(MOST_GRAMS, np.uint64),
        )  # fmt: skip
        return logits


_WAITING = 256  # rows of weights that are fetched together, then summed
_LOOKAHEAD = 16


@kernel
def _score_texts(
    data: Array, starts: Ints, keys: Array, counts: Floats, places: Ints,
    table: Array, weights: Array, bias: Floats, columns: Ints, logits: Floats,
    sums: Floats, rows: Ints, factors: Floats, spelling: Array,
) -> None:  # fmt: skip
    width = len(bias)
    last = starts[len(logits)] - 1
    for text in range(len(logits)):
        term, stop = starts[text], starts[text + 1]
        scale = text_scale(counts, term, stop)
        for block in range(0, width, LANES):
            store(sums, block, load(bias, block))
        while term < stop:
            waiting = 0
            while term < stop and waiting <= len(rows) - MOST_GRAMS:
                prefetch(table, home(table, keys[min(term + _LOOKAHEAD, last)]))
                spelling[0] = keys[term]
                unknown_word = places[term] >= 0 and find(table, keys[term]) < 0
                for part in range(spell(data, np.int64(places[term]), spelling) if unknown_word else 1):
                    feature = find(table, spelling[part])
                    if feature >= 0:
                        rows[waiting], factors[waiting] = feature * width, scale * term_weight(counts[term])
                        prefetch(weights, feature * width)
                        prefetch(weights, feature * width + min(2 * LANES, width - 1))
                        waiting += 1
                term += 1
            for block in range(0, width, LANES):
                total = load(sums, block)
                for at in range(waiting):
                    total = total + splat(factors[at]) * load(weights, rows[at] + block)
                store(sums, block, total)
        for label in range(len(columns)):
            logits[text, label] = sums[columns[label]]
