"""Thresholds for micro-F1 and macro-F1.

With calibrated probabilities, the threshold that maximises F1 is half the F1 that it reaches (Lipton et al.
2014). Iterating to that fixed point is steadier than a search, which follows the noise in a few rows, and it
holds with the rules on.
"""

from collections.abc import Callable

import numpy as np

from polytag.arrays import Floats
from polytag.labels.truth import Agreement, ratio

Trial = Callable[[Floats], Agreement]  # from (labels,) thresholds to how their predictions turn out

_ROUNDS = 3
_LOWEST = 0.02
_BOLDNESS = 0.85  # on a finite test set, a rare label's first hit is worth more than the limit says
_SHRINK = 8.0  # a label's F1 is drawn toward the mean as if by this many predictions and examples


def micro_f1(found: Agreement) -> float:
    return 2 * len(found.hits.rows) / max(1, len(found.predicted.rows) + len(found.true.rows))


def macro_f1(found: Agreement, width: int) -> float:
    hits, predicted, true = found.by_label(width)
    return float(ratio(2 * hits, predicted + true).mean())


def for_micro_f1(trial: Trial, width: int) -> Floats:
    threshold = 0.3
    for _ in range(_ROUNDS):
        found = trial(np.full(width, threshold))
        # Two imaginary hits keep the threshold sensible where a few rows gave none.
        half_f1 = (len(found.hits.rows) + 2) / (len(found.predicted.rows) + len(found.true.rows) + 6)
        threshold = max(half_f1, _LOWEST)
    return np.full(width, threshold)


def for_macro_f1(trial: Trial, width: int) -> Floats:
    thresholds = np.full(width, 0.15)
    for _ in range(_ROUNDS):
        hits, predicted, true = (counts[:width] for counts in trial(thresholds).by_label(width))
        shared = (ratio(2 * hits, predicted + true)[true > 0].sum() + 0.5) / ((true > 0).sum() + 1)
        f1 = (2 * hits + _SHRINK * shared) / (predicted + true + _SHRINK)
        thresholds = np.maximum(_BOLDNESS * f1 / 2, _LOWEST)
    return thresholds
