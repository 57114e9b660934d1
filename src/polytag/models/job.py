"""What every model's trainer is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from polytag.arrays import Ints
from polytag.data.splits import Split
from polytag.labels.matrix import LabelMatrix
from polytag.models import Model
from polytag.scores import Role, Scores
from polytag.texts import Texts

FOLDS = 5

Progress = Callable[[str, int, int], None]  # a stage, the steps done, and the steps in all


@dataclass(frozen=True)
class Job:
    texts: Texts
    targets: LabelMatrix
    split: Split
    settings: Any
    seed: int
    jobs: int | None
    progress: Progress

    def rounds(self, one_round_from: int, enough: int) -> list[tuple[Ints, Ints]]:
        """The rows to learn from and the rows to score, for each round of cross-fitting.

        With `one_round_from` rows or more, a single round holds out about `enough`, from every fold.
        """
        folds, dev = self.split.folds(FOLDS), self.split.dev
        if len(folds) >= one_round_from:
            held = [dev | (self.split.position * 100 % 1 < enough / len(folds))]
        else:
            held = [folds == fold for fold in range(FOLDS)]
        # Dev rows teach no other round, so that nothing tuned has seen them.
        return [(np.flatnonzero(~rows & ~dev), np.flatnonzero(rows)) for rows in held if rows.any()]

    def roles(self) -> Ints:
        """(rows,) under cross-fitting. Only rows that tune may choose a setting."""
        if self.split.dev.any():
            return np.where(self.split.dev, Role.CHECK, Role.TUNE)
        return np.array([Role.TUNE, Role.TUNE, Role.SPARE, Role.SPARE, Role.CHECK])[self.split.folds(FOLDS)]

    def final_rows(self, refit: bool) -> Ints:
        return np.flatnonzero(~self.split.dev | refit)


class Trained(NamedTuple):
    model: Model
    held_rows: Ints  # rows scored by a model that had not learnt from them
    held_scores: Scores
    held_roles: Ints
    learnt_rows: Ints  # the rows that `model` learnt from
    chosen: dict[str, Any]  # the settings that training chose
    notes: tuple[str, ...] = ()
