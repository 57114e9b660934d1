"""Held-out rows during training: which epoch to keep, and what a head tunes afterwards."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from polytag.arrays import Ints
from polytag.labels.matrix import LabelMatrix
from polytag.labels.truth import average_precision
from polytag.models.neural.batches import targets_of
from polytag.models.neural.network import Network

_MOST_ROWS = 2000
_FEWEST_ROWS = 20


def judge_on(texts: Sequence[Ints], targets: LabelMatrix, measure: str) -> Callable[[Network], float] | None:
    """None if the rows are too few to tell epochs apart."""
    if len(texts) < _FEWEST_ROWS or not targets.present.nnz:
        return None
    rows = np.random.default_rng(0).permutation(len(texts))[:_MOST_ROWS]
    texts, present, known = (
        [texts[row] for row in rows],
        targets.present[rows].toarray(),
        ~targets.unknown[rows].toarray(),
    )

    def merit(network: Network) -> float:
        scores = network.score(texts)
        if measure == "micro-f1":
            chosen = scores.native() & known
            return float(2 * (chosen & present).sum() / max(1, chosen.sum() + present.sum()))
        return average_precision(scores.logits[present], scores.logits[known & ~present])

    return merit


@torch.no_grad()
def finish_head(network: Network, texts: Sequence[Ints], targets: LabelMatrix) -> None:
    batches = ((encoded, targets_of(targets, rows, network.device)) for rows, encoded in network.encoded_batches(texts))
    network.head.after_training(batches)
