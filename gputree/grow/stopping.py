"""Decide which nodes are searched, and which of the cuts found are made."""

import heapq
import math
from dataclasses import dataclass

import numpy as np

from gputree.arrays import Array, Space
from gputree.grow.statistics import Statistics
from gputree.kernels.structures import Cuts, Segments, Summary
from gputree.model.tree import Tree

ROUNDING = 1e-12
"""A gain or weight that reaches its limit but for rounding has reached it."""


@dataclass(frozen=True)
class Limits:
    """scikit-learn's limits, with fractions of the rows already turned into counts."""

    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0.0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0


class Stopping:
    """Applies `Limits` as trees grow. With `max_leaf_nodes`, they must grow one at a time.

    Best-first growth reaches a split only after those above it, so splits join the tree in the
    order of their *priority*, the least gain on their path. A node whose priority is below that
    of enough other splits is closed at once, and `trim` settles the rest.
    """

    def __init__(self, space: Space, limits: Limits, statistics: Statistics) -> None:
        self.space, self.limits, self.statistics = space, limits, statistics
        self._priority = space.full(1, math.inf, space.xp.float64)  # of each node's parent
        self._best_priorities = space.empty(0, space.xp.float64)  # rising

    @property
    def min_weight(self) -> float:
        share = self.limits.min_weight_fraction_leaf * self.statistics.root[1]
        return max(share * (1 - ROUNDING), self.statistics.least_weight)

    def may_split(self, nodes: Segments, summary: Summary) -> Array:
        least_rows = max(self.limits.min_samples_split, 2 * self.limits.min_samples_leaf)
        return (summary.target_unit > 0) & (
            self.statistics.count_rows(nodes, summary) >= least_rows
        )

    def accepts(self, cuts: Cuts, gain: Array) -> Array:
        """Which nodes split, given their cuts' relative `gain`. Zero gain is enough by default."""
        xp, limits = self.space.xp, self.limits
        is_split = (cuts.gain >= 0) & (gain >= 0)
        if limits.min_impurity_decrease > 0:
            unit = self.statistics.root[0]
            least_gain = limits.min_impurity_decrease / unit / unit * (1 - ROUNDING)
            is_split &= (gain > 0) & (gain >= least_gain)
        if limits.max_leaf_nodes is not None:
            self._priority = xp.where(is_split, xp.minimum(self._priority, gain), -1.0)
            known = xp.sort(xp.concat([self._best_priorities, self._priority]))
            self._best_priorities = known[max(0, known.shape[0] - limits.max_leaf_nodes + 1) :]
            is_split &= self._priority >= self._best_priorities[0]
        return is_split

    def descend(self, chosen: Array) -> None:
        """Move on to the children of the `chosen` nodes."""
        if self.limits.max_leaf_nodes is not None:
            priority = self.space.take(self._priority, chosen)
            self._priority = self.space.interleave(priority, priority)


def trim(tree: Tree, max_leaves: int | None) -> Tree:
    """Keep the splits that best-first growth makes. Of equal gains, the lower node is first."""
    if max_leaves is None or tree.n_leaves <= max_leaves:
        return tree
    loss = (-tree.splits.gain).tolist()
    split_at = tree.per_node(np.arange(len(loss)), -1, np.intp).tolist()
    wanted = np.zeros(len(loss), bool)
    candidates = [(loss[0], 0)]
    for _ in range(max_leaves - 1):
        _, split = heapq.heappop(candidates)
        wanted[split] = True
        for child in split_at[2 * split + 1 : 2 * split + 3]:
            if child >= 0:
                heapq.heappush(candidates, (loss[child], child))
    return tree.keeping(wanted)
