"""Columns for statistics that stay the same all the way down a tree, as boosting's do.

A node's totals then follow from its parent's cut, and one sibling's histogram from the other's.
"""

import math
from typing import Protocol

import numpy as np

from gputree.arrays import Array
from gputree.columns import Columns
from gputree.columns.nominal import nominal_splits, with_levels
from gputree.kernels import Kernels
from gputree.kernels.structures import (
    LEVEL_BITS,
    BinCuts,
    Bins,
    Cuts,
    Neighbours,
    Search,
    Segments,
    Siblings,
    Summary,
)
from gputree.model.tree import Tree

MAX_KEPT_BYTES = 256 << 20
"""A level's histograms are kept for its children up to this size. Two levels exist at a time."""
MIN_KEPT_ROWS = 128
"""Per node. With fewer, it is quicker to sum both children than to fetch the parent."""


class SummingColumns(Columns, Protocol):
    """Columns whose `stats` are by row, and whose last channel counts."""

    def totals(self, stats: Array, rows: Array, nodes: Segments) -> Array:
        """(nodes, channels) int64. It is called once per level, before `best_cuts`."""


class HistogramColumns:
    """Binned features. Trees come out with bin numbers for values; see `Edges.restore`.

    One instance serves a whole fit, so that its buffers are made once: call `restart` per tree.
    """

    may_miss = True

    def __init__(self, kernels: Kernels, bins: Bins, max_depth: int | None) -> None:
        self.kernels, self.bins, self.max_depth = kernels, bins, max_depth
        self.n_features = self._n_drawn = bins.by_row.shape[1]
        self._first_width = int(kernels.space.to_host(bins.n_bins)[0]) + 1
        self._buffers: dict[int, Array] = {}
        self._depth = 0
        self._kept: Array | None = None
        self._parent: Array = None
        self._totals: Array = None
        self._found: BinCuts
        self._sides: list[Array] = []
        self._n_lefts: list[Array] = []
        self._subtracts = True
        self._batch_bytes = min(kernels.team.gather(kernels.space.histogram_bytes))

    def restart(self, subtracts: bool = True) -> "HistogramColumns":
        """Unless it `subtracts`, the statistics may change at each level, and bring the totals."""
        self._depth, self._kept, self._sides, self._n_lefts = 0, None, [], []
        self._subtracts = subtracts
        return self

    def totals(self, stats: Array, rows: Array, nodes: Segments) -> Array:
        if self._depth == 0:
            histogram = self._build_root(stats, rows, nodes)
            self._totals = self.kernels.space.xp.sum(
                histogram[:, 0, : self._first_width, :], axis=1
            )
        return self._totals

    def draw_features(self, rows: Array, nodes: Segments, keys: Array, n_drawn: int) -> Array:
        """Whole shuffles, as only the histograms will tell which features vary in a node."""
        space, xp, n_nodes = self.kernels.space, self.kernels.space.xp, nodes.n_nodes
        self._n_drawn = n_drawn
        start, count = (space.full(n_nodes, value, xp.int64) for value in (0, 2))
        no_items = space.full((self.n_features, 2), 0, xp.int64)
        stand_ins = Segments(space, start, count, 2 * n_nodes)
        return self.kernels.draw_features(no_items, stand_ins, keys, self.n_features)

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        space, xp, n_nodes = self.kernels.space, self.kernels.space.xp, nodes.n_nodes
        is_built, parents = space.full(n_nodes, True, xp.bool), self._kept
        self._totals = summary.totals
        if parents is not None:
            is_left = self._totals[0::2, -1] <= self._totals[1::2, -1]
            is_built = space.interleave(is_left, ~is_left)
        node_cells = math.prod(self._shape(stats))
        size = max(2, self._batch_bytes // (8 * node_cells) & -2)
        has_root = self._subtracts and self._depth == 0
        keeps = has_root or (
            self._subtracts
            and self._depth + 1 != self.max_depth
            and 8 * n_nodes * node_cells <= MAX_KEPT_BYTES
            # A team sends what it builds, which costs more than any fetch.
            and (nodes.n_rows >= MIN_KEPT_ROWS * n_nodes or self.kernels.team.size > 1)
        )
        level = self._buffer(self._depth % 2, n_nodes if keeps else min(size, n_nodes), stats)

        found = []
        for first in range(0, n_nodes, size):
            last = min(first + size, n_nodes)
            histograms = level[first:last, ...] if keeps else level[: last - first, ...]
            if not has_root:
                self.kernels.accumulate(self.bins, stats, rows, nodes, first, is_built, histograms)
            siblings = None
            if parents is not None:
                siblings = Siblings(
                    parents, self._parent[first // 2 : last // 2], is_built[first:last]
                )
            batch = (summary, search) if n_nodes <= size else _batch(summary, search, first, last)
            found.append(
                self.kernels.best_bin_cuts(self.bins, histograms, siblings, *batch, self._n_drawn)
            )
        self._kept = level if keeps else None
        cuts, self._found = found[0]
        if len(found) > 1:
            cuts = Cuts._make(map(xp.concat, zip(*(cuts for cuts, _ in found), strict=True)))
            self._found = BinCuts._make(
                map(xp.concat, zip(*(more for _, more in found), strict=True))
            )
        return cuts

    def split(
        self, rows: Array, parents: Segments, chosen: Array, cuts: Cuts, is_last: bool
    ) -> tuple[Neighbours, Array]:
        space = self.kernels.space
        found = BinCuts._make([space.take(field, chosen) for field in self._found])
        left = found.left_totals
        self._totals = space.interleave(left, space.take(self._totals, chosen) - left)
        self._parent, self._depth = chosen, self._depth + 1
        if self.bins.is_nominal is not None:
            self._sides.append(space.xp.stack([found.goes_left, found.is_ranked]))
        n_left = self.kernels.partition_bins(
            self.bins, rows, parents, cuts.feature, found.goes_left
        )
        self._n_lefts.append(n_left)
        return Neighbours(found.below, found.above, found.has_missing), n_left

    def own_rows(self, tree: Tree, n_rows: int) -> np.ndarray:
        """How many of this member's `n_rows` reached each node of the tree just grown."""
        space, count = self.kernels.space, np.full(tree.node_count, n_rows)
        if self._n_lefts:
            count[1::2] = space.to_host(space.xp.concat(self._n_lefts))
        for parents, level in tree.levels():
            count[level][1::2] = count[parents[::2]] - count[level][::2]
        return count

    def list_levels(self, tree: Tree, nominal: tuple[int, ...]) -> Tree:
        """Complete the nominal splits of the tree just grown, before it is trimmed."""
        space, splits = self.kernels.space, nominal_splits(tree, nominal)
        if len(splits) == 0:
            return tree
        goes_left, is_ranked = space.to_host(space.xp.concat(self._sides, axis=1))[:, splits]
        split, code = np.nonzero(is_ranked & (goes_left != tree.splits.missing_left[splits, None]))
        return with_levels(tree, (splits[split] << LEVEL_BITS) | code)

    def _build_root(self, stats: Array, rows: Array, nodes: Segments) -> Array:
        space, histogram = self.kernels.space, self._buffer(0, 1, stats)
        self.kernels.accumulate(
            self.bins, stats, rows, nodes, 0, space.full(1, True, space.xp.bool), histogram
        )
        return histogram

    def _shape(self, stats: Array) -> tuple[int, int, int]:
        """Of one node's histogram. The padding keeps features from sharing sets of the cache."""
        return self.n_features, (self.bins.width + 3) // 8 * 8 + 4, stats.shape[1]

    def _buffer(self, which: int, n_nodes: int, stats: Array) -> Array:
        space, shape = self.kernels.space, (n_nodes, *self._shape(stats))
        if which not in self._buffers or self._buffers[which].shape[0] < n_nodes:
            self._buffers.pop(which, None)
            self._buffers[which] = space.aligned(shape, space.xp.int64)
        return self._buffers[which][:n_nodes, ...]


def _batch(summary: Summary, search: Search, first: int, last: int) -> tuple[Summary, Search]:
    features = search.features
    features = features if features.shape[0] == 1 else features[first:last, :]
    search = search._replace(is_open=search.is_open[first:last], features=features)
    if search.least_gain is not None:
        search = search._replace(least_gain=search.least_gain[first:last])
    return Summary._make(field[first:last, ...] for field in summary), search


class GatheringColumns:
    """Exact columns. Their scan reads statistics by position, so each level gathers them."""

    def __init__(self, columns: Columns) -> None:
        self.kernels, self.may_miss = columns.kernels, columns.may_miss
        self.draw_features, self.split = columns.draw_features, columns.split
        self._columns = columns

    def totals(self, stats: Array, rows: Array, nodes: Segments) -> Array:
        space = self.kernels.space
        self._stats = space.take(stats, rows)
        packed = space.xp.matrix_transpose(space.take(self._stats, nodes.position))
        totals = space.empty((nodes.n_nodes, stats.shape[1]), space.xp.int64)
        totals[...] = space.xp.matrix_transpose(nodes.sum(packed))
        return totals

    def best_cuts(
        self, stats: Array, rows: Array, nodes: Segments, summary: Summary, search: Search
    ) -> Cuts:
        return self._columns.best_cuts(self._stats, rows, nodes, summary, search)
