"""Draw each node's features: a Fisher-Yates shuffle, keyed by the node's path."""

from gputree.arrays import Array
from gputree.kernels.interface import POSITION_BITS, Kernels, Segments


def draw_features(
    kernels: Kernels, items: Array, nodes: Segments, keys: Array, n_drawn: int
) -> Array:
    space, xp = kernels.space, kernels.space.xp
    n_features = items.shape[0]
    node = space.arange(nodes.n_nodes)
    last = nodes.start + nodes.count - 1
    features = space.cast(space.arange(n_features), xp.int32)
    order = xp.tile(features[:, None], (1, nodes.n_nodes))
    found = space.full(nodes.n_nodes, False, xp.bool)
    for slot in range(n_features):
        step = space.full(1, slot, xp.int64)
        other = slot + space.rules.draw_below(keys, step, n_features - slot)
        feature = order[other, node]
        space.put(order, (other, node), xp.asarray(order[slot, :], copy=True))
        order[slot, :] = feature
        varies = (items[feature, nodes.start] ^ items[feature, last]) >> POSITION_BITS != 0
        if slot >= n_drawn:
            order[n_drawn - 1, :] = xp.where(varies & ~found, feature, order[n_drawn - 1, :])
        found = found | varies
    return xp.matrix_transpose(order[:n_drawn, :])
