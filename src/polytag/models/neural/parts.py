"""What an encoder and a head must be. A researcher's own subclass these."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from polytag.arrays import Array, Ints
from polytag.models.neural.layers import max_over_tokens
from polytag.models.neural.readout import LabelSpace
from polytag.scores import Scores


class Encoded(NamedTuple):
    memories: Sequence[Tensor]  # each (batch, tokens, width), from the most local to the most global
    mask: Tensor  # (batch, tokens) true at real tokens
    pooled: Tensor | None = None  # (batch, width)
    finals: Sequence[Tensor] = ()  # (batch, width) for each layer: where a decoder starts from
    inputs: Tensor | None = None  # (batch, tokens, input_width) what the encoder read
    matches: Tensor | None = None  # (batch, tokens, width) each token as a summary of its own, for labels to match

    def summary(self) -> Tensor:
        """(batch, width): `pooled`, or else the mean of each memory's maximum over the tokens."""
        if self.pooled is not None:
            return self.pooled
        return torch.stack([max_over_tokens(memory, self.mask) for memory in self.memories]).mean(0)


class Targets(NamedTuple):
    present: Tensor  # (batch, labels) bool
    known: Tensor  # (batch, labels) bool


class Encoder(nn.Module):
    """Made as `Encoder(settings, input_width)`. `forward(inputs, mask)` gives `Encoded`."""

    reads: ClassVar[tuple[str, ...] | None] = None  # the settings that are its own; None accepts any
    width: int
    memories: int = 1
    gives_finals: bool = False

    def __init__(self, settings: Any, input_width: int) -> None:
        super().__init__()
        self.input_width = input_width

    @classmethod
    def check(cls, settings: Any) -> None:
        """Raises `SettingError` for settings that it cannot use."""


class Head(nn.Module):
    """Made as `Head(settings, encoder, labels)`. `forward(encoded)` gives a list of tensors: unless `loss` and
    `scores` are overridden, just the (batch, labels) logits."""

    reads: ClassVar[tuple[str, ...] | None] = None
    masks_unknown: ClassVar[bool] = True  # if not, rows with unknown labels are skipped

    def __init__(self, settings: Any, encoder: Encoder, labels: LabelSpace) -> None:
        super().__init__()
        self.labels = labels

    def loss(self, encoded: Encoded, targets: Targets) -> Tensor:
        """Summed over the batch."""
        return binary_loss(self(encoded)[0], *targets)

    def loss_terms(self, sizes: Ints) -> int:
        """What to divide the loss by, for rows with these numbers of labels."""
        return len(sizes)

    def scores(self, encoded: Encoded) -> Scores:
        return Scores.dense(to_numpy(self(encoded)[0]))

    def after_step(self) -> None:
        """Called after each update, with gradients off."""

    def after_training(self, batches: Any) -> None:
        """`batches` yields `Encoded` and `Targets` of held-out rows."""


def binary_loss(logits: Tensor, present: Tensor, known: Tensor) -> Tensor:
    logits = at_least_float(logits)
    return nn.functional.binary_cross_entropy_with_logits(
        logits, present.to(logits.dtype), known.to(logits.dtype), reduction="sum"
    )


def at_least_float(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def to_numpy(values: Tensor) -> Array:
    return np.asarray(at_least_float(values.detach()).cpu())
