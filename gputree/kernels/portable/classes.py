"""Sum each node's weight by class."""

from gputree import criteria
from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable.statistics import integer_weights
from gputree.kernels.structures import Samples, Segments, Summary


def count_classes(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    space, xp = kernels.space, kernels.space.xp
    rows = space.take(rows, nodes.position)
    weight, total_weight, weight_unit = integer_weights(samples, rows, nodes, stats)
    steps = space.bind(criteria.class_steps)(total_weight)
    row_steps = nodes.spread(steps)
    labels = space.take(samples.targets, rows)
    weights: list[Array] = []
    for output, n_classes in enumerate(samples.n_classes):
        for column in range(len(weights), len(weights) + n_classes):
            own = space.cast(labels[:, output] == column, xp.int64) * weight
            weights.append(nodes.sum(own))
            if column < samples.n_sums:
                space.put(stats, (nodes.position, column), own * row_steps)

    by_class, total = xp.stack(weights, axis=1), total_weight[:, None]
    is_gini = samples.criterion is criteria.Criterion.SQUARES
    terms = space.bind(criteria.gini if is_gini else criteria.entropy)(by_class, total)
    impurity = space.full(nodes.n_nodes, 0.0, xp.float64)
    for column in range(len(weights)):  # `sum` has no fixed order
        impurity = impurity + terms[:, column]
    is_mixed = xp.any((by_class > 0) & (by_class < total), axis=1)
    return Summary(
        totals=xp.concat([by_class[:, : samples.n_sums] * steps[:, None], total], axis=1),
        value=space.bind(criteria.class_share)(by_class, total),
        impurity=impurity,
        target_unit=space.cast(is_mixed, xp.float64),
        weight_unit=weight_unit,
    )
