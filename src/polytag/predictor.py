"""A model and its decisions: the one path by which anything is predicted. It imports no scikit-learn."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polytag import store
from polytag.arrays import Array, Floats, expect, sigmoid
from polytag.decide.decisions import Decisions
from polytag.decide.heldout import HeldOut
from polytag.decide.rules import Rules
from polytag.errors import ModelFileError
from polytag.labels.names import Form
from polytag.labels.sets import LabelSets
from polytag.memory import check_fits
from polytag.models.base import BaseModel
from polytag.models.presets import preset
from polytag.scores import Scores
from polytag.texts import Texts, as_texts


@dataclass(frozen=True, eq=False)
class Record:
    """How a tagger was made, and how good it is expected to be."""

    version: str  # of polytag
    model: str
    settings: dict[str, Any]  # as the user gave them
    chosen: dict[str, Any]  # as training chose them
    seed: int
    min_count: int
    rules: Rules
    rows: int
    label_counts: tuple[int, ...]
    fingerprints: Array  # (distinct texts,) sorted hashes of the texts that it learnt from
    text_columns: tuple[str, ...] = ()
    label_columns: tuple[str, ...] = ()
    label_form: Form = "names"  # how `Tagger.fit` was given the labels, and so how it returns them
    estimate: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def check(self) -> None:
        expect(self.fingerprints, np.uint64, None)


class Prediction(NamedTuple):
    sets: LabelSets
    scores: Scores | None  # calibrated
    confidence: Floats | None  # (texts,)

    def calibrated(self) -> Scores:
        assert self.scores is not None
        return self.scores


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    labels: tuple[str, ...]
    model: BaseModel
    decisions: Decisions
    held_out: HeldOut
    record: Record

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Predictor":
        plain = store.read(Path(path))
        with store.refusing_nonsense(Path(path)):
            kind = preset(plain["record"]["model"]).model_class()
            predictor: Predictor = store.restored(cls, plain | {"model": store.restored(kind, plain["model"])})
            return predictor

    def save(self, path: str | os.PathLike[str]) -> None:
        store.write(Path(path), self)

    def check(self) -> None:
        widths = self.model.width, self.decisions.constraints.width, self.held_out.width
        if not self.labels or {*widths, len(self.record.label_counts)} != {len(self.labels)}:
            raise ModelFileError("its parts are for different labels")

    @cached_property
    def names(self) -> Array:
        return np.array(self.labels, object)

    def predict(self, texts: Any, jobs: int | None = None) -> list[list[str]]:
        """A list of labels for each text."""
        return [row for part in self.parts(as_texts(texts), jobs=jobs) for row in part.sets.named(self.names)]

    def predict_proba(self, texts: Any, jobs: int | None = None) -> Floats:
        """(texts, labels) calibrated probabilities, in the order of `labels`."""
        calibration, texts = self.decisions.calibration, as_texts(texts)
        size = 8 * len(texts) * len(self.labels)
        check_fits(size, "A probability for every text and label", "Ask for fewer texts at a time.")
        parts = self.model.each_batch(texts, lambda raw: sigmoid(calibration.apply(raw).to_dense()), jobs)
        return np.concatenate(list(parts))

    def run(self, texts: Texts, **options: Any) -> Prediction:
        """The `parts` joined."""
        sets, scores, confidence = zip(*self.parts(texts, **options), strict=True)
        return Prediction(
            LabelSets.stack(sets),
            None if scores[0] is None else Scores.stack(scores),
            None if confidence[0] is None else np.concatenate(confidence),
        )

    def parts(
        self,
        texts: Texts,
        scores: bool = False,
        confidence: bool = False,
        top: int | None = None,
        jobs: int | None = None,
    ) -> Iterator[Prediction]:
        """Predictions for one batch after another. `top` asks for that many labels, whatever the goal."""
        decisions = self.decisions

        def of_batch(raw: Scores) -> Prediction:
            calibrated = decisions.calibration.apply(raw)
            sets = decisions.choose(raw, calibrated) if top is None else decisions.top(calibrated, top)
            return Prediction(
                sets,
                calibrated if scores else None,
                decisions.confidence(calibrated, sets) if confidence else None,
            )

        return self.model.each_batch(texts, of_batch, jobs)
