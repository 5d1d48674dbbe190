"""Centre and scale each node's targets, and round them to integers.

A node's targets are gathered once, into the slots that their statistics will fill, so that the
later passes read in sequence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, bits_float, float_bits, prefetch, select
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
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
    return launch_summary(kernels, _summarise, samples, rows, nodes, stats, rounding=rounding)


def launch_summary(
    kernels: Threaded,
    function: Callable[..., None],
    samples: Samples,
    rows: Array,
    nodes: Segments,
    stats: Array,
    **constants: Any,
) -> Summary:
    """Run a `function` that takes the arguments of `_summarise`."""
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
    kernels.launch(kernel, bounds, *inputs, stats.ravel(), tuple(summary))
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
) -> None:
    totals, values, impurities, target_units, weight_units = summary
    n_outputs = N_OUTPUTS or n_outputs
    width = n_outputs + WEIGHTED
    for node in range(at(task[0]), at(task[1])):
        ahead = min(node + at(NODES_AHEAD), at(task[1] - 1))
        prefetch_rows(targets, 0, n_outputs, rows, starts[ahead], counts[ahead])
        if WEIGHTED:
            prefetch_rows(weights, 0, 1, rows, starts[ahead], counts[ahead])
        start, stop = starts[node], starts[node] + counts[node]
        total_weight, step = weigh_node(start, stop, rows, weights, stats, width)
        steps = target_steps(total_weight)

        widest = 0.0
        for k in range(n_outputs):
            low, high = _gather(start, stop, rows, targets, n_outputs, stats, width, k)
            unit = target_unit(low, high)
            values[node, k], totals[node, k] = midrange(low, high), float_bits(unit)  # parked
            widest = max(widest, select(low < high, unit, 0.0))

        impurity = 0.0
        for k in range(n_outputs):
            centre, unit = values[node, k], bits_float(totals[node, k])
            mean, shared_total = 0.0, 0
            if widest > 0:
                total, squares = 0, 0
                for p in range(start, stop):
                    value = normalised(bits_float(stats[at(p * width + k)]), centre, unit)
                    total += rounding(value, steps, weight_at(stats, p, width))
                mean = fixed_mean(total, total_weight, steps)
                for p in range(start, stop):
                    target, weight = (
                        bits_float(stats[at(p * width + k)]),
                        weight_at(stats, p, width),
                    )
                    value = normalised(target, centre, unit)
                    squares += rounding(quarter_square(value, mean), steps, weight)
                    if N_OUTPUTS != 1:  # values keep their own scale, but gains must add up
                        value = normalised(target, centre, widest)
                    fixed = rounding(value, steps, weight)
                    stats[at(p * width + k)] = fixed
                    shared_total += fixed
                impurity += variance(fixed_mean(squares, total_weight, steps), unit)
            values[node, k], totals[node, k] = restored(mean, centre, unit), shared_total
        totals[node, n_outputs] = total_weight
        impurities[node], target_units[node], weight_units[node] = impurity, widest, step


def prefetch_rows(
    table: Array, origin: int, stride: int, rows: Array, start: int, count: int
) -> None:
    """Of the first few rows of a node. Looking ahead by position would find rows of leaves."""
    for i in range(4):
        prefetch(table, origin + rows[at(start + min(i, count - 1))] * stride)


def _gather(
    start: int, stop: int, rows: Array, table: Array, stride: int, stats: Array, width: int, k: int
) -> tuple[float, float]:
    """Copy column `k` of the flat `table` into channel `k`. Returns its least and greatest."""
    low, high = np.inf, -np.inf
    for p in range(start, stop):
        prefetch(table, rows[at(min(p + LOOKAHEAD, len(rows) - 1))] * stride + k)
        value = table[at(rows[at(p)] * stride + k)]
        stats[at(p * width + k)] = float_bits(value)
        low, high = select(value < low, value, low), select(value > high, value, high)
    return low, high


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
    _, heaviest = _gather(start, stop, rows, weights, 1, channel, width, 0)
    rough_total = 0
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
