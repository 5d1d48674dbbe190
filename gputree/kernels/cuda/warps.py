"""Device functions that every kernel is built from.

A thread stands for one packed row, whatever its node, so that a level costs the same for one huge
node as for a million tiny ones. A warp combines what its 32 rows have in common before it writes::

    lane     0  1  2  3  4 ... 31 | 0  1  2 ...
    node   [ 7  7 ][ 8 ][ 9 ...  9   9  9 ][ 10
    reach    1  0    0   28 ...  0 | 1  0  ...     lanes that follow in the same node and warp
    leads    x       x    x        | x      x      the lane that makes the one atomic update

A shuffle needs all 32 lanes, so spare threads copy the last row, with a negative reach.
"""

from typing import Any

import numpy as np
from cupyx import jit

from gputree.arrays import Array
from gputree.kernels.structures import Segments

WARP_BITS = 5
WARP = 1 << WARP_BITS
LAST_LANE = WARP - 1
ALL_LANES = (1 << WARP) - 1
SIGN_BIT = np.uint64(1 << 63)


def layout(nodes: Segments) -> tuple[Array, Array, Array]:
    """The arguments of `find_row`."""
    return nodes.node, nodes.start, nodes.offset


def thread_index() -> Any:
    return np.int64(jit.blockIdx.x) * np.int64(jit.blockDim.x) + np.int64(jit.threadIdx.x)


def block_index() -> Any:
    return np.int64(jit.blockIdx.x)


def index_in_block() -> Any:
    return np.int64(jit.threadIdx.x)


def lane() -> Any:
    return np.int64(jit.threadIdx.x) & LAST_LANE


def group() -> Any:
    """A thread takes columns ``group(), group() + n_groups(), ...`` of its row."""
    return np.int64(jit.blockIdx.y)


def n_groups() -> Any:
    return np.int64(jit.gridDim.y)


def find_row(node_of: Array, start: Array, offset: Array) -> Any:
    """This thread's node, position and reach, and whether it leads."""
    index = thread_index()
    packed = min(index, len(node_of) - 1)
    node = node_of[packed]
    reach = min(LAST_LANE - lane(), offset[node + 1] - 1 - index)
    leads = (reach >= 0) & ((lane() == 0) | (index == offset[node]))
    return node, start[node] + packed - offset[node], reach, leads


def count_up_to(rising: Array, value: Any) -> Any:
    """How many entries of a sorted vector are at most `value`."""
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        if rising[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


def search_row(start: Array, offset: Array) -> Any:
    """The node and position of `find_row`. Where nodes are few, this beats a table of rows."""
    packed = min(thread_index(), offset[len(start)] - 1)
    node = count_up_to(offset, packed) - 1
    return node, start[node] + packed - offset[node]


def warp_sum(value: Any) -> Any:
    """The unsigned sum over this lane and earlier ones."""
    running = value
    for step in jit.range(WARP_BITS, unroll=True):
        earlier = jit.shfl_up_sync(ALL_LANES, running, np.uint32(1 << step), width=WARP)
        if lane() >= 1 << step:
            running += earlier
    return running


def sum_before(value: Any, totals: Array, row: Any) -> Any:
    """The unsigned sum over earlier lanes. The whole warp's goes to ``totals[row, warp]``."""
    running = warp_sum(value)
    if lane() == LAST_LANE:
        totals[row, thread_index() >> WARP_BITS] = np.int64(running)
    return running - value


def add_to_node(table: Array, node: Any, column: Any, value: Any, reach: Any, leads: Any) -> None:
    """Add an int64 to ``table[node, column]``, which is uint64 because atomics are."""
    total = np.uint64(value)
    for step in jit.range(WARP_BITS, unroll=True):
        later = jit.shfl_down_sync(ALL_LANES, total, np.uint32(1 << step), width=WARP)
        if reach >= 1 << step:
            total += later
    if leads:
        jit.atomic_add(table, (node, column), total)


def raise_node(table: Array, node: Any, column: Any, key: Any, reach: Any, leads: Any) -> None:
    """Raise ``table[node, column]``, which starts at zero, to the `unsigned_key` of an int64."""
    largest = unsigned_key(key)
    for step in jit.range(WARP_BITS, unroll=True):
        later = jit.shfl_down_sync(ALL_LANES, largest, np.uint32(1 << step), width=WARP)
        if reach >= 1 << step:
            largest = max(largest, later)
    if leads:
        jit.atomic_max(table, (node, column), largest)


def unsigned_key(key: Any) -> Any:
    """A uint64 that orders as the int64 does."""
    return np.uint64(key) ^ SIGN_BIT
