"""The benchmarks' structure and arguments. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.tree_real import partings
from gputree import DecisionTreeRegressor
from gputree.arrays import HostSpace
from gputree.cli import main
from gputree.cli.bench import options, timing
from gputree.cli.bench.contenders import Boosting, Contender, ours, sklearn_tree
from gputree.cli.bench.data import Dataset, friedman
from gputree.cli.bench.measure import count_steps, fingerprint, line_up, measure
from gputree.cli.bench.output import format_results
from gputree.cli.bench.suites import SUITES, Job
from gputree.kernels import cuda

TREE = "DecisionTreeRegressor"
TINY = ["bench", "--quick", "--rows", "300", "--features", "3", "--depth", "2"]
JOB = Job(rows=300, features=3, depth=2, trees=2, threads=1, repeats=2, patience=1e9)


@pytest.fixture(autouse=True)
def short_samples(monkeypatch):
    monkeypatch.setattr(timing, "SAMPLE_SECONDS", 1e-9)
    monkeypatch.setattr(timing, "PAUSE_SECONDS", 0)


def test_command_reports_every_estimator(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cuda, "survey", lambda: cuda.Survey([], ["No driver."]))
    file, plot = tmp_path / "times.json", tmp_path / "times.svg"
    assert main([*TINY, "--only", ".", "--json", str(file), "--plot", str(plot)]) == 0
    printed, document = capsys.readouterr(), json.loads(file.read_text())
    assert "No usable GPU, so only the CPU rows run. No driver." in printed.out
    assert "%|" not in printed.err  # no progress bar in a pipe
    assert [document["job"][key] for key in ("rows", "features", "depth")] == [300, 3, 2]
    assert "numba" in document["machine"]["versions"]
    for estimator in SUITES:
        portable, fused, *peers = (r for r in document["results"] if r["estimator"] == estimator)
        assert (portable["contender"], fused["contender"]) == ("gputree portable", "gputree fused")
        assert portable["fit"]["speed_up"] == 1
        assert portable["compile_seconds"] is None and fused["compile_seconds"] >= 0
        assert fused["identical"]
        assert "scikit-learn" in [peer["contender"] for peer in peers]
        assert all(peer["identical"] is None for peer in peers)
        assert all(abs(peer["score"] - fused["score"]) < 0.2 for peer in peers)
        assert estimator in printed.out and estimator in plot.read_text()
    for result in document["results"]:
        assert result["fit"]["seconds"] == np.median(result["fit"]["samples"])
        assert result["predict"]["rows_per_second"] == 300 / result["predict"]["seconds"]


def test_filter_and_unlimited_depth(tmp_path, capsys):
    file = tmp_path / "times.json"
    assert main([*TINY, "--depth", "none", "--only", f"{TREE} scikit", "--json", str(file)]) == 0
    (result,) = json.loads(file.read_text())["results"]
    assert result["parameters"]["max_depth"] is None
    assert main([*TINY, "--only", "nothing at all"]) == 1
    assert "no row matches" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "value", "reason"),
    [
        ("--rows", "0", "positive whole number"),
        ("--rows", "1.5", "positive whole number"),
        ("--rows", "5", "too few"),
        ("--rows", "3000M", "too large"),
        ("--features", "-1", "positive whole number"),
        ("--depth", "0", "'none'"),
        ("--only", "(", "regular expression"),
        ("--json", ".", "is a folder"),
        ("--json", "absent/times.json", "does not exist"),
        ("--plot", "times.txt", ".png"),
    ],
)
def test_bad_arguments_are_refused_before_any_work(option, value, reason, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["bench", option, value])
    printed = capsys.readouterr()
    assert stop.value.code == 2 and not printed.out
    assert f"argument {option}" in printed.err and reason in printed.err


def test_counts_as_people_write_them():
    assert [options.count(text) for text in ("7", "200k", "2M", "1,000")] == [7, 2e5, 2e6, 1000]


def test_race_takes_turns_and_rests_the_slow():
    order = []
    calls = [lambda: order.append("a"), lambda: order.append("b")]
    timing.race(calls, repeats=3, patience=1e9)
    assert "".join(order) == "ababab"
    assert [len(timer.samples) for timer in timing.race(calls, repeats=3, patience=0)] == [1, 1]


class Card(HostSpace):
    """Host memory under a card's name, which logs what is asked of it."""

    def __init__(self):
        super().__init__()
        self.name, self.log = "cuda:0", []

    def from_host(self, array):
        self.log.append("upload")
        return array

    def synchronize(self):
        self.log.append("wait")


def test_portable_code_on_both_devices_comes_first():
    labels = [contender.label for contender in line_up(TREE, JOB, [Card()])]
    assert labels[:2] == ["gputree portable, cpu", "gputree portable, cuda:0"]
    assert {"gputree fused, cuda:0", "XGBoost hist, cuda:0", "cuML, cuda:0"} < set(labels)


