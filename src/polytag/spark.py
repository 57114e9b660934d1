"""Tagging a column of a Spark DataFrame with a saved model."""

import atexit
import os
import shutil
import tempfile
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from polytag import store
from polytag.added import added_columns
from polytag.data.vocabulary import PREDICTED
from polytag.errors import DataError
from polytag.extras import needing
from polytag.predictor import Predictor
from polytag.texts import as_texts

with needing("spark", "Tagging on Spark"):
    from pyspark import SparkFiles, TaskContext
    from pyspark.sql import DataFrame
    from pyspark.sql.functions import arrow_udf


def tag(frame: DataFrame, model: str | os.PathLike[str], column: str = "text", confidence: bool = False) -> DataFrame:
    """`frame` with `predicted_labels` added and, if asked for, `confidence`.

    `model` is a file on the driver. It is sent to each executor, where polytag must be installed too.
    """
    fields = {PREDICTED: "array<string>"} | ({"confidence": "double"} if confidence else {})
    if column not in frame.columns:
        raise DataError(f"There is no column {column!r}. Choose from: {', '.join(frame.columns)}.")
    if taken := fields.keys() & {name.lower() for name in frame.columns}:
        raise DataError(f"There is a column {min(taken)!r} already. Rename or drop it first.")
    Predictor.load(model)  # a bad file is refused here, not in every task
    name = _shipped(frame.sparkSession.sparkContext, Path(model), store.identity(Path(model)))

    def tagged(texts: pa.Array) -> pa.Array:
        predictor, task = _loaded(SparkFiles.get(name)), TaskContext.get()
        prediction = predictor.run(as_texts(texts), confidence=confidence, jobs=task.cpus() if task else 1)
        columns = added_columns(predictor.labels, prediction, None)
        return pa.StructArray.from_arrays(list(columns.values()), list(columns))

    kind = ", ".join(f"{field} {form}" for field, form in fields.items())
    result: Any = arrow_udf(tagged, kind)(frame[f"`{column.replace('`', '``')}`"].cast("string"))
    return frame.withColumns({field: result[field] for field in fields})


@cache
def _shipped(context: Any, model: Path, identity: str) -> str:
    """Spark knows a file by its name and reads it late, so it gets a copy that is named after its content."""
    copy = _folder() / f"{identity}.polytag"
    if not copy.exists():
        shutil.copyfile(model, copy)
    context.addFile(str(copy))
    return copy.name


@cache
def _folder() -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(), ignore_errors=True)
    return Path(folder)


@lru_cache(4)
def _loaded(path: str) -> Predictor:
    """Once for each worker process."""
    return Predictor.load(path)
