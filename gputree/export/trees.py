"""Any number of trees as one set of arrays, in which they follow each other.

The checks run on all trees at once. They establish what the kernels take for granted: every walk
from a root ends at a leaf of the same tree, and reads only features that X has.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from gputree.export.container import Pieces
from gputree.export.faults import is_array, require
from gputree.inputs.schema import Schema
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL
from gputree.model.prediction import MAX_FOREST_NODES
from gputree.model.tree import Nodes, Splits, Tree

PER_NODE = {"is_split": "?", "value": "f8", "impurity": "f8", "n_rows": "i4", "weight": "f8"}
PER_SPLIT = {
    "feature": "i4",
    "below": "f8",
    "above": "f8",
    "missing_left": "?",
    "has_missing": "?",
    "gain": "f8",
}


def pack_trees(trees: Sequence[Tree]) -> dict[str, Pieces]:
    arrays: dict[str, Pieces] = {
        "n_nodes": [np.array([tree.node_count for tree in trees], np.int64)],
        "n_listed": [np.array([len(tree.listed) for tree in trees], np.int64)],
        "gain_unit": [np.array([tree.gain_unit for tree in trees], np.float64)],
    }
    for name, dtype in PER_NODE.items():
        arrays[name] = [np.asarray(getattr(tree.nodes, name), dtype) for tree in trees]
    for name, dtype in PER_SPLIT.items():
        arrays[name] = [np.asarray(getattr(tree.splits, name), dtype) for tree in trees]
    listed = np.concatenate([tree.listed for tree in trees])
    arrays["listed_split"] = [(listed >> LEVEL_BITS).astype(np.int32)]
    arrays["listed_level"] = [(listed & NO_LEVEL).astype(np.uint16)]
    return arrays


def unpack_trees(
    take: Callable[[str], np.ndarray], schema: Schema, n_outputs: int, n_classes: Sequence[int] = ()
) -> list[Tree]:
    """Checked trees, which are views of the arrays. `n_classes` has one entry per output."""
    width = sum(n_classes) or n_outputs

    def column(name: str, dtype: str, *shape: int | None) -> np.ndarray:
        array = np.asarray(take(name))
        require(is_array(array, dtype, *shape), f"the trees' {name} has the wrong dtype or shape")
        return np.require(array, requirements=["C", "A"])  # joblib may map it at any address

    n_nodes = column("n_nodes", "i8", None)
    n_listed = column("n_listed", "i8", len(n_nodes))
    units = column("gain_unit", "f8", len(n_nodes))
    require(len(n_nodes) and (n_nodes % 2 == 1).all(), "a tree has an impossible number of nodes")
    require(((units > 0) & (units < np.inf)).all(), "a tree has no unit for its gains")
    node_bounds, split_bounds, listed_bounds = map(_bounds, (n_nodes, n_nodes // 2, n_listed))
    nodes = {
        name: column(name, dtype, node_bounds[-1], *[width] * (name == "value"))
        for name, dtype in PER_NODE.items()
    }
    splits = {name: column(name, dtype, split_bounds[-1]) for name, dtype in PER_SPLIT.items()}
    split = column("listed_split", "i4", listed_bounds[-1]).astype(np.int64)
    level = column("listed_level", "u2", listed_bounds[-1])

    _check_shapes(nodes["is_split"], nodes["n_rows"], node_bounds, split_bounds)
    _check_cuts(Splits(**splits), schema.n_features)
    require(
        ((split >= 0) & (split < np.repeat(n_nodes // 2, n_listed))).all(),
        "a level is listed for a split that does not exist",
    )
    _check_levels(split + np.repeat(split_bounds[:-1], n_listed), level, splits["feature"], schema)

    listed = split << LEVEL_BITS | level
    spans = (pairwise(bounds.tolist()) for bounds in (node_bounds, split_bounds, listed_bounds))
    return [
        Tree(
            Nodes(**{name: array[slice(*of_nodes)] for name, array in nodes.items()}),
            Splits(**{name: array[slice(*of_splits)] for name, array in splits.items()}),
            schema.n_features,
            unit,
            listed[slice(*of_listed)],
            tuple(n_classes),
        )
        for unit, of_nodes, of_splits, of_listed in zip(units.tolist(), *spans, strict=True)
    ]


def _bounds(sizes: np.ndarray) -> np.ndarray:
    require(sizes.min() >= 0 and sizes.max() <= MAX_FOREST_NODES, "a tree's size is out of range")
    return np.concatenate([[0], np.cumsum(sizes)])


def _check_shapes(
    is_split: np.ndarray, n_rows: np.ndarray, node_bounds: np.ndarray, split_bounds: np.ndarray
) -> None:
    """With two nodes per split and a root, parents that precede their children make a tree."""
    parents = np.flatnonzero(is_split)
    require(
        np.array_equal(parents.searchsorted(node_bounds), split_bounds),
        "a tree's splits do not match its number of nodes",
    )
    left = np.arange(1, 2 * len(parents), 2)
    left += np.repeat(np.arange(len(split_bounds) - 1), np.diff(split_bounds))  # for each root
    require((parents < left).all(), "a tree has a node that no path from its root reaches")
    require(
        n_rows.min() >= 0 and (n_rows[parents] - n_rows[left] == n_rows[1:][left]).all(),
        "a node's rows are not those of its children",
    )


def _check_cuts(splits: Splits, n_features: int) -> None:
    require(
        splits.feature.min(initial=0) >= 0 and splits.feature.max(initial=0) < n_features,
        "a split reads a feature that the model does not have",
    )
    require(
        ((splits.below <= splits.above) | np.isnan(splits.above)).all(),
        "a split has no threshold",
    )


def _check_levels(
    split: np.ndarray, level: np.ndarray, feature: np.ndarray, schema: Schema
) -> None:
    """`split` counts through all trees."""
    require((np.diff(split << LEVEL_BITS | level) > 0).all(), "listed levels are out of order")
    n_levels = np.zeros(schema.n_features, np.int32)
    n_levels[list(schema.nominal)] = [len(schema.coding_of[i].levels) for i in schema.nominal]
    require((level < n_levels[feature[split]]).all(), "a split lists a level that does not exist")
