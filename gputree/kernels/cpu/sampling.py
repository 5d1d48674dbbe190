"""Draw each node's features: a Fisher-Yates shuffle, keyed by the node's path and stopped early."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.interface import POSITION_BITS, Segments
from gputree.rules import draw_below


def draw_features(
    kernels: Threaded, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    drawn = np.empty((nodes.n_nodes, n_drawn), np.int32)
    orders = np.tile(np.arange(len(items) + 16, dtype=np.int32), (kernels.n_threads, 1))
    bounds = kernels.ranges(nodes.n_nodes, 4 * drawn.size)
    kernels.launch(task_kernel(_draw), bounds, items, nodes.start, nodes.count, keys, orders, drawn)
    return drawn


def _draw(
    task: Task,
    items: Array,
    starts: Array,
    counts: Array,
    keys: Array,
    orders: Array,
    drawn: Array,
) -> None:
    first, last, _, thread = task
    n_features, n_drawn, order = len(items), drawn.shape[1], orders[thread]
    for node in range(at(first), at(last)):
        if counts[node] < 2:
            drawn[node, :] = 0
            continue
        low, high = at(starts[node]), at(starts[node] + counts[node] - 1)
        slot, found = 0, False
        while slot < n_drawn or (slot < n_features and not found):
            other = at(slot + draw_below(keys[node], slot, n_features - slot))
            feature = at(order[other])
            order[other], order[slot] = order[slot], feature
            found = found or (items[feature, low] ^ items[feature, high]) >> POSITION_BITS != 0
            if slot < n_drawn or found:
                drawn[node, min(slot, n_drawn - 1)] = feature
            slot += 1
        # Undo the swaps. Beyond `slot`, only the homes of features that were drawn have changed.
        for i in range(slot):
            if order[i] >= slot:
                order[at(order[i])] = order[i]
            order[i] = i
