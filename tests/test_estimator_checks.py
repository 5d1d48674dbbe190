from sklearn.utils.estimator_checks import parametrize_with_checks

from gputree import DecisionTreeRegressor


@parametrize_with_checks([DecisionTreeRegressor(), DecisionTreeRegressor(kernels="portable")])
def test_estimator_checks(estimator, check):
    check(estimator)
