"""Find the cut of a feature that best imitates each node's chosen split."""

from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Array
from gputree.explain.level import Level
from gputree.kernels.interface import MISSING_ITEM, POSITION_BITS, POSITION_MASK, Weighting

MIN_ROWS_EACH_WAY = 2


class Surrogates(NamedTuple):
    """One per node, on the host. The floats are NaN unless it beats joining the larger child."""

    threshold: np.ndarray
    is_reversed: np.ndarray  # bool: whether its low values stand for the right child
    agree: np.ndarray
    adj: np.ndarray


def best_surrogates(level: Level, go_left: Array, feature: int) -> Surrogates:
    """Rows that lack the feature are sent nowhere, so they count against it."""
    training, nodes = level.training, level.nodes
    space, xp = training.space, training.space.xp
    items = space.take(training.items[feature, :], nodes.position)
    position, code, is_present = items & POSITION_MASK, items >> POSITION_BITS, items < MISSING_ITEM
    if training.samples.weighting is Weighting.EQUAL:
        weight = xp.ones_like(position)
    else:
        weight = space.take(level.stats[:, -1], position)
    is_left = space.take(go_left, position)
    present_weight = xp.where(is_present, weight, 0)

    # Each row that passes below the cut adds its weight to the agreement, or takes it away.
    lead = space.running_sum(xp.where(is_left, present_weight, -present_weight))
    lead = lead[1:] - nodes.spread(space.take(lead, nodes.offset[:-1]))
    direct = lead + nodes.spread(nodes.sum(xp.where(is_left, 0, present_weight)))
    reverse = nodes.spread(nodes.sum(present_weight)) - direct

    n_below = nodes.position + 1 - nodes.spread(nodes.start)
    n_above = nodes.spread(nodes.sum(is_present)) - n_below
    is_cut = (code != xp.roll(code, -1)) & (xp.minimum(n_below, n_above) >= MIN_ROWS_EACH_WAY)
    agreeing = xp.where(is_cut, xp.maximum(direct, reverse), 0)
    most = nodes.max(agreeing)
    lowest = -nodes.max(xp.where(agreeing == nodes.spread(most), -n_below, -nodes.n_rows))
    last_below = nodes.offset[:-1] + lowest - 1

    def value_at(packed: Array) -> np.ndarray:
        rows = space.take(training.rows, space.take(position, packed))
        return space.to_host(space.take(training.X[:, feature], rows)).astype(np.float64)

    around = training.around(feature, value_at(last_below), value_at(last_below + 1))
    threshold = HOST.rules.threshold(*around)
    total, same = level.host_summary.totals[:, -1], space.to_host(most)
    left = space.to_host(nodes.sum(xp.where(is_left, weight, 0)))
    majority = np.maximum(left, total - left)
    adj = (same - majority) / (total - majority)
    # Fractional weights are rounded, which must not turn a draw with the majority into a win.
    is_fractional = training.samples.weighting is Weighting.FRACTIONAL
    counts = same - majority > is_fractional * space.to_host(nodes.count)
    return Surrogates(
        threshold=np.where(counts, threshold, np.nan),
        is_reversed=counts & space.to_host(space.take(reverse > direct, last_below)),
        agree=np.where(counts, same / total, np.nan),
        adj=np.where(counts, adj, np.nan),
    )
