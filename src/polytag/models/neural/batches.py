"""Batches of texts of similar length. A text is an array of token numbers."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from polytag.arrays import Ints, padded_rows
from polytag.labels.matrix import LabelMatrix
from polytag.models.neural.parts import Targets
from polytag.texts import lengths_of

_BUCKET_BATCHES = 32


def padded_length(length: int) -> int:
    """One of eight lengths in each doubling: CPU kernels are compiled and cached for each shape."""
    return length + -length % max(2, 1 << max(0, length.bit_length() - 4))


def padded(texts: Sequence[Ints], device: torch.device) -> tuple[Tensor, Tensor]:
    """(batch, tokens) token numbers, and the mask of real tokens."""
    tokens, mask = padded_rows(texts, padded_length(max(map(len, texts))))
    return torch.as_tensor(tokens, device=device), torch.as_tensor(mask, device=device)


def targets_of(targets: LabelMatrix, rows: Ints, device: torch.device) -> Targets:
    marks = targets.present[rows].toarray(), ~targets.unknown[rows].toarray()
    return Targets(*(torch.as_tensor(part, device=device) for part in marks))


def by_length(texts: Sequence[Ints], most_tokens: int, most_rows: int) -> Iterator[Ints]:
    lengths = lengths_of(texts)
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        count = min(max(1, most_tokens // lengths[waiting[0]]), most_rows)
        yield waiting[:count]
        waiting = waiting[count:]


def shuffled(lengths: Ints, size: int, rng: np.random.Generator) -> list[Ints]:
    """An epoch's batches. Lengths are sorted only within buckets, so that batches differ between epochs."""
    order, bucket = rng.permutation(len(lengths)), size * _BUCKET_BATCHES
    jittered = lengths[order] * rng.uniform(0.95, 1.05, len(order))
    order = order[np.lexsort((jittered, np.arange(len(order)) // bucket))]
    batches = np.split(order, range(size, len(order), size))
    return [batches[at] for at in rng.permutation(len(batches))]
