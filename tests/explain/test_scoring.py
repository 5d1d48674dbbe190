from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from gputree import score_split

X, Z = [1, 2, 3, 4, 5, 6], [1, 2, 4, 3, 5, 6]
A, B = [1, 2, 5, 5.2, 8, 9], [0, 0, 0, 10, 10, 10]


@pytest.mark.parametrize(
    ("x", "y", "threshold", "expected"),
    [
        (X, A, 3, (50.0333, 8.6667, 7.76, 33.6067)),
        (Z, A, 3, (50.0333, 9.6267, 8.6667, 31.74)),
        (X, A, 2, (50.0333, 0.5, 12.08, 37.4533)),
        (Z, A, 2, (50.0333, 0.5, 12.08, 37.4533)),
        (X, B, 3, (150, 0, 0, 150)),
        (Z, B, 3, (150, 66.6667, 66.6667, 16.6667)),
        (X, B, 1, (150, 0, 120, 30)),
        (Z, B, 2, (150, 0, 75, 75)),
        ([10, 20, 30, 40], [2, 4, 8, 10], 25, (40, 2, 2, 36)),
        ([0, 0, 1, 1], [1, 3, 7, 9], 0, (40, 2, 2, 36)),
        ([0, 1, 0, 1], [1, 3, 7, 9], 0, (40, 18, 18, 4)),
        (range(10), [2] * 4 + [7] * 6, 3, (60, 0, 0, 60)),
        (X, [7] * 6, 3, (0, 0, 0, 0)),
    ],
)
def test_worked_examples(x, y, threshold, expected):
    score = score_split(x, y, threshold)
    found = score.sse_parent, score.sse_left, score.sse_right, score["gain"]
    assert found == approx(expected, abs=1e-4)


def test_weights_enter_means_but_not_counts():
    score = score_split(pd.Series([0, 1, 2, 3]), [0, 4, 7, 99], 1.5, [1, 5, 5, 0])
    assert (score.n_left, score.n_right) == (2, 1)
    assert (score.mean_left, score.mean_right) == approx((10 / 3, 7))
    assert score.gain == approx(6 * 5 / 11 * (7 - 10 / 3) ** 2)


def test_missing_values_join_the_better_side():
    x = [1, 2, np.nan]
    assert score_split(x, [0, 5, 0], 1).n_left == 2
    assert score_split(x, [0, 5, 5], 1).n_left == 1
    assert score_split(x, [0, 5, 5], 1, missing_left=True).n_left == 2


def test_float32_is_compared_as_a_tree_does():
    assert score_split(np.float32([0.1, 0.3, 1]), [0, 1, 2], 0.3).n_left == 1


def test_an_empty_side_gains_nothing():
    score = score_split(X, B, 0)
    assert (score.n_left, score.gain, score.mean_right, score.sse_right) == (0, 0, 5, 150)
    assert np.isnan(score.mean_left)


def test_bad_input():
    with pytest.raises(ValueError, match="x must be one feature"):
        score_split(np.c_[X, Z], A, 1)
    with pytest.raises(ValueError, match="threshold must be a number"):
        score_split(X, A, np.nan)


@pytest.mark.parametrize(
    ("x", "threshold"),
    [
        (pd.date_range("2020-12-31", periods=4), "2021-01-01"),
        (pd.date_range("2021-01-01", periods=4, freq="h", tz="Etc/GMT-2"), "2020-12-31 23:30 UTC"),
        ([Decimal(n) / 10 for n in range(4)], Decimal("0.1")),
    ],
)
def test_a_threshold_may_be_a_printed_date_or_a_decimal(x, threshold):
    assert score_split(pd.Series(x), [0, 0, 1, 1], threshold).gain == 1
