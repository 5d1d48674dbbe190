"""Inputs with known answers, on every estimator that can be set up as one tree.

Only `fit`, `predict` and `feature_importances_` are used here; `test_cases_tree` reads `tree_`.
"""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gputree import DecisionTreeRegressor, GradientBoostingRegressor, RandomForestRegressor
from tests.equality import assert_same_bits
from tests.tables import column, mixed_table, weights_of

ONE_ROUND = partial(
    GradientBoostingRegressor, n_estimators=1, learning_rate=1, min_samples_leaf=1, max_depth=None
)
ONE_TREE = [
    pytest.param(DecisionTreeRegressor, id="tree"),
    pytest.param(partial(DecisionTreeRegressor, max_bins=255), id="binned tree"),
    pytest.param(partial(RandomForestRegressor, 2, bootstrap=False, random_state=0), id="forest"),
    pytest.param(ONE_ROUND, id="boosting"),
    pytest.param(partial(ONE_ROUND, max_bins=None), id="exact boosting"),
]
"""Each takes keyword parameters, and by default grows one unlimited tree on all the rows."""

NAN, INF, LARGEST = np.nan, np.inf, np.finfo(float).max
STEP = [0, 0, 1, 1]
X_AND_Z = np.column_stack([[1.0, 2, 3, 4, 5, 6], [1, 2, 4, 3, 5, 6]])


@pytest.fixture(params=ONE_TREE)
def make(request, backend):
    return partial(request.param, **backend)


def assert_fits(model, X, y, weights=None):
    y = np.asarray(y, float)
    error = np.abs(model.fit(X, y, sample_weight=weights).predict(X) - y)
    assert (error <= 1e-14 * np.abs(y).max(axis=0)).all()


@pytest.mark.parametrize(
    ("X", "y", "min_samples_leaf", "expected"),
    [
        (X_AND_Z, [1, 2, 5, 5.2, 8, 9], 1, [1.5] * 2 + [6.8] * 4),
        (X_AND_Z, [1, 2, 5, 5.2, 8, 9], 3, [8 / 3] * 3 + [7.4] * 3),
        (X_AND_Z[:, ::-1].copy(), [0, 0, 0, 10, 10, 10], 1, [0] * 3 + [10] * 3),
        ([[10, 100], [20, 200], [30, 300], [40, 400]], [2, 4, 8, 10], 1, [3, 3, 9, 9]),
        ([[0, 0], [1, 0], [0, 1], [1, 1]], [1, 3, 7, 9], 1, [2, 2, 8, 8]),
    ],
)
def test_worked_stumps(make, X, y, min_samples_leaf, expected):
    model = make(max_depth=1, min_samples_leaf=min_samples_leaf).fit(X, y)
    assert_allclose(model.predict(X), expected, atol=1e-14)


@pytest.mark.parametrize(("depth", "n_leaves", "score"), [(2, 4, 0.639263), (5, 29, 0.979984)])
def test_noisy_sine(make, depth, n_leaves, score):
    rng = np.random.default_rng(0)
    X = column(np.sort(rng.uniform(0, 10, 120)))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.1, 120)
    model = make(max_depth=depth).fit(X, y)
    assert len(np.unique(model.predict(X))) == n_leaves
    assert model.score(X, y) == pytest.approx(score, abs=1e-6)
    if depth == 5:
        assert_allclose(model.predict([[10], [20]]), -0.647939, atol=1e-6)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (1.9e9 + np.arange(4), STEP),
        (1_900_000_000 + np.arange(4, dtype=np.int32), STEP),
        (np.arange(1, 5) * 1e-36, STEP),
        (np.arange(1, 5) * 5e-324, [0, 1, 2, 3]),
        (1 + np.arange(4) * 2.0**-52, [0, 1, 2, 3]),
        (1 + np.arange(4, dtype=np.float32) * 2**-23, [0, 1, 2, 3]),
        ([0.7 * LARGEST, 0.9 * LARGEST], [0, 1]),
        (np.float32([0.7, 0.9]) * np.finfo(np.float32).max, [0, 1]),
        ([-INF, INF], [0, 1]),
        ([-INF, -LARGEST, 0, LARGEST, INF, NAN], [0, 1, 2, 3, 4, 5]),
        (np.float32([-INF, 0, INF, NAN]), [0, 1, 2, 30]),
    ],
)
def test_features_keep_their_precision(make, x, y):
    assert_fits(make(), column(x), y)


@pytest.mark.parametrize("hold", [np.asarray, np.ndarray.tolist, pd.DataFrame])
def test_integers_that_float64_would_merge_are_refused(make, hold):
    with pytest.raises(ValueError, match="Column 1"):
        make().fit(hold(np.column_stack([[0] * 4, 2**60 + np.arange(4)])), STEP)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("value", [0.0, NAN])
def test_the_sign_of_zero_or_nan_is_no_difference(make, dtype, value):
    X = column([np.copysign(value, -1), value], dtype)
    assert_array_equal(make().fit(X, [0, 1]).predict(X), 0.5)


def test_a_cut_is_centred_between_the_values_of_its_own_node(make):
    X = [[0, 0], [0, 100]] + [[1, x] for x in range(10, 100, 10)]
    model = make().fit(X, [0, 1] + [50] * 9)
    assert_allclose(model.predict([[0, 44], [0, 56]]), [0, 1], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-300, 1e-10, 1e170, 3e299])
def test_targets_of_any_size(make, scale):
    model = make()
    assert_fits(model, [[5, 0], [5, 1], [5, 2], [5, 3]], np.array([1, 1, 3, 3]) * scale)
    assert_array_equal(model.feature_importances_, [0, 1])


