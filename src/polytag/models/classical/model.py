"""A trained classical baseline. All four are linear, so each is saved as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from polytag.arrays import Floats, Ints, expect
from polytag.errors import ModelFileError
from polytag.labels.sets import LabelSets
from polytag.models.base import BaseModel
from polytag.scores import Scores
from polytag.texts import Texts
from polytag.words import words

_NO_SET = -10.0  # the margin of a side on which there is no label set


def weighted(counts: csr_array, idf: Floats) -> csr_array:
    return csr_array(normalize(counts.multiply(idf).tocsr())) if counts.shape[0] else csr_array(counts)


@dataclass(frozen=True, eq=False)
class Model(BaseModel):
    width: int
    vocabulary: tuple[str, ...]
    idf: Floats  # (words,)
    weight_starts: Ints  # the (words, classifiers) weights, in compressed rows
    weight_columns: Ints
    weight_values: Floats
    bias: Floats  # (classifiers,)
    chain_order: Ints | None = None  # (labels,)
    chain_weights: Floats | None = None  # (labels, labels) of each earlier label, for each classifier
    label_sets: LabelSets | None = None  # for the powerset: the set that each classifier stands for

    def check(self) -> None:
        classifiers = self.width if self.label_sets is None else self.label_sets.count
        expect(self.idf, np.float64, len(set(self.vocabulary)))
        expect(self.bias, np.float32, classifiers)
        self._weights.check_format()
        if self.label_sets is not None:
            expect(self.label_sets.labels, np.int64, None, below=self.width)
        if (self.chain_order is None) != (self.chain_weights is None):
            raise ModelFileError("its chain is incomplete")
        if self.chain_order is not None and self.chain_weights is not None:
            expect(self.chain_order, np.int64, self.width, below=self.width)
            expect(self.chain_weights, np.float32, self.width, self.width)

    @cached_property
    def _weights(self) -> csr_array:
        cells = self.weight_values, self.weight_columns, self.weight_starts
        return csr_array(cells, (len(self.vocabulary), len(self.bias)))

    @cached_property
    def _counter(self) -> CountVectorizer:
        return CountVectorizer(analyzer=words, vocabulary=self.vocabulary).fit([])

    def score(self, texts: Texts, jobs: int | None = 1) -> Scores:
        features = weighted(self._counter.transform(texts), self.idf).astype(np.float32)
        margins = (features @ self._weights).toarray() + self.bias
        if self.chain_order is not None and self.chain_weights is not None:
            for label in self.chain_order:
                margins[margins[:, label] > 0] += self.chain_weights[label]
        return Scores.dense(margins if self.label_sets is None else self._by_label(margins, self.label_sets))

    def _by_label(self, margins: Floats, sets: LabelSets) -> Floats:
        """How far the best set with each label leads the best without, so the winner's labels are above 0."""
        order = np.argsort(sets.labels, kind="stable")
        logits = np.empty((len(margins), self.width), np.float32)
        best, winner = margins.max(1), margins.argmax(1)
        for label, (start, stop) in enumerate(pairwise(sets.labels[order].searchsorted(np.arange(self.width + 1)))):
            holders = sets.rows[order[start:stop]]
            logits[:, label] = margins[:, holders].max(1, initial=_NO_SET) - best
            won = np.flatnonzero(np.isin(winner, holders))
            lead = best[won] - np.delete(margins[won], holders, axis=1).max(1, initial=_NO_SET)
            logits[won, label] = np.maximum(lead, 1e-4)
        return logits
