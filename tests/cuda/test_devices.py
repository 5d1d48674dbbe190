"""Choosing a device, and what is said when there is none. CuPy's runtime is mocked."""

import pickle
import subprocess
import sys
import tracemalloc
import weakref
from contextlib import nullcontext
from types import SimpleNamespace

import cupy
import numpy as np
import pytest

from gputree import DecisionTreeRegressor
from gputree.arrays import HOST
from gputree.cli import main
from gputree.estimators import placement
from gputree.kernels import cuda
from gputree.kernels.cuda import devices
from gputree.kernels.cuda.space import CudaSpace
from tests.cuda.cases import CASES, ESTIMATORS, Case, table
from tests.cuda.emulator import EmulatedSpace, emulated
from tests.equality import assert_same_trees
from tests.strict import as_the_card

X, Y = table(200)
MIB = 1 << 20


@pytest.fixture
def machine(monkeypatch):
    """Sets what the driver reports."""

    def configure(driver, n_cards, current=0):
        def count():
            if n_cards == 0:
                raise cupy.cuda.runtime.CUDARuntimeError(100)
            return n_cards

        facts = {"name": b"Mock", "major": 9, "minor": 0, "totalGlobalMem": 8 << 30}
        monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", count)
        monkeypatch.setattr(cupy.cuda.runtime, "driverGetVersion", lambda: driver)
        monkeypatch.setattr(cupy.cuda.runtime, "getDevice", lambda: current)
        monkeypatch.setattr(cupy.cuda.runtime, "getDeviceProperties", lambda index: facts)
        monkeypatch.setattr(CudaSpace, "_make_current", lambda self: nullcontext())
        monkeypatch.setattr(CudaSpace, "free_bytes", lambda self: 6 << 30)
        monkeypatch.setattr(CudaSpace, "arange", probe)
        monkeypatch.setattr(CudaSpace, "to_host", lambda self, array: array)

    def probe(space, stop):
        if space.name == "cuda:2":
            raise RuntimeError("cudaErrorDevicesUnavailable")

    for name in "_count_cards", "_open":
        monkeypatch.setattr(devices, name, getattr(devices, name).__wrapped__)
    return configure


@pytest.mark.parametrize(
    ("driver", "n_cards", "device", "message"),
    [
        (0, 0, "cuda", "No NVIDIA driver"),
        (12090, 0, "cuda", "offers no card.*CUDA_VISIBLE_DEVICES"),
        (12090, 2, "cuda:5", "'cuda:5'.*only cuda:0, cuda:1"),
        (12090, 3, "cuda:2", "cannot run a kernel.*cudaErrorDevicesUnavailable"),
    ],
)
def test_cuda_never_falls_back(machine, driver, n_cards, device, message):
    machine(driver, n_cards)
    with pytest.raises(RuntimeError, match=message):
        DecisionTreeRegressor(device=device).fit(X, Y)


def test_a_missing_or_old_cupy_names_the_extras(machine, monkeypatch):
    monkeypatch.setattr(cupy, "__version__", "13.6.0")
    with pytest.raises(RuntimeError, match=r"13\.6\.0 is too old.*cuda12.*cuda13"):
        cuda.cuda_space()
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(RuntimeError, match=r"CuPy is not installed.*cuda12.*cuda13"):
        cuda.cuda_space()


def test_cuda_is_the_current_card(machine):
    machine(12090, 2, current=1)
    assert (cuda.cuda_space("cuda").name, cuda.cuda_space("cuda:0").name) == ("cuda:1", "cuda:0")


def test_the_command_lists_cards_and_problems(machine, capsys):
    machine(12090, 3)
    assert main(["devices"]) == 0
    cpu, _, second, third = capsys.readouterr().out.splitlines()
    assert cpu.startswith("cpu ")
    assert second == "cuda:1  Mock, compute capability 9.0, 6.0 of 8.0 GiB free"
    assert "unusable" in third and "cuda:2" in third


@pytest.mark.parametrize(
    ("least_cells", "free", "chosen"),
    [(X.size, MIB, "emulated"), (X.size + 1, MIB, "cpu"), (X.size, X.nbytes, "cpu")],
)
def test_auto_takes_a_card_for_a_large_job_that_fits(least_cells, free, chosen, monkeypatch):
    monkeypatch.setattr(placement, "GPU_JOB_CELLS", least_cells)
    with emulated() as space:
        space.free_bytes = lambda: free
        assert DecisionTreeRegressor(max_depth=1).fit(X, Y).device_ == chosen


def test_auto_takes_the_cpu_if_no_card_works(machine, monkeypatch):
    machine(0, 0)
    monkeypatch.setattr(placement, "GPU_JOB_CELLS", 0)
    assert DecisionTreeRegressor(max_depth=1).fit(X, Y).device_ == "cpu"


