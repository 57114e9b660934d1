"""The papers' encoders. Each reads (batch, tokens, input_width) word vectors."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from polytag.errors import SettingError
from polytag.models.neural import layers
from polytag.models.neural.parts import Encoded, Encoder
from polytag.models.neural.settings import Settings


class _Stack(nn.Module):
    def __init__(self, stacked: list[nn.Module], width: int) -> None:
        super().__init__()
        self.layers, self.norm = nn.ModuleList(stacked), nn.LayerNorm(width)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        for layer in self.layers:
            hidden = layer(hidden, mask)
        normed: Tensor = self.norm(hidden)
        return normed


class Stacks(Encoder):
    """hseq's: gated convolutions give a local memory, and self-attention a global one."""

    reads = ("kernels", "convolution", "self_attention", "attention_layers", "attention_heads")

    def __init__(self, settings: Settings, input_width: int) -> None:
        super().__init__(settings, input_width)
        self.width = width = settings.size
        self.project, self.stacks = layers.projection(input_width, width), nn.ModuleList()
        if settings.convolution:
            spans = settings.kernel_widths()
            self.stacks.append(_Stack([layers.GatedConvolution(width, k, settings.dropout) for k in spans], width))
        if settings.self_attention:
            heads, depth = settings.attention_heads, range(settings.attention_layers)
            self.stacks.append(_Stack([layers.SelfAttention(width, heads, settings.dropout) for _ in depth], width))
        self.memories = len(self.stacks)

    @classmethod
    def check(cls, settings: Settings) -> None:
        if not settings.convolution and not settings.self_attention:
            raise SettingError("With convolution and self_attention both off there is no encoder. Keep one on.")
        if any(span % 2 == 0 for span in settings.kernel_widths()):
            raise SettingError(f"This encoder's kernels must be odd, such as 5,3,3, not {settings.kernels}.")
        if settings.size % settings.attention_heads:
            raise SettingError(
                f"The width, {settings.size}, must be a multiple of attention_heads, {settings.attention_heads}."
            )

    def forward(self, inputs: Tensor, mask: Tensor) -> Encoded:
        hidden = self.project(inputs)
        hidden = hidden + layers.positions(hidden)
        return Encoded([stack(hidden, mask) for stack in self.stacks], mask)


class Cnn(Encoder):
    """Kim's: the strongest response of each filter, over the windows that touch a real token."""

    reads = ("kernels", "maps")
    memories = 0

    def __init__(self, settings: Settings, input_width: int) -> None:
        super().__init__(settings, input_width)
        maps, spans = settings.maps or settings.size, settings.kernel_widths()
        self.filters = nn.ModuleList(layers.Convolution(input_width, maps, span, span - 1) for span in spans)
        self.width = maps * len(spans)

    @classmethod
    def check(cls, settings: Settings) -> None:
        settings.kernel_widths()

    def forward(self, inputs: Tensor, mask: Tensor) -> Encoded:
        inputs, pooled = layers.without_padding(inputs, mask), []
        for convolution in self.filters:
            responses = convolution(inputs)
            touching = functional.pad(mask, (responses.shape[1] - mask.shape[1], 0), value=True)
            pooled.append(layers.max_over_tokens(responses, touching))
        return Encoded([], mask, torch.cat(pooled, 1).relu())


class Lstm(Encoder):
    """`width` is that of its outputs: concatenated directions have half as many units each."""

    reads: ClassVar[tuple[str, ...]] = ("layers", "directions", "pooling")
    gives_finals = True

    def __init__(self, settings: Settings, input_width: int) -> None:
        super().__init__(settings, input_width)
        self.width, self._joined, self._last = (
            settings.size,
            settings.directions == "concat",
            settings.pooling == "last",
        )
        units, both_ways = self.width // (1 + self._joined), settings.directions != "forward"
        widths = [input_width, *[units * (1 + both_ways)] * (settings.layers - 1)]
        self.layers = nn.ModuleList(layers.Recurrent(width, units, both_ways) for width in widths)
        self.dropout = layers.Dropout(settings.dropout)

    @classmethod
    def check(cls, settings: Settings) -> None:
        if settings.directions == "concat" and settings.size % 2:
            raise SettingError(f"Two concatenated directions need an even width, not {settings.size}.")

    def forward(self, inputs: Tensor, mask: Tensor) -> Encoded:
        outputs, finals = [inputs], []
        for depth, layer in enumerate(self.layers):
            outputs, ends = layer(self.dropout(torch.cat(outputs, 2)) if depth else inputs, mask)
            finals.append(torch.cat(ends, 1) if self._joined else ends[0])
        memory = torch.cat(outputs, 2) if self._joined else sum(outputs[1:], outputs[0])
        return Encoded([memory], mask, finals[-1] if self._last else None, finals)


class Dilated(Lstm):
    """MDC's: dilated convolutions over the LSTM's outputs give a second memory, of phrases."""

    reads = ("layers", "directions")
    memories = 2

    def __init__(self, settings: Settings, input_width: int) -> None:
        super().__init__(settings, input_width)
        self.convolutions = nn.ModuleList(layers.Convolution(self.width, self.width, 3, gap, gap) for gap in (1, 2, 3))
        self.alpha_dropout = layers.AlphaDropout(0.05 if settings.dropout else 0)

    def phrases(self, hidden: Tensor, mask: Tensor) -> Tensor:
        for convolution in self.convolutions:
            hidden = self.alpha_dropout(functional.selu(convolution(layers.without_padding(hidden, mask))))
        return hidden

    def forward(self, inputs: Tensor, mask: Tensor) -> Encoded:
        encoded = super().forward(inputs, mask)
        return encoded._replace(memories=[self.phrases(encoded.memories[0], mask), *encoded.memories])
