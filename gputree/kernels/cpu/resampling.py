"""Bootstrap each node's rows, and fold the draws back onto the positions that they came from."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at
from gputree.kernels.cpu.threads import Threaded
from gputree.kernels.interface import Segments
from gputree.rules import draw_below


def draw_positions(kernels: Threaded, nodes: Segments, keys: Array) -> Array:
    drawn = np.empty(nodes.n_rows, np.int64)
    kernels.run(compiled(_draw), kernels.node_ranges(nodes, 1), nodes.offset, keys, drawn)
    return drawn


def _draw(first: int, last: int, offset: Array, keys: Array, drawn: Array) -> None:
    for node in range(at(first), at(last)):
        start, key = offset[node], keys[node]
        count = offset[node + at(1)] - start
        for i in range(count):
            drawn[at(start + i)] = start + draw_below(key, i, count)


def tally_draws(kernels: Threaded, nodes: Segments, drawn: Array, stats: Array) -> Array:
    sums = np.empty((nodes.n_rows, stats.shape[1] + 1), np.int64)

    def tally(first: int, last: int) -> None:
        start, stop = nodes.offset[first], nodes.offset[last]
        sums[start:stop] = 0
        compiled(_tally)(start, stop, drawn, stats, sums)

    kernels.run(tally, kernels.node_ranges(nodes, 1))
    return sums


def _tally(start: int, stop: int, drawn: Array, stats: Array, sums: Array) -> None:
    n_channels = at(stats.shape[1])
    for draw in range(at(start), at(stop)):
        position = at(drawn[draw])
        for channel in range(n_channels):
            sums[position, channel] += stats[draw, channel]
        sums[position, n_channels] += 1
