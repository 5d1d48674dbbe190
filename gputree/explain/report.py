"""The split report: how firm each split of a tree is."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gputree.explain import wording
from gputree.explain.bootstrap import find_copies
from gputree.explain.conditions import path_to
from gputree.explain.contests import Candidate, Contest, Judge
from gputree.explain.curve_plot import plot_curves
from gputree.explain.level import TrainingRows
from gputree.explain.optional import require
from gputree.explain.replay import replay
from gputree.grow.stopping import Limits
from gputree.inputs.schema import Schema
from gputree.model.tree import Tree

EVIDENCE = tuple(
    field
    for field in Candidate._fields
    if field not in ("feature", "cut", "surrogate", "surrogate_reversed", "is_rival")
)
WORDS = "condition", "surrogate_condition"


class SplitReport:
    """The runners-up of a tree's splits, from its ``split_report`` method. Print it first.

    It keeps no rows of the data, and it pickles.

    Attributes
    ----------
    contests : dict
        By node number, for each split that the report covers: its ``verdict``, the ``chosen``
        candidate, its ``rivals``, and all ``candidates``.
    """

    def __init__(self, judge: Judge, contests: Sequence[Contest], schema: Schema) -> None:
        self.tree, self.schema, self.feature_names = judge.tree, schema, schema.labels
        self.n_resamples, self.tolerance = judge.n_resamples, judge.tolerance
        self.contests = {contest.node: contest for contest in contests}
        self._original = judge.original

    def __repr__(self) -> str:
        return wording.as_text(self._outline())

    def _repr_html_(self) -> str:
        return wording.as_html(self._outline())

    def to_frame(self) -> Any:
        """A pandas DataFrame with one row per split node and feature that can split it."""
        pandas = require("pandas", "A report as a frame")
        rows = [
            (
                node,
                self.feature_names[c.feature],
                *(getattr(c, field) for field in EVIDENCE),
                it.verdict,
                *self._conditions(c),
            )
            for node, it in self.contests.items()
            for c in it.candidates
        ]
        return pandas.DataFrame(rows, columns=["node", "feature", *EVIDENCE, "verdict", *WORDS])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves, for `json.dumps`. NaN and infinities become None."""
        names = self.feature_names

        def describe(candidate: Candidate) -> dict[str, Any]:
            words = dict(zip(WORDS, self._conditions(candidate), strict=True))
            fields = {field: getattr(candidate, field) for field in Candidate._fields[3:]}
            return {"feature": names[candidate.feature], **words} | {
                field: None if isinstance(value, float) and not math.isfinite(value) else value
                for field, value in fields.items()
            }

        importances = zip(names, *(column.tolist() for column in self._importances()), strict=True)
        return {
            "summary": wording.headline(self.tree, list(self.contests.values()), names),
            "n_resamples": self.n_resamples,
            "tolerance": self.tolerance,
            "nodes": [
                {
                    "node": node,
                    "path": path_to(self.tree, node, self.schema),
                    "n_rows": int(self.tree.nodes.n_rows[node]),
                    "verdict": contest.verdict,
                    "candidates": list(map(describe, contest.candidates)),
                }
                for node, contest in self.contests.items()
            ],
            "importances": [
                {"feature": name, "importance": usual, "shared_importance": shared}
                for name, usual, shared in importances
            ],
        }

    def importances(self) -> Any:
        """A pandas DataFrame, by feature, of ``importance`` and ``shared_importance``.

        The first is the tree's ``feature_importances_``. In the second, each node's gain is divided
        by win share. A node that has no win shares, such as one below the report's depth, leaves
        its gain with the chosen feature and that feature's copies.
        """
        pandas = require("pandas", "A table of importances")
        usual, shared = self._importances()
        index = pandas.Index(self.feature_names, name="feature")
        return pandas.DataFrame({"importance": usual, "shared_importance": shared}, index)

    def plot(self, node: int = 0, *, n_features: int | None = None) -> Any:
        """Draw gain against threshold for a node's leading features; returns the Figure.

        By default they are the chosen one and its rivals, or the best three. The limit is five.
        """
        if node not in self.contests:
            covered = ", ".join(map(str, list(self.contests)[:15])) or "none"
            raise ValueError(
                f"Node {node!r} is not a split in this report, whose first nodes are: {covered}. "
                "For a deeper split, raise the report's max_depth."
            )
        return plot_curves(self.tree, self.contests[node], self.schema, n_features)

    def _conditions(self, candidate: Candidate) -> tuple[str, str | None]:
        """What sends a row left: by the feature's best cut, and by its surrogate."""
        feature, cut, surrogate = candidate[:3]
        condition = cut.conditions(self.schema, feature)[0]
        if surrogate is None:
            return condition, None
        return condition, surrogate.conditions(self.schema, feature)[candidate.surrogate_reversed]

    def _importances(self) -> tuple[np.ndarray, np.ndarray]:
        tree, original = self.tree, self._original
        shared, unshared = np.zeros(tree.n_features), tree.splits.gain.copy()
        for node, contest in self.contests.items():
            if not math.isnan(contest.chosen.win_share):
                split = tree.children_left[node] // 2
                for candidate in contest.candidates:
                    shared[candidate.feature] += unshared[split] * candidate.win_share
                unshared[split] = 0.0
        kept = np.bincount(original[tree.splits.feature], unshared, tree.n_features)
        shared += kept[original] / np.bincount(original)[original]
        return tree.compute_feature_importances(), shared / (shared.sum() or 1.0)

    def _outline(self) -> wording.Outline:
        contests = list(self.contests.values())
        return wording.outline(self.tree, contests, self.schema, self.n_resamples, self.tolerance)


def make_report(
    training: TrainingRows,
    tree: Tree,
    limits: Limits,
    schema: Schema,
    *,
    saw_all_features: bool,
    max_depth: int | None,
    n_resamples: int,
    tolerance: float,
    seed: int,
) -> SplitReport:
    """Call it with the training data's space activated."""
    judge = Judge(tree, saw_all_features, find_copies(training), n_resamples, tolerance, seed)
    steps = replay(training, tree, limits, max_depth)
    return SplitReport(judge, [c for step in steps for c in judge.contests(*step)], schema)
