"""A ``shap.TreeExplainer`` that reads tables as the model does. This module needs shap.

shap's trees cannot hold a set of levels. But all that it asks of a split is which way the row
goes. So nominal features reach it as missing, and for each combination of levels, each nominal
split's default child is set to the one that those levels take. The values are exact.
"""

import copy
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shap
from packaging.version import Version

from gputree.arrays import HOST
from gputree.export.ensemble import Ensemble
from gputree.inputs import frames
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL
from gputree.model.tree import Tree

MAX_BACKGROUND_NODES = 2**15 - 1 if Version(shap.__version__) < Version("0.54.1") else 2**31 - 1
"""With background data, an older shap numbers a tree's nodes in 16 bits, and lets them overflow."""


class TreeExplainer(shap.TreeExplainer):
    """`read` turns a table into the model's matrix, on the host."""

    def __init__(
        self, ensemble: Ensemble, read: Callable[[Any], np.ndarray], data: Any, **options: Any
    ) -> None:
        self._read, self._names = read, ensemble.schema.names
        if data is not None:
            _check_for_background(ensemble.trees)
        names = None if self._names is None else list(self._names)
        model, self._cuts = _as_dict(ensemble), {}
        if data is not None:
            self._cuts = _rank_thresholds(model["trees"])
            data = self._matrix(data)
        super().__init__(model, data, **{"feature_names": names} | options)
        if np.shape(self.expected_value) == (1,):  # type: ignore[has-type]
            self.expected_value = self.expected_value[0]  # type: ignore[has-type]
        # shap holds the trees as rows of equal length. A slot is a place in those, flattened.
        n_slots = self.model.children_default.shape[1]
        self._listed = np.concatenate(
            [_listed_slots(tree, i * n_slots) for i, tree in enumerate(ensemble.trees)]
        )

    def __call__(self, X: Any, *args: Any, **options: Any) -> Any:
        if (frame := frames.as_frame(X)) is not None:
            X = frame.to_pandas()  # the only kind whose names and cells shap's plots show
        return super().__call__(X, *args, **options)

    def shap_values(self, X: Any, y: Any = None, *args: Any, **options: Any) -> Any:
        """As shap's, with one value per column of X: 0 for a column that the model ignores."""
        return self._explain(shap.TreeExplainer.shap_values, (1,), X, y, *args, **options)

    def shap_interaction_values(self, X: Any, y: Any = None, *args: Any, **options: Any) -> Any:
        method = shap.TreeExplainer.shap_interaction_values
        return self._explain(method, (1, 2), X, y, *args, **options)

    def _explain(
        self, method: Any, feature_axes: tuple[int, ...], X: Any, y: Any, *args: Any, **options: Any
    ) -> np.ndarray:
        explain = partial(self._explain, method, feature_axes)
        if isinstance(X, pd.Series):
            return explain(X.to_frame().T, y, *args, **options)[0]
        if isinstance(X, np.ndarray) and X.ndim == 1:
            return explain(X[None], y, *args, **options)[0]
        matrix, values = self._matrix(X), None
        for rows, explainer in self._routed(matrix):
            part = method(
                explainer, matrix[rows], y if y is None else np.asarray(y)[rows], *args, **options
            )
            values = np.empty((len(matrix), *part.shape[1:])) if values is None else values
            values[rows] = part
        assert values is not None
        frame = frames.as_frame(X)
        given = None if frame is None else frames.column_names(frame, is_training=False)
        if given and self._names and given != self._names:
            position = {name: i for i, name in enumerate(self._names)}
            for axis in feature_axes:  # a last entry of zeros serves the extra columns
                values = np.insert(values, len(position), 0.0, axis)
                values = values.take([position.get(name, -1) for name in given], axis)
        return values

    def _matrix(self, X: Any) -> np.ndarray:
        matrix = np.array(self._read(X), np.float64, order="C")
        for feature, cuts in self._cuts.items():
            column = matrix[:, feature]
            column[:] = np.where(np.isnan(column), np.nan, cuts.searchsorted(column))
        return matrix

    def _routed(self, matrix: np.ndarray) -> Iterator[tuple[Any, "TreeExplainer"]]:
        """Groups of rows, each with an explainer for it. The levels in `matrix` become NaN."""
        if not (len(self._listed) and len(matrix)):
            yield slice(None), self
            return
        explainer = copy.copy(self)  # so that threads may share `self`
        model = explainer.model = copy.copy(self.model)
        model.children_default = model.children_default.copy()
        defaults, lefts = model.children_default.reshape(-1), model.children_left.reshape(-1)
        slots = np.unique(self._listed >> LEVEL_BITS)
        left, missing_left = lefts[slots], defaults[slots] == lefts[slots]
        features, column = np.unique(model.features.reshape(-1)[slots], return_inverse=True)
        levels = np.nan_to_num(matrix[:, features], nan=NO_LEVEL).astype(np.int64)
        matrix[:, features] = np.nan
        combinations, group, sizes = np.unique(levels, False, True, True, axis=0)
        members = np.split(group.reshape(-1).argsort(), sizes.cumsum()[:-1])
        for combination, rows in zip(combinations, members, strict=True):
            keys = slots << LEVEL_BITS | combination[column]
            is_listed = self._listed[self._listed[:-1].searchsorted(keys)] == keys
            defaults[slots] = left + ~HOST.rules.level_goes_left(is_listed, missing_left)
            yield rows, explainer


