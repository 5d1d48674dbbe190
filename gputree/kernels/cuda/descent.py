"""Walk rows down a tree, a thread each."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.values import value_at, with_bits
from gputree.kernels.cuda.warps import thread_index
from gputree.kernels.interface import Kernels, Routes
from gputree.rules import goes_left


def descend(kernels: Kernels, X: Array, routes: object) -> Array:
    assert isinstance(routes, Routes)
    leaves = kernels.space.empty(len(X), np.int64)
    tables = routes.threshold, routes.feature, routes.missing_left, routes.left
    launch(kernels.space, compiled(_descend), len(X), *with_bits(X), *tables, leaves)
    return leaves


def _descend(
    X: Array,
    X_bits: Array,
    cut: Array,
    feature: Array,
    missing_left: Array,
    left: Array,
    leaves: Array,
) -> None:
    row = thread_index()
    if row >= len(leaves):
        return
    node = np.int32(0)
    child = left[node]
    while child != node:
        value = value_at(X, X_bits, row, feature[node])
        node = child + np.int32(not goes_left(value, cut[node], missing_left[node]))
        child = left[node]
    leaves[row] = node
