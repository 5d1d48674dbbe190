"""Centre and scale each node's targets, and round them to integers."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Samples, Segments, Summary, Weighting


def summarise(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    space, xp, rules = kernels.space, kernels.space.xp, kernels.space.rules
    n_outputs = samples.targets.shape[1]
    rows = space.take(rows, nodes.position)
    weight, total_weight, weight_unit = integer_weights(samples, rows, nodes, stats)
    steps = rules.target_steps(total_weight)
    is_fractional = samples.weighting is Weighting.FRACTIONAL
    rounding = rules.fixed_by_weight if is_fractional else rules.fixed_by_count
    row_steps = nodes.spread(steps)

    targets = xp.matrix_transpose(space.take(samples.targets, rows))  # (outputs, rows)
    low, high = -_largest(-targets, nodes), _largest(targets, nodes)
    centre, unit = rules.midrange(low, high), rules.target_unit(low, high)
    row_centre = nodes.spread(centre)
    normalised = rules.normalised(targets, row_centre, nodes.spread(unit))
    fixed = rounding(normalised, row_steps, weight)
    totals = nodes.sum(fixed)
    mean = rules.fixed_mean(totals, total_weight, steps)
    squares = rounding(rules.quarter_square(normalised, nodes.spread(mean)), row_steps, weight)
    variance = rules.variance(rules.fixed_mean(nodes.sum(squares), total_weight, steps), unit)

    shared_unit = xp.max(unit, axis=0)
    if n_outputs > 1:  # values keep each output's own scale, but gains must add up
        normalised = rules.normalised(targets, row_centre, nodes.spread(shared_unit))
        fixed = rounding(normalised, row_steps, weight)
        totals = nodes.sum(fixed)
    impurity = space.full(nodes.n_nodes, 0.0, xp.float64)
    for output in range(n_outputs):
        space.put(stats, (nodes.position, output), fixed[output, :])
        impurity = impurity + variance[output, :]
    return Summary(
        totals=xp.concat([xp.matrix_transpose(totals), total_weight[:, None]], axis=1),
        value=xp.matrix_transpose(rules.restored(mean, centre, unit)),
        impurity=impurity,
        target_unit=xp.where(xp.all(low == high, axis=0), 0.0, shared_unit),
        weight_unit=weight_unit,
    )


def _largest(values: Array, nodes: Segments) -> Array:
    return nodes.space.from_ordered_bits(nodes.max(nodes.space.ordered_bits(values)))


def integer_weights(
    samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> tuple[Array, Array, Array]:
    """Fill the weight channel. Returns the weights of packed `rows` and of nodes, and the steps."""
    space, xp, rules = nodes.space, nodes.space.xp, nodes.space.rules
    unit = space.full(nodes.n_nodes, 1.0, xp.float64)
    if samples.weighting is Weighting.EQUAL:
        return 1, nodes.count, unit
    weights = space.take(samples.weights, rows)
    if samples.weighting is Weighting.WHOLE:
        fixed = space.cast(weights, xp.int64)
    else:
        heaviest = _largest(weights, nodes)
        rough_total = nodes.sum(rules.rough_weight(weights, nodes.spread(heaviest)))
        unit = rules.weight_unit(rough_total, heaviest)
        fixed = rules.fixed_weight(weights, nodes.spread(unit))
    space.put(stats, (nodes.position, stats.shape[1] - 1), fixed)
    return fixed, nodes.sum(fixed), unit
