"""The head that writes a text's labels one by one, from the commonest to the rarest."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from polytag.arrays import Floats, Ints, Mask
from polytag.labels.beam import Found, State
from polytag.models.neural.blocks import AttentiveBlock, Block, HybridBlock
from polytag.models.neural.layers import Dropout, projection
from polytag.models.neural.parts import Encoded, Encoder, Head, Targets, to_numpy
from polytag.models.neural.readout import LabelSpace, beam_scores
from polytag.models.neural.settings import HeadSettings
from polytag.scores import Scores

_ROW_STEP = 8  # finished rows leave a batch this many at a time, since each new shape costs a compilation


class LabelSequence(Head):
    reads = (
        "decoder", "attention", "label_input", "decoder_layers", "first_block_loss",
        "beam", "max_labels", "length_normalised",
    )  # fmt: skip
    masks_unknown = False

    def __init__(self, settings: HeadSettings, encoder: Encoder, labels: LabelSpace) -> None:
        super().__init__(settings, encoder, labels)
        classes, finals = len(labels) + 1, encoder.gives_finals and encoder.width == settings.size
        self.beam, self._first_block_loss = labels.beam(settings), settings.first_block_loss
        self._by_frequency = np.argsort(-labels.rates, kind="stable")
        self._merges = settings.decoder == "flat" and settings.attention != "hybrid" and encoder.memories > 1
        self.project = projection(encoder.width * (encoder.memories if self._merges else 1), settings.size)
        self.dropout = Dropout(settings.dropout)
        self._blocks: list[Block] = [
            (HybridBlock if settings.attention == "hybrid" else AttentiveBlock)(settings, classes, finals)
        ]
        if settings.attention != "hybrid" and settings.decoder == "hierarchical":
            self._blocks.append(AttentiveBlock(settings, classes, finals, advised=True))
        self.blocks = nn.ModuleList(self._blocks)
        self.fixed_count = sum(block.fixed_count for block in self._blocks)

    def forward(self, encoded: Encoded) -> list[Tensor]:
        """The state before the first step: `fixed_count` fixed tensors, then the moving ones."""
        memories, mask = list(encoded.memories), encoded.mask
        if not memories:  # then the summary is a memory of one token, and the first context
            memories, mask = [self.dropout(encoded.summary())[:, None]], mask[:, :1]
        memories = [self.project(memory) for memory in ([torch.cat(memories, 2)] if self._merges else memories)]
        context = None if encoded.memories else memories[0][:, 0]
        fixed, moving = [], []
        for block, read in zip(self._blocks, (memories, memories[-1:]), strict=False):
            fixed += block.start(read, mask)
            moving += block.first_state(read[0], mask, encoded.finals, context)
        return fixed + moving

    def step(
        self, fixed: Sequence[Tensor], moving: Sequence[Tensor], previous: Tensor, used: Tensor
    ) -> tuple[list[Tensor], list[Tensor]]:
        """Each block's (batch, hypotheses, classes) log-probabilities, and the next state."""
        outputs: list[Tensor] = []
        following = []
        for block in self._blocks:
            advice = [earlier.exp() for earlier in outputs]
            log_probs, state = block(fixed[: block.fixed_count], moving[: block.moving_count], previous, used, advice)
            fixed, moving = fixed[block.fixed_count :], moving[block.moving_count :]
            outputs.append(log_probs)
            following += state
        return outputs, following

    def sequences(self, present: Mask) -> Ints:
        """(batch, steps) each row's labels by frequency, then `eos`, then -1."""
        sizes = present.sum(1)
        rows, ranks = np.nonzero(present[:, self._by_frequency])
        sequences = np.full((len(present), sizes.max() + 1), -1)
        sequences[rows, np.arange(len(rows)) - rows.searchsorted(rows)] = self._by_frequency[ranks]
        sequences[np.arange(len(present)), sizes] = len(self.labels)
        return sequences

    def teacher_forced(self, encoded: Encoded, sequences: Ints) -> list[list[Tensor]]:
        """For each step and block, (rows, classes) log-probabilities given the true prefix. Rows that have
        finished drop off the end, so a batch with its longest sequences first wastes least."""
        state, eos, device = self(encoded), len(self.labels), encoded.mask.device
        fixed, moving = state[: self.fixed_count], state[self.fixed_count :]
        previous, used, steps = np.full(len(sequences), eos + 1), np.zeros((len(sequences), eos + 1), bool), []
        for classes in sequences.T:
            rows = min(len(previous), (np.flatnonzero(classes >= 0).max(initial=0) // _ROW_STEP + 1) * _ROW_STEP)
            if rows < len(previous):
                fixed, moving = ([part[:rows] for part in parts] for parts in (fixed, moving))
            given = (torch.tensor(part[:rows, None], device=device) for part in (previous, used))
            outputs, moving = self.step(fixed, moving, *given)
            steps.append([log_probs[:, 0] for log_probs in outputs])
            previous = np.where(classes < 0, eos, classes)[:rows]
            used[np.arange(rows), previous] = previous != eos
        return steps

    def loss(self, encoded: Encoded, targets: Targets) -> Tensor:
        sequences, terms = self.sequences(targets.present.cpu().numpy()), []
        weights = (self._first_block_loss, 1.0)[-len(self._blocks) :]
        for classes, outputs in zip(sequences.T, self.teacher_forced(encoded, sequences), strict=True):
            wanted = torch.tensor(classes[: len(outputs[0])], device=outputs[0].device)
            for weight, log_probs in zip(weights, outputs, strict=True):
                terms.append(weight * nn.functional.nll_loss(log_probs, wanted, ignore_index=-1, reduction="sum"))
        return torch.stack(terms).sum()

    def loss_terms(self, sizes: Ints) -> int:
        return int(sizes.sum()) + len(sizes)

    def search(self, encoded: Encoded) -> Found:
        def step(fixed: State, moving: State, previous: Ints, used: Mask) -> tuple[Floats, State]:
            given = (torch.as_tensor(part, device=encoded.mask.device) for part in (previous, used))
            outputs, moving = self.step(fixed, moving, *given)
            return to_numpy(outputs[-1]), moving

        state = self(encoded)
        return self.beam.search(step, state[: self.fixed_count], state[self.fixed_count :])

    def scores(self, encoded: Encoded) -> Scores:
        return beam_scores(self.search(encoded))
