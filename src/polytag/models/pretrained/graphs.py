"""The ONNX graphs of an encoder and its head, and running them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnxruntime

from polytag.arrays import Array, Floats, Ints, Mask, padded_rows
from polytag.errors import ModelFileError
from polytag.labels.beam import Beam, State
from polytag.models.neural.readout import LabelSpace, beam_scores, tree_scores
from polytag.scores import Scores

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_GPU_TOKENS_AT_ONCE = 32_768


class Session:
    """A graph whose inputs are named by their positions. It has no threads of its own, so a fork is safe."""

    def __init__(self, graph: Array, weights: dict[str, Array] | None = None, gpu: bool = False) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # it would keep a plan for every length of text
        # A graph may name files to take its weights from. No file can lie under this one.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", __file__)
        self._weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in (weights or {}).values()]
        try:
            options.add_external_initializers(list(weights or ()), self._weights)
            providers, slower = [_CUDA] * gpu + [_CPU], ["SkipLayerNormFusion"] * (not gpu)
            self._session = onnxruntime.InferenceSession(
                graph.tobytes(), options, providers, disabled_optimizers=slower
            )
        except Exception as error:  # the library's errors share no narrower base
            raise ModelFileError(f"ONNX Runtime cannot open its graph: {error}") from error
        self._inputs = [(given.name, int(given.name.removeprefix("in"))) for given in self._session.get_inputs()]
        self.on_gpu = _CUDA in self._session.get_providers()

    def __call__(self, *inputs: Array) -> list[Array]:
        try:
            outputs: list[Array] = self._session.run(None, {name: inputs[at] for name, at in self._inputs})
        except Exception as error:
            raise ModelFileError(f"ONNX Runtime cannot run the model's graph: {error}") from error
        return outputs


@dataclass(frozen=True, eq=False)
class Graphs:
    """Each is a serialised ONNX model, as uint8. The encoder's two forms share one copy of the int8 weights."""

    weights: dict[str, Array]
    floating: Array  # tokens and mask to hidden states, computed in float32
    integer: Array | None  # likewise in int8; None if that was not faithful to torch
    head: Array  # one text's hidden states to the head's outputs
    step: Array | None  # a sequence head's step
    fixed_count: int
    beam: Beam | None
    labels: LabelSpace

    def check(self) -> None:
        if self.beam and not (self.beam.labels == len(self.labels) >= self.beam.max_labels and self.beam.size <= 256):
            raise ModelFileError("its beam does not fit its labels")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @cached_property
    def _encoder(self) -> Session:
        # A build for CUDA offers it on any machine, and falls back to the CPU, where int8 is quicker.
        if (
            _CUDA in onnxruntime.get_available_providers()
            and (gpu := Session(self.floating, self.weights, True)).on_gpu
        ):
            return gpu
        return self.on_cpu()._encoder

    def on_cpu(self) -> "Graphs":
        """A copy that uses no GPU, for checking and tuning what any machine can serve."""
        copy = replace(self)
        vars(copy)["_encoder"] = Session(self.floating if self.integer is None else self.integer, self.weights)
        return copy

    @cached_property
    def _heads(self) -> list[Session]:
        return [Session(graph) for graph in (self.head, self.step) if graph is not None]

    @property
    def on_gpu(self) -> bool:
        return self._encoder.on_gpu

    def hidden(self, windows: Sequence[Ints]) -> list[Floats]:
        """(tokens, width) for each window. A CPU takes them singly, so that each has its own activation scales."""
        rows, states = max(1, _GPU_TOKENS_AT_ONCE // max(map(len, windows)) * self.on_gpu), []
        for first in range(0, len(windows), rows):
            some = windows[first : first + rows]
            found = self._encoder(*padded_rows(some, max(map(len, some))))[0]
            states += [state[: len(window)] for state, window in zip(found, some, strict=True)]
        return states

    def score(self, texts: Sequence[Sequence[Ints]]) -> Scores:
        """Each text is its windows. The head reads their hidden states end to end."""
        states = iter(self.hidden([window for text in texts for window in text]))
        outputs = [self._heads[0](np.concatenate([next(states) for _ in text])[None]) for text in texts]
        if self.beam:
            fixed = self.fixed_count
            return Scores.stack(
                [beam_scores(self.beam.search(self._next, out[:fixed], out[fixed:])) for out in outputs]
            )
        unary, *coupling = map(np.concatenate, zip(*outputs, strict=True))
        if any(part.shape != (len(texts), len(self.labels)) for part in (unary, *coupling)):
            raise ModelFileError("The model's graph does not fit its labels. Train it again.")
        return tree_scores(self.labels.tree, unary, coupling[0]) if coupling else Scores.dense(unary)

    def _next(self, fixed: State, moving: State, previous: Ints, used: Mask) -> tuple[Floats, State]:
        log_probs, *following = self._heads[1](previous, used, *fixed, *moving)
        return log_probs, following
