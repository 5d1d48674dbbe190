"""Put each node's levels of a nominal feature in the order in which the scan should cut them."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at
from gputree.kernels.cpu.threads import Task, Threaded, part_of, task_kernel
from gputree.kernels.structures import (
    LEVEL_BITS,
    MISSING_CODE,
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Search,
    Segments,
    Summary,
)
from gputree.rules import NO_CUT, gain, level_mean

N_CHANNELS = 0  # specialised by `task_kernel`; 0: any number


def order_levels(
    kernels: Threaded,
    items: Array,
    stats: Array,
    nodes: Segments,
    summary: Summary,
    search: Search,
    features: tuple[int, ...],
) -> None:
    n_channels, n_sums = stats.shape[1], summary.n_sums
    # A level's row in the table: its channels, then its number of items, then its first item.
    weight = n_sums if n_channels > n_sums else n_channels
    layout = n_channels + 2, n_sums, weight, n_channels - search.counted
    n_levels = min(items.shape[1], 1 << LEVEL_BITS) + 1
    tables = np.empty((kernels.n_threads, n_levels * layout[0]), np.int64)
    keys = np.empty((kernels.n_threads, n_levels))
    bounds, parts = kernels.tiles(nodes, len(features), len(features))
    kernels.launch(
        task_kernel(_order_levels, N_CHANNELS=n_channels if n_channels <= 3 else 0),
        bounds,
        *(items, stats, np.array(features), parts),
        *(nodes.start, nodes.count, summary.totals, search.is_open, layout, search.min_level_rows),
        *(tables, keys, np.empty(keys.shape, np.int64), kernels.scratch(items.shape[1])),
        parts=parts,
    )


def _order_levels(
    task: Task,
    items: Array,
    stats: Array,
    features: Array,
    parts: int,
    starts: Array,
    counts: Array,
    totals: Array,
    is_open: Array,
    layout: tuple[int, int, int, int],
    min_rows: int,
    tables: Array,
    keys: Array,
    orders: Array,
    spares: Array,
) -> None:
    first, last, part, thread = task
    table, order, spare = tables[thread], orders[thread], spares[thread]
    n_channels, width = N_CHANNELS or stats.shape[1], layout[0]
    first_slot, last_slot = part_of(len(features), part, parts)
    for node in range(first, last):
        for slot in range(first_slot, last_slot * is_open[node]):
            column = items[features[slot], starts[node] : starts[node] + counts[node]]
            if column[0] >= MISSING_ITEM or (
                min_rows == 1 and (column[0] ^ column[-1]) >> POSITION_BITS == 0
            ):
                continue
            n_levels = i = 0
            while i < len(column):
                row, begin, code = table[n_levels * width :], i, column[i] >> POSITION_BITS
                for channel in range(n_channels):
                    row[channel] = 0
                while i < len(column) and column[at(i)] >> POSITION_BITS == code:
                    spare[at(i)] = position = column[at(i)] & POSITION_MASK
                    for channel in range(n_channels):
                        row[channel] += stats[position, channel]
                    i += 1
                row[n_channels], row[n_channels + 1] = i - begin, begin
                order[n_levels] = (code << POSITION_BITS) | n_levels
                n_levels += 1
            order_items(order[:n_levels], table, layout, totals[node], min_rows, keys[thread])
            i = 0
            for item in order[:n_levels]:
                row = table[(item & POSITION_MASK) * width :]
                for j in range(row[n_channels]):
                    column[at(i + j)] = (item & ~POSITION_MASK) | spare[at(row[n_channels + 1] + j)]
                i += row[n_channels]


def order_items(
    items: Array,
    table: Array,
    layout: tuple[int, int, int, int],
    total: Array,
    min_rows: int,
    keys: Array,
) -> None:
    """Sort one item per level by its mean, and give it its rank for a code, or make it missing.

    Positions are rows of the flat `table`. `layout` is a row's width, its number of sums, and where
    its weight and count are. `keys` is scratch.
    """
    width, n_sums, weight, count = layout
    for i in range(len(items)):
        if table[(items[i] & POSITION_MASK) * width + count] < min_rows:
            items[i] |= MISSING_ITEM
    channel, best = 0, NO_CUT
    for k in range(n_sums if n_sums > 1 else 0):
        for item in items:
            row = table[(item & POSITION_MASK) * width :]
            score = gain(row[weight], total[n_sums] - row[weight], row[k], total[k] - row[k])
            if item < MISSING_ITEM and score > best:
                channel, best = k, score
    for i in range(len(items)):
        row = table[(items[i] & POSITION_MASK) * width :]
        keys[i] = level_mean(row[channel], row[weight]) if items[i] < MISSING_ITEM else np.inf
    _shell_sort(keys, items)
    for i in range(len(items)):
        code = i if items[i] < MISSING_ITEM else MISSING_CODE
        items[i] = (code << POSITION_BITS) | (items[i] & POSITION_MASK)


def _shell_sort(keys: Array, items: Array) -> None:
    """By key, then by item."""
    gap = 1
    while 5 * gap < len(items):
        gap = gap * 9 // 4 + 2
    while gap > 0:
        for i in range(gap, len(items)):
            key, item, j = keys[i], items[i], i
            while j >= gap and (keys[at(j - gap)], items[at(j - gap)]) > (key, item):
                keys[at(j)], items[at(j)] = keys[at(j - gap)], items[at(j - gap)]
                j -= gap
            keys[at(j)], items[at(j)] = key, item
        gap = 0 if gap == 1 else max(1, gap * 4 // 9)
