"""Statistics for Poisson deviance. It depends on the targets' origin, so they are not centred."""

from gputree import criteria
from gputree.arrays import Array
from gputree.kernels import Kernels
from gputree.kernels.structures import Samples, Segments, Summary, Weighting

DEVIANCE_RANGE = 64.0
"""More than a row's `divergence` in target units, which is at most the log of 2^62, plus 1."""


def summarise_counts(
    kernels: Kernels, samples: Samples, rows: Array, nodes: Segments, stats: Array
) -> Summary:
    """`Kernels.summarise`, with half the mean deviance as the impurity."""
    space, xp, rules = kernels.space, kernels.space.xp, kernels.space.rules
    summary = kernels.summarise(samples, rows, nodes, stats)
    total_weight, weight = summary.totals[:, -1], 1
    if samples.weighting is not Weighting.EQUAL:
        weight = space.take(stats[:, -1], nodes.position)
    is_fractional = samples.weighting is Weighting.FRACTIONAL
    rounding = rules.fixed_by_weight if is_fractional else rules.fixed_by_count
    steps = rules.target_steps(total_weight)
    row_steps = nodes.spread(steps)

    targets = xp.matrix_transpose(space.take(samples.targets, space.take(rows, nodes.position)))
    highest = space.from_ordered_bits(xp.max(nodes.max(space.ordered_bits(targets)), axis=0))
    unit = 2.0 * rules.target_unit(0.0, highest)
    row_unit = nodes.spread(unit)
    impurity, totals = space.full(nodes.n_nodes, 0.0, xp.float64), []
    for output in range(targets.shape[0]):
        value = targets[output, :] / row_unit
        fixed = rounding(value, row_steps, weight)
        fixed = xp.where((fixed == 0) & (targets[output, :] > 0), 1, fixed)
        space.put(stats, (nodes.position, output), fixed)
        totals.append(nodes.sum(fixed))
        mean = nodes.spread(rules.fixed_mean(totals[-1], total_weight, steps))
        terms = kernels.apply(criteria.divergence, xp.empty_like(value), value, mean)
        deviance = nodes.sum(rounding(terms / DEVIANCE_RANGE, row_steps, weight))
        impurity += rules.fixed_mean(deviance, total_weight, steps) * DEVIANCE_RANGE * unit
    is_mixed = summary.target_unit > 0
    return summary._replace(
        totals=xp.stack([*totals, total_weight], axis=1),
        impurity=xp.where(is_mixed, impurity, 0.0),
        target_unit=xp.where(is_mixed, unit, 0.0),
    )
