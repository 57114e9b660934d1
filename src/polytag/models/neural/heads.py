"""Heads that read one vector for a text: independent labels, and LC-RNN's label tree."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from polytag.arrays import Floats, Mask, logit, sigmoid
from polytag.errors import SettingError
from polytag.labels.inference import max_product, sum_product
from polytag.labels.tree import LabelTree
from polytag.models.neural.layers import Dropout, Recurrent, max_over_tokens
from polytag.models.neural.parts import Encoded, Encoder, Head, Targets, at_least_float, binary_loss, to_numpy
from polytag.models.neural.readout import LabelSpace, tree_scores
from polytag.models.neural.settings import HeadSettings
from polytag.scores import Scores

HARD = 1000.0
_EDGE_THRESHOLDS = np.arange(51, 101) / 100
_MOST_EDGE_ENCODERS = 256


class Independent(Head):
    reads: ClassVar[tuple[str, ...]] = ("norm_cap",)

    def __init__(self, settings: HeadSettings, encoder: Encoder, labels: LabelSpace) -> None:
        super().__init__(settings, encoder, labels)
        self.dropout, self.nodes = Dropout(settings.dropout), nn.Linear(encoder.width, len(labels))
        self.nodes.bias.data = torch.tensor(logit(labels.rates), dtype=torch.float32)
        self._norm_cap = settings.norm_cap

    def forward(self, encoded: Encoded) -> list[Tensor]:
        return [self.node_logits(encoded, self.dropout(encoded.summary()))]

    def node_logits(self, encoded: Encoded, summary: Tensor) -> Tensor:
        """A label often hangs on one word, which a mean dilutes. So its best token counts as much as the whole."""
        logits: Tensor = self.nodes(summary)
        if encoded.matches is None:
            return logits
        return (logits + max_over_tokens(self.nodes(encoded.matches), encoded.mask)) / 2

    def after_step(self) -> None:
        if self._norm_cap is not None:
            self.nodes.weight.renorm_(2, 0, self._norm_cap)


class Tree(Independent):
    """Each label stands for the edge to its parent too. The root's edge is computed, and ignored."""

    reads = ("norm_cap", "mode", "edge_encoders")
    parent: Tensor
    is_edge: Tensor
    thresholds: Tensor

    def __init__(self, settings: HeadSettings, encoder: Encoder, labels: LabelSpace) -> None:
        super().__init__(settings, encoder, labels)
        self.mode, count, parent = settings.mode, len(labels), labels.tree.parent
        self.register_buffer("parent", torch.tensor(np.maximum(parent, 0), dtype=torch.int64), persistent=False)
        self.register_buffer("is_edge", torch.tensor(parent >= 0), persistent=False)
        self.register_buffer("thresholds", torch.zeros(count))  # on the edges' logits, in hard mode
        outputs, separate = 4 if self.mode == "pair" else 1, settings.edge_encoders == "separate"
        if separate and count > _MOST_EDGE_ENCODERS:
            raise SettingError(f"edge_encoders=separate takes up to {_MOST_EDGE_ENCODERS} labels. Use shared.")
        self.edge_encoders = nn.ModuleList(
            Recurrent(encoder.input_width, settings.size, True) for _ in range(int((parent >= 0).sum()) * separate)
        )
        # Edges start at what independent labels would give.
        self.edge_weights = nn.Parameter(torch.zeros(count, outputs, 2 * settings.size if separate else encoder.width))
        own, above = labels.rates, labels.rates[parent]
        cells = [np.log(a * b) for a in (1 - above, above) for b in (1 - own, own)]
        start = {"crf": [0 * own], "pair": cells}.get(self.mode, [logit(own * above)])
        self.edge_bias = nn.Parameter(torch.tensor(np.column_stack(start), dtype=torch.float32))

    def classifiers(self, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """(batch, labels) node logits, and (batch, labels, outputs) edge logits. Pairs are 2 x parent + child."""
        summary = self.dropout(encoded.summary())
        if self.edge_encoders:
            read = [torch.cat(encoder(encoded.inputs, encoded.mask)[1], 1) for encoder in self.edge_encoders]
            by_label = torch.stack(read, 1)[:, (self.is_edge.cumsum(0) - 1).clamp(min=0)]
            edges = torch.einsum("blw,low->blo", self.dropout(by_label), self.edge_weights)
        elif len(self.labels) > 1:
            edges = functional.linear(summary, self.edge_weights.flatten(0, 1)).reshape(-1, *self.edge_bias.shape)
        else:
            edges = summary[:, :1, None] * 0
        return at_least_float(self.node_logits(encoded, summary)), at_least_float(edges) + self.edge_bias

    def forward(self, encoded: Encoded) -> list[Tensor]:
        """The unary scores and the couplings."""
        nodes, edges = self.classifiers(encoded)
        if self.mode == "pair":
            return list(pair_potentials(nodes, edges, self.parent, self.is_edge))
        if self.mode == "hard":
            return [nodes, torch.where(edges[:, :, 0] > self.thresholds, HARD, -HARD)]
        return [nodes, edges[:, :, 0]]

    def loss(self, encoded: Encoded, targets: Targets) -> Tensor:
        nodes, edges = self.classifiers(encoded)
        if self.mode == "crf":
            return crf_loss(self.labels.tree, nodes, edges[:, :, 0], targets)
        both, known = self._edge_targets(targets)
        if self.mode != "pair":
            return binary_loss(nodes, *targets) + binary_loss(edges[:, :, 0], both, known)
        cell = 2 * targets.present[:, self.parent].long() + targets.present.long()
        return binary_loss(nodes, *targets) - (edges.log_softmax(2).gather(2, cell[:, :, None])[:, :, 0] * known).sum()

    def scores(self, encoded: Encoded) -> Scores:
        return tree_scores(self.labels.tree, *map(to_numpy, self(encoded)))

    def after_training(self, batches: Iterable[tuple[Encoded, Targets]]) -> None:
        """Each edge's threshold is the first that is most accurate."""
        if self.mode != "hard":
            return
        right = np.zeros((len(_EDGE_THRESHOLDS), len(self.labels)))
        for encoded, targets in batches:
            both, known = (marks.cpu().numpy() for marks in self._edge_targets(targets))
            chance = sigmoid(to_numpy(self.classifiers(encoded)[1][:, :, 0]))
            right += (((chance > _EDGE_THRESHOLDS[:, None, None]) == both) & known).sum(1)
        self.thresholds.copy_(torch.tensor(logit(_EDGE_THRESHOLDS[right.argmax(0)])))

    def edge_counts(self, encoded: Encoded, targets: Targets) -> dict[str, Any]:
        """Sums for edge F1, and for the accuracy that hard mode would reach if every edge were right."""
        tree, (nodes, edges) = self.labels.tree, map(to_numpy, self.classifiers(encoded))
        both, known = (marks.cpu().numpy() for marks in self._edge_targets(targets))
        if self.mode in ("crf", "pair"):
            active = sum_product(tree, *map(to_numpy, self(encoded))).joint > 0.5
        else:
            active = edges[:, :, 0] > to_numpy(self.thresholds)
        present, marked = (marks.cpu().numpy() for marks in targets)
        return {
            "hits": (active & both & known).sum(),
            "edges": (active & known).sum() + (both & known).sum(),
            "right": ((oracle_sets(tree, nodes, both, known) == present) & marked).sum(),
            "cells": marked.sum(),
        }

    def _edge_targets(self, targets: Targets) -> tuple[Tensor, Tensor]:
        present, known = (marks & marks[:, self.parent] & self.is_edge for marks in targets)
        return present, known


def oracle_sets(tree: LabelTree, nodes: Floats, both: Mask, known: Mask) -> Mask:
    return max_product(tree, nodes, np.where(both, HARD, -HARD) * known)[0]


def pair_potentials(nodes: Tensor, edges: Tensor, parent: Tensor, is_edge: Tensor) -> tuple[Tensor, Tensor]:
    """Each edge's table is divided by its own marginals, so that an edge between independent labels cancels."""
    neither, child, above, both = edges.unbind(2)

    def correction(alone: Tensor, other: Tensor) -> Tensor:
        return (alone - neither - torch.logaddexp(alone, both) + torch.logaddexp(neither, other)) * is_edge

    unary = nodes + correction(child, above)
    return unary.scatter_add(1, parent.expand_as(unary), correction(above, child)), both - child - above + neither


def crf_loss(tree: LabelTree, unary: Tensor, coupling: Tensor, targets: Targets) -> Tensor:
    """log Z minus the log Z of the sets that agree with the known labels.

    The gradient of a log Z is the marginals, so the one inference kernel serves, and autograd sees a product.
    """
    present, known = (marks.cpu().numpy() for marks in targets)
    clamps, scores = np.where(present, HARD, -HARD) * known, (to_numpy(unary), to_numpy(coupling))
    free, clamped = sum_product(tree, *scores), sum_product(tree, scores[0] + clamps, scores[1])
    value = float((free.log_z - clamped.log_z).sum() + np.maximum(clamps, 0).sum())
    slopes = (unary.new_tensor(free.single - clamped.single), unary.new_tensor(free.joint - clamped.joint))
    linear = (unary * slopes[0]).sum() + (coupling * slopes[1]).sum()
    return linear - linear.detach() + value
