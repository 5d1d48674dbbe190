"""Walk rows down trees, several in step, so that their loads overlap."""

from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, float_bits, local_array, select
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.interface import LEVEL_BITS, NO_LEVEL, Forest, Routes
from gputree.rules import goes_left, level_goes_left

NODE = np.dtype([("threshold", "f8"), ("left", "u4"), ("test", "u4")])
"""One load from memory per step. ``test`` is 4 * feature + 2 * is_nominal + missing_left.

A nominal node's threshold holds a mask of its listed levels up to 63. Higher ones are searched for.
"""
NOMINAL = False  # specialised: whether any node is

WALKERS = 64
STEPS_PER_ROUND = 4
SHALLOW = 12
"""In a tree up to this deep, every row takes as many steps as the deepest leaf needs."""
GROUP = 8
BLOCK_BYTES = 1 << 17
"""Of X, or as much as one tree takes if that is more. A block passes through all the trees."""
SMALL_JOB = 1 << 12
"""Rows times trees."""
Table = tuple[Array, Array]  # the nodes, and `Routes.listed`
_ALL_ROWS = np.empty(0, np.int32)


def load_routes(kernels: Threaded, routes: Routes) -> object:
    table = np.empty(len(routes.left), NODE)
    table["threshold"], table["left"] = routes.threshold, routes.left
    table["test"] = 4 * routes.feature + routes.missing_left
    if len(routes.listed):
        node, level = routes.listed >> LEVEL_BITS, routes.listed & NO_LEVEL
        table["test"][node] |= 2
        masks = table["threshold"].view(np.int64)
        masks[node] = 0
        np.bitwise_or.at(masks, node[level < 64], 1 << level[level < 64])
    return table, routes.listed


def load_forest(kernels: Threaded, forest: Forest) -> object:
    return load_routes(kernels, forest.routes), *forest[1:]


def descend(kernels: Threaded, X: Array, routes: Any) -> Array:
    leaves, nominal = np.empty(len(X), np.int64), len(routes[1]) > 0
    if len(X) <= SMALL_JOB:
        compiled(_descend, NOMINAL=nominal)((0, len(X), 0, 0), X, _ALL_ROWS, routes, leaves)
    else:
        bounds = kernels.ranges(len(X), len(X))
        kernels.launch(task_kernel(_descend, NOMINAL=nominal), bounds, X, _ALL_ROWS, routes, leaves)
    return leaves


