"""Metrics of predicted sets. Each is a function of sums over rows, so resampling only reweights the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from polytag.arrays import Array, Floats
from polytag.labels.names import key
from polytag.labels.sets import LabelSets
from polytag.labels.truth import Truth, ratio

_ROW_MEANS = ("samples_precision", "samples_recall", "samples_f1", "exact_match", "jaccard")
_PER_ROW = len(_ROW_MEANS) + 2
GOAL_METRICS = {
    "macro-f1": "macro_f1",
    "samples-f1": "samples_f1",
    "exact-match": "exact_match",
    "hamming": "hamming_loss",
}
METRICS = (
    *(f"{average}_{measure}" for average in ("micro", "macro") for measure in ("f1", "precision", "recall")),
    *_ROW_MEANS,
    "hamming_loss",
)


@dataclass(frozen=True, eq=False)
class Tally:
    """A row holds 1, its known cells and its per-text metrics; then hits, predictions and truths by label."""

    cells: csr_array  # (rows, _PER_ROW + 3 x labels)

    @classmethod
    def of(cls, truth: Truth, predicted: LabelSets) -> Self:
        found = truth.agreement(predicted)
        hits, guesses, true = found.by_row()
        rightly_empty = guesses + true == 0  # full marks: there was nothing to find
        per_row = np.column_stack(
            [
                np.ones(len(truth)),
                truth.width - truth.unknown.sizes(),
                ratio(hits, guesses) + rightly_empty,
                ratio(hits, true) + rightly_empty,
                ratio(2 * hits, guesses + true) + rightly_empty,
                found.exact(),
                ratio(hits, guesses + true - hits) + rightly_empty,
            ]
        )
        shape = len(truth), truth.width
        per_label = (csr_array((np.ones(len(sets.rows)), (sets.rows, sets.labels)), shape) for sets in found)
        return cls(hstack([csr_array(per_row), *per_label], format="csr"))

    @classmethod
    def mean(cls, tallies: Sequence[Self]) -> Self:
        """Of several runs on the same rows."""
        return cls(sum(tally.cells for tally in tallies) / len(tallies))

    def __len__(self) -> int:
        return int(self.cells.shape[0])

    def grouped(self, groups: Array) -> Self:
        """With the rows of each group summed, so that resampling keeps them together."""
        _, first, at = np.unique(groups, return_index=True, return_inverse=True)
        if len(first) == len(at):
            return self
        return type(self)(csr_array((np.ones(len(at)), (at, np.arange(len(at))))) @ self.cells)

    def metrics(self) -> dict[str, float]:
        return {name: float(value[0]) for name, value in metrics_of(self.cells.sum(0)[None]).items()}

    def per_label(self) -> dict[str, Floats]:
        return {name: values[0] for name, values in _per_label(self.cells.sum(0)[None]).items()}

    def label_rows(self, names: Sequence[str]) -> dict[str, dict[str, Any]]:
        counts = self.per_label()
        columns = {measure: counts[measure].tolist() for measure in ("precision", "recall", "f1")}
        columns |= {count: counts[count].round().astype(np.int64).tolist() for count in ("support", "predicted")}
        return {name: {part: values[at] for part, values in columns.items()} for at, name in enumerate(names)}


class Totals:
    """The sum of tallies that may each have labels that the others lack."""

    def __init__(self) -> None:
        self.names: list[str] = []
        self._places: dict[str, int] = {}
        self._of_rows, self._of_labels = np.zeros(_PER_ROW), np.zeros((3, 0))

    @property
    def rows(self) -> int:
        return int(self._of_rows[0])

    def add(self, tally: Tally, names: Sequence[str]) -> None:
        places = [self._places.setdefault(key(name), len(self._places)) for name in names]
        self.names += [name for name, place in zip(names, places, strict=True) if place >= len(self.names)]
        of_rows, of_labels = np.split(tally.cells.sum(0), [_PER_ROW])
        of_rows[1] -= of_rows[0] * len(names)  # known cells are put back once the labels are all in
        self._of_rows += of_rows
        self._of_labels = np.pad(self._of_labels, ((0, 0), (0, len(self.names) - self._of_labels.shape[1])))
        self._of_labels[:, places] += of_labels.reshape(3, -1)

    def tally(self) -> Tally:
        """With all the rows as one."""
        cells = np.concatenate([self._of_rows, self._of_labels.ravel()])
        cells[1] += self.rows * len(self.names)
        return Tally(csr_array(cells[None]))


def metrics_of(totals: Floats) -> dict[str, Floats]:
    """Each metric, for each row of `totals`: sums over a tally's rows. 0 / 0 is 0."""
    rows, known, *row_sums = totals[:, :_PER_ROW].T
    labels = _per_label(totals)
    hits, predicted, true = (labels[name].sum(1) for name in ("hits", "predicted", "support"))
    micro = _measures(hits, predicted, true)
    return {
        **{f"micro_{name}": value for name, value in micro.items()},
        **{f"macro_{name}": labels[name].mean(1) for name in micro},
        **{name: ratio(total, rows) for name, total in zip(_ROW_MEANS, row_sums, strict=True)},
        "hamming_loss": ratio(predicted + true - 2 * hits, known),
    }


def absent_labels(per_label: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """A sentence, if labels that no row has pull the macro averages down."""
    scores = [row["f1"] for row in per_label.values() if row["support"]]
    if len(scores) in (0, len(per_label)):
        return []
    return [
        f"No row here has {len(per_label) - len(scores):,} of the {len(per_label):,} labels, and macro-F1 counts each "
        f"as 0. Over the others it is {np.mean(scores):.3f}."
    ]


def improvement(metric: str, new: float, old: float) -> float:
    """Positive where `new` is the better."""
    return old - new if metric == "hamming_loss" else new - old


def _per_label(totals: Floats) -> dict[str, Floats]:
    hits, predicted, true = np.split(totals[:, _PER_ROW:], 3, axis=1)
    return _measures(hits, predicted, true) | {"support": true, "predicted": predicted, "hits": hits}


def _measures(hits: Floats, predicted: Floats, true: Floats) -> dict[str, Floats]:
    return {
        "f1": ratio(2 * hits, predicted + true),
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, true),
    }
