"""Draw each node's features: a Fisher-Yates shuffle, keyed by the node's path."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import column_batches
from gputree.kernels.structures import POSITION_BITS, Segments


def draw_features(
    kernels: Kernels, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    space, xp = kernels.space, kernels.space.xp
    n_features = items.shape[0]
    node = space.arange(nodes.n_nodes)
    last = nodes.start + nodes.count - 1
    features = space.cast(space.arange(n_features), xp.int32)
    order = xp.tile(features[:, None], (1, nodes.n_nodes))
    flat, first_varying = xp.reshape(order, (-1,), copy=False), xp.full_like(node, n_features)
    for slots in column_batches(space, n_features, nodes.n_nodes):
        slot = space.arange(n_features)[slots, None]
        other = (
            slot + space.rules.draw_below(keys, slot, n_features - slot)
        ) * nodes.n_nodes + node
        for i in range(slots.start, slots.stop):  # only the swaps depend on each other
            cells = other[i - slots.start, :]
            feature = space.take(flat, cells)
            space.put(flat, cells, xp.asarray(order[i, :], copy=True))
            order[i, :] = feature
        drawn = order[slots, :]
        varies = (items[drawn, nodes.start] ^ items[drawn, last]) >> POSITION_BITS != 0
        first_varying = xp.minimum(
            first_varying, xp.min(xp.where(varies, slot, n_features), axis=0)
        )
    order[n_drawn - 1, :] = order[xp.maximum(first_varying % n_features, n_drawn - 1), node]
    return xp.matrix_transpose(order[:n_drawn, :])
