"""Several models, trained and tested on one split."""

import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from polytag.data.splits import Split, fingerprints, newest
from polytag.errors import DataError
from polytag.evaluate.evaluation import Evaluation
from polytag.evaluate.intervals import intervals, paired
from polytag.evaluate.metrics import GOAL_METRICS, Tally, improvement
from polytag.models.job import Progress
from polytag.training import Examples, Plan, train

FLOOR = "predict nothing"
_TEST_SHARE = 0.2


class _Run(NamedTuple):
    tally: Tally
    train_seconds: float = 0.0
    texts_per_second: float | None = None
    model_bytes: int = 0


def hold_out_test(examples: Examples, seed: int) -> tuple[Examples, Examples]:
    """Training rows and test rows: the newest where there are dates, else a stratified sample."""
    examples = examples.take(~examples.targets.unlabelled)
    if examples.dates is not None:
        testing = newest(examples.dates)
    else:
        testing = Split.make(fingerprints(examples.texts), examples.targets, seed).position >= 1 - _TEST_SHARE
    if not testing.any():
        raise DataError("These rows cannot be split into training and test rows. Give --test.")
    return examples.take(~testing), examples.take(testing)


def compare(
    plans: Mapping[str, Plan],
    examples: Examples,
    dev: Examples | None,
    test: Examples,
    seeds: int,
    progress: Progress,
) -> dict[str, Any]:
    """Best first, by the goal's metric. With several seeds, rows' results are averaged over them."""
    runs: dict[str, list[_Run]] = {}
    for name, plan in plans.items():
        for seed in range(plan.seed, plan.seed + seeds):
            title = f"{name}, seed {seed}" if seeds > 1 else name
            run, evaluation = _run(replace(plan, seed=seed), examples, dev, test, title, progress)
            runs.setdefault(name, []).append(run)
    runs[FLOOR] = [_Run(evaluation.floor())]
    metric = GOAL_METRICS.get(plan.goal.name, "micro_f1")
    tallies = {name: Tally.mean([run.tally for run in made]) for name, made in runs.items()}
    ranked = sorted(tallies, key=lambda name: improvement(metric, 0, tallies[name].metrics()[metric]))
    return {
        "metric": metric,
        "test_rows": len(evaluation.truth),
        "seen_in_training": evaluation.seen_in_training(evaluation.predictor),
        "seeds": seeds,
        "leader": ranked[0],
        "models": [
            {
                "model": name,
                **tallies[name].metrics(),
                "intervals": intervals(tallies[name]),
                "by_seed": [run.tally.metrics()[metric] for run in runs[name]],
                "against_leader": None if name == ranked[0] else paired(tallies[name], tallies[ranked[0]])[metric],
                **{cost: _median([getattr(run, cost) for run in runs[name]]) for cost in _Run._fields[1:]},
            }
            for name in ranked
        ],
    }


def _run(
    plan: Plan, examples: Examples, dev: Examples | None, test: Examples, title: str, progress: Progress
) -> tuple[_Run, Evaluation]:
    start = time.perf_counter()
    predictor = train(examples, plan, dev, lambda stage, done, total: progress(f"{title}: {stage}", done, total))
    train_seconds = time.perf_counter() - start
    evaluation = Evaluation.of(predictor, test.texts, test.targets, False, False, plan.jobs)
    start = time.perf_counter()  # a second time, when its code has been loaded
    predictor.predict(test.texts, plan.jobs)
    rate = len(test.texts) / (time.perf_counter() - start)
    with tempfile.TemporaryDirectory() as folder:
        predictor.save(path := Path(folder, "model"))
        return _Run(evaluation.tally, train_seconds, rate, path.stat().st_size), evaluation


def _median(values: list[Any]) -> float | None:
    return None if values[0] is None else float(np.median(values))
