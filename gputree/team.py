"""The processes that share the rows of one fit. An ordinary fit is a team of one.

Every member runs the same code on its own rows. Wherever that code reduces over rows, it passes
its partial result through the team, and gets the one for the whole table. Sums are integers, so
all members get the same bits, take the same branches, and meet again at the next reduction.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from gputree.arrays import HOST, Array, Space

T = TypeVar("T")

SHARED_SUM_BYTES = 1 << 16
"""From this size on, each member adds up one slice of an array. It takes a second round trip."""


class TeamBroken(RuntimeError):
    """A member has died or given up, so the others cannot go on."""


class Team:
    """A subclass supplies `exchange`. All members must call the same methods in the same order."""

    rank, size = 0, 1
    blocks: Sequence[tuple[int, int]] = ((0, 0),)
    """Each block of this member's training rows: its place in the table, and its first row here."""

    def exchange(self, messages: list[T]) -> list[T]:
        """Give each member its message, and return theirs.

        Messages are not always copied, so alter none before the next exchange has ended.
        """
        return messages

    def gather(self, value: T) -> list[T]:
        """Every member's `value`, by rank."""
        return self.exchange([value] * self.size)

    def sum(self, value: Any, space: Space = HOST) -> Any:
        """Of an integer, or of an integer array in `space`, element by element."""
        if self.size == 1:
            return value
        if isinstance(value, int):
            return sum(self.gather(value))
        return space.from_host(reduce(np.add, self.addends(space.to_host(value))))

    def addends(self, array: np.ndarray) -> list[np.ndarray]:
        """Arrays that add up to the `sum`."""
        if self.size <= 2 or array.nbytes < SHARED_SUM_BYTES:
            return self.gather(array)
        own = reduce(np.add, self.exchange(np.array_split(array.ravel(), self.size)))
        return [np.concatenate(self.gather(own)).reshape(array.shape)]

    def max(self, value: Any, space: Space = HOST) -> Any:
        """Of a float, or of an array in `space`, element by element. NaN wins."""
        if self.size == 1:
            return value
        if isinstance(value, float):
            return float(np.max(self.gather(value)))
        return space.from_host(reduce(np.maximum, self.gather(space.to_host(value))))

    def largest(self, values: Array, space: Space) -> float:
        """The largest of all members' non-negative `values`, of which some may have none."""
        return self.max(float(space.to_host(space.xp.max(values))) if values.shape[0] else 0.0)

    def spans(self, rows: Array, space: Space) -> list[range]:
        """Number all members' rising training `rows` from 0, in the order of the whole table.

        Returns the numbers of this member's, block by block.
        """
        if self.size == 1:
            return [range(rows.shape[0])]
        places, firsts = zip(*self.blocks, strict=True)
        sizes = np.diff(space.to_host(rows).searchsorted(firsts), append=rows.shape[0]).tolist()
        blocks = self.gather(list(zip(places, sizes, strict=True)))
        span_of, first = {}, 0
        for place, size in sorted(block for own in blocks for block in own):
            span_of[place], first = range(first, first + size), first + size
        return [span_of[place] for place in places]


ALONE = Team()
