"""Sum each node's statistics by feature and bin.

Tasks take equal shares of the rows, so a large node is cut into pieces. Its first piece is summed
in place. Each later one starts a task, which sums it apart; those sums are added in afterwards.
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, prefetch
from gputree.kernels.cpu.lanes import add_lanes, load_lanes
from gputree.kernels.cpu.threads import MAX_TASK_CELLS, Task, Threaded, part_of, task_kernel
from gputree.kernels.interface import Bins, Segments

CLEARING_ROWS = 64
"""Clearing a histogram takes about as long as adding this many rows."""
GROUP_CHANNELS = 128
"""Features times channels in one pass over a node's rows: their bins then fit the second cache."""
LOOKAHEAD = 16

N_CHANNELS = 0  # specialised by `task_kernel`


def accumulate(
    kernels: Threaded,
    bins: Bins,
    stats: Array,
    rows: Array,
    nodes: Segments,
    first: int,
    is_built: Array,
    histograms: Array,
) -> None:
    n_nodes, n_features, _, n_channels = histograms.shape
    batch = slice(first, first + n_nodes)
    cells = (nodes.n_rows // nodes.n_nodes + CLEARING_ROWS) * n_nodes * n_features
    n_tasks = max(
        min(kernels.n_tasks(cells // 16), 2 * kernels.n_threads), cells // (8 * MAX_TASK_CELLS)
    )
    flat = histograms.reshape(n_nodes, n_features, -1)
    pieces, owners = np.empty((n_tasks - 1, *flat.shape[1:]), np.int64), np.empty(n_tasks, np.int64)
    inputs = bins.by_row, bins.n_bins, stats.reshape(-1), rows
    work = nodes.start[batch], nodes.count[batch], is_built[batch]
    kernel = task_kernel(_accumulate, N_CHANNELS=n_channels)
    kernels.launch(kernel, np.arange(n_tasks + 1), *inputs, *work, flat, pieces, owners)
    if n_tasks > 1:
        bounds = kernels.ranges(n_features, pieces.size // 16)
        kernel = task_kernel(_add_pieces, N_CHANNELS=n_channels)
        kernels.launch(kernel, bounds, bins.n_bins, flat, pieces, owners)


def _accumulate(
    task: Task,
    codes: Array,
    n_bins: Array,
    stats: Array,
    rows: Array,
    starts: Array,
    counts: Array,
    is_built: Array,
    histograms: Array,
    pieces: Array,
    owners: Array,
) -> None:
    total = 0
    for node in range(len(counts)):
        total += is_built[node] * (counts[node] + CLEARING_ROWS)
    first, last = part_of(total, task[0], len(owners))
    owners[task[0]] = -1
    offset = 0
    for node in range(len(counts)):
        if is_built[node] and offset < last:
            low, high = max(first - offset, 0), min(last - offset, counts[node])
            if offset >= first or low < high:
                if offset < first:
                    owners[task[0]] = node
                target = histograms[node] if offset >= first else pieces[task[0] - 1]
                _sum_rows(
                    codes, n_bins, stats, rows[starts[node] + low : starts[node] + high], target
                )
            offset += counts[node] + CLEARING_ROWS


def _sum_rows(codes: Array, n_bins: Array, stats: Array, rows: Array, histogram: Array) -> None:
    n_features, stride = histogram.shape
    n_groups = -(-n_features * N_CHANNELS // GROUP_CHANNELS)
    for group in range(n_groups):
        first, last = part_of(n_features, group, n_groups)
        for feature in range(first, last):
            histogram[feature, : (n_bins[feature] + 1) * N_CHANNELS] = 0
        for i in range(len(rows)):
            ahead = np.int64(rows[min(i + LOOKAHEAD, len(rows) - 1)])
            prefetch(codes, ahead * n_features + first)
            prefetch(codes, ahead * n_features + last - 1)
            prefetch(stats, ahead * N_CHANNELS)
            row = at(rows[i])
            values = load_lanes(stats, rows[i] * N_CHANNELS, N_CHANNELS)
            for feature in range(first, last):
                code = np.int64(codes[row, at(feature)])
                add_lanes(histogram, feature * stride + code * N_CHANNELS, values)


def _add_pieces(task: Task, n_bins: Array, histograms: Array, pieces: Array, owners: Array) -> None:
    for feature in range(task[0], task[1]):
        for piece in range(len(pieces)):
            if owners[piece + 1] >= 0:
                target, source = histograms[owners[piece + 1], feature], pieces[piece, feature]
                for i in range((n_bins[feature] + 1) * N_CHANNELS):
                    target[i] += source[i]
