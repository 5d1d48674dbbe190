"""Draw each node's features: a Fisher-Yates shuffle, keyed by the node's path and stopped early."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, select
from gputree.kernels.cpu.threads import CACHE_LINE, Task, Threaded, task_kernel
from gputree.kernels.structures import POSITION_BITS, Segments
from gputree.rules import draw_below

varies: Any = None  # specialised by `task_kernel`


def draw_features(
    kernels: Threaded, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    return draw_with(kernels, _items_vary, (items,), nodes, keys, n_drawn)


def _items_vary(columns: tuple[Array], feature: int, start: int, stop: int) -> bool:
    items = columns[0][at(feature)]
    return (items[at(start)] ^ items[at(stop - 1)]) >> POSITION_BITS != 0


def draw_with(
    kernels: Threaded,
    varies: Callable[..., bool],
    columns: tuple[Array, ...],
    nodes: Segments,
    keys: Array,
    n_drawn: int,
) -> Array:
    """`varies` is like `_items_vary`. The first of `columns` has a row per feature."""
    drawn = np.empty((nodes.n_nodes, n_drawn), np.int32)
    orders = np.empty((kernels.n_threads, len(columns[0]) + 2 * CACHE_LINE), np.int32)
    orders[:] = np.arange(orders.shape[1])
    bounds = kernels.ranges(nodes.n_nodes, 4 * drawn.size)
    inputs = columns, nodes.start, nodes.count, keys
    kernels.launch(task_kernel(_draw, varies=varies), bounds, *inputs, orders, drawn)
    return drawn


def _draw(
    task: Task,
    columns: tuple[Array, ...],
    starts: Array,
    counts: Array,
    keys: Array,
    orders: Array,
    drawn: Array,
) -> None:
    first, last, _, thread = task
    n_features, n_drawn, order = len(columns[0]), drawn.shape[1], orders[thread]
    for node in range(at(first), at(last)):
        own, key = drawn[node], keys[node]
        if counts[node] < 2:
            own[:] = 0
            continue
        for slot in range(n_drawn):
            own[slot] = slot + draw_below(key, slot, n_features - slot)
        for slot in range(n_drawn):
            own[slot] = _swap(order, slot, own[slot])
        _restore(order, n_drawn)
    if n_drawn == n_features:
        return
    # In a loop of their own, the look-ups' cache misses overlap.
    for node in range(at(first), at(last)):
        own, start, stop = drawn[node], starts[node], starts[node] + counts[node]
        if stop - start < 2:
            continue
        slot = 0
        while slot < n_drawn and not varies(columns, own[slot], start, stop):
            slot += 1
        if slot == n_drawn:
            for slot in range(n_features):
                feature = _swap(order, slot, slot + draw_below(keys[node], slot, n_features - slot))
                if slot >= n_drawn and varies(columns, feature, start, stop):
                    own[n_drawn - 1] = feature
                    break
            _restore(order, slot + 1)


def _restore(order: Array, n_slots: int) -> None:
    """Undo the swaps. Beyond the slots, only the homes of features that were drawn have changed."""
    for i in range(n_slots):
        home = select(order[i] < n_slots, i, order[i])
        order[at(home)], order[i] = home, i


def _swap(order: Array, slot: int, other: int) -> int:
    feature = order[at(other)]
    order[at(other)], order[at(slot)] = order[at(slot)], feature
    return feature