def _check_for_background(trees: list[Tree]) -> None:
    remedy = "Leave data out: the training rows' weights in each node then take its place."
    if any(len(tree.listed) for tree in trees):
        raise ValueError(f"shap cannot follow background data through sets of levels. {remedy}")
    if (size := max(tree.node_count for tree in trees)) > MAX_BACKGROUND_NODES:
        raise ValueError(
            f"shap {shap.__version__} follows background data through trees of up to "
            f"{MAX_BACKGROUND_NODES:,} nodes, but one has {size:,}. {remedy}"
        )


def _rank_thresholds(trees: list[dict[str, np.ndarray]]) -> dict[int, np.ndarray]:
    """Replace each threshold by its rank among its feature's, and return those, rising.

    With background data shap rounds thresholds to float32, which holds ranks exactly.
    """
    features, thresholds = (
        np.concatenate([tree[name] for tree in trees]) for name in ("features", "thresholds")
    )
    cuts = {}
    for feature in np.unique(features[features >= 0]).tolist():
        is_its = features == feature
        cuts[feature], thresholds[is_its] = np.unique(thresholds[is_its], return_inverse=True)
    ends = np.cumsum([len(tree["features"]) for tree in trees])
    for tree, ranks in zip(trees, np.split(thresholds, ends[:-1]), strict=True):
        tree["thresholds"] = ranks
    return cuts


def _listed_slots(tree: Tree, first: int) -> np.ndarray:
    """``slot << LEVEL_BITS | level`` for each listed level, rising."""
    slots = first + tree.split_nodes[tree.listed >> LEVEL_BITS]
    return slots << LEVEL_BITS | tree.listed & NO_LEVEL


def _as_dict(ensemble: Ensemble) -> dict[str, Any]:
    trees, baseline = ensemble.trees, ensemble.baseline

    def values(number: int) -> np.ndarray:
        if baseline is None:
            return trees[number].nodes.value / len(trees)
        return trees[number].nodes.value * (np.arange(len(baseline)) == number % len(baseline))

    # These two let shap explain a probability or a loss, where it can do so exactly.
    kind = {}
    if ensemble.link == "sigmoid":
        kind = {"tree_output": "log_odds", "objective": "binary_crossentropy"}
    elif ensemble.link == "identity" and ensemble.is_classifier:
        kind = {"tree_output": "probability"}
    elif ensemble.link == "identity":
        kind = {"tree_output": "raw_value", "objective": "squared_error"}
    return {
        **kind,
        "base_offset": 0.0 if baseline is None else baseline.copy(),
        "trees": [_tree_dict(tree) | {"values": values(i)} for i, tree in enumerate(trees)],
    }


def _tree_dict(tree: Tree) -> dict[str, np.ndarray]:
    left = np.arange(1, tree.node_count, 2)
    return {
        "children_left": tree.per_node(left, -1, np.int32),
        "children_right": tree.per_node(left + 1, -1, np.int32),
        "children_default": tree.per_node(left + ~tree.splits.missing_left, -1, np.int32),
        "features": tree.per_node(tree.splits.feature, -1, np.int32),
        "thresholds": tree.per_node(tree.split_thresholds(), 0.0, np.float64),
        "node_sample_weight": tree.nodes.weight.copy(),  # shap counts background rows into it
    }
