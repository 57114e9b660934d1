"""The encoder's logits and `fast`'s, mixed by weights that vary with how common a label is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from polytag import logistic
from polytag.arrays import Floats, Mask, expect
from polytag.scores import SHORTLIST, Scores

_FEATURES = 6
_EVEN = np.array([0.5, 0.5, 0, 0, 0, 0])
_PENALTIES = np.array([10.0, 10.0, 30.0, 30.0, 0.1, 3.0])  # toward an even mix, which few rows cannot overturn
_LIMIT = 15.0


@dataclass(frozen=True, eq=False)
class Blend:
    commonness: Floats  # (labels,) centred log frequency
    weights: Floats  # (_FEATURES,)

    @classmethod
    def fit(cls, encoder: Scores, fast: Scores, present: Mask, known: Mask, rates: Floats) -> Self:
        even = cls(np.log(rates) - np.average(np.log(rates), weights=rates), _EVEN)
        mixed = even.mix(encoder, fast).logits
        # Labels that both rank far down say little, and would be most of the cells.
        contends = mixed >= np.sort(mixed, 1)[:, -min(SHORTLIST, len(rates)), None]
        rows, labels = np.nonzero(known & contends)
        own, other = (logits[rows, labels] for logits in _inputs(encoder, fast))
        common = even.commonness[labels]
        features = np.column_stack([own, other, own * common, other * common, np.ones(len(rows)), common])
        cells = logistic.Cells.of(features, mixed[rows, labels], present[rows, labels])
        return replace(even, weights=_EVEN + logistic.fit(cells, _PENALTIES)[0])

    def check(self) -> None:
        expect(self.commonness, np.float64, None)
        expect(self.weights, np.float64, _FEATURES)

    def mix(self, encoder: Scores, fast: Scores) -> Scores:
        own, other = _inputs(encoder, fast)
        *_, intercept, slope = self.weights
        own_share, other_share = self.shares()
        return Scores.dense(
            own_share * own + other_share * other + intercept + slope * self.commonness, encoder.decoded
        )

    def shares(self) -> Floats:
        """(2, labels) the weights of the encoder and of `fast`. Neither is ever turned upside down."""
        shares: Floats = np.maximum(self.weights[:2, None] + self.weights[2:4, None] * self.commonness, 0)
        return shares


def _inputs(encoder: Scores, fast: Scores) -> tuple[Floats, Floats]:
    """Held-out scores of `fast` are shortlists, so beyond its shortlist every label gets the lowest score in it."""
    short = fast.shortlisted()
    floored = np.maximum(short.to_dense(), short.logits.min(1, keepdims=True))
    return np.clip(encoder.logits, -_LIMIT, _LIMIT), floored
