"""Share a kernel's work among threads.

Numba's own ``parallel=True`` aborts under concurrent calls or kills forked children, depending on
its threading layer. Here each fit owns a pool, so none is shared or inherited through a fork.
"""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from gputree.kernels.interface import Segments

MIN_TASK_CELLS = 1 << 15
"""Handing over less work than this costs more than it saves."""
MAX_TASK_CELLS = 1 << 25
"""Ctrl-C is noticed between tasks."""
TASKS_PER_THREAD = 4

Range = tuple[int, int]


class Threaded:
    def __init__(self, n_threads: int) -> None:
        self.n_threads = n_threads

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        """Its threads end when this object is dropped."""
        return ThreadPoolExecutor(self.n_threads - 1, "gputree")

    def run(self, function: Callable[..., Any], tasks: Iterable[Any], *args: Any) -> None:
        """Call ``function(*task, *args)`` for each task, on this thread and the pool's."""
        queue = deque(tasks)

        def work() -> None:
            try:
                while True:
                    try:
                        task = queue.popleft()
                    except IndexError:
                        return
                    function(*task, *args)
            finally:
                queue.clear()  # an error or Ctrl-C in one thread stops the others

        n_helpers = min(self.n_threads, len(queue)) - 1
        if n_helpers <= 0:
            return work()
        helpers = [self._pool.submit(work) for _ in range(n_helpers)]
        try:
            work()
        finally:
            started = [helper for helper in helpers if not helper.cancel()]
            wait(started)
        for helper in started:
            helper.result()
        return None

    def n_tasks(self, cells: int) -> int:
        wanted = TASKS_PER_THREAD * self.n_threads if self.n_threads > 1 else 1
        return max(1, min(wanted, cells // MIN_TASK_CELLS), cells // MAX_TASK_CELLS)

    def ranges(self, size: int, cells: int) -> list[Range]:
        """Cut ``range(size)``, which stands for `cells` of work, into tasks."""
        return _even_ranges(size, self.n_tasks(cells))

    def node_ranges(self, nodes: Segments, cells_per_row: int) -> list[Range]:
        """Tasks of whole nodes, with about the same number of rows."""
        n_tasks = self.n_tasks(nodes.n_rows * cells_per_row)
        if n_tasks == 1:
            return [(0, nodes.n_nodes)]
        bounds = np.searchsorted(nodes.offset, np.arange(n_tasks + 1) * nodes.n_rows // n_tasks)
        return [(first, last) for first, last in pairwise(bounds.tolist()) if first < last]

    def tiles(self, nodes: Segments, n_columns: int) -> tuple[list[Range], list[Range]]:
        """Ranges of nodes and of columns. Columns are cut only if a node is too large a task."""
        n_tasks = self.n_tasks(nodes.n_rows * n_columns)
        n_groups = 1 if n_tasks == 1 else round(n_tasks * int(nodes.count.max()) / nodes.n_rows)
        return self.node_ranges(nodes, n_columns), _even_ranges(n_columns, max(1, n_groups))


def _even_ranges(size: int, n_ranges: int) -> list[Range]:
    n_ranges = min(size, n_ranges)
    return list(pairwise(size * i // n_ranges for i in range(n_ranges + 1)))
