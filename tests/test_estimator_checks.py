from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import DecisionTreeRegressor, GradientBoostingClassifier, GradientBoostingRegressor


@parametrize_with_checks([DecisionTreeRegressor(), DecisionTreeRegressor(kernels="portable")])
def test_estimator_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [
        boosting(n_estimators=20, learning_rate=0.3, min_samples_leaf=rows)
        for boosting in (GradientBoostingRegressor, GradientBoostingClassifier)
        for rows in (1, 20)
    ]
)
def test_boosting_checks(estimator, check):
    check(estimator)
