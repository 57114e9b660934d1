"""From a network on a pretrained encoder to ONNX graphs."""

import logging
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from polytag.arrays import Array
from polytag.errors import SettingError
from polytag.models.neural.network import Network
from polytag.models.neural.pretrained import Pretrained, pooled
from polytag.models.neural.sequence import LabelSequence
from polytag.models.pretrained.graphs import Graphs
from polytag.models.pretrained.quantise import quantised

_OPSET = 20
_TOKENS, _HYPOTHESES = 7, 3  # of the examples: a size of 1 would be taken for a constant


class _Function(nn.Module):
    def __init__(self, owner: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.owner, self._function = owner, function

    def forward(self, inputs: Sequence[Tensor]) -> Any:
        return self._function(*inputs)


@torch.no_grad()
def exported(network: Network) -> Graphs:
    """Leaves the network on the CPU."""
    encoder, head = network.cpu().eval().encoder, network.head
    assert isinstance(encoder, Pretrained)
    encoder.model.set_attn_implementation("eager")
    tokens = torch.arange(5, 5 + 2 * _TOKENS).reshape(2, _TOKENS)
    weights, floating, integer = quantised(_graph(encoder, encoder.hidden, [tokens, tokens > 0]))

    def outputs(hidden: Tensor) -> Any:
        return head(pooled(hidden, torch.ones(hidden.shape[:2], dtype=torch.bool)))

    hidden = torch.ones(1, _TOKENS, encoder.width)
    graphs = _bytes(floating), _bytes(integer), _bytes(_graph(head, outputs, [hidden]))
    if not isinstance(head, LabelSequence):
        return Graphs(weights, *graphs, None, 0, None, head.labels)
    state, count = outputs(hidden), head.fixed_count

    def step(previous: Tensor, used: Tensor, *state: Tensor) -> list[Tensor]:
        log_probs, moving = head.step(state[:count], state[count:], previous, used)
        return [log_probs[-1], *moving]

    previous, used = torch.zeros(1, _HYPOTHESES).long(), torch.zeros(1, _HYPOTHESES, len(head.labels) + 1).bool()
    state = [part.clone() if at < count else part.repeat(1, _HYPOTHESES, 1) for at, part in enumerate(state)]
    return Graphs(weights, *graphs, _bytes(_graph(head, step, [previous, used, *state])), count, head.beam, head.labels)


def _graph(owner: nn.Module, function: Callable[..., Any], inputs: list[Tensor]) -> onnx.ModelProto:
    """Every size that the weights do not fix is left open."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # it lists the operators of libraries that are not installed
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Function(owner, function).eval(),
                (inputs,),
                input_names=[f"in{at}" for at in range(len(inputs))],
                dynamic_shapes=([[torch.export.Dim.AUTO] * part.ndim for part in inputs],),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise SettingError(
            "torch cannot export this encoder or head to ONNX, so it cannot be served. Choose another."
        ) from error
    finally:
        logger.setLevel(level)
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    graph = model.graph
    # Stack traces would put this machine's paths in the model file.
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    return model


def _bytes(model: onnx.ModelProto) -> Array:
    return np.frombuffer(model.SerializeToString(), np.uint8)
