"""Rows whose labels are probably wrong.

A row is suspect as far as one slip (a label left out, one added, or one put in another's place) explains its labels
better than no slip does. The odds of a label come from out-of-fold scores and from the row's other labels.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from polytag import logistic
from polytag.arrays import Floats, Ints, Mask, logit, sigmoid
from polytag.data.splits import Split, fingerprints
from polytag.decide.crf import TreeCrf
from polytag.decide.goals import Goal
from polytag.errors import DataError
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.models.job import FEW_FOLDS, Progress
from polytag.models.presets import preset
from polytag.scores import SHORTLIST, Scores
from polytag.training import Examples, Plan, silent, train, train_and_score

_FEWEST_ROWS = 30
_SLIP_RATE = 0.05  # supposed before looking
PROPOSE_FROM = 0.1
_SIZES = 6
_FITTED_CELLS = 400_000
_ROWS_AT_ONCE = 20_000


class Findings(NamedTuple):
    """For each row, in the input's order."""

    suspicion: Floats  # the probability of a slip; 0 where nothing is known of the row
    add: list[list[str]]
    remove: list[list[str]]

    def order(self) -> Ints:
        return np.argsort(-self.suspicion, kind="stable")


def audit(examples: Examples, plan: Plan, progress: Progress = silent) -> Findings:
    rows, count = np.flatnonzero(~examples.targets.unlabelled), len(examples.texts)
    given, examples = examples.targets, examples.cleaned(plan.rules)._replace(dates=None)
    if len(rows) < _FEWEST_ROWS:
        raise DataError(f"An audit needs at least {_FEWEST_ROWS} labelled rows, and there are {len(rows)}.")
    names, scores, crf = out_of_fold(examples, plan, progress)
    progress("Looking for slips", 0, 1)
    suspicion, *changes = slips(scores, examples.targets.aligned(names), crf)
    findings = Findings(np.zeros(count), [[] for _ in range(count)], [[] for _ in range(count)])
    findings.suspicion[rows] = suspicion
    for proposals, labels in zip(findings[1:], changes, strict=True):
        for at in np.flatnonzero((suspicion >= PROPOSE_FROM) & (labels >= 0)).tolist():
            proposals[rows[at]] = [names[labels[at]]]
    if plan.rules.rename:  # what to remove is named as the row has it
        renamed = plan.rules.cleaned(LabelMatrix.from_rows([[name] for name in given.names])).to_rows()
        keys = {name: set(map(key, now)) for name, now in zip(given.names, renamed, strict=True)}
        for labels_given, removed in zip(given.to_rows(), findings.remove, strict=True):
            removed[:] = [name for label in removed for name in labels_given if key(label) in keys[name]]
    return findings


def out_of_fold(examples: Examples, plan: Plan, progress: Progress) -> tuple[tuple[str, ...], Scores, TreeCrf]:
    """The labels; every row's calibrated scores, from a model that had not learnt from it; and the label tree."""
    counts = zip(examples.targets.names, examples.targets.counts().tolist(), strict=True)
    names = tuple(name for name, count in counts if count >= plan.min_count or plan.min_count == 1)
    examples = examples._replace(targets=examples.targets.aligned(names))
    keys = set(map(key, names))
    described = {name: text for name, text in plan.descriptions.items() if key(name) in keys}
    plan = replace(plan, optimize=Goal("hamming"), min_count=1, descriptions=described)
    plan = replace(plan, rules=replace(plan.rules, rename={}, ignore=(), labels=()))
    if preset(plan.model).family.cross_fits:
        predictor, trained = train_and_score(examples, plan, None, progress, scores_only=True)
        scores = trained.held_scores.take(np.argsort(trained.held_rows))
        return names, predictor.decisions.calibration.apply(scores), predictor.decisions.crf
    folds, parts = Split.make(fingerprints(examples.texts), examples.targets, plan.seed).folds(FEW_FOLDS), []
    for fold in np.unique(folds):
        predictor = train(examples.take(folds != fold), plan, None, progress)
        raw = predictor.model.shortlists(examples.take(folds == fold).texts, plan.jobs)
        parts.append(predictor.decisions.calibration.apply(raw))
    return names, Scores.stack(parts).take(np.argsort(np.argsort(folds, kind="stable"))), predictor.decisions.crf


