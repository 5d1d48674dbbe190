"""Walk rows down trees, several in step, so that their loads overlap."""

from functools import cache, partial
from typing import Any

import numpy as np

from gputree.arrays import HOST, Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.heaps import GROUP, Heaps, make_heaps, make_stages, stage_row, walk_stage
from gputree.kernels.cpu.intrinsics import at, float_bits, local_array, prefetch, select
from gputree.kernels.cpu.level_sets import is_in_wide_set, pack_sets
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import NO_LEVEL, Forest, Routes
from gputree.rules import goes_left, level_goes_left

NODE = np.dtype([("threshold", "f8"), ("left", "u4"), ("test", "u4")])
"""One load from memory per step. ``test`` is 2 * feature + missing_left, plus `IS_NOMINAL`.

A nominal node's threshold holds its set, and its ``test`` may add `IS_WIDE`: see `level_sets`.
"""
IS_NOMINAL, IS_WIDE = 1 << 31, 1 << 30
NOMINAL = False  # specialised: whether any node is

WALKERS = 64
STEPS_PER_ROUND = 4
BLOCK_BYTES = 1 << 17
"""Of X, or as much as one tree takes if that is more. A block passes through all the trees."""
SMALL_JOB = 1 << 12
ONE_THREAD_JOB = 1 << 16
"""Both are rows times trees. Starting a thread takes about as long as the second."""
Table = tuple[Array, Array, bool]  # the nodes, the pool of wide sets, whether any node is nominal
_ALL_ROWS = np.empty(0, np.int32)


def load_routes(kernels: Threaded, routes: Routes) -> object:
    table = np.empty(len(routes.left), NODE)
    table["threshold"], table["left"] = routes.threshold, routes.left
    table["test"] = 2 * routes.feature + routes.missing_left
    if len(routes.listed) == 0:
        return table, routes.listed, False
    nodes, is_wide, bits, pool = pack_sets(routes.listed)
    table["test"][nodes] |= (IS_NOMINAL | IS_WIDE * is_wide).astype(np.uint32)
    table["threshold"].view(np.int64)[nodes] = bits
    return table, pool, True


class Loaded:
    def __init__(self, kernels: Threaded, forest: Forest) -> None:
        self.forest, self.table = forest, load_routes(kernels, forest.routes)
        self.make_heaps = cache(partial(make_heaps, forest))  # only large jobs ask for them


def load_forest(kernels: Threaded, forest: Forest) -> object:
    return Loaded(kernels, forest)


def descend(kernels: Threaded, X: Array, routes: Any) -> Array:
    leaves, nominal = np.empty(len(X), np.int64), routes[2]
    if len(X) <= ONE_THREAD_JOB:
        compiled(_descend, NOMINAL=nominal)((0, len(X), 0, 0), X, _ALL_ROWS, routes, leaves)
    else:
        bounds = kernels.ranges(len(X), len(X))
        kernels.launch(task_kernel(_descend, NOMINAL=nominal), bounds, X, _ALL_ROWS, routes, leaves)
    return leaves


