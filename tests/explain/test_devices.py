"""Reports and ranges on stand-ins for a card."""

import numpy as np
import pytest

from gputree import DecisionTreeRegressor, DetrendedRegressor
from tests.cuda.emulator import emulated
from tests.strict import OnCard, download, strict

rng = np.random.default_rng(0)
X, y, weights = rng.normal(size=(60, 3)).round(1), rng.normal(size=60), rng.random(60)
X[::7, 1] = np.nan


def report(*data, **parameters):
    model = DecisionTreeRegressor(max_depth=3, **parameters).fit(*data)
    return model.split_report(*data, n_resamples=5).to_dict()


@pytest.mark.parametrize("kernels", ["portable", "fused"])
def test_the_cuda_code_gives_the_cpus_report(kernels):
    with emulated():
        found = report(X, y, weights, device="cuda", kernels=kernels)
    assert found == report(X, y, weights, device="cpu")


def test_arrays_on_a_card_are_answered_there():
    expected = DetrendedRegressor(DecisionTreeRegressor(max_depth=2), 0).fit(X, y)
    with strict():
        found = report(OnCard(X), OnCard(y), OnCard(weights))
        model = DetrendedRegressor(DecisionTreeRegressor(max_depth=2), 0).fit(OnCard(X), OnCard(y))
        predicted, outside = model.predict(OnCard(2 * X)), model.out_of_range(OnCard(2 * X))
    assert found == report(X, y, weights)
    np.testing.assert_array_equal(download(predicted), expected.predict(2 * X))
    np.testing.assert_array_equal(download(outside), expected.out_of_range(2 * X))
