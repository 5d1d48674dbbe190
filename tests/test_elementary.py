import numpy as np
from numpy.testing import assert_allclose

from gputree import elementary
from gputree.arrays import HOST
from gputree.kernels import make_kernels
from tests.equality import assert_same_bits

VALUES = np.random.default_rng(0).uniform(-1, 1, 10_000) ** 5 * 700


def applied(rule, values):
    portable, fused = (
        make_kernels(HOST, name, 1).apply(rule, np.empty(len(values)), values)
        for name in ("portable", "fused")
    )
    assert_same_bits(fused, portable)
    return fused


def test_exp():
    assert_allclose(applied(elementary.exp, VALUES), np.exp(VALUES), rtol=5e-16)
    assert_allclose(applied(elementary.exp, np.array([-np.inf, np.inf])), np.exp([-700, 700]))


def test_log():
    assert_allclose(applied(elementary.log, np.exp(VALUES)), np.log(np.exp(VALUES)), rtol=1e-15)
