"""The label tree: the maximum spanning tree of the labels' correlations (Peng et al. 2021)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self

import numpy as np

from polytag.arrays import Floats, Ints, expect, places_in
from polytag.errors import ModelFileError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Criterion = Literal["pearson", "cosine", "nc"]

# Labels that never meet are correlated most with the commonest labels, so only those pairs are weighed.
# Up to this many labels that is every pair; beyond, it avoids a labels x labels array.
_COMMON_LABELS = 64
_COMMON_PAIRS = 100_000
_LARGEST_SET = 200  # a row with more labels says little of any pair, and would make a great many


@dataclass(frozen=True, eq=False)
class LabelTree:
    """One tree for all rows or, with (rows, labels) arrays, a forest for each row."""

    parent: Ints  # (labels,) int32; -1 at a root
    order: Ints  # (labels,) int32; parents before children

    def check(self) -> None:
        size = len(self.order)
        expect(self.order, np.int32, size, below=size)
        expect(self.parent + 1, np.int32, size, below=size + 1)
        rank = np.argsort(self.order)
        if len(set(self.order.tolist())) != size or (rank[self.parent] >= rank)[self.parent >= 0].any():
            raise ModelFileError("its label tree is not a tree")

    @classmethod
    def from_edges(cls, size: int, edges: Iterable[tuple[int, int]], root: int = 0) -> Self:
        neighbours: list[list[int]] = [[] for _ in range(size)]
        for i, j in edges:
            neighbours[i].append(j)
            neighbours[j].append(i)
        parent = {}  # in the order of a depth-first walk
        for start in (root, *range(size)):
            waiting = [(start, -1)]
            while waiting:
                label, above = waiting.pop()
                if label not in parent:
                    parent[label] = above
                    waiting.extend((other, label) for other in neighbours[label])
        return cls(np.array([parent[i] for i in range(size)], np.int32), np.array(list(parent), np.int32))

    def among(self, labels: Ints) -> "LabelTree":
        """For each row of ascending `labels`, the forest over those labels alone, numbered by place."""
        parent = places_in(labels, np.arange(len(labels))[:, None], self.parent[labels])
        return LabelTree(parent.astype(np.int32), np.argsort(np.argsort(self.order)[labels]).astype(np.int32))

    def edges(self) -> list[tuple[int, int]]:
        """(parent, child) pairs, parents first."""
        return [(int(self.parent[child]), child) for child in self.order.tolist() if self.parent[child] >= 0]


def correlation(criterion: Criterion, rows: int, first: Floats, second: Floats, both: Floats) -> Floats:
    """From the counts of two labels, alone and together. Pearson's is absolute: exclusion informs too."""
    if criterion == "pearson":
        top: Floats = abs(rows * both - first * second)
        bottom: Floats = np.sqrt(first * (rows - first) * second * (rows - second))
    else:
        top, bottom = both, np.minimum(first, second) if criterion == "nc" else np.sqrt(first * second)
    weights: Floats = np.divide(top, bottom, out=np.zeros(len(top)), where=bottom > 0)
    return weights


def spanning_tree(present: "csr_array", criterion: Criterion, groups: Sequence[Ints] = ()) -> LabelTree:
    """Kruskal's algorithm, by falling weight, then by label. Each of `groups` comes out as a subtree."""
    rows, size = present.shape
    marks = present[np.diff(present.indptr) <= _LARGEST_SET].astype(np.float64)
    together = (marks.T @ marks).tocsr()
    together.sort_indices()
    counts = together.diagonal()
    common = np.argsort(-counts, kind="stable")[: max(1, min(_COMMON_LABELS, _COMMON_PAIRS // size))]
    pairs = [together.tocoo().coords, np.meshgrid(common, np.arange(size))]
    group_of = np.arange(size) + len(groups)
    for number, members in enumerate(groups):
        group_of[members] = number
        pairs.append(np.meshgrid(members[np.argsort(-counts[members])[:_COMMON_LABELS]], members))
    one, other = (np.concatenate([pair[side].ravel() for pair in pairs]).astype(np.int64) for side in (0, 1))
    i, j = np.divmod(np.unique((np.minimum(one, other) * size + np.maximum(one, other))[one != other]), size)
    if not len(i):
        return LabelTree.from_edges(size, [])
    weights = correlation(criterion, rows, counts[i], counts[j], together[i, j])
    ranked = np.lexsort((j, i, -weights, group_of[i] != group_of[j]))
    return LabelTree.from_edges(size, _kruskal(size, zip(i[ranked].tolist(), j[ranked].tolist(), strict=True)))


def _kruskal(size: int, ranked: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    leader = list(range(size))

    def leader_of(label: int) -> int:
        while leader[label] != label:
            leader[label] = label = leader[leader[label]]
        return label

    edges = []
    for i, j in ranked:
        if leader_of(i) != leader_of(j):
            leader[leader_of(i)] = leader_of(j)
            edges.append((i, j))
            if len(edges) == size - 1:
                break
    return edges
