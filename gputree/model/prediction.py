"""Send rows down fitted trees."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from gputree.arrays import Array, Space
from gputree.kernels import Kernels
from gputree.kernels.interface import LEVEL_BITS, Forest, Routes
from gputree.model.tree import Tree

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
            self._routes[key] = kernels.load_routes(routes_of(self.tree))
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

    def _forest(self) -> Forest:
        sizes = np.array([tree.node_count for tree in self.trees])
        if sizes.sum() > MAX_FOREST_NODES:
            raise ValueError(
                f"The trees have {sizes.sum():,} nodes; the limit is {MAX_FOREST_NODES:,}. Use "
                "fewer trees, or limit their size."
            )
        root = (sizes.cumsum() - sizes).astype(np.int32)
        *fields, depth = zip(*map(routes_of, self.trees), strict=True)
        routes = Routes._make([*map(np.concatenate, fields), max(depth)])
        routes.left[:] += np.repeat(root, sizes)
        routes.listed[:] += np.repeat(root, [len(t.listed) for t in self.trees]) * np.int64(
            1 << LEVEL_BITS
        )
        values = np.concatenate([tree.nodes.value for tree in self.trees])
        return Forest(
            routes, values, root, np.array(depth, np.int32), np.array(self.columns, np.int32)
        )


def routes_of(tree: Tree) -> Routes:
    left = np.arange(tree.node_count, dtype=np.int32)
    left[tree.split_nodes] = np.arange(1, tree.node_count, 2, dtype=np.int32)
    split = tree.listed >> LEVEL_BITS
    return Routes(
        threshold=tree.per_node(tree.split_thresholds(), np.inf, np.float64),
        feature=tree.per_node(tree.splits.feature, 0, np.int32),
        missing_left=tree.per_node(tree.splits.missing_left, True, bool),
        left=left,
        listed=tree.listed + ((tree.split_nodes[split] - split) << LEVEL_BITS),
        depth=tree.max_depth,
    )


def decision_path(tree: Tree, leaves: np.ndarray) -> scipy.sparse.csr_matrix:
    """Rows by nodes: 1 for each node from the root to the row's leaf."""
    bounds = np.concatenate([[0], np.cumsum(tree.compute_node_depths()[leaves])])
    path = np.zeros(bounds[-1], np.int32)
    node, slot = leaves, bounds[1:] - 1
    while len(node):
        if not node.all():  # the root is in place already
            node, slot = node[node > 0], slot[node > 0]
        path[slot] = node
        node, slot = tree.split_nodes.take((node - 1) >> 1), slot - 1
    ones = np.ones(len(path), np.intp)
    return scipy.sparse.csr_matrix((ones, path, bounds), shape=(len(leaves), tree.node_count))
