"""Collect each level's results on the device, and bring them home as trees at the end."""

from collections import defaultdict
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from gputree.arrays import Array, Space
from gputree.grow.statistics import Statistics
from gputree.grow.stopping import ROUNDING
from gputree.kernels.structures import Cuts, Neighbours, Summary
from gputree.model.tree import Nodes, Splits, Tree

Arrays = TypeVar("Arrays", Nodes, Splits)


class Assembly:
    def __init__(self, space: Space, n_trees: int) -> None:
        self.space, self.n_trees = space, n_trees
        self._levels: defaultdict[str, list[Array]] = defaultdict(list)

    def add_nodes(self, summary: Summary, n_rows: Array) -> None:
        space, xp = self.space, self.space.xp
        self._add(
            value=summary.value,
            impurity=summary.impurity,
            n_rows=space.cast(n_rows, xp.int32),
            weight=space.cast(summary.totals[:, summary.n_sums], xp.float64) * summary.weight_unit,
        )

    def add_splits(self, is_split: Array, cuts: Cuts, neighbours: Neighbours, gain: Array) -> None:
        self._add(
            is_split=is_split,
            feature=cuts.feature,
            missing_left=cuts.n_left > cuts.n_below,
            gain=gain,
            **neighbours._asdict(),
        )

    def finish(self, statistics: Statistics, n_features: int) -> list[Tree]:
        value, impurity, weight = (self._join(name) for name in ("value", "impurity", "weight"))
        is_split = np.zeros(len(value), bool)
        above_last_level = self._join("is_split", bool)
        is_split[: len(above_last_level)] = above_last_level
        # A missing value first seen at predict follows the heavier child, the right one on a tie.
        has_missing = self._join("has_missing", bool)
        children = weight[self.n_trees :]
        unlearned_left = ~has_missing & (children[0::2] > children[1::2] * (1 + ROUNDING))
        weight *= statistics.weight_scale
        splits = Splits(
            feature=self._join("feature", np.int32),
            below=self._join("below"),
            above=self._join("above"),
            missing_left=self._join("missing_left", bool) | unlearned_left,
            has_missing=has_missing,
            gain=self._join("gain"),
        )
        for values in (splits.below, splits.above):
            values += 0.0  # whether a zero was stored as -0.0 depends on the order of rows
        splits.above[np.isnan(splits.above)] = np.nan  # and so do the bits of a NaN
        nodes = Nodes(is_split, value, impurity, self._join("n_rows"), weight)
        parts = [(nodes, splits)] if self.n_trees == 1 else _by_tree(nodes, splits, self.n_trees)
        return [Tree(*part, n_features, gain_unit=statistics.root[0]) for part in parts]

    def _add(self, **arrays: Array) -> None:
        for name, array in arrays.items():
            self._levels[name].append(array)

    def _join(self, name: str, dtype: Any = np.float64) -> np.ndarray:
        levels = self._levels.pop(name, None)
        if levels is None:
            return np.empty(0, dtype)
        return self.space.to_host(self.space.xp.concat(levels))


def _by_tree(nodes: Nodes, splits: Splits, n_trees: int) -> list[tuple[Nodes, Splits]]:
    """Sort the levels that several trees share into trees. Within a level they are in order."""
    splits_before = np.append(0, np.cumsum(nodes.is_split))
    bounds = [np.arange(n_trees + 1)]  # of each tree's nodes, level by level
    while bounds[-1][-1] < len(nodes.is_split):
        bounds.append(n_trees + 2 * splits_before[bounds[-1]])
    node_bounds = np.array(bounds)
    split_bounds = splits_before[node_bounds]
    return list(zip(_regroup(nodes, node_bounds), _regroup(splits, split_bounds), strict=True))


def _regroup(arrays: Arrays, bounds: np.ndarray) -> list[Arrays]:
    """`bounds` are (levels, trees + 1)."""
    starts = bounds[:, :-1].T.ravel()
    sizes: np.ndarray = np.diff(bounds).T
    order = np.repeat(starts - (sizes.cumsum() - sizes.ravel()), sizes.ravel())
    order += np.arange(len(order))
    joined = [array.take(order, axis=0) for array in arrays]
    ends = pairwise([0, *sizes.sum(axis=1).cumsum().tolist()])
    return [type(arrays)._make([array[first:last] for array in joined]) for first, last in ends]
