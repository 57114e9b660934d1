"""An order for the labels in which each run of 16, of 256 and so on holds labels with similar texts."""

import numpy as np
from scipy.sparse import csc_array

from polytag.arrays import Floats, Ints
from polytag.kernels import in_threads, kernel, thread_count
from polytag.models.sparse.features import Rows
from polytag.models.sparse.lanes import LANES

_TEXTS = 24  # of a label, that describe it
_FEATURES = 96  # the strongest in them
_SOFT_STEPS, _HARD_STEPS = 6, 3


def grouped(texts: Rows, worth: Floats, present: csc_array, seed: int, jobs: int | None) -> Ints:
    """Every run is halved along the direction in which its labels differ most, found by power iteration."""
    size = present.shape[1]
    columns, values = np.zeros((size, _FEATURES), np.int32), np.zeros((size, _FEATURES), np.float32)

    def describe(labels: Ints) -> None:
        scratch = np.zeros(len(worth), np.float32)
        _describe(*texts, worth, present.indptr.astype(np.int64), rows, labels, scratch, columns, values)

    rows = present.indices.astype(np.int64)
    list(in_threads(describe, np.array_split(np.arange(size), thread_count(jobs)), jobs))
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-9
    used, compact = np.unique(columns, return_inverse=True)
    columns, scratch = compact.reshape(columns.shape).astype(np.int32), np.zeros(len(used), np.float32)
    order, bounds, rng = np.arange(size), np.array([0, size]), np.random.default_rng(seed)
    while (sizes := np.diff(bounds)).max() > LANES:
        units = LANES ** np.maximum(1, np.log2(np.maximum(sizes - 1, 1)).astype(np.int64) // 4)
        cuts = np.minimum(bounds[:-1] + (-(-sizes // units) + 1) // 2 * units, bounds[1:])
        run, side = np.repeat(np.arange(len(sizes)), sizes), rng.standard_normal(size)
        described = columns[order], values[order]
        for step in range(_SOFT_STEPS + _HARD_STEPS):
            side -= (np.add.reduceat(side, bounds[:-1]) / sizes)[run]
            side /= np.sqrt(np.add.reduceat(side**2, bounds[:-1]) + 1e-30)[run]
            _multiply(*described, bounds, side, scratch)
            if step >= _SOFT_STEPS - 1:
                ranked = np.lexsort((side, run))
                side[ranked] = np.arange(size) >= cuts[run]
        order, bounds = order[ranked], np.union1d(bounds, cuts)
    return order.astype(np.int32)


@kernel
def _describe(
    starts: Ints, stops: Ints, columns: Ints, values: Floats, worth: Floats,
    firsts: Ints, rows: Ints, labels: Ints, sums: Floats, best_columns: Ints, best_values: Floats,
) -> None:  # fmt: skip
    """`sums` is all zeros before and after."""
    for label in labels:
        own = rows[firsts[label] : firsts[label + 1] : (firsts[label + 1] - firsts[label]) // _TEXTS + 1]
        for row in own:
            for cell in range(starts[row], stops[row]):
                sums[columns[cell]] += values[cell]
        weakest, best = 0, best_values[label]
        for row in own:
            for feature in columns[starts[row] : stops[row]]:
                value, sums[feature] = sums[feature] * worth[feature], 0
                if value > best[weakest]:
                    best_columns[label, weakest], best[weakest] = feature, value
                    for at in range(len(best)):
                        weakest = at if best[at] < best[weakest] else weakest


@kernel
def _multiply(columns: Ints, values: Floats, bounds: Ints, side: Floats, direction: Floats) -> None:
    """By each run's matrix of cosines. A label's likeness to itself is mostly left out, or none would ever move."""
    for run in range(len(bounds) - 1):
        for label in range(bounds[run], bounds[run + 1]):
            for at in range(columns.shape[1]):
                direction[columns[label, at]] += side[label] * values[label, at]
        for label in range(bounds[run], bounds[run + 1]):
            side[label] *= -0.7
            for at in range(columns.shape[1]):
                side[label] += direction[columns[label, at]] * values[label, at]
        for label in range(bounds[run], bounds[run + 1]):
            for at in range(columns.shape[1]):
                direction[columns[label, at]] = 0
