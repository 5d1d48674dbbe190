"""Reduce each feature to at most 255 bins of neighbouring values, and one for missing values.

Edges depend on all rows and their weights, never on their order. A feature with few enough
distinct values gets a bin for each. Otherwise edges are chosen among `N_CANDIDATES` quantiles, so
that bins weigh about the same, and a value that outweighs a bin has one to itself.
A nominal feature gets a bin per level; if there are too many, the lightest share the last.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.columns.digests import digests
from gputree.kernels import Kernels, make_kernels
from gputree.kernels.structures import (
    LEVEL_BITS,
    MISSING_ITEM,
    NO_LEVEL,
    POSITION_BITS,
    POSITION_MASK,
    Bins,
)
from gputree.model.tree import Tree

N_CANDIDATES = 2048
SORTED_AT_ONCE = 4
"""Features, at least. Each takes 8 bytes per row."""


class Edges(NamedTuple):
    """The training values that each bin holds, on the host."""

    low: np.ndarray  # (features, bins + 1) float64; NaN past a feature's last bin
    high: np.ndarray
    n_bins: np.ndarray  # (features,) int32
    shared: dict[int, np.ndarray]  # by nominal feature: the rare levels in its last bin

    def restore(self, tree: Tree) -> Tree:
        """Turn a tree that was grown on bin numbers into one on values."""
        below, above = self.around(*tree.splits[:3])
        splits = tree.splits._replace(below=below, above=above)
        listed = self._levels(tree) if len(tree.listed) else tree.listed
        return replace(tree, splits=splits, listed=listed)

    def around(
        self, feature: np.ndarray, below: np.ndarray, above: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values on either side of cuts between these bin numbers. NaN stays NaN."""
        below, above = (np.where(np.isnan(b), -1, b).astype(np.intp) for b in (below, above))
        return self.high[feature, below], self.low[feature, above]

    def _levels(self, tree: Tree) -> np.ndarray:
        split, code = tree.listed & ~NO_LEVEL, tree.listed & NO_LEVEL
        feature = tree.splits.feature[split >> LEVEL_BITS]
        keys = [split | self.high[feature, code].astype(np.int64)]
        for which, rare in self.shared.items():
            is_shared = (feature == which) & (code == self.n_bins[which] - 1)
            keys.append((split[is_shared, None] | rare[1:]).ravel())  # `high` holds the first
        return np.sort(np.concatenate(keys))


