"""Walk all rows down a tree in step."""

from collections.abc import Iterator

from gputree.arrays import Array, Space
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import column_batches
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL, Forest, Routes


def load_routes(kernels: Kernels, routes: Routes) -> object:
    *arrays, depth = routes
    return Routes._make([*map(kernels.space.from_host, arrays), depth])


def load_forest(kernels: Kernels, forest: Forest) -> object:
    routes, values = load_routes(kernels, forest.routes), kernels.space.from_host(forest.values)
    return Forest._make([routes, values, kernels.space.from_host(forest.root), *forest[3:]])


def descend(kernels: Kernels, X: Array, routes: object) -> Array:
    assert isinstance(routes, Routes)
    space, xp = kernels.space, kernels.space.xp
    leaves = space.empty(X.shape[0], xp.int64)
    for batch, rows in _batches(space, X.shape[0]):
        root = space.full(rows.shape[0], 0, xp.int32)
        leaves[batch] = space.cast(_walk(space, X, rows, routes, root, routes.depth), xp.int64)
    return leaves


def add_leaves(
    kernels: Kernels, X: Array, rows: Array | None, forest: object, trees: range, out: Array
) -> None:
    assert isinstance(forest, Forest)
    space, width = kernels.space, forest.values.shape[1]
    for batch, indices in _batches(space, X.shape[0] if rows is None else rows.shape[0]):
        chosen = indices if rows is None else rows[batch]
        sums = space.take(out, chosen)
        for part in column_batches(space, len(trees), chosen.shape[0]):  # few rows, many trees
            some = trees[part]
            which = slice(some[0], some[-1] + 1, some.step)
            roots = space.xp.broadcast_to(forest.root[which, None], (len(some), chosen.shape[0]))
            leaves = _walk(space, X, chosen, forest.routes, roots, forest.depth[which].max())
            for i, column in enumerate(forest.column[which].tolist()):
                sums[:, column : column + width] += space.take(forest.values, leaves[i, :])
        space.put(out, chosen, sums)


def _batches(space: Space, n_rows: int) -> Iterator[tuple[slice, Array]]:
    for first in range(0, n_rows, space.tile_cells):
        last = min(first + space.tile_cells, n_rows)
        yield slice(first, last), space.arange(last - first) + first


def _walk(space: Space, X: Array, rows: Array, routes: Routes, node: Array, depth: int) -> Array:
    xp, take, int32 = space.xp, space.take, space.xp.int32
    for _ in range(depth):
        value = X[rows, take(routes.feature, node)]
        threshold, missing_left = take(routes.threshold, node), take(routes.missing_left, node)
        is_left = space.rules.goes_left(value, threshold, missing_left)
        if routes.listed.shape[0]:
            is_level = xp.isnan(threshold) & ~xp.isnan(value)
            level = space.cast(xp.where(is_level, value, NO_LEVEL), xp.int64)
            key = (space.cast(node, xp.int64) << LEVEL_BITS) | level
            is_listed = take(routes.listed, xp.searchsorted(routes.listed[:-1], key)) == key
            by_level = space.rules.level_goes_left(is_listed, missing_left)
            is_left = xp.where(xp.isnan(threshold), by_level, is_left)
        node = take(routes.left, node) + space.cast(~is_left, int32)
    return node
