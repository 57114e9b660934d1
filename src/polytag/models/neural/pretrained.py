"""A Hugging Face encoder as one of our encoders, and a head's start from what the labels mean."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
from torch import Tensor, nn

from polytag.arrays import Ints
from polytag.errors import SettingError
from polytag.models.neural.batches import padded
from polytag.models.neural.heads import Independent
from polytag.models.neural.layers import mean_over_tokens
from polytag.models.neural.network import Network
from polytag.models.neural.parts import Encoded, Encoder, Head, at_least_float
from polytag.scores import Scores

_NORM = 8.0  # of a text's summary, for any encoder, so that one learning rate suits every head
_SHARPNESS = 12.0  # logits for each unit of cosine between a text and a label
_ZERO_SHOT_COSINE = 0.25
_CHANCE_COSINE = 0.08  # times the log of the number of labels: among more, some match better by chance


class Pretrained(Encoder):
    """It reads token numbers. Its embeddings, and the lowest `frozen` share of its layers, do not learn."""

    def __init__(self, model: Any, frozen: float) -> None:
        super().__init__(None, 0)
        config = model.config
        stacks = [part for part in model.modules() if isinstance(part, nn.ModuleList)]
        if config.is_encoder_decoder or not stacks or model.main_input_name != "input_ids":
            raise SettingError(f"{config.name_or_path} is not a text encoder. Choose one of BERT's kind.")
        self.model, self.width, layers = model.requires_grad_(False).eval(), config.hidden_size, max(stacks, key=len)
        layers[round(frozen * len(layers)) :].requires_grad_(True)
        self.layer_weights = sum(weights.numel() for weights in layers.parameters())
        self.trained_weights = sum(weights.numel() for weights in model.parameters() if weights.requires_grad)
        self.longest = getattr(config, "max_position_embeddings", 512) // 8 * 7  # leaves room for padding

    def train(self, mode: bool = True) -> Self:
        """Never with dropout: in so few epochs it costs time and gains nothing."""
        return super().train(False)

    def hidden(self, tokens: Tensor, mask: Tensor) -> Tensor:
        states: Tensor = self.model(input_ids=tokens, attention_mask=mask).last_hidden_state
        return states

    def forward(self, tokens: Tensor, mask: Tensor) -> Encoded:
        return pooled(self.hidden(tokens, mask), mask)

    @torch.no_grad()
    def scores(self, windows: Sequence[Ints], head: Head) -> Scores:
        """Of one text, read as it will be when served."""
        tokens, mask = padded(windows, self.model.device)
        return head.scores(pooled(self.hidden(tokens, mask)[mask][None], mask[mask][None]))


def pooled(hidden: Tensor, mask: Tensor) -> Encoded:
    whole, tokens = (
        _NORM * nn.functional.normalize(at_least_float(part), dim=-1)
        for part in (mean_over_tokens(hidden, mask), hidden)
    )
    return Encoded([hidden], mask, whole, matches=tokens)


@torch.no_grad()
def start_from_meanings(network: Network, meanings: Sequence[Ints], texts: Sequence[Ints]) -> None:
    """Each label's weights point to its meaning. Its bias gives an average one of `texts` the label's own rate."""
    if not isinstance(network.head, Independent):
        return

    head, nodes = network.head, network.head.nodes
    directions = torch.empty_like(nodes.weight)
    for rows, encoded in network.encoded_batches(meanings):
        directions[rows] = encoded.summary()
    # What all the labels share says nothing of any one. With few of them, their mean is partly each one's own.
    directions -= directions.mean(0) * len(meanings) / (len(meanings) + 10)
    nodes.weight.copy_(nn.functional.normalize(directions) * _SHARPNESS / _NORM)
    if texts:
        logits = [head.node_logits(encoded, encoded.summary()) for _, encoded in network.encoded_batches(texts)]
        nodes.bias.sub_(torch.cat(logits).mean(0) - nodes.bias)
    else:
        nodes.bias.fill_(-_SHARPNESS * max(_ZERO_SHOT_COSINE, _CHANCE_COSINE * math.log(len(meanings))))