def test_a_small_step_on_a_large_offset(make):
    assert_fits(make(max_depth=1), column(range(8)), 4e9 + np.array([0] * 5 + [1] * 3))


def test_xor_needs_a_split_that_gains_nothing(make):
    assert_fits(make(), [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])


@pytest.mark.parametrize("weighting", ["whole", "fractional"])
def test_rows_of_weight_zero_might_as_well_be_absent(make, weighting):
    X, y = mixed_table(100)
    weights = weights_of(weighting, len(X))
    used = weights > 0
    y[~used], X[~used, 0] = 1e200, NAN
    unseen, _ = mixed_table(1000, seed=1)
    with_rows, without = make().fit(X, y, weights), make().fit(X[used], y[used], weights[used])
    assert_same_bits(with_rows.predict(unseen), without.predict(unseen))


def test_weights_choose_the_cut(make):
    X = column([0, 1, 2])
    assert_allclose(make(max_depth=1).fit(X, [0, 4, 7], [1, 5, 5]).predict(X), [10 / 3, 10 / 3, 7])


@pytest.mark.parametrize(("n_rows", "weight"), [(100, 1e-12), (100, 1e12), (100_000, 1e12)])
def test_equal_weights_are_no_weights(make, n_rows, weight):
    X, y = mixed_table(n_rows)
    X, y[17] = X[:, :2].copy(), 1e9
    weighted = make(max_depth=3).fit(X, y, np.full(n_rows, weight))
    assert_same_bits(weighted.predict(X), make(max_depth=3).fit(X, y).predict(X))


@pytest.mark.parametrize(("weight", "depth"), [(1e12, 1), (1e20, None), (1e280, None)])
def test_one_very_heavy_row(make, weight, depth):
    assert_fits(make(max_depth=depth), column(range(6)), [0, 0, 0, 1, 1, 1], [weight] + [1] * 5)


def test_leaf_size_counts_rows_and_not_weight(make):
    X = column(range(9))
    model = make(min_samples_leaf=3).fit(X, [100, *range(8)], [6] + [1] * 8)
    assert np.unique(model.predict(X), return_counts=True)[1].tolist() == [3, 3, 3]


@pytest.mark.parametrize("y", [[0, 0, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1]])
def test_the_side_of_missing_values_is_learned(make, y):
    assert_fits(make(max_depth=1), column([1, 2, 3, 4, NAN, NAN]), y)


@pytest.mark.parametrize(
    ("y", "weights", "expected"),
    [
        ([0, 0, 0, 1], None, 0),
        ([0, 1, 1, 1], None, 1),
        (STEP, None, 1),
        ([0, 1, 1, 1], [4, 1, 1, 1], 0),
    ],
)
def test_a_first_missing_value_follows_the_heavier_child(make, y, weights, expected):
    model = make().fit(column(range(4)), y, weights)
    assert model.predict([[NAN]])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([0, 0, NAN, 1], None, "y contains NaN in row 2"),
        ([0, -INF, 1, 1], None, "y contains -infinity in row 1"),
        ([0, 0, 1, 2e300], None, "y .* row 3"),
        (STEP, [1, -1, 1, 1], "sample_weight .* row 1"),
        (STEP, [1, 1, NAN, 1], "sample_weight .* row 2"),
        (STEP, [INF, 1, 1, 1], "sample_weight .* row 0"),
        (STEP, [0, 0, 0, 0], "sample_weight is zero"),
    ],
)
def test_impossible_targets_and_weights_are_refused(make, y, weights, message):
    with pytest.raises(ValueError, match=message):
        make().fit(column(range(4)), y, weights)


def test_columns_are_matched_by_name(make):
    X, y = mixed_table(50)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    model = make().fit(frame, y)
    assert_same_bits(model.predict(frame[list("fedcba")]), model.predict(frame))


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "strided": lambda array: array.repeat(2, axis=-1)[..., ::2],
    "backwards": lambda array: array[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
    "read-only": read_only,
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layout_changes_nothing(make, layout):
    data = (*mixed_table(100), weights_of("whole", 100))
    arranged = [LAYOUTS[layout](array) for array in data]
    assert_same_bits(make().fit(*arranged).predict(arranged[0]), make().fit(*data).predict(data[0]))


def test_rare_values_beside_a_common_one(make):
    x = np.array([-1.0] + [0] * 2000 + [1])
    assert_fits(make(), column(x), 10 * x)


@pytest.mark.parametrize("constant", [3.0, NAN])
def test_drawing_constant_features_does_not_end_a_node(make, constant):
    X = np.full((16, 12), constant)
    X[:, 7] = np.arange(16)
    assert_fits(make(max_features=1, random_state=0), X, X[:, 7] ** 2)


def test_importances_sum_to_one_or_are_all_zero(make):
    X, y = mixed_table(50)
    assert make().fit(X, y).feature_importances_.sum() == pytest.approx(1)
    assert_array_equal(make().fit(X, np.full(50, 0.1)).feature_importances_, np.zeros(6))


def test_a_chain_deeper_than_the_recursion_limit_pickles(make):
    X, y = column(range(1100), float), np.arange(1100) % 2
    assert_allclose(
        pickle.loads(pickle.dumps(make(max_bins=None).fit(X, y))).predict(X), y, atol=1e-14
    )


def test_a_fractional_count_of_rows_is_refused(make):
    with pytest.raises(ValueError, match="min_samples_"):
        make(min_samples_leaf=3.5).fit(column(range(4)), STEP)


def test_products_of_counts_pass_32_bits(make):
    x = np.arange(100_000.0)
    assert_fits(make(max_depth=1), column(x // 500), x >= 50_000)
