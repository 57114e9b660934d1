"""From held-out scores, a goal and rules to tuned decisions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from polytag import logistic
from polytag.arrays import Floats
from polytag.decide import thresholds
from polytag.decide.constraints import Constraints
from polytag.decide.decisions import CONFIDENCE_FEATURES, Decisions, Guarantee
from polytag.decide.fit_calibration import fit_calibration
from polytag.decide.fit_crf import fit_crf
from polytag.decide.goals import Goal
from polytag.decide.guarantees import Claim, certified_threshold
from polytag.decide.heldout import HeldOut, Sample, spread
from polytag.decide.rules import Rules
from polytag.labels.sets import LabelSets
from polytag.labels.tree import Criterion
from polytag.labels.truth import Agreement, Truth
from polytag.scores import ABSENT, Scores

_CONFIDENCE_CELLS = 300_000
_CONFIDENCE_PENALTY = 3.0


@dataclass(frozen=True)
class Settings:
    """None leaves the choice to validation."""

    stacking: bool | None = None  # whether each label's calibration uses the other labels' scores
    tree: bool | None = None  # whether the probability of a set uses the tree's edges
    criterion: Criterion = "pearson"


class Tuned(NamedTuple):
    decisions: Decisions
    truth: Truth  # of the checking rows
    predicted: LabelSets  # for the checking rows


class _Rows(NamedTuple):
    raw: Scores
    calibrated: Scores
    truth: Truth

    def agreement(self, decisions: Decisions, cutoffs: Floats | None = None) -> Agreement:
        return self.truth.agreement(decisions.choose(self.raw, self.calibrated, cutoffs))


def tune(held_out: HeldOut, names: Sequence[str], goal: Goal, rules: Rules, settings: Settings) -> Tuned:
    constraints = Constraints.compile(rules, names)
    own_labels = rules.own_labels(names)
    targets = list(zip(own_labels, rules.labels, strict=True))
    claims = [Claim(own.measure, own.level, label) for label, own in targets if own.measure != "threshold"]
    if goal.level is not None:
        claims.append(Claim(goal.name, goal.level))
    samples = held_out.parts(guaranteeing=bool(claims))
    calibration = fit_calibration(samples[0], settings.stacking)
    tuning, checking = (_Rows(scores, calibration.apply(scores), truth) for scores, truth in samples)

    usual = held_out.fewest_labels if rules.min_labels is None else 0
    never_empty = usual > 0 or constraints.fewest > 0
    crf = fit_crf(Sample(tuning.calibrated, tuning.truth), constraints, settings.criterion, settings.tree, never_empty)
    cutoffs = np.full(len(names), 0.5)
    for label, own in targets:
        cutoffs[label] = own.level if own.measure == "threshold" else 0.5
    own_mask = np.isin(np.arange(len(names)), own_labels)
    decisions = Decisions(goal, calibration, constraints, cutoffs, own_mask, crf, np.zeros(CONFIDENCE_FEATURES))

    # Forcing a label on a text would override what was asked for some label.
    strict = goal.uses_thresholds and any(own.measure != "recall" for own in rules.labels)
    options = [
        _with_thresholds(replace(decisions, constraints=option), tuning)
        for option in _with_minimums(constraints, goal, 0 if strict else usual)
    ]
    decisions = max(options, key=lambda option: _merit(option, tuning)) if len(options) > 1 else options[0]

    # Through the rules, one label's threshold can shift what was certified before it. A second round mends that.
    for claim in claims * (2 if len(claims) > 1 else 1):
        decisions = _certified(decisions, claim, tuning, checking)
    predicted = decisions.choose(checking.raw, checking.calibrated)
    found = checking.truth.agreement(predicted)
    guarantees = tuple(
        Guarantee(None if claim.label is None else names[claim.label], claim.measure, claim.level, claim.bound(found))
        for claim in claims
    )
    return Tuned(replace(_with_confidence(decisions, tuning), guarantees=guarantees), checking.truth, predicted)


def _with_minimums(constraints: Constraints, goal: Goal, usual: int) -> list[Constraints]:
    """The options to validate, given that every training row has at least the `usual` number of labels."""
    if not usual or goal.name in ("native", "precision"):
        return [constraints]
    # Compiling has shown that every label can be predicted, so there is a set with one or more.
    witness = constraints.witness or replace(constraints, fewest=1).smallest_set() or ()
    usual = 1 if constraints.ties_labels or goal.name == "samples-f1" else min(usual, constraints.most)
    forced = [replace(constraints, fewest=fewest, witness=witness) for fewest in sorted({usual, 1}, reverse=True)]
    return [*forced, constraints] if goal.uses_thresholds else forced[:1]


def _with_thresholds(decisions: Decisions, rows: _Rows) -> Decisions:
    if not decisions.goal.uses_thresholds or decisions.goal.name == "hamming":  # for which a half is best
        return decisions

    def shared_out(cutoffs: Floats) -> Floats:
        return np.where(decisions.own, decisions.thresholds, cutoffs)

    find = thresholds.for_macro_f1 if decisions.goal.name == "macro-f1" else thresholds.for_micro_f1
    found = find(lambda cutoffs: rows.agreement(decisions, shared_out(cutoffs)), len(decisions.own))
    return replace(decisions, thresholds=shared_out(found))


def _merit(decisions: Decisions, rows: _Rows) -> float:
    found = rows.agreement(decisions)
    if decisions.goal.name == "hamming":
        return 2 * len(found.hits.rows) - len(found.predicted.rows)
    if decisions.goal.name == "macro-f1":
        return thresholds.macro_f1(found, rows.truth.width)
    return thresholds.micro_f1(found)


def _certified(decisions: Decisions, claim: Claim, tuning: _Rows, checking: _Rows) -> Decisions:
    moved = ~decisions.own if claim.label is None else np.arange(len(decisions.own)) == claim.label
    true = tuning.truth.present
    true = true.where(np.isin(true.labels, np.flatnonzero(moved)))
    true_logits = tuning.calibrated.at(true.rows, true.labels)

    def cutoffs(threshold: float) -> Floats:
        return np.where(moved, threshold, decisions.thresholds)

    threshold = certified_threshold(
        claim,
        true_logits[true_logits > ABSENT],  # no threshold reaches a label that is not a candidate
        lambda threshold: tuning.agreement(decisions, cutoffs(threshold)),
        lambda threshold: checking.agreement(decisions, cutoffs(threshold)),
        len(checking.truth) / max(1, len(tuning.truth)),
    )
    return replace(decisions, thresholds=cutoffs(threshold))


def _with_confidence(decisions: Decisions, rows: _Rows) -> Decisions:
    some = spread(len(rows.raw), _CONFIDENCE_CELLS // rows.raw.logits.shape[1])
    calibrated = rows.calibrated.take(some)
    predicted = decisions.choose(rows.raw.take(some), calibrated)
    right = rows.truth.take(np.flatnonzero(some)).agreement(predicted).exact()
    features = decisions.confidence_features(calibrated, predicted)
    cells = logistic.Cells.of(features, features[:, 1], right)
    weights = logistic.fit(cells, np.full(CONFIDENCE_FEATURES, _CONFIDENCE_PENALTY))[0]
    return replace(decisions, confidence_weights=weights)
