import pytest

from gputree.estimators.layouts import LAYOUTS
from tests.export.models import fit_each, table


@pytest.fixture(scope="session")
def models():
    """Shared between tests, which must leave them unchanged."""
    return fit_each(*table())


@pytest.fixture(params=LAYOUTS)
def model(request, models):
    return models[request.param]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gputree"
