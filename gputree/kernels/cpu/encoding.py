"""Look up each value's bin: a branch-free binary search, for a block of rows in step."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, local_array, select
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import Bins

BLOCK = 128


def encode(kernels: Threaded, X: Array, rows: Array, high: np.ndarray, n_bins: np.ndarray) -> Bins:
    shape = len(rows), X.shape[1]
    bins = Bins(np.empty(shape, np.uint8), np.empty(shape[::-1], np.uint8), n_bins, high.shape[1])
    edges = np.full((X.shape[1], 256), np.inf)
    edges[:, : high.shape[1]] = np.where(np.isnan(high), np.inf, high)
    bounds = kernels.ranges(len(rows), 4 * bins.by_row.size)
    kernels.launch(task_kernel(_encode), bounds, X, rows, edges, *bins[:3])
    return bins


def _encode(
    task: Task, X: Array, rows: Array, edges: Array, by_row: Array, by_feature: Array, n_bins: Array
) -> None:
    values, found = local_array(BLOCK, edges[0]), local_array(BLOCK, n_bins)
    for first in range(task.first, task.last, BLOCK):
        size = min(BLOCK, task.last - first)
        for feature in range(len(edges)):
            for i in range(size):
                values[i], found[i] = X[at(rows[at(first + i)]), feature], 0
            step = 128
            while step > 0:
                if step < n_bins[feature]:
                    for i in range(size):
                        is_above = values[i] > edges[feature, at(found[i] + step - 1)]
                        found[i] += select(is_above, step, 0)
                step >>= 1
            for i in range(size):
                code = select(values[i] != values[i], n_bins[feature], found[i])
                by_feature[feature, at(first + i)] = by_row[at(first + i), feature] = code