def add_leaves(
    kernels: Threaded, X: Array, rows: Array | None, forest: Any, trees: range, out: Array
) -> None:
    n_rows, rows = (len(X), _ALL_ROWS) if rows is None else (len(rows), rows)
    inputs, nominal = (X, rows, *forest, trees.start, trees.stop, out), len(forest[0][1]) > 0
    if n_rows * len(trees) <= SMALL_JOB:
        compiled(_add_leaves, NOMINAL=nominal)(
            (0, n_rows, 0, 0), *inputs, np.empty((1, n_rows + 1), np.int64)
        )
        return
    tree_bytes = forest[0][0].nbytes // len(forest[2])
    block = max(WALKERS, max(BLOCK_BYTES, 4 * tree_bytes) // (X.itemsize * X.shape[1]))
    leaves = np.empty((kernels.n_threads, min(block, n_rows)), np.int64)
    # Each task reads every tree, so a task is a block or more, if that leaves no thread idle.
    n_blocks = max(kernels.n_threads, n_rows // block)
    bounds = kernels.ranges(n_blocks, 4 * n_rows * len(trees)) * n_rows // n_blocks
    kernels.launch(task_kernel(_add_leaves, NOMINAL=nominal), bounds, *inputs, leaves)


def _descend(task: Task, X: Array, rows: Array, table: Table, leaves: Array) -> None:
    _walk(X, rows, task[0], table, 0, leaves[task[0] : task[1]])


def _add_leaves(
    task: Task,
    X: Array,
    rows: Array,
    table: Table,
    values: Array,
    roots: Array,
    depths: Array,
    columns: Array,
    first_tree: int,
    last_tree: int,
    out: Array,
    scratch: Array,
) -> None:
    for first in range(task[0], task[1], scratch.shape[1]):
        leaves = scratch[task[3], : task[1] - first]
        for tree in range(first_tree, last_tree):
            n_grouped = len(leaves) & -GROUP if depths[tree] <= SHALLOW else 0
            for i in range(0, n_grouped, GROUP):
                _walk_group(X, rows, first + i, table, roots[tree], depths[tree], leaves[i:])
            _walk(X, rows, first + n_grouped, table, roots[tree], leaves[n_grouped:])
            column = at(columns[tree])
            if values.shape[1] == 1:
                for i in range(len(leaves)):
                    out[_row(rows, first + i), column] += values[at(leaves[i]), 0]
            else:
                for i in range(len(leaves)):
                    for k in range(at(values.shape[1])):
                        out[_row(rows, first + i), column + k] += values[at(leaves[i]), k]


def _walk_group(
    X: Array, rows: Array, first: int, table: Table, root: int, depth: int, leaves: Array
) -> None:
    """`GROUP` rows, whose nodes stay in registers."""
    group, nodes = local_array(GROUP, leaves), local_array(GROUP, leaves)
    for i in range(GROUP):
        group[i], nodes[i] = _row(rows, first + i), root
    for _ in range(depth):
        for i in range(GROUP):
            nodes[i] = _step(X, group[i], table, nodes[i])
    for i in range(GROUP):
        leaves[i] = nodes[i]


def _walk(X: Array, rows: Array, first: int, table: Table, root: int, leaves: Array) -> None:
    """Any depth: after each round, rows that have arrived make room for new ones."""
    slots, nodes = local_array(WALKERS, leaves), local_array(WALKERS, leaves)
    walkers = local_array(WALKERS, leaves)
    n_walking = n_started = 0
    while n_started < len(leaves) or n_walking > 0:
        while n_started < len(leaves) and n_walking < WALKERS:
            slots[n_walking], nodes[n_walking] = n_started, root
            walkers[n_walking] = _row(rows, first + n_started)
            n_started += 1
            n_walking += 1
        for _ in range(STEPS_PER_ROUND):
            for i in range(n_walking):
                nodes[i] = _step(X, walkers[i], table, nodes[i])
        n_kept = 0
        for i in range(n_walking):
            slot, row, node = slots[i], walkers[i], nodes[i]
            leaves[at(slot)] = node
            slots[at(n_kept)], walkers[at(n_kept)], nodes[at(n_kept)] = slot, row, node
            n_kept += table[0][at(node)].left != node
        n_walking = n_kept


def _step(X: Array, row: int, table: Table, index: int) -> int:
    node = table[0][at(index)]
    value, missing_left = X[at(row), at(node.test >> 2)], node.test & 1
    is_left = goes_left(value, node.threshold, missing_left)
    if NOMINAL:
        is_nominal = node.test & 2 != 0
        level = int(select(is_nominal & (value == value), value, NO_LEVEL))
        is_listed = (level < 64) & (float_bits(node.threshold) >> (level & 63))
        if (level >= 64) & (level < NO_LEVEL):
            is_listed = _contains(table[1], (index << LEVEL_BITS) | level)
        is_left = select(is_nominal, level_goes_left(is_listed, missing_left), is_left)
    return node.left + 1 - is_left


def _contains(keys: Array, key: int) -> bool:
    first, size = 0, len(keys)
    while size > 1:
        half = size >> 1
        first += select(keys[at(first + half)] <= key, half, 0)
        size -= half
    return keys[at(first)] == key


def _row(rows: Array, index: int) -> int:
    """No `rows` stands for all of them."""
    return at(rows[at(index)]) if len(rows) else at(index)
