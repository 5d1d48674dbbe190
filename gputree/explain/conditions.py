"""Put a split into words."""

import math
import re
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST
from gputree.inputs.schema import TIME_KINDS, Coding, Label, Schema
from gputree.inputs.times import roundest_between
from gputree.model.tree import Tree

BRIEF_SET = 40
"""Characters. Where room is short, a set's further levels are only counted."""


class Cut(NamedTuple):
    """A way to part a node's rows by one feature. The fields are those of `Splits`."""

    below: float
    above: float
    missing_left: bool
    has_missing: bool
    listed: tuple[int, ...] = ()  # if nominal, the levels that go against `missing_left`

    @classmethod
    def of(cls, tree: Tree, split: int) -> "Cut":
        fields = [getattr(tree.splits, field)[split].item() for field in cls._fields[:-1]]
        return cls._make([*fields, tuple(tree.listed_levels(split).tolist())])

    def conditions(self, schema: Schema, feature: int, brief: bool = False) -> tuple[str, str]:
        """What holds for the rows that go left, and for those that go right."""
        name, coding = schema.labels[feature], schema.coding_of.get(feature)
        if coding and 0 < len(self.listed) < len(coding.levels):
            levels = set_text([coding.levels[level] for level in self.listed], brief)
            sides = f"{name} in {levels}", f"{name} not in {levels}"
            left, right = sides[::-1] if self.missing_left else sides
        elif math.isnan(self.above):
            sides = f"{name} is not missing", f"{name} is missing"
            return (sides[1], sides[0]) if self.listed and self.missing_left else sides
        elif coding and coding.kind == "boolean" and (self.below, self.above) == (0, 1):
            left, right = f"{name} is False", f"{name} is True"
        else:
            cut = _threshold_text(coding, self.below, self.above)
            left, right = f"{name} <= {cut}", f"{name} > {cut}"
        if not self.has_missing:
            return left, right
        if self.missing_left:
            return f"{left} or missing", right
        return left, f"{right} or missing"


def conditions(tree: Tree, split: int, schema: Schema, brief: bool = False) -> tuple[str, str]:
    """The conditions of one of the tree's own splits."""
    return Cut.of(tree, split).conditions(schema, int(tree.splits.feature[split]), brief)


def path_to(tree: Tree, node: int, schema: Schema, brief: bool = False) -> list[str]:
    """The conditions that lead from the root to `node`."""
    path = []
    while node > 0:
        split, side = divmod(node - 1, 2)
        path.append(conditions(tree, split, schema, brief)[side])
        node = int(tree.split_nodes[split])
    return path[::-1]


def set_text(labels: list[Label], brief: bool) -> str:
    texts = list(map(label_text, labels))
    n_shown = max(1, int(np.searchsorted(np.cumsum([len(t) + 2 for t in texts]), BRIEF_SET)))
    if brief and n_shown + 1 < len(texts):
        return f"{{{', '.join(texts[:n_shown])} and {len(texts) - n_shown:,} more}}"
    return f"{{{', '.join(texts)}}}"


def label_text(label: Label) -> str:
    """As typed, but in quotes where its ends would not show or it could pass for two."""
    text = str(label)
    return repr(text) if re.search(r"^$|^\s|\s$|[,{}]", text) or not text.isprintable() else text


def _threshold_text(coding: Coding | None, below: float, above: float) -> str:
    if coding and coding.kind == "ordered":
        return label_text(coding.levels[int(HOST.rules.threshold(below, above))])
    if coding and coding.kind in TIME_KINDS:
        return roundest_between(coding, below, above)
    return shortest_threshold(below, above)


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
