"""Exact inference on a label tree, linear in the number of labels.

A set y has the score  sum_i unary_i y_i + sum_i coupling_i y_i y_parent(i),  and a probability proportional
to exp(score). A label's coupling is that of the edge to its parent; at a root it is ignored.
"""

from typing import NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask
from polytag.kernels import kernel, subroutine
from polytag.labels.tree import LabelTree

_FORCE = 1e5
_NEGLIGIBLE = -36.0  # exp of this is lost when added to 1 in float64


class Marginals(NamedTuple):
    log_z: Floats  # (rows,)
    single: Floats  # (rows, labels) the probability of each label
    joint: Floats  # (rows, labels) the probability of a label and its parent together


def max_product(tree: LabelTree, unary: Floats, coupling: Floats) -> tuple[Mask, Floats]:
    """Each row's best set and its score. `unary` is (rows, labels); `coupling` is that, or (labels,)."""
    beliefs = np.array(unary, np.float64, order="C")
    chosen, best = np.empty(beliefs.shape, bool), np.empty(len(beliefs))
    _max_product(*_by_row(tree, coupling), beliefs, chosen, best)
    return chosen, best


def best_non_empty(forest: LabelTree, unary: Floats, coupling: Floats, rows: Ints) -> Mask:
    """For `rows` of a forest each: the best of the sets that are found with one label after another forced on."""
    forest, unary, coupling = LabelTree(forest.parent[rows], forest.order[rows]), unary[rows], coupling[rows]
    chosen, best = np.zeros(unary.shape, bool), np.full(len(rows), -np.inf)
    for forced in _FORCE * np.eye(unary.shape[1] * bool(len(rows))):
        found, score = max_product(forest, unary + forced, coupling)
        chosen[score > best], best = found[score > best], np.maximum(score, best)
    return chosen


def sum_product(tree: LabelTree, unary: Floats, coupling: Floats) -> Marginals:
    beliefs = np.array(unary, np.float64, order="C")
    found = Marginals(np.empty(len(beliefs)), beliefs, np.empty_like(beliefs))
    _sum_product(*_by_row(tree, coupling), *found)
    return found


def set_scores(tree: LabelTree, unary: Floats, coupling: Floats, chosen: Mask) -> Floats:
    """(rows,) the score of each row's `chosen` set."""
    pairs = chosen & np.take_along_axis(chosen, np.atleast_2d(tree.parent), 1) & (tree.parent >= 0)
    scores: Floats = np.where(chosen, unary, 0).sum(1) + np.where(pairs, coupling, 0).sum(1)
    return scores


def _by_row(tree: LabelTree, coupling: Floats) -> tuple[Ints, Ints, Floats]:
    """Each as (rows, labels), or as (1, labels) when all rows share it."""
    couplings = np.ascontiguousarray(np.atleast_2d(coupling), np.float64)
    return np.atleast_2d(tree.parent), np.atleast_2d(tree.order), couplings


@kernel
def _max_product(parents: Ints, orders: Ints, couplings: Floats, beliefs: Floats, chosen: Mask, best: Floats) -> None:
    """`beliefs` starts as the unary scores."""
    for row in range(len(beliefs)):
        parent, order = parents[row % len(parents)], orders[row % len(orders)]
        belief, coupling = beliefs[row], couplings[row % len(couplings)]
        best[row] = 0.0
        for child in order[::-1]:
            parent_off = max(0.0, belief[child])
            best[row] += parent_off
            if parent[child] >= 0:
                belief[parent[child]] += max(0.0, belief[child] + coupling[child]) - parent_off
        for child in order:
            linked = parent[child] >= 0 and chosen[row, parent[child]]
            chosen[row, child] = belief[child] + (coupling[child] if linked else 0.0) > 0


@subroutine
def _softplus_and_sigmoid(value: float) -> tuple[float, float]:
    if value < _NEGLIGIBLE:
        return 0.0, 0.0
    small = np.exp(-abs(value))
    return max(value, 0.0) + np.log1p(small), (1.0 if value > 0 else small) / (1 + small)


@kernel
def _sum_product(
    parents: Ints, orders: Ints, couplings: Floats, log_z: Floats, singles: Floats, joints: Floats
) -> None:
    """`singles` starts as the unary scores. Between the passes the two hold P(label | parent off, on)."""
    for row in range(len(singles)):
        single, joint, coupling = singles[row], joints[row], couplings[row % len(couplings)]
        parent, order = parents[row % len(parents)], orders[row % len(orders)]
        total = 0.0
        for child in order[::-1]:
            belief = single[child]
            parent_off, single[child] = _softplus_and_sigmoid(belief)
            total += parent_off
            joint[child] = 0.0
            if parent[child] >= 0:
                parent_on, joint[child] = _softplus_and_sigmoid(belief + coupling[child])
                single[parent[child]] += parent_on - parent_off
        for child in order:
            above = single[parent[child]] if parent[child] >= 0 else 0.0
            joint[child] *= above
            single[child] = joint[child] + (1 - above) * single[child]
        log_z[row] = total
