"""Walk rows down a tree, a block at a time and in step, so that their cache misses overlap."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, local_array
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.interface import Routes
from gputree.rules import goes_left

BLOCK = 64
STEPS_PER_ROUND = 4
NODE = np.dtype([("threshold", "f8"), ("left", "u4"), ("test", "u4")])
"""One load from memory per step. ``test`` is twice the feature, plus one if missing goes left."""


def load_routes(kernels: Threaded, routes: Routes) -> object:
    table = np.empty(len(routes.left), NODE)
    table["threshold"], table["left"] = routes.threshold, routes.left
    table["test"] = 2 * routes.feature + routes.missing_left
    return table


def descend(kernels: Threaded, X: Array, routes: object) -> Array:
    leaves = np.empty(len(X), np.int64)
    if len(X) <= BLOCK:
        compiled(_descend)((0, len(X), 0, 0), X, routes, leaves)
    else:
        kernels.launch(task_kernel(_descend), kernels.ranges(len(X), len(X)), X, routes, leaves)
    return leaves


def _descend(task: Task, X: Array, table: Array, leaves: Array) -> None:
    first, last, _, _ = task
    rows, nodes = local_array(BLOCK, leaves), local_array(BLOCK, leaves)
    n_walking, next_row = 0, first
    while next_row < last or n_walking > 0:
        while next_row < last and n_walking < BLOCK:
            rows[n_walking], nodes[n_walking] = next_row, 0
            next_row += 1
            n_walking += 1
        for _ in range(STEPS_PER_ROUND):
            for i in range(n_walking):
                node = table[at(nodes[i])]
                value = X[at(rows[i]), at(node.test >> 1)]
                nodes[i] = node.left + 1 - goes_left(value, node.threshold, node.test & 1)
        n_kept = 0
        for i in range(n_walking):
            row, index = rows[i], nodes[i]
            leaves[at(row)] = index
            rows[at(n_kept)], nodes[at(n_kept)] = row, index
            n_kept += table[at(index)].left != index
        n_walking = n_kept
