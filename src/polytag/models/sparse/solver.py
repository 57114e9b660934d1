"""Squared-hinge linear classifiers for a block of labels at once, by dual coordinate descent.

Weights are (features, LANES), so one visit to a text updates the whole block in vector instructions. Blocks
share nothing, which lets threads train them in any order with the same result.

Each weight has its own prior variance, from how strongly the feature and the label go together in the
training rows. That is the same as scaling the features for each label, without a copy of the matrix for each.
The variance rides in the weight's last eight bits: memory is the bottleneck, and this halves the traffic.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from polytag.arrays import Array, Floats, Ints, aligned_zeros
from polytag.kernels import kernel, subroutine
from polytag.models.sparse.features import Rows
from polytag.models.sparse.lanes import (
    LANES,
    any_above,
    load,
    low_byte,
    maximum,
    prefetch,
    rough_log,
    splat,
    store,
    with_low_byte,
)  # fmt: skip

MARGIN_TO_LOGIT = 3.0  # where calibration starts from, which matters when it has few rows
_PRIOR_TEXTS = 4.0  # a feature's rate for a label is shrunk toward the label's own by this many texts
_NEGATIVE_SHARE = 0.5  # evidence against a label counts for less than evidence for it
_TOLERANCE = 0.01  # stop when a pass gains this share of the objective, or less
_SLACK = 0.1  # a row this far past its margin, for every label, sits out the next pass
_SMALLEST_STEP = 1e-3
_NORM_ROWS = 2000  # enough to find the mean norm from
_BYTE_UNIT = 16.0  # the stored byte is a standard deviation, in sixteenths
_TINY = 1e-15  # stands for a zero weight, whose last bits would make it a slow, subnormal number


class Block(NamedTuple):
    weights: Floats  # (features, LANES)
    bias: Floats  # (LANES,)

    def score(self, rows: Rows, which: Ints, out: Array, first: int = 0, biased: bool = True) -> None:
        """Write the scores of `which` rows to columns `first` onward of `out`, float32 or bfloat16."""
        _score(*rows, which, self.weights, self.bias * np.float32(biased), out, first)


def block_cells(marks: csc_array, first: int) -> tuple[Ints, Ints]:
    """The rows and lanes of the marks in the block that starts at column `first`."""
    bounds = marks.indptr[first : first + LANES + 1]
    return marks.indices[bounds[0] : bounds[-1]], np.repeat(np.arange(len(bounds) - 1), np.diff(bounds))


def solve(
    rows: Rows, which: Ints, signs: Floats, masked: bool, features: int, c: float, passes: int, seed: int
) -> Block:
    """Train on `which` rows. `signs` is (rows, LANES): 1 present, -1 absent, 0 unknown.

    Unless `masked`, unknown cells are too few to matter to the variances, and count there as absent.
    """
    block = Block(aligned_zeros((features, LANES)), np.zeros(LANES, np.float32))
    unknowns = aligned_zeros((features if masked else 0, LANES))
    curvature, duals = aligned_zeros(signs.shape), aligned_zeros(signs.shape)
    frequency = np.zeros(features, np.float32)
    norm = np.zeros(LANES, np.float32)
    _find_variances(*rows, which, signs, frequency, unknowns, block.weights, 1 + len(which) // _NORM_ROWS, norm)
    # Scaled so that a text's mean squared norm is 1 for every label, and one C suits them all.
    scale = 1 / (norm + np.float32(1e-3))
    resting = np.zeros(len(signs), bool)
    gain = np.zeros(LANES, np.float32)
    rng = np.random.default_rng(seed)
    total = 0.0
    for _ in range(passes):
        order = rng.permutation(which[~resting[which]])
        resting[:] = False
        _descend(*rows, order, signs, scale, curvature, 0.5 / c, duals, *block, resting, gain)
        total += gain.sum()
        if gain.sum() <= _TOLERANCE * total:
            break
    return block


@subroutine
def _squared_norm(columns: Ints, values: Floats, start: int, stop: int, weights: Floats) -> Floats:
    total = splat(0.0)
    for cell in range(start, stop):
        scaled = splat(values[cell]) * low_byte(load(weights, columns[cell] * LANES))
        total = total + scaled * scaled
    return total  # type: ignore[no-any-return]


@subroutine
def _product(columns: Ints, values: Floats, start: int, stop: int, weights: Floats) -> Floats:
    even = odd = splat(0.0)  # two sums, so that neither waits for the other's addition
    for cell in range(start, stop - 1, 2):
        even = even + splat(values[cell]) * load(weights, columns[cell] * LANES)
        odd = odd + splat(values[cell + 1]) * load(weights, columns[cell + 1] * LANES)
    if (stop - start) & 1:
        even = even + splat(values[stop - 1]) * load(weights, columns[stop - 1] * LANES)
    return even + odd  # type: ignore[no-any-return]


@kernel
def _find_variances(
    starts: Ints, stops: Ints, columns: Ints, values: Floats,
    which: Ints, signs: Floats, frequency: Floats, unknowns: Floats, weights: Floats, stride: int, norm: Floats,
) -> None:  # fmt: skip
    """Gives `weights` their variances (until then they hold counts), and `norm` the rows' mean squared norm."""
    zero, one, prior = splat(0.0), splat(1.0), splat(_PRIOR_TEXTS)
    present_rows = known_rows = zero
    for row in which:
        sign = load(signs, row * LANES)
        present_rows, known_rows = present_rows + maximum(sign, zero), known_rows + sign * sign
    used = known_rows / maximum(known_rows, one)  # 0 in the lanes that pad the last block
    for row in which:
        sign = load(signs, row * LANES)
        for cell in range(starts[row], stops[row]):
            frequency[columns[cell]] += 1
        for counts, marked in ((weights, maximum(sign, zero)), (unknowns, used - sign * sign)):
            if len(counts) and any_above(marked, zero):
                for cell in range(starts[row], stops[row]):
                    at = columns[cell] * LANES
                    store(counts, at, load(counts, at) + marked)
    rate = (present_rows + splat(0.5)) / (known_rows + one)
    for feature in range(len(frequency)):
        positives = load(weights, feature * LANES)
        negatives = splat(frequency[feature]) - positives - (load(unknowns, feature * LANES) if len(unknowns) else zero)
        log_odds = rough_log((positives / rate + prior) / (negatives / (one - rate) + prior))
        deviation = one + maximum(log_odds, splat(-_NEGATIVE_SHARE) * log_odds)
        byte = zero - maximum(splat(-255.0), splat(-0.5) - splat(_BYTE_UNIT) * deviation)
        store(weights, feature * LANES, with_low_byte(splat(_TINY), byte))
    total = zero
    for row in which[::stride]:
        total = total + _squared_norm(columns, values, starts[row], stops[row], weights)
    store(norm, 0, total / splat(len(which[::stride])))


