"""An encoder's graph with its matrices in int8, kept outside it so that two forms of the graph can share them."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from polytag.arrays import Array, Floats

# AVX2 adds pairs of byte products in 16 bits. With 7-bit weights that cannot overflow, on any CPU.
_WEIGHT_LEVELS = 63
_EMBEDDING_LEVELS = 127
_FEWEST_VALUES = 1000
_CONTRIBUTED = "com.microsoft"


def quantised(model: onnx.ModelProto) -> tuple[dict[str, Array], onnx.ModelProto, onnx.ModelProto]:
    """The weights, a graph that computes in float32, and one that computes in int8. `model` is used up."""
    graph = model.graph
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    weights: dict[str, Array] = {}
    floating, integer = [], []

    def split(name: str, axis: int, levels: int) -> list[str] | None:
        """The names of a matrix's int8 values and scales, or None if `name` is not a matrix of weights."""
        tensor, names = tensors.get(name), [f"{name}.int8.{axis}", f"{name}.scales.{axis}"]
        if tensor is None or tensor.data_type != tensor.FLOAT or len(tensor.dims) != 2:
            return None
        if np.prod(tensor.dims) < _FEWEST_VALUES:
            return None
        if names[0] not in weights:
            weights.update(zip(names, _rounded(numpy_helper.to_array(tensor), axis, levels), strict=True))
        return names

    for node in graph.node:
        (out, *_), first_axis = node.output, not any(attribute.i for attribute in node.attribute)
        if node.op_type == "MatMul" and (parts := split(node.input[1], 0, _WEIGHT_LEVELS)):
            floating += [
                helper.make_node("Cast", parts[:1], [f"{out}.float"], to=onnx.TensorProto.FLOAT),
                helper.make_node("Mul", [f"{out}.float", parts[1]], [f"{out}.weights"]),
                helper.make_node("MatMul", [node.input[0], f"{out}.weights"], [out]),
            ]
            integer.append(
                helper.make_node("DynamicQuantizeMatMul", [node.input[0], *parts], [out], domain=_CONTRIBUTED)
            )
            continue
        nodes = [node]
        if node.op_type == "Gather" and first_axis and (parts := split(node.input[0], 1, _EMBEDDING_LEVELS)):
            nodes = [
                *(helper.make_node("Gather", [part, node.input[1]], [f"{out}.{at}"]) for at, part in enumerate(parts)),
                helper.make_node("Cast", [f"{out}.0"], [f"{out}.float"], to=onnx.TensorProto.FLOAT),
                helper.make_node("Mul", [f"{out}.float", f"{out}.1"], [out]),
            ]
        floating += nodes
        integer += nodes
    used = {name for node in floating for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used] + [
        _outside(*pair) for pair in weights.items()
    ]

    def with_nodes(nodes: list[onnx.NodeProto]) -> onnx.ModelProto:
        known = [value for value in graph.value_info if value.name not in tensors]
        made = helper.make_graph(nodes, "encoder", graph.input, graph.output, kept, value_info=known)
        opsets = [*model.opset_import, helper.make_opsetid(_CONTRIBUTED, 1)]
        return helper.make_model(made, opset_imports=opsets, ir_version=model.ir_version)

    return weights, with_nodes(floating), with_nodes(integer)


def _rounded(matrix: Floats, axis: int, levels: int) -> tuple[Array, Floats]:
    """With a scale for each output of a product, (outputs,), or for each row of an embedding, (rows, 1)."""
    scales = np.maximum(np.abs(matrix).max(axis, keepdims=axis == 1) / levels, np.float32(1e-12))
    return np.ascontiguousarray(np.rint(matrix / scales), np.int8), scales


def _outside(name: str, array: Array) -> onnx.TensorProto:
    """A placeholder that ONNX Runtime fills from memory."""
    tensor = onnx.TensorProto(name=name, dims=array.shape, data_type=helper.np_dtype_to_tensor_dtype(array.dtype))
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="weights")
    return tensor
