"""What only a real card can show. ``ci/gpu`` runs these."""

import os

import cupy
import numpy as np
import pytest
from sklearn.base import is_classifier

from gputree import (
    DecisionTreeRegressor,
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    RandomForestClassifier,
)
from gputree.kernels import cuda
from tests.cuda.cases import CASES, ESTIMATORS, Case, table
from tests.equality import assert_same_bits, assert_same_tree, assert_same_trees

pytestmark = pytest.mark.skipif(
    not os.environ.get("GPUTREE_TEST_DEVICE", "cpu").startswith("cuda"), reason="needs a card"
)
X, Y = table(5000, missing=0.1)


@pytest.fixture
def model(backend):
    return DecisionTreeRegressor(max_depth=8, kernels=backend["kernels"])


@pytest.fixture(scope="module")
def expected():
    return DecisionTreeRegressor(max_depth=8, device="cpu").fit(X, Y)


@pytest.mark.parametrize("name", CASES)
def test_small_fits_equal_the_cpus(name, backend):
    CASES[name].check(**backend)


@pytest.mark.parametrize(("n_rows", "depth"), [(2_000_000, 6), (1_000_000, None)])
def test_huge_nodes_and_many_tiny_ones_equal_the_cpus(n_rows, depth, backend):
    case = Case(DecisionTreeRegressor(max_depth=depth), *table(n_rows, 10, missing=0.01))
    assert_same_tree(case.fit(**backend), case.fit(device="cpu"))


LARGE = {
    "boosting": GradientBoostingRegressor(n_estimators=3),
    "classes on samples": GradientBoostingClassifier(n_estimators=2, subsample=0.7, random_state=0),
    "small nodes": GradientBoostingRegressor(n_estimators=1, max_depth=14, min_samples_leaf=1),
    "forest": RandomForestClassifier(4, criterion="entropy", random_state=0),
}


@pytest.mark.parametrize("name", LARGE)
def test_ensembles_that_fill_the_card_equal_the_cpus(name, backend):
    """Only here do warps and blocks really race for the same sums."""
    rows, y = table(100_000 if name == "forest" else 1_000_000, 20, missing=0.01)
    case = Case(LARGE[name], rows, np.digitize(y, [-1, 1]) if is_classifier(LARGE[name]) else y)
    assert_same_trees(case.fit(**backend), case.fit(device="cpu"))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_every_estimator_takes_and_gives_device_arrays(name, backend):
    case, expected = CASES[name], CASES[name].fit(device="cpu")
    model = Case(case.model, *(v if v is None else cupy.asarray(v) for v in case[1:])).fit(
        **backend
    )
    assert_same_trees(model, expected)
    for method in "predict", "predict_proba", "decision_function", "apply":
        if hasattr(model, method):
            answer = getattr(model, method)(cupy.asarray(case.X))
            assert_same_bits(answer.get(), getattr(expected, method)(case.X), method)


class Tensor:
    """Another library's array, seen through DLPack alone."""

    def __init__(self, values):
        self._array = cupy.asarray(values)

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def strided(values):
    return cupy.asarray(np.repeat(values, 2, axis=0))[::2]


@pytest.mark.parametrize("upload", [cupy.asarray, strided, Tensor])
def test_device_input(upload, model, expected):
    model.fit(upload(X), upload(Y))
    assert model.device_ == f"cuda:{cupy.cuda.Device().id}"
    assert_same_tree(model, expected)
    assert_same_bits(model.predict(upload(X)).get(), expected.predict(X))
    assert_same_bits(model.apply(upload(X)).get(), expected.apply(X))
    assert model.score(upload(X), upload(Y)) == expected.score(X, Y)


def test_a_tensor_is_not_copied():
    tensor = Tensor(X)
    assert cuda.cuda_space().adopt(tensor).data.ptr == tensor._array.data.ptr


def test_subnormal_float32_targets_on_the_card(model):
    y = (Y * 1e-42).astype(np.float32)
    on_card = model.fit(cupy.asarray(X), cupy.asarray(y)).tree_
    assert_same_tree(on_card, model.set_params(device="cpu").fit(X, y))


def test_work_follows_the_callers_stream(model, expected):
    with cupy.cuda.Stream(non_blocking=True) as stream:
        rows = cupy.zeros(X.shape, X.dtype)
        cupy.ones(1 << 26).cumsum()  # another stream would read `rows` during this
        rows += cupy.asarray(X)
        predicted = model.fit(rows, Y).predict(rows).get()
        assert cupy.cuda.get_current_stream() == stream
    assert_same_bits(predicted, expected.predict(X))


def test_another_card_leaves_the_current_one_current(model, expected):
    last = cupy.cuda.runtime.getDeviceCount() - 1
    if last == 0:
        pytest.skip("needs two cards")
    with cupy.cuda.Device(0):
        rows = cupy.asarray(X)
        model.set_params(device=f"cuda:{last}").fit(rows, Y)
        assert (model.device_, cupy.cuda.Device().id) == (f"cuda:{last}", 0)
        assert model.predict(rows).device.id == 0
    assert_same_tree(model, expected)


def test_running_out_of_memory_leaves_nothing(model):
    pool, (rows, y) = cupy.get_default_memory_pool(), table(1_000_000)
    pool.free_all_blocks()
    before = pool.used_bytes()
    pool.set_limit(size=pool.total_bytes() + 3 * rows.nbytes)
    try:
        with pytest.raises(MemoryError, match=r"needs at least .* MiB are free"):
            model.set_params(device="cuda").fit(rows, y)
        assert pool.used_bytes() <= before
    finally:
        pool.set_limit(size=0)


def test_refits_keep_memory_flat(model):
    pool, used = cupy.get_default_memory_pool(), []
    for _ in range(50):
        model.set_params(device="cuda").fit(X, Y).predict(X)
        used.append(pool.used_bytes())
    assert used[-1] <= used[0]


def test_a_fused_fit_takes_at_most_24_bytes_per_cell():
    rows = cupy.asarray(np.random.default_rng(0).random((10_000_000, 28), np.float32))
    y, pool = rows[:, 0] * rows[:, 1], cupy.cuda.MemoryPool()
    pool.set_limit(size=24 * rows.size - rows.nbytes)
    with cupy.cuda.using_allocator(pool.malloc):
        model = DecisionTreeRegressor(max_depth=12, kernels="fused").fit(rows, y)
    assert model.get_depth() == 12