@kernel
def _descend(
    starts: Ints, stops: Ints, columns: Ints, values: Floats,
    order: Ints, signs: Floats, scales: Floats, curvature: Floats, ridge: float,
    duals: Floats, weights: Floats, biases: Floats, resting: Array, gains: Floats,
) -> None:  # fmt: skip
    """One pass. `gains` gets twice the fall in each label's dual objective."""
    zero, one, diagonal = splat(0.0), splat(1.0), splat(ridge)
    bias, scale, gain = load(biases, 0), load(scales, 0), zero
    for step in range(len(order)):
        row, upcoming = order[step], order[min(step + 2, len(order) - 1)]
        for array in (signs, duals, curvature):
            prefetch(array, upcoming * LANES)
        for cell in range(starts[upcoming], min(stops[upcoming], starts[upcoming] + 8 * LANES), LANES):
            prefetch(columns, cell)
            prefetch(values, cell)
        sign, dual = load(signs, row * LANES), load(duals, row * LANES)
        known = sign * sign
        score = _product(columns, values, starts[row], stops[row], weights) + bias
        shortfall = known - sign * score - diagonal * dual
        bend = load(curvature, row * LANES)
        if not any_above(bend, zero):  # found at the first visit, while the row's weights are in cache
            norm = _squared_norm(columns, values, starts[row], stops[row], weights)
            bend = norm * scale + one + diagonal  # the bias is a feature of value 1
            store(curvature, row * LANES, bend)
        change = maximum(dual + shortfall / bend, zero) - dual
        if not any_above(change * change, splat(_SMALLEST_STEP**2) / bend / bend):
            resting[row] = not any_above(shortfall + splat(_SLACK) * known, zero)
            continue
        store(duals, row * LANES, dual + change)
        gain = gain + change * change * bend
        bias = bias + change * sign
        push = change * sign * scale
        following = order[min(step + 1, len(order) - 1)]
        ahead, last = starts[following] - starts[row], max(stops[following] - 1, 0)
        for cell in range(starts[row], stops[row]):
            prefetch(weights, columns[min(cell + ahead, last)] * LANES)
            at = columns[cell] * LANES
            weight = load(weights, at)
            deviation = low_byte(weight)
            weight = weight + push * splat(values[cell]) * (deviation * deviation) + splat(_TINY)
            store(weights, at, with_low_byte(weight, deviation))
    store(biases, 0, bias)
    store(gains, 0, gain)


@kernel
def _score(
    starts: Ints, stops: Ints, columns: Ints, values: Floats,
    which: Ints, weights: Floats, bias: Floats, out: Array, first: int,
) -> None:  # fmt: skip
    for at in range(len(which)):
        score = _product(columns, values, starts[which[at]], stops[which[at]], weights) + load(bias, 0)
        store(out, at * out.shape[1] + first, score)
