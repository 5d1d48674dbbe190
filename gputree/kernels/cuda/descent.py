"""Walk rows down trees, a thread each."""

from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.values import value_at, with_bits
from gputree.kernels.cuda.warps import count_up_to, thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.portable import descent as portable
from gputree.kernels.structures import LEVEL_BITS, Forest, Routes
from gputree.rules import goes_left, level_goes_left


def load_forest(kernels: Kernels, forest: Forest) -> object:
    tables = map(kernels.space.from_host, forest[1:])
    return Forest._make([portable.load_routes(kernels, forest.routes), *tables])


def descend(kernels: Kernels, X: Array, routes: object) -> Array:
    assert isinstance(routes, Routes)
    leaves = kernels.space.empty(len(X), np.int64)
    launch(kernels.space, compiled(_descend), len(X), *_walking(X, routes), leaves)
    return leaves


def add_leaves(
    kernels: Kernels, X: Array, rows: Array | None, forest: object, trees: range, out: Array
) -> None:
    assert isinstance(forest, Forest)
    n_rows = len(X if rows is None else rows)
    chosen = kernels.space.empty(0, np.int32) if rows is None else rows
    part = slice(trees.start, trees.stop, trees.step)
    args = forest.values, forest.root[part], forest.column[part], chosen, n_rows, out
    launch(kernels.space, compiled(_add_leaves), n_rows, *_walking(X, forest.routes), *args)


def _walking(X: Array, routes: Routes) -> tuple[Array, ...]:
    """The first arguments of `_find_leaf`."""
    return *with_bits(X), *routes[:-1]


def _find_leaf(
    X: Array, X_bits: Array, cut: Array, feature: Array, missing_left: Array, left: Array,
    listed: Array, row: Any, node: Any,
) -> Any:  # fmt: skip
    child = left[node]
    while child != node:
        value = value_at(X, X_bits, row, feature[node])
        is_left = goes_left(value, cut[node], missing_left[node])
        if (cut[node] != cut[node]) & (value == value):
            key = (np.int64(node) << LEVEL_BITS) | np.int64(value)
            is_listed = listed[max(count_up_to(listed, key) - 1, 0)] == key
            is_left = level_goes_left(is_listed, missing_left[node])
        node = child + np.int32(not is_left)
        child = left[node]
    return node


def _descend(
    X: Array, X_bits: Array, cut: Array, feature: Array, missing_left: Array, left: Array,
    listed: Array, leaves: Array,
) -> None:  # fmt: skip
    row = thread_index()
    if row < len(leaves):
        root = np.int32(0)
        leaves[row] = _find_leaf(X, X_bits, cut, feature, missing_left, left, listed, row, root)


def _add_leaves(
    X: Array, X_bits: Array, cut: Array, feature: Array, missing_left: Array, left: Array,
    listed: Array, values: Array, root: Array, column: Array, rows: Array, n_rows: int, out: Array,
) -> None:  # fmt: skip
    """One thread adds all of a row's trees, in order, so that its sum rounds as the CPU's does."""
    row = thread_index()
    if row >= n_rows:
        return
    if len(rows) > 0:
        row = rows[row]
    for tree in range(len(root)):
        leaf = _find_leaf(X, X_bits, cut, feature, missing_left, left, listed, row, root[tree])
        for output in range(np.int64(values.shape[1])):
            out[row, column[tree] + output] += values[leaf, output]
