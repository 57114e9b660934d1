"""The best set that obeys the rules.

Each rule-connected group is one node of the label tree, with its valid sets as its states, and a free label
is a group of one. Max-product over those nodes, keeping the best score for each number of labels, is exact.
A group with too many valid sets to list gets a few for each row, from a greedy walk.
"""

from typing import NamedTuple

import numpy as np

from polytag.arrays import Floats, Ints, Mask
from polytag.decide.constraints import Constraints, Group
from polytag.decide.walk import Walk
from polytag.kernels import kernel, subroutine
from polytag.labels.tree import LabelTree


class _Nodes(NamedTuple):
    """Children come before parents."""

    member_starts: Ints  # (nodes + 1,)
    members: Ints
    hangs_from: Ints  # (nodes,) the label above the node; the label count stands for a root above all
    state_starts: Ints  # (nodes,) where the node's (states, members) block begins in a row of states
    state_counts: Ints  # (nodes,)
    walked: Mask  # (nodes,) whether the node's states are each row's own
    states: Mask
    parent: Ints  # (labels,)
    has_children: Mask  # (labels,) whether any node hangs from the label


class Search:
    def __init__(self, constraints: Constraints, tree: LabelTree | None = None) -> None:
        """Each group of `constraints` must be a subtree of `tree`. With no tree, labels are independent."""
        width = constraints.width
        tree = tree or LabelTree.from_edges(width, [])
        rank = np.argsort(tree.order)
        free = np.setdiff1d(np.arange(width), [label for group in constraints.groups for label in group.members])
        nodes: list[Group | Ints] = [*constraints.groups, *free[:, None]]
        nodes.sort(key=lambda node: -rank[_members(node)].min())
        members = [_members(node) for node in nodes]
        tops = np.array([labels[rank[labels].argmin()] for labels in members])
        hangs_from = np.where(tree.parent[tops] < 0, width, tree.parent[tops]).astype(np.int64)
        self._walks: list[Walk] = []
        listed: list[Mask] = []
        layout, used = [], [0, 0]
        for node in nodes:
            states = node.valid_sets if isinstance(node, Group) else np.array([[False], [True]])
            if states is not None:
                listed.append(states.ravel())
            elif isinstance(node, Group):
                self._walks.append(Walk(node, constraints.witness))
            count, walked = (Walk.STATES, True) if states is None else (len(states), False)
            layout.append((used[walked], count, walked))
            used[walked] += count * len(_members(node))
        starts, counts, walks = np.array(layout, np.int64).T.copy()
        self._nodes = _Nodes(
            np.cumsum([0, *map(len, members)]), np.concatenate(members).astype(np.int64), hangs_from,
            starts, counts, walks > 0, np.concatenate([np.zeros(0, bool), *listed]),
            tree.parent, np.isin(np.arange(width), hangs_from),
        )  # fmt: skip

    def best(self, gains: Floats, fewest: int, most: int, coupling: Floats | None = None) -> tuple[Mask, Floats]:
        """Each row's best valid set of `fewest` to `most` labels, and its score: -inf if none was found."""
        rows, width = gains.shape
        gains = np.ascontiguousarray(gains, np.float64)
        # Where there is no upper limit, the last count stands for itself or more.
        counts = 1 + (most if most < width else fewest)
        nodes, longest = len(self._nodes.walked), np.diff(self._nodes.member_starts).max()
        chosen, scores = np.zeros((rows, width + 1), bool), np.empty(rows)
        scratch = (
            np.empty((width + 1, 2, counts)), np.empty((longest + 1, counts)), np.empty((3, counts)),
            np.empty((nodes, 2, counts), np.int64), np.empty((nodes, 2, counts, 2), np.int64),
            np.empty((longest, counts, 2), np.int64), np.empty(width + 1, np.int64), np.zeros(width + 1, bool),
        )  # fmt: skip
        step = 256 if self._walks else max(rows, 1)  # bounds the memory of the walked states
        for first in range(0, rows, step):
            part = slice(first, first + step)
            walked = [walk.states(gains[part], fewest) for walk in self._walks]
            _best_sets(
                *self._nodes, np.hstack([np.zeros((len(gains[part]), 0), bool), *walked]), gains[part],
                np.zeros(width) if coupling is None else coupling, fewest, most >= width,
                *scratch, chosen[part], scores[part],
            )  # fmt: skip
        return chosen[:, :width], scores


def _members(node: Group | Ints) -> Ints:
    return node.members if isinstance(node, Group) else node


