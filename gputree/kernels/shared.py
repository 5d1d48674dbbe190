"""A kernel set for one member of a team: results that reduce over rows cover the whole team's.

`Segments` here describe the member's own rows, so any node, or all of them, may be empty.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any, cast

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.interface import Kernels
from gputree.kernels.portable import statistics
from gputree.kernels.structures import Bins, Samples, Segments, Summary
from gputree.selection import Run, select
from gputree.team import Team

PIVOTS_PER_LEVEL = 1 << 16
LEAST_PIVOTS_PER_NODE = 16


def share(kernels: Kernels, team: Team) -> Kernels:
    """The operations of boosting on histograms, for a member of `team`."""
    return kernels if team.size == 1 else cast(Kernels, SharedKernels(kernels, team))


class SharedKernels:
    def __init__(self, own: Kernels, team: Team) -> None:
        self.own, self.team, self.space = own, team, own.space
        self._buffers = np.empty(0, np.int64), np.empty(0, np.int64)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.own, name)

    def accumulate(
        self,
        bins: Bins,
        stats: Array,
        rows: Array,
        nodes: Segments,
        first: int,
        is_built: Array,
        histograms: Array,
    ) -> None:
        space, (present, held) = self.space, _occupied(nodes)
        if held.n_nodes == nodes.n_nodes:
            self.own.accumulate(bins, stats, rows, nodes, first, is_built, histograms)
        else:
            histograms[...] = 0
            batch = [first, first + histograms.shape[0]]
            low, high = space.to_host(present).searchsorted(batch).tolist()
            if low < high:
                some = space.empty((high - low, *histograms.shape[1:]), space.xp.int64)
                built = space.take(is_built, present)
                self.own.accumulate(bins, stats, rows, held, low, built, some)
                space.put(histograms, present[low:high] - first, some)
        self._add_up(bins, histograms, is_built[first : first + histograms.shape[0]])

    def _add_up(self, bins: Bins, histograms: Array, is_built: Array) -> None:
        """Only the nodes that were built travel, and only the bins that each feature has.

        Work goes by feature, as Dask's allocator settings make each large temporary fault anew.
        """
        space, built = self.space, np.flatnonzero(self.space.to_host(is_built))
        cells, nodes = histograms, built
        if space is not HOST:
            cells = space.to_host(space.take(histograms, space.from_host(built)))
            nodes = np.arange(len(built))
        bounds = HOST.running_sum(space.to_host(bins.n_bins) + 1).tolist()
        own = self._outgoing((len(built), bounds[-1], histograms.shape[-1]))
        for feature, (first, last) in enumerate(pairwise(bounds)):
            own[:, first:last] = cells[nodes, feature, : last - first]
        parts = self.team.addends(own)
        for feature, (first, last) in enumerate(pairwise(bounds)):
            total = reduce(np.add, [part[:, first:last] for part in parts])
            cells[nodes, feature, : last - first] = total
        if space is not HOST:
            space.put(histograms, space.from_host(built), space.from_host(cells))

    def _outgoing(self, shape: tuple[int, ...]) -> np.ndarray:
        """Two buffers take turns: a message has been read once the next exchange is over."""
        size, (older, newer) = math.prod(shape), self._buffers
        older = older if older.size >= size else np.empty(size, np.int64)
        self._buffers = newer, older
        return older[:size].reshape(shape)

    def summarise(self, samples: Samples, rows: Array, nodes: Segments, stats: Array) -> Summary:
        everyone = cast(Segments, _TeamSegments(nodes, self.team))
        return statistics.summarise(self.own, samples, rows, everyone, stats)

    def quantiles(
        self, values: Array, weights: Array | None, rows: Array, nodes: Segments, alpha: float
    ) -> Array:
        space, team = self.space, self.team
        values = space.to_host(space.take(values, rows))
        weights = None if weights is None else space.to_host(space.take(weights, rows))
        start, count = space.to_host(nodes.start).tolist(), space.to_host(nodes.count).tolist()

        def sort(node: int) -> Run:
            own = slice(start[node], start[node] + count[node])
            return Run.of(values[own], None if weights is None else weights[own])

        runs = self.own.map(sort, range(nodes.n_nodes), nodes.n_rows)
        totals = team.sum(np.array([run.weight for run in runs]))
        wanted = HOST.rules.quantile_weight(totals, alpha)
        n_pivots = max(PIVOTS_PER_LEVEL // nodes.n_nodes, LEAST_PIVOTS_PER_NODE)
        found = select(team, runs, list(wanted[:, None]), n_pivots)
        return space.from_host(np.concatenate(found) + 0.0)

    def feature_ranges(self, X: Array, rows: Array) -> Array:
        space, signs = self.space, np.array([[-1.0], [1.0]])
        ends = np.full((2, X.shape[1]), -np.inf)
        if rows.shape[0]:
            ends = space.to_host(self.own.feature_ranges(X, rows)) * signs
        return space.from_host(self.team.max(ends) * signs)

    def partition_bins(
        self, bins: Bins, rows: Array, nodes: Segments, feature: Array, goes_left: Array
    ) -> Array:
        space, (present, held) = self.space, _occupied(nodes)
        n_left = space.full(nodes.n_nodes, 0, space.xp.int64)
        if held.n_rows:
            cuts = space.take(feature, present), space.take(goes_left, present)
            space.put(n_left, present, self.own.partition_bins(bins, rows, held, *cuts))
        return n_left

    def partition_rows(self, rows: Array, nodes: Segments, *args: Array) -> None:
        """Of one node."""
        if nodes.n_rows:
            self.own.partition_rows(rows, nodes, *args)

    def add_to_rows(self, out: Array, rows: Array, nodes: Segments, values: Array) -> None:
        present, held = _occupied(nodes)
        if held.n_rows:
            self.own.add_to_rows(out, rows, held, self.space.take(values, present))

    def add_leaves(self, X: Array, rows: Array | None, *args: Any) -> None:
        if (X if rows is None else rows).shape[0]:
            self.own.add_leaves(X, rows, *args)

    def apply(self, rule: Callable[..., Any], out: Array, *args: Any, **names: Any) -> Array:
        return self.own.apply(rule, out, *args, **names) if out.shape[0] else out


def _occupied(nodes: Segments) -> tuple[Array, Segments]:
    """The nodes that have rows here: which they are, and their ranges."""
    present = nodes.space.from_host(np.flatnonzero(nodes.space.to_host(nodes.count)))
    return present, nodes.select(present, nodes.n_rows)


class _TeamSegments:
    """`Segments` whose rows are a member's own, and whose counts, sums and maxima the team's."""

    def __init__(self, nodes: Segments, team: Team) -> None:
        self.space, self.team, self.n_nodes = nodes.space, team, nodes.n_nodes
        self._present, self._held = _occupied(nodes)
        self.count = team.sum(nodes.count, self.space)
        self.position = self._node = self.space.arange(0)
        if nodes.n_rows:
            self.position, self._node = self._held.position, self._held.spread(self._present)

    def spread(self, per_node: Array) -> Array:
        return self.space.take(per_node, self._node, axis=-1)

    def sum(self, per_row: Array) -> Array:
        return self.team.sum(self._own(self._held.sum, per_row, 0), self.space)

    def max(self, per_row: Array) -> Array:
        return self.team.max(self._own(self._held.max, per_row, -(1 << 63)), self.space)

    def _own(self, reduce: Callable[[Array], Array], per_row: Array, neutral: int) -> Array:
        space = self.space
        result = np.full((*per_row.shape[:-1], self.n_nodes), neutral, np.int64)
        if self._held.n_rows:
            result[..., space.to_host(self._present)] = space.to_host(reduce(per_row))
        return space.from_host(result)
