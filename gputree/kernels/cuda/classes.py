"""Sum each node's weight by class: one pass over the rows, however many classes there are."""

from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.criteria import Criterion, class_share, class_steps, entropy, gini
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.statistics import integer_weights, launch_over_rows
from gputree.kernels.cuda.warps import add_to_node, find_row, thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Samples, Segments, Summary

impurity_term: Any = None  # replaced in each compiled copy


def count_classes(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    space, shape = kernels.space, (nodes.n_nodes, samples.n_values)
    totals, step_weight = integer_weights(samples, rows, nodes, stats)
    totals, by_class = totals.view(np.int64), space.full(shape, 0, np.uint64)
    args = samples.targets, stats, totals, by_class
    launch_over_rows(nodes, rows, compiled(_count_classes), *args)
    described = [space.empty(size, np.float64) for size in (shape, shape[0], shape[0])]
    term = gini if samples.criterion is Criterion.SQUARES else entropy
    kernel = compiled(_describe_classes, impurity_term=term)
    launch(space, kernel, nodes.n_nodes, by_class, totals, *described)
    value, impurity, is_mixed = described
    return Summary(totals, value, impurity, is_mixed, step_weight)


def _count_classes(
    node_of: Array, start: Array, offset: Array,
    rows: Array, labels: Array, stats: Array, totals: Array, by_class: Array,
) -> None:  # fmt: skip
    node, position, reach, leads = find_row(node_of, start, offset)
    n_sums, row, weight = np.int64(totals.shape[1]) - 1, rows[position], 1
    if stats.shape[1] > n_sums:
        weight = stats[position, n_sums]
    steps = class_steps(totals[node, n_sums])
    output = 0
    for column in range(np.int64(by_class.shape[1])):
        own = 0
        if labels[row, output] == column:  # a row's labels rise from output to output
            own, output = weight, min(output + 1, labels.shape[1] - 1)
        if (reach >= 0) & (column < n_sums):
            stats[position, column] = own * steps
        add_to_node(by_class, node, column, own, reach, leads)


def _describe_classes(
    by_class: Array, totals: Array, value: Array, impurity: Array, is_mixed: Array
) -> None:
    node = thread_index()
    if node >= len(totals):
        return
    n_sums = np.int64(totals.shape[1]) - 1
    total, spread, mixed = totals[node, n_sums], 0.0, False
    for column in range(np.int64(by_class.shape[1])):
        weight = np.int64(by_class[node, column])
        if column < n_sums:
            totals[node, column] = weight * class_steps(total)
        value[node, column] = class_share(weight, total)
        spread += impurity_term(weight, total)
        mixed = mixed | ((weight > 0) & (weight < total))
    impurity[node], is_mixed[node] = spread, np.float64(mixed)
