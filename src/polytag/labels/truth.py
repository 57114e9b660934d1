"""True label sets, and how predicted ones agree with them. Tuning and evaluation both count this way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from polytag.arrays import Floats, Ints, Mask, expect
from polytag.labels.sets import LabelSets


class Agreement(NamedTuple):
    """Unknown cells are in none of these."""

    hits: LabelSets
    predicted: LabelSets
    true: LabelSets

    def by_row(self) -> tuple[Ints, Ints, Ints]:
        return self.hits.sizes(), self.predicted.sizes(), self.true.sizes()

    def by_label(self, width: int) -> tuple[Ints, Ints, Ints]:
        hits, predicted, true = (np.bincount(sets.labels, minlength=width) for sets in self)
        return hits, predicted, true

    def exact(self) -> Mask:
        hits, predicted, true = self.by_row()
        right: Mask = (hits == predicted) & (hits == true)
        return right


@dataclass(frozen=True, eq=False)
class Truth:
    present: LabelSets
    unknown: LabelSets
    width: int  # the model's labels come first, then any that it does not have

    def check(self) -> None:
        for sets in (self.present, self.unknown):
            expect(sets.labels, np.int64, None, below=self.width)

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        present, unknown = (LabelSets.stack([getattr(part, kind) for part in parts]) for kind in ("present", "unknown"))
        return cls(present, unknown, max(part.width for part in parts))

    def __len__(self) -> int:
        return self.present.count

    def take(self, rows: Ints) -> Self:
        """`rows` must be ascending."""
        return type(self)(self.present.take(rows), self.unknown.take(rows), self.width)

    def agreement(self, predicted: LabelSets) -> Agreement:
        known = predicted.where(~self.unknown.holds(predicted.rows, predicted.labels))
        return Agreement(known.where(self.present.holds(known.rows, known.labels)), known, self.present)


def average_precision(present: Floats, absent: Floats) -> float:
    """From the scores of the true cells and of the false ones, for choosing between models. Ties count against."""
    hits, others = np.sort(-present), np.sort(-absent)
    ranks = np.arange(1, len(hits) + 1)
    return float((ranks / (ranks + others.searchsorted(hits, "right"))).sum() / max(1, len(hits)))


def ratio(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """With 0 / 0 = 0."""
    shares: Floats = top / np.where(bottom == 0, 1, bottom)
    return shares
