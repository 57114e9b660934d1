"""From a head's outputs to scores. It needs no torch, so ONNX models share it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from polytag.arrays import Floats, expect, logit
from polytag.errors import ModelFileError
from polytag.labels.beam import Beam, Found
from polytag.labels.inference import max_product, sum_product
from polytag.labels.tree import Criterion, LabelTree, spanning_tree
from polytag.scores import Scores

if TYPE_CHECKING:
    from polytag.labels.matrix import LabelMatrix
    from polytag.models.neural.settings import HeadSettings

_LONGEST_SEQUENCE = 1000


@dataclass(frozen=True, eq=False)
class LabelSpace:
    """What a head may know of the training labels."""

    rates: Floats  # (labels,) the smoothed share of rows that have each
    tree: LabelTree
    largest_set: int

    @classmethod
    def of(cls, targets: "LabelMatrix", criterion: Criterion) -> Self:
        rates = (targets.counts() + 0.5) / (len(targets) + 1)
        return cls(rates, spanning_tree(targets.present, criterion), int(targets.sizes().max(initial=1)))

    def check(self) -> None:
        expect(self.rates, np.float64, len(self.tree.order))
        if self.largest_set < 1:
            raise ModelFileError("its largest label set is empty")

    def __len__(self) -> int:
        return len(self.rates)

    def beam(self, settings: "HeadSettings") -> Beam:
        longest = min(settings.max_labels or self.largest_set, len(self), _LONGEST_SEQUENCE)
        return Beam(len(self), settings.beam, longest, settings.length_normalised)


def tree_scores(tree: LabelTree, unary: Floats, coupling: Floats) -> Scores:
    """The marginals, and the max-product set."""
    return Scores.dense(logit(sum_product(tree, unary, coupling).single), max_product(tree, unary, coupling)[0])


def beam_scores(found: Found) -> Scores:
    """The marginals, and the best sequence's set."""
    count, width = found.marginals.shape
    chosen = np.zeros((count, width + 1), bool)  # the padding, -1, lands in the spare column
    chosen[np.arange(count)[:, None], found.sequences] = True
    return Scores.dense(logit(found.marginals), chosen[:, :width].copy())
