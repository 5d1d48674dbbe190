"""Check and convert arrays that live on a device, without bringing them to the host."""

from typing import Any

from gputree.arrays import Array, Space
from gputree.inputs.numbers import EXACT_INTEGERS, complex_error, merge_error


def to_floats(space: Space, array: Array, dtype: Any, name: str) -> Array:
    if array.dtype in (space.xp.complex64, space.xp.complex128):
        raise complex_error(name)
    return space.cast(array, dtype)


def to_matrix(space: Space, X: Array, is_training: bool) -> Array:
    """X itself if it is float32 or float64, else a copy in the narrower that holds its values."""
    xp = space.xp
    may_round = X.dtype in (xp.int64, xp.uint64)
    is_wide = may_round or X.dtype in (xp.int32, xp.uint32, xp.float64)
    matrix = to_floats(space, X, xp.float64 if is_wide else xp.float32, "X")
    if is_training and may_round:
        is_large = space.to_host(xp.any(xp.abs(matrix) >= EXACT_INTEGERS, axis=0))
        for i in is_large.nonzero()[0].tolist():
            refuse_merges(space, X[:, i], f"Column {i} of X")
    return matrix


def first_true(space: Space, mask: Array) -> int:
    """The flat index of the first true entry."""
    xp = space.xp
    return int(space.to_host(xp.argmax(space.cast(xp.reshape(mask, (-1,)), xp.int8))))


def refuse_merges(space: Space, column: Array, name: str) -> None:
    values = space.xp.sort(column)
    floats = space.cast(values, space.xp.float64)
    is_merged = (floats[:-1] == floats[1:]) & (values[:-1] != values[1:])
    if space.to_host(space.xp.any(is_merged)):
        first = first_true(space, is_merged)
        raise merge_error(name, *space.to_host(values[first : first + 2]))


def to_column(space: Space, values: Array, name: str, is_training: bool) -> Array:
    """(rows,) in the narrower float that holds `values`."""
    xp = space.xp
    may_round = values.dtype in (xp.int64, xp.uint64)
    if is_training and may_round:
        refuse_merges(space, values, name)
    return to_matrix(space, values, is_training=False)
