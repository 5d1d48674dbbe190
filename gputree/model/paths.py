"""The nodes that rows pass on the way to their leaves."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix

from gputree.model.tree import Tree


def decision_path(trees: Sequence[Tree], leaves: np.ndarray) -> tuple[csr_matrix, np.ndarray]:
    """Rows by the nodes of all trees, and where each tree's begin. `leaves` are (rows, trees)."""
    bounds = np.cumsum([0, *(tree.node_count for tree in trees)])
    parent = np.full(bounds[-1], -1)
    for tree, root in zip(trees, bounds, strict=False):
        parent[root + 1 : root + tree.node_count] = tree.split_nodes.repeat(2) + root
    length = np.concatenate([tree.compute_node_depths() for tree in trees])

    # Each leaf that is reached is traced once, and SciPy copies its path for each row.
    ends = (leaves + bounds[:-1]).ravel()
    is_reached = np.zeros(len(parent), bool)
    is_reached[ends] = True
    paths = _trace(np.flatnonzero(is_reached), parent, length)[(is_reached.cumsum() - 1)[ends]]
    content = np.ones(paths.nnz, np.intp), paths.indices, paths.indptr[:: len(trees)].copy()
    return csr_matrix(content, shape=(len(leaves), len(parent))), bounds


def _trace(nodes: np.ndarray, parent: np.ndarray, length: np.ndarray) -> csr_matrix:
    shape, bounds = (len(nodes), len(parent)), np.append(0, length[nodes].cumsum())
    path, slot = np.empty(bounds[-1], np.int32), bounds[1:] - 1
    while len(nodes):
        path[slot] = nodes
        nodes, slot = parent.take(nodes), slot - 1
        if nodes.min() < 0:
            nodes, slot = nodes[nodes >= 0], slot[nodes >= 0]
    return csr_matrix((np.ones(len(path), bool), path, bounds), shape=shape)
