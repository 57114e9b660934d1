"""Rules in terms of label numbers: which sets obey them, and which labels they tie into groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np

from polytag.arrays import Ints, Mask
from polytag.decide.rules import Rules
from polytag.errors import ModelFileError, SettingError
from polytag.labels.sets import LabelSets
from polytag.labels.tree import LabelTree

# A group of this many labels, or fewer, has its valid sets listed, so the best set is found exactly.
EXACT_GROUP = 12
_LARGEST_GROUP = 2000
_SOLVER_SECONDS = 30

Numbers = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Group:
    """Labels that rules connect. Everything but `members` counts from 0 within the group."""

    members: Ints
    brings: Mask  # (members, members) the label in each row implies these, itself included
    bars: Mask  # (members, members) the label in each row cannot go with these
    choices: Mask  # (one_of rules, members)

    @cached_property
    def valid_sets(self) -> Mask | None:
        """(sets, members), or None where there may be more than a group of EXACT_GROUP labels can have."""
        sets = np.zeros((1, 0), bool)
        for at in range(len(self.members)):
            off = ~(sets & self.brings[:at, at]).any(1)
            on = ~((sets & self.bars[at, :at]) | (~sets & self.brings[at, :at])).any(1) & ~self.bars[at, at]
            sets = np.column_stack([np.vstack([sets[off], sets[on]]), np.repeat([False, True], [off.sum(), on.sum()])])
            for choice in self.choices[self.choices[:, at] & ~self.choices[:, at + 1 :].any(1)]:
                sets = sets[(sets & choice[: at + 1]).any(1)]
            if len(sets) > 2**EXACT_GROUP:
                return None
        return sets


@dataclass(frozen=True, eq=False)
class Constraints:
    width: int
    fewest: int
    most: int
    implies: Numbers = ()
    excludes: Numbers = ()
    one_of: Numbers = ()
    witness: tuple[int, ...] = ()  # a smallest set that obeys the rules among labels, as a place to start

    @classmethod
    def compile(cls, rules: Rules, names: Sequence[str]) -> Self:
        """Refuses unknown names, rules that no set obeys, and rules that leave a label no chance."""
        lists = (rules.implies, rules.excludes, rules.one_of)
        implies, excludes, one_of = (tuple(map(tuple, rules.numbered(named, names))) for named in lists)
        most = min(rules.max_labels or len(names), len(names))
        constraints = cls(len(names), rules.min_labels or 0, most, implies, excludes, one_of)
        witness = constraints.smallest_set()
        if witness is None:
            raise SettingError(
                f"The rules contradict each other: no set of the {len(names)} labels obeys them all. "
                "Look at one_of, min_labels and max_labels, and loosen one."
            )
        if not (possible := constraints._possible_labels()).all():
            raise SettingError(
                f"The rules contradict each other: {names[int(possible.argmin())]!r} could never be predicted, as what "
                "must go with it is excluded or exceeds max_labels. Loosen one of the rules."
            )
        return replace(constraints, witness=witness)

    def _possible_labels(self) -> Mask:
        """(labels,) whether any valid set holds each. In a group too large to list, only what it implies counts."""
        needs = [0 if group.valid_sets is None else int(group.valid_sets.sum(1).min()) for group in self.groups]
        spare = self.most - sum(needs)
        possible = np.full(self.width, spare > 0)
        for group, need in zip(self.groups, needs, strict=True):
            sets = group.brings[~group.bars.diagonal()] if group.valid_sets is None else group.valid_sets
            possible[group.members] = sets[sets.sum(1) <= spare + need].any(0)
        return possible

    def check(self) -> None:
        named = [*chain(*self.implies, *self.excludes, *self.one_of), *self.witness]
        in_range = all(0 <= label < self.width for label in named) and 0 <= self.fewest <= self.most <= self.width
        if not in_range or any(len(pair) != 2 for pair in self.implies) or not all(self.excludes + self.one_of):
            raise ModelFileError("its rules do not fit its labels")

    @property
    def ties_labels(self) -> bool:
        return bool(self.implies or self.excludes or self.one_of)

    @cached_property
    def ruled(self) -> Ints:
        """The labels that any rule names, ascending."""
        return np.array(sorted({*chain(*self.implies, *self.excludes, *self.one_of)}), np.int64)

    def narrowed(self, others: int) -> Self:
        """The same rules over the `ruled` labels, followed by that many `others`."""
        lists = (self.implies, self.excludes, self.one_of)
        implies, excludes, one_of = (
            tuple(tuple(self.ruled.searchsorted(r).tolist()) for r in rules) for rules in lists
        )
        width, named = len(self.ruled) + others, np.flatnonzero(np.isin(self.ruled, self.witness)).tolist()
        witness = (*named, *range(len(self.ruled), len(self.ruled) + len(self.witness) - len(named)))
        return type(self)(width, self.fewest, min(self.most, width), implies, excludes, one_of, witness)

    def broken_by(self, sets: LabelSets) -> Mask:
        """(rows,) whether each set breaks any rule."""
        sizes = sets.sizes()
        broken: Mask = (sizes < self.fewest) | (sizes > self.most)
        if self.ties_labels:
            broken |= self.breaches(sets).any(1)
        return broken

    def breaches(self, sets: LabelSets) -> Mask:
        """(rows, rules) whether each set breaks each of `implies`, `excludes` and `one_of`, in that order."""
        ruled = self.ruled
        sets = sets.where(np.isin(sets.labels, ruled))
        on = replace(sets, labels=ruled.searchsorted(sets.labels)).to_mask(len(ruled))
        pairs = ruled.searchsorted(np.array(self.implies, np.int64).reshape(-1, 2))
        counts = [on[:, ruled.searchsorted(members)].sum(1) for members in self.excludes + self.one_of]
        too_many, not_one = counts[: len(self.excludes)], counts[len(self.excludes) :]
        return np.column_stack(
            [on[:, pairs[:, 0]] & ~on[:, pairs[:, 1]], *(n > 1 for n in too_many), *(n != 1 for n in not_one)]
        )

    def smallest_set(self) -> tuple[int, ...] | None:
        """A smallest set that obeys every rule, or None if there is none."""
        if not self.ties_labels:
            return tuple(range(self.fewest)) if self.fewest <= self.most else None
        from scipy.optimize import Bounds, LinearConstraint, milp
        from scipy.sparse import lil_array

        sums = [
            *((pair, (1, -1), -1, 0) for pair in self.implies),
            *((members, 1, 0, 1) for members in self.excludes),
            *((members, 1, 1, 1) for members in self.one_of),
            (range(self.width), 1, self.fewest, self.most),
        ]
        matrix = lil_array((len(sums), self.width))
        for row, (members, factors, _, _) in enumerate(sums):
            matrix[row, list(members)] = factors if len(set(members)) > 1 or factors == 1 else 0
        limits = LinearConstraint(matrix, [low for *_, low, _ in sums], [high for *_, high in sums])
        ones = np.ones(self.width)
        options = {"time_limit": _SOLVER_SECONDS}
        found = milp(ones, constraints=limits, integrality=ones, bounds=Bounds(0, 1), options=options).x
        return None if found is None else tuple(np.flatnonzero(found > 0.5).tolist())

    @cached_property
    def groups(self) -> list[Group]:
        lists = self.implies + self.excludes + self.one_of
        forest = LabelTree.from_edges(self.width, ((first, other) for first, *others in lists for other in others))
        parts = np.split(forest.order, np.flatnonzero(forest.parent[forest.order] < 0)[1:])
        return [self._group(members) for members in parts if len(members) > 1]

    def _group(self, members: Ints) -> Group:
        size = len(members)
        if size > _LARGEST_GROUP:
            raise SettingError(
                f"The rules tie {size:,} labels into one group, and the limit is {_LARGEST_GROUP:,}. "
                "Remove the rules that join its branches, such as those about a common root."
            )
        place = {label: at for at, label in enumerate(members.tolist())}
        implies, excludes, one_of = (
            [[place[label] for label in labels] for labels in lists if labels[0] in place]
            for lists in (self.implies, self.excludes, self.one_of)
        )
        brings, clash = np.eye(size, dtype=bool), np.zeros((size, size), np.float32)
        for label, implied in implies:
            brings[brings[:, label]] |= brings[implied]
        for labels in excludes + one_of:
            clash[np.ix_(labels, labels)] = 1
        np.fill_diagonal(clash, 0)
        choices = np.array([np.isin(np.arange(size), labels) for labels in one_of], bool).reshape(-1, size)
        return Group(members, brings, brings @ clash @ brings.T > 0, choices)
