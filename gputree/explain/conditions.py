"""Put a split into words."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from gputree.model.tree import Tree


class Cut(NamedTuple):
    """A way to part a node's rows by one feature. The fields are those of `Splits`."""

    below: float
    above: float
    missing_left: bool
    has_missing: bool

    def conditions(self, name: str) -> tuple[str, str]:
        """What holds for the rows that go left, and for those that go right."""
        if math.isnan(self.above):
            return f"{name} is not missing", f"{name} is missing"
        cut = shortest_threshold(self.below, self.above)
        left, right = f"{name} <= {cut}", f"{name} > {cut}"
        if not self.has_missing:
            return left, right
        if self.missing_left:
            return f"{left} or missing", right
        return left, f"{right} or missing"


def conditions(tree: Tree, split: int, name: str) -> tuple[str, str]:
    """The conditions of one of the tree's own splits."""
    cut = Cut._make(getattr(tree.splits, field)[split].item() for field in Cut._fields)
    return cut.conditions(name)


def path_to(tree: Tree, node: int, names: Sequence[str]) -> list[str]:
    """The conditions that lead from the root to `node`."""
    path = []
    while node > 0:
        split, side = divmod(node - 1, 2)
        path.append(conditions(tree, split, names[tree.splits.feature[split]])[side])
        node = int(tree.split_nodes[split])
    return path[::-1]


def shortest_threshold(below: float, above: float) -> str:
    """The number in [below, above) with the fewest digits; of those, the nearest the middle.

    Between float32 values it stays below `above` as a float32 too: NumPy compares them so, and
    the user knows the float32 just over 0.3 as 0.3.
    """
    if below == -math.inf:
        return "-inf"
    with np.errstate(over="ignore"):
        narrow = np.float32 if all(float(np.float32(v)) == v for v in (below, above)) else float
        middle = below if above == math.inf else below / 2 + above / 2
        for digits in range(17):
            nearest = Decimal(f"{middle:.{digits}e}")
            step = Decimal(1).scaleb(nearest.adjusted() - digits)
            for candidate in map(float, (nearest, nearest - step, nearest + step)):
                if below <= candidate < above and float(narrow(candidate)) < above:
                    return _plain(candidate)
    return _plain(below)


def _plain(number: float) -> str:
    return repr(number + 0.0).removesuffix(".0")
