"""Share a kernel's work among threads.

Numba's own ``parallel=True`` aborts under concurrent calls or kills forked children, depending on
its threading layer. Here each fit owns a pool, so none is shared or inherited through a fork.

Waking a sleeping thread takes about as long as a whole kernel does on a small level. So after a
kernel, a helper waits for the next inside compiled code for a moment, without the GIL.
"""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.compiler import compiled
from gputree.kernels.cpu.intrinsics import fetch_add, poll
from gputree.kernels.structures import Segments
from gputree.lazy import cached_property

MIN_TASK_CELLS = 1 << 12
"""Handing over less work than this costs more than it saves."""
MAX_TASK_CELLS = 1 << 24
"""Ctrl-C is noticed after each thread has had `TASKS_PER_THREAD` tasks."""
TASKS_PER_THREAD = 8
MAX_POLLS = 1 << 15
"""A busy wait gives up after this many, which is under a millisecond."""
CACHE_LINE = 8  # int64s


class Task(NamedTuple):
    """A kernel's first argument. It is to do one `part` of ``range(first, last)``."""

    first: int
    last: int
    part: int
    thread: int  # whose scratch memory it may use


class Threaded:
    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads
        self._helpers: dict[int, Future[None]] = {}
        self._job: tuple[Callable[..., bool], tuple[Any, ...]]
        self._scratch: Array = None

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """Its threads end when this object is dropped."""
        return ThreadPoolExecutor(self.n_threads - 1, "gputree")

    @cached_property
    def _n_jobs_posted(self) -> Array:
        return np.zeros(CACHE_LINE, np.int64)

    def launch(self, kernel: Callable[..., Any], bounds: Array, *args: Any, parts: int = 1) -> None:
        """Run a `task_kernel` on each part of each range between the int64 `bounds`."""
        n_tasks, posted = (len(bounds) - 1) * parts, self._n_jobs_posted
        batch = TASKS_PER_THREAD * self.n_threads
        for first in range(0, n_tasks, batch):
            size = min(batch, n_tasks - first)
            n_threads = min(self.n_threads, size)
            board = np.zeros((n_threads + 1) * CACHE_LINE, np.int64)
            job = posted, int(posted[0]) + 1, board, first, size, bounds, parts, *args
            if n_threads > 1:
                self._job = kernel, job
                for thread in range(1, n_threads):
                    if thread not in self._helpers or self._helpers[thread].done():
                        self._helpers[thread] = self._pool.submit(self._help, thread)
            while not kernel(0, *job):
                time.sleep(0)  # a helper has the last task, and may need this core

    def _help(self, thread: int) -> None:
        while True:
            current = kernel, job = self._job
            if not kernel(thread, *job) and self._job is current:
                return

    def run(self, function: Callable[..., Any], tasks: list[Any]) -> None:
        """Call ``function(*task)`` for each task, for Python functions that release the GIL."""
        pending = iter(tasks)

        def work() -> None:
            try:
                for task in pending:
                    function(*task)
            finally:
                list(pending)  # an error or Ctrl-C in one thread stops the others

        helpers = [self._pool.submit(work) for _ in range(min(self.n_threads, len(tasks)) - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()

    def scratch(self, size: int) -> Array:
        """(threads, at least `size`) int64. Pages that no thread touches cost nothing."""
        if self._scratch is None or self._scratch.shape[1] < size + CACHE_LINE:
            self._scratch = np.empty((self.n_threads, size + CACHE_LINE), np.int64)
        return self._scratch

    def n_tasks(self, cells: int) -> int:
        wanted = TASKS_PER_THREAD * self.n_threads if self.n_threads > 1 else 1
        return max(1, min(wanted, cells // MIN_TASK_CELLS), cells // MAX_TASK_CELLS)

    def ranges(self, size: int, cells: int) -> Array:
        """Bounds that cut ``range(size)``, which stands for `cells` of work, into tasks."""
        n_tasks = max(1, min(size, self.n_tasks(cells)))
        return np.arange(n_tasks + 1) * size // n_tasks if n_tasks > 1 else np.array((0, size))

    def tiles(self, nodes: Segments, cells_per_row: int, n_columns: int = 1) -> tuple[Array, int]:
        """Bounds of ranges of nodes with about equal rows, and parts to cut the columns into.

        Columns are cut only if one node would be too large a task.
        """
        n_tasks = self.n_tasks(nodes.n_rows * cells_per_row)
        if n_tasks == 1:
            return np.array((0, nodes.n_nodes)), 1
        bounds = np.empty(n_tasks + 2, np.int64)
        n_ranges, largest = compiled(_balance)(nodes.count, -(-nodes.n_rows // n_tasks), bounds)
        parts = min(n_columns, n_tasks * largest // nodes.n_rows // 2)
        return bounds[: n_ranges + 1], max(1, parts)


def _balance(counts: Array, rows_per_task: int, bounds: Array) -> tuple[int, int]:
    """Fill `bounds`. Returns the number of ranges, and the rows of the largest node."""
    n_ranges = n_rows = largest = bounds[0] = 0
    for node in range(len(counts)):
        n_rows += counts[node]
        largest = max(largest, counts[node])
        if n_rows >= rows_per_task or node == len(counts) - 1:
            n_ranges, n_rows = n_ranges + 1, 0
            bounds[n_ranges] = node + 1
    return n_ranges, largest


@cache
def task_kernel(function: Callable[..., None], **constants: Any) -> Callable[..., bool]:
    """Compile ``function(task, *args)`` for `Threaded.launch`."""
    return compiled(_work, do_task=function, **constants)


def part_of(size: int, part: int, parts: int) -> tuple[int, int]:
    return size * part // parts, size * (part + 1) // parts


do_task: Any = None  # specialised by `task_kernel`


def _work(
    thread: int,
    n_jobs_posted: Array,
    job_number: int,
    board: Array,
    first_task: int,
    n_tasks: int,
    bounds: Array,
    parts: int,
    *args: Any,
) -> bool:
    """Do tasks until none is left, then wait. Returns False if the wait ran out.

    `board` counts the tasks taken from each thread's share, then the tasks done. A thread starts
    with its own share, whose rows it is likely to have in cache, and then helps the others.
    Thread 0 waits for the last task to end, and the others for the next job.
    """
    n_shares = len(board) // CACHE_LINE - 1
    done = n_shares * CACHE_LINE
    if thread == 0 and n_shares > 1:
        n_jobs_posted[0] = job_number  # only now, so that helpers find the GIL free
    for turn in range(n_shares):
        share = (thread + turn) % n_shares
        start, stop = part_of(n_tasks, share, n_shares)
        while True:
            index = start + fetch_add(board, share * CACHE_LINE, 1)
            if index >= stop:
                break
            which, part = divmod(first_task + index, parts)
            do_task(Task(bounds[which], bounds[which + 1], part, thread), *args)
            fetch_add(board, done, 1)
    for _ in range(MAX_POLLS):
        if poll(board, done) == n_tasks if thread == 0 else poll(n_jobs_posted, 0) > job_number:
            return True
    return False
