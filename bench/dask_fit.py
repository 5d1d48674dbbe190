"""Boost on a local Dask cluster, beside xgboost.dask, lightgbm.dask and our own threads.

Each worker has one thread, and --threads is their number. The rows are on the workers beforehand.
LightGBM listens on all interfaces while it fits, and has no option against that. On Linux, keep it
on the loopback with: unshare -rn sh -c 'ip link set lo up; python -m bench.dask_fit'
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pkgutil import resolve_name
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from bench.sheet import TIMES_AND_LOSS, WARM_UP_ROWS, Entry, Sheet, fastest, shape
from gputree.cli.bench.contenders import Contender, matched_boosting
from gputree.cli.bench.data import Dataset, friedman
from gputree.dask import GradientBoostingRegressor
from gputree.dask.comms import WorkerTeam

N_ROWS, N_FEATURES, DEPTH, ROUNDS = 5_000_000, 28, 8, 100
HOST = "127.0.0.1"
REMARK = "Workers have one thread each, and hold the rows beforehand. Binning is included."


@contextmanager
def cluster_of(n_workers: int) -> Iterator[Client]:
    scheduler = {"dashboard": False, "dashboard_address": f"{HOST}:0"}
    options = {"host": HOST, "scheduler_kwargs": scheduler, "memory_limit": 0, "silence_logs": 40}
    with (
        LocalCluster(n_workers=n_workers, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def spread(client: Client, data: Dataset) -> Dataset:
    """Equal shares of the training rows, one on each worker."""
    workers = sorted(client.nthreads())
    bounds = np.linspace(0, len(data.y), len(workers) + 1).astype(int)

    def send(array: np.ndarray) -> da.Array:
        blocks = []
        for worker, (first, last) in zip(workers, pairwise(bounds), strict=True):
            held = client.scatter(array[first:last], workers=[worker], hash=False, direct=True)
            blocks.append(da.from_delayed(held, array[first:last].shape, array.dtype))
        return da.concatenate(blocks).persist()

    return replace(data, X=send(data.X), y=send(data.y))


def on_dask(contender: Contender, name: str, estimator: str) -> Contender:
    return replace(contender, name=name, path=f"{name}.{estimator}")


def line_up() -> list[Contender]:
    boosting = matched_boosting(DEPTH, 1, ROUNDS)
    return [
        on_dask(boosting.gputree(), "gputree.dask", "GradientBoostingRegressor"),
        on_dask(boosting.xgboost(), "xgboost.dask", "DaskXGBRegressor"),
        on_dask(boosting.lightgbm(), "lightgbm.dask", "DaskLGBMRegressor"),
    ]


def fit(contender: Contender, data: Dataset, **changes: Any) -> Any:
    parameters = {**contender.parameters, **changes}
    if contender.package == "xgboost":
        parameters["coll_cfg"] = resolve_name("xgboost.collective.Config")(tracker_host_ip=HOST)
    return resolve_name(contender.path)(**parameters).fit(data.X, data.y)


def times(sheet: Sheet) -> None:
    sheet.table("Boosting on Dask: fit", TIMES_AND_LOSS, REMARK)
    job = f"{shape(N_ROWS, N_FEATURES, DEPTH)}, {ROUNDS} rounds, {sheet.threads} workers"
    if not sheet.wants(job):
        return
    data = friedman(sheet.rows(N_ROWS), N_FEATURES)
    local = matched_boosting(DEPTH, sheet.threads, ROUNDS).gputree()
    local, contenders = local.renamed(f"gputree, {sheet.threads} threads"), sheet.usable(line_up())
    fit(local, data.head(WARM_UP_ROWS), n_estimators=2)
    with cluster_of(sheet.threads) as client:
        few, rows = spread(client, data.head(WARM_UP_ROWS)), spread(client, data)
        for contender in contenders:
            fit(contender, few, n_estimators=2)
        calls = [partial(fit, contender, rows) for contender in contenders]
        timers = sheet.race([*calls, partial(fit, local, data)])
        entries = {
            c.name: Entry(c.name, timer, data.loss(c.predict_held_out(timer.result, data)))
            for c, timer in zip([*contenders, local], timers, strict=True)
        }
        mine, threads = entries.pop("gputree.dask"), entries.pop(local.name)
        rival = fastest(entries, *entries)
        for entry in entries.values():
            sheet.compare(job, mine, entry, 2 if entry is rival else None)
        sheet.compare(job, mine, threads, 1 / 1.5)


def start_counting(dask_worker: Any) -> None:
    """Note the bytes that this worker sends in each exchange, and the seconds that it takes."""
    send, exchange = WorkerTeam._send, WorkerTeam.exchange
    sizes, seconds = dask_worker.traffic = [], []

    async def counted(team: WorkerTeam, messages: list[Any]) -> None:
        sizes.append(await send(team, messages))

    def timed(team: WorkerTeam, messages: list[Any]) -> list[Any]:
        start, received = time.perf_counter(), exchange(team, messages)
        seconds.append(time.perf_counter() - start)
        return received

    WorkerTeam._send, WorkerTeam.exchange = counted, timed


def count(client: Client, data: Dataset, **parameters: Any) -> np.ndarray:
    """The exchanges of one fit, and the bytes sent by the worker that sent the most."""
    client.run(lambda dask_worker: dask_worker.traffic[0].clear())
    GradientBoostingRegressor(device="cpu", verbose=0, **parameters).fit(data.X, data.y)
    sizes = max(client.run(lambda dask_worker: dask_worker.traffic[0]).values(), key=sum)
    return np.array([len(sizes), sum(sizes)])


def traffic(sheet: Sheet) -> None:
    data = friedman(sheet.rows(200_000), N_FEATURES)
    for n_workers in 2, 4:
        if not sheet.wants(f"traffic, {n_workers} workers"):
            continue
        title = f"Boosting on Dask: traffic with {n_workers} workers, 200k x {N_FEATURES}"
        sheet.table(title, ("Step", "Round trips", "Bytes sent per worker"))
        with cluster_of(n_workers) as client:
            client.run(start_counting)
            fitted = partial(count, client, spread(client, data))
            one = [fitted(n_estimators=1, max_depth=depth) for depth in range(1, DEPTH + 1)]
            steps = {f"level {i + 1}": b - a for i, (a, b) in enumerate(pairwise(one))}
            for loss in "squared_error", "quantile", "huber":
                first, both = (fitted(n_estimators=n, max_depth=DEPTH, loss=loss) for n in (1, 2))
                steps[f"a whole round, {loss}"] = both - first
            steps["before the first round"] = one[-1] - steps["a whole round, squared_error"]
            for step, (trips, size) in steps.items():
                sheet.row(step, str(trips), f"{size:,}")
            seconds = min(client.run(lambda dask_worker: dask_worker.traffic[1]).values())
            sheet.note(f"Median exchange, {n_workers} workers: {np.median(seconds) * 1e3:.2f} ms.")


if __name__ == "__main__":
    Sheet.main(__doc__, times, traffic)
