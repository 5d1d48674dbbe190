"""Collect each level's results on the device, and bring them home as a `Tree` at the end."""

from collections import defaultdict
from typing import Any

import numpy as np

from gputree.arrays import Array, Space
from gputree.grow.statistics import CentredTargets
from gputree.kernels.interface import Cuts, Neighbours, Segments, Summary
from gputree.model.tree import Nodes, Splits, Tree


class Assembly:
    def __init__(self, space: Space) -> None:
        self.space = space
        self._levels: defaultdict[str, list[Array]] = defaultdict(list)

    def add_nodes(self, nodes: Segments, summary: Summary) -> None:
        space, xp = self.space, self.space.xp
        self._add(
            value=summary.value,
            impurity=summary.impurity,
            n_rows=space.cast(nodes.count, xp.int32),
            weight=space.cast(summary.totals[:, -1], xp.float64) * summary.weight_unit,
        )

    def add_splits(self, is_split: Array, cuts: Cuts, neighbours: Neighbours, gain: Array) -> None:
        self._add(
            is_split=is_split,
            feature=cuts.feature,
            missing_left=cuts.n_left > cuts.n_below,
            gain=gain,
            **neighbours._asdict(),
        )

    def finish(self, statistics: CentredTargets, n_features: int) -> Tree:
        value, impurity, weight = (self._join(name) for name in ("value", "impurity", "weight"))
        impurity /= value.shape[1]
        is_split = np.zeros(len(value), bool)
        above_last_level = self._join("is_split", bool)
        is_split[: len(above_last_level)] = above_last_level
        # A missing value first seen at predict follows the heavier child, the right one on a tie.
        has_missing = self._join("has_missing", bool)
        unlearned_left = ~has_missing & (weight[1::2] > weight[2::2])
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
        return Tree(nodes, splits, n_features, gain_unit=statistics.root[0])

    def _add(self, **arrays: Array) -> None:
        for name, array in arrays.items():
            self._levels[name].append(array)

    def _join(self, name: str, dtype: Any = np.float64) -> np.ndarray:
        levels = self._levels.pop(name, None)
        if levels is None:
            return np.empty(0, dtype)
        return self.space.to_host(self.space.xp.concat(levels))
