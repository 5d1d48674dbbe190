"""Draw the rows of several trees, and give each tree its share of the sorted columns."""

from typing import Any

import numpy as np
from cupyx import jit

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, count_groups, launch, padded
from gputree.kernels.cuda.partition import scratch_batches
from gputree.kernels.cuda.warps import (
    WARP,
    WARP_BITS,
    count_up_to,
    group,
    n_groups,
    sum_before,
    thread_index,
    warp_sum,
)
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import POSITION_MASK, Segments
from gputree.rules import draw_finely


def count_draws(
    kernels: Kernels, keys: Array, n_draws: int, n_rows: int, running: Array | None
) -> Array:
    space = kernels.space
    counts = space.full((len(keys), n_rows), 0.0, np.float64)  # whole numbers add up exactly
    args = keys, int(n_draws), space.empty(0, np.int64) if running is None else running, counts
    launch(space, compiled(_draw), n_draws, *args, n_groups=count_groups(n_draws, len(keys)))
    return counts.reshape(-1)


def select_items(kernels: Kernels, items: Array, position: Array, roots: Segments) -> Array:
    """A thread per tree and item. Each warp counts what it keeps, and after a scan writes it."""
    space, n_cells = kernels.space, len(position)
    selected = space.empty((len(items), roots.n_rows), np.int64)
    for batch in scratch_batches(space, len(items), n_cells // 8 + 1):
        part, groups = slice(batch.start, batch.stop), count_groups(n_cells, len(batch))
        counts = space.empty((len(batch), padded(n_cells) // WARP), np.int64)
        args = items[part], position
        launch(space, compiled(_count_kept), n_cells, *args, counts, n_groups=groups)
        placing = space.running_sum(counts), selected[part]
        launch(space, compiled(_place_kept), n_cells, *args, *placing, n_groups=groups)
    return selected


def _draw(keys: Array, n_draws: int, running: Array, counts: Array) -> None:
    if thread_index() >= n_draws:
        return
    total = np.int64(counts.shape[1])
    if len(running) > 0:
        total = running[len(running) - 1]
    for tree in range(group(), len(keys), n_groups()):
        row = draw_finely(keys[tree], thread_index(), total)
        if len(running) > 0:
            row = min(count_up_to(running, row), len(running) - 1)
        jit.atomic_add(counts, (tree, row), 1.0)


def _own_item(items: Array, position: Array, column: Any) -> Any:
    """This thread's item with its new position, and whether its tree has that row."""
    index = np.uint32(min(thread_index(), len(position) - 1))
    rank = index % np.uint32(items.shape[1])
    item = items[column, rank]
    moved = position[np.int64(index - rank) + (item & POSITION_MASK)]
    return (item & ~POSITION_MASK) | moved, (moved >= 0) & (thread_index() < len(position))


def _count_kept(items: Array, position: Array, counts: Array) -> None:
    for column in range(group(), len(items), n_groups()):
        sum_before(np.uint32(_own_item(items, position, column)[1]), counts, column)


def _place_kept(items: Array, position: Array, before_warp: Array, selected: Array) -> None:
    for column in range(group(), len(items), n_groups()):
        item, is_kept = _own_item(items, position, column)
        n_kept = before_warp[column, thread_index() >> WARP_BITS] + warp_sum(np.uint32(is_kept))
        if is_kept:
            selected[column, n_kept - 1] = item
