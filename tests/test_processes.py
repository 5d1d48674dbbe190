"""Fits that fail, are interrupted, run side by side, fork, or repeat."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from inspect import CO_GENERATOR
from itertools import count

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from gputree import DecisionTreeRegressor, GradientBoostingRegressor, RandomForestRegressor
from tests.equality import assert_same_bits, assert_same_tree
from tests.tables import column, mixed_table

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")

ESTIMATORS = [
    DecisionTreeRegressor(max_depth=4, n_jobs=2),
    GradientBoostingRegressor(n_estimators=2, max_depth=3, n_jobs=2),
    RandomForestRegressor(3, max_depth=2, max_features=2, random_state=0, n_jobs=2),
]


@pytest.fixture(params=ESTIMATORS, ids=lambda model: type(model).__name__)
def model(request, backend):
    return clone(request.param).set_params(**backend)


@pytest.fixture(scope="module")
def table():
    """Large enough to use threads."""
    return mixed_table(20_000)


def assert_untouched(model, state):
    assert vars(model).keys() == state.keys()
    assert all(vars(model)[name] is value for name, value in state.items())


def test_a_failed_refit_leaves_the_earlier_model(model):
    X, y = mixed_table(30)
    state = dict(vars(model.fit(X, y)))
    other = pd.DataFrame({"a": [1, 2]})
    for data in [(other, [0, np.nan]), (other, [0, 1], [0, 0]), (other, [0]), ([[]], [0])]:
        with pytest.raises(ValueError):
            model.fit(*data)
        assert_untouched(model, state)


def test_an_interrupt_at_any_call_leaves_one_model_or_the_other(model):
    X, y = mixed_table(30)
    other = np.eye(2), [0, 1]
    after = clone(model).fit(*other).predict(other[0])
    state = dict(vars(model.fit(X, y)))

    def interrupt_at(number):
        calls = count()

        def trace(frame, event, argument):
            is_ours = frame.f_globals["__name__"].startswith("gputree.")
            is_generator = frame.f_code.co_flags & CO_GENERATOR  # closing one swallows errors
            if is_ours and not is_generator and next(calls) == number:
                raise KeyboardInterrupt

        return trace

    previous = sys.gettrace()
    for number in count(0, 3):
        sys.settrace(interrupt_at(number))
        try:
            model.fit(*other)
            break
        except KeyboardInterrupt:
            assert_untouched(model, state)
        finally:
            sys.settrace(previous)
    assert number > 30
    assert_same_bits(model.predict(other[0]), after)


@posix_only
def test_ctrl_c_stops_a_long_fit(backend, table):
    model = DecisionTreeRegressor(max_depth=2, n_jobs=2, **backend).fit(*table)
    state = dict(vars(model.set_params(max_depth=None)))
    x = np.arange(100_000.0)  # as many levels as rows: minutes of work
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            model.fit(column(x).repeat(2, axis=1), x % 2)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert_untouched(model, state)


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_fits_the_same_model(model, table):
    expected = model.set_params(device="cpu").fit(*table).predict(table[0])  # CUDA cannot fork

    def refit():
        assert_same_bits(model.predict(table[0]), expected)
        assert_same_bits(model.fit(*table).predict(table[0]), expected)

    child = multiprocessing.get_context("fork").Process(target=refit, daemon=True)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def test_four_threads_fit_and_predict_at_once(model, table):
    X, y = table
    together = threading.Barrier(4, timeout=120)
    shared = clone(model).fit(X, y)

    def work(power):
        together.wait()
        return shared.predict(X), clone(model).fit(X, y**power).predict(X)

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(1, 5)))
    for power, (from_shared, from_own) in enumerate(results, 1):
        assert_same_bits(from_shared, shared.predict(X))
        assert_same_bits(from_own, model.fit(X, y**power).predict(X))


def test_fifty_refits_keep_no_memory_or_threads(model, table):
    """The cycle collector is off: it may run too rarely to free large arrays in time."""
    X, y = table
    model.set_params(max_depth=1).fit(X, y).predict(X)
    threads = set(threading.enumerate())
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(50):
            model.fit(X, y).predict(X)
        for _ in range(1000):  # the last pool's threads hold its arrays until they have ended
            if set(threading.enumerate()) <= threads:
                break
            time.sleep(0.01)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < X.nbytes
    assert set(threading.enumerate()) <= threads


def test_numpy_error_settings_are_neither_tripped_nor_changed(backend):
    X, y = mixed_table(100)
    X[:4, 0] = -np.inf, 5e-324, 1e-323, np.inf
    for scale in (1e-300, 1, 1e170):
        data = X, y * scale, np.logspace(-200, 200, 100)
        model = DecisionTreeRegressor(max_leaf_nodes=90, **backend)
        expected = clone(model).fit(*data)
        with np.errstate(all="raise"):
            assert_same_tree(model.fit(*data), expected)
            assert_same_bits(model.feature_importances_, expected.feature_importances_)
            assert len(model.cost_complexity_pruning_path(*data).impurities) > 1
            assert set(np.geterr().values()) == {"raise"}