def slips(scores: Scores, targets: LabelMatrix, crf: TreeCrf) -> tuple[Floats, Ints, Ints]:
    """(rows,) the probability of a slip, and for the likeliest one, the label to add and to remove, or -1."""
    counts = targets.counts() + 1.0
    # A label that slips in is as often any label as it is a common one.
    stray = np.log((counts / counts.sum() + 1 / len(counts)) / 2)
    parts = np.array_split(np.arange(len(scores)), len(scores) // _ROWS_AT_ONCE + 1)
    some = np.sort(np.random.default_rng(0).permutation(len(scores))[: _FITTED_CELLS // scores.logits.shape[1]])
    weights = _Rows(scores.take(some), targets.take(some), crf).fitted()
    found = (_Rows(scores.take(rows), targets.take(rows), crf).slips(weights, stray) for rows in parts)
    suspicion, add, remove = map(np.concatenate, zip(*found, strict=True))
    return suspicion, add, remove


class _Rows:
    """Each row's candidates, which include the labels that it has."""

    def __init__(self, scores: Scores, targets: LabelMatrix, crf: TreeCrf) -> None:
        truth, _ = targets.truth(targets.names)
        scores = scores.shortlisted(SHORTLIST).including(truth.present)
        self._present, self._known = truth.present.at(scores.labels), ~truth.unknown.at(scores.labels)
        self._field, self._logits = crf.field(scores), scores.logits

    def fitted(self) -> Floats:
        features = self._features(self._present)[self._known]
        cells = logistic.Cells.of(features, features[:, 0], self._present[self._known])
        return np.asarray(logistic.fit(cells, np.full(features.shape[1], 3.0))[0])

    def slips(self, weights: Floats, stray: Floats) -> tuple[Floats, Ints, Ints]:
        present, labels, rows = self._present, self._field.labels, np.arange(len(self._present))
        absent, sizes = ~present & self._known, present.sum(1, keepdims=True)

        def odds(given: Mask) -> Floats:
            features = self._features(given)
            found: Floats = features[:, :, 0] + features @ weights
            return found

        # Each is the log of how much likelier the slip makes these labels than no slip does.
        as_given = odds(present)
        left_out = np.where(absent, as_given - np.log(sizes + 1), -np.inf)
        slipped_in = np.where(present, stray[labels] - as_given, -np.inf)
        weakest = slipped_in.argmax(1)
        instead = odds(present & (np.arange(present.shape[1]) != weakest[:, None]))
        swapped = np.where(absent, instead + slipped_in.max(1, keepdims=True) - np.log(np.maximum(sizes, 1)), -np.inf)
        kinds = np.stack([left_out, slipped_in, swapped], 1).reshape(len(rows), -1)
        kind, place = np.divmod(kinds.argmax(1), present.shape[1])
        suspicion = sigmoid(logsumexp(kinds, 1) - np.log(3) + logit(_SLIP_RATE))
        add = np.where(kind == 1, -1, labels[rows, place])
        return suspicion, add, np.where(kind == 0, -1, labels[rows, weakest])

    def _features(self, given: Mask) -> Floats:
        """(rows, candidates, features) of each label, if the row's other labels are those `given`."""
        field, chances = self._field, sigmoid(self._logits)
        parent = np.broadcast_to(field.forest.parent, given.shape)
        rows, children = np.nonzero(parent >= 0)
        pull, above = np.zeros(given.shape), parent[rows, children]
        pull[rows, children] = field.coupling[rows, children] * given[rows, above]
        np.add.at(pull, (rows, above), field.coupling[rows, children] * given[rows, children])

        def of_others(values: Floats) -> Floats:
            return np.asarray(values.sum(1, keepdims=True) - values)

        others = np.minimum(of_others(given * 1.0), _SIZES - 1)
        in_tree = field.unary + pull - self._logits
        explained, unexplained = of_others(chances * given), of_others(chances * ~given)
        return np.stack([self._logits, in_tree, explained, unexplained, *(others == n for n in range(_SIZES))], 2)
