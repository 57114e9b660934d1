"""Short names for the array types that pass between stages, and the check that guards kernels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polytag.errors import ModelFileError

Array = NDArray[Any]
Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def expect(array: Array, dtype: type, *shape: int | None, below: int | None = None) -> None:
    """Kernels do not check bounds, so every array that can come from a model file is checked here first.

    `None` in `shape` allows any length; `below` bounds an array of indices.
    """
    fits = array.dtype == dtype and array.ndim == len(shape)
    fits = fits and all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=True))
    if not fits or (below is not None and array.size and not 0 <= array.min() <= array.max() < below):
        raise ModelFileError("its arrays do not fit together")


def sigmoid(logits: Floats | np.floating[Any]) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.maximum(logits, -80)))
    return probabilities


def logit(probabilities: Any) -> Floats:
    inside = np.clip(np.asarray(probabilities, np.float64), 1e-15, 1 - 1e-15)
    logits: Floats = np.log(inside / (1 - inside))
    return logits


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def places_in(candidates: Ints, rows: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` is in its row of ascending `candidates`, or -1. `rows` and `wanted` broadcast."""
    cells, asked = (
        (np.arange(len(candidates))[:, None] << 32 | candidates).ravel(),
        (rows.astype(np.int64) << 32) + wanted,
    )
    found = cells.searchsorted(asked)
    return np.where(cells.take(found, mode="clip") == asked, found - rows * candidates.shape[1], -1)


def padded_rows(rows: Sequence[Ints], length: int) -> tuple[Ints, Mask]:
    """(rows, length) with zeros after each row's own values, and the mask of those."""
    mask = np.arange(length) < np.array([len(row) for row in rows])[:, None]
    values = np.zeros(mask.shape, np.int64)
    values[mask] = np.concatenate(rows)
    return values, mask


def as_list(column: Any) -> list[Any]:
    """Python values, from Arrow, pandas, Polars, NumPy or any iterable."""
    for method in ("to_pylist", "to_list", "tolist"):
        if hasattr(column, method):
            return list(getattr(column, method)())
    return column if isinstance(column, list) else list(column)


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and value != value) or type(value).__name__ == "NAType"
