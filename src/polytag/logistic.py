"""Many small ridge logistic regressions at once, by Newton's method."""

from typing import NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask
from polytag.kernels import kernel

_MOST_STEPS = 25
_TOLERANCE = 0.02  # in log-likelihood: far less than one row's worth


class Cells(NamedTuple):
    """The logit of a cell is its offset, plus its features times the weights of its problem."""

    features: Floats  # (cells, features)
    offsets: Floats
    present: Mask
    counts: Floats  # how many cells each stands for
    problems: Ints

    @classmethod
    def of(cls, features: Floats, offsets: Floats, present: Mask, counts: Floats | None = None) -> "Cells":
        counts = np.ones(len(present)) if counts is None else counts
        features = np.ascontiguousarray(features, np.float64)
        return cls(features, offsets.astype(np.float64), present, counts, np.zeros(len(present), np.int64))

    def take(self, kept: Mask) -> "Cells":
        return Cells._make(np.compress(kept, column, axis=0) for column in self)

    def logits(self, weights: Floats) -> Floats:
        # Not a matrix product: BLAS may sum in an order that depends on its thread count.
        logits: Floats = self.offsets + np.einsum("cf,cf->c", self.features, weights[self.problems])
        return logits

    def loss(self, weights: Floats) -> float:
        return float(_measured(self, weights)[0].sum())


def fit(cells: Cells, penalties: Floats, problems: int = 1, start: Floats | None = None) -> Floats:
    """(problems, features) weights that minimise the log loss plus half of sum(penalties x weights^2)."""
    weights = np.zeros((problems, len(penalties))) if start is None else start.copy()
    step, lowest = np.zeros_like(weights), np.full(problems, np.inf)
    for _ in range(_MOST_STEPS):
        trial = weights - step
        loss, gradient, hessian = _measured(cells, trial)
        loss += (penalties * trial**2).sum(1) / 2
        gradient += penalties * trial
        newton = np.linalg.solve(hessian + np.diag(penalties), gradient[:, :, None])[:, :, 0]
        better = loss <= lowest + 1e-9
        weights[better], lowest[better] = trial[better], loss[better]
        step = np.where(better[:, None], newton, step / 2)
        if better.all() and (gradient * newton).sum(1).max() < _TOLERANCE:
            return weights - step
    return weights


def _measured(cells: Cells, weights: Floats) -> tuple[Floats, Floats, Floats]:
    problems, size = weights.shape
    loss, gradient, upper = np.zeros(problems), np.zeros((problems, size)), np.zeros((problems, size, size))
    _accumulate(*cells, weights, loss, gradient, upper)
    return loss, gradient, upper + np.triu(upper, 1).transpose(0, 2, 1)


@kernel
def _accumulate(
    features: Floats, offsets: Floats, present: Mask, counts: Floats, problems: Ints,
    weights: Floats, loss: Floats, gradient: Floats, upper: Floats,
) -> None:  # fmt: skip
    size = np.uint64(features.shape[1])  # unsigned indices skip the check for negative ones
    for cell in range(len(offsets)):
        problem, logit = problems[cell], offsets[cell]
        for i in range(size):
            logit += features[cell, i] * weights[problem, i]
        small = np.exp(-abs(logit))
        probability = (1.0 if logit > 0 else small) / (1 + small)
        loss[problem] += counts[cell] * (np.log1p(small) + max(-logit if present[cell] else logit, 0.0))
        error, bend = counts[cell] * (probability - present[cell]), counts[cell] * small / (1 + small) ** 2
        for i in range(size):
            gradient[problem, i] += error * features[cell, i]
            scaled = bend * features[cell, i]
            for j in range(i, size):
                upper[problem, i, j] += scaled * features[cell, j]