class Failure(cupy.cuda.runtime.CUDARuntimeError):
    def __init__(self, status):
        self.status = status


class CrampedSpace(EmulatedSpace):
    """Each upload or `empty` takes 1 MiB until it is dropped, and the fifth fails."""

    call = CudaSpace.call

    def __init__(self):
        super().__init__()
        self.arrays = []

    def used_bytes(self):
        return MIB * sum(array() is not None for array in self.arrays)

    def free_bytes(self):
        return 4 * MIB - self.used_bytes()

    def from_host(self, array):
        return self._allocated(super().from_host(array))

    def empty(self, shape, dtype):
        return self._allocated(super().empty(shape, dtype))

    def _allocated(self, array):
        if self.free_bytes() == 0:
            raise cupy.cuda.memory.OutOfMemoryError(MIB, self.used_bytes(), 0)
        self.arrays.append(weakref.ref(array))
        return array


@pytest.fixture
def cramped(monkeypatch):
    space = CrampedSpace()
    space.released = []
    pool = SimpleNamespace(
        used_bytes=space.used_bytes, free_all_blocks=lambda: space.released.append(1)
    )
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    with as_the_card(space):
        yield space


@pytest.mark.parametrize("name", ESTIMATORS)
def test_running_out_of_memory_gives_amounts_and_keeps_nothing(name, cramped):
    case = CASES[name]
    model = case.fit(device="cpu", kernels="portable")
    fitted = model._predictor
    with pytest.raises(MemoryError) as caught:
        model.set_params(device="cuda").fit(case.X, case.y)
    assert "at least 5.0 MiB, and 4.0 MiB are free" in str(caught.value)
    assert cramped.used_bytes() == 0 and cramped.released  # while the user still holds the error
    assert model._predictor is fitted
    with pytest.raises(MemoryError, match="MiB are free") as caught:
        model.predict(case.X)
    assert cramped.used_bytes() == 0


@pytest.mark.parametrize("name", ESTIMATORS)
def test_auto_ends_on_the_cpu_if_the_card_runs_out(name, cramped, monkeypatch):
    monkeypatch.setattr(placement, "GPU_JOB_CELLS", 0)
    model = CASES[name].fit(kernels="portable")
    assert model.device_ == "cpu" and cramped.released and cramped.used_bytes() == 0
    assert_same_trees(model, CASES[name].fit(device="cpu", kernels="portable"))


def test_a_second_try_draws_the_same_seed():
    random, drawn = np.random.RandomState(0), []

    def draw(space):
        drawn.append(random.randint(2**30))
        if len(drawn) == 1:
            raise MemoryError

    placement.call_where_it_fits([HOST, HOST], draw, random)
    assert drawn[0] == drawn[1]


@pytest.mark.parametrize(
    ("error", "is_full"),
    [
        (Failure(2), True),
        (MemoryError("std::bad_alloc"), True),
        (Failure(700), False),
        (MemoryError("on the host"), False),
    ],
    ids=["launch", "sort", "other fault", "host"],
)
def test_a_launch_or_sort_that_finds_no_room_is_a_memory_error(error, is_full, cramped):
    def fail():
        raise error

    with pytest.raises(MemoryError if is_full else type(error)) as caught:
        cramped.call(fail)
    assert ("MiB are free" in str(caught.value)) == bool(cramped.released) == is_full


@pytest.mark.parametrize("name", ESTIMATORS)
def test_auto_turns_away_no_fit_that_would_fit(name, monkeypatch):
    monkeypatch.setattr(placement, "GPU_JOB_CELLS", 0)
    rows, y = table(20_000)
    small = {"n_estimators": 1} if hasattr(CASES[name].model, "n_estimators") else {}
    case = Case(CASES[name].model, rows, y > 0)
    with emulated() as space:
        space.tile_cells = 1 << 14
        tracemalloc.start()
        case.fit(device="cuda", max_depth=1, **small)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        space.free_bytes = lambda: peak
        assert placement.spaces_to_fit("auto", [HOST], rows)[0] is space


WITHOUT_CUPY = """
import pickle, sys
import gputree, gputree.cli
model, X, y, expected = pickle.load(sys.stdin.buffer)
gputree.DecisionTreeRegressor(kernels="portable").fit(X, y).predict(X)
assert not {"cupy", "cupyx"} & set(sys.modules)
sys.modules["cupy"] = None
assert model.device == "cuda" and (model.predict(X) == expected).all()
"""


def test_the_cpu_needs_no_cupy_even_for_a_model_from_a_gpu():
    with emulated():
        model = DecisionTreeRegressor(device="cuda", kernels="portable").fit(X, Y)
        state = pickle.dumps((model, X, Y, model.predict(X)))
    subprocess.run([sys.executable, "-c", WITHOUT_CUPY], input=state, check=True)
