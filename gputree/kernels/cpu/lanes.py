"""Eight int64 at a time, for the one loop that LLVM cannot vectorise by itself: the partition."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from gputree.kernels.cpu.intrinsics import types
from gputree.kernels.interface import POSITION_MASK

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
