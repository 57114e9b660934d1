"""A predictor's results on labelled rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from polytag.arrays import sigmoid
from polytag.data.splits import fingerprints
from polytag.errors import DataError
from polytag.evaluate import ranking
from polytag.evaluate.intervals import intervals, paired
from polytag.evaluate.metrics import GOAL_METRICS, Tally
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.labels.sets import LabelSets
from polytag.labels.truth import Truth
from polytag.predictor import Prediction, Predictor
from polytag.texts import Texts, taken


@dataclass(frozen=True, eq=False)
class Evaluation:
    predictor: Predictor
    texts: Texts
    targets: LabelMatrix  # as given
    closed: bool
    truth: Truth
    names: tuple[str, ...]  # the model's labels, then the true ones that it has never seen
    prediction: Prediction

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        texts: Texts,
        targets: LabelMatrix,
        closed: bool,
        full: bool,
        jobs: int | None,
        whole: bool = True,
    ) -> Self:
        """`closed` says that a label which `targets` does not name is unknown, as with one column a label.
        `full` asks for probabilities and confidence too. A part, not `whole`, may lack the model's labels."""
        rows = np.flatnonzero(~targets.unlabelled)
        if not len(rows):
            raise DataError("No row has known labels, so there is nothing to evaluate. Give labelled rows.")
        given = targets.take(rows)
        targets = predictor.record.rules.cleaned(given)
        if whole and targets.present.nnz and not set(map(key, targets.names)) & set(map(key, predictor.labels)):
            raise DataError(
                f"None of these labels ({', '.join(targets.names[:5])}) is one of the model's "
                f"({', '.join(predictor.labels[:5])}). Check the model, --labels and --label-sep."
            )
        truth, unseen = (targets.unknown_beyond(predictor.labels) if closed else targets).truth(predictor.labels)
        texts = taken(texts, rows)
        prediction = predictor.run(texts, scores=full, confidence=full, jobs=jobs)
        return cls(predictor, texts, given, closed, truth, predictor.labels + unseen, prediction)

    @cached_property
    def tally(self) -> Tally:
        return self._tally(self.truth, self.prediction.sets)

    def _tally(self, truth: Truth, predicted: LabelSets) -> Tally:
        return Tally.of(truth, predicted).grouped(self._prints)

    def merit(self) -> float:
        """The goal's own metric, turned so that higher is better."""
        metric = GOAL_METRICS.get(self.predictor.decisions.goal.name, "micro_f1")
        value = self.tally.metrics()[metric]
        return 1 - value if metric == "hamming_loss" else value

    def seen_in_training(self, predictor: Predictor) -> int:
        return int(np.isin(self._prints, predictor.record.fingerprints).sum())

    @cached_property
    def _prints(self) -> Any:
        return fingerprints(self.texts)

    @cached_property
    def cells(self) -> ranking.Cells:
        scores = self.prediction.calibrated()
        return ranking.Cells.of(sigmoid(scores.logits), scores.cell_labels(), self.truth)

    def to_json(self) -> dict[str, Any]:
        sets, _, confidence = self.prediction
        assert confidence is not None
        own, cells = len(self.predictor.labels), self.cells
        ranked, areas = ranking.ranking(cells)
        right, counted = self.truth.agreement(sets).exact(), self.tally.label_rows(self.names)
        per_label = {name: row | area for (name, row), area in zip(counted.items(), areas, strict=True)}
        return {
            "rows": len(self.truth),
            **self.tally.metrics(),
            **ranked,
            "calibration_error": ranking.calibration_error(cells.chances[cells.known], cells.present[cells.known]),
            "confidence_error": ranking.calibration_error(confidence, right, floor=-1),
            "unattended": ranking.unattended(confidence, right),
            "intervals": intervals(self.tally),
            "seen_in_training": self.seen_in_training(self.predictor),
            "unseen_labels": {name: per_label[name]["support"] for name in self.names[own:]},
            **self.predictor.model.diagnostics(self.texts, self.truth),
            "per_label": per_label,
        }

    def against(self, other: Predictor, jobs: int | None) -> dict[str, Any]:
        """Another model on the same rows. Both models' `rename` and `ignore` apply to the truth and to both."""

        def cleaned(labels: LabelMatrix) -> LabelMatrix:
            return self.predictor.record.rules.cleaned(other.record.rules.cleaned(labels))

        names = cleaned(LabelMatrix.from_rows([self.predictor.labels, other.labels])).names
        targets = cleaned(self.targets)
        truth, _ = (targets.unknown_beyond(names) if self.closed else targets).truth(names)
        new, old = (
            self._tally(truth, cleaned(LabelMatrix.from_rows(predicted)).truth(names)[0].present)
            for predicted in (self.prediction.sets.named(self.predictor.names), other.predict(self.texts, jobs))
        )
        baseline = old.metrics()
        return {
            "seen_in_training": self.seen_in_training(other),
            "metrics": {name: {"other": baseline[name]} | test for name, test in paired(new, old).items()},
        }

    def floor(self) -> Tally:
        """The results of predicting nothing."""
        return self._tally(self.truth, LabelSets.from_mask(np.zeros((len(self.truth), 0), bool)))
