"""What every model's trainer is given, and what it gives back."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polytag.arrays import Ints
from polytag.data.splits import Split
from polytag.errors import DataError, SettingError
from polytag.files import check_output
from polytag.labels.matrix import LabelMatrix
from polytag.labels.names import key
from polytag.models.base import BaseModel
from polytag.scores import Role, Scores
from polytag.texts import Texts, lengths_of, taken

FOLDS = 5
FEW_FOLDS = 3  # where each fit is dear
_HELD_SHARE = 0.15
_MOST_HELD_ROWS = 6000
_NEARLY_ALL = 0.94

Progress = Callable[[str, int, int], None]  # a stage, the steps done, and the steps in all

Rounds = list[tuple[Ints, Ints]]  # of cross-fitting: the rows to learn from, and the rows to score


class Checkpoint(NamedTuple):
    """Where a long training keeps its state."""

    path: Path
    resume: bool

    def check(self) -> None:
        """Before training starts."""
        check_output(self.path)
        if self.path.exists() and not self.resume:
            raise SettingError(f"{self.path} holds an unfinished training. Add --resume, or delete it to start afresh.")

    def discard(self) -> None:
        """Once the result is safe."""
        self.path.unlink(missing_ok=True)


@dataclass(frozen=True)
class Job:
    texts: Texts
    targets: LabelMatrix
    split: Split
    settings: Any
    seed: int
    jobs: int | None
    progress: Progress
    checkpoint: Checkpoint | None = None
    descriptions: Mapping[str, str] = field(default_factory=dict)  # by the label's key
    scores_only: bool = False  # every row is to be held out in turn, and the model will not be kept

    @property
    def meanings(self) -> list[str]:
        """Each label in words: its name, and its description if it has one."""
        return [
            ": ".join(filter(None, [re.sub("[_-]", " ", name), self.descriptions.get(key(name))]))
            for name in self.targets.names
        ]

    @cached_property
    def characters(self) -> int:
        return int(lengths_of(self.texts).sum())

    def rounds(self, one_round_from: int, enough: int) -> Rounds:
        """With `one_round_from` rows or more, a single round holds out about `enough`, from every fold."""
        folds, dev = self.split.folds(FOLDS), self.split.dev
        if len(folds) < one_round_from:
            held = [folds == fold for fold in range(FOLDS)]
        elif self.scores_only:
            return self.split.rounds(FEW_FOLDS)
        else:
            held = [dev | (self.split.position * 100 % 1 < enough / len(folds))]
        # Dev rows teach no other round, so that nothing tuned has seen them.
        return [(np.flatnonzero(~rows & ~dev), np.flatnonzero(rows)) for rows in held if rows.any()]

    def roles(self) -> Ints:
        """(rows,) under cross-fitting. Only rows that tune may choose a setting."""
        if self.split.dev.any():
            return np.where(self.split.dev, Role.CHECK, Role.TUNE)
        return np.array([Role.TUNE, Role.TUNE, Role.SPARE, Role.SPARE, Role.CHECK])[self.split.folds(FOLDS)]

    def holdout(self) -> tuple[Ints, Ints, Ints]:
        """Where fitting twice is too dear: the rows to learn from, the rows to score, and the roles of those."""
        position, held, share = self.split.position, self.split.dev, 1.0
        if not held.any():
            share = min(_HELD_SHARE, _MOST_HELD_ROWS / len(position))
            held = position < share
        return np.flatnonzero(~held), np.flatnonzero(held), Role.by_position(position[held] / share)

    def learnable(self, rows: Ints, masks_unknown: bool) -> tuple[Ints, list[str]]:
        """Those of `rows` that a model can learn from, and a note if that is not all."""
        usable = rows if masks_unknown else rows[np.diff(self.targets.unknown.indptr)[rows] == 0]
        if not len(usable):
            raise DataError("Every row has unknown labels, which this model cannot mask. Use another, such as fast.")
        note = (
            f"This model cannot mask unknown labels, so it skipped the {len(rows) - len(usable):,} rows that have any."
        )
        return usable, [note] * (len(usable) < len(rows))

    def cross_fitted(self, rounds: Rounds, fit: Callable[[Ints, str], BaseModel], chosen: dict[str, Any]) -> "Trained":
        """`fit` takes rows, and a name for the stage."""
        parts = []
        for at, (learn, held) in enumerate(rounds, 1):
            model = fit(learn, f"Training, round {at} of {len(rounds)}")
            parts.append(model.shortlists(taken(self.texts, held), self.jobs))
        if (rows := self.final_rows(learn)) is not learn:
            del model
            model = fit(rows, "Training on all rows")
        held = np.concatenate([held for _, held in rounds])
        return Trained(model, held, Scores.stack(parts), self.roles()[held], rows, chosen)

    def final_rows(self, last: Ints) -> Ints:
        """For the saved model: `last`, the last round's, if another fit would add few rows and no label."""
        with_dev = self.settings.refit and self.split.dev.any()
        rows = np.flatnonzero(~self.split.dev | with_dev)
        if self.scores_only:
            return last
        if with_dev or len(last) <= _NEARLY_ALL * len(rows):
            return rows
        seen, all_seen = (np.count_nonzero(self.targets.take(some).counts()) for some in (last, rows))
        return last if seen == all_seen else rows


class Trained(NamedTuple):
    model: BaseModel
    held_rows: Ints  # rows scored by a model that had not learnt from them
    held_scores: Scores
    held_roles: Ints
    learnt_rows: Ints  # the rows that `model` learnt from
    chosen: dict[str, Any]  # the settings that training chose
    notes: tuple[str, ...] = ()
