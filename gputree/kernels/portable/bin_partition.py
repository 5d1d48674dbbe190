"""Send each row to a child by its bin."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Bins, Segments


def partition_bins(
    kernels: Kernels, bins: Bins, rows: Array, nodes: Segments, feature: Array, goes_left: Array
) -> Array:
    space, xp = kernels.space, kernels.space.xp
    code = bins.by_feature[nodes.spread(feature), space.take(rows, nodes.position)]
    is_left = goes_left[nodes.node, space.cast(code, xp.int64)]
    go_left, n_left = space.empty(rows.shape[0], xp.bool), nodes.sum(is_left)
    space.put(go_left, nodes.position, is_left)
    moved = space.empty(rows.shape[0], xp.int32)
    kernels.partition_rows(rows, nodes, space.cast(n_left, xp.int32), go_left, moved)
    return n_left