def test_a_card_gets_its_data_first_and_is_waited_for_after_every_call():
    card, on_cpu, steps = Card(), line_up(TREE, JOB, [])[0], []
    contenders = [on_cpu, replace(on_cpu, space=card)]
    outcome = measure(TREE, contenders, JOB, steps.append)
    after_upload = card.log[len(card.log) - card.log[::-1].index("upload") :]
    # The upload; a fit and a prediction to warm up and for each repeat; the held-out rows.
    assert after_upload == ["wait"] * (1 + 2 * (1 + JOB.repeats) + 1)
    assert [result.upload_seconds is None for result in outcome.results] == [True, False]
    assert len(steps) == count_steps(contenders, JOB)
    assert "gputree portable on cuda:0 fits at" in format_results(TREE, outcome)


def test_a_different_model_is_not_identical():
    outcome = measure(TREE, [ours(TREE, max_depth=depth) for depth in (2, 2, 3)], JOB, len)
    assert [result.identical for result in outcome.results] == [True, True, False]
    assert " NO" in format_results(TREE, outcome)


def test_fingerprint_sees_trees_that_predict_alike():
    X, y = np.array([[0.0], [1.0]]), np.array([0.0, 1.0])
    one, other = (DecisionTreeRegressor().fit(X * scale, y) for scale in (1, 2))
    assert fingerprint(one, y) != fingerprint(other, y)


def test_absent_and_failing_contenders_leave_the_others():
    absent, broken = Contender("absent", "no_such_peer.Tree", {}), sklearn_tree(-1)
    outcome = measure(TREE, [absent, broken, ours(TREE)], JOB, len)
    assert [result.contender for result in outcome.results] == ["gputree"]
    assert outcome.left_out["absent, cpu"] == "not installed"
    assert "max_depth" in outcome.left_out["scikit-learn, cpu"]
    assert not outcome.we_failed
    assert measure(TREE, [ours(TREE, max_depth=-1)], JOB, len).we_failed


def test_peers_get_equal_settings():
    job = Boosting(depth=7, threads=3, rounds=5, min_leaf_rows=20)
    xgboost, lightgbm = job.xgboost().parameters, job.lightgbm().parameters
    for key in ("max_depth", "max_bin", "n_estimators", "reg_lambda", "n_jobs", "learning_rate"):
        assert xgboost[key] == lightgbm[key]
    assert lightgbm["num_leaves"] == 128
    assert xgboost["min_child_weight"] == lightgbm["min_child_samples"] == 20


def test_loss_takes_either_form_of_two_probabilities():
    data = friedman(100, 5, n_classes=2)
    second = np.where(data.y_test == 1, 0.8, 0.2)
    for predicted in (second, np.column_stack([1 - second, second])):
        assert data.loss(predicted) == pytest.approx(-np.log(0.8))
        assert data.score(predicted) == 1


def test_partings_tell_ties_from_worse_splits():
    y = np.array([0.0, 1.0, 1.0, 0.0, 5.0, 5.0])
    X = np.arange(6.0)[:, None]
    best, held_back = (
        DecisionTreeRegressor(max_depth=1, min_samples_leaf=n).fit(X, y).tree_ for n in (1, 3)
    )
    data = Dataset(X, y, X, y)
    assert partings(best, best, data) == (0, 0, 0)
    assert partings(best, held_back, data) == (0, 1, 0)
    assert partings(held_back, best, data) == (0, 0, 1)
    X = np.arange(4.0)[:, None]
    first, last = (
        DecisionTreeRegressor(max_depth=1).fit(X, y).tree_ for y in ([1, 0, 0, 0], [0, 0, 0, 1])
    )
    y = np.array([1.0, 0.0, 0.0, 1.0])
    assert partings(first, last, Dataset(X, y, X, y)) == (1, 0, 0)


@pytest.mark.parametrize(
    ("script", "only", "n_rows"),
    [
        ("tree_fit", "200k x 10, unlimited", 2),
        ("tree_cases", "^nan, 2M x 10, depth|predict 1 x 20, depth", 2),
        ("forests", "predict one row, reg", 1),
        ("tree_real", "50k x 2, depth|loss.*depth 3", 2),
    ],
)
def test_scripts_print_judged_rows(script, only, n_rows, tmp_path):
    rng = np.random.default_rng(0)
    columns = {"size": rng.random(900), "kind": rng.choice(["a", "b", None], 900)}
    pd.DataFrame(columns | {"price": rng.random(900)}).to_parquet(tmp_path / "toy.parquet")
    index = {"toy": {"target": "price", "task": "regression"}}
    (tmp_path / "index.json").write_text(json.dumps(index))
    command = [sys.executable, "-m", f"bench.{script}", "--only", only, "--data", str(tmp_path)]
    printed = subprocess.check_output(
        [*command, "--scale", "0.001", "--repeats", "1"], cwd=Path(__file__).parents[1], text=True
    )
    judged = [line for line in printed.splitlines() if "| met |" in line or "**missed**" in line]
    assert len(judged) == n_rows
    assert "no result counts" in printed and "scikit-learn 1." in printed
