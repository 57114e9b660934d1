"""Scores of rows that the model had not learnt from, with their true labels. All tuning reads only this."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask, expect
from polytag.errors import ModelFileError
from polytag.labels.truth import Truth
from polytag.scores import Role, Scores

_MOST_CELLS = 1_500_000


class Sample(NamedTuple):
    scores: Scores
    truth: Truth

    def take(self, rows: Mask) -> "Sample":
        return Sample(self.scores.take(rows), self.truth.take(np.flatnonzero(rows)))

    def at_most(self, count: int) -> "Sample":
        return self if len(self.truth) <= count else self.take(spread(len(self.truth), count))

    def marks(self) -> tuple[Mask, Mask]:
        """(rows, candidates) whether each cell is present, and whether it is known."""
        return self.truth.present.at(self.scores.labels), ~self.truth.unknown.at(self.scores.labels)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Capped and rounded before the first tuning, so that `tune` on a saved model sees just the same."""

    logits: Floats  # (rows, candidates) float16
    labels: Ints
    width: int
    truth: Truth
    roles: Ints  # (rows,) int8
    prints: Array  # (rows,) the texts' fingerprints, so that a row that comes again keeps its role
    fewest_labels: int  # that any training row had
    decoded: Mask | None = None  # (rows, candidates)

    @classmethod
    def of(cls, scores: Scores, truth: Truth, roles: Ints, prints: Array, fewest_labels: int) -> Self:
        short = scores.shortlisted()
        most = _MOST_CELLS // short.logits.shape[1]
        kept = np.ones(len(roles), bool)
        checking = roles == Role.CHECK
        kept[checking] = spread(checking.sum(), most // 3)
        kept[~checking] = spread((~checking).sum(), most - kept[checking].sum())
        short, truth = Sample(short, truth).take(kept)
        logits = np.clip(short.logits, -1000, 1000).astype(np.float16)
        roles = roles[kept].astype(np.int8)
        return cls(logits, short.labels, short.width, truth, roles, prints[kept], fewest_labels, short.decoded)

    def check(self) -> None:
        expect(self.roles, np.int8, len(self.logits), below=len(Role))
        expect(self.prints, np.uint64, len(self.logits))
        self.sample().scores.check()
        if not len(self.logits) == len(self.truth) == self.truth.unknown.count or self.truth.width < self.width:
            raise ModelFileError("its held-out scores and labels do not match")

    def sample(self) -> Sample:
        return Sample(Scores(self.logits.astype(np.float32), self.labels, self.width, self.decoded), self.truth)

    def helped_by(self, older: Self) -> Self:
        """With the rows that tuned `older` added, as rows that tune."""
        helping = (older.roles != Role.CHECK) & ~np.isin(older.prints, self.prints)
        own, others = self.sample(), older.sample().take(helping)
        roles = np.concatenate([self.roles, np.full(len(others.truth), Role.TUNE)])
        scores, truth = Scores.stack([own.scores, others.scores]), Truth.stack([own.truth, others.truth])
        return self.of(scores, truth, roles, np.concatenate([self.prints, older.prints[helping]]), self.fewest_labels)

    def parts(self, guaranteeing: bool) -> tuple[Sample, Sample]:
        """The rows that tune, and the rows that check."""
        checking = self.roles >= (Role.SPARE if guaranteeing else Role.CHECK)
        sample = self.sample()
        return sample.take(~checking), sample.take(checking)


def spread(total: int, count: int) -> Mask:
    """A fixed random choice of `count` in `total`: a regular one could fall in step with the file."""
    return np.random.default_rng(0).permutation(total) < count
