"""`predict`, `apply` and `decision_path` follow the published node arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from gputree import DecisionTreeRegressor, GradientBoostingRegressor
from gputree.kernels.cpu import descent
from tests.equality import ARRAYS
from tests.tables import mixed_table


def path_of(tree, row):
    path = [0]
    while tree.children_left[node := path[-1]] >= 0:
        value = float(row[tree.feature[node]])
        is_left = (
            tree.missing_go_to_left[node] if np.isnan(value) else value <= tree.threshold[node]
        )
        path.append(tree.children_left[node] if is_left else tree.children_right[node])
    return path


@pytest.mark.parametrize("ccp_alpha", [0, 0.02, 1e9])
@pytest.mark.parametrize("n_rows", [0, 1, 64, 65, 300])
def test_rows_go_where_the_arrays_say(backend, ccp_alpha, n_rows):
    model = DecisionTreeRegressor(ccp_alpha=ccp_alpha, **backend).fit(*mixed_table(200))
    tree, rng = model.tree_, np.random.default_rng(0)
    X = rng.choice([*tree.threshold, *[np.nan, np.inf, -np.inf] * 20], (n_rows, 6))
    paths = [path_of(tree, row) for row in X]
    leaves = np.array([path[-1] for path in paths], np.intp)
    assert_array_equal(model.apply(X), leaves, strict=True)
    assert_array_equal(model.predict(X), tree.value[leaves, 0, 0], strict=True)
    assert model.decision_path(X).shape == (n_rows, tree.node_count)
    assert [row.indices.tolist() for row in model.decision_path(X)] == paths


@pytest.mark.parametrize(("y_shape", "shape"), [((5,), (5,)), ((5, 1), (5,)), ((5, 2), (5, 2))])
def test_shape_of_predictions(backend, y_shape, shape):
    model = DecisionTreeRegressor(**backend).fit(np.eye(5), np.ones(y_shape, int))
    assert_array_equal(model.predict(np.eye(5)), np.ones(shape), strict=True)


def test_nothing_handed_out_can_change_the_model(backend):
    X, y = mixed_table(50)
    model = DecisionTreeRegressor(**backend).fit(X, y)
    for result in (model.predict(X), model.apply(X), model.feature_importances_):
        result[:] = 0
    assert not any(getattr(model.tree_, name).flags.writeable for name in ARRAYS)
    assert_array_equal(model.predict(X), y)
    assert model.feature_importances_.any()


@pytest.mark.parametrize(
    "use",
    [
        lambda model: model.predict([[0]]),
        lambda model: model.apply([[0]]),
        lambda model: model.decision_path([[0]]),
        lambda model: model.get_depth(),
        lambda model: model.get_n_leaves(),
        lambda model: model.feature_importances_,
    ],
)
def test_an_unfitted_model_says_so(use):
    with pytest.raises(NotFittedError, match="fit"):
        use(DecisionTreeRegressor())


@pytest.mark.parametrize("depth", [1, 5, 13])
@pytest.mark.parametrize("n_levels", [0, 64, 90])
def test_many_rows_get_the_sums_that_one_row_does(depth, n_levels):
    """Large jobs take other kernels. The rows hold thresholds, signed zeros, inf and NaN."""
    rng = np.random.default_rng(depth)
    X = rng.choice([-np.inf, -1.5, -1e-310, -0.0, 0.0, 1e-310, 2.0, np.inf, np.nan], (1003, 3))
    X[:, 1] = np.where(X[:, 1] > -1, rng.normal(size=len(X)), X[:, 1])
    X[:, 2] = np.where(np.isnan(X[:, 2]), np.nan, rng.integers(0, n_levels or 9, len(X)))
    model = GradientBoostingRegressor(
        n_estimators=12,
        max_depth=depth,
        min_samples_leaf=1,
        categorical_features=[2] if n_levels else None,
    ).fit(X, rng.normal(size=len(X)))
    for row, tree in enumerate(model.trees_):
        if tree.feature[0] < 2:
            X[row, tree.feature[0]] = tree.threshold[0]
    X[-1, 2] = 500
    together = model.predict(X)
    assert together[:40].tolist() == [model.predict(row[None])[0] for row in X[:40]]
    assert together.tolist() == model.set_params(kernels="portable").predict(X).tolist()


@pytest.mark.parametrize("kind", [DecisionTreeRegressor, GradientBoostingRegressor])
def test_threads_change_no_prediction(kind):
    X, y = mixed_table(300)
    model, n_copies = kind(max_depth=3, n_jobs=3).fit(X, y), descent.ONE_THREAD_JOB // len(X) + 1
    expected = np.tile(model.predict(X), n_copies)
    assert_array_equal(model.predict(np.tile(X, (n_copies, 1))), expected)
