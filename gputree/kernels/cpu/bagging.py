"""Draw the rows of several trees, and give each tree its share of the sorted columns."""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, local_array, select
from gputree.kernels.cpu.threads import Task, Threaded, task_kernel
from gputree.kernels.structures import POSITION_MASK, Segments
from gputree.rules import draw_finely

BLOCK = 64
"""Draws that are hashed, and then searched for, in step."""


def count_draws(
    kernels: Threaded, keys: Array, n_draws: int, n_rows: int, running: Array | None
) -> Array:
    counts = np.zeros((len(keys), n_rows))
    total = n_rows if running is None else int(running[-1])
    running = np.empty(0, np.int64) if running is None else running
    bounds = kernels.ranges(len(keys), len(keys) * n_draws)
    kernels.launch(task_kernel(_count_draws), bounds, keys, n_draws, total, running, counts)
    return counts.ravel()


def _count_draws(
    task: Task, keys: Array, n_draws: int, total: int, running: Array, counts: Array
) -> None:
    drawn, rows = local_array(BLOCK, keys), local_array(BLOCK, keys)
    for tree in range(at(task.first), at(task.last)):
        key = keys[tree]
        for first in range(0, n_draws, BLOCK):
            for i in range(BLOCK):
                drawn[i] = draw_finely(key, first + i, total)
                rows[i] = 0 if len(running) else drawn[i]
            n_left = len(running)
            while n_left > 1:
                half = n_left >> 1
                for i in range(BLOCK):
                    rows[i] += select(running[at(rows[i] + half - 1)] <= drawn[i], half, 0)
                n_left -= half
            for i in range(min(BLOCK, n_draws - first)):
                counts[tree, at(rows[i])] += 1.0


def select_items(kernels: Threaded, items: Array, position: Array, roots: Segments) -> Array:
    selected = np.empty((len(items), roots.n_rows), np.int64)
    per_tree = position.reshape(roots.n_nodes, -1)
    bounds = kernels.ranges(len(items), len(items) * len(position))
    inputs = items, per_tree, roots.start, roots.count
    kernels.launch(task_kernel(_select_items), bounds, *inputs, selected)
    return selected


def _select_items(
    task: Task, items: Array, positions: Array, starts: Array, counts: Array, selected: Array
) -> None:
    for feature in range(at(task.first), at(task.last)):
        old, new = items[feature], selected[feature]
        for tree in range(len(starts)):
            position, i = positions[tree], 0
            place, stop = starts[tree], starts[tree] + counts[tree]
            while place < stop:  # an item that is dropped is overwritten by the next
                item = old[at(i)]
                own = position[item & POSITION_MASK]
                new[at(place)] = item & ~POSITION_MASK | own
                place += own >= 0
                i += 1
