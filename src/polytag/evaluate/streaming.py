"""Evaluating on any number of rows in bounded memory.

The metrics of predicted sets count every row. What needs the rows themselves uses a random sample of them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from polytag.evaluate.evaluation import Evaluation
from polytag.evaluate.metrics import Totals
from polytag.labels.matrix import LabelMatrix
from polytag.predictor import Predictor
from polytag.texts import joined
from polytag.training import Examples

_SAMPLE_ROWS = 100_000
_SAMPLE_CELLS = 20_000_000


def evaluate_chunks(
    predictor: Predictor, chunks: Iterable[tuple[Examples, bool]], jobs: int | None
) -> tuple[Evaluation, dict[str, Any]]:
    """The sample's evaluation, and the results. Each chunk comes with whether it has one column a label."""
    most, rng = min(_SAMPLE_ROWS, _SAMPLE_CELLS // predictor.model.candidates), np.random.default_rng(0)
    sample, draws, closed, totals, seen = None, np.zeros(0), np.zeros(0, bool), Totals(), 0
    for chunk, has_columns in chunks:
        chunk = chunk.take(~chunk.targets.unlabelled)
        draws = np.concatenate([draws, rng.random(len(chunk.texts))])
        if sample is None:
            sample = chunk
        else:
            targets = LabelMatrix.stack([sample.targets, chunk.targets], [closed, has_columns])
            sample = Examples(joined(sample.texts, chunk.texts), targets)
        closed = np.concatenate([closed, np.full(len(chunk.texts), has_columns)])
        if len(draws) > most:
            # The first time, the sample still has every row, and none of them has been counted.
            (texts, targets, _), rows = (chunk, has_columns) if totals.rows else (sample, bool(closed.all()))
            counted = Evaluation.of(predictor, texts, targets, rows, False, jobs, whole=not totals.rows)
            totals.add(counted.tally, counted.names)
            seen += counted.seen_in_training(predictor)
            kept = draws < np.partition(draws, most)[most]
            sample, draws, closed = sample.take(kept), draws[kept], closed[kept]
    assert sample is not None
    evaluation = Evaluation.of(predictor, sample.texts, sample.targets, bool(closed.all()), True, jobs)
    results = evaluation.to_json()
    return evaluation, _with_totals(results, totals, len(predictor.labels), seen) if totals.rows else results


def _with_totals(sampled: dict[str, Any], totals: Totals, own: int, seen: int) -> dict[str, Any]:
    tally = totals.tally()
    metrics, narrowing = tally.metrics(), np.sqrt(sampled["rows"] / totals.rows)
    unranked = {"auc": None, "average_precision": None}
    rows = tally.label_rows(totals.names)
    return sampled | metrics | {
        "rows": totals.rows,
        "sampled_rows": sampled["rows"],
        "intervals": {
            name: np.clip(metrics[name] + narrowing * (np.array(ends) - sampled[name]), 0, 1).tolist()
            for name, ends in sampled["intervals"].items()
        },
        "seen_in_training": seen,
        "unseen_labels": {name: rows[name]["support"] for name in totals.names[own:]},
        "per_label": {name: unranked | sampled["per_label"].get(name, {}) | row for name, row in rows.items()},
    }  # fmt: skip
