"""Centre and scale each node's targets, and round them to integers.

A node's targets are gathered once, into the slots that their statistics will fill, so that the
later passes read in sequence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import (
    at,
    bits_float,
    float_bits,
    local_array,
    prefetch,
    select,
)
from gputree.kernels.cpu.threads import CACHE_LINE, Task, Threaded, task_kernel
from gputree.kernels.structures import Samples, Segments, Summary, Weighting
from gputree.rules import (
    fixed_by_count,
    fixed_by_weight,
    fixed_mean,
    fixed_weight,
    midrange,
    normalised,
    quarter_square,
    restored,
    rough_weight,
    target_steps,
    target_unit,
    variance,
    weight_unit,
)

LOOKAHEAD = 24
NODES_AHEAD = 6

# Specialised by `compiled`.
N_OUTPUTS = 0  # 0: any number
WEIGHTED = False
FRACTIONAL = False
rounding = fixed_by_count


def summarise(
    kernels: Threaded, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    rounding = fixed_by_weight if samples.weighting is Weighting.FRACTIONAL else fixed_by_count
    scratch = kernels.scratch(5 * samples.n_sums)
    views = scratch, scratch.view(np.float64)
    return launch_summary(
        kernels, _summarise, samples, rows, nodes, stats, views, rounding=rounding
    )


def launch_summary(
    kernels: Threaded,
    function: Callable[..., None],
    samples: Samples,
    rows: Array,
    nodes: Segments,
    stats: Array,
    *more: Any,
    **constants: Any,
) -> Summary:
    """Run a `function` that takes the arguments of `_summarise` up to `summary`, and `more`."""
    n_nodes, n_outputs = nodes.n_nodes, samples.targets.shape[1]
    summary = Summary(
        np.empty((n_nodes, samples.n_sums + 1), np.int64),
        np.empty((n_nodes, samples.n_values)),
        *(np.empty(n_nodes) for _ in range(3)),
    )
    kernel = task_kernel(
        function,
        N_OUTPUTS=int(n_outputs == 1),
        WEIGHTED=samples.weighting is not Weighting.EQUAL,
        FRACTIONAL=samples.weighting is Weighting.FRACTIONAL,
        **constants,
    )
    inputs = nodes.start, nodes.count, rows, samples.targets.reshape(-1), n_outputs, samples.weights
    bounds, _ = kernels.tiles(nodes, 2 * samples.n_sums)
    kernels.launch(kernel, bounds, *inputs, stats.ravel(), tuple(summary), *more)
    return summary


def _summarise(
    task: Task,
    starts: Array,
    counts: Array,
    rows: Array,
    targets: Array,
    n_outputs: int,
    weights: Array,
    stats: Array,
    summary: tuple[Array, ...],
    scratch: tuple[Array, Array],
) -> None:
    totals, values, impurities, target_units, weight_units = summary
    n_outputs = N_OUTPUTS or n_outputs
    width, integers, floats = n_outputs + WEIGHTED, scratch[0][task[3]], scratch[1][task[3]]
    sums = local_array(N_OUTPUTS, integers)
    squares = local_array(N_OUTPUTS, integers[n_outputs:])
    low = local_array(N_OUTPUTS, floats[2 * n_outputs :])
    high = local_array(N_OUTPUTS, floats[3 * n_outputs :])
    mean = local_array(N_OUTPUTS, floats[4 * n_outputs :])
    centre, unit = low, high  # which they replace
    for node in range(at(task[0]), at(task[1])):
        ahead = min(node + at(NODES_AHEAD), at(task[1] - 1))
        prefetch_rows(targets, 0, n_outputs, rows, starts[ahead], counts[ahead])
        if WEIGHTED:
            prefetch_rows(weights, 0, 1, rows, starts[ahead], counts[ahead])
        start, stop = starts[node], starts[node] + counts[node]
        total_weight, step = weigh_node(start, stop, rows, weights, stats, width)
        steps, widest, impurity = target_steps(total_weight), 0.0, 0.0

        _gather(start, stop, rows, targets, n_outputs, stats, width, low, high)
        for k in range(n_outputs):
            own_unit = target_unit(low[k], high[k])
            widest = max(widest, select(low[k] < high[k], own_unit, 0.0))
            centre[k], unit[k] = midrange(low[k], high[k]), own_unit
            sums[k], squares[k], mean[k] = 0, 0, 0.0

        if widest > 0:
            for p in range(start, stop):
                weight = weight_at(stats, p, width)
                for k in range(n_outputs):
                    value = normalised(bits_float(stats[at(p * width + k)]), centre[k], unit[k])
                    sums[k] += rounding(value, steps, weight)
            for k in range(n_outputs):
                mean[k], sums[k] = fixed_mean(sums[k], total_weight, steps), 0
            for p in range(start, stop):
                weight = weight_at(stats, p, width)
                for k in range(n_outputs):
                    target = bits_float(stats[at(p * width + k)])
                    value = normalised(target, centre[k], unit[k])
                    squares[k] += rounding(quarter_square(value, mean[k]), steps, weight)
                    if N_OUTPUTS != 1:  # values keep their own scale, but gains must add up
                        value = normalised(target, centre[k], widest)
                    stats[at(p * width + k)] = fixed = rounding(value, steps, weight)
                    sums[k] += fixed
            for k in range(n_outputs):
                impurity += variance(fixed_mean(squares[k], total_weight, steps), unit[k])
        for k in range(n_outputs):
            values[node, k], totals[node, k] = restored(mean[k], centre[k], unit[k]), sums[k]
        totals[node, n_outputs] = total_weight
        impurities[node], target_units[node], weight_units[node] = impurity, widest, step


def prefetch_rows(
    table: Array, origin: int, stride: int, rows: Array, start: int, count: int
) -> None:
    """Of the first few rows of a node. Looking ahead by position would find rows of leaves."""
    for i in range(4):
        prefetch(table, origin + rows[at(start + min(i, count - 1))] * stride)


def _gather(
    start: int,
    stop: int,
    rows: Array,
    table: Array,
    n_columns: int,
    stats: Array,
    width: int,
    low: Array,
    high: Array,
) -> None:
    """Copy rows of the flat `table` into the first channels. Note each one's least and greatest."""
    for k in range(n_columns):
        low[k], high[k] = np.inf, -np.inf
    for p in range(start, stop):
        first, ahead = rows[at(p)] * n_columns, rows[at(min(p + LOOKAHEAD, len(rows) - 1))]
        for k in range(0, n_columns, CACHE_LINE):
            prefetch(table, ahead * n_columns + k)
        for k in range(n_columns):
            value = table[at(first + k)]
            stats[at(p * width + k)] = float_bits(value)
            low[k], high[k] = min(low[k], value), max(high[k], value)


def weigh_node(
    start: int, stop: int, rows: Array, weights: Array, stats: Array, width: int
) -> tuple[int, float]:
    """Fill the weight channel, which is the last. Returns its sum, and the weight of one step."""
    if not WEIGHTED:
        return stop - start, 1.0
    channel, total = stats[width - 1 :], 0
    if not FRACTIONAL:
        for p in range(start, stop):
            prefetch(weights, rows[at(min(p + LOOKAHEAD, len(rows) - 1))])
            channel[at(p * width)] = weight = int(weights[at(rows[at(p)])])
            total += weight
        return total, 1.0
    low, high = local_array(1, weights), local_array(1, weights)
    _gather(start, stop, rows, weights, 1, channel, width, low, high)
    heaviest, rough_total = high[0], 0
    for p in range(start, stop):
        rough_total += rough_weight(bits_float(channel[at(p * width)]), heaviest)
    unit = weight_unit(rough_total, heaviest)
    for p in range(start, stop):
        weight = fixed_weight(bits_float(channel[at(p * width)]), unit)
        channel[at(p * width)] = weight
        total += weight
    return total, unit


def weight_at(stats: Array, position: int, width: int) -> int:
    return stats[at(position * width + width - 1)] if WEIGHTED else 1
