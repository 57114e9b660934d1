"""A prediction as the Arrow columns that `predict` adds to its input."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from polytag.arrays import sigmoid
from polytag.data.arrays import numbers, strings, take, to_json
from polytag.predictor import Prediction

SCORE_COLUMNS = 1000  # with more labels, one column holds each row's best
_BEST_SCORES = 20


def added_columns(labels: Sequence[str], prediction: Prediction, review_below: float | None) -> dict[str, pa.Array]:
    sets, scores, confidence = prediction
    names = take(strings(labels), np.asarray(sets.labels, np.int64)).cast(pa.string())
    columns = {"predicted_labels": pa.ListArray.from_arrays(numbers(sets.starts().astype(np.int32)), names)}
    if confidence is not None:
        columns["confidence"] = numbers(confidence)
    if confidence is not None and review_below is not None:
        columns["needs_review"] = numbers((confidence < review_below).view(np.uint8)).cast(pa.bool_())
    if scores is not None and scores.width <= SCORE_COLUMNS:
        by_label = zip(labels, sigmoid(scores.to_dense()).T, strict=True)
        columns |= {f"score_{label}": numbers(values) for label, values in by_label}
    elif scores is not None:
        columns["scores"] = strings([to_json(row) for row in scores.named(labels, _BEST_SCORES)])
    return columns


def name_lists(rows: Sequence[Sequence[str]]) -> pa.Array:
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return pa.ListArray.from_arrays(numbers(starts), strings([name for row in rows for name in row]).cast(pa.string()))
