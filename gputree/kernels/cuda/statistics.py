"""Centre and scale each node's targets, and round them to integers.

Each pass over the rows needs a per-node result of the one before: weight, extremes, mean, then
variance. Centres pass through memory, or the compiler would fuse their halving into a subtraction.
"""

from functools import partial
from typing import Any

import numpy as np

from gputree.arrays import MAGNITUDE_BITS, Array
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.space import SIGN_BIT
from gputree.kernels.cuda.warps import add_to_node, find_row, layout, raise_node, thread_index
from gputree.kernels.interface import Kernels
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

# Replaced in each compiled copy.
N_OUTPUTS: Any = None
WEIGHTED: Any = None
FRACTIONAL: Any = None


def summarise(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    space, n_outputs, n_nodes = kernels.space, samples.targets.shape[1], nodes.n_nodes
    is_weighted = samples.weighting is not Weighting.EQUAL
    is_fractional = samples.weighting is Weighting.FRACTIONAL
    over_rows = partial(launch_over_rows, nodes, rows)
    totals, step_weight = integer_weights(samples, rows, nodes, stats)
    centres, units, value = (space.empty((n_nodes, n_outputs), np.float64) for _ in range(3))
    impurity, widest_unit = (space.empty(n_nodes, np.float64) for _ in range(2))
    extremes = _find_extremes(samples.targets, rows, nodes)
    launch(space, compiled(_scales), n_nodes, extremes, centres, units, widest_unit)
    sums, squares = (space.full((n_nodes, n_outputs), 0, np.uint64) for _ in range(2))
    constants = {"N_OUTPUTS": n_outputs, "WEIGHTED": is_weighted, "FRACTIONAL": is_fractional}
    per_node = centres, units, totals, sums
    over_rows(compiled(_round_targets, **constants), samples.targets, stats, *per_node, widest_unit)
    over_rows(compiled(_sum_squares, **constants), samples.targets, stats, *per_node, squares)
    describe = compiled(_describe, N_OUTPUTS=n_outputs)
    launch(space, describe, n_nodes, *per_node, squares, value, impurity)
    return Summary(totals.view(np.int64), value, impurity, widest_unit, step_weight)


def launch_over_rows(nodes: Segments, rows: Array, kernel: Any, *args: Any) -> None:
    launch(nodes.space, kernel, nodes.n_rows, *layout(nodes), rows, *args)


def integer_weights(
    samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> tuple[Array, Array]:
    """Fill the weight channel. Returns uint64 `Summary.totals` of weights alone, and their unit."""
    space, n_nodes, over_rows = nodes.space, nodes.n_nodes, partial(launch_over_rows, nodes, rows)
    is_fractional = samples.weighting is Weighting.FRACTIONAL
    totals = space.full((n_nodes, samples.n_sums + 1), 0, np.uint64)
    step_weight = space.full(n_nodes, 1.0, np.float64)
    if is_fractional:
        heaviest = _find_extremes(samples.weights[:, None], rows, nodes)
        rough_total = space.full((n_nodes, 1), 0, np.uint64)
        over_rows(compiled(_sum_rough_weights), samples.weights, heaviest, rough_total)
        launch(space, compiled(_weight_units), n_nodes, rough_total, heaviest, step_weight)
    if samples.weighting is Weighting.EQUAL:
        totals.view(np.int64)[:, -1] = nodes.count
    else:
        kernel = compiled(_round_weights, FRACTIONAL=is_fractional)
        over_rows(kernel, samples.weights, step_weight, stats, totals, samples.n_sums)
    return totals, step_weight


def _find_extremes(values: Array, rows: Array, nodes: Segments) -> Array:
    """(nodes, 2 * columns): each column's greatest value, then its least, negated."""
    keys = nodes.space.full((nodes.n_nodes, 2 * values.shape[1]), 0, np.uint64)
    launch_over_rows(nodes, rows, compiled(_extremes), values.view(np.int64), keys)
    return nodes.space.from_ordered_bits(keys.view(np.int64) ^ SIGN_BIT)


def _extremes(
    node_of: Array, start: Array, offset: Array, rows: Array, value_bits: Array, keys: Array
) -> None:
    node, position, reach, leads = find_row(node_of, start, offset)
    for column in range(np.int64(value_bits.shape[1])):
        bits = value_bits[rows[position], column]
        key = bits ^ ((bits >> 63) & MAGNITUDE_BITS)
        raise_node(keys, node, 2 * column, key, reach, leads)
        raise_node(keys, node, 2 * column + 1, -1 - key, reach, leads)


def _sum_rough_weights(
    node_of: Array, start: Array, offset: Array,
    rows: Array, weights: Array, heaviest: Array, rough_total: Array,
) -> None:  # fmt: skip
    node, position, reach, leads = find_row(node_of, start, offset)
    rough = rough_weight(weights[rows[position]], heaviest[node, 0])
    add_to_node(rough_total, node, 0, rough, reach, leads)


def _weight_units(rough_total: Array, heaviest: Array, step_weight: Array) -> None:
    node = thread_index()
    if node < len(step_weight):
        step_weight[node] = weight_unit(np.int64(rough_total[node, 0]), heaviest[node, 0])


def _round_weights(
    node_of: Array, start: Array, offset: Array,
    rows: Array, weights: Array, step_weight: Array, stats: Array, totals: Array, channel: int,
) -> None:  # fmt: skip
    node, position, reach, leads = find_row(node_of, start, offset)
    if FRACTIONAL:
        weight = fixed_weight(weights[rows[position]], step_weight[node])
    else:
        weight = np.int64(weights[rows[position]])
    if reach >= 0:
        stats[position, channel] = weight
    add_to_node(totals, node, channel, weight, reach, leads)


def _scales(extremes: Array, centres: Array, units: Array, widest_unit: Array) -> None:
    node = thread_index()
    if node >= len(widest_unit):
        return
    widest = 0.0
    is_pure = True
    for output in range(np.int64(units.shape[1])):
        low, high = -extremes[node, 2 * output + 1], extremes[node, 2 * output]
        centres[node, output] = midrange(low, high)
        units[node, output] = target_unit(low, high)
        widest = max(widest, units[node, output])
        is_pure = is_pure & (low == high)
    widest_unit[node] = 0.0 if is_pure else widest


def _rounded(value: Any, steps: Any, stats: Array, position: Any) -> Any:
    weight = 1
    if WEIGHTED:
        weight = stats[position, N_OUTPUTS]
    if FRACTIONAL:
        return fixed_by_weight(value, steps, weight)
    else:
        return fixed_by_count(value, steps, weight)


def _round_targets(
    node_of: Array, start: Array, offset: Array, rows: Array, targets: Array, stats: Array,
    centres: Array, units: Array, totals: Array, sums: Array, widest_unit: Array,
) -> None:  # fmt: skip
    """`sums` are on each output's own scale, for values; `totals` share one, so that gains add."""
    node, position, reach, leads = find_row(node_of, start, offset)
    steps = target_steps(np.int64(totals[node, N_OUTPUTS]))
    for output in range(N_OUTPUTS):
        target = targets[rows[position], output]
        centre, unit = centres[node, output], units[node, output]
        fixed = _rounded(normalised(target, centre, unit), steps, stats, position)
        add_to_node(sums, node, output, fixed, reach, leads)
        if N_OUTPUTS > 1:
            shared_unit = max(unit, widest_unit[node])  # which is 0 in a pure node
            fixed = _rounded(normalised(target, centre, shared_unit), steps, stats, position)
        add_to_node(totals, node, output, fixed, reach, leads)
        if reach >= 0:
            stats[position, output] = fixed


def _sum_squares(
    node_of: Array, start: Array, offset: Array, rows: Array, targets: Array, stats: Array,
    centres: Array, units: Array, totals: Array, sums: Array, squares: Array,
) -> None:  # fmt: skip
    node, position, reach, leads = find_row(node_of, start, offset)
    total_weight = np.int64(totals[node, N_OUTPUTS])
    steps = target_steps(total_weight)
    for output in range(N_OUTPUTS):
        target = targets[rows[position], output]
        value = normalised(target, centres[node, output], units[node, output])
        mean = fixed_mean(np.int64(sums[node, output]), total_weight, steps)
        square = _rounded(quarter_square(value, mean), steps, stats, position)
        add_to_node(squares, node, output, square, reach, leads)


def _describe(
    centres: Array, units: Array, totals: Array, sums: Array, squares: Array,
    value: Array, impurity: Array,
) -> None:  # fmt: skip
    node = thread_index()
    if node >= len(impurity):
        return
    total_weight = np.int64(totals[node, N_OUTPUTS])
    steps = target_steps(total_weight)
    spread = 0.0
    for output in range(N_OUTPUTS):
        unit = units[node, output]
        mean = fixed_mean(np.int64(sums[node, output]), total_weight, steps)
        value[node, output] = restored(mean, centres[node, output], unit)
        spread += variance(fixed_mean(np.int64(squares[node, output]), total_weight, steps), unit)
    impurity[node] = spread
