"""CART by brute force, in exact fractions. It shares no code with gputree."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np


class Cut(NamedTuple):
    gain: Fraction
    feature: int
    left: frozenset


class Oracle:
    """Answers questions about sets of row numbers."""

    def __init__(self, X, y, weights=None):
        self.X = np.asarray(X, float).tolist()
        self.outputs = [list(map(Fraction, output)) for output in np.c_[y].T.tolist()]
        weights = np.ones(len(X)) if weights is None else weights
        self.weights = list(map(Fraction, np.asarray(weights).tolist()))
        self.root = frozenset(row for row, weight in enumerate(self.weights) if weight)

    def weight(self, rows):
        return sum(self.weights[row] for row in rows)

    def means(self, rows):
        total = self.weight(rows)
        return [sum(self.weights[row] * y[row] for row in rows) / total for y in self.outputs]

    def sse(self, rows):
        pairs = zip(self.outputs, self.means(rows), strict=True)
        return sum(self.weights[row] * (y[row] - mean) ** 2 for y, mean in pairs for row in rows)

    def gain(self, rows, left):
        return self.sse(rows) - self.sse(left) - self.sse(rows - left)

    def left_of(self, rows, feature, threshold, missing_left):
        values = ((row, self.X[row][feature]) for row in rows)
        return frozenset(
            r for r, x in values if (missing_left if math.isnan(x) else x <= threshold)
        )

    def cuts(self, rows, min_rows=1, min_weight=0):
        """Every allowed cut, in the order in which ties are settled."""
        for feature in range(len(self.X[0])):
            values = [self.X[row][feature] for row in rows]
            for threshold in sorted({x for x in values if not math.isnan(x)}):
                for missing_left in (False, True)[: 1 + any(map(math.isnan, values))]:
                    left = self.left_of(rows, feature, threshold, missing_left)
                    sides = left, rows - left
                    if all(len(s) >= min_rows and self.weight(s) >= min_weight for s in sides):
                        yield Cut(self.gain(rows, left), feature, left)

    def walk(self, tree):
        """For each node of a fitted tree: its number, depth, rows, and rows sent left or None."""
        pending = [(0, 0, self.root)]
        while pending:
            node, depth, rows = pending.pop()
            left = None
            if tree.children_left[node] >= 0:
                test = tree.feature[node], tree.threshold[node], tree.missing_go_to_left[node]
                left = self.left_of(rows, *test)
                pending.append((tree.children_left[node], depth + 1, left))
                pending.append((tree.children_right[node], depth + 1, rows - left))
            yield node, depth, rows, left
