"""Layers over (batch, tokens, width) tensors. A mask is (batch, tokens), true at real tokens, which come first."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class Dropout(nn.Module):
    """On a CPU, one random byte decides each value: many times quicker than a random float each."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate or values.device.type != "cpu":
            return functional.dropout(values, self.rate, self.training)
        dropped = round(self.rate * 256)
        noise = torch.empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.uint8)
        kept = noise[: values.numel()].ge_(dropped).view(values.shape)
        return values * kept.to(values.dtype).mul_(256 / (256 - dropped))


class AlphaDropout(Dropout):
    """For SELU: dropped values take its floor, and the mean and variance are then restored."""

    _FLOOR = -1.7580993408473766

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.rate:
            return values
        kept = 1 - self.rate
        scale = (kept * (1 + self.rate * self._FLOOR**2)) ** -0.5
        return (super().forward(values - self._FLOOR) + self._FLOOR) * float(kept * scale)


class Convolution(nn.Conv2d):
    """Along the tokens. As a channels-last image one row high, it needs no transposed copies."""

    def __init__(self, inputs: int, outputs: int, span: int, padding: int, dilation: int = 1) -> None:
        super().__init__(inputs, outputs, (1, span), padding=(0, padding), dilation=(1, dilation))
        self.weight.data = self.weight.data.to(memory_format=torch.channels_last)

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).squeeze(1)


class GatedConvolution(nn.Module):
    def __init__(self, width: int, span: int, dropout: float) -> None:
        super().__init__()
        self.norm, self.dropout = nn.LayerNorm(width), Dropout(dropout)
        self.convolution = Convolution(width, 2 * width, span, span // 2)

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        update: Tensor = self.dropout(functional.glu(self.convolution(without_padding(self.norm(hidden), mask))))
        return hidden + update


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.norm, self.dropout = heads, nn.LayerNorm(width), Dropout(dropout)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        normed = self.norm(hidden)
        query, key, value = (
            project(normed).unflatten(2, (self.heads, -1)).transpose(1, 2)  # (batch, heads, tokens, width / heads)
            for project in (self.query, self.key, self.value)
        )
        if self.training and hidden.device.type == "cpu":  # where the fused kernel's backward pass is slow
            bias = padding_bias(mask, query.dtype).repeat_interleave(self.heads, 0)[:, None]
            scale = query.shape[-1] ** -0.5
            energies = torch.baddbmm(bias, query.flatten(0, 1), key.flatten(0, 1).transpose(1, 2), alpha=scale)
            mixed = (energies.softmax(-1) @ value.flatten(0, 1)).unflatten(0, (-1, self.heads))
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None])
        update: Tensor = self.dropout(self.output(mixed.transpose(1, 2).flatten(2)))
        return hidden + update


class Recurrent(nn.Module):
    """One LSTM layer. Each text is reversed within its length, so padding comes last in both directions, and
    the dense kernels can be used, which are much quicker than those for packed sequences."""

    def __init__(self, inputs: int, units: int, both_ways: bool) -> None:
        super().__init__()
        self.directions = nn.ModuleList(nn.LSTM(inputs, units, batch_first=True) for _ in range(1 + both_ways))

    def forward(self, values: Tensor, mask: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """For each direction, the outputs and the one after the whole text."""
        lengths, rows = mask.sum(1, keepdim=True), torch.arange(len(mask), device=mask.device)
        places = torch.arange(mask.shape[1], device=mask.device)
        mirror = (torch.where(mask, lengths - 1 - places, places) + rows[:, None] * mask.shape[1]).flatten()
        outputs, finals = [], []
        for backward, lstm in enumerate(self.directions):
            output = lstm(_mirrored(values, mirror) if backward else values)[0]
            finals.append(output[rows, lengths[:, 0] - 1])
            outputs.append(_mirrored(output, mirror) if backward else output)
        return outputs, finals


class _Mirrored(torch.autograd.Function):
    """A reordering of tokens that is its own inverse, so its gradient needs no slow scatter."""

    @staticmethod
    def forward(context: torch.autograd.function.FunctionCtx, values: Tensor, mirror: Tensor) -> Tensor:
        context.save_for_backward(mirror)
        return values.flatten(0, 1).index_select(0, mirror).view(values.shape)

    @staticmethod
    def backward(context: torch.autograd.function.FunctionCtx, gradient: Tensor) -> tuple[Tensor, None]:
        (mirror,) = context.saved_tensors  # type: ignore[attr-defined]
        return gradient.flatten(0, 1).index_select(0, mirror).view(gradient.shape), None


_mirrored: Callable[[Tensor, Tensor], Tensor] = _Mirrored.apply


def projection(inputs: int, outputs: int) -> nn.Module:
    return nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)


def without_padding(values: Tensor, mask: Tensor) -> Tensor:
    return values * mask[:, :, None].to(values.dtype)


def padding_bias(mask: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.where(mask, 0.0, -math.inf).to(dtype)


def mean_over_tokens(values: Tensor, mask: Tensor) -> Tensor:
    weights = mask.to(values.dtype)
    return (values * weights[:, :, None]).sum(1) / weights.sum(1, keepdim=True)


def max_over_tokens(values: Tensor, mask: Tensor) -> Tensor:
    padded = values + padding_bias(mask, values.dtype)[:, :, None]
    if values.device.type != "cpu" or not values.requires_grad:
        return padded.amax(1)
    # Pooling an image is vectorised across channels on a CPU; `max` with its indices is not.
    return functional.max_pool2d(padded[:, None].permute(0, 3, 1, 2), (1, values.shape[1])).flatten(1)


def positions(like: Tensor) -> Tensor:
    """(tokens, width) sinusoids."""
    _, tokens, width = like.shape
    channels = torch.arange(width, device=like.device)
    angles = torch.arange(tokens, device=like.device)[:, None] / 10000 ** ((channels - channels % 2) / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos()).to(like.dtype)
