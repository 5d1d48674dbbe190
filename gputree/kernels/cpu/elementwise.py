"""Row by row: one fused, vectorised loop for any scalar rule."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, elements
from gputree.kernels.cpu.threads import MIN_TASK_CELLS, Task, Threaded, task_kernel

T = TypeVar("T")

rule: Any = None  # specialised by `task_kernel`


def apply(
    kernels: Threaded, rule: Callable[..., Any], out: Array, *args: Any, **names: Any
) -> Array:
    kernel = task_kernel(_fill_vector if out.ndim == 1 else _fill_table, rule=rule, **names)
    kernels.launch(kernel, kernels.ranges(len(out), len(out) // 4), out.reshape(-1), args)
    return out


def _fill_vector(task: Task, out: Array, args: tuple[Any, ...]) -> None:
    for row in range(at(task[0]), at(task[1])):
        out[row] = rule(*elements(args, row))


def _fill_table(task: Task, out: Array, args: tuple[Any, ...]) -> None:
    for row in range(at(task[0]), at(task[1])):
        values = rule(*elements(args, row))
        for column in range(len(values)):
            out[row * at(len(values)) + at(column)] = values[column]


def map_items(
    kernels: Threaded, function: Callable[[int], T], items: Sequence[int], cells: int
) -> list[T]:
    if cells < 16 * MIN_TASK_CELLS:  # the threads would only queue for the GIL
        return [function(item) for item in items]
    results: dict[int, T] = {}
    kernels.run(lambda item: results.__setitem__(item, function(item)), [(i,) for i in items])
    return [results[item] for item in items]
