"""Bootstrap each node's rows, and fold the draws back onto the positions that they came from."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import Segments
from gputree.rules import draw_below


def draw_positions(kernels: Threaded, nodes: Segments, keys: Array) -> Array:
    drawn = np.empty(nodes.n_rows, np.int64)
    kernels.launch(task_kernel(_draw), kernels.tiles(nodes, 1)[0], nodes.offset, keys, drawn)
    return drawn


def _draw(task: Task, offset: Array, keys: Array, drawn: Array) -> None:
    first, last, _, _ = task
    for node in range(at(first), at(last)):
        start, key = offset[node], keys[node]
        count = offset[node + at(1)] - start
        for i in range(count):
            drawn[at(start + i)] = start + draw_below(key, i, count)


def tally_draws(kernels: Threaded, nodes: Segments, drawn: Array, stats: Array) -> Array:
    sums = np.empty((nodes.n_rows, stats.shape[1] + 1), np.int64)
    kernels.launch(
        task_kernel(_tally), kernels.tiles(nodes, 1)[0], nodes.offset, drawn, stats, sums
    )
    return sums


def _tally(task: Task, offset: Array, drawn: Array, stats: Array, sums: Array) -> None:
    start, stop, n_channels = at(offset[task.first]), at(offset[task.last]), at(stats.shape[1])
    sums[start:stop] = 0
    for draw in range(start, stop):
        position = at(drawn[draw])
        for channel in range(n_channels):
            sums[position, channel] += stats[draw, channel]
        sums[position, n_channels] += 1
