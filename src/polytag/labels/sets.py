"""Predicted label sets: the lightest sparse form, with no SciPy, so that prediction starts quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from polytag.arrays import Array, Ints, Mask, expect, places_in


@dataclass(frozen=True, eq=False)
class LabelSets:
    rows: Ints  # (cells,) ascending
    labels: Ints  # (cells,)
    count: int  # how many rows, the empty ones included

    def check(self) -> None:
        expect(self.rows, np.int64, None, below=self.count)
        expect(self.labels, np.int64, len(self.rows))

    @classmethod
    def from_mask(cls, chosen: Mask, labels: Ints | None = None) -> Self:
        """`chosen` is (rows, candidates); `labels` names the candidates, for each row or once for all."""
        rows, places = np.divmod(np.flatnonzero(chosen), max(1, chosen.shape[1]))
        return cls(rows, places if labels is None else labels[rows % len(labels), places], len(chosen))

    @classmethod
    def stack(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        firsts = np.cumsum([0, *(part.count for part in parts)])
        none = np.zeros(0, np.int64)
        rows = np.concatenate([none, *(part.rows + first for part, first in zip(parts, firsts, strict=False))])
        return cls(rows, np.concatenate([none, *(part.labels for part in parts)]), int(firsts[-1]))

    def sizes(self) -> Ints:
        return np.bincount(self.rows, minlength=self.count)

    def starts(self) -> Ints:
        """(rows + 1,) where each row's cells begin."""
        return self.rows.searchsorted(np.arange(self.count + 1))

    def take(self, rows: Ints) -> Self:
        """`rows` must be ascending."""
        number = np.full(self.count, -1)
        number[rows] = np.arange(len(rows))
        kept = number[self.rows] >= 0
        return type(self)(number[self.rows[kept]], self.labels[kept], len(rows))

    def where(self, kept: Mask) -> Self:
        """Only the cells marked in `kept`."""
        return type(self)(self.rows[kept], self.labels[kept], self.count)

    def with_rows(self, rows: Ints, others: Self) -> Self:
        """These sets, with `rows` replaced by `others`."""
        kept = ~np.isin(self.rows, rows)
        merged = np.concatenate([self.rows[kept], rows[others.rows]])
        order = np.argsort(merged, kind="stable")
        return type(self)(merged[order], np.concatenate([self.labels[kept], others.labels])[order], self.count)

    def holds(self, rows: Ints, labels: Ints) -> Mask:
        """Whether each of `labels` is in the set of its row. The two arrays broadcast."""
        asked = rows.astype(np.int64) << 32 | labels
        if not len(self.rows):
            return np.zeros(asked.shape, bool)
        cells = np.sort(self.rows << 32 | self.labels)
        found: Mask = cells.take(cells.searchsorted(asked), mode="clip") == asked
        return found

    def at(self, labels: Ints) -> Mask:
        """(rows, candidates) whether each row's set holds each of its ascending candidates."""
        places, held = (
            places_in(labels, self.rows % max(1, len(labels)), self.labels),
            np.zeros((self.count, labels.shape[1]), bool),
        )
        held[self.rows[places >= 0], places[places >= 0]] = True
        return held

    def to_mask(self, width: int) -> Mask:
        mask = np.zeros((self.count, width), bool)
        mask[self.rows, self.labels] = True
        return mask

    def named(self, names: Array) -> list[list[Any]]:
        """`names` is an object array."""
        flat = names[self.labels].tolist()
        return [flat[start:stop] for start, stop in pairwise(self.starts().tolist())]
