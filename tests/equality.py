"""Compare fitted trees."""

import numpy as np

SHAPE = ("children_left", "children_right", "feature")
ARRAYS = (
    *SHAPE,
    "threshold",
    "missing_go_to_left",
    "n_node_samples",
    "weighted_n_node_samples",
    "value",
    "impurity",
)


def assert_same_bits(actual, expected, name=""):
    """Unlike ``==``, this tells -0.0 from 0.0, and takes a NaN for itself."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    np.testing.assert_array_equal(actual, expected, err_msg=name, strict=True)
    assert actual.tobytes() == expected.tobytes(), f"{name}: equal values, but different bits"


def assert_same_tree(actual, expected, *, ignore=()):
    """Two trees, or fitted single-tree estimators, hold the same bits in every array.

    `ignore` names arrays to pass over: those in `ARRAYS`, or "gain".
    """
    actual, expected = (getattr(model, "tree_", model) for model in (actual, expected))
    for name in ARRAYS:
        if name not in ignore:
            assert_same_bits(getattr(actual, name), getattr(expected, name), name)
    assert_same_bits(actual.listed, expected.listed, "listed")
    if "gain" not in ignore:
        assert_same_bits(actual.splits.gain, expected.splits.gain, "gain")


def trees_of(model):
    """The trees of any fitted estimator."""
    return getattr(model, "trees_", None) or getattr(model, "estimators_", [model])


def assert_same_trees(actual, expected, *, ignore=()):
    for tree, expected_tree in zip(trees_of(actual), trees_of(expected), strict=True):
        assert_same_tree(tree, expected_tree, ignore=ignore)
