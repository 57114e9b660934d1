"""Everything that stands between a model's scores and its predicted sets, once tuned."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polytag.arrays import Floats, Mask, expect, logit, sigmoid
from polytag.decide.calibration import Calibration
from polytag.decide.choose import Chooser, Cutoffs
from polytag.decide.constraints import Constraints
from polytag.decide.crf import TreeCrf
from polytag.decide.goals import Goal
from polytag.errors import ModelFileError, SettingError
from polytag.labels.sets import LabelSets
from polytag.scores import Scores

CONFIDENCE_FEATURES = 3


@dataclass(frozen=True)
class Guarantee:
    label: str | None  # None for the micro average
    measure: str
    asked: float
    supported: float  # the lower 95% confidence bound on new data

    @property
    def holds(self) -> bool:
        return self.supported >= self.asked


@dataclass(frozen=True, eq=False)
class Decisions:
    goal: Goal
    calibration: Calibration
    constraints: Constraints
    thresholds: Floats  # (labels,) probabilities; a goal without thresholds uses only the `own` ones
    own: Mask  # (labels,) the labels with their own precision, recall or threshold
    crf: TreeCrf
    confidence_weights: Floats  # (CONFIDENCE_FEATURES,)
    guarantees: tuple[Guarantee, ...] = ()

    def check(self) -> None:
        width = self.constraints.width
        expect(self.thresholds, np.float64, width)
        expect(self.own, np.bool_, width)
        expect(self.confidence_weights, np.float64, CONFIDENCE_FEATURES)
        if not width == len(self.calibration.priors) == len(self.crf.coupling):
            raise ModelFileError("its parts are for different labels")

    @cached_property
    def chooser(self) -> Chooser:
        return Chooser(self.constraints, self.crf)

    def choose(self, raw: Scores, calibrated: Scores, thresholds: Floats | None = None) -> LabelSets:
        """`thresholds` stands in for the tuned ones while they are being tuned."""
        cutoffs = Cutoffs(self.thresholds if thresholds is None else thresholds, self.own)
        if self.goal.uses_thresholds:
            return self.chooser.over_thresholds(calibrated, cutoffs)
        if self.goal.name == "native":
            return self.chooser.as_the_model_would(raw, calibrated, cutoffs)
        if self.goal.name == "exact-match":
            return self.chooser.most_probable(calibrated, cutoffs)
        return self.chooser.best_expected_f1(calibrated, cutoffs)

    def top(self, calibrated: Scores, count: int) -> LabelSets:
        """The `count` most probable labels that the rules allow together, best first."""
        if count < max(1, len(self.constraints.witness)):
            raise SettingError(f"--top must be at least {max(1, len(self.constraints.witness))} for this model.")
        chooser = self.chooser.limited_to(min(count, self.constraints.fewest), min(count, self.constraints.most))
        sets = chooser.over_thresholds(calibrated, Cutoffs(np.zeros(calibrated.width), self.own))
        order = np.lexsort((-calibrated.at(sets.rows, sets.labels), sets.rows))
        return replace(sets, labels=sets.labels[order])

    def confidence(self, calibrated: Scores, sets: LabelSets) -> Floats:
        """(rows,) the probability that each whole set is right."""
        features = self.confidence_features(calibrated, sets)
        return sigmoid(features[:, 1] + (features * self.confidence_weights).sum(1))

    def confidence_features(self, calibrated: Scores, sets: LabelSets) -> Floats:
        odds = np.clip(logit(self.crf.field(calibrated.shortlisted()).probability(sets)), -12, 12)
        return np.column_stack([np.ones(len(odds)), odds, np.minimum(sets.sizes(), 4) - 1])
