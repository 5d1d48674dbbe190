"""Sum each node's statistics by feature and bin."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.scan import column_batches
from gputree.kernels.structures import Bins, Segments


def accumulate(
    kernels: Kernels,
    bins: Bins,
    stats: Array,
    rows: Array,
    nodes: Segments,
    first: int,
    is_built: Array,
    histograms: Array,
) -> None:
    space, xp = kernels.space, kernels.space.xp
    n_nodes, n_features, width, n_channels = histograms.shape
    # Only the device knows which rows count. The others add nothing, to any node of the batch:
    # on a card, atomics that all went to one node would take turns.
    slot = space.arange(nodes.n_nodes) - first
    counts = nodes.spread(is_built & (slot >= 0) & (slot < n_nodes))
    base = nodes.spread(slot % n_nodes * (n_features * width))
    rows = space.take(rows, nodes.position)
    values = [xp.where(counts, space.take(stats[:, c], rows), 0) for c in range(n_channels)]
    histograms[...] = 0
    flat = xp.reshape(histograms, (-1,), copy=False)
    for features in column_batches(space, n_features, nodes.n_rows):
        code = space.cast(space.take(bins.by_feature[features, :], rows, axis=1), xp.int64)
        cell = (base + space.arange(n_features)[features, None] * width + code) * n_channels
        for channel, value in enumerate(values):
            added = xp.reshape(xp.broadcast_to(value, cell.shape), (-1,))
            space.add_at(flat, xp.reshape(cell + channel, (-1,)), added)
