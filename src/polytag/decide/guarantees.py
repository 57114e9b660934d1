"""Precision and recall that hold on new data with 95% confidence.

The tuning rows lay out a ladder of thresholds, from the safest. The checking rows then test each rung in turn,
and stop at the first whose lower confidence bound is under the level. Testing in a fixed order needs no
correction for the number of rungs.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from polytag.arrays import Floats, Ints, sigmoid
from polytag.labels.truth import Agreement

RISK = 0.05
_RUNGS = 200


class Claim(NamedTuple):
    measure: str  # "precision" or "recall"
    level: float
    label: int | None = None  # None for the micro average

    def counts(self, found: Agreement) -> tuple[Ints, Ints]:
        """(rows,) hits, and the predictions or true labels that they are a share of."""
        pair = found.hits, found.predicted if self.measure == "precision" else found.true
        hits, chances = (sets if self.label is None else sets.where(sets.labels == self.label) for sets in pair)
        return hits.sizes(), chances.sizes()

    def bound(self, found: Agreement, scale: float = 1.0) -> float:
        return lower_bound(*self.counts(found), scale)


def lower_bound(hits: Ints, chances: Ints, scale: float = 1.0) -> float:
    """Clopper-Pearson, on fewer trials where a row's labels are right or wrong together.

    `scale` asks what the bound would be with that many times the rows.
    """
    if not hits.any():
        return 0.0
    total = chances.sum()
    share = hits.sum() / total
    if share < 1:
        design_effect = ((hits - share * chances) ** 2).sum() / (total * share * (1 - share))
    else:  # with no error to go by, suppose that a row's labels would fail together
        design_effect = (chances**2).sum() / total
    trials = scale * total / max(1, design_effect)
    return float(betaincinv(share * trials, (1 - share) * trials + 1, RISK))


def certified_threshold(
    claim: Claim,
    true_logits: Floats,
    tuning: Callable[[float], Agreement],
    checking: Callable[[float], Agreement],
    scale: float,
) -> float:
    """The boldest threshold that supports the claim or, if none does, the most that can be supported.

    `true_logits` are the tuning rows' logits for true labels; `scale` is checking rows per tuning row.
    """
    rungs = np.quantile(true_logits, np.linspace(0, 1, _RUNGS)) if len(true_logits) else np.zeros(1)
    if claim.measure == "recall":
        ladder = np.unique(np.concatenate([rungs, rungs[0] - np.array([0.5, 1, 2, 4, 8])]))
    else:
        # The strictest rungs predict too little to prove anything, so start where proof is likeliest.
        ladder = np.unique(rungs)[::-1]
        starts = np.unique(np.geomspace(1, len(ladder), 20).astype(int) - 1)
        bounds = [claim.bound(tuning(float(sigmoid(ladder[at]))), scale) for at in starts]
        ladder = ladder[starts[np.argmax(bounds)] :]
    reached, *bolder = sigmoid(ladder.astype(np.float64)).tolist()
    level = min(claim.level, claim.bound(checking(reached)))
    if level == 0:  # nothing can be shown, so go by the tuning rows alone
        return (
            float(sigmoid(np.quantile(rungs, 1 - claim.level)))
            if claim.measure == "recall"
            else max(reached, claim.level)
        )
    for threshold in bolder:
        if claim.bound(checking(threshold)) < level:
            break
        reached = threshold
    return float(reached)
