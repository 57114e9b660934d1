"""Which rows carry which labels, held sparsely from the reader to the output."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack, vstack

from polytag.arrays import Ints, Mask
from polytag.labels.names import commonest_spellings, key
from polytag.labels.sets import LabelSets
from polytag.labels.truth import Truth
from polytag.memory import check_fits

_BYTES_A_MARK = 30


class PartialLabels(list[str]):
    """A row's labels where others are unknown. `unknown=None` means that nothing is known of the row."""

    def __init__(self, present: Iterable[str] = (), unknown: Iterable[str] | None = None) -> None:
        super().__init__(present)
        self.unknown = None if unknown is None else tuple(unknown)


@dataclass(frozen=True, eq=False)
class LabelMatrix:
    """A cell is present, unknown or, if neither, absent. No cell is both present and unknown."""

    names: tuple[str, ...]
    present: csr_array  # (rows, labels) bool
    unknown: csr_array  # (rows, labels) bool
    unlabelled: NDArray[np.bool_]  # (rows,) nothing is known of these rows; they have no cells above

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]], declared: Iterable[str] = ()) -> Self:
        """Names are cleaned, merged across case and sorted. `declared` names count though no row has them."""
        partial = {at: row.unknown for at, row in enumerate(rows) if isinstance(row, PartialLabels)}
        unknown = [partial.get(at) or () for at in range(len(rows))]
        spellings = list(dict.fromkeys(chain(*(chain.from_iterable(c) for c in (rows, unknown)), declared)))
        columns = {spelling: at for at, spelling in enumerate(spellings)}
        unlabelled = np.zeros(len(rows), bool)
        unlabelled[[at for at, names in partial.items() if names is None and not rows[at]]] = True
        return cls(tuple(spellings), _cells(rows, columns), _cells(unknown, columns), unlabelled).tidied()

    @classmethod
    def from_sets(cls, sets: LabelSets, names: Sequence[str]) -> Self:
        shape = sets.count, len(names)
        present = csr_array((np.ones(len(sets.rows), bool), (sets.rows, sets.labels)), shape)
        return cls(tuple(names), present, csr_array(shape, dtype=bool), np.zeros(sets.count, bool))

    @classmethod
    def stack(cls, parts: Sequence[Self], closed: Sequence[Mask | bool] = ()) -> Self:
        """The parts' rows, one after another, over all their labels: sorted, unless the first has them all.

        `closed` marks, for each part, the rows that had a column for each label: for those, other labels are unknown.
        """
        counts: dict[str, int] = {}
        for part in parts:
            for name, count in zip(part.names, part.counts().tolist(), strict=True):
                counts[name] = counts.get(name, 0) + count
        spellings = commonest_spellings(counts)
        names = tuple(sorted(spellings.values()))
        if len(names) == len(parts[0].names):
            names = tuple(spellings[key(name)] for name in parts[0].names)
        if closed:
            parts = [part.unknown_beyond(names, rows) for part, rows in zip(parts, closed, strict=True)]
        aligned = [part.aligned(names) for part in parts]
        return cls(
            names,
            vstack([part.present for part in aligned], format="csr"),
            vstack([part.unknown for part in aligned], format="csr"),
            np.concatenate([part.unlabelled for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.unlabelled)

    def counts(self) -> NDArray[np.int64]:
        """(labels,) how many rows carry each label."""
        return np.bincount(self.present.indices, minlength=len(self.names))

    def sizes(self) -> NDArray[np.int64]:
        """(rows,) how many labels each row carries."""
        return np.asarray(np.diff(self.present.indptr), np.int64)

    def take(self, rows: Ints) -> Self:
        return type(self)(self.names, self.present[rows], self.unknown[rows], self.unlabelled[rows])

    def tidied(self) -> Self:
        """Names cleaned, merged under their commonest spelling, and sorted. Blank names are dropped."""
        spellings = commonest_spellings(dict(zip(self.names, self.counts().tolist(), strict=True)))
        return self.aligned(sorted(name for name in spellings.values() if name))

    def aligned(self, names: Sequence[str]) -> Self:
        """The same rows over exactly `names`, matched by key. Labels outside `names` are dropped."""
        columns = {key(name): at for at, name in enumerate(names)}
        pairs = [(at, columns[key(name)]) for at, name in enumerate(self.names) if key(name) in columns]
        old, new = np.array(pairs, np.int32).reshape(-1, 2).T
        move = csr_array((np.ones(len(old), bool), (old, new)), shape=(len(self.names), len(names)))
        present = self.present @ move
        unknown = (self.unknown @ move) > present
        present.sort_indices()
        unknown.sort_indices()
        return replace(self, names=tuple(names), present=present, unknown=unknown)

    def unknown_beyond(self, names: Sequence[str], rows: Mask | bool = True) -> Self:
        """With those of `names` that it lacks added, as unknown in those `rows` that are labelled."""
        rows, own = rows & ~self.unlabelled, set(map(key, self.names))
        added = [name for name in names if key(name) not in own] if rows.any() else []
        if not added:
            return self
        work = f"Marking the {len(added):,} labels that have no column as unknown in {len(self):,} rows"
        check_fits(_BYTES_A_MARK * int(rows.sum()) * len(added), work, "List each row's labels in one column instead.")
        marks = csr_array(rows[:, None]) @ csr_array(np.ones((1, len(added)), bool))
        return replace(self.aligned([*self.names, *added]), unknown=hstack([self.unknown, marks], format="csr"))

    def truth(self, names: Sequence[str]) -> tuple[Truth, tuple[str, ...]]:
        """Numbered by `names`, a model's labels, and then by the labels beyond those, which are returned too."""
        known = set(map(key, names))
        counts = zip(self.names, self.counts().tolist(), strict=True)
        beyond = tuple(name for name, count in counts if count and key(name) not in known)
        aligned = self.aligned([*names, *beyond])
        present, unknown = (
            LabelSets(
                np.repeat(np.arange(len(self)), np.diff(cells.indptr)),
                cells.indices.astype(np.int64),
                len(self),
            )
            for cells in (aligned.present, aligned.unknown)
        )
        return Truth(present, unknown, len(aligned.names)), beyond

    def to_rows(self) -> list[list[str]]:
        """A list of names a row. Rows with unknown marks are `PartialLabels`, so the marks survive."""
        rows = self._named(self.present)
        if self.unknown.nnz:
            for at, names in enumerate(self._named(self.unknown)):
                if names:
                    rows[at] = PartialLabels(rows[at], names)
        for at in np.flatnonzero(self.unlabelled).tolist():
            rows[at] = PartialLabels()
        return rows

    def _named(self, cells: csr_array) -> list[list[str]]:
        flat = np.array(self.names, object)[cells.indices].tolist()
        return [flat[start:stop] for start, stop in pairwise(cells.indptr.tolist())]


def _cells(rows: Sequence[Sequence[str]], columns: dict[str, int]) -> csr_array:
    starts = np.concatenate([[0], np.fromiter(map(len, rows), np.int64, len(rows)).cumsum()])
    labels = np.fromiter(map(columns.__getitem__, chain.from_iterable(rows)), np.int32, starts[-1])
    cells = csr_array((np.ones(len(labels), bool), labels, starts), shape=(len(rows), len(columns)))
    cells.sum_duplicates()
    return cells
