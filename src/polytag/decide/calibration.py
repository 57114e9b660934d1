"""From a model's scores to calibrated logits, each label using the other labels' scores where that helps."""

from dataclasses import dataclass, replace

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from polytag.arrays import Floats, Ints, expect
from polytag.kernels import kernel, subroutine
from polytag.scores import Scores

CONTEXT_FEATURES = 12
FAINT = np.float32(-5.5)  # labels below this logit consult no neighbours
DEEPEST = np.float32(-7)  # too few labels come true below this to fit on, so corrections level off there
_LIMIT = np.float32(30)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Three steps, each a correction to the one before. A step that did not help has zero weights."""

    line: Floats  # (3,) shared intercept and slope; then the logit under which labels are left out of a row's total
    priors: Floats  # (labels,) centred log frequency
    context: Floats  # (CONTEXT_FEATURES,) shared weights on how a score stands within its row
    own: Floats  # (2, labels) each label's intercept and slope
    neighbours: Ints  # (labels, neighbours) the labels whose probabilities each label consults
    influence: Floats  # (labels, neighbours)

    def check(self) -> None:
        size = len(self.priors)
        expect(self.line, np.float32, 3)
        expect(self.priors, np.float32, size)
        expect(self.context, np.float32, CONTEXT_FEATURES)
        expect(self.own, np.float32, 2, size)
        expect(self.neighbours, np.int32, size, None, below=size)
        expect(self.influence, np.float32, *self.neighbours.shape)

    def apply(self, scores: Scores) -> Scores:
        logits = np.empty_like(scores.logits)
        _calibrate(
            scores.logits, scores.labels, self.line, self.priors, self.context, self.own,
            self.neighbours, self.influence, np.zeros(scores.width, np.float32), logits,
        )  # fmt: skip
        return replace(scores, logits=logits)

    def context_features(self, scores: Scores, rows: Ints, places: Ints) -> Floats:
        """(cells, CONTEXT_FEATURES) for the cells at `rows` and `places`, which come in row order."""
        features = np.empty((len(rows), CONTEXT_FEATURES))
        priors = self.priors[scores.cell_labels()[rows, places]]
        _fill_features(scores.logits, self.line, rows, places, priors, features)
        return features

    def strengths(self, scores: Scores) -> Floats:
        """(rows, candidates) what a label shows to those that consult it."""
        shown = np.empty_like(scores.logits)
        _fill_strengths(scores.logits.reshape(-1), self.line, shown.reshape(-1))
        return shown


@subroutine
def _lined(score: np.float32, line: Floats) -> np.float32:
    return min(max(line[0] + line[1] * score, -_LIMIT), _LIMIT)


@subroutine
def _squashed(logit: np.float32) -> np.float32:
    """Nearly the sigmoid, in arithmetic that vectorises: exp(x) is close to (1 + x/64)^64."""
    power = np.float32(1) + logit * np.float32(1 / 64)
    for _ in range(6):
        power *= power
    return power / (np.float32(1) + power)


@subroutine
def _summary(scores: Floats, line: Floats) -> tuple[np.float32, np.float32, np.float32]:
    """A row's highest and second-highest logits, and its expected number of labels."""
    first = second = line[2]
    total, floor = np.float32(0), _squashed(line[2])
    for score in scores:
        logit = _lined(score, line)
        if logit > line[2]:
            first, second = max(first, logit), max(second, min(first, logit))
            total += _squashed(logit) - floor
    return first, second, total


@subroutine
def _features(
    logit: np.float32, prior: np.float32, first: np.float32, second: np.float32, total: np.float32
) -> tuple[np.float32, ...]:
    zero, share, logit = np.float32(0), _squashed(logit), max(logit, DEEPEST)
    rival = second if logit >= first else first
    others = max(total - share, zero)
    root = np.sqrt(others)
    return (
        np.float32(1), logit, share, min(logit + np.float32(3), zero),
        rival, _squashed(rival), max(logit - rival, zero), others, root, root * logit, prior, prior * logit,
    )  # fmt: skip


@kernel
def _calibrate(
    scores: Floats, labels: Ints, line: Floats, priors: Floats, context: Floats, own: Floats,
    neighbours: Ints, influence: Floats, shown: Floats, out: Floats,
) -> None:  # fmt: skip
    dense = scores.shape[1] == len(priors)
    weights = to_fixed_tuple(context, CONTEXT_FEATURES)
    for row in range(len(scores)):
        score, label_at, result = scores[row], labels[row % len(labels)], out[row]
        first, second, total = _summary(score, line)
        for place in range(len(score)):
            label = place if dense else label_at[place]
            logit = _lined(score[place], line)
            features = _features(logit, priors[label], first, second, total)
            for feature in range(CONTEXT_FEATURES):
                logit += weights[feature] * features[feature]
            result[place] = logit + own[0, label] + own[1, label] * max(logit, DEEPEST)
        if neighbours.shape[1] == 0:
            continue
        for place in range(len(score)):
            shown[place if dense else label_at[place]] = _squashed(_lined(score[place], line))
        for place in range(len(score)):
            label, logit = np.uint64(label_at[place]), result[place]  # unsigned, to skip a check for negatives
            if logit > FAINT:
                for at in range(np.uint64(neighbours.shape[1])):
                    logit += influence[label, at] * shown[np.uint32(neighbours[label, at])]
                result[place] = logit
        if not dense:
            for label in label_at:
                shown[label] = 0


@kernel
def _fill_features(scores: Floats, line: Floats, rows: Ints, places: Ints, priors: Floats, out: Floats) -> None:
    first = second = total = np.float32(0)
    for cell in range(len(rows)):
        if cell == 0 or rows[cell] != rows[cell - 1]:
            first, second, total = _summary(scores[rows[cell]], line)
        features = _features(_lined(scores[rows[cell], places[cell]], line), priors[cell], first, second, total)
        for feature in range(CONTEXT_FEATURES):
            out[cell, feature] = features[feature]


@kernel
def _fill_strengths(scores: Floats, line: Floats, out: Floats) -> None:
    for cell in range(len(scores)):
        out[cell] = _squashed(_lined(scores[cell], line))
