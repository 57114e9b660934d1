"""Fitting the calibration: a shared line, then each further step that lowers the loss on other rows."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from polytag import logistic
from polytag.arrays import Floats, Ints, Mask, sigmoid
from polytag.decide.calibration import CONTEXT_FEATURES, DEEPEST, FAINT, Calibration
from polytag.decide.heldout import Sample, spread
from polytag.logistic import Cells
from polytag.scores import Scores

_NEIGHBOURS = 8
_LEAST_SLOPE = 0.25  # on a handful of rows, chance could otherwise turn the model's ranking upside down
_EASY = 0.1  # absent cells less probable than this are thinned out, and those kept count for more
_ROUGH_CELLS = 30_000
_FEWEST_ROWS = 40  # with fewer, validation cannot tell whether a step helps
_LINE_PENALTIES = np.array([0.1, 1.0])
_CONTEXT_PENALTY = 5.0
_OWN_PENALTIES = (5.0, 50.0)
_NEIGHBOUR_PENALTY = 5.0


def fit_calibration(sample: Sample, dependence: bool | None) -> Calibration:
    """`dependence` says whether labels use each other's scores; None leaves it to validation."""
    scores, width = sample.scores, sample.scores.width
    present, known = sample.marks()
    rows, places, counts = _thinned(scores, present, known)
    labels, marks = scores.cell_labels()[rows, places].astype(np.int64), present[rows, places]
    raw = scores.logits[rows, places]
    line = _fit_line(raw, marks, counts)
    frequencies = np.log(np.bincount(sample.truth.present.labels, minlength=width)[:width] + 1.0)
    calibration = Calibration(
        line=np.append(line, _floor(scores, line)),
        priors=(frequencies - frequencies.mean()).astype(np.float32),
        context=np.zeros(CONTEXT_FEATURES, np.float32),
        own=np.zeros((2, width), np.float32),
        neighbours=np.zeros((width, 0), np.int32),
        influence=np.zeros((width, 0), np.float32),
    )
    if len(scores) < _FEWEST_ROWS and not dependence:
        return calibration
    judging = spread(len(scores), len(scores) // 3)[rows]
    logits = line[0] + line[1] * raw

    if dependence is not False:
        cells = Cells.of(calibration.context_features(scores, rows, places), logits, marks, counts)
        context = _validated(cells, judging, np.full(CONTEXT_FEATURES, _CONTEXT_PENALTY), 1, dependence)
        calibration, logits = replace(calibration, context=context[0].astype(np.float32)), cells.logits(context)

    features = np.column_stack([np.ones(len(logits)), np.maximum(logits, DEEPEST)])
    cells = Cells.of(features, logits, marks, counts)._replace(problems=labels)
    own = _validated(cells, judging, np.array(_OWN_PENALTIES), width, None)
    calibration, logits = replace(calibration, own=own.T.astype(np.float32, order="C")), cells.logits(own)
    if dependence is False or width == 1:
        return calibration

    shown = replace(scores, logits=calibration.strengths(scores))
    neighbours = _neighbours(shown, rows, labels, counts * (marks - sigmoid(logits)), counts)
    cells = Cells.of(shown.at(rows[:, None], neighbours[labels], 0), logits, marks, counts)._replace(problems=labels)
    consulting = logits > FAINT
    penalties = np.full(neighbours.shape[1], _NEIGHBOUR_PENALTY)
    influence = _validated(cells.take(consulting), judging[consulting], penalties, width, dependence)
    if not influence.any():
        return calibration
    return replace(calibration, neighbours=neighbours, influence=influence.astype(np.float32))


def _floor(scores: Scores, line: Floats) -> np.float32:
    """Tuning sees a row's best candidates and prediction sees them all, so totals count only what both see."""
    if scores.is_dense or not len(scores):
        return FAINT
    return max(FAINT, np.float32(line[0] + line[1] * np.quantile(scores.logits.min(1), 0.99)))


def _thinned(scores: Scores, present: Mask, known: Mask) -> tuple[Ints, Ints, Floats]:
    """The rows and places of the cells to fit on, and how many cells each stands for."""
    rng = np.random.default_rng(0)
    some = np.flatnonzero(known & (present | (rng.random(known.shape, np.float32) * known.size < _ROUGH_CELLS)))
    some_present = present.ravel()[some]
    stands_for = np.where(some_present, 1, max(1, known.size / _ROUGH_CELLS))
    rough = _fit_line(scores.logits.ravel()[some], some_present, stands_for.astype(np.float64))
    chance = np.where(present, 1, np.clip(sigmoid(rough[0] + rough[1] * scores.logits) / _EASY, 0.02, 1))
    chance = np.maximum(chance, min(1, _ROUGH_CELLS / max(1, known.size)))
    rows, places = np.divmod(np.flatnonzero(known & (rng.random(known.shape, np.float32) < chance)), known.shape[1])
    return rows, places, 1 / chance[rows, places].astype(np.float64)


def _fit_line(raw: Floats, present: Mask, counts: Floats) -> Floats:
    ones = np.ones(len(raw))
    intercept, extra = logistic.fit(Cells.of(np.column_stack([ones, raw]), raw, present, counts), _LINE_PENALTIES)[0]
    if 1 + extra < _LEAST_SLOPE:
        extra = _LEAST_SLOPE - 1
        cells = Cells.of(ones[:, None], _LEAST_SLOPE * raw, present, counts)
        intercept = logistic.fit(cells, _LINE_PENALTIES[:1])[0, 0]
    return np.array([intercept, 1 + extra], np.float32)


def _validated(cells: Cells, judging: Mask, penalties: Floats, problems: int, wanted: bool | None) -> Floats:
    """Weights fitted on all cells; or zeros, if weights fitted without the `judging` cells do not help those."""
    trial = logistic.fit(cells.take(~judging), penalties, problems)
    judges, nothing = cells.take(judging), np.zeros_like(trial)
    if wanted or judges.loss(trial) < judges.loss(nothing):
        return logistic.fit(cells, penalties, problems, trial)
    return nothing


def _neighbours(shown: Scores, rows: Ints, labels: Ints, errors: Floats, counts: Floats) -> Ints:
    """(labels, neighbours) for each label, the others that are most often strong where it is in doubt."""
    width = shown.width
    strong = np.nonzero(shown.logits > 0.1)
    strengths = csr_array((shown.logits[strong], (strong[0], shown.cell_labels()[strong])), (len(shown), width))
    doubts = csr_array((errors**2 / counts, (labels, rows)), (width, len(shown)))
    overlap = (doubts @ strengths).tocoo()
    label, other = overlap.coords
    ranked = np.lexsort((other, -overlap.data, label))
    ranked = ranked[label[ranked] != other[ranked]]
    rank = np.arange(len(ranked)) - label[ranked].searchsorted(label[ranked])
    # A label with too few neighbours fills the gaps with itself.
    neighbours = np.repeat(np.arange(width, dtype=np.int32)[:, None], min(_NEIGHBOURS, width - 1), axis=1)
    near = rank < neighbours.shape[1]
    neighbours[label[ranked[near]], rank[near]] = other[ranked[near]]
    return neighbours
