"""Fitting the tree CRF to calibrated held-out scores, by maximum likelihood."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

from polytag.arrays import Floats
from polytag.decide.constraints import Constraints
from polytag.decide.crf import UNARY_FEATURES, Evidence, TreeCrf
from polytag.decide.heldout import Sample, spread
from polytag.labels.inference import set_scores
from polytag.labels.tree import Criterion, LabelTree, spanning_tree
from polytag.scores import ABSENT

_MOST_CELLS = 250_000
_PENALTY = 1.5
_STEPS = 10


def fit_crf(
    sample: Sample, constraints: Constraints, criterion: Criterion, dependence: bool | None, never_empty: bool
) -> TreeCrf:
    """`dependence` says whether the edges are used; None leaves it to validation."""
    width, gold = sample.scores.width, sample.truth.present
    present = csr_array((np.ones(len(gold.rows), bool), (gold.rows, gold.labels)), (gold.count, sample.truth.width))
    tree = spanning_tree(present[:, :width], criterion, [group.members for group in constraints.groups])
    crf = TreeCrf(tree, np.zeros(width), np.zeros(UNARY_FEATURES), never_empty)
    sample = sample.at_most(_MOST_CELLS // sample.scores.logits.shape[1])
    if dependence is None:
        judging = spread(len(sample.truth), len(sample.truth) // 3)
        crf = _Likelihood(sample.take(~judging), tree, never_empty).maximised(crf, edges=True)
        judges = _Likelihood(sample.take(judging), tree, never_empty)
        dependence = judges.loss(crf)[0] < judges.loss(replace(crf, coupling=np.zeros(width)))[0]
    return _Likelihood(sample, tree, never_empty).maximised(crf, edges=dependence)


class _Likelihood:
    """Parameters are the unary weights, then the couplings."""

    def __init__(self, sample: Sample, tree: LabelTree, never_empty: bool) -> None:
        present, known = sample.marks()
        usable = (present.sum(1) > 0) | (not never_empty)
        # An unknown label is left out of its row's distribution.
        scores = replace(sample.scores, logits=np.where(known, sample.scores.logits, np.float32(ABSENT)))
        self._seen, self._gold = Evidence.of(scores.take(usable), tree), present[usable]
        self._edge_labels = self._seen.labels.ravel()[self._seen.children]
        self._width = scores.width

    def loss(self, crf: TreeCrf) -> tuple[float, Floats]:
        """The negative log-likelihood, and its gradient."""
        seen, gold = self._seen, self._gold
        field = crf.field_of(seen)
        log_z, single, joint = field.marginals()
        error, children, parents = (single - gold).ravel(), seen.children, seen.parents
        both = gold.ravel()[children] & gold.ravel()[parents]
        edges = joint.ravel()[children] - both
        edges -= seen.probabilities[parents] * error[children] + seen.probabilities[children] * error[parents]
        loss = (log_z - set_scores(field.forest, field.unary, field.coupling, gold)).sum()
        return float(loss), self._per_parameter(seen.features, error, edges)

    def maximised(self, start: TreeCrf, edges: bool) -> TreeCrf:
        # Steps are measured in standard errors, so that rare and common edges converge together.
        seen = self._seen
        variance = seen.probabilities * (1 - seen.probabilities)
        curvature = self._per_parameter(seen.features**2, variance, variance[seen.children] * variance[seen.parents])
        free = np.concatenate([np.ones(UNARY_FEATURES), np.full(self._width, float(edges))])
        scale, first = free / np.sqrt(curvature + _PENALTY), free * np.concatenate([start.weights, start.coupling])

        def crf_at(steps: Floats) -> TreeCrf:
            weights, coupling = np.split(first + scale * steps, [UNARY_FEATURES])
            return replace(start, weights=weights, coupling=coupling)

        def penalised(steps: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(crf_at(steps))
            values = first + scale * steps
            return loss + _PENALTY * (values**2).sum() / 2, scale * (gradient + _PENALTY * values)

        return crf_at(minimize(penalised, 0 * first, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS}).x)

    def _per_parameter(self, features: Floats, cells: Floats, edges: Floats) -> Floats:
        unary = np.einsum("fc,c->f", features.reshape(UNARY_FEATURES, -1), cells)
        return np.concatenate([unary, np.bincount(self._edge_labels, edges, self._width)])
