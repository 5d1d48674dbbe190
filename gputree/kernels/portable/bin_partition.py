"""Send each row to a child by its bin."""

from gputree.arrays import Array
from gputree.kernels.interface import Bins, Cuts, Kernels, Segments


def partition_bins(kernels: Kernels, bins: Bins, rows: Array, nodes: Segments, cuts: Cuts) -> Array:
    space, xp = kernels.space, kernels.space.xp
    code = bins.by_feature[nodes.spread(cuts.feature), space.take(rows, nodes.position)]
    per_node = cuts.n_below, space.take(bins.n_bins, cuts.feature), cuts.n_left > cuts.n_below
    is_left = space.rules.bin_goes_left(code, *map(nodes.spread, per_node))
    go_left, n_left = space.empty(rows.shape[0], xp.bool), nodes.sum(is_left)
    space.put(go_left, nodes.position, is_left)
    moved = space.empty(rows.shape[0], xp.int32)
    kernels.partition_rows(rows, nodes, space.cast(n_left, xp.int32), go_left, moved)
    return n_left
