"""A model in Treelite's form.

Its builder takes several calls per node, so it only makes a model of bare roots here. Each tree's
arrays are then set whole, as version 4 of Treelite's format names them.

Treelite reads a matrix of numbers. Levels that are numbers stay as they are in it, so that a table
of numbers needs no preparation. Other levels become their positions.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from gputree.export.ensemble import Ensemble
from gputree.inputs.schema import Schema
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL
from gputree.model.tree import Tree

LEAF_NODE, THRESHOLD_NODE, CATEGORY_NODE = range(3)
NO_OPERATOR, LESS_OR_EQUAL = 0, 3
MAX_CATEGORY = 2**32 - 1


def build(builders: Any, ensemble: Ensemble) -> Any:
    """`builders` is the module ``treelite.model_builder``."""
    categories = own_categories(ensemble.schema)
    model = _bare_model(builders, ensemble)
    for number, tree in enumerate(ensemble.trees):
        accessor = model.get_tree_accessor(number)
        fields = _node_fields(tree) | _leaf_fields(tree)
        fields |= _test_fields(tree, ensemble.schema, categories)
        for name, array in fields.items():
            accessor.set_field(name, np.array(array))  # it asks for a writable buffer
    return model


def own_categories(schema: Schema) -> dict[int, np.ndarray]:
    """The levels of each feature whose levels are all numbers, as uint32."""
    found = {}
    for coding in schema.codings:
        numbers = [level for level in coding.levels if not isinstance(level, str)]
        if not numbers or len(numbers) < len(coding.levels):
            continue
        for number in numbers:
            if not 0 <= number <= MAX_CATEGORY or number % 1:
                raise ValueError(
                    f"Treelite cannot hold this model: its categories are whole numbers from 0 to "
                    f"{MAX_CATEGORY:,}, but {schema.labels[coding.feature]!r} has the level "
                    f"{number!r}. Fit on such numbers there, or on a category of texts."
                )
        found[coding.feature] = np.array(numbers, np.uint32)
    return found


def input_matrix(schema: Schema, X: np.ndarray) -> np.ndarray:
    """What Treelite takes for `X`, which is as the model itself reads it."""
    matrix = np.array(X, np.float64, order="C")
    for feature, categories in own_categories(schema).items():
        is_known = ~np.isnan(matrix[:, feature])
        matrix[is_known, feature] = categories[matrix[is_known, feature].astype(np.intp)]
    return matrix


def _bare_model(builders: Any, ensemble: Ensemble) -> Any:
    trees, baseline, link = ensemble.trees, ensemble.baseline, ensemble.link
    shape, n_trees = trees[0].value.shape[1:], len(trees)
    n_classes = trees[0].n_classes.tolist() if baseline is None else [len(baseline)]
    task = "kMultiClf" if ensemble.is_classifier else "kRegressor"
    if link == "sigmoid":
        task = "kBinaryClf"
    elif link == "identity" and ensemble.is_classifier:
        link = "identity_multiclass"
    every = -1  # of a leaf that holds a value for each target, or for each class
    targets = [every if shape[0] > 1 else 0] * n_trees
    classes = [every if shape[1] > 1 else i % n_classes[0] for i in range(n_trees)]
    builder = builders.ModelBuilder(
        threshold_type="float64",
        leaf_output_type="float64",
        metadata=builders.Metadata(
            ensemble.schema.n_features, task, baseline is None, len(n_classes), n_classes, shape
        ),
        tree_annotation=builders.TreeAnnotation(n_trees, targets, classes),
        postprocessor=builders.PostProcessorFunc(link),
        base_scores=[0.0] * (len(n_classes) * max(n_classes)),
    )
    for _ in trees:
        builder.start_tree()
        builder.start_node(0)
        builder.leaf(0.0 if shape == (1, 1) else [0.0] * (shape[0] * shape[1]))
        builder.end_node()
        builder.end_tree()
    model = builder.commit()
    header = model.get_header_accessor()
    if baseline is not None:  # as bits: the builder would take them through decimal text
        header.set_field("base_scores", np.array(baseline))
    header.set_field("attributes", json.dumps({"gputree_schema": ensemble.schema.to_json()}))
    return model


def _node_fields(tree: Tree) -> dict[str, np.ndarray]:
    everywhere = np.ones(tree.node_count, bool)
    return {
        "num_nodes": np.array([tree.node_count], np.int32),
        "cleft": tree.per_node(np.arange(1, tree.node_count, 2), -1, np.int32),
        "cright": tree.per_node(np.arange(2, tree.node_count, 2), -1, np.int32),
        "split_index": tree.per_node(tree.splits.feature, -1, np.int32),
        "default_left": tree.per_node(tree.splits.missing_left, False, bool),
        "data_count": tree.nodes.n_rows.astype(np.uint64),
        "data_count_present": everywhere,
        "sum_hess": tree.nodes.weight,
        "sum_hess_present": everywhere,
    }


def _leaf_fields(tree: Tree) -> dict[str, np.ndarray]:
    values, is_leaf = tree.value.reshape(tree.node_count, -1), ~tree.nodes.is_split
    is_scalar = is_leaf & (values.shape[1] == 1)
    is_vector = is_leaf & ~is_scalar
    return {
        "leaf_value": np.where(is_scalar, values[:, 0], 0.0),
        **_ragged("leaf_vector", values[is_vector].reshape(-1), is_vector * values.shape[1]),
    }


def _test_fields(
    tree: Tree, schema: Schema, categories: Mapping[int, np.ndarray]
) -> dict[str, np.ndarray]:
    """A category test lists the levels that go against missing values, as a nominal split does."""
    feature, thresholds = tree.splits.feature, tree.split_thresholds()
    listed = [tree.listed]
    for ordered in categories.keys() - schema.nominal:  # their numbers need not rise with the rank
        splits = np.flatnonzero(feature == ordered)
        goes_left = np.arange(len(categories[ordered])) <= thresholds[splits, None]
        at, level = np.nonzero(goes_left != tree.splits.missing_left[splits, None])
        listed.append(splits[at] << LEVEL_BITS | level)
    keys = np.sort(np.concatenate(listed))
    split, members = keys >> LEVEL_BITS, (keys & NO_LEVEL).astype(np.uint32)
    for numbered, numbers in categories.items():
        is_its = feature[split] == numbered
        members[is_its] = numbers[members[is_its]]
    members = members[np.lexsort((members, split))]  # Treelite may search a list by halves
    sizes = np.bincount(split, minlength=len(feature))
    is_set = sizes > 0
    return {
        "has_categorical_split": np.array([is_set.any()]),
        "node_type": tree.per_node(
            np.where(is_set, CATEGORY_NODE, THRESHOLD_NODE), LEAF_NODE, np.int8
        ),
        "cmp": tree.per_node(np.where(is_set, NO_OPERATOR, LESS_OR_EQUAL), NO_OPERATOR, np.int8),
        "threshold": tree.per_node(np.where(is_set, 0.0, thresholds), 0.0, np.float64),
        "category_list_right_child": tree.per_node(is_set & tree.splits.missing_left, False, bool),
        **_ragged("category_list", members, tree.per_node(sizes, 0, np.int64)),
    }


def _ragged(name: str, items: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
    """The fields of a list per node."""
    ends = np.cumsum(sizes, dtype=np.uint64)
    return {name: items, f"{name}_begin": ends - sizes.astype(np.uint64), f"{name}_end": ends}
