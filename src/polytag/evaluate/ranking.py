"""Metrics of probabilities: how well they rank labels, and how far they can be taken at their word."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaincinv

from polytag.arrays import Floats, Ints, Mask
from polytag.decide.guarantees import RISK
from polytag.labels.truth import Truth

_DEPTHS = (1, 3, 5)
_BINS = 10
_FLOOR = 0.05  # most cells are near zero, and would hide the error in the ones that matter
_LEVELS = (0.9, 0.95)
_FEWEST_UNATTENDED = 10

RANKING_METRICS = (
    *(f"{average}_{name}" for average in ("micro", "macro") for name in ("auc", "average_precision")),
    *(f"{name}_at_{depth}" for name in ("precision", "ndcg") for depth in _DEPTHS),
)


class Cells(NamedTuple):
    """Each row's candidates. Every other label has probability 0."""

    chances: Floats  # (rows, candidates)
    labels: Ints
    present: Mask
    known: Mask
    truth: Truth

    @classmethod
    def of(cls, chances: Floats, labels: Ints, truth: Truth) -> "Cells":
        return cls(chances, labels, truth.present.at(labels), ~truth.unknown.at(labels), truth)


def _curve_areas(hits: Floats, others: Floats, all_hits: int, all_others: int) -> dict[str, float | None]:
    """AUC and average precision; None where there is nothing to tell apart. Cells not listed are at 0."""
    hits, others = np.sort(-np.pad(hits, (0, all_hits - len(hits)))), np.sort(-others)
    above = others.searchsorted(hits, "left")
    level_or_above = np.where(hits == 0, all_others, others.searchsorted(hits, "right"))
    found = hits.searchsorted(hits, "right")
    return {
        "auc": float(1 - (above + level_or_above).mean() / 2 / all_others) if all_hits and all_others else None,
        "average_precision": float((found / (found + level_or_above)).mean()) if all_hits else None,
    }


def ranking(cells: Cells) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Overall and per label."""
    truth, sides = cells.truth, (cells.present, cells.known & ~cells.present)
    true, unknown = (np.bincount(sets.labels, minlength=truth.width) for sets in (truth.present, truth.unknown))
    false = len(truth) - true - unknown

    def by_label(side: Mask) -> list[Floats]:
        labels = cells.labels[side].astype(np.min_scalar_type(truth.width))  # small integers sort in linear time
        ends = np.bincount(labels, minlength=truth.width).cumsum()
        return np.split(cells.chances[side][np.argsort(labels, kind="stable")], ends[:-1])

    per_label = list(map(_curve_areas, *map(by_label, sides), true.tolist(), false.tolist()))
    overall: dict[str, Any] = {}
    for name, value in _curve_areas(cells.chances[sides[0]], cells.chances[sides[1]], true.sum(), false.sum()).items():
        values = [area for label in per_label if (area := label[name]) is not None]
        overall |= {f"micro_{name}": value, f"macro_{name}": float(np.mean(values)) if values else None}
    return overall | _at_depths(cells), per_label


def _at_depths(cells: Cells) -> dict[str, float | None]:
    """Over the rows that have a label: the others have nothing to rank."""
    sizes = cells.truth.present.sizes()
    rows = np.flatnonzero(sizes)
    chances, sizes = np.where(cells.known, cells.chances, -1)[rows], sizes[rows]
    right = np.zeros((len(rows), max(_DEPTHS)))
    for rank in range(min(max(_DEPTHS), chances.shape[1])):
        best = chances.argmax(1)
        right[:, rank], chances[np.arange(len(rows)), best] = cells.present[rows, best], -np.inf
    discounts = 1 / np.log2(np.arange(max(_DEPTHS)) + 2)
    found = {f"precision_at_{depth}": right[:, :depth].mean(1) for depth in _DEPTHS} | {
        f"ndcg_at_{depth}": (right * discounts)[:, :depth].sum(1) / discounts.cumsum()[np.minimum(sizes, depth) - 1]
        for depth in _DEPTHS
    }
    return {name: float(values.mean()) if len(rows) else None for name, values in found.items()}


def calibration_error(probabilities: Floats, present: Mask, floor: float = _FLOOR) -> float | None:
    """The mean gap between probability and outcome over equal-width bins, weighted by their sizes."""
    sizes, claimed, came_true = calibration_bins(probabilities, present, floor)
    return float(abs(claimed - came_true) @ sizes / sizes.sum()) if len(sizes) else None


def calibration_bins(probabilities: Floats, present: Mask, floor: float = _FLOOR) -> tuple[Floats, Floats, Floats]:
    """For each bin that is not empty: its size, its mean probability, and the share of it that came true."""
    counted = probabilities > floor
    bins = np.minimum(probabilities[counted] * _BINS, _BINS - 1).astype(np.int64)
    sizes = np.bincount(bins).astype(np.float64)
    claimed, came_true = (np.bincount(bins, values[counted])[sizes > 0] for values in (probabilities, present))
    return sizes[sizes > 0], claimed / sizes[sizes > 0], came_true / sizes[sizes > 0]


def unattended(confidence: Floats, right: Mask) -> list[dict[str, Any]]:
    """For each level, the largest share of rows, the surest first, whose sets are right that often.

    That is picked after the fact, so `assured_share` asks the same of a lower confidence bound.
    """
    order = np.argsort(-confidence, kind="stable")
    taken = np.arange(1, len(order) + 1)
    can_stop = (np.diff(confidence[order], append=-1) < 0) & (taken >= _FEWEST_UNATTENDED)
    hits, found = right[order].cumsum(), list[dict[str, Any]]()
    bounds = betaincinv(np.maximum(hits, 1e-9), taken - hits + 1, RISK)
    for level in _LEVELS:
        found.append({"exact_match": level})
        for prefix, shares in (("", hits / taken), ("assured_", bounds)):
            count = int(taken[can_stop & (shares >= level - 1e-9)].max(initial=0))
            cutoff = float(confidence[order[count - 1]]) if count else None
            found[-1] |= {f"{prefix}share": count / len(order), f"{prefix}review_below": cutoff}
    return found
