"""Put a split into words."""

import math
from decimal import Decimal

import numpy as np

from gputree.model.tree import Tree


def conditions(tree: Tree, split: int, name: str) -> tuple[str, str]:
    """What holds for the rows that go left, and for those that go right."""
    below, above = float(tree.splits.below[split]), float(tree.splits.above[split])
    if math.isnan(above):
        return f"{name} is not missing", f"{name} is missing"
    cut = shortest_threshold(below, above)
    left, right = f"{name} <= {cut}", f"{name} > {cut}"
    if not tree.splits.has_missing[split]:
        return left, right
    if tree.splits.missing_left[split]:
        return f"{left} or missing", right
    return left, f"{right} or missing"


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
