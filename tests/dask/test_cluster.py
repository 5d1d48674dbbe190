"""Boosting on a real cluster of worker processes, on the loopback interface."""

import gc
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from unittest.mock import Mock

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster, wait
from sklearn.exceptions import NotFittedError

import gputree
import gputree.dask
from gputree.dask import member, supervision, watching
from gputree.estimators import placement
from tests.dask.teams import assert_same_model, frame, numbers
from tests.equality import assert_same_bits
from tests.strict import StrictSpace, as_the_card

X, Y = numbers()
FRAME, FRAME_Y = frame()
ROW = np.arange(len(Y))
LABELS = np.array(["low", "middle", "high"], object)[np.digitize(Y, [-1, 4])]
CUTS = [0, 0, 1, 400, 400, 1100, 1500]  # two partitions are empty
SETTINGS = {"n_estimators": 4, "max_depth": 4, "min_samples_leaf": 3, "random_state": 0}
SETTINGS |= {"verbose": 0, "kernels": "portable"}  # which no new worker has to compile
ENDLESS = 3000  # far more rounds than a test waits for


@contextmanager
def cluster_of(n_workers, **options):
    options |= {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def cluster():
    with cluster_of(3) as client:
        yield client


@pytest.fixture
def client(cluster):
    """The shared cluster. Each test must leave its workers as it found them."""
    cluster.wait_for_workers(3, timeout=300)
    gc.collect()
    before = leftovers(cluster)  # the traceback of a failed test holds on to its rows
    yield cluster
    gc.collect()
    eventually(lambda: leftovers(cluster) <= before, lambda: leftovers(cluster))


def leftovers(client):
    def find(dask_worker):
        handlers = [name for name in dask_worker.handlers if "gputree" in name]
        return [*handlers, *member.DESKS, *dask_worker.state.tasks, *dask_worker.data]

    return set().union(*client.run(find).values())


def eventually(holds, explain=str):
    for _ in range(500):
        if holds():
            return
        time.sleep(0.02)
    pytest.fail(f"It never came true. {explain()}")


def workers_of(client):
    return sorted(client.nthreads())


def spread(client, table, cuts=CUTS):
    """A Dask collection whose partitions lie on the workers in turn."""
    blocks = [getattr(table, "iloc", table)[first:last] for first, last in pairwise(cuts)]
    workers = workers_of(client)
    futures = [
        client.scatter(block, workers=[workers[i % len(workers)]], hash=False)
        for i, block in enumerate(blocks)
    ]
    if hasattr(table, "iloc"):
        return dd.from_delayed(futures, meta=table.iloc[:0], verify_meta=False)
    shapes = (block.shape for block in blocks)
    return da.concatenate(
        [da.from_delayed(f, shape, table.dtype) for f, shape in zip(futures, shapes, strict=True)]
    )


def pair(kind="Regressor", **parameters):
    """An estimator for the cluster, and a local one."""
    name = f"GradientBoosting{kind}"
    return (getattr(package, name)(**SETTINGS | parameters) for package in (gputree.dask, gputree))


@pytest.mark.parametrize(
    "parameters",
    [
        {"kernels": "auto"},
        {"loss": "huber", "subsample": 0.5, "max_features": 3, "categorical_features": [2]},
        {"n_iter_no_change": 1, "n_estimators": 30, "learning_rate": 1.0},
    ],
)
def test_arrays_give_the_local_model(client, parameters):
    model, local = pair(**parameters)
    weights = np.where(ROW < 400, 0, ROW % 5 / 3)  # one worker is left without a row
    local.fit(X, Y, weights)
    assert_same_model(model.fit(spread(client, X), da.from_array(Y, 333), weights), local)


def test_frames_and_labels_give_the_local_model(client):
    model, local = pair("Classifier", class_weight="balanced")
    held = {"X_val": FRAME.iloc[::9, ::-1], "y_val": LABELS[::9]}
    local.fit(FRAME, LABELS, **held)
    held["X_val"] = dd.from_pandas(held["X_val"], npartitions=2)
    table = spread(client, FRAME.assign(label=LABELS))
    model.fit(table.drop(columns="label"), table["label"], **held)
    assert_same_model(model, local)
    assert list(model.feature_names_in_) == list(FRAME.columns)


def test_partitions_of_unknown_size_and_split_columns(client):
    model, local = pair()
    rows, y, keep = da.from_array(X, (200, 3)), da.from_array(Y, 200), Y > -4
    model.fit(rows[y > -4], y[y > -4], 2.0)
    assert_same_model(model, local.fit(X[keep], Y[keep], 2.0))
    assert_same_bits(model.predict(rows[y > -4]).compute(), local.predict(X[keep]))


def test_a_shuffled_frame_stays_in_line_with_its_target(client):
    model, local = pair()
    table = pd.DataFrame(X).add_prefix("x").assign(y=Y)
    shuffled = dd.from_pandas(table, npartitions=6).shuffle("x2")
    model.fit(shuffled.drop(columns="y"), shuffled["y"])
    assert_same_model(model, local.fit(table.drop(columns="y"), Y))


def test_a_seed_is_drawn_once(client):
    model, local = pair(subsample=0.5, random_state=None)
    model.fit(spread(client, X), Y)
    assert_same_model(model, local.set_params(random_state=model.seed_).fit(X, Y))


@pytest.mark.parametrize("table", [X, FRAME], ids=["array", "frame"])
def test_answers_are_lazy_and_by_partition(client, table):
    model, local = pair("Classifier")
    rows = spread(client, table)
    model.fit(rows, LABELS), local.fit(table, LABELS)
    for method in "predict", "predict_proba", "decision_function", "out_of_range":
        lazy, expected = getattr(model, method)(rows), getattr(local, method)(table)
        assert (lazy.npartitions, lazy.shape[1:]) == (rows.npartitions, expected.shape[1:])
        np.testing.assert_array_equal(np.asarray(lazy.compute()), expected, strict=True)
        np.testing.assert_array_equal(getattr(model, method)(table), expected, strict=True)
    assert model.score(rows, LABELS, ROW) == pytest.approx(local.score(table, LABELS, ROW))
    with pytest.raises(ValueError, match=r"lacks columns|3 features"):
        model.predict(rows[:, :3] if table is X else rows.drop(columns="town"))
    with pytest.raises(TypeError, match="in memory"):
        model.staged_predict(rows)


def test_scores_files_and_pickles(client, tmp_path):
    model, local = pair()
    rows = spread(client, FRAME)
    model.fit(rows, FRAME_Y), local.fit(FRAME, FRAME_Y)
    for y, weights in (FRAME_Y, None), (FRAME_Y + 1e9, ROW // 500), (ROW * 0 + 0.1, ROW):
        expected = local.score(FRAME, y, weights) if y.std() > 1e-9 else 0
        assert model.score(rows, da.from_array(y, 700), weights) == pytest.approx(expected)
    added = rows.assign(predicted=model.predict(rows)).compute()
    assert_same_bits(added["predicted"].to_numpy(), local.predict(FRAME))
    model.save(tmp_path / "model")
    for copy in model.to_local(), gputree.load(tmp_path / "model"):
        assert type(copy) is type(local)
        assert copy.get_params() == local.get_params()
        assert_same_model(copy, local)
    copy = pickle.loads(pickle.dumps(model)).set_params(warm_start=True, n_estimators=6)
    assert_same_model(copy.fit(rows, FRAME_Y), local.set_params(n_estimators=6).fit(FRAME, FRAME_Y))


@pytest.mark.parametrize(
    ("kind", "table", "y", "more"),
    [
        ("Regressor", X, np.where(ROW == 1234, np.nan, Y), {}),
        ("Regressor", X, Y, {"sample_weight": np.where(ROW == 1234, -1, 1)}),
        ("Regressor", X, Y, {"sample_weight": ROW * 0}),
        ("Regressor", X, Y, {"X_val": X, "y_val": np.where(ROW == 77, np.inf, Y)}),
        ("Regressor", X, None, {}),
        ("Regressor", np.where(ROW < 1100, 2**60, 2**60 + 1)[:, None], Y, {}),
        ("Regressor", pd.DataFrame({"t": pd.to_datetime((ROW > 0) * 2**61 + ROW // 1100)}), Y, {}),
        ("Regressor", pd.DataFrame({"price": np.where(ROW < 400, ROW % 3 * 1.5, "1,5")}), Y, {}),
        ("Classifier", X, np.where(ROW == 1234, None, LABELS), {}),
        ("Classifier", X, np.where(ROW < 1100, LABELS, 1), {}),
    ],
)
def test_bad_input_gives_the_local_error(client, kind, table, y, more):
    model, local = pair(kind)
    with pytest.raises(ValueError) as expected:
        local.fit(table, y, **more)
    with pytest.raises(ValueError) as found:
        model.fit(spread(client, table), y, **more)
    assert sorted(str(found.value).split()[:9]) == sorted(str(expected.value).split()[:9])
    eventually(lambda: not any(client.run(is_fitting).values()))
    with pytest.raises(NotFittedError):
        model.predict(X)


def is_fitting(dask_worker):
    return bool(dask_worker.state.long_running)


def test_what_a_cluster_cannot_fit_is_refused(client):
    model, _ = pair()
    rows = da.from_array(X, 500)
    with pytest.raises(TypeError, match=r"use gputree\.GradientBoostingRegressor"):
        model.fit(X, Y)
    with pytest.raises(ValueError, match="1500 and 1499") as kept:  # its traceback holds no rows
        model.fit(rows, Y[1:])
    eventually(lambda: not leftovers(client))
    del kept
    with pytest.raises(ValueError, match="X has no rows"):
        model.fit(rows[:0], Y[:0])
    with pytest.raises(ValueError, match="must be 2D"):
        model.fit(rows[:, 0], Y)
    with pytest.raises(ZeroDivisionError):
        model.fit(rows.map_blocks(lambda block: 1 // 0, meta=rows._meta), Y)
    with pytest.raises(ValueError, match="max_bins=None"):
        model.set_params(max_bins=None).fit(rows, Y)


def test_fits_at_the_same_time(client):
    pairs, rows = [list(pair(max_depth=depth)) for depth in (2, 3, 4)], spread(client, X)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda models: models[0].fit(rows, Y), pairs))
    for model, local in pairs:
        assert_same_model(model, local.fit(X, Y))


def install_card(dask_worker):
    dask_worker.card = stack = ExitStack()
    space = stack.enter_context(as_the_card(StrictSpace()))
    space.tile_cells, space.free_bytes, stack.space = 1 << 16, lambda: 1 << 40, space
    stack.enter_context(pytest.MonkeyPatch.context()).setattr(placement, "GPU_JOB_CELLS", 0)


def remove_card(dask_worker):
    with dask_worker.card as stack:
        return stack.space.n_waits


def test_a_worker_with_a_card_uses_it_beside_others_without(client):
    model, local = pair(loss="quantile", subsample=0.8, n_estimators=2)
    chosen = workers_of(client)[-1:]
    client.run(install_card, workers=chosen)
    try:
        model.fit(spread(client, FRAME), FRAME_Y)
    finally:
        (n_waits,) = client.run(remove_card, workers=chosen).values()
    assert n_waits > 10
    assert_same_model(model, local.fit(FRAME, FRAME_Y))


@contextmanager
def after_some_rounds(monkeypatch, action):
    """Run `action` in the fitting thread, once the client has seen a few rounds."""

    def interfering(self, stream=supervision.Supervisor._stream):
        for i, entry in enumerate(stream(self)):
            if i == 4:
                action(self)
            yield entry

    with monkeypatch.context() as patch:
        patch.setattr(supervision.Supervisor, "_stream", interfering)
        yield


def assert_resumes(client, model, local):
    model.set_params(warm_start=True, n_estimators=model.n_estimators_ + 2)
    model.fit(spread(client, X), Y)
    assert_same_model(model, local.set_params(n_estimators=model.n_estimators).fit(X, Y))


def test_ctrl_c_stops_the_workers(client, monkeypatch):
    model, local = pair(n_estimators=ENDLESS, warm_start=True)
    interrupt = after_some_rounds(monkeypatch, Mock(side_effect=KeyboardInterrupt))
    with interrupt, pytest.raises(KeyboardInterrupt):
        model.fit(spread(client, X), Y)
    assert_resumes(client, model, local)


def test_workers_stop_when_the_client_is_gone(client):
    other, (model, _) = Client(client.cluster, set_as_default=False), pair(n_estimators=ENDLESS)

    def fit():
        with other.as_current(), pytest.raises(Exception):  # noqa: B017
            model.fit(spread(other, X), Y)

    (thread := threading.Thread(target=fit, daemon=True)).start()
    eventually(lambda: any(client.run(lambda: any(d.log for d in member.DESKS.values())).values()))
    other.close()
    thread.join()


def freeze_until(path, dask_worker):
    def block():
        while not path.exists():
            time.sleep(0.05)

    dask_worker.loop.call_later(0.1, block)


def test_a_frozen_worker_is_given_up(client, monkeypatch, tmp_path):
    model, _ = pair(n_estimators=ENDLESS)
    address = workers_of(client)[1]

    def freeze(supervisor):
        monkeypatch.setattr(watching, "SILENCE_SECONDS", 3.0)
        client.run(freeze_until, tmp_path / "thaw", workers=[address])

    try:
        with after_some_rounds(monkeypatch, freeze), pytest.raises(RuntimeError) as error:
            model.fit(spread(client, X), Y)
    finally:
        (tmp_path / "thaw").touch()
    assert error.match("was silent for 3 seconds")
    assert model.n_estimators_ >= 4


@pytest.mark.parametrize("rank", [0, 1])
def test_a_killed_worker_ends_the_fit_and_rounds_are_kept(client, monkeypatch, rank):
    model, local = pair(n_estimators=ENDLESS, subsample=0.5)
    pids, killed = client.run(os.getpid), []

    def kill(supervisor):
        killed.append(supervisor.addresses[rank])
        os.kill(pids[killed[0]], getattr(signal, "SIGKILL", signal.SIGTERM))

    with after_some_rounds(monkeypatch, kill), pytest.raises(RuntimeError) as error:
        model.fit(spread(client, X), Y)
    assert error.match(f"{killed[0]} died.* keeps its {model.n_estimators_} finished rounds")
    assert model.n_estimators_ >= 4
    assert_resumes(client, model, local)


def test_workers_that_are_threads():
    model, local = pair()
    with cluster_of(2, processes=False, protocol="tcp://") as client:
        rows = spread(client, X).persist()
        wait(rows)
        assert_same_model(model.fit(rows, dask.array.from_array(Y)), local.fit(X, Y))
