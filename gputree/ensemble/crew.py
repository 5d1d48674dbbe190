"""Grow the trees of one round. Those of different classes can grow at the same time."""

from collections.abc import Sequence
from copy import copy

from gputree.arrays import HOST, Array
from gputree.ensemble.bagging import MAX_WORKERS
from gputree.ensemble.losses import Loss
from gputree.ensemble.steps import Stepper
from gputree.kernels import make_kernels
from gputree.model.tree import Tree

ROWS = range(1 << 15, 1 << 23)
"""With fewer rows a tree is mostly Python. With more, it keeps all threads busy by itself."""


class Crew:
    """Workers with a share of the threads each. One's Python then overlaps another's kernels."""

    def __init__(self, stepper: Stepper, n_outputs: int) -> None:
        data, kernels = stepper.data, stepper.data.kernels
        self.stepper, self.workers = stepper, []
        n_workers = min(kernels.n_threads, n_outputs // 2, MAX_WORKERS)
        if n_workers > 1 and data.space is HOST and data.team.size == 1 and data.n_rows in ROWS:
            self._threads = make_kernels(HOST, kernels.name, n_workers)
            for _ in range(n_workers):
                own = make_kernels(HOST, kernels.name, kernels.n_threads // n_workers)
                self.workers.append(stepper.on(data.on(own)))

    def step(
        self, loss: Loss, scores: list[Array], sample: Array, keys: Sequence[int]
    ) -> list[Tree]:
        """`Stepper.step` for each output. What does not divide evenly gets all the threads."""
        data, idle = self.stepper.data, list(self.workers)

        def work(output: int) -> Tree:
            worker, own = idle.pop(), copy(loss)
            own.data = worker.data
            with HOST.activate():
                tree = worker.step(own, scores, output, sample, keys[output])
            idle.append(worker)
            return tree

        n_shared = len(keys) - len(keys) % len(idle) if idle else 0
        trees = self._threads.map(work, range(n_shared), 4 * data.n_rows) if idle else []
        for output in range(n_shared, len(keys)):
            trees.append(self.stepper.step(loss, scores, output, sample, keys[output]))
        return trees
