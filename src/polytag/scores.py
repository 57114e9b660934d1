"""What a model says about a batch of texts. Models give scores; they never decide."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask, expect, places_in, sigmoid
from polytag.labels.sets import LabelSets

# With more labels than this, tuning looks only at each row's best candidates.
SHORTLIST = 64
# The logit of a label that is not among a row's candidates.
ABSENT = -40.0


class Role(IntEnum):
    """What a held-out row's scores are for."""

    TUNE = 0
    SPARE = 1  # tunes, unless a guarantee needs more rows to be checked on
    CHECK = 2  # chooses nothing, so that the estimate of quality is honest

    @classmethod
    def by_position(cls, position: Floats) -> Ints:
        """For rows that are all held out, with positions from 0 to 1."""
        return np.select([position < 0.4, position < 0.7], [cls.TUNE, cls.SPARE], cls.CHECK)


@dataclass(frozen=True, eq=False)
class Scores:
    """Per-label logits and, from a model that decodes whole sets, the set that it decoded."""

    logits: Floats  # (rows, candidates) float32
    labels: Ints  # (rows, candidates) int32, ascending; or (1, candidates) when all rows share them
    width: int  # how many labels there are
    decoded: Mask | None = None  # (rows, candidates)

    @classmethod
    def dense(cls, logits: Floats, decoded: Mask | None = None) -> Self:
        width = logits.shape[1]
        return cls(np.ascontiguousarray(logits, np.float32), np.arange(width, dtype=np.int32)[None], width, decoded)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        first = parts[0]
        labels = first.labels if first.is_dense else np.concatenate([part.labels for part in parts])
        decoded = None if first.decoded is None else np.concatenate([part.native() for part in parts])
        return cls(np.concatenate([part.logits for part in parts]), labels, first.width, decoded)

    def __len__(self) -> int:
        return len(self.logits)

    @property
    def is_dense(self) -> bool:
        return bool(self.logits.shape[1] == self.width)

    def check(self) -> None:
        expect(self.logits, np.float32, None, None)
        rows = 1 if self.is_dense else len(self)
        expect(self.labels, np.int32, rows, self.logits.shape[1], below=self.width)
        expect(self.native(), np.bool_, *self.logits.shape)

    def native(self) -> Mask:
        """(rows, candidates) the model's own, uncalibrated decoding."""
        return self.logits > 0 if self.decoded is None else self.decoded

    def take(self, rows: Array | slice) -> Self:
        labels = self.labels if self.is_dense else self.labels[rows]
        return type(self)(self.logits[rows], labels, self.width, None if self.decoded is None else self.decoded[rows])

    def cell_labels(self) -> Ints:
        """(rows, candidates) the label of every cell."""
        return np.broadcast_to(self.labels, self.logits.shape)

    def at(self, rows: Ints, labels: Ints, absent: float = ABSENT) -> Floats:
        """The value of each of `labels` in its row. The two arrays broadcast."""
        if self.is_dense:
            return self.logits[rows, labels]
        places = places_in(self.labels, rows, labels)
        return np.where(places >= 0, self.logits[rows, places], np.float32(absent))

    def shortlisted(self, size: int = SHORTLIST) -> Self:
        """Only each row's `size` best candidates."""
        if self.logits.shape[1] <= size:
            return self
        best = np.sort(np.argpartition(self.logits, -size, axis=1)[:, -size:], axis=1)
        labels = np.take_along_axis(self.cell_labels(), best, axis=1)
        decoded = None if self.decoded is None else np.take_along_axis(self.decoded, best, axis=1)
        return type(self)(np.take_along_axis(self.logits, best, axis=1), labels, self.width, decoded)

    def best(self, count: int) -> tuple[Ints, Floats]:
        """(rows, at most `count`) each row's best labels and their logits, best first."""
        short = self.shortlisted(count)
        order = np.argsort(-short.logits, 1, kind="stable")
        return np.take_along_axis(short.cell_labels(), order, 1), np.take_along_axis(short.logits, order, 1)

    def named(self, names: Sequence[str], count: int) -> list[dict[str, float]]:
        """From each row's `count` best labels to their probabilities, best first."""
        labels, logits = self.best(count)
        rows = zip(labels.tolist(), sigmoid(logits.astype(np.float64)).round(6).tolist(), strict=True)
        return [{names[label]: chance for label, chance in zip(*row, strict=True)} for row in rows]

    def including(self, sets: LabelSets) -> Self:
        """With the labels of `sets` among each row's candidates, in place of its worst and scored like them."""
        if self.is_dense:
            return self
        held, labels, logits = sets.at(self.labels), self.labels.copy(), self.logits.copy()
        missing = sets.where(self.at(sets.rows, sets.labels, np.inf) == np.inf)
        rank = np.arange(len(missing.rows)) - missing.starts()[missing.rows]
        fits = rank < (~held).sum(1)[missing.rows]
        places = np.argsort(np.where(held, np.inf, logits), 1)[missing.rows[fits], rank[fits]]
        labels[missing.rows[fits], places] = missing.labels[fits]
        logits[missing.rows[fits], places] = self.logits.min(1)[missing.rows[fits]]
        order = np.argsort(labels, 1)
        return type(self)(np.take_along_axis(logits, order, 1), np.take_along_axis(labels, order, 1), self.width)

    def to_dense(self) -> Floats:
        """(rows, labels) logits."""
        if self.is_dense:
            return self.logits
        logits = np.full((len(self), self.width), ABSENT, np.float32)
        np.put_along_axis(logits, self.labels, self.logits, axis=1)
        return logits
