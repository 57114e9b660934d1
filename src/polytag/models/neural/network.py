"""An embedding, an encoder and a head, joined."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from polytag.arrays import Ints
from polytag.models.neural.batches import by_length, padded
from polytag.models.neural.layers import Dropout
from polytag.models.neural.parts import Encoded, Encoder, Head, Targets
from polytag.models.neural.readout import LabelSpace
from polytag.models.neural.registry import ENCODERS, HEADS
from polytag.models.neural.settings import Settings
from polytag.scores import Scores

_TOKENS_AT_ONCE = {"cpu": 4096}
_GPU_TOKENS_AT_ONCE = 32_768
_CELLS_AT_ONCE = 1 << 18  # texts x labels, which a beam multiplies


class WordEmbedding(nn.Module):
    def __init__(self, vectors: Tensor, frozen: bool, dropout: float) -> None:
        super().__init__()
        self.vectors, self.dropout = nn.Parameter(vectors, requires_grad=not frozen), Dropout(dropout)

    def forward(self, tokens: Tensor) -> Tensor:
        vectors, device = nn.functional.embedding(tokens, self.vectors), tokens.device.type
        if torch.is_autocast_enabled(device):  # so that residual streams are half the size too
            vectors = vectors.to(torch.get_autocast_dtype(device))
        dropped: Tensor = self.dropout(vectors)
        return dropped


class Network(nn.Module):
    def __init__(self, embedding: nn.Module, encoder: Encoder, head: Head) -> None:
        super().__init__()
        self.embedding, self.encoder, self.head = embedding, encoder, head

    @classmethod
    def over_words(cls, settings: Settings, vectors: Tensor, labels: LabelSpace) -> Self:
        encoder = ENCODERS[settings.encoder](settings, vectors.shape[1])
        dropout = settings.dropout if settings.embedding_dropout is None else settings.embedding_dropout
        embedding = WordEmbedding(vectors, settings.vector_rate == 0, dropout)
        return cls(embedding, encoder, HEADS[settings.head](settings, encoder, labels))

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def encode(self, tokens: Tensor, mask: Tensor) -> Encoded:
        inputs = self.embedding(tokens)
        encoded: Encoded = self.encoder(inputs, mask)
        return encoded._replace(inputs=inputs)

    def forward(self, tokens: Tensor, mask: Tensor, targets: Targets) -> Tensor:
        """The loss, summed over the batch."""
        return self.head.loss(self.encode(tokens, mask), targets)

    def encoded_batches(self, texts: Sequence[Ints]) -> Iterator[tuple[Ints, Encoded]]:
        """Rows of similar length, and their encodings."""
        most_tokens = _TOKENS_AT_ONCE.get(self.device.type, _GPU_TOKENS_AT_ONCE)
        for rows in by_length(texts, most_tokens, max(1, _CELLS_AT_ONCE // len(self.head.labels))):
            yield rows, self.encode(*padded([texts[row] for row in rows], self.device))

    def score(self, texts: Sequence[Ints]) -> Scores:
        if not texts:
            return Scores.dense(np.zeros((0, len(self.head.labels))))
        with torch.no_grad():
            rows, parts = zip(
                *((rows, self.head.scores(encoded)) for rows, encoded in self.encoded_batches(texts)), strict=True
            )
        return Scores.stack(parts).take(np.argsort(np.concatenate(rows)))