def bin_features(
    kernels: Kernels,
    X: Array,
    rows: Array,
    weights: Array | None,
    max_bins: int,
    nominal: tuple[int, ...] = (),
) -> tuple[Bins, Edges]:
    """Bin the `rows` of X, which become rows 0, 1, ... `weights` are theirs, as int64."""
    space, team, n_features = kernels.space, kernels.team, X.shape[1]
    batch = max(SORTED_AT_ONCE, n_features // 4, (1 << 20) // team.sum(rows.shape[0]))
    find_ranges = _bin_ranges if team.size == 1 else _team_bin_ranges
    ranges: list[tuple[np.ndarray, np.ndarray]] = []
    for first in range(0, n_features, batch):
        part = X[:, first : min(first + batch, n_features)]
        ranges += find_ranges(kernels, part, rows, weights, max_bins)
    levels = {f: level_weights(space, level_numbers(space, X, rows, f), weights) for f in nominal}
    edges = edges_of(ranges, {f: team.sum(weight) for f, weight in levels.items()}, max_bins)
    return encode(kernels, X, rows, edges, nominal), edges


def encode(kernels: Kernels, X: Array, rows: Array, edges: Edges, nominal: tuple[int, ...]) -> Bins:
    space, bins = kernels.space, kernels.encode(X, rows, edges.high, edges.n_bins)
    for feature in edges.shared:
        n_bins = edges.n_bins[feature]
        code_of = np.full(NO_LEVEL + 1, n_bins - 1, np.uint8)
        code_of[edges.high[feature, :n_bins].astype(np.intp)] = np.arange(n_bins)
        code_of[NO_LEVEL] = n_bins
        codes = space.take(space.from_host(code_of), level_numbers(space, X, rows, feature))
        bins.by_feature[feature, :] = bins.by_row[:, feature] = codes
    if not nominal:
        return bins
    return bins._replace(is_nominal=space.from_host(np.isin(np.arange(X.shape[1]), nominal)))


def level_numbers(space: Space, X: Array, rows: Array, feature: int) -> Array:
    column = space.take(X[:, feature], rows)
    return space.cast(space.xp.where(space.xp.isnan(column), NO_LEVEL, column), space.xp.int64)


def level_weights(space: Space, levels: Array, weights: Array | None) -> np.ndarray:
    """The int64 weight of each possible level."""
    totals = space.full(NO_LEVEL + 1, 0, space.xp.int64)
    space.add_at(totals, levels, space.xp.ones_like(levels) if weights is None else weights)
    return space.to_host(totals)[:-1]


def bin_numbers(
    kernels: Kernels,
    X: Array,
    rows: Array,
    weights: Array | None,
    max_bins: int,
    nominal: tuple[int, ...] = (),
) -> tuple[Array, Edges]:
    """A float32 stand-in for X, on which exact growth cuts between bins only."""
    space = kernels.space
    bins, edges = bin_features(kernels, X, rows, weights, max_bins, nominal)
    numbers = space.empty(X.shape, space.xp.float32)
    space.put(numbers, rows, as_numbers(space, bins))
    return numbers, edges


def as_numbers(space: Space, bins: Bins) -> Array:
    """(rows, features) float32: each cell's bin, or NaN."""
    xp = space.xp
    is_missing = bins.by_row == space.cast(bins.n_bins, xp.uint8)
    return xp.where(is_missing, xp.nan, space.cast(bins.by_row, xp.float32))


def edges_of(
    ranges: list[tuple[np.ndarray, np.ndarray]], levels: dict[int, np.ndarray], max_bins: int
) -> Edges:
    """From the least and greatest values of each feature's bins, or else its `level_weights`."""
    ranges, shared = list(ranges), {}
    for feature, weight in levels.items():
        own = np.flatnonzero(weight)
        if len(own) > max_bins:
            own = own[np.argsort(-weight[own], kind="stable")]
            shared[feature] = np.sort(own[max_bins - 1 :])
            own = np.append(np.sort(own[: max_bins - 1]), shared[feature][0])
        ranges[feature] = own, own
    n_bins = np.array([len(high) for _, high in ranges], np.int32)
    edges = np.full((2, len(ranges), n_bins.max() + 1), np.nan)
    for feature, bounds in enumerate(ranges):
        edges[:, feature, : n_bins[feature]] = bounds
    return Edges(edges[0] + 0.0, edges[1] + 0.0, n_bins, shared)  # -0.0 is 0.0


def _bin_ranges(
    kernels: Kernels, X: Array, rows: Array, weights: Array | None, max_bins: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    space, items = kernels.space, kernels.sort_columns(X, rows)

    def ranges(feature: int) -> tuple[np.ndarray, np.ndarray]:
        ends = _bin_ends(space, items[feature, :], weights, max_bins)
        ranks = space.from_host(np.concatenate([np.append(0, ends)[:-1], ends - 1]))
        positions = space.take(items[feature, :], ranks) & POSITION_MASK
        values = space.to_host(space.take(X[:, feature], space.take(rows, positions)))
        return values[: len(ends)], values[len(ends) :]

    return kernels.map(ranges, range(X.shape[1]), rows.shape[0])


def _team_bin_ranges(
    kernels: Kernels, X: Array, rows: Array, weights: Array | None, max_bins: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    host, ranges = make_kernels(HOST, "portable", 1), []
    for values, weight in digests(kernels, X, rows, weights, max_bins, candidate_weights):
        ranges += _bin_ranges(host, values[:, None], np.arange(len(values)), weight, max_bins)
    return ranges


def _bin_ends(space: Space, items: Array, weights: Array | None, max_bins: int) -> np.ndarray:
    """How many of a column's sorted items lie in each bin and those before it."""
    xp = space.xp
    n_present = int(space.to_host(xp.searchsorted(items, space.full(1, MISSING_ITEM, xp.int64)))[0])
    if n_present == 0:
        return np.empty(0, np.int64)
    items = items[:n_present]
    if weights is None:
        ranks = space.from_host(candidate_weights(n_present) - 1)
    else:
        running = space.running_sum(space.take(weights, items & POSITION_MASK))[1:]
        wanted = candidate_weights(int(space.to_host(running[-1])))
        ranks = xp.searchsorted(running, space.from_host(wanted))
    candidates = space.take(items, ranks)
    firsts = space.to_host(xp.searchsorted(items, candidates & ~POSITION_MASK))
    ends = space.to_host(xp.searchsorted(items, candidates | POSITION_MASK, side="right"))
    if np.count_nonzero(np.diff(ends)) < max_bins:
        is_end = (items[1:] ^ items[:-1]) >> POSITION_BITS != 0
        n_changes = int(space.to_host(xp.count_nonzero(is_end)))
        if n_changes < max_bins:
            return np.append(space.to_host(space.flatnonzero(is_end, n_changes)) + 1, n_present)
    at, before = choose_edges(ends, max_bins)
    chosen = np.unique(np.concatenate([ends[at], firsts[before], [n_present]]))
    return chosen[chosen > 0]


def candidate_weights(total: int) -> np.ndarray:
    """The running weights, from 1 to `total`, at which the candidates for edges stand."""
    step = np.arange(1, N_CANDIDATES + 1)
    whole, rest = divmod(total, N_CANDIDATES)
    return whole * step - (-rest * step // N_CANDIDATES)


def choose_edges(candidates: np.ndarray, max_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the rising `candidates` that a bin ends with, and of those that it ends before.

    With the end of the last bin, which is not among them, they make at most `max_bins` edges.
    """
    _, index, share = np.unique(candidates, return_index=True, return_counts=True)
    is_heavy = np.zeros(len(index), bool)
    n_light_bins = max_bins
    while True:  # a heavy value takes two edges, which makes the other bins wider or narrower
        width = share[~is_heavy].sum() / n_light_bins
        found = np.flatnonzero(~is_heavy & (share >= max(2 * width, 2)))
        found = found[np.argsort(-share[found], kind="stable")][: (n_light_bins - 1) // 2]
        if len(found) == 0:
            break
        is_heavy[found] = True
        n_light_bins -= 2 * len(found)
    running = np.cumsum(np.where(is_heavy, 0, share))
    light = np.searchsorted(running * n_light_bins, np.arange(1, n_light_bins) * running[-1])
    light = np.minimum(light, max(0, len(index) - 2))  # a last value that is heavy ends no bin
    return np.append(index[light], index[is_heavy]), index[is_heavy]
