"""Finish a boosted tree on the host: find its leaves' rows, and settle its values."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Space
from gputree.kernels.structures import Segments
from gputree.model.tree import Tree


class Leaves(NamedTuple):
    """A tree's leaves, in the order of their rows' positions."""

    node: np.ndarray
    start: np.ndarray  # as if one process held all rows
    bounds: np.ndarray  # (leaves + 1,) of the rows that this process holds
    segments: Segments


def leaves_of(space: Space, tree: Tree, n_rows: np.ndarray) -> Leaves:
    """`n_rows` are those of each node that this process holds."""
    node, start = _in_order(tree)
    return _leaves(space, node, start, HOST.running_sum(n_rows[node]))


def trimmed_leaves(space: Space, tree: Tree, untrimmed: Leaves) -> Leaves:
    """A trimmed leaf spans several of the ranges that the rows were left in."""
    node, start = _in_order(tree)
    bounds = untrimmed.bounds[np.append(untrimmed.start.searchsorted(start), -1)]
    return _leaves(space, node, start, bounds)


def _in_order(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    start, node = tree.first_positions(), np.flatnonzero(~tree.nodes.is_split)
    node = node[start[node].argsort()]
    return node, start[node]


def _leaves(space: Space, node: np.ndarray, start: np.ndarray, bounds: np.ndarray) -> Leaves:
    ranges = space.from_host(bounds[:-1]), space.from_host(bounds[1:] - bounds[:-1])
    return Leaves(node, start, bounds, Segments(space, *ranges, int(bounds[-1])))


def with_leaf_values(
    tree: Tree, leaves: np.ndarray, values: np.ndarray, direction: np.ndarray | None
) -> Tree:
    """Set the values of the `leaves`. Other nodes get the weighted mean of their children.

    Below a split on a constrained feature, all values on one side are held to one side of the
    midpoint between its children, which makes the whole tree monotonic.
    """
    value, weight = np.empty(tree.node_count), tree.nodes.weight
    value[leaves] = values
    levels = list(tree.levels())
    right_share = weight[2::2] / (weight[1::2] + weight[2::2])
    for parents, level in reversed(levels):
        left, right = value[level][::2], value[level][1::2]
        value[parents[::2]] = (
            left + (right - left) * right_share[level.start // 2 : level.stop // 2]
        )
    if direction is not None:
        low, high = np.full(tree.node_count, -np.inf), np.full(tree.node_count, np.inf)
        for parents, level in levels:
            bounded = np.clip(value[level], low[parents], high[parents])
            middle = np.repeat(bounded[::2] / 2 + bounded[1::2] / 2, 2)
            side = direction[tree.feature[parents]] * np.tile([-1, 1], len(parents) // 2)
            low[level] = np.where(side > 0, middle, low[parents])
            high[level] = np.where(side < 0, middle, high[parents])
        value = np.clip(value, low, high)
    return replace(tree, nodes=tree.nodes._replace(value=value[:, None]))
