"""The best label set for each kind of goal, within the rules.

Each way first solves the problem without the rules among labels. A set that obeys them anyway is the best
one, and only the other rows need the slower search.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask, logit, places_in, sigmoid
from polytag.decide.constraints import Constraints
from polytag.decide.crf import TreeCrf
from polytag.labels.inference import best_non_empty, max_product
from polytag.labels.sets import LabelSets
from polytag.scores import ABSENT, Scores

if TYPE_CHECKING:
    from polytag.decide.search import Search

# Added for or against a label that its own threshold decides, so that only a rule can outweigh it.
_DECIDED = 1000.0
_SLIGHT = np.float32(1e-4)
_SEARCH_CELLS = 1 << 21


class Cutoffs(NamedTuple):
    thresholds: Floats  # (labels,) probabilities
    own: Mask  # (labels,) the labels whose thresholds hold even under a goal that has none

    def passed(self, scores: Scores) -> Mask:
        return scores.logits > logit(self.thresholds).astype(np.float32)[scores.labels]

    def verdicts(self, scores: Scores) -> Floats:
        """(rows, candidates) a decisive gain or loss for the `own` labels, and zero for the others."""
        verdicts: Floats = np.where(self.passed(scores), _DECIDED, -_DECIDED) * self.own[scores.labels]
        return verdicts


class Chooser:
    def __init__(self, constraints: Constraints, crf: TreeCrf) -> None:
        self.constraints, self._crf = constraints, crf
        self._searches: dict[bool, Search] = {}  # with and without the tree; built when first needed
        self._narrow: dict[int, Chooser] = {}  # by the number of candidates

    def limited_to(self, fewest: int, most: int) -> "Chooser":
        """The same rules among labels, with other limits on the size of a set."""
        other = Chooser(replace(self.constraints, fewest=fewest, most=most), self._crf)
        other._searches = self._searches
        return other

    def over_thresholds(self, scores: Scores, cutoffs: Cutoffs) -> LabelSets:
        """The greatest sum of probability minus threshold."""

        def gains(part: Scores) -> Floats:
            return sigmoid(part.logits.astype(np.float64)) - cutoffs.thresholds[part.labels]

        return self._best(scores, cutoffs.passed(scores), gains)

    def as_the_model_would(self, raw: Scores, calibrated: Scores, cutoffs: Cutoffs) -> LabelSets:
        """The model's own decoding, changed as little as the rules need."""
        leaning = np.where(raw.native(), np.maximum(raw.logits, _SLIGHT), np.minimum(raw.logits, -_SLIGHT))
        decided = replace(raw, logits=leaning + cutoffs.verdicts(calibrated).astype(np.float32))
        return self._best(decided, decided.logits > 0, lambda part: part.logits.astype(np.float64))

    def most_probable(self, scores: Scores, cutoffs: Cutoffs) -> LabelSets:
        crf, candidates = self._crf, scores.shortlisted()
        field = crf.field(candidates)
        unary = field.unary + cutoffs.verdicts(candidates)
        chosen = max_product(field.forest, unary, field.coupling)[0]
        if self.constraints.fewest and not scores.is_dense:  # spares most rows a search of every label
            empty = np.flatnonzero(~chosen.any(1))
            chosen[empty] = best_non_empty(field.forest, unary, field.coupling, empty)
        sets = LabelSets.from_mask(chosen, field.labels)

        def gains(rows: Ints) -> Floats:
            return _spread(unary[rows], field.labels[rows], scores.take(rows).to_dense() - np.float64(20))

        return self._repaired(sets, gains, crf.coupling)[0]

    def best_expected_f1(self, scores: Scores, cutoffs: Cutoffs) -> LabelSets:
        """The expected F1 of a set of k labels is the sum over them of 2 E[y_i / (k + |y|)], so for each k it
        is a sum of gains. And 1 / (k + |y|) is the integral of t^(k + |y| - 1) from 0 to 1, where
        E[y_i t^|y|] comes from sum-product with log t added to every unary score."""
        candidates = scores.shortlisted()
        field = self._crf.field(candidates)
        log_z, single, _ = field.marginals()
        nodes, weights = np.polynomial.legendre.leggauss(24)  # exact while k + |y| is at most 48
        tilted = [(t, weight, field.marginals(np.log(t))) for t, weight in zip((nodes + 1) / 2, weights, strict=True)]
        moments = [(t, weight * np.exp(found.log_z - log_z)[:, None] * found.single) for t, weight, found in tilted]
        bonus = cutoffs.verdicts(candidates)
        expected_size, most_bonus = single.sum(1), np.maximum(bonus, 0).sum(1)
        sets = LabelSets.from_mask(np.zeros(single.shape, bool))
        best = np.where(self.constraints.broken_by(sets), -np.inf, 0 if field.never_empty else np.exp(-log_z))
        for size in range(max(1, self.constraints.fewest), self.constraints.most + 1):
            # By Jensen's inequality, no set of this size or more can beat the bound.
            rows = np.flatnonzero(2 * expected_size / (size + expected_size) + most_bonus > best)
            if not len(rows):
                break
            gains = bonus[rows] + sum(t ** (size - 1) * moment[rows] for t, moment in moments)
            found, value = self._of_size(size, gains, field.labels[rows], scores.take(rows))
            better = np.flatnonzero(value > best[rows])
            sets, best[rows[better]] = sets.with_rows(rows[better], found.take(better)), value[better]
        return sets

    def _of_size(self, size: int, gains: Floats, labels: Ints, scores: Scores) -> tuple[LabelSets, Floats]:
        chosen = _within(gains, size, size)

        def all_gains(rows: Ints) -> Floats:
            return _spread(gains[rows], labels[rows], 1e-9 * scores.take(rows).to_dense().astype(np.float64))

        def gains_at(rows: Ints, wanted: Ints) -> Floats:
            own = np.arange(len(rows))[:, None]
            places = places_in(labels[rows], own, wanted)
            return np.where(places >= 0, gains[rows][own, places], 1e-9 * ABSENT)

        sized, sets = self.limited_to(size, size), LabelSets.from_mask(chosen, labels)
        if scores.is_dense or size > labels.shape[1] // 2:
            sets, searched, found = sized._repaired(sets, all_gains)
        else:
            sets, searched, found = sized._repaired_among_candidates(sets, labels, gains_at)
        value = np.where(chosen, gains, 0).sum(1)
        value[searched] = found
        return sets, value

    def _best(self, scores: Scores, chosen: Mask, gains: Callable[[Scores], Floats]) -> LabelSets:
        """`chosen` marks the positive gains, which are worked out only for the rows that break a rule."""
        limits = self.constraints
        if limits.fewest or limits.most < limits.width:
            sizes = chosen.view(np.uint8).sum(1, dtype=np.int32)
            rows = np.flatnonzero((sizes < limits.fewest) | (sizes > limits.most))
            if len(rows):
                chosen[rows] = _within(gains(scores.take(rows)), limits.fewest, limits.most)
        sets = LabelSets.from_mask(chosen, None if scores.is_dense else scores.labels)
        if not limits.ties_labels and limits.fewest <= chosen.shape[1]:
            return sets
        if not scores.is_dense and limits.fewest <= 1:

            def gains_at(rows: Ints, labels: Ints) -> Floats:
                return gains(Scores(scores.at(rows[:, None], labels), labels, scores.width))

            return self._repaired_among_candidates(sets, scores.labels, gains_at)[0]
        return self._repaired(sets, lambda rows: gains(Scores.dense(scores.take(rows).to_dense())))[0]

    def _repaired_among_candidates(
        self, sets: LabelSets, candidates: Ints, gains: Callable[[Ints, Ints], Floats]
    ) -> tuple[LabelSets, Ints, Floats]:
        """As `_repaired`, but `gains` takes rows and their labels. A label that is neither a candidate nor named by a
        rule cannot be in the best set, so it is left out."""
        ruled, rows = self.constraints.ruled, np.flatnonzero(self.constraints.broken_by(sets))
        if not len(rows):
            return sets, rows, np.zeros(0)
        labels, count = (
            np.hstack([np.broadcast_to(ruled, (len(rows), len(ruled))), candidates[rows]]),
            candidates.shape[1],
        )
        values = gains(rows, labels)
        values[:, len(ruled) :][np.isin(candidates[rows], ruled)] = -_DECIDED * 10  # they have their own columns
        if count not in self._narrow:
            self._narrow[count] = Chooser(self.constraints.narrowed(count), self._crf)
        found, value = self._narrow[count]._searched(np.arange(len(rows)), values.__getitem__, None)
        named = labels[found.rows, found.labels]
        return sets.with_rows(rows, replace(found, labels=named[np.lexsort((named, found.rows))])), rows, value

    def _repaired(
        self, sets: LabelSets, gains: Callable[[Ints], Floats], coupling: Floats | None = None
    ) -> tuple[LabelSets, Ints, Floats]:
        """Also the rows that were searched, and the scores of their sets. `gains` covers every label."""
        rows = np.flatnonzero(self.constraints.broken_by(sets))
        if not len(rows):
            return sets, rows, np.zeros(0)
        found, values = self._searched(rows, gains, coupling)
        return sets.with_rows(rows, found), rows, values

    def _searched(
        self, rows: Ints, gains: Callable[[Ints], Floats], coupling: Floats | None
    ) -> tuple[LabelSets, Floats]:
        limits, search = self.constraints, self._search(coupling is not None)
        found, values = [], []
        for part in np.array_split(rows, min(len(rows), 1 + len(rows) * limits.width // _SEARCH_CELLS)):
            chosen, value = search.best(gains(part), limits.fewest, limits.most, coupling)
            found.append(LabelSets.from_mask(chosen))
            values.append(value)
        return LabelSets.stack(found), np.concatenate(values)

    def _search(self, on_tree: bool) -> "Search":
        from polytag.decide.search import Search

        if on_tree not in self._searches:
            self._searches[on_tree] = Search(self.constraints, self._crf.tree if on_tree else None)
        return self._searches[on_tree]


def _within(gains: Floats, fewest: int, most: int) -> Mask:
    """The positive gains, then as many more or fewer, best first, as the limits need."""
    if fewest == 1 and not (gains > 0).any():  # the usual case, and it needs no sorting
        return np.arange(gains.shape[1]) == gains.argmax(1)[:, None]  # type: ignore[no-any-return]
    rank = np.argsort(np.argsort(-gains, axis=1, kind="stable"), axis=1)
    chosen: Mask = rank < np.clip((gains > 0).sum(1, keepdims=True), fewest, most)
    return chosen


def _spread(values: Floats, labels: Ints, others: Floats) -> Floats:
    np.put_along_axis(others, labels, values, axis=1)
    return others
