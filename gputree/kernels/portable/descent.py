"""Walk all rows down a tree in step."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels, Routes


def load_routes(kernels: Kernels, routes: Routes) -> object:
    *arrays, depth = routes
    return Routes._make([*map(kernels.space.from_host, arrays), depth])


def descend(kernels: Kernels, X: Array, routes: object) -> Array:
    assert isinstance(routes, Routes)
    space, xp, take = kernels.space, kernels.space.xp, kernels.space.take
    leaves = space.empty(X.shape[0], xp.int64)
    for first in range(0, X.shape[0], space.tile_cells):
        last = min(first + space.tile_cells, X.shape[0])
        row = space.arange(last - first) + first
        node = space.full(last - first, 0, xp.int32)
        for _ in range(routes.depth):
            value = X[row, take(routes.feature, node)]
            is_left = space.rules.goes_left(
                value, take(routes.threshold, node), take(routes.missing_left, node)
            )
            node = take(routes.left, node) + space.cast(~is_left, xp.int32)
        leaves[first:last] = space.cast(node, xp.int64)
    return leaves
