import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gputree import DecisionTreeRegressor
from gputree.arrays import HOST
from gputree.columns.binning import bin_features
from gputree.kernels import make_kernels
from tests.equality import assert_same_tree
from tests.tables import column, mixed_table, weights_of


def binned(X, max_bins, weights=None, kernels="fused"):
    rows = np.arange(len(X), dtype=np.int32)
    return bin_features(make_kernels(HOST, kernels, 2), X, rows, weights, max_bins)


@pytest.mark.parametrize("kernels", ["portable", "fused"])
@pytest.mark.parametrize("max_bins", [2, 3, 16, 255])
def test_every_value_lies_in_its_bin(max_bins, kernels):
    rng = np.random.default_rng(max_bins)
    normal, wild = rng.normal(size=3000), rng.choice([-np.inf, -0.0, 0.0, np.inf, np.nan], 3000)
    sparse = normal * (rng.random(3000) < 0.1)
    X = np.c_[normal, wild, sparse, normal.clip(-1, 0.3), rng.zipf(1.3, 3000), normal * np.nan]
    bins, edges = binned(X, max_bins, kernels=kernels)
    assert edges.n_bins.max() <= max_bins
    assert_array_equal(bins.by_row, bins.by_feature.T)
    assert_array_equal(bins.by_row == edges.n_bins, np.isnan(X))
    low, high = (np.take_along_axis(side.T, bins.by_row, axis=0) for side in edges[:2])
    assert ((low <= X) & (high >= X) | np.isnan(X)).all()


def test_bins_weigh_about_the_same():
    x = np.random.default_rng(0).lognormal(size=50_000)
    weights = np.where(x > 1, 9, 1)
    bins, _ = binned(column(x), 50, weights)
    assert_allclose(np.bincount(bins.by_row[:, 0], weights), weights.sum() / 50, rtol=0.06)


def test_a_common_value_has_a_bin_to_itself_and_wastes_no_others():
    _, edges = binned(column(np.r_[np.linspace(-1, 1, 4000), np.zeros(16_000)]), 100)
    assert edges.n_bins[0] >= 99
    assert ((edges.low[0] == 0) & (edges.high[0] == 0)).any()


@pytest.mark.parametrize("weights", [None, "whole", "fractional"])
def test_enough_bins_give_the_exact_tree(backend, weights):
    X, y = mixed_table(1000)
    data = X.round(1), y, weights_of(weights, 1000)
    tree = DecisionTreeRegressor(max_bins=255, **backend).fit(*data)
    assert_same_tree(tree, DecisionTreeRegressor().fit(*data))


def test_few_bins_give_few_thresholds(backend):
    X, y = mixed_table(1000)
    tree = DecisionTreeRegressor(max_bins=4, **backend).fit(X[:, :1], y)
    assert_allclose(np.unique(tree.apply(X[:, :1]), return_counts=True)[1], 250, atol=1)
