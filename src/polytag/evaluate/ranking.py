"""Metrics of probabilities: how well they rank labels, and how far they can be taken at their word."""

from typing import Any

import numpy as np

from polytag.arrays import Floats, Mask

_DEPTHS = (1, 3, 5)
_BINS = 10
_FLOOR = 0.05  # most cells are near zero, and would hide the error in the ones that matter
_LEVELS = (0.9, 0.95)
_FEWEST_UNATTENDED = 10

RANKING_METRICS = (
    *(f"{average}_{name}" for average in ("micro", "macro") for name in ("auc", "average_precision")),
    *(f"{name}_at_{depth}" for name in ("precision", "ndcg") for depth in _DEPTHS),
)


def curve_areas(probabilities: Floats, present: Mask) -> dict[str, float | None]:
    """AUC and average precision; None where there is nothing to tell apart."""
    hits, others = np.sort(-probabilities[present]), np.sort(-probabilities[~present])
    above, level_or_above = others.searchsorted(hits, "left"), others.searchsorted(hits, "right")
    found = hits.searchsorted(hits, "right")
    return {
        "auc": float(1 - (above + level_or_above).mean() / 2 / len(others)) if len(hits) and len(others) else None,
        "average_precision": float((found / (found + level_or_above)).mean()) if len(hits) else None,
    }


def ranking(probabilities: Floats, present: Mask, known: Mask) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Overall and per label. All three arrays are (rows, labels)."""
    per_label = [curve_areas(p[k], y[k]) for p, y, k in zip(probabilities.T, present.T, known.T, strict=True)]
    overall: dict[str, Any] = {}
    for name, value in curve_areas(probabilities[known], present[known]).items():
        values = [area for label in per_label if (area := label[name]) is not None]
        overall |= {f"micro_{name}": value, f"macro_{name}": float(np.mean(values)) if values else None}
    return overall | _at_depths(np.where(known, probabilities, -1), present), per_label


def _at_depths(probabilities: Floats, present: Mask) -> dict[str, float | None]:
    """Over the rows that have a label: the others have nothing to rank."""
    rows = np.flatnonzero(present.any(1))
    probabilities, sizes = probabilities[rows], present[rows].sum(1)
    right = np.zeros((len(rows), max(_DEPTHS)))
    for rank in range(min(max(_DEPTHS), present.shape[1])):
        best = probabilities.argmax(1)
        right[:, rank], probabilities[np.arange(len(rows)), best] = present[rows, best], -np.inf
    discounts = 1 / np.log2(np.arange(max(_DEPTHS)) + 2)
    found = {f"precision_at_{depth}": right[:, :depth].mean(1) for depth in _DEPTHS} | {
        f"ndcg_at_{depth}": (right * discounts)[:, :depth].sum(1) / discounts.cumsum()[np.minimum(sizes, depth) - 1]
        for depth in _DEPTHS
    }
    return {name: float(values.mean()) if len(rows) else None for name, values in found.items()}


def calibration_error(probabilities: Floats, present: Mask, floor: float = _FLOOR) -> float | None:
    """The mean gap between probability and outcome over equal-width bins, weighted by their sizes."""
    counted = probabilities > floor
    if not counted.any():
        return None
    claimed = probabilities[counted].astype(np.float64)
    gaps = np.bincount(np.minimum(claimed * _BINS, _BINS - 1).astype(np.int64), claimed - present[counted])
    return float(abs(gaps).sum() / len(claimed))


def unattended(confidence: Floats, right: Mask) -> list[dict[str, Any]]:
    """For each level, the largest share of rows, the surest first, whose sets are right that often."""
    order = np.argsort(-confidence, kind="stable")
    taken = np.arange(1, len(order) + 1)
    can_stop = (np.diff(confidence[order], append=-1) < 0) & (taken >= _FEWEST_UNATTENDED)
    found = []
    for level in _LEVELS:
        count = int(taken[can_stop & (right[order].cumsum() >= level * taken - 1e-9)].max(initial=0))
        cutoff = float(confidence[order[count - 1]]) if count else None
        found.append({"exact_match": level, "share": count / len(order), "review_below": cutoff})
    return found
