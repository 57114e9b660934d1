"""Batched beam search over label sequences, and each label's probability from the prefixes that it visits.

Classes are the labels, then `eos`; `bos` comes after those, and is only an input. The decoder's state is two
lists of NumPy or torch arrays: `fixed` ones, (documents, ...), and `moving` ones, (documents, hypotheses, ...).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask

State = list[Any]
# From the state, the previous classes and the classes already used, to log-probabilities and the next state.
Step = Callable[[State, State, Ints, Mask], tuple[Floats, State]]

_NEGLIGIBLE = np.log(0.01)  # a prefix that cannot win is followed, for its marginals, down to this score


class Found(NamedTuple):
    sequences: Ints  # (documents, max_labels) the best sequence, padded with -1
    scores: Floats  # (documents,) its log-probability, divided by its steps if normalised
    marginals: Floats  # (documents, labels)


@dataclass(frozen=True)
class Beam:
    labels: int
    size: int
    max_labels: int
    normalised: bool = False
    negligible: float = float(_NEGLIGIBLE)

    def search(self, step: Step, fixed: State, moving: State) -> Found:
        count, eos = len(fixed[0]), self.labels
        best, sequences = np.full(count, -np.inf), np.full((count, self.max_labels), -1)
        flows = _Flows(count, self.labels)
        documents, prefixes = np.arange(count), np.zeros((count, 1, 0), np.int64)
        scores: Floats = np.zeros((count, 1))
        for length in range(self.max_labels + 1):
            used = np.zeros((*scores.shape, eos + 1), bool)
            np.put_along_axis(used, prefixes, True, 2)
            previous = prefixes[:, :, -1].copy() if length else np.full(scores.shape, eos + 1)
            log_probs, moving = step(fixed, moving, previous, used)
            candidates = scores[:, :, None] + log_probs
            if length == self.max_labels:
                candidates[:, :, :eos] = -np.inf
            flows.add(documents, np.exp(candidates).sum(1))
            scores, parents, classes = _best_candidates(candidates, self.size)

            rows = np.arange(len(documents))
            ended = np.where(classes == eos, scores, -np.inf) / (length + 1 if self.normalised else 1)
            first = ended.argmax(1)
            won = ended[rows, first] > best[documents]
            best[documents[won]] = ended[rows, first][won]
            sequences[documents[won], :length] = prefixes[rows, parents[rows, first]][won]

            # Scores only fall, so dropping what cannot beat a finished sequence never changes the winner.
            hope = scores / (self.max_labels + 1 if self.normalised else 1)
            live = (classes != eos) & ((hope > best[documents, None]) | (scores > self.negligible))
            kept = np.flatnonzero(live.any(1))
            if not len(kept):
                break
            slots = kept[:, None], np.argsort(~live[kept], axis=1, kind="stable")[:, : live.sum(1).max()]
            scores, inherited = np.where(live, scores, -np.inf)[slots], (kept[:, None], parents[slots])
            prefixes = np.concatenate([prefixes[inherited], np.where(live, classes, 0)[slots][:, :, None]], axis=2)
            moving = [part[inherited] for part in moving]
            if len(kept) < len(documents):
                documents, fixed = documents[kept], [part[kept] for part in fixed]
        return Found(sequences, best, flows.marginals())


def _best_candidates(candidates: Floats, size: int) -> tuple[Floats, Ints, Ints]:
    """Scores, parents and classes, each (documents, size). Ties go to the first parent, then the first class."""
    flat = candidates.reshape(len(candidates), -1)
    rows, places = np.arange(len(flat)), np.empty((len(flat), min(size, flat.shape[1])), np.int64)
    scores = np.empty(places.shape)
    for rank in range(places.shape[1]):
        places[:, rank] = flat.argmax(1)
        scores[:, rank], flat[rows, places[:, rank]] = flat[rows, places[:, rank]], -np.inf
    parents, classes = np.divmod(places, candidates.shape[2])
    return scores, parents, classes


class _Flows:
    """A label's probability is the sum, over all prefixes, of the chance of that prefix and then that label.

    Every step scores every label, so those outside the beam are ranked too. Prefixes that left the beam are
    supposed to go on as those in it do. With none left out, the result is exact.
    """

    def __init__(self, count: int, labels: int) -> None:
        self._seen, self._supposed = np.zeros((count, labels)), np.zeros((count, labels))
        self._unfinished = np.ones(count)

    def add(self, documents: Ints, flow: Floats) -> None:
        """`flow` is (documents, classes): the probability that the beam's prefixes pass to each class."""
        followed = np.maximum(flow.sum(1), 1e-300)
        left_out = np.maximum(self._unfinished[documents] - followed, 0)
        self._seen[documents] += flow[:, :-1]
        self._supposed[documents] += flow[:, :-1] / followed[:, None] * left_out[:, None]
        self._unfinished[documents] *= 1 - flow[:, -1] / followed

    def marginals(self) -> Floats:
        marginals: Floats = self._seen - (1 - self._seen) * np.expm1(-self._supposed)
        return marginals
