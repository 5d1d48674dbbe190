"""Put each node's levels of a nominal feature in the order in which the scan should cut them."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import (
    MISSING_CODE,
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Search,
    Segments,
    Summary,
)
from gputree.rules import NO_CUT


def order_levels(
    kernels: Kernels,
    items: Array,
    stats: Array,
    nodes: Segments,
    summary: Summary,
    search: Search,
    features: tuple[int, ...],
) -> None:
    space, xp = kernels.space, kernels.space.xp
    n_sums, index = summary.n_sums, space.arange(nodes.n_rows)
    starts_node = index == nodes.spread(nodes.offset[:-1])
    for feature in features:
        column = space.take(items[feature, :], nodes.position)
        starts_level = starts_node | ((column ^ xp.roll(column, 1)) >> POSITION_BITS != 0)
        level = space.running_sum(starts_level)[1:]
        first, stop = xp.searchsorted(level, level), xp.searchsorted(level, level, side="right")
        running = space.running_sum(xp.matrix_transpose(space.take(stats, column & POSITION_MASK)))
        sums = space.take(running, stop, axis=1) - space.take(running, first, axis=1)
        weight = sums[n_sums, :] if stats.shape[1] > n_sums else stop - first
        count = sums[-1, :] if search.counted else stop - first
        is_ranked = (column < MISSING_ITEM) & (count >= search.min_level_rows)

        key = sums[0, :]
        if n_sums > 1:
            totals = nodes.spread(xp.matrix_transpose(summary.totals))
            rest = totals[n_sums, :] - weight, totals[:n_sums, :] - sums[:n_sums, :]
            gain = space.rules.gain(weight, rest[0], sums[:n_sums, :], rest[1])
            gain = xp.where(is_ranked & (rest[0] > 0), gain, NO_CUT)
            key = sums[
                nodes.spread(xp.argmax(nodes.max(space.view(gain, xp.int64)), axis=0)), index
            ]
        mean = xp.where(is_ranked, space.rules.level_mean(key, weight), xp.inf)
        order = xp.argsort(mean, stable=True)
        order = space.take(order, xp.argsort(space.take(nodes.node, order), stable=True))
        level = space.take(level, order)
        code = xp.where(
            space.take(is_ranked, order), space.running_sum(level[1:] != level[:-1]), MISSING_CODE
        )
        ordered = (code << POSITION_BITS) | (space.take(column, order) & POSITION_MASK)
        space.put(items, (feature, nodes.position), ordered)
