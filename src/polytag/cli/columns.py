"""A prediction as the Arrow columns that `predict` adds to its input."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from polytag.data.arrays import numbers, strings, take
from polytag.predictor import Prediction


def added_columns(labels: Sequence[str], prediction: Prediction, review_below: float | None) -> dict[str, pa.Array]:
    sets, probabilities, confidence = prediction
    names = take(strings(labels), np.asarray(sets.labels, np.int64)).cast(pa.string())
    columns = {"predicted_labels": pa.ListArray.from_arrays(numbers(sets.starts().astype(np.int32)), names)}
    if confidence is not None:
        columns["confidence"] = numbers(confidence)
    if confidence is not None and review_below is not None:
        columns["needs_review"] = numbers((confidence < review_below).view(np.uint8)).cast(pa.bool_())
    if probabilities is not None:
        columns |= {f"score_{label}": numbers(values) for label, values in zip(labels, probabilities.T, strict=True)}
    return columns
