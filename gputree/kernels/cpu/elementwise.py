"""Row by row: one fused, vectorised loop for any scalar rule."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, elements
from gputree.kernels.cpu.threads import MIN_TASK_CELLS, Task, Threaded, part_of, task_kernel

T = TypeVar("T")

rule: Any = None  # specialised by `task_kernel`


def apply(
    kernels: Threaded, rule: Callable[..., Any], out: Array, *args: Any, **names: Any
) -> Array:
    kernel = task_kernel(_fill_vector if out.ndim == 1 else _fill_table, rule=rule, **names)
    kernels.launch(kernel, kernels.ranges(len(out), len(out) // 4), out.reshape(-1), args)
    return out


def _fill_vector(task: Task, out: Array, args: tuple[Any, ...]) -> None:
    for row in range(at(task.first), at(task.last)):
        out[row] = rule(*elements(args, row))


def _fill_table(task: Task, out: Array, args: tuple[Any, ...]) -> None:
    for row in range(at(task.first), at(task.last)):
        values = rule(*elements(args, row))
        for column in range(len(values)):
            out[row * at(len(values)) + at(column)] = values[column]


def fold(kernels: Threaded, rule: Callable[..., Any], *args: Any, **names: Any) -> tuple[int, int]:
    n_rows = len(args[0])
    n_tasks = min(n_rows, kernels.n_tasks(n_rows // 8))
    found = np.empty((2, n_tasks), np.int64)
    kernel = task_kernel(_fold, rule=rule, **names)
    kernels.launch(kernel, np.array((0, n_rows)), found, args, parts=n_tasks)
    return int(found[0].sum()), int(found[1].max())


def _fold(task: Task, found: Array, args: tuple[Any, ...]) -> None:
    first, last = part_of(task.last, task.part, found.shape[1])
    total, greatest = 0, -(2**63)
    for row in range(at(first), at(last)):
        value = rule(*elements(args, row))
        total, greatest = total + value, max(greatest, value)
    found[0, task.part], found[1, task.part] = total, greatest


def map_items(
    kernels: Threaded, function: Callable[[int], T], items: Sequence[int], cells: int
) -> list[T]:
    if cells < 16 * MIN_TASK_CELLS:  # the threads would only queue for the GIL
        return [function(item) for item in items]
    results: dict[int, T] = {}
    kernels.run(lambda item: results.__setitem__(item, function(item)), [(i,) for i in items])
    return [results[item] for item in items]
