"""Reports, rules and pictures of classification, Poisson, binned and forest trees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gputree import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
    export_graphviz,
    export_text,
)
from tests.cuda.cases import table

X, Y = table(300, 5, missing=0.05)
WEIGHTS = np.random.default_rng(0).random(300).round(1)
THREE = np.array(["low", "mid", "high"])[np.digitize(Y, [-0.5, 0.5])]
KINDS = {
    "gini": (DecisionTreeClassifier(class_weight="balanced"), THREE),
    "two classes": (DecisionTreeClassifier(), Y > 0),
    "entropy": (DecisionTreeClassifier(criterion="entropy"), THREE),
    "outputs": (DecisionTreeClassifier(), np.c_[Y > 0, np.digitize(Y, [-1, 1])]),
    "poisson": (DecisionTreeRegressor(criterion="poisson"), np.abs(Y).round()),
    "bins": (DecisionTreeRegressor(max_bins=8), Y),
    "forest": (RandomForestRegressor(2, max_bins=16, random_state=0), Y),
    "no bootstrap": (RandomForestClassifier(2, bootstrap=False, class_weight={"low": 3}), THREE),
    "subsample": (RandomForestClassifier(2, class_weight="balanced_subsample"), THREE),
}


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["equal", "weighted"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_report_finds_the_trees_own_cuts_and_gains(kind, weights):
    model, y = KINDS[kind]
    model.set_params(max_depth=3, random_state=0, kernels="portable").fit(X, y, weights)
    model = getattr(model, "estimators_", [model])[-1]
    tree, report = model.tree_, model.split_report(X, y, weights, n_resamples=10)
    loss = tree.impurity * tree.weighted_n_node_samples * tree.n_outputs
    assert list(report.contests) == tree.split_nodes.tolist()
    for node, contest in report.contests.items():
        chosen, left = contest.chosen, tree.children_left[node]
        assert chosen.threshold == tree.threshold[node]
        assert chosen.threshold in contest.curves[0].threshold
        assert_allclose([chosen.sse_left, chosen.sse_right], loss[left : left + 2], atol=1e-9)
        assert chosen.gain == pytest.approx(loss[node] - loss[left] - loss[left + 1])
        assert sum(c.win_share for c in contest.candidates) == pytest.approx(1)
    assert export_graphviz(model, report).count("->") == tree.node_count - 1
    assert model.out_of_range(np.full((1, 5), 99.0)).all()
    with pytest.raises(ValueError, match="does not reproduce"):
        model.split_report(X, y[::-1], weights)


def test_rules_name_the_likeliest_class():
    model = DecisionTreeClassifier(max_depth=1).fit([[1], [2], [3], [3], [3]], list("aabbc"))
    assert export_text(model, feature_names=["x"]).splitlines() == [
        "all rows: n=5, class=a (40.0%)",
        "|-- x <= 2: n=2, class=a (100%)",
        "|-- x > 2: n=3, class=b (66.7%)",
    ]
