"""Sixteen float32 values as one Numba value, so that a block of labels lives in vector registers.

LLVM keeps short loops over labels in memory, and guards each with aliasing checks. Its own vector type has
neither cost, and lowers to whatever the CPU offers: AVX-512, AVX2, NEON or scalars. Nothing here reorders
arithmetic, so all of them give the same bits. Positions count elements from the start of a contiguous array.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16

_INT32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_INT32, LANES)
_HALVES = ir.VectorType(ir.IntType(16), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_LANES = _LanesType("polytag_lanes")


def intrinsic(typer: Callable[..., Any]) -> Callable[..., Any]:
    return cast(Callable[..., Any], extending.intrinsic(typer))


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """From a float32 array, or from bfloat16 values held in a uint16 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return builder.load(_address(context, builder, signature, args, _FLOATS), align=4)
        halves = builder.load(_address(context, builder, signature, args, _HALVES), align=2)
        return builder.bitcast(builder.shl(builder.zext(halves, _INTS), _INTS([16] * LANES)), _FLOATS)

    return _LANES(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, at: Any, value: Any) -> Any:
    """To a float32 array, or rounded to bfloat16 in a uint16 array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if array.dtype == types.float32:
            builder.store(args[2], _address(context, builder, signature, args, _FLOATS), align=4)
            return
        rounded = builder.add(builder.bitcast(args[2], _INTS), _INTS([0x8000] * LANES))
        halves = builder.trunc(builder.lshr(rounded, _INTS([16] * LANES)), _HALVES)
        builder.store(halves, _address(context, builder, signature, args, _HALVES), align=2)

    return types.void(array, types.int64, _LANES), emit


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])  # read, keep close, data

    return types.void(array, types.int64), emit


@intrinsic
def splat(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_FLOATS(ir.Undefined), args[0], _INT32(0))
        return builder.shuffle_vector(first, first, _INTS(None))

    return _LANES(types.float32), emit


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _LANES(_LANES, _LANES), emit


@intrinsic
def any_above(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(_LANES, _LANES), emit


@intrinsic
def rough_log(_: Any, positive: Any) -> Any:
    """The natural logarithm to within 0.06, exact at powers of two: a float's bits, read as an integer."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.sub(builder.bitcast(args[0], _INTS), _INTS([127 << 23] * LANES))
        return builder.fmul(builder.sitofp(bits, _FLOATS), _FLOATS([0.6931472 / (1 << 23)] * LANES))

    return _LANES(_LANES), emit


@intrinsic
def low_byte(_: Any, value: Any) -> Any:
    """The last eight bits of each float, as a number from 0 to 255."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(builder.and_(builder.bitcast(args[0], _INTS), _INTS([0xFF] * LANES)), _FLOATS)

    return _LANES(_LANES), emit


@intrinsic
def with_low_byte(_: Any, value: Any, byte: Any) -> Any:
    """The nearest float whose `low_byte` is `byte`, which is rounded down. `value` must not be zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        low = builder.fptosi(args[1], _INTS)
        bits = builder.sub(builder.add(builder.bitcast(args[0], _INTS), _INTS([0x80] * LANES)), low)
        return builder.bitcast(builder.or_(builder.and_(bits, _INTS([-0x100] * LANES)), low), _FLOATS)

    return _LANES(_LANES, _LANES), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if a == b == _LANES else None)
    lower_builtin(operation, _LANES, _LANES)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
