"""The few machine operations that Numba has no name for."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

types: Any = numba.types
at: Any = numba.uintp
"""Marks an index as never negative, which spares Numba's test for indexing from the end."""


def _reinterpret(source: Any, target: Any) -> Any:
    @intrinsic
    def reinterpret(_context: Any, _value: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(target))

        return target(source), generate

    return reinterpret


float_bits = _reinterpret(types.float64, types.int64)
float32_bits = _reinterpret(types.float32, types.int32)
bits_float = _reinterpret(types.int64, types.float64)


@intrinsic
def select(_context: Any, _condition: Any, if_true: Any, if_false: Any) -> Any:
    """``if_true if condition else if_false``, never compiled to a branch that would mispredict."""
    result = _context.unify_types(types.unliteral(if_true), types.unliteral(if_false))

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return result(types.boolean, result, result), generate


@intrinsic
def prefetch(_context: Any, array: Any, _index: Any) -> Any:
    """Start loading a contiguous array's element, by flat index. Any index is harmless."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        address = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, keep_in_all_caches, as_data = word(0), word(3), word(1)
        builder.call(function, [address, for_reading, keep_in_all_caches, as_data])

    return types.void(array, types.intp), generate


@intrinsic(prefer_literal=True)
def local_array(_context: Any, size: Any, like: Any) -> Any:
    """A vector of constant `size` on the stack, so that it can live in registers.

    It ends with the function that makes it, so it must not be returned.
    With a size of 0, for lengths that are known only at run time, it is the vector `like` itself.
    """
    if not isinstance(size, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if size.literal_value == 0:
            return args[1]
        element = context.get_data_type(like.dtype)
        item_size = context.get_abi_sizeof(element)
        array = context.make_array(like)(context, builder)
        context.populate_array(
            array,
            data=cgutils.alloca_once(builder, element, size=size.literal_value),
            shape=[context.get_constant(types.intp, size.literal_value)],
            strides=[context.get_constant(types.intp, item_size)],
            itemsize=item_size,
            meminfo=None,
        )
        return array._getvalue()

    return like(size, like), generate


@intrinsic
def fetch_add(_context: Any, array: Any, _index: Any, _amount: Any) -> Any:
    """Add to an int64 atomically, in order with other memory accesses. Returns its old value."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.atomic_rmw("add", builder.gep(data, [args[1]]), args[2], "seq_cst")

    return types.int64(array, types.intp, types.int64), generate


@intrinsic
def poll(_context: Any, array: Any, _index: Any) -> Any:
    """Read an int64 that another thread writes, as one step of a busy wait."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if builder.module.triple.startswith("x86"):  # leave the core to its other hardware thread
            kind = ir.FunctionType(ir.VoidType(), [])
            pause = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.sse2.pause")
            builder.call(pause, [])
        data = context.make_array(array)(context, builder, args[0]).data
        return builder.load_atomic(builder.gep(data, [args[1]]), "acquire", 8)

    return types.int64(array, types.intp), generate


@intrinsic
def elements(_context: Any, values: Any, _index: Any) -> Any:
    """The tuple `values`, with each contiguous vector replaced by its element at the index."""
    if any(
        isinstance(kind, types.Array) and (kind.ndim, kind.layout) != (1, "C") for kind in values
    ):
        return None
    result = types.Tuple([getattr(kind, "dtype", kind) for kind in values])

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        members = cgutils.unpack_tuple(builder, args[0])
        for i, kind in enumerate(values):
            if isinstance(kind, types.Array):
                data = context.make_array(kind)(context, builder, members[i]).data
                members[i] = context.unpack_value(builder, kind.dtype, builder.gep(data, [args[1]]))
        return context.make_tuple(builder, result, members)

    return result(values, types.uintp), generate
