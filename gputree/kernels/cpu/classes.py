"""Sum each node's weight by class."""

from gputree.arrays import Array
from gputree.criteria import Criterion, class_share, class_steps, entropy, gini
from gputree.kernels.cpu.intrinsics import at, prefetch
from gputree.kernels.cpu.statistics import LOOKAHEAD, launch_summary, weigh_node, weight_at
from gputree.kernels.cpu.threads import Task, Threaded
from gputree.kernels.structures import Samples, Segments, Summary

# Specialised by `compiled`.
N_OUTPUTS = 0  # 0: any number
IS_BINARY = False
WEIGHTED = False
impurity_of = gini


def count_classes(
    kernels: Threaded, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    return launch_summary(
        kernels,
        _count_classes,
        samples,
        rows,
        nodes,
        stats,
        IS_BINARY=samples.n_sums < samples.n_values,
        impurity_of=gini if samples.criterion is Criterion.SQUARES else entropy,
    )


def _count_classes(
    task: Task,
    starts: Array,
    counts: Array,
    rows: Array,
    labels: Array,
    n_outputs: int,
    weights: Array,
    stats: Array,
    summary: tuple[Array, ...],
) -> None:
    totals, values, impurities, target_units, weight_units = summary
    n_sums = 1 if IS_BINARY else values.shape[1]
    n_outputs, width = N_OUTPUTS or n_outputs, n_sums + WEIGHTED
    for node in range(at(task.first), at(task.last)):
        start, stop = starts[node], starts[node] + counts[node]
        if not IS_BINARY:
            totals[node, :] = 0
            for cell in range(at(start * width), at(stop * width)):
                stats[cell] = 0
        total_weight, weight_units[node] = weigh_node(start, stop, rows, weights, stats, width)
        steps, first_class = class_steps(total_weight), 0
        for p in range(start, stop):
            prefetch(labels, rows[at(min(p + LOOKAHEAD, len(rows) - 1))] * n_outputs)
            weight = weight_at(stats, p, width)
            for output in range(n_outputs):
                column = labels[at(rows[at(p)] * n_outputs + output)]
                if IS_BINARY:
                    first_class += weight * (1 - column)
                    stats[at(p * width)] = weight * (1 - column) * steps
                else:
                    totals[node, at(column)] += weight
                    stats[at(p * width + column)] = weight * steps
        if IS_BINARY:
            totals[node, 0], totals[node, 1] = first_class, total_weight - first_class

        impurity, is_mixed = 0.0, False
        for column in range(2 if IS_BINARY else n_sums):
            weight = totals[node, column]
            values[node, column] = class_share(weight, total_weight)
            impurity += impurity_of(weight, total_weight)
            is_mixed |= (weight > 0) & (weight < total_weight)
            totals[node, column] = weight * steps
        totals[node, n_sums] = total_weight
        impurities[node], target_units[node] = impurity, is_mixed