@subroutine
def _combine(first: Floats, second: Floats, open_ended: bool, out: Floats, split: Ints) -> None:
    """For each count, the best way to share it between two parts, and the two shares."""
    last = len(out) - 1
    for count in range(last + 1):
        out[count] = -np.inf
    for a in range(last + 1):
        if first[a] > -np.inf:
            for b in range(last + 1 if open_ended else last + 1 - a):
                count = min(a + b, last)
                if first[a] + second[b] > out[count]:
                    out[count], split[count, 0], split[count, 1] = first[a] + second[b], a, b


@subroutine
def _state_scores(
    labels: Ints, state: Mask, parent: Ints, has_children: Mask, gain: Floats, coupling: Floats,
    open_ended: bool, below: Floats, chain: Floats, splits: Ints, on: Mask,
) -> tuple[int, float]:  # fmt: skip
    """Scores a state with all that hangs from it, by count. Returns the row of `chain` that holds them, and
    what the state gains if the label above the node is on."""
    score = bonus = 0.0
    size = 0
    for at in range(len(labels)):
        on[labels[at]] = state[at]
    for at in range(len(labels)):
        if state[at]:
            label, size = labels[at], size + 1
            score += gain[label] + (coupling[label] if on[parent[label]] else 0.0)
    for at in range(len(labels)):
        on[labels[at]] = True
    for at in range(len(labels)):
        if state[at] and parent[labels[at]] >= 0 and not on[parent[labels[at]]]:
            bonus = coupling[labels[at]]
    last = chain.shape[1] - 1
    for count in range(last + 1):
        chain[0, count] = score if count == (min(size, last) if open_ended else size) else -np.inf
    links = 0
    for at in range(len(labels)):
        on[labels[at]] = False
        if has_children[labels[at]]:
            _combine(
                chain[links],
                below[labels[at], np.int64(state[at])],
                open_ended,
                chain[links + 1],
                splits[links],
            )
            links += 1
    return links, bonus


@kernel
def _best_sets(
    member_starts: Ints, members: Ints, hangs_from: Ints, state_starts: Ints, state_counts: Ints,
    walked: Mask, listed_states: Mask, parent: Ints, has_children: Mask,
    walked_states: Mask, gains: Floats, coupling: Floats, fewest: int, open_ended: bool,
    below: Floats, chain: Floats, message: Floats, best_state: Ints, shares: Ints, splits: Ints, owed: Ints,
    on: Mask, chosen: Mask, scores: Floats,
) -> None:  # fmt: skip
    """`below[label, value, count]` is the best score of the nodes under a label, given its value."""
    root, counts = len(parent), below.shape[2]
    for row in range(len(gains)):
        for label in range(root + 1):
            for count in range(counts):
                below[label, 0, count] = below[label, 1, count] = -np.inf if count else 0.0
        for node in range(len(walked)):
            labels, above = members[member_starts[node] : member_starts[node + 1]], hangs_from[node]
            states = (walked_states[row] if walked[node] else listed_states)[state_starts[node] :]
            for count in range(counts):
                message[0, count] = message[1, count] = -np.inf
            for state in range(state_counts[node]):
                links, bonus = _state_scores(
                    labels, states[state * len(labels) :], parent, has_children, gains[row], coupling,
                    open_ended, below, chain, splits, on,
                )  # fmt: skip
                for value in range(2):
                    for count in range(counts):
                        if chain[links, count] + value * bonus > message[value, count]:
                            message[value, count] = chain[links, count] + value * bonus
                            best_state[node, value, count] = state
            for value in range(1 if above == root else 2):
                _combine(below[above, value], message[value], open_ended, message[2], shares[node, value])
                for count in range(counts):
                    below[above, value, count] = message[2, count]
        owed[root] = fewest
        for count in range(fewest, counts):
            if below[root, 0, count] > below[root, 0, owed[root]]:
                owed[root] = count
        scores[row] = below[root, 0, owed[root]]
        # Back down: each node takes its share of the labels owed by the label above, and passes the rest on.
        for node in range(len(walked) - 1 if scores[row] > -np.inf else -1, -1, -1):
            labels, above = members[member_starts[node] : member_starts[node + 1]], hangs_from[node]
            value = 1 if chosen[row, above] else 0
            owed[above], count = shares[node, value, owed[above], 0], shares[node, value, owed[above], 1]
            states = (walked_states[row] if walked[node] else listed_states)[state_starts[node] :]
            states = states[best_state[node, value, count] * len(labels) :]
            links, _ = _state_scores(
                labels,
                states,
                parent,
                has_children,
                gains[row],
                coupling,
                open_ended,
                below,
                chain,
                splits,
                on,
            )
            for at in range(len(labels) - 1, -1, -1):
                chosen[row, labels[at]] = states[at]
                if has_children[labels[at]]:
                    links -= 1
                    count, owed[labels[at]] = splits[links, count, 0], splits[links, count, 1]
