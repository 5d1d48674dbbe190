"""Send rows down fitted trees."""

from typing import Any

import numpy as np
import scipy.sparse

from gputree.arrays import Array, Space
from gputree.kernels import Kernels
from gputree.kernels.interface import Routes
from gputree.model.tree import Tree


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


def routes_of(tree: Tree) -> Routes:
    left = np.arange(tree.node_count, dtype=np.int32)
    left[tree.split_nodes] = np.arange(1, tree.node_count, 2, dtype=np.int32)
    return Routes(
        threshold=tree.per_node(tree.split_thresholds(), np.inf, np.float64),
        feature=tree.per_node(tree.splits.feature, 0, np.int32),
        missing_left=tree.per_node(tree.splits.missing_left, True, bool),
        left=left,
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
