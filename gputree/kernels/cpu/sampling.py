"""Draw each node's features: a Fisher-Yates shuffle, keyed by the node's path and stopped early."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at
from gputree.kernels.cpu.threads import Threaded
from gputree.kernels.interface import POSITION_BITS, Segments
from gputree.rules import draw_below


def draw_features(
    kernels: Threaded, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    drawn = np.empty((nodes.n_nodes, n_drawn), np.int32)

    def draw(first: int, last: int) -> None:
        order = np.arange(len(items), dtype=np.int32)
        compiled(_draw)(first, last, items, nodes.start, nodes.count, keys, order, drawn)

    kernels.run(draw, kernels.ranges(nodes.n_nodes, drawn.size))
    return drawn


def _draw(
    first: int,
    last: int,
    items: Array,
    starts: Array,
    counts: Array,
    keys: Array,
    order: Array,
    drawn: Array,
) -> None:
    n_features, n_drawn = len(order), drawn.shape[1]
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
