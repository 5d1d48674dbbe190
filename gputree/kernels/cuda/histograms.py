"""Sum each node's statistics by feature and bin, in shared memory.

Blocks take equal shares of the rows to be summed, and a group of features each. A share holds a
piece of one huge node, or many small nodes. A long piece is summed in shared memory and then added
to the node's histogram; a short one goes there directly::

    rows to sum   [      node 0       ][2][5][  node 6  ]
    shares        [ block 0 ][ block 1    ][   block 2   ]

A thread keeps one feature, and neighbouring threads take the same row. So a warp reads few rows,
and its lanes seldom meet on one address, even if most rows share a bin.

Only 32-bit atomics are native to shared memory, so a sum is two words, and the thread that makes
the low one wrap around carries 1 to the high one. The second half of the channels (counts, and
padding) keep their low word alone, and carry straight to the histogram. Words are laid out as::

    [low word of each channel, high word of the first half][bin][feature of the group]
"""

from typing import Any

import numpy as np
from cupyx import jit

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import BLOCK, BUSY_THREADS, compiled, launch_blocks
from gputree.kernels.cuda.warps import block_index, count_up_to, group, index_in_block
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Bins, Segments

SHARED_WORDS = 12 << 10
"""48 KiB, which every card gives a block without being asked."""
MAX_GROUPS = (1 << 16) - 1
LEAST_SHARE = 1 << 10
LONG_PIECE = 2
"""Rows per bin. With fewer, emptying shared memory takes about as many atomics as it saves."""

# Replaced in each compiled copy.
N_CHANNELS: Any = None
N_WORDS: Any = None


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
    space, (n_nodes, n_features, _, n_channels) = kernels.space, histograms.shape
    n_words = n_channels + n_channels // 2
    n_fitting = SHARED_WORDS // (bins.width * n_words)
    n_groups = -(-n_features // min(n_fitting or BLOCK, BLOCK))
    long_piece = LONG_PIECE * bins.width if n_fitting else nodes.n_rows + 1
    n_shares = max(1, min(nodes.n_rows // LEAST_SHARE, BUSY_THREADS // BLOCK // n_groups))
    batch = slice(first, first + n_nodes)
    offset = space.running_sum(nodes.count[batch] * is_built[batch])
    histograms.fill(0)
    sums = histograms.reshape(n_nodes, n_features, -1).view(np.uint64)
    sizes = bins.width, -(-n_features // n_groups), long_piece
    args = bins.by_row, stats, rows, nodes.start[batch], offset, sums, *sizes
    kernel = compiled(_accumulate, N_CHANNELS=n_channels, N_WORDS=n_words)
    for first_group in range(0, n_groups, MAX_GROUPS):
        grid = n_shares, min(MAX_GROUPS, n_groups - first_group)
        launch_blocks(space, kernel, grid, *args, first_group)


def _accumulate(
    codes: Array, stats: Array, rows: Array, start: Array, offset: Array, sums: Array,
    width: int, group_size: int, long_piece: int, first_group: int,
) -> None:  # fmt: skip
    words = jit.shared_memory(np.uint32, SHARED_WORDS)
    first_feature = (first_group + group()) * group_size
    n_features = min(group_size, np.int64(codes.shape[1]) - first_feature)
    own_row, slot = index_in_block() // n_features, index_in_block() % n_features
    feature, step = first_feature + slot, BLOCK // n_features
    n_rows, n_shares = offset[len(start)], np.int64(jit.gridDim.x)
    first, stop = n_rows * block_index() // n_shares, n_rows * (block_index() + 1) // n_shares
    while first < stop:
        node = count_up_to(offset, first) - 1
        length = min(stop, offset[node + 1]) - first
        begin = start[node] + first - offset[node]
        end = begin + length
        own = begin + own_row if own_row < step else end
        if length < long_piece:
            for position in range(own, end, step):
                row = rows[position]
                for channel in jit.range(N_CHANNELS, unroll=True):
                    _add(sums, node, feature, codes[row, feature], channel, stats[row, channel])
        else:
            for word in range(index_in_block(), width * n_features * N_WORDS, BLOCK):
                words[word] = np.uint32(0)
            jit.syncthreads()
            _fill_words(
                words, width, n_features, slot, sums, node, feature, codes, stats, rows, own, end
            )
            jit.syncthreads()
            _add_words(words, width, n_features, sums, node, first_feature)
            jit.syncthreads()
        first += length


def _add(sums: Array, node: Any, feature: Any, code: Any, channel: Any, value: Any) -> None:
    if value != 0:
        jit.atomic_add(sums, (node, feature, code * N_CHANNELS + channel), np.uint64(value))


def _fill_words(
    words: Array, width: int, n_features: Any, slot: Any, sums: Array, node: Any, feature: Any,
    codes: Array, stats: Array, rows: Array, first: Any, stop: Any,
) -> None:  # fmt: skip
    """Four rows are asked for before any is used, so that the waits for memory overlap."""
    plane, step, last = width * n_features, BLOCK // n_features, stop - 1
    for at in range(first, stop, 4 * step):
        a, b = rows[at], rows[min(at + step, last)]
        c, d = rows[min(at + 2 * step, last)], rows[min(at + 3 * step, last)]
        code_a, code_b = codes[a, feature], codes[b, feature]
        code_c, code_d = codes[c, feature], codes[d, feature]
        for channel in jit.range(N_CHANNELS, unroll=True):
            base = channel * plane + slot
            of_a = stats[a, channel]
            of_b = stats[b, channel] * np.int64(at + step < stop)
            of_c = stats[c, channel] * np.int64(at + 2 * step < stop)
            of_d = stats[d, channel] * np.int64(at + 3 * step < stop)
            of_a = _add_to_words(words, base + code_a * n_features, plane, channel, of_a)
            of_b = _add_to_words(words, base + code_b * n_features, plane, channel, of_b)
            of_c = _add_to_words(words, base + code_c * n_features, plane, channel, of_c)
            of_d = _add_to_words(words, base + code_d * n_features, plane, channel, of_d)
            _add(sums, node, feature, code_a, channel, of_a)
            _add(sums, node, feature, code_b, channel, of_b)
            _add(sums, node, feature, code_c, channel, of_c)
            _add(sums, node, feature, code_d, channel, of_d)


def _add_to_words(words: Array, cell: Any, plane: Any, channel: Any, value: Any) -> Any:
    """Add an int64, and return the part of it that shared memory has no word for."""
    low, high = np.uint32(value), np.uint32(value >> 32)
    if low != np.uint32(0):
        before = jit.atomic_add(words, cell, low)
        high += np.uint32(before + low < before)
    if N_CHANNELS + channel >= N_WORDS:
        return np.int64(np.uint64(high) << np.uint64(32))
    if high != np.uint32(0):
        jit.atomic_add(words, cell + N_CHANNELS * plane, high)
    return 0


def _add_words(
    words: Array, width: int, n_features: Any, sums: Array, node: Any, first_feature: Any
) -> None:
    plane = width * n_features
    for index in range(index_in_block(), plane, BLOCK):
        feature = np.int64(np.uint32(index) // np.uint32(width))
        code = index - feature * width
        for channel in jit.range(N_CHANNELS, unroll=True):
            cell = channel * plane + code * n_features + feature
            total = np.uint64(words[cell])
            if N_CHANNELS + channel < N_WORDS:
                total += np.uint64(words[cell + N_CHANNELS * plane]) << np.uint64(32)
            _add(sums, node, first_feature + feature, code, channel, np.int64(total))
