"""Bootstrap each node's rows, and fold the draws back onto the positions that they came from."""

from gputree.arrays import Array
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Segments


def draw_positions(kernels: Kernels, nodes: Segments, keys: Array) -> Array:
    start = nodes.spread(nodes.start)
    key, bound = nodes.spread(keys), nodes.spread(nodes.count)
    return start + kernels.space.rules.draw_below(key, nodes.position - start, bound)


def tally_draws(kernels: Kernels, nodes: Segments, drawn: Array, stats: Array) -> Array:
    space, xp = kernels.space, kernels.space.xp
    bounds = xp.searchsorted(xp.sort(drawn, stable=False), space.arange(nodes.n_rows + 1))
    n_draws = (bounds[1:] - bounds[:-1])[:, None]
    # All draws of a position have the same statistics, so any one of them will do.
    one_draw = space.full(nodes.n_rows, 0, xp.int64)
    space.put(one_draw, drawn, space.arange(nodes.n_rows))
    return xp.concat([space.take(stats, one_draw) * n_draws, n_draws], axis=1)
