"""Sort each feature once, into items whose codes are ranks."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import MISSING_CODE, POSITION_BITS


def sort_columns(kernels: Kernels, X: Array, rows: Array) -> Array:
    space, xp = kernels.space, kernels.space.xp
    items = space.empty((X.shape[1], rows.shape[0]), xp.int64)
    # One column at a time: along an axis, CuPy falls back from radix sort to comparisons.
    for feature in range(X.shape[1]):
        # In float64, because CuPy compares a subnormal float32 as zero.
        column = space.cast(space.take(X[:, feature], rows), xp.float64)
        order = xp.argsort(column, stable=False)
        column = space.take(column, order)
        rank = space.running_sum(column[1:] != column[:-1])
        code = xp.where(xp.isnan(column), MISSING_CODE, rank)
        items[feature, :] = (code << POSITION_BITS) | order
    return items
