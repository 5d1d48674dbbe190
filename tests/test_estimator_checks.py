from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


def bootstrap_exceptions(estimator):
    """scikit-learn's forests declare the same."""
    names = [f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")]
    reason = "a bootstrap of weighted rows is not one of repeated rows"
    return dict.fromkeys(names if getattr(estimator, "bootstrap", False) else [], reason)


@parametrize_with_checks(
    [
        DecisionTreeRegressor(),
        DecisionTreeRegressor(kernels="portable"),
        DecisionTreeClassifier(),
        RandomForestRegressor(5),
        RandomForestClassifier(5),
        RandomForestClassifier(3, bootstrap=False, criterion="entropy"),
    ],
    expected_failed_checks=bootstrap_exceptions,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [DecisionTreeRegressor(criterion="poisson")],
    expected_failed_checks=lambda _: {
        "check_regressor_multioutput": "the check ignores the positive_only tag and passes "
        "negative targets, so scikit-learn's Poisson tree fails it too"
    },
)
def test_poisson_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        boosting(n_estimators=20, learning_rate=rate, min_samples_leaf=rows)
        for boosting, rate in ((GradientBoostingRegressor, 0.3), (GradientBoostingClassifier, 0.1))
        for rows in (1, 20)
    ]
)
def test_boosting_checks(estimator, check):
    check(estimator)
