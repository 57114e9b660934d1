"""Training `fast`: choose C on one fold, score every fold from the others, then fit all the rows."""

from dataclasses import dataclass

import numpy as np

from polytag.arrays import Floats, Ints, Mask, aligned_zeros
from polytag.kernels import in_threads
from polytag.labels.truth import average_precision
from polytag.models.job import Job, Rounds, Trained
from polytag.models.sparse import train_indexed
from polytag.models.sparse.dense import DenseModel, padded
from polytag.models.sparse.features import build_features
from polytag.models.sparse.lanes import LANES
from polytag.models.sparse.solver import MARGIN_TO_LOGIT, Block, block_cells, solve
from polytag.scores import Role, Scores
from polytag.settings import between
from polytag.texts import joined

_C_LADDER = (0.02, 0.05, 0.12, 0.3, 0.75, 2.0, 5.0)
_FIRST_RUNGS = (2, 3)
_TRIAL_CELLS = 40_000_000  # of the feature matrix, over all the blocks and folds on which one C is tried
_TRIAL_ROWS = 3000  # enough to judge C by
_FEWEST_TRIAL_ROWS = 30
_SMALL_DATA_C = 2.0
_ONE_ROUND_ROWS = 100_000
_ENOUGH_ROWS = 25_000
_MOST_WEIGHTS = 2**30  # two gigabytes
_FEWEST_FEATURES = 50_000
_MANY_LABELS = 1000


@dataclass(frozen=True)
class Settings:
    c: float | None = between(1e-4, 1e4, None)
    passes: int = between(1, 1000, 30)
    min_texts: int = between(1, 10**6, 2)
    refit: bool = True
    index: bool | None = None
    beam: int = between(5, 256, 12)