def add_leaves(
    kernels: Threaded, X: Array, rows: Array | None, loaded: Any, trees: range, out: Array
) -> None:
    n_rows, rows = (len(X), _ALL_ROWS) if rows is None else (len(rows), rows)
    (table, _, nominal), forest, n_features = loaded.table, loaded.forest, X.shape[1]
    inputs = X, rows, forest.values, forest.column, trees.start, trees.stop, out
    own: tuple[Any, ...] = loaded.table, forest.root  # the last arguments of the kernel
    if n_rows * len(trees) <= SMALL_JOB:
        leaves = np.empty((1, n_rows + 1), np.int64)
        compiled(_add_walked, NOMINAL=nominal)((0, n_rows, 0, 0), *inputs, leaves, *own)
        return
    repays_staging = forest.depth[trees.start : trees.stop].sum() > 2 * n_features
    heaps = loaded.make_heaps(n_features) if repays_staging else None
    if heaps is None:
        block_bytes = max(BLOCK_BYTES, 4 * table.nbytes // len(forest.root))
        block = min(max(WALKERS, block_bytes // (X.itemsize * n_features)), n_rows)
        kernel = task_kernel(_add_walked, NOMINAL=nominal)
    else:
        stages = make_stages(kernels.n_threads, n_features)
        block = stages.shape[1] * GROUP
        kernel, own = task_kernel(_add_staged, NOMINAL=nominal), (heaps, forest.depth, stages)
    # Each task reads every tree, so a task is a block or more, if that leaves no thread idle.
    n_blocks = max(kernels.n_threads, n_rows // block)
    cells = 4 * n_rows * len(trees) if n_rows * len(trees) > ONE_THREAD_JOB else 0
    bounds = kernels.ranges(n_blocks, cells) * n_rows // n_blocks
    kernels.launch(
        kernel, bounds, *inputs, HOST.aligned((kernels.n_threads, block), np.int64), *own
    )


def _descend(task: Task, X: Array, rows: Array, table: Table, leaves: Array) -> None:
    first, last, _, _ = task  # a small job passes a plain tuple, which Numba takes sooner
    _walk(X, rows, first, table, 0, leaves[first:last])


def _add_walked(
    task: Task,
    X: Array,
    rows: Array,
    values: Array,
    columns: Array,
    first_tree: int,
    last_tree: int,
    out: Array,
    scratch: Array,
    table: Table,
    roots: Array,
) -> None:
    start, stop, _, thread = task
    for first in range(start, stop, scratch.shape[1]):
        leaves = scratch[thread, : stop - first]
        for tree in range(first_tree, last_tree):
            _walk(X, rows, first, table, roots[tree], leaves)
            _add_values(values, leaves, rows, first, at(columns[tree]), out)


def _add_staged(
    task: Task,
    X: Array,
    rows: Array,
    values: Array,
    columns: Array,
    first_tree: int,
    last_tree: int,
    out: Array,
    scratch: Array,
    heaps: Heaps,
    depths: Array,
    stages: Array,
) -> None:
    stage = stages[task.thread]
    for first in range(task.first, task.last, scratch.shape[1]):
        leaves = scratch[task.thread, : task.last - first]
        padded = scratch[task.thread, : len(leaves) + GROUP - 1 & -GROUP]
        for i in range(len(padded)):
            row = _row(rows, first + min(i, len(leaves) - 1))
            stage_row(X, row, heaps.is_nominal, stage[i // GROUP, i % GROUP :])
        for tree in range(first_tree, last_tree):
            walk_stage(stage, heaps, tree, depths[tree], padded)
            _add_values(values, leaves, rows, first, at(columns[tree]), out)


def _add_values(
    values: Array, leaves: Array, rows: Array, first: int, column: int, out: Array
) -> None:
    if values.shape[1] == 1:
        for i in range(len(leaves)):
            out[_row(rows, first + i), column] += values[at(leaves[i]), 0]
    else:
        for i in range(len(leaves)):
            for k in range(at(values.shape[1])):
                out[_row(rows, first + i), column + k] += values[at(leaves[i]), k]


def _walk(X: Array, rows: Array, first: int, table: Table, root: int, leaves: Array) -> None:
    """Any depth: after each round, rows that have arrived make room for new ones.

    A group's nodes stay in registers for the round. The prefetch after it keeps LLVM from
    vectorising the loop with gather instructions, which take three times as long.
    """
    slots, nodes = local_array(WALKERS, leaves), local_array(WALKERS, leaves)
    walkers, current = local_array(WALKERS, leaves), local_array(GROUP, leaves)
    n_walking = n_started = 0
    while n_started < len(leaves) or n_walking > 0:
        while n_started < len(leaves) and n_walking < WALKERS:
            slots[n_walking], nodes[n_walking] = n_started, root
            walkers[n_walking] = _row(rows, first + n_started)
            ahead = np.int64(_row(rows, first + min(n_started + WALKERS, len(leaves) - 1)))
            prefetch(X, ahead * X.strides[0] // X.itemsize)
            n_started += 1
            n_walking += 1
        for i in range(n_walking, n_walking + GROUP - 1 & -GROUP):
            nodes[at(i)], walkers[at(i)] = nodes[0], walkers[0]
        for group in range(0, n_walking, GROUP):
            for lane in range(GROUP):
                current[lane] = nodes[at(group + lane)]
            for _ in range(STEPS_PER_ROUND):
                for lane in range(GROUP):
                    current[lane] = _step(X, at(walkers[at(group + lane)]), table, current[lane])
            for lane in range(GROUP):
                nodes[at(group + lane)] = current[lane]
            prefetch(table[0], current[0])
        n_kept = 0
        for i in range(at(n_walking)):
            slot, row, node = slots[i], walkers[i], nodes[i]
            leaves[at(slot)] = node
            slots[at(n_kept)], walkers[at(n_kept)], nodes[at(n_kept)] = slot, row, node
            n_kept += table[0][at(node)].left != node
        n_walking = n_kept


def _step(X: Array, row: int, table: Table, index: int) -> int:
    node = table[0][at(index)]
    value = X[row, at((node.test & (IS_WIDE - 1) if NOMINAL else node.test) >> 1)]
    is_left = goes_left(value, node.threshold, node.test & 1)
    if NOMINAL:
        is_nominal, missing_left = node.test >= IS_NOMINAL, node.test & 1
        level = int(select(is_nominal & (value >= 0), value, NO_LEVEL))
        bits = float_bits(node.threshold)
        is_listed = (level < 64) & (bits >> (level & 63))
        if len(table[1]):
            is_wide = node.test & IS_WIDE != 0
            is_in_pool = is_in_wide_set(table[1], select(is_wide, bits, 1), level)
            is_listed = select(is_wide, is_in_pool, is_listed)
        is_left = select(is_nominal, level_goes_left(is_listed, missing_left), is_left)
    return node.left + 1 - is_left


def _row(rows: Array, index: int) -> int:
    """No `rows` stands for all of them."""
    return at(rows[at(index)]) if len(rows) else at(index)
