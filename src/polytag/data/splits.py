"""Which rows are held out: seeded, stratified, and with every copy of a text on the same side."""

from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np

from polytag.arrays import Array, Floats, Ints, Mask
from polytag.labels.matrix import LabelMatrix
from polytag.texts import Texts, folded

_GOLDEN_RATIO = (5**0.5 - 1) / 2
_HASHED_AT_ONCE = 4096
_NEWEST_SHARE = 0.2
_MOST_NEWEST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Split:
    """Each row has a position from 0 to 1, such that the rows in any range are a stratified sample."""

    position: Floats  # (rows,)
    dev: Mask  # (rows,) the rows that the user set aside, or the newest; all false if there are none

    @classmethod
    def make(cls, prints: Array, targets: LabelMatrix, seed: int, dev: Mask | None = None) -> Self:
        """A dev row whose text is also a training row's joins the training rows, as it can test nothing."""
        dev = np.zeros(len(prints), bool) if dev is None else dev & ~np.isin(prints, prints[~dev])
        rng = np.random.default_rng(seed)
        rarest, position = _rarest_labels(targets), np.empty(len(prints))
        for side in (dev, ~dev):
            _, first, group = np.unique(prints[side], return_index=True, return_inverse=True)
            by_stratum = np.lexsort((rng.random(len(first)), rarest[side][first]))
            # Consecutive multiples of the golden ratio spread evenly, so every stratum does.
            dealt = by_stratum[np.argsort((rng.random() + np.arange(len(first)) * _GOLDEN_RATIO) % 1)]
            position[side] = np.linspace(0, 1 - 1e-9, len(first))[np.argsort(dealt)][group]
        return cls(position, dev)

    def folds(self, count: int) -> Ints:
        """(rows,) each row's fold. The dev rows, if there are any, are the last."""
        has_dev = self.dev.any()
        return np.where(self.dev, count - 1, (self.position * (count - has_dev)).astype(np.int64))

    def rounds(self, count: int) -> list[tuple[Ints, Ints]]:
        """For each fold, the other rows and its own."""
        folds = self.folds(count)
        return [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in np.unique(folds)]


def newest(dates: Floats) -> Mask:
    """The newest rows. Rows of the same date stay together."""
    wanted = max(1, min(round(len(dates) * _NEWEST_SHARE), _MOST_NEWEST_ROWS))
    cutoff = np.sort(dates)[-wanted]
    sides = [side for side in (dates >= cutoff, dates > cutoff) if side.any() and not side.all()]
    return min(sides, key=lambda side: abs(int(side.sum()) - wanted), default=np.zeros(len(dates), bool))


def fingerprints(texts: Texts) -> Array:
    """(rows,) 64-bit hashes, equal for texts that differ only in case or spacing."""
    digests = bytearray()
    for first in range(0, len(texts), _HASHED_AT_ONCE):
        some = folded(texts[first : first + _HASHED_AT_ONCE])
        digests += b"".join(blake2b(text.translate(None, b" \t\r\n").lower(), digest_size=8).digest() for text in some)
    return np.frombuffer(digests, "<u8")


def first_copies(prints: Array) -> Mask:
    """(rows,) true at the first row of each text."""
    first = np.zeros(len(prints), bool)
    first[np.unique(prints, return_index=True)[1]] = True
    return first


def _rarest_labels(targets: LabelMatrix) -> Ints:
    """(rows,) the rank by frequency of each row's rarest label, from 1; 0 for a row with none."""
    rank = np.argsort(np.argsort(-targets.counts(), kind="stable")) + 1
    rarest = np.zeros(len(targets), np.int64)
    np.maximum.at(rarest, np.repeat(np.arange(len(targets)), targets.sizes()), rank[targets.present.indices])
    return rarest
