"""Draw each node's features, a thread per node."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.warps import thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import POSITION_BITS, Segments
from gputree.rules import draw_below


def draw_features(
    kernels: Kernels, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    order = kernels.space.empty((len(items), nodes.n_nodes), np.int32)
    args = items, nodes.start, nodes.count, keys, int(n_drawn), order
    launch(kernels.space, compiled(_shuffle), nodes.n_nodes, *args)
    return order[:n_drawn].T.copy()


def _shuffle(
    items: Array, start: Array, count: Array, keys: Array, n_drawn: int, order: Array
) -> None:
    node = thread_index()
    if node >= len(keys):
        return
    for slot in range(len(order)):
        order[slot, node] = slot
    first, last = start[node], start[node] + count[node] - 1
    found = False
    for slot in range(len(order)):
        other = slot + draw_below(keys[node], slot, len(order) - slot)
        feature = order[other, node]
        order[other, node] = order[slot, node]
        varies = (items[feature, first] ^ items[feature, last]) >> POSITION_BITS != 0
        if (slot < n_drawn) | varies:
            order[min(slot, n_drawn - 1), node] = feature
        found = found | varies
        if found & (slot >= n_drawn - 1):
            return
