"""Work on a grown tree's leaves, each of which still owns a range of the rows."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, prefetch
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import Segments
from gputree.rules import draw_below, quantile_weight

_EQUAL = np.empty(0, np.int64)


def add_to_rows(kernels: Threaded, out: Array, rows: Array, nodes: Segments, values: Array) -> None:
    # Tasks are ranges of `out`, not of leaves: leaves interleave, and would share cache lines.
    bounds = kernels.ranges(len(out), max(len(out) // 2, 1))
    kernels.launch(task_kernel(_add_to_rows), bounds, out, rows, nodes.start, nodes.count, values)


def _add_to_rows(
    task: Task, out: Array, rows: Array, starts: Array, counts: Array, values: Array
) -> None:
    """A leaf's rows rise, because every partition is stable."""
    for node in range(len(starts)):
        low, high = starts[node], starts[node] + counts[node]
        position, value = high, values[node]
        while low < position:
            middle = (low + position) >> 1
            low, position = (middle + 1, position) if rows[middle] < task.first else (low, middle)
        while position < high and rows[at(position)] < task.last:
            out[at(rows[at(position)])] += value
            position += 1


def quantiles(
    kernels: Threaded,
    values: Array,
    weights: Array | None,
    rows: Array,
    nodes: Segments,
    alpha: float,
) -> Array:
    found, scratch = np.empty(nodes.n_nodes), kernels.scratch(2 * len(rows))
    inputs = values, _EQUAL if weights is None else weights, rows, nodes.start, nodes.count, alpha
    bounds, _ = kernels.tiles(nodes, 4)
    kernels.launch(
        task_kernel(_quantiles), bounds, *inputs, scratch.view(np.float64), scratch, found
    )
    return found


def _quantiles(
    task: Task,
    values: Array,
    weights: Array,
    rows: Array,
    starts: Array,
    counts: Array,
    alpha: float,
    float_scratch: Array,
    scratch: Array,
    found: Array,
) -> None:
    for node in range(task.first, task.last):
        own = rows[starts[node] : starts[node] + counts[node]]
        own_values, own_weights = (
            float_scratch[task.thread, : len(own)],
            scratch[task.thread, len(own) :],
        )
        total = 0
        for i in range(len(own)):
            prefetch(values, own[min(i + 24, len(own) - 1)])
            own_values[i] = values[at(own[i])]
            own_weights[i] = weights[at(own[i])] if len(weights) else 1
            total += own_weights[i]
        found[node] = _select(own_values, own_weights, quantile_weight(total, alpha)) + 0.0


def _select(values: Array, weights: Array, wanted: int) -> float:
    """Quickselect without branches on the data: weigh both sides of a pivot, then keep one."""
    size = len(values)
    while True:
        pivot = values[draw_below(size, 0, size)]
        less = at_most = 0
        for i in range(size):
            less += weights[i] * (values[i] < pivot)
            at_most += weights[i] * (values[i] <= pivot)
        if less < wanted <= at_most:
            return pivot
        sign = 1.0 if wanted <= less else -1.0
        wanted -= 0 if wanted <= less else at_most
        n_kept = 0
        for i in range(size):
            value = values[i]
            values[at(n_kept)], weights[at(n_kept)] = value, weights[i]
            n_kept += sign * value < sign * pivot
        size = n_kept
