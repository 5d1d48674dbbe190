"""Find where the partitions of a table lie, and line its targets and weights up with them."""

from bisect import bisect_right
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import dask
import dask.array as da
import numpy as np
from dask.array.dispatch import concatenate_lookup
from distributed import Client, futures_of

from gputree.dask.watching import Watch, release

Pieces: TypeAlias = list[tuple[Any, int, int]]
"""Partitions, each with its first and end row to take. Dask fills futures in on the worker."""
Share: TypeAlias = tuple[Any, Any, Any]
"""X, y and weights: each `Pieces`, or one value for all rows."""


class Partitions(NamedTuple):
    futures: list[Any]
    bounds: list[int]  # (partitions + 1,) in rows of the whole table

    def pieces(self, span: range) -> Pieces:
        pieces, first = [], span.start
        while first < span.stop:
            at = bisect_right(self.bounds, first) - 1
            offset, last = self.bounds[at], min(span.stop, self.bounds[at + 1])
            pieces.append((self.futures[at], first - offset, last - offset))
            first = last
        return pieces


class Table:
    """X, y and weights, computed and held on the cluster."""

    def __init__(self, client: Client, lifetime: ExitStack, **inputs: Any) -> None:
        """`inputs` are X, y and the weights, under the names that the user gave them."""
        self.client = client
        held = _hold(client, list(inputs.values()))
        lifetime.callback(release, [each for part in held if type(part) is list for each in part])
        self._parts = [_measure(client, part) if type(part) is list else part for part in held]
        self.X: Partitions = self._parts[0]
        self.n_rows, (name_of_X, *_) = self.X.bounds[-1], inputs
        if self.n_rows == 0:
            raise ValueError(f"{name_of_X} has no rows.")
        for name, part in zip(inputs, self._parts, strict=True):
            if isinstance(part, Partitions) and part.bounds[-1] != self.n_rows:
                raise ValueError(
                    f"{name_of_X} and {name} have inconsistent numbers of samples: {self.n_rows} "
                    f"and {part.bounds[-1]}. Pass one entry per row of {name_of_X}."
                )

    def deal(self, workers: Sequence[str] = ()) -> dict[str, list[range]]:
        """The rows of each worker, by rising partition of X. Empty partitions are left out.

        A partition goes to a worker that holds it, unless none of the given `workers` does.
        """
        holders, bounds = self.client.who_has(self.X.futures), self.X.bounds
        spans: dict[str, list[range]] = {worker: [] for worker in workers}
        loads: dict[str, int] = {}
        for future, first, last in zip(self.X.futures, bounds, bounds[1:], strict=False):
            if first < last:
                near = [each for each in holders[future.key] if not workers or each in workers]
                choices = near or workers or list(self.client.nthreads())
                worker = min(sorted(choices), key=lambda worker: loads.get(worker, 0))
                spans.setdefault(worker, []).append(range(first, last))
                loads[worker] = loads.get(worker, 0) + last - first
        return spans

    def share(self, spans: list[range]) -> Share:
        X, y, weights = (
            [piece for span in spans for piece in part.pieces(span)]
            if isinstance(part, Partitions)
            else part
            for part in self._parts
        )
        return X, y, weights


def by_rows(collection: Any) -> Any:
    """A Dask collection whose partitions hold whole rows."""
    if not isinstance(collection, da.Array) or max(collection.numblocks[1:], default=1) == 1:
        return collection
    return collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))


def join(part: Any, like: Any = None) -> Any:
    """On a worker: a part of a `Share` as one array or frame. No pieces give no rows of `like`."""
    if type(part) is not list:
        return part
    if not part:
        return np.empty(0) if np.ndim(like) == 0 else _rows(like, 0, 0)
    blocks = [_rows(*piece) for piece in part]
    if len(blocks) == 1:
        return blocks[0]
    if hasattr(blocks[0], "iloc"):
        from dask.dataframe.dispatch import concat  # it needs pandas, which arrays do not

        return concat(blocks, uniform=True, ignore_index=True)
    return concatenate_lookup.dispatch(type(blocks[0]))(blocks, axis=0)


def _rows(block: Any, first: int, last: int) -> Any:
    is_whole = last - first == _n_rows(block)
    return block if is_whole else getattr(block, "iloc", block)[first:last]


def _n_rows(block: Any) -> int:
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def _hold(client: Client, values: list[Any]) -> list[Any]:
    """The futures of each value's partitions. Data in memory is one partition; a scalar stays."""
    held = list(values)
    lazy = [i for i, value in enumerate(values) if dask.is_dask_collection(value)]
    arrays = [i for i in lazy if isinstance(values[i], da.Array)]
    # Together, so that shared steps run once: a shuffle might order rows differently each time.
    for group in filter(None, (arrays, [i for i in lazy if i not in arrays])):
        for i, kept in zip(group, client.persist([by_rows(values[i]) for i in group]), strict=True):
            held[i] = sorted(futures_of(kept), key=lambda future: future.key[1:])
    for i, value in enumerate(values):
        if i not in lazy and (isinstance(value, list | tuple) or np.ndim(value) > 0):
            held[i] = client.scatter([value], hash=False)
    return held


def _measure(client: Client, futures: list[Any]) -> Partitions:
    sizes = Watch(client).gather(client.map(_n_rows, futures, pure=False))
    return Partitions(futures, list(accumulate(sizes, initial=0)))
