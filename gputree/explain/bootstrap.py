"""Hold each node's contest again on resamples of its rows.

A resample changes how often a row counts, never the order of a numeric column, so only the
levels of nominal features are sorted again. Several resamples of a level are scanned in one call,
as if they were nodes of other trees::

    resample  [     0      ][     1      ]
    node      [  a  ][  b  ][  a  ][  b  ]
    draws      2 0 1  0 0 3  1 1 1  1 2 0
"""

import numpy as np

from gputree.arrays import HOST, Array
from gputree.explain.level import Level, TrainingRows, on_host, run_totals, tie_margin
from gputree.kernels.structures import (
    MISSING_ITEM,
    POSITION_BITS,
    POSITION_MASK,
    Segments,
    Weighting,
)
from gputree.rules import NO_CUT

MIN_BATCH_CELLS = 1 << 22
"""Enough to keep threads busy for longer than it takes to start them."""


def win_shares(
    level: Level, keys: np.ndarray, can_split: np.ndarray, original: np.ndarray, n_resamples: int
) -> np.ndarray:
    """(features, nodes) Shares of the resamples that split; NaN in a node where none does.

    `keys` (nodes,) name the nodes' random streams. Features enter where `can_split`
    (features, nodes). `original` is from `find_copies`: copies divide what one of them would win.
    """
    wins = np.zeros(can_split.shape)
    entrants, entrant_of, n_copies = np.unique(original, return_inverse=True, return_counts=True)
    if n_resamples == 0:
        return wins + np.nan
    space, n_nodes = level.training.space, level.nodes.n_nodes
    capacity = max(space.tile_cells, MIN_BATCH_CELLS) // (level.nodes.n_rows * len(entrants))
    n_batches = -(-n_resamples // max(1, capacity))
    size = -(-n_resamples // n_batches)
    batch = _Batch(level, entrants, size)
    wins, n_split = wins[entrants], np.zeros(n_nodes)
    for first in range(0, n_resamples, size):
        resamples = np.arange(first, first + size)
        batch_keys = HOST.rules.keyed_hash(keys, resamples[:, None]).ravel()
        is_winner = batch.winners(batch_keys, np.tile(can_split[entrants], size))
        # One at a time, so that the sums are the same whatever the size of a batch.
        for winners in np.split(is_winner, size, axis=1)[: n_resamples - first]:
            wins += winners / np.maximum(winners.sum(axis=0), 1)
            n_split += winners.any(axis=0)
    return (wins / n_split / n_copies[:, None])[entrant_of]


class _Batch:
    """`size` copies of a level's rows and sorted columns, side by side."""

    def __init__(self, level: Level, features: np.ndarray, size: int) -> None:
        training, nodes = level.training, level.nodes
        space, xp = training.space, training.space.xp
        self.level = level
        self.nominal = tuple(np.flatnonzero(np.isin(features, training.nominal)).tolist())
        self.nodes = Segments.of_sizes(space, space.to_host(nodes.count).tolist() * size)
        self.rows = xp.tile(space.take(training.rows, nodes.position), (size,))
        items = training.items[space.from_host(features)[:, None], nodes.position[None, :]]
        packed = items + (space.arange(nodes.n_rows) - nodes.position)
        copies = packed[:, None, :] + (space.arange(size) * nodes.n_rows)[:, None]
        self.items = xp.reshape(copies, (len(features), -1))

    def winners(self, keys: np.ndarray, may_enter: np.ndarray) -> np.ndarray:
        """(features, size * nodes) bool: which features have the best cut of each resample."""
        training, nodes = self.level.training, self.nodes
        kernels, space, xp = training.kernels, training.space, training.space.xp
        drawn = kernels.draw_positions(nodes, space.from_host(keys))
        stats = training.new_stats(nodes.n_rows)
        summary = training.summarise(space.take(self.rows, drawn), nodes, stats)
        stats = kernels.tally_draws(nodes, drawn, stats)
        counted = summary
        if training.samples.weighting is not Weighting.EQUAL:  # else the weight is the count
            totals = xp.concat([summary.totals, nodes.count[:, None]], axis=1)
            counted = summary._replace(totals=totals, value=summary.value[:, : summary.n_sums])
        items, gains = self.items, []
        if self.nominal:  # on a copy, for the levels that were not drawn become missing
            items = xp.asarray(items, copy=True)
            search = self.level.search(summary, 0)._replace(counted=True)
            kernels.order_levels(items, stats, nodes, counted, search, self.nominal)
        for feature in range(len(may_enter)):
            search = self.level.search(summary, feature)._replace(counted=True)
            if feature in self.nominal:
                search = search._replace(may_miss=True)
            gains.append(kernels.best_cuts(items, stats, nodes, counted, search).gain)
        gain = np.where(may_enter, space.to_host(xp.stack(gains)), NO_CUT)
        best = gain.max(axis=0)
        margin = tie_margin(training.samples.criterion, on_host(space, summary), best)
        return (gain != NO_CUT) & (gain >= best - margin)


def find_copies(training: TrainingRows) -> np.ndarray:
    """(features,) For each, the first feature that orders the rows alike, or in reverse.

    Such columns offer the same cuts everywhere. They are recognised by a hash of each row's rank,
    taken before any node is split. Nominal features are copies if they group the rows alike.
    """
    space, xp, rules = training.space, training.space.xp, training.space.rules

    def fingerprint(feature: int) -> Array:
        items = training.items[feature, :]
        code, is_present = items >> POSITION_BITS, items < MISSING_ITEM
        rank = space.running_sum(code[1:] != code[:-1])
        key = rules.mix(items & POSITION_MASK)
        if feature in training.nominal:
            group = run_totals(space, code != xp.roll(code, 1), key) & POSITION_MASK
            total = xp.sum(xp.where(is_present, rules.keyed_hash(key, group), 0))
            return xp.stack([total, xp.full_like(total, -1)])
        rising, falling = (
            xp.sum(xp.where(is_present, rules.keyed_hash(key, ranks), 0))
            for ranks in (rank, xp.max(xp.where(is_present, rank, 0)) - rank)
        )
        return xp.stack([xp.minimum(rising, falling), xp.maximum(rising, falling)])

    prints = list(map(fingerprint, range(training.items.shape[0])))
    _, first, group = np.unique(
        space.to_host(xp.stack(prints)), axis=0, return_index=True, return_inverse=True
    )
    return first[group.ravel()]
