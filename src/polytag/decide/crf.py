"""The probability of a whole set: a tree CRF over the calibrated logits of each row's best candidates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, expect, sigmoid
from polytag.labels.inference import Marginals, set_scores, sum_product
from polytag.labels.sets import LabelSets
from polytag.labels.tree import LabelTree
from polytag.scores import Scores

UNARY_FEATURES = 5


class Evidence(NamedTuple):
    """What the CRF reads from scores. It does not depend on the weights, so fitting builds it once."""

    logits: Floats  # (rows, candidates)
    labels: Ints  # (rows, candidates)
    forest: LabelTree
    features: Floats  # (UNARY_FEATURES, rows, candidates)
    children: Ints  # (edges,) flat positions of the candidates whose parent is a candidate too
    parents: Ints  # (edges,)
    probabilities: Floats  # (rows x candidates,)

    @classmethod
    def of(cls, scores: Scores, tree: LabelTree) -> "Evidence":
        logits, forest = scores.logits, tree.among(scores.labels)
        probabilities = sigmoid(logits)
        others = probabilities.sum(1, keepdims=True) - probabilities
        leads = logits == logits.max(1, keepdims=True)
        decoded = np.zeros_like(leads) if scores.decoded is None else scores.decoded
        features = np.stack([np.ones_like(logits), np.clip(logits, -8, 8), np.sqrt(abs(others)), leads, decoded])
        above = np.broadcast_to(forest.parent, logits.shape).ravel()
        children = np.flatnonzero(above >= 0)
        parents = children - children % logits.shape[1] + above[children]
        return cls(logits, scores.cell_labels(), forest, features, children, parents, probabilities.ravel())


class Field(NamedTuple):
    """A distribution over each row's subsets of its candidates."""

    forest: LabelTree
    labels: Ints  # (rows, candidates)
    unary: Floats  # (rows, candidates)
    coupling: Floats  # (rows, candidates)
    never_empty: bool

    def marginals(self, shift: float = 0.0) -> Marginals:
        """With `shift` added to every unary score."""
        log_z, single, joint = sum_product(self.forest, self.unary + shift, self.coupling)
        if not self.never_empty:
            return Marginals(log_z, single, joint)
        rest = np.maximum(-np.expm1(-log_z), 1e-300)[:, None]  # the empty set scores 0, so it has weight 1
        return Marginals(log_z + np.log(rest[:, 0]), single / rest, joint / rest)

    def probability(self, sets: LabelSets) -> Floats:
        """(rows,) of each row's set."""
        chosen, sizes = sets.at(self.labels), sets.sizes()
        possible = (chosen.sum(1) == sizes) & (sizes >= self.never_empty)
        log_odds = set_scores(self.forest, self.unary, self.coupling, chosen) - self.marginals().log_z
        return np.where(possible, np.exp(np.minimum(log_odds, 0)), 0)


@dataclass(frozen=True, eq=False)
class TreeCrf:
    """The logits are marginals already, so an edge adds  coupling x (y_i - p_i)(y_j - p_j),  which ties two
    labels together and leaves each about as likely as it was."""

    tree: LabelTree
    coupling: Floats  # (labels,) of the edge to each label's parent
    weights: Floats  # (UNARY_FEATURES,)
    never_empty: bool

    def check(self) -> None:
        expect(self.coupling, np.float64, len(self.tree.order))
        expect(self.weights, np.float64, UNARY_FEATURES)

    def field(self, scores: Scores) -> Field:
        return self.field_of(Evidence.of(scores, self.tree))

    def field_of(self, seen: Evidence) -> Field:
        coupling = self.coupling[seen.labels]
        edges, cells = coupling.ravel()[seen.children], len(seen.probabilities)
        expected = np.bincount(seen.parents, edges * seen.probabilities[seen.children], cells).astype(np.float64)
        expected[seen.children] += edges * seen.probabilities[seen.parents]
        unary = seen.logits - expected.reshape(coupling.shape)
        for weight, feature in zip(self.weights, seen.features, strict=True):
            unary += weight * feature
        return Field(seen.forest, seen.labels, unary, coupling, self.never_empty)
