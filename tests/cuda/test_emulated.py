"""The fused CUDA kernels, and `CudaSpace`'s own array code, run on the CPU."""

from functools import partial

import numpy as np
import pytest
from cupyx import jit

from gputree import elementary, rules
from gputree.arrays import HOST
from gputree.kernels import make_kernels
from gputree.kernels.cuda import compiler, descent
from gputree.kernels.cuda import space as cuda_space
from gputree.kernels.cuda.compiler import BLOCK, compiled, launch
from gputree.kernels.cuda.warps import ALL_LANES, thread_index
from gputree.kernels.structures import MISSING_CODE, Bins, Cuts, Search, Segments, Summary
from gputree.model.prediction import ForestPredictor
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


def test_the_callers_numpy_error_settings_are_not_tripped():
    with emulated(), np.errstate(all="raise"):
        CASES["huge targets"].check(device="cuda", kernels="portable")


def test_auto_is_portable():
    assert make_kernels(EmulatedSpace(), "auto", 1).name == "portable"


def scan_bins(space, choice, l2=0.0, direction=None):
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
    search = Search(up(np.arange(n_nodes) != 4), up(features), 4, 15.0, True, counted=True, l2=l2)
    if direction is not None:
        search = search._replace(direction=up(np.array(direction, np.int8)))
    with space.activate():
        cuts = make_kernels(space, choice, 1).best_cuts(
            up(items), up(stats), nodes, summary, search
        )
    gain, *fields = map(space.to_host, cuts)
    return gain, *(field[gain >= 0] for field in fields)


def add_trees(space, choice, trees=range(3), rows=None):
    """The sums of three trees, of which the middle one adds to the second output."""
    case = CASES["missing values"]
    fitted = [case.fit(device="cpu", kernels="portable", max_depth=d).tree_ for d in (5, 1, 3)]
    out, up = space.from_host(np.full((len(case.X), 2), 0.1)), space.from_host
    rows = None if rows is None else up(np.array(rows, np.int32))
    kernels = make_kernels(space, choice, 1)
    ForestPredictor(fitted, [0, 1, 0]).add(kernels, up(case.X), out, trees, rows)
    return [space.to_host(out)]


def route_through_copies(space, choice):
    """The second of two roots, whose rows count on past the end of X."""
    X, up = CASES["missing values"].X, space.from_host
    kernels, n_rows = make_kernels(space, choice, 1), len(X)
    rows = np.arange(2 * n_rows, dtype=np.int32)
    items = np.tile(space.to_host(kernels.sort_columns(up(X), up(rows[:n_rows]))), 2)
    items[:, n_rows:] += n_rows
    cuts = Cuts(None, *(up(np.array(pair, np.int32)) for pair in ([0, 3], [9, 250], [9, 250])))
    nodes, go_left = Segments.of_sizes(space, [n_rows] * 2), space.empty(2 * n_rows, bool)
    neighbours = kernels.route(up(X), up(items), up(rows), nodes, cuts, go_left)
    return [space.to_host(field) for field in (go_left, *neighbours)]


def sum_histograms(space, choice, n_features=19, n_channels=4, counts=(5000, 3, 700, 90, 1, 2100)):
    """Any 64 bits in any channel, for the second batch of a level whose nodes have gaps."""
    random, up, counts = np.random.default_rng(0), space.from_host, np.array([40, *counts])
    start, n_rows = (counts + 2).cumsum() - counts, (counts + 2).sum()
    codes = random.integers(0, 256, (n_rows, n_features), np.uint8)
    codes[:, 0] = 255
    bins = Bins(up(codes), up(codes.T.copy()), up(np.full(n_features, 255, np.int32)), 256)
    stats = up(random.integers(-(2**63), 2**63, (n_rows, n_channels)))
    rows = up(random.permutation(n_rows).astype(np.int32))
    nodes = Segments(space, up(start), up(counts), int(counts.sum()))
    is_built = np.arange(len(counts)) != 4
    sums = space.empty((len(counts) - 1, n_features, 260, n_channels), np.int64)
    make_kernels(space, choice, 1).accumulate(bins, stats, rows, nodes, 1, up(is_built), sums)
    return [space.to_host(sums)[is_built[1:], :, :256]]


OPERATIONS = {
    "carries, in several groups of features": sum_histograms,
    "more channels than shared memory holds": partial(
        sum_histograms, n_features=2, n_channels=33, counts=[600]
    ),
    "several roots": route_through_copies,
    "counted items": scan_bins,
    "l2": partial(scan_bins, l2=200.5),
    "directions": partial(scan_bins, l2=0.5, direction=[1, -1, 0]),
    "all trees": add_trees,
    "some trees and rows": partial(add_trees, trees=range(1, 3), rows=[399, 4, 17]),
    "no rows": partial(add_trees, rows=[]),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_equals_array_code(name):
    fused, portable = OPERATIONS[name](EmulatedSpace(), "fused"), OPERATIONS[name](HOST, "portable")
    assert portable[0].max() > 0
    for field, expected in zip(fused, portable, strict=True):
        assert_same_bits(field, expected)


@pytest.mark.parametrize("counts", [[3000], [1] * 700, [1, 1500, 1, 255, 256, 257, 2]])
def test_segment_max_takes_any_int64(counts):
    counts = np.array(counts)
    nodes = Segments(HOST, counts.cumsum() - counts, counts, counts.sum())
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, (2, nodes.n_rows))
    assert_same_bits(EmulatedSpace().segment_max(keys, nodes.offset, nodes.node), nodes.max(keys))


def test_arrays_too_long_for_an_int32_are_still_written_and_summed(monkeypatch):
    monkeypatch.setattr(cuda_space, "MAX_INT32_SIZE", 0)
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


@pytest.mark.parametrize("rule", [elementary.exp, elementary.log])
def test_exp_and_log_keep_the_cpus_bits_over_their_whole_range(rule):
    powers = 2.0 ** np.arange(-1021, 1023)
    values = np.r_[np.nextafter(powers, 0), powers, powers * 2**0.5, powers * 1.9]
    if rule is elementary.exp:
        values = np.r_[values, -values, np.linspace(-710, 710, 999)]
    fused = make_kernels(EmulatedSpace(), "fused", 1).apply(rule, np.empty(len(values)), values)
    assert_same_bits(fused, HOST.bind(rule)(values))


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


def _overrun_shared(values):
    shared = jit.shared_memory(np.int64, BLOCK)
    shared[thread_index() + 1] = 0


@pytest.mark.parametrize(
    ("kernel", "fault"), [(_overrun, "bounds"), (_diverge, "shuffle"), (_overrun_shared, "shared")]
)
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
