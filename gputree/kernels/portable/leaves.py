"""Work on a grown tree's leaves, each of which still owns a range of the rows."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Segments


def add_to_rows(kernels: Kernels, out: Array, rows: Array, nodes: Segments, values: Array) -> None:
    space = kernels.space
    rows = space.take(rows, nodes.position)
    space.put(out, rows, space.take(out, rows) + nodes.spread(values))


def quantiles(
    kernels: Kernels,
    values: Array,
    weights: Array | None,
    rows: Array,
    nodes: Segments,
    alpha: float,
) -> Array:
    space, xp = kernels.space, kernels.space.xp
    rows = space.take(rows, nodes.position)
    by_value = xp.argsort(space.take(values, rows), stable=False)
    by_node = xp.argsort(space.take(nodes.node, by_value), stable=True)
    rows = space.take(rows, space.take(by_value, by_node))
    running = space.arange(nodes.n_rows + 1)
    if weights is not None:
        running = space.running_sum(space.take(weights, rows))
    bounds = space.take(running, nodes.offset)
    wanted = bounds[:-1] + space.rules.quantile_weight(bounds[1:] - bounds[:-1], alpha)
    return space.take(values, space.take(rows, xp.searchsorted(running[1:], wanted))) + 0.0
