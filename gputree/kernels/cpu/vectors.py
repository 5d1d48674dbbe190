"""A Numba type for `WIDTH` int32, float32 or bool lanes, with the usual operators.

LLVM splits a vector over as many registers as the CPU needs. Integer lanes wrap around.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from gputree.kernels.cpu.intrinsics import types

WIDTH = 16
_WORD = ir.IntType(32)
_WORDS = ir.VectorType(_WORD, WIDTH)


class Vector(types.Type):
    def __init__(self, lane: Any) -> None:
        self.lane = lane
        super().__init__(f"Vector({lane})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        lane = manager.lookup(kind.lane).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, WIDTH))


def _spread(context: Any, builder: Any, value: Any, kind: Any, wanted: Vector) -> Any:
    """A vector as it is, or a number in every lane."""
    if isinstance(kind, Vector):
        return value
    lane = context.cast(builder, value, kind, wanted.lane)
    first = builder.insert_element(context.get_value_type(wanted)(None), lane, _WORD(0))
    return builder.shuffle_vector(first, first, _WORDS(None))


def _define(function: Callable[..., Any], instruction: str) -> None:
    """An operator with a vector on its left, and a vector or a number on its right."""
    compares = not instruction.isalpha() and instruction != "and_" and instruction != "or_"

    def result(left: Any, right: Any) -> Vector | None:
        if not isinstance(left, Vector):
            return None
        return Vector(types.boolean) if compares else left

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = signature.args[0]
        pair = args[0], _spread(context, builder, args[1], signature.args[1], kind)
        is_float = kind.lane == types.float32
        if compares:
            return (builder.fcmp_ordered if is_float else builder.icmp_signed)(instruction, *pair)
        return getattr(builder, "f" * is_float + instruction)(*pair)

    type_callable(function)(lambda _context: result)
    lower_builtin(function, Vector, types.Any)(generate)


for _name in ("add", "sub", "mul", "and_", "or_"):
    _define(getattr(operator, _name), _name)
_define(operator.truediv, "div")
_define(operator.lshift, "shl")
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ne": "!=", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _sign)


def _address(context: Any, builder: Any, array: Any, args: Any) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    kind = context.get_value_type(Vector(array.dtype))
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


@intrinsic
def load(_context: Any, array: Any, _first: Any) -> Any:
    """`WIDTH` entries of a contiguous array, from a flat index."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args), align=4)

    return Vector(array.dtype)(array, types.intp), generate


@intrinsic
def store(_context: Any, array: Any, _first: Any, _vector: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args), align=4)

    return types.void(array, types.intp, Vector(array.dtype)), generate


@intrinsic
def spread(_context: Any, value: Any) -> Any:
    """A number in every lane, as float32 or int32."""
    result = Vector(types.float32 if isinstance(value, types.Float) else types.int32)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[0], value, result)

    return result(value), generate


@intrinsic
def lane_numbers(_context: Any) -> Any:
    return Vector(types.int32)(), lambda *_: _WORDS(list(range(WIDTH)))


@intrinsic
def blend(_context: Any, mask: Any, if_true: Any, _if_false: Any) -> Any:
    return if_true(mask, if_true, if_true), lambda _c, builder, _s, args: builder.select(*args)


@intrinsic(prefer_literal=True)
def swap_lanes(_context: Any, vector: Any, flip: Any) -> Any:
    """Lane ``i`` takes lane ``i ^ flip``, for a constant `flip`."""
    if not isinstance(flip, types.IntegerLiteral):
        return None

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        order = _WORDS([lane ^ flip.literal_value for lane in range(WIDTH)])
        return builder.shuffle_vector(args[0], args[0], order)

    return vector(vector, flip), generate


@intrinsic
def mask_bits(_context: Any, mask: Any) -> Any:
    """Bit ``i`` is lane ``i``."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def greatest_lane(_context: Any, vector: Any) -> Any:
    """Of float32 lanes, by their bits: right if any is positive or zero, else negative."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        name, kind = f"llvm.vector.reduce.smax.v{WIDTH}i32", ir.FunctionType(_WORD, [_WORDS])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        bits = builder.call(reduce, [builder.bitcast(args[0], _WORDS)])
        return builder.bitcast(bits, ir.FloatType())

    return types.float32(vector), generate


@intrinsic
def lowest_bit(_context: Any, _bits: Any) -> Any:
    """The number of the lowest bit that is set."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def count_bits(_context: Any, _bits: Any) -> Any:
    return types.int64(types.int64), lambda _c, builder, _s, args: builder.ctpop(args[0])
