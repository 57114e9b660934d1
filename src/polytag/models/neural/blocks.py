"""Decoder blocks. A step takes (batch, hypotheses, ...) tensors, and all of a text's hypotheses share its memory.

State is two flat lists of tensors, so that the beam can reorder it and ONNX can carry it: `fixed` is computed
once for a text, and `moving` belongs to a hypothesis.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from polytag.models.neural.layers import Dropout, mean_over_tokens, padding_bias
from polytag.models.neural.parts import at_least_float
from polytag.models.neural.settings import HeadSettings

_CACHE_CELLS = 1 << 20  # of additive attention's (batch, hypotheses, tokens, width) tensor, at once


class Attention(nn.Module):
    def __init__(self, kind: str, query_width: int, width: int) -> None:
        super().__init__()
        self.kind, self.fixed_count = kind, {"none": 1, "dot": 2, "additive": 3}[kind]
        if kind != "none":
            self.query = nn.Linear(query_width, width)
        if kind == "additive":
            self.key, self.energy = nn.Linear(width, width, bias=False), nn.Linear(width, 1, bias=False)

    def start(self, memory: Tensor, mask: Tensor) -> list[Tensor]:
        if self.kind == "none":
            return [mean_over_tokens(memory, mask)]
        fixed = [memory, padding_bias(mask, memory.dtype)[:, None]]
        return [*fixed, self.key(memory)] if self.kind == "additive" else fixed

    def forward(self, fixed: Sequence[Tensor], query: Tensor) -> Tensor:
        """The (batch, hypotheses, width) context."""
        if self.kind == "none":
            return fixed[0][:, None].expand(-1, query.shape[1], -1)
        memory, bias, query = fixed[0], fixed[1], self.query(query)
        if self.kind == "dot":
            energies = query @ memory.transpose(1, 2) / math.sqrt(memory.shape[2])
        elif self.training or torch.onnx.is_in_onnx_export():
            energies = self._additive(fixed[2], query)
        else:
            texts = max(1, _CACHE_CELLS * (64 if query.is_cuda else 1) // (query.shape[1] * memory[0].numel()))
            energies = torch.cat(list(map(self._additive, fixed[2].split(texts), query.split(texts))))
        context: Tensor = (energies + bias).softmax(2) @ memory
        return context

    def _additive(self, keys: Tensor, query: Tensor) -> Tensor:
        energies: Tensor = self.energy((keys[:, None] + query[:, :, None]).tanh_())
        return energies.squeeze(3)


class Block(nn.Module):
    """An LSTM over the labels so far. `moving` is each layer's output and cell, the last context, and the last
    distribution if the label input is global."""

    fixed_count: int

    def __init__(self, settings: HeadSettings, classes: int, more_inputs: int, from_finals: bool) -> None:
        super().__init__()
        width, self._classes, self._depth = settings.size, classes, settings.decoder_layers
        self.embedding, self.dropout = nn.Embedding(classes + 1, width), Dropout(settings.dropout)
        self.gate = nn.Linear(2 * width, width) if settings.label_input == "global" else None
        self.cells = nn.ModuleList(
            nn.Linear(2 * width + more_inputs * (at == 0), 4 * width) for at in range(self._depth)
        )
        self.initial = None if from_finals else nn.Linear(width, width)
        self.output = nn.Linear(width, classes)
        self.moving_count = 2 * self._depth + 1 + (self.gate is not None)

    def start(self, memories: Sequence[Tensor], mask: Tensor) -> list[Tensor]:
        """The fixed state."""
        raise NotImplementedError

    def read(self, fixed: Sequence[Tensor], state: Tensor, advice: list[Tensor]) -> tuple[Tensor, Tensor]:
        """What the output layer reads, and the context."""
        raise NotImplementedError

    def first_state(
        self, memory: Tensor, mask: Tensor, finals: Sequence[Tensor], context: Tensor | None
    ) -> list[Tensor]:
        if self.initial is not None:
            finals = [self.initial(mean_over_tokens(memory, mask)).tanh()]
        zeros = torch.zeros_like(finals[0])
        moving = [part for at in range(self._depth) for part in (finals[min(at, len(finals) - 1)], zeros)]
        moving.append(zeros if context is None else context)
        if self.gate is not None:
            moving.append(zeros[:, :1].expand(-1, self._classes))
        return [part[:, None] for part in moving]

    def forward(
        self, fixed: Sequence[Tensor], moving: Sequence[Tensor], previous: Tensor, used: Tensor, advice: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """Log-probabilities and the next state. `advice` holds an earlier block's distribution, if any."""
        inputs, state = self._inputs(self._label(previous, moving[-1]), advice, moving[2 * self._depth]), []
        for at, gates in enumerate(self.cells):
            output, cell = moving[2 * at], moving[2 * at + 1]
            enter, forget, fresh, leave = gates(_joined([*inputs, output], output)).chunk(4, 2)
            cell = forget.sigmoid() * cell + enter.sigmoid() * fresh.tanh()
            output = leave.sigmoid() * cell.tanh()
            state += [output, cell]
            inputs = [self.dropout(output)] if at + 1 < self._depth else []
        features, context = self.read(fixed, output, advice)
        log_probs = at_least_float(self.output(self.dropout(features))).masked_fill(used, -math.inf).log_softmax(2)
        return log_probs, [*state, context, *([] if self.gate is None else [log_probs.exp()])]

    def _inputs(self, label: Tensor, advice: list[Tensor], context: Tensor) -> list[Tensor]:
        return [label, *advice, context]

    def _label(self, previous: Tensor, distribution: Tensor) -> Tensor:
        label = self.embedding(previous)
        if self.gate is not None:
            expected = (distribution @ self.embedding.weight[:-1]).to(label.dtype)
            share = self.gate(torch.cat([label, expected], 2)).sigmoid() * (previous < self._classes)[:, :, None]
            label = label + share * (expected - label)
        dropped: Tensor = self.dropout(label)
        return dropped