class Problem:
    """The feature matrix and the labels, ready to be solved one block of labels at a time."""

    def __init__(self, job: Job) -> None:
        texts, targets, settings, jobs, meanings = job.texts, job.targets, job.settings, job.jobs, job.meanings
        self.settings, self.seed, self.jobs = settings, job.seed, jobs
        self.rows, self.width = len(texts), padded(len(targets.names))
        by_frequency = np.argsort(-targets.counts(), kind="stable")
        self.columns = np.argsort(by_frequency).astype(np.int32)
        self.blocks = range(0, self.width, LANES)
        self._present = targets.present.tocsc()[:, by_frequency]
        self._unknown = targets.unknown.tocsc()[:, by_frequency]
        # A label's name is one more example of it, and says nothing of the others. Rare labels gain most.
        names = [meanings[label] for label in by_frequency]
        self._named = np.array([any(map(str.isalpha, name)) for name in names])
        most_features = max(_MOST_WEIGHTS // self.width, _FEWEST_FEATURES)
        self.features = build_features(joined(texts, names), settings.min_texts, most_features, jobs)

    def signs(self, first: int) -> Floats:
        """(texts + names, LANES) for the block that starts at column `first`: 1, -1, or 0 for unknown."""
        signs, lanes = aligned_zeros((self.rows + len(self._named), LANES)), np.arange(len(self._named) - first)[:LANES]
        signs[: self.rows, : len(lanes)], signs[self.rows + first + lanes, lanes] = -1, 1
        signs[block_cells(self._present, first)], signs[block_cells(self._unknown, first)] = 1, 0
        return signs

    def solve(self, first: int, rows: Ints, c: float) -> Block:
        names = self.rows + first + np.flatnonzero(self._named[first : first + LANES])
        which = np.concatenate([rows, names])
        masked, size = self._unknown.nnz > 0, len(self.features.keys)
        block = solve(self.features.texts, which, self.signs(first), masked, size, c, self.settings.passes, self.seed)
        for part in block:
            part *= MARGIN_TO_LOGIT
        return block

    def margins(self, first: int, learn: Ints, held: Ints, c: float) -> Floats:
        """(held, LANES) from a block that learnt from other rows."""
        margins = np.empty((len(held), LANES), np.float32)
        self.solve(first, learn, c).score(self.features.texts, held, margins)
        return margins

    def fit(self, rows: Ints, c: float) -> DenseModel:
        features = np.arange(len(self.features.keys))
        weights = aligned_zeros((len(features), self.width), np.uint16)

        def fit_block(first: int) -> Floats:
            block = self.solve(first, rows, c)
            block.score(self.features.parts, features, weights, first, biased=False)
            return block.bias

        bias = np.concatenate(list(in_threads(fit_block, self.blocks, self.jobs)))
        return DenseModel(self.features.keys, weights, bias, self.columns)


def memory(job: Job) -> float:
    """Bytes, at least: the feature matrix, the held-out scores and any dense weights."""
    weights = 0 if _indexed(job) else 2 * len(job.targets.names) * min(_FEWEST_FEATURES, job.characters / 50)
    return 8 * job.characters + 300 * len(job.texts) + weights


def _indexed(job: Job) -> bool:
    return len(job.targets.names) > _MANY_LABELS if job.settings.index is None else bool(job.settings.index)


def train(job: Job) -> Trained:
    if _indexed(job):
        return train_indexed.train(job)
    settings: Settings = job.settings
    job.progress("Finding n-grams", 0, 1)
    problem = Problem(job)
    rounds = job.rounds(_ONE_ROUND_ROWS, _ENOUGH_ROWS)
    job.progress("Choosing the regularisation", 0, 1)
    roles = job.roles()
    trials = _Trials(problem, rounds, roles == Role.TUNE)
    c = settings.c or trials.best_c()

    def fit(rows: Ints, stage: str) -> DenseModel:
        job.progress(stage, 0, 1)
        return problem.fit(rows, c)

    def margins(task: tuple[int, int]) -> Floats:
        at, first = task
        return trials.done[c, at, first] if (c, at, first) in trials.done else problem.margins(first, *rounds[at], c)

    rows = job.final_rows(rounds[-1][0])
    if rows is rounds[-1][0]:
        return job.cross_fitted(rounds, fit, {"c": c})
    # Where no round's model is kept, none need be built: each block scores the rows by itself.
    tasks = [(at, first) for at in range(len(rounds)) for first in problem.blocks]
    blocks, parts = [], []
    for done, block in enumerate(in_threads(margins, tasks, job.jobs), 1):
        job.progress("Scoring held-out rows", done, len(tasks))
        blocks.append(block)
        if len(blocks) == len(problem.blocks):
            parts.append(Scores.dense(np.hstack(blocks).take(problem.columns, axis=1)).shortlisted())
            blocks.clear()
    held = np.concatenate([held for _, held in rounds])
    return Trained(fit(rows, "Training on all rows"), held, Scores.stack(parts), roles[held], rows, {"c": c})


class _Trials:
    """Tries values of C on as few folds and blocks as can tell them apart."""

    def __init__(self, problem: Problem, rounds: Rounds, choosers: Mask) -> None:
        self._problem, self._rounds = problem, rounds
        self.done: dict[tuple[float, int, int], Floats] = {}  # margins, by C, round and block
        self.judged = np.zeros(problem.rows, bool)
        folds = []
        for at, (_, held) in enumerate(rounds):
            if choosers[held].any() and self.judged.sum() < _TRIAL_ROWS:
                self.judged[held] = choosers[held]
                folds.append(at)
        cells = len(problem.features.texts.columns) * max(1, len(folds))
        blocks = problem.blocks[: min(max(1, _TRIAL_CELLS // max(1, cells)), max(2, len(problem.blocks) // 4))]
        self._tasks = [(at, first) for at in folds for first in blocks]

    def best_c(self) -> float:
        """Starts in the middle of the ladder, and climbs the way that improves until it stops improving."""
        if self.judged.sum() < _FEWEST_TRIAL_ROWS:
            return _SMALL_DATA_C
        merits: dict[int, float] = {}
        untried = list(_FIRST_RUNGS)
        while untried:
            tasks = [(_C_LADDER[rung], *task) for rung in untried for task in self._tasks]
            self.done.update(zip(tasks, in_threads(self._margins, tasks, self._problem.jobs), strict=True))
            merits.update((rung, self._merit(_C_LADDER[rung])) for rung in untried)
            best = max(merits, key=merits.__getitem__)
            untried = [rung for rung in (best - 1, best + 1) if 0 <= rung < len(_C_LADDER) and rung not in merits]
        return _C_LADDER[best]

    def _margins(self, task: tuple[float, int, int]) -> Floats:
        c, at, first = task
        return self._problem.margins(first, *self._rounds[at], c)

    def _merit(self, c: float) -> float:
        """Average precision over all cells: like the best micro-F1, but less noisy."""
        margins, signs = [], []
        for at, first in self._tasks:
            held = self._rounds[at][1]
            margins.append(self.done[c, at, first][self.judged[held]])
            signs.append(self._problem.signs(first)[held[self.judged[held]]])
        margin, sign = np.concatenate(margins), np.concatenate(signs)
        return average_precision(margin[sign > 0], margin[sign < 0])
