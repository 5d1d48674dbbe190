"""Features sort correctly, also where they differ only in their last bits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gputree import DecisionTreeRegressor
from tests.tables import column


def neighbours(start, count, dtype=np.float64):
    """`count` consecutive floats, going away from zero."""
    first = np.array(start, dtype)
    integers = f"i{first.itemsize}"
    return (first.view(integers) + np.arange(count, dtype=integers)).view(dtype)


def runs(count, length):
    starts = np.random.default_rng(0).normal(size=count)
    return np.concatenate([neighbours(start, length) for start in starts])


VALUES = {
    "one long run": runs(1, 3000),
    "long runs": runs(6, 400),
    "middling runs": runs(60, 35),
    "short runs": runs(700, 3),
    "pairs among singles": np.append(runs(300, 2), np.linspace(-3, 3, 500)),
    "repeats within runs": runs(5, 60).repeat(7),
    "a power of two of rows": runs(2, 512),
    "one row fewer": runs(2, 512)[1:],
    "around zero": np.append(neighbours(0.0, 500), neighbours(-0.0, 500)),
    "up to infinity": np.outer([-1, 1], [*np.finfo(float).max - np.arange(300) * 2.0**971, np.inf]),
    "float32 around zero": np.outer(np.float32([-1, 1]), neighbours(0, 500, np.float32)),
    "float32 runs": np.append(neighbours(-1, 500, np.float32), neighbours(1e38, 500, np.float32)),
}


@pytest.mark.parametrize("n_missing", [0, 50])
@pytest.mark.parametrize("name", VALUES)
def test_near_equal_values_are_told_apart_in_order(backend, name, n_missing):
    values = VALUES[name].ravel()
    missing = np.copysign(np.nan, np.arange(n_missing) - 20).astype(values.dtype)
    values = np.append(values, missing)
    rising = np.sort(values)
    for x in (np.random.default_rng(0).permutation(values), rising, rising[::-1].copy()):
        distinct, rank = np.unique(x, return_inverse=True)
        model = DecisionTreeRegressor(**backend).fit(column(x), rank)
        assert_allclose(model.predict(column(x)), rank, rtol=0)
        assert model.get_n_leaves() == len(distinct)


@pytest.mark.parametrize("name", ["one long run", "short runs", "around zero"])
def test_one_cut_separates_any_two_neighbours(backend, name):
    rng = np.random.default_rng(0)
    x = rng.permutation(VALUES[name])
    for value in x[:10]:
        stump = DecisionTreeRegressor(max_depth=1, **backend).fit(column(x), x > value)
        assert_array_equal(stump.predict(column(x)), x > value)