class AttentiveBlock(Block):
    """Attends to one memory. `advised` blocks also read the distribution of the block before."""

    def __init__(self, settings: HeadSettings, classes: int, from_finals: bool, advised: bool = False) -> None:
        super().__init__(settings, classes, settings.size + classes * advised, from_finals)
        self.attention = Attention(settings.attention, settings.size + classes * advised, settings.size)
        self.mix, self.fixed_count = nn.Linear(2 * settings.size, settings.size), self.attention.fixed_count

    def start(self, memories: Sequence[Tensor], mask: Tensor) -> list[Tensor]:
        return self.attention.start(memories[0], mask)

    def read(self, fixed: Sequence[Tensor], state: Tensor, advice: list[Tensor]) -> tuple[Tensor, Tensor]:
        context = self.attention(fixed, _joined([state, *advice], state))
        return self.mix(_joined([state, context], state)).tanh(), context


class HybridBlock(Block):
    """MDC's: attends to the phrases, and with what it found there, to the words."""

    fixed_count = 4

    def __init__(self, settings: HeadSettings, classes: int, from_finals: bool) -> None:
        super().__init__(settings, classes, 0, from_finals)
        width = settings.size
        self.first, self.second = Attention("dot", width, width), Attention("dot", width, width)
        self.first_mix, self.second_mix = nn.Linear(2 * width, width), nn.Linear(2 * width, width)

    def start(self, memories: Sequence[Tensor], mask: Tensor) -> list[Tensor]:
        return [*self.first.start(memories[0], mask), *self.second.start(memories[-1], mask)]

    def read(self, fixed: Sequence[Tensor], state: Tensor, advice: list[Tensor]) -> tuple[Tensor, Tensor]:
        first = functional.selu(self.first_mix(_joined([state, self.first(fixed[:2], state)], state)))
        second = functional.selu(self.second_mix(_joined([first, self.second(fixed[2:], first)], first)))
        return first + second, second

    def _inputs(self, label: Tensor, advice: list[Tensor], context: Tensor) -> list[Tensor]:
        return [label]


def _joined(parts: Sequence[Tensor], like: Tensor) -> Tensor:
    return torch.cat([part.to(like.dtype) for part in parts], 2)
