"""The portable kernels use the array API alone, and wait for the device once per level."""

import numpy as np
import pytest

from gputree.grow.stopping import Stopping
from tests.cuda.cases import CASES
from tests.strict import strict


@pytest.mark.parametrize("name", CASES)
def test_a_fit_equals_the_cpus(name):
    with strict():
        CASES[name].check(device="cuda")


def waits_per_level(case):
    counts = []
    for depth in 2, 4:
        with strict() as space:
            assert case.fit(device="cuda", max_depth=depth).get_depth() == depth
        counts.append(space.n_waits)
    return (counts[1] - counts[0]) / 2


@pytest.mark.parametrize("name", ["best first", "outputs and fractional weights", "drawn features"])
def test_a_level_waits_once(name):
    assert waits_per_level(CASES[name]) == 1


def plant(monkeypatch, fault):
    accepts = Stopping.accepts

    def faulty(self, cuts, gain):
        fault(gain)
        return accepts(self, cuts, gain)

    monkeypatch.setattr(Stopping, "accepts", faulty)


@pytest.mark.parametrize("read", [bool, float])
def test_a_planted_scalar_read_is_counted(read, monkeypatch):
    plant(monkeypatch, lambda gain: read(gain[0]))
    assert waits_per_level(CASES["missing values"]) == 2


@pytest.mark.parametrize(
    ("fault", "message"), [(np.asarray, "device"), (lambda gain: gain[gain > 0], "boolean")]
)
def test_a_planted_download_or_mask_is_refused(fault, message, monkeypatch):
    plant(monkeypatch, fault)
    with strict(), pytest.raises((RuntimeError, BufferError), match=f"(?i){message}"):
        CASES["missing values"].fit(device="cuda")
