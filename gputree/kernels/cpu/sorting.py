"""Sort each feature once.

NumPy sorts int64 with vector instructions, several times faster than it argsorts floats. So the
items themselves are sorted: a float32's bits are its code. A float64 does not fit; it is sorted by
as many leading bits as the position leaves room for, and `_rank` settles the rest.
"""

from itertools import pairwise

import numpy as np

from gputree.arrays import MAGNITUDE_BITS, Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import at, float32_bits, float_bits, prefetch, select
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import MISSING_CODE, POSITION_BITS, POSITION_MASK

ROW_BLOCK = 256
"""Rows that are transposed together, in the first-level cache."""


def sort_columns(kernels: Threaded, X: Array, rows: Array) -> Array:
    n_features, n_rows = X.shape[1], len(rows)
    items = np.empty((n_features, n_rows), np.int64)
    is_single = X.dtype == np.float32
    fill = task_kernel(_fill, encode=_single_item if is_single else _double_bits)
    kernels.launch(fill, kernels.ranges(n_rows, items.size), X, rows, items)

    def sort(first: int, last: int) -> None:
        if is_single:
            items[first:last].sort(axis=1)
        else:
            for column in items[first:last]:
                _sort_doubles(column)

    kernels.run(sort, list(pairwise(kernels.ranges(n_features, items.size // 4))))
    return items


def _sort_doubles(column: Array) -> None:
    """Replace a column of `_double_bits` by its sorted items."""
    bits = column.copy()
    position_mask = (1 << len(column).bit_length()) - 1
    compiled(_add_positions)(column, position_mask)
    column.sort()
    done, rank = 0, 0
    while done < len(column):
        done, rank, unsorted_end = compiled(_rank)(column, bits, position_mask, done, rank)
        run = column[done:unsorted_end]
        run[:] = run[bits[run & position_mask].argsort()]


def _single_item(value: float, position: int) -> int:
    bits = np.int64(float32_bits(value + np.float32(0)))  # adding zero turns -0.0 into 0.0
    code = select(value != value, MISSING_CODE, bits ^ ((bits >> 31) & MISSING_CODE))
    return (code << POSITION_BITS) | position


def _double_bits(value: float, position: int) -> int:
    bits = float_bits(value + 0.0)
    return select(value != value, MAGNITUDE_BITS, bits ^ ((bits >> 63) & MAGNITUDE_BITS))


encode = _single_item


def _fill(task: Task, X: Array, rows: Array, items: Array) -> None:
    first, last, _, _ = task
    for block in range(first, last, ROW_BLOCK):
        for feature in range(items.shape[0]):
            for position in range(block, min(block + ROW_BLOCK, last)):
                value = X[at(rows[at(position)]), feature]
                items[feature, at(position)] = encode(value, position)


def _add_positions(column: Array, position_mask: int) -> None:
    for position in range(len(column)):
        column[position] = (column[position] & ~position_mask) | position


def _rank(
    column: Array, bits: Array, position_mask: int, first: int, rank: int
) -> tuple[int, int, int]:
    """Turn sorted leading bits into ranks, run by run of equal leading bits.

    Stops at a long run that is out of order, for NumPy to sort. Returns how far it came, the rank
    there, and the end of that run.
    """
    size = len(column)
    while first < size:
        last = first + 1
        while last < size and (column[at(last)] ^ column[at(first)]) & ~position_mask == 0:
            last += 1
        if last - first == 1 and column[at(first)] | position_mask != MAGNITUDE_BITS:
            column[at(first)] = (rank << POSITION_BITS) | (column[at(first)] & position_mask)
        else:
            if not _order_run(column[first:last], bits, position_mask):
                return first, rank, last
            previous = bits[column[at(first)] & position_mask]
            for i in range(first, last):
                position = column[at(i)] & position_mask
                rank += bits[at(position)] != previous
                previous = bits[at(position)]
                code = select(previous == MAGNITUDE_BITS, MISSING_CODE, rank)
                column[at(i)] = (code << POSITION_BITS) | (position & POSITION_MASK)
        rank += 1
        first = last
    return size, rank, size


def _order_run(run: Array, bits: Array, position_mask: int) -> bool:
    """Insertion sort by all 64 bits. It gives up, with False, rather than go quadratic."""
    moves_left = 4 * len(run) + 256
    for i in range(1, len(run)):
        prefetch(bits, run[min(i + 16, len(run) - 1)] & position_mask)
        entry, j = run[i], i
        while j > 0 and bits[at(run[j - 1] & position_mask)] > bits[at(entry & position_mask)]:
            run[j] = run[j - 1]
            j -= 1
        run[j] = entry
        moves_left -= i - j
        if moves_left < 0:
            return False
    return True
