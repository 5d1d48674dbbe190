"""Gain against threshold, kept small enough that a report need not hold on to the data."""

from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST
from gputree.explain.level import Level
from gputree.kernels.portable.scan import Scorer
from gputree.kernels.structures import POSITION_BITS, POSITION_MASK
from gputree.rules import NO_CUT

MAX_POINTS = 500


class Curve(NamedTuple):
    threshold: np.ndarray  # rising; infinite for a cut beside an infinite or a missing value
    # For a nominal feature, a threshold is the number of levels that go left.
    gain: np.ndarray


def gain_curves(level: Level, features: np.ndarray) -> list[Curve]:
    """For each node, the allowed cuts of its entry in `features` (nodes,)."""
    training, nodes = level.training, level.nodes
    space, xp = training.space, training.space.xp
    chosen = space.from_host(features.astype(np.int32))
    scorer = Scorer(level.stats, nodes, level.summary, level.search(level.summary, 0))
    gains = space.to_host(scorer.score(training.items, chosen[None, :])[0])[0]
    feature = nodes.spread(chosen)
    items = training.items[feature, nodes.position]
    rows = space.take(training.rows, items & POSITION_MASK)
    values = space.to_host(space.cast(training.X[rows, feature], xp.float64))
    cuts = np.flatnonzero(gains != NO_CUT)
    bounds = np.searchsorted(cuts, space.to_host(nodes.offset)).tolist()
    around = training.around(features.repeat(np.diff(bounds)), values[cuts], values[cuts + 1])
    gains, thresholds = gains[cuts], thresholds_between(*around)
    if training.nominal:
        code = items >> POSITION_BITS
        ends = space.running_sum(code != xp.roll(code, -1))
        n_levels = space.to_host(ends[1:] - nodes.spread(space.take(ends, nodes.offset[:-1])))
        is_nominal = np.isin(features, training.nominal).repeat(np.diff(bounds))
        thresholds = np.where(is_nominal, n_levels[cuts], thresholds)
    curves = []
    for node in range(nodes.n_nodes):
        kept = bounds[node] + _peaks(gains[bounds[node] : bounds[node + 1]])
        curves.append(Curve(thresholds[kept], level.in_user_units(gains[kept], node)))
    return curves


def thresholds_between(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Infinite where only missing values go right, as in a tree."""
    return np.where(np.isnan(above), np.inf, HOST.rules.threshold(below, above))


def _peaks(gains: np.ndarray) -> np.ndarray:
    """The index of the greatest in each of at most `MAX_POINTS` equal runs."""
    if len(gains) <= MAX_POINTS:
        return np.arange(len(gains))
    run = -(-len(gains) // MAX_POINTS)
    padded = np.pad(gains, (0, -len(gains) % run), constant_values=NO_CUT)
    return np.arange(0, len(gains), run) + padded.reshape(-1, run).argmax(axis=1)
