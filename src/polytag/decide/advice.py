"""Rules set against data: which rows break them, and which rules the data never break."""

import json
from dataclasses import replace
from itertools import combinations

import numpy as np

from polytag.arrays import Mask
from polytag.data.checks import Problem
from polytag.data.phrases import counted
from polytag.decide.constraints import Constraints
from polytag.decide.rules import Rules
from polytag.labels.matrix import LabelMatrix

_EXAMPLES = 20
_COMMONEST = 500  # labels, among which rules are proposed
_MOST_PROPOSED = 50  # of a kind
_FEWEST_ROWS = 100  # before the sizes of the sets say much
_CHANCE = 0.05  # that any proposal is a coincidence, were the labels independent


def broken_rules(targets: LabelMatrix, rules: Rules) -> list[Problem]:
    """`targets` are already cleaned. A row is not blamed where an unknown label could put it right."""
    constraints = Constraints.compile(rules, targets.names)
    rules.own_labels(targets.names)
    truth, _ = targets.truth(targets.names)
    breaches = constraints.breaches(truth.present)
    if targets.unknown.nnz:
        hopeful = replace(targets, present=targets.present + targets.unknown).truth(targets.names)[0].present
        breaches &= constraints.breaches(hopeful)
    sizes = truth.present.sizes()
    broken = [*breaches.T, sizes + truth.unknown.sizes() < constraints.fewest, sizes > constraints.most]
    named = [(kind, names) for kind in ("implies", "excludes", "one_of") for names in getattr(rules, kind)]
    problems = []
    for marks, (kind, value) in zip(
        broken, [*named, ("min_labels", rules.min_labels), ("max_labels", rules.max_labels)], strict=True
    ):
        rows = (np.flatnonzero(marks & ~targets.unlabelled) + 1).tolist()
        if rows:
            shown = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
            message = f"The rule {kind} = {_toml(value)} is broken by {counted(len(rows), 'row')} ({shown})."
            labels = value if isinstance(value, tuple) else ()
            problems.append(Problem("broken_rule", message, len(rows), labels, tuple(rows[:_EXAMPLES])))
    return problems


def proposed_rules(targets: LabelMatrix) -> dict[str, object]:
    """Rules that no row breaks, and that chance is unlikely to explain, in the shape of a rules file."""
    targets = targets.take(np.flatnonzero(~targets.unlabelled))
    common = np.argsort(-targets.counts(), kind="stable")[:_COMMONEST]
    names, rows = [targets.names[label] for label in common], len(targets)
    present = targets.present[:, common].astype(np.float64)
    together = (present.T @ present).toarray()
    counts = together.diagonal()
    comparable = counts[:, None] - (present.T @ targets.unknown[:, common]).toarray()  # where the other is known
    rates, bar = counts / max(1, rows), _CHANCE / max(1, len(names)) ** 2
    implied = (together == comparable) & (rates**comparable < bar) & ~np.eye(len(names), dtype=bool)
    apart = (together == 0) & ((1 - rates) ** comparable < bar)
    # What follows from two other proposals is left out, unless it runs both ways.
    onward = (implied & ~implied.T).astype(np.float32)
    implied &= onward @ onward == 0

    groups = _cliques(together == 0, apart | apart.T)
    proposals: dict[str, object] = {
        "implies": [[names[i], names[j]] for i, j in np.argwhere(implied)[:_MOST_PROPOSED]],
        "excludes": [[names[i] for i in group] for group in groups if counts[group].sum() < rows],
        "one_of": [[names[i] for i in group] for group in groups if counts[group].sum() == rows],
    }
    if rows >= _FEWEST_ROWS and not targets.unknown.nnz:
        sizes = targets.sizes()
        proposals["min_labels"] = int(sizes.min())
        if sizes.max() < len(targets.names) and (sizes == sizes.max()).mean() > 0.05:  # a wall, not a tail
            proposals["max_labels"] = int(sizes.max())
    return {kind: value for kind, value in proposals.items() if value}


def as_toml(rules: dict[str, object]) -> list[str]:
    return [f"{kind} = {_toml(value)}" for kind, value in rules.items()]


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # for numbers, strings and lists, JSON is TOML


def _cliques(never_together: Mask, surely_apart: Mask) -> list[list[int]]:
    """Greedy groups in which no two labels meet, and each is surely apart from one before it."""
    groups: list[list[int]] = []
    uncovered = np.triu(surely_apart)
    while uncovered.any() and len(groups) < _MOST_PROPOSED:
        group = np.argwhere(uncovered)[0].tolist()
        for label in range(len(uncovered)):
            if never_together[label, group].all() and surely_apart[label, group].any():
                group.append(label)
        for i, j in combinations(sorted(group), 2):
            uncovered[i, j] = False
        groups.append(sorted(group))
    return groups
