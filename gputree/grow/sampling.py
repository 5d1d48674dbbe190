"""Choose the features that each node may use."""

from collections.abc import Sequence

import numpy as np

from gputree.arrays import Array, Space
from gputree.columns import Columns
from gputree.kernels.structures import Segments
from gputree.rules import mix

LEFT_STREAM, RIGHT_STREAM = 1 << 30, (1 << 30) + 1
"""Where in a node's random stream its children's keys are: past any draw of a feature."""


class FeatureSampler:
    """Every feature in index order, or, given `seeds`, `n_drawn` of a shuffle per node.

    Each tree has a 32-bit seed. A node's shuffle depends on that and its path alone, not on what
    else was grown.
    """

    def __init__(
        self, space: Space, n_features: int, n_drawn: int, seeds: Sequence[int] | None
    ) -> None:
        self.space, self.n_features, self.n_drawn = space, n_features, n_drawn
        self._all = space.cast(space.arange(n_features), space.xp.int32)[None, :]
        self._keys = None if seeds is None else space.from_host(mix(np.array(seeds, np.int64)))

    def features(self, columns: Columns, rows: Array, nodes: Segments) -> Array:
        if self._keys is None:
            return self._all
        return columns.draw_features(rows, nodes, self._keys, self.n_drawn)

    def descend(self, chosen: Array) -> None:
        """Move on to the children of the `chosen` nodes."""
        if self._keys is not None:
            keys, keyed_hash = self.space.take(self._keys, chosen), self.space.rules.keyed_hash
            children = keyed_hash(keys, LEFT_STREAM), keyed_hash(keys, RIGHT_STREAM)
            self._keys = self.space.interleave(*children)
