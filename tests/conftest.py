"""Fixtures and settings for the whole suite."""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,  # an example may have to compile a kernel
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["portable", "fused"])
def backend(request):
    """Estimator parameters for each kernel set, on the device that GPUTREE_TEST_DEVICE names."""
    return {"device": os.environ.get("GPUTREE_TEST_DEVICE", "cpu"), "kernels": request.param}


@pytest.fixture(autouse=True)
def close_figures():
    """shap draws into the current figure, so none may outlive its test."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
