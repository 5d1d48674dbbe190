"""Find the cut of a feature that best imitates each node's chosen split."""

from typing import NamedTuple

import numpy as np

from gputree.arrays import Array
from gputree.explain.level import Level, no_levels, run_totals
from gputree.kernels.structures import MISSING_ITEM, POSITION_BITS, POSITION_MASK, Weighting

MIN_ROWS_EACH_WAY = 2


class Surrogates(NamedTuple):
    """One per node, on the host. The floats are NaN unless it beats joining the larger child."""

    below: np.ndarray
    above: np.ndarray
    listed: np.ndarray  # objects: the levels of a nominal feature that stand for the left child
    is_reversed: np.ndarray  # bool: whether its low values stand for the right child
    agree: np.ndarray
    adj: np.ndarray


class _Column(NamedTuple):
    """A feature's items in packed order, and their rows' part in the chosen splits."""

    position: Array
    code: Array
    is_present: Array
    left: Array  # int64: the row's weight if it has the feature and goes left, else 0
    right: Array


def best_surrogates(level: Level, go_left: Array, feature: int) -> Surrogates:
    """Rows that lack the feature are sent nowhere, so they count against it."""
    training, nodes = level.training, level.nodes
    space, xp = training.space, training.space.xp
    items = space.take(training.items[feature, :], nodes.position)
    position, is_present = items & POSITION_MASK, items < MISSING_ITEM
    if training.samples.weighting is Weighting.EQUAL:
        weight = xp.ones_like(position)
    else:
        weight = space.take(level.stats[:, -1], position)
    is_left = space.take(go_left, position)
    sides = (xp.where(is_present & side, weight, 0) for side in (is_left, xp.logical_not(is_left)))
    column = _Column(position, items >> POSITION_BITS, is_present, *sides)
    imitate = _by_levels if feature in training.nominal else _by_threshold
    same, below, above, listed, is_reversed = imitate(level, feature, column)

    total = level.host_summary.totals[:, -1]
    left = space.to_host(nodes.sum(xp.where(is_left, weight, 0)))
    majority = np.maximum(left, total - left)
    adj = (same - majority) / (total - majority)
    # Fractional weights are rounded, which must not turn a draw with the majority into a win.
    is_fractional = training.samples.weighting is Weighting.FRACTIONAL
    counts = same - majority > is_fractional * space.to_host(nodes.count)
    below, above, agree, adj = np.where(counts, [below, above, same / total, adj], np.nan)
    return Surrogates(below, above, listed, counts & is_reversed, agree, adj)


def _by_threshold(level: Level, feature: int, column: _Column) -> tuple[np.ndarray, ...]:
    """The weight that agrees, then the first four fields of `Surrogates`."""
    training, nodes = level.training, level.nodes
    space, xp = training.space, training.space.xp
    position, code, is_present, left, right = column

    # Each row that passes below the cut adds its weight to the agreement, or takes it away.
    lead = space.running_sum(left - right)
    lead = lead[1:] - nodes.spread(space.take(lead, nodes.offset[:-1]))
    direct = lead + nodes.spread(nodes.sum(right))
    reverse = nodes.spread(nodes.sum(left + right)) - direct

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
    is_reversed = space.to_host(space.take(reverse > direct, last_below))
    return space.to_host(most), *around, no_levels(nodes.n_nodes), is_reversed


def _by_levels(level: Level, feature: int, column: _Column) -> tuple[np.ndarray, ...]:
    """Each level goes where most of its weight does; on a draw, where most of all levels' does."""
    nodes, space, xp = level.nodes, level.training.space, level.training.space.xp
    position, code, is_present, left, right = column
    starts_level = (code != xp.roll(code, 1)) | (nodes.position == nodes.spread(nodes.start))
    lead = run_totals(space, starts_level, left - right)
    is_left = is_present & (xp.where(lead == 0, nodes.spread(nodes.sum(left - right)), lead) > 0)
    n_left = nodes.sum(is_left)
    is_allowed = xp.minimum(n_left, nodes.sum(is_present) - n_left) >= MIN_ROWS_EACH_WAY
    same = space.to_host(xp.where(is_allowed, nodes.sum(xp.where(is_left, left, right)), 0))
    nowhere, listed = np.full(nodes.n_nodes, np.nan), level.levels_among(feature, position, is_left)
    return same, nowhere, nowhere, listed, np.zeros(nodes.n_nodes, bool)
