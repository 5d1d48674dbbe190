"""Vector instructions for the loops that LLVM cannot vectorise by itself."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from gputree.kernels.cpu.intrinsics import types
from gputree.kernels.structures import POSITION_MASK

LANES = 8
HAS_COMPRESS = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
"""Without the instruction, LLVM's substitute takes 1.3 times as long as the scalar loop."""

_WORD = ir.IntType(32)
_NARROW = ir.VectorType(_WORD, LANES)
_VECTOR = ir.VectorType(ir.IntType(64), LANES)
_MASK = ir.VectorType(ir.IntType(1), LANES)


@intrinsic
def partition_lanes(
    _context: Any, items: Any, _first: Any, _n_right: Any, spare: Any, moved: Any, _first_right: Any
) -> Any:
    """`LANES` steps of the loop in `partition._partition_items`, from ``items[first]``.

    Returns how many went right. Both stores are `LANES` wide, whatever the counts.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(argument: int, index: Any) -> Any:
            array = context.make_array(signature.args[argument])(context, builder, args[argument])
            return builder.gep(array.data, [index])

        _, first, n_right, _, _, first_right = args
        positions = _NARROW(None)
        for lane in range(LANES):  # single loads beat the gather instruction
            item = builder.load(address(0, builder.add(first, first.type(lane))))
            position = builder.load(address(4, builder.and_(item, item.type(POSITION_MASK))))
            positions = builder.insert_element(positions, position, _WORD(lane))
        positions = builder.zext(positions, _VECTOR)
        old = builder.load(builder.bitcast(address(0, first), _VECTOR.as_pointer()), align=8)
        new = builder.or_(builder.and_(old, _VECTOR([~POSITION_MASK] * LANES)), positions)
        bound = builder.insert_element(_VECTOR(None), first_right, _WORD(0))
        bounds = builder.shuffle_vector(bound, bound, _NARROW(None))
        is_right = builder.icmp_signed(">=", positions, bounds)

        compress = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_VECTOR, [_VECTOR, _MASK, _VECTOR]),
            f"llvm.experimental.vector.compress.v{LANES}i64",
        )
        for mask, target in (
            (builder.not_(is_right), address(0, builder.sub(first, n_right))),
            (is_right, address(3, n_right)),
        ):
            packed = builder.call(compress, [new, mask, _VECTOR(ir.Undefined)])
            builder.store(packed, builder.bitcast(target, _VECTOR.as_pointer()), align=8)
        n_true = builder.ctpop(builder.bitcast(is_right, ir.IntType(LANES)))
        return builder.zext(n_true, first.type)

    return types.int64(items, types.int64, types.int64, spare, moved, types.int64), generate


@intrinsic
def run_lanes(
    _context: Any, left: Any, stats: Any, items: Any, _channel: Any, sums: Any, _stride: Any
) -> Any:
    """Add the first `LANES` `items` to `LANES` channels of `left`, from `channel` on.

    Step ``i`` of channel ``c`` is kept in ``sums[c * stride + i]``. That is written for the whole
    square, even where there are fewer items or channels.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, stats, items, sums = (
            context.make_array(signature.args[i])(context, builder, args[i]) for i in (0, 1, 2, 4)
        )
        channel, stride, width, number = args[3], args[5], left.nitems, _VECTOR.element

        def address(array: Any, index: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [index]), _VECTOR.as_pointer())

        def masked(action: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [operand.type for operand in operands])
            name = f"llvm.masked.{action}.v{LANES}i64.p0"
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, name), operands
            )

        room = builder.insert_element(_VECTOR(None), builder.sub(width, channel), _WORD(0))
        room = builder.shuffle_vector(room, room, _NARROW(None))
        exists = builder.icmp_signed("<", _VECTOR(list(range(LANES))), room)
        total = masked("load", _VECTOR, address(left, channel), _WORD(8), exists, _VECTOR(None))
        steps = []
        for i in range(LANES):
            is_item = builder.icmp_signed("<", number(i), items.nitems)
            item = builder.load(
                builder.gep(items.data, [builder.select(is_item, number(i), number(0))])
            )
            cell = builder.add(
                builder.mul(builder.and_(item, number(POSITION_MASK)), width), channel
            )
            mask = builder.select(is_item, exists, _MASK(None))
            row = masked("load", _VECTOR, address(stats, cell), _WORD(8), mask, _VECTOR(None))
            steps.append(total := builder.add(total, row))
        masked("store", ir.VoidType(), total, address(left, channel), _WORD(8), exists)
        for lane, run in enumerate(_transpose(builder, steps)):
            first = builder.mul(builder.add(channel, number(lane)), stride)
            builder.store(run, address(sums, first), align=8)

    return types.void(left, stats, items, types.int64, sums, types.int64), generate


def _transpose(builder: Any, vectors: list[Any]) -> list[Any]:
    """Each round deals the lanes of all vectors into two halves, the even ones and the odd."""
    halves = [_NARROW(list(range(first, 2 * LANES, 2))) for first in (0, 1)]
    for _ in range(LANES.bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        vectors = [builder.shuffle_vector(*pair, half) for half in halves for pair in pairs]
    return vectors


@intrinsic(prefer_literal=True)
def load_lanes(_context: Any, array: Any, _index: Any, size: Any) -> Any:
    """A constant number of int64s from a flat index, as a tuple."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    result = types.UniTuple(types.int64, size.literal_value)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        values = [builder.load(builder.gep(data, [_WORD(i)])) for i in range(len(result))]
        return context.make_tuple(builder, result, values)

    return result(array, types.intp, size), generate


@intrinsic
def add_lanes(_context: Any, array: Any, _index: Any, values: Any) -> Any:
    """Add a tuple of int64s to as many entries from a flat index, in one instruction."""
    kind = ir.VectorType(ir.IntType(64), len(values))

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        address, vector = builder.bitcast(data, kind.as_pointer()), kind(None)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, args[2])):
            vector = builder.insert_element(vector, value, _WORD(lane))
        builder.store(builder.add(builder.load(address, align=8), vector), address, align=8)

    return types.void(array, types.intp, values), generate
