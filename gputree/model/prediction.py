"""Send rows down fitted trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.arrays import Array, Space
from gputree.kernels import Kernels
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL, Forest, Routes
from gputree.lazy import cached_property
from gputree.model.tree import Tree, thresholds_of

MAX_FOREST_NODES = 2**31 - 1


class Predictor:
    """A tree, with the tables that each kernel set and device has made of it so far."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self._routes: dict[tuple[str, str], object] = {}
        self._values: dict[str, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the tables, some of which live on a device."""
        return Predictor, (self.tree,)

    def leaves(self, kernels: Kernels, X: Array) -> Array:
        """(rows,) int64"""
        key = kernels.name, kernels.space.name
        if key not in self._routes:
            self._routes[key] = kernels.load_routes(routes_of([self.tree])[0])
        return kernels.descend(X, self._routes[key])

    def values(self, space: Space, leaves: Array) -> Array:
        """(rows, outputs) float64"""
        if space.name not in self._values:
            self._values[space.name] = space.from_host(self.tree.nodes.value)
        return space.take(self._values[space.name], leaves)


class ForestPredictor:
    """Trees whose leaves add up. Tree ``i`` adds to the outputs from ``columns[i]`` on."""

    def __init__(self, trees: Sequence[Tree], columns: Sequence[int]) -> None:
        self.trees, self.columns = trees, columns
        self._loaded: dict[tuple[str, str], object] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ForestPredictor, (self.trees, self.columns)

    def add(
        self,
        kernels: Kernels,
        X: Array,
        out: Array,
        trees: range | None = None,
        rows: Array | None = None,
    ) -> None:
        """Add to `out`, (rows, outputs) float64, what `trees` (all by default) give `rows`."""
        key = kernels.name, kernels.space.name
        if key not in self._loaded:
            self._loaded[key] = kernels.load_forest(self._forest())
        trees = range(len(self.trees)) if trees is None else trees
        kernels.add_leaves(X, rows, self._loaded[key], trees, out)

    def leaves(self, kernels: Kernels, X: Array) -> Array:
        """(rows, trees) int64, stored tree by tree."""
        space = kernels.space
        table = space.empty((len(self.trees), X.shape[0]), space.xp.int64)
        for number, predictor in enumerate(self._each):
            table[number, :] = predictor.leaves(kernels, X)
        return space.xp.matrix_transpose(table)

    @cached_property
    def _each(self) -> list[Predictor]:
        return list(map(Predictor, self.trees))

    def _forest(self) -> Forest:
        routes, root, depth = routes_of(self.trees)
        values = np.concatenate([tree.nodes.value for tree in self.trees])
        return Forest(routes, values, root, depth, np.array(self.columns, np.int32))


def routes_of(trees: Sequence[Tree]) -> tuple[Routes, np.ndarray, np.ndarray]:
    """One table of the nodes of all `trees`, and each tree's root and depth, (trees,) int32."""
    sizes = np.array([tree.node_count for tree in trees])
    if (n_nodes := sizes.sum()) > MAX_FOREST_NODES:
        raise ValueError(
            f"The trees have {n_nodes:,} nodes; the limit is {MAX_FOREST_NODES:,}. Use fewer "
            "trees, or limit their size."
        )
    parents = np.flatnonzero(np.concatenate([tree.nodes.is_split for tree in trees]))
    root = sizes.cumsum() - sizes
    first_split = parents.searchsorted(root)

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree.splits, name) for tree in trees])

    def per_node(per_split: np.ndarray, at_leaves: float) -> np.ndarray:
        array = np.full(n_nodes, at_leaves, per_split.dtype)
        array[parents] = per_split
        return array

    listed = np.concatenate([tree.listed for tree in trees])
    split = (listed >> LEVEL_BITS) + np.repeat(first_split, [len(tree.listed) for tree in trees])
    # Before a left child stand two nodes for each earlier split, and the roots so far.
    left = np.arange(n_nodes, dtype=np.int32)
    left[parents] = np.arange(1, 2 * len(parents), 2) + np.repeat(np.arange(len(root)), sizes // 2)
    depth, level_end = np.zeros(len(root), np.int32), root + 1
    while (goes_on := level_end < root + sizes).any():
        depth += goes_on
        level_end = root + 1 + 2 * (parents.searchsorted(level_end) - first_split)
    routes = Routes(
        threshold=per_node(thresholds_of(joined("below"), joined("above"), split), np.inf),
        feature=per_node(joined("feature").astype(np.int32, copy=False), 0),
        missing_left=per_node(joined("missing_left"), True),
        left=left,
        listed=parents[split] << LEVEL_BITS | listed & NO_LEVEL,
        depth=int(depth.max()),
    )
    return routes, root.astype(np.int32), depth
