"""Draw the rows of several trees, and give each tree its share of the sorted columns."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import column_batches
from gputree.kernels.structures import POSITION_MASK, Segments


def count_draws(
    kernels: Kernels, keys: Array, n_draws: int, n_rows: int, running: Array | None
) -> Array:
    space, xp = kernels.space, kernels.space.xp
    counts = space.full(keys.shape[0] * n_rows, 0, xp.int64)
    first = (space.arange(keys.shape[0]) * n_rows)[:, None]
    total = n_rows if running is None else running[-1]
    for draws in column_batches(space, n_draws, keys.shape[0]):
        index = space.arange(draws.stop - draws.start) + draws.start
        rows = space.rules.draw_finely(keys[:, None], index[None, :], total)
        if running is not None:
            rows = xp.searchsorted(running[:-1], rows, side="right")
        cells = xp.reshape(first + rows, (-1,))
        space.add_at(counts, cells, xp.ones_like(cells))
    return space.cast(counts, xp.float64)


def select_items(kernels: Kernels, items: Array, position: Array, roots: Segments) -> Array:
    space, xp, n_rows = kernels.space, kernels.space.xp, roots.n_rows
    n_features, per_tree = items.shape[0], xp.reshape(position, (roots.n_nodes, -1))
    selected = space.empty(n_features * n_rows + 1, xp.int64)  # the last takes what is dropped
    for features in column_batches(space, n_features, position.shape[0]):
        old = items[features, :]
        new = xp.permute_dims(space.take(per_tree, old & POSITION_MASK, axis=1), (1, 0, 2))
        is_kept = xp.reshape(new >= 0, (-1,))
        place = space.running_sum(is_kept)[:-1] + features.start * n_rows
        new = xp.reshape((old & ~POSITION_MASK)[:, None, :] | new, (-1,))
        space.put(selected, xp.where(is_kept, place, n_features * n_rows), new)
    return xp.reshape(selected[:-1], (n_features, n_rows))
