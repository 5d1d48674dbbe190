"""The fused CUDA kernels, and `CudaSpace`'s own array code, run on the CPU."""

import numpy as np
import pytest
from cupyx import jit

from gputree import rules
from gputree.arrays import HOST
from gputree.kernels import make_kernels
from gputree.kernels.cuda import compiler, descent
from gputree.kernels.cuda import space as cuda_space
from gputree.kernels.cuda.compiler import BLOCK, compiled, launch
from gputree.kernels.cuda.warps import ALL_LANES, thread_index
from gputree.kernels.interface import MISSING_CODE, Search, Segments, Summary
from tests.cuda.cases import CASES
from tests.cuda.emulator import EmulatedSpace, KernelFault, emulated
from tests.equality import assert_same_bits, assert_same_tree


@pytest.mark.parametrize("kernels", ["portable", "fused"])
@pytest.mark.parametrize("name", CASES)
def test_a_fit_equals_the_cpus(name, kernels):
    with emulated() as space:
        CASES[name].check(device="cuda", kernels=kernels)
    assert (space.n_launches > 0) == (kernels == "fused")


@pytest.mark.parametrize("name", ["missing values", "short and wide", "drawn features"])
def test_threads_that_take_several_columns_agree_with_the_fused_cpu_kernels(name, monkeypatch):
    monkeypatch.setattr(compiler, "BUSY_THREADS", 3 * BLOCK)
    with emulated():
        model = CASES[name].check(device="cuda", kernels="fused")
    assert_same_tree(model, CASES[name].fit(device="cpu", kernels="fused"))


def test_auto_is_portable():
    assert make_kernels(EmulatedSpace(), "auto", 1).name == "portable"


def scan_bins(space, choice):
    """The best cuts of histograms: 9 nodes with gaps between them, and many empty bins."""
    random, n_nodes, n_bins = np.random.default_rng(0), 9, 41
    start, size = np.arange(n_nodes) * (n_bins + 2), n_nodes * (n_bins + 2)
    counts = random.poisson(0.8, size)
    stats = counts[:, None] * np.c_[random.integers(-9, 9, (size, 2)), np.full(size, 3), [1] * size]
    codes = np.r_[np.arange(n_bins - 1), MISSING_CODE]
    items = np.zeros((3, size), np.int64)
    for column in items:
        for first in start:
            column[first : first + n_bins] = codes << 32 | first + random.permutation(n_bins)
    totals = np.stack([stats[first : first + n_bins].sum(axis=0) for first in start])
    up, ones = space.from_host, space.from_host(np.ones(n_nodes))
    nodes = Segments(space, up(start), up(np.full(n_nodes, n_bins)), n_nodes * n_bins)
    summary = Summary(up(totals), up(np.ones((n_nodes, 2))), ones, ones, ones)
    features = random.integers(0, 3, (n_nodes, 2), np.int32)
    search = Search(up(np.arange(n_nodes) != 4), up(features), 4, 15.0, True, counted=True)
    with space.activate():
        cuts = make_kernels(space, choice, 1).best_cuts(
            up(items), up(stats), nodes, summary, search
        )
    gain, *fields = map(space.to_host, cuts)
    return gain, *(field[gain >= 0] for field in fields)


def test_counted_items_are_scanned_as_array_code_scans_them():
    expected = scan_bins(HOST, "portable")
    assert np.count_nonzero(expected[0] > 0) == 8
    for field, expected_field in zip(scan_bins(EmulatedSpace(), "fused"), expected, strict=True):
        assert_same_bits(field, expected_field)


@pytest.mark.parametrize("counts", [[3000], [1] * 700, [1, 1500, 1, 255, 256, 257, 2]])
def test_segment_max_takes_any_int64(counts):
    counts = np.array(counts)
    nodes = Segments(HOST, counts.cumsum() - counts, counts, counts.sum())
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, (2, nodes.n_rows))
    assert_same_bits(EmulatedSpace().segment_max(keys, nodes.offset, nodes.node), nodes.max(keys))


def test_arrays_too_long_for_indexed_assignment_are_still_written(monkeypatch):
    monkeypatch.setattr(cuda_space, "MAX_SCATTER_SIZE", 0)
    with emulated():
        CASES["drawn features"].check(device="cuda", kernels="portable")


def _apply_power_of_two(values):
    if thread_index() < len(values):
        values[thread_index()] = power_of_two(values[thread_index()])


power_of_two = rules.power_of_two


def test_power_of_two_is_exact_beside_each_power():
    powers = 2.0 ** np.arange(-1021, 1023)
    values = np.r_[np.nextafter(powers, 0), powers, np.nextafter(powers, np.inf)]
    launch(EmulatedSpace(), compiled(_apply_power_of_two), len(values), values)
    assert_same_bits(values, np.r_[powers / 2, powers, powers])


# Planted faults. Each would pass if the kernels were run as Python.


def _goes_left_with_tilde(value, cut, missing_left):
    return ~(value > cut)


def _value_without_bits(X, X_bits, row, feature):
    return np.float64(X[row, feature])


@pytest.mark.parametrize(
    ("name", "planted"), [("goes_left", _goes_left_with_tilde), ("value_at", _value_without_bits)]
)
def test_a_fault_of_machine_types_is_caught(name, planted, monkeypatch):
    monkeypatch.setattr(planted, "__module__", descent.__name__)
    monkeypatch.setattr(descent, name, planted)
    monkeypatch.setattr(descent, "compiled", _as_planted)
    with emulated(), pytest.raises(AssertionError, match="not equal"):
        CASES["subnormal features"].check(device="cuda", kernels="fused")


def _as_planted(kernel):
    fresh = compiled.__wrapped__(kernel)
    fresh.__module__ = __name__  # which keeps it from the offline compilation
    return fresh


def _overrun(values):
    values[thread_index()] = 0


def _diverge(values):
    if thread_index() < len(values):
        values[0] = jit.shfl_down_sync(ALL_LANES, values[0], np.uint32(1), width=32)


@pytest.mark.parametrize(("kernel", "fault"), [(_overrun, "bounds"), (_diverge, "shuffle")])
def test_a_crash_or_hang_is_caught(kernel, fault):
    with pytest.raises(KernelFault, match=fault):
        launch(EmulatedSpace(), compiled(kernel), 5, np.zeros(5))


def _reverse(values, waits):
    shared = jit.shared_memory(np.int64, BLOCK)
    shared[thread_index()] = values[thread_index()]
    if waits:
        jit.syncthreads()
    values[thread_index()] = shared[BLOCK - 1 - thread_index()]


@pytest.mark.parametrize("waits", [True, False])
def test_a_missing_barrier_is_caught_even_if_the_last_launch_left_the_answer(waits):
    for barrier in True, waits:
        values = np.arange(BLOCK)
        launch(EmulatedSpace(), compiled(_reverse), 1, values, barrier)
    assert np.array_equal(values, np.arange(BLOCK)[::-1]) == waits
