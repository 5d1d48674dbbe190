"""What must not change a model: kernels, threads, the order of rows, and units."""

import numpy as np
import pytest

from gputree import DecisionTreeRegressor
from tests.equality import SHAPE, assert_same_bits, assert_same_tree
from tests.tables import mixed_table, weights_of

WEIGHTS = pytest.mark.parametrize("weighting", [None, "whole", "fractional"])
OUTPUTS = pytest.mark.parametrize("n_outputs", [1, 3])
SETTINGS = [
    {},
    {"min_samples_leaf": 4, "min_weight_fraction_leaf": 0.01},
    {"max_features": 2, "random_state": 3},
    {"max_leaf_nodes": 25, "min_impurity_decrease": 1e-3},
    {"ccp_alpha": 0.01, "max_depth": 7},
]


def fit(X, y, weights=None, **parameters):
    return DecisionTreeRegressor(**parameters).fit(X, y, weights)


@WEIGHTS
@OUTPUTS
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_kernel_sets_and_devices_give_the_same_bits(backend, weighting, n_outputs, dtype):
    for seed, parameters in enumerate(SETTINGS):
        X, y = mixed_table(300, seed, dtype, n_outputs)
        data = X, y, weights_of(weighting, len(X))
        reference = fit(*data, **parameters, device="cpu", kernels="portable")
        model = fit(*data, **parameters, **backend)
        assert_same_tree(model, reference)
        unseen, _ = mixed_table(200, 99, dtype)
        assert_same_bits(model.predict(unseen), reference.predict(unseen))


@pytest.mark.parametrize(
    ("weighting", "n_outputs", "dtype", "parameters"),
    [
        (None, 1, np.float32, {}),
        ("fractional", 3, np.float64, {"max_depth": 9}),
        ("whole", 1, np.float32, {"max_depth": 14, "max_features": 4, "random_state": 0}),
    ],
)
def test_threads_give_the_same_bits(backend, weighting, n_outputs, dtype, parameters):
    """Enough rows for several tasks in every kernel, and for several portable batches."""
    X, y = mixed_table(90_000 if backend["kernels"] == "fused" else 20_000, 0, dtype, n_outputs)
    X[:, 5] = -X[:, 0]  # a tie between features that different threads scan
    data = X, y, weights_of(weighting, len(X))
    reference = fit(*data, **parameters, device="cpu", kernels="fused", n_jobs=1)
    for n_jobs in (2, 7) if backend["kernels"] == "fused" else (2,):
        model = fit(*data, **parameters, **backend, n_jobs=n_jobs)
        assert_same_tree(model, reference)
        assert_same_bits(model.apply(X), reference.apply(X))


@WEIGHTS
@OUTPUTS
def test_row_order_changes_no_bit(backend, weighting, n_outputs):
    X, y = mixed_table(300, n_outputs=n_outputs)
    y[::3] = np.copysign(0.0, y[::3])
    weights = weights_of(weighting, len(X))
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = X[order], y[order], None if weights is None else weights[order]
    for parameters in SETTINGS:
        parameters = parameters | backend
        assert_same_tree(fit(*shuffled, **parameters), fit(X, y, weights, **parameters))


@pytest.mark.parametrize(
    "transform", [np.exp, np.arctan, lambda x: x**3, lambda x: x * 1e-300, lambda x: x + 1e6]
)
def test_a_rising_transform_of_features_changes_only_thresholds(backend, transform):
    X, y = mixed_table(300)
    plain, transformed = fit(X, y, **backend), fit(transform(X), y, **backend)
    assert_same_tree(transformed, plain, ignore=["threshold"])
    assert_same_bits(transformed.apply(transform(X)), plain.apply(X))


@WEIGHTS
@OUTPUTS
def test_mirrored_features_tie_to_the_last_bit(backend, weighting, n_outputs):
    X, y = mixed_table(300, n_outputs=n_outputs)
    weights = weights_of(weighting, len(X))
    for first in (X, -X):
        both = fit(np.hstack([first, -first]), y, weights, **backend)
        assert_same_tree(both, fit(first, y, weights, **backend))


@WEIGHTS
@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900, -1.0])
def test_an_exact_scaling_of_the_target_scales_only_values(backend, weighting, scale):
    X, y = mixed_table(300)
    weights = weights_of(weighting, len(X))
    plain, scaled = fit(X, y, weights, **backend), fit(X, y * scale, weights, **backend)
    assert_same_tree(scaled, plain, ignore=["value", "impurity", "gain"])
    assert_same_bits(scaled.tree_.value, plain.tree_.value * scale)
    gains = [model.tree_.splits.gain for model in (scaled, plain)]
    assert_same_bits(gains[0] / gains[0][0], gains[1] / gains[1][0])


@pytest.mark.parametrize("limit", [{}, {"max_leaf_nodes": 12}])
@pytest.mark.parametrize(
    ("scale", "shift", "weight_scale"),
    [(1e-300, 0, 1), (1e170, 0, 1), (3, 1e6, 1), (1, 0, 1e-280), (1, 0, 1e280), (1e290, 0, 0.3)],
)
def test_units_of_target_and_weights_change_no_split(backend, limit, scale, shift, weight_scale):
    X, y = mixed_table(300)
    weights = weights_of("whole", len(X))
    plain = fit(X, y, weights, **limit, **backend)
    other = fit(X, y * scale + shift, weights * weight_scale, **limit, **backend)
    for name in (*SHAPE, "threshold"):
        assert_same_bits(getattr(other.tree_, name), getattr(plain.tree_, name), name)
    np.testing.assert_allclose((other.predict(X) - shift) / scale, plain.predict(X), atol=1e-9)
    np.testing.assert_allclose(other.feature_importances_, plain.feature_importances_, atol=1e-9)


@OUTPUTS
@pytest.mark.parametrize("parameters", [SETTINGS[0], *SETTINGS[2:]], ids=str)
def test_whole_weights_are_repeated_rows(backend, n_outputs, parameters):
    X, y = mixed_table(200, n_outputs=n_outputs)
    counts = weights_of("whole", len(X)).astype(int)
    repeated = fit(X.repeat(counts, 0), y.repeat(counts, 0), **parameters, **backend)
    weighted = fit(X, y, counts, **parameters, **backend)
    assert_same_tree(weighted, repeated, ignore=["n_node_samples"])
