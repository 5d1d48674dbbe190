"""Teams of threads, which run the members' code without a cluster, and tables to fit."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import pairwise
from threading import Barrier, BrokenBarrierError

import numpy as np
import pandas as pd

from gputree.estimators.boosting_fit import collect_rounds
from gputree.team import Team
from tests.equality import assert_same_bits, assert_same_trees


class ThreadTeam(Team):
    def __init__(self, rank, board, barrier):
        self.rank, self.size, self.board, self.barrier = rank, len(board), board, barrier

    def exchange(self, messages):
        self.board[self.rank] = messages
        self.barrier.wait()
        received = [sent[self.rank] for sent in self.board]
        self.barrier.wait()
        return received


def in_team(size, work):
    """Each member's ``work(team)``."""
    board, barrier = [None] * size, Barrier(size, timeout=300)

    def run(rank):
        try:
            return work(ThreadTeam(rank, board, barrier))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(size) as pool:
        members = [pool.submit(run, rank) for rank in range(size)]
    members.sort(key=lambda member: isinstance(member.exception(), BrokenBarrierError))
    return [member.result() for member in members]


def rows_of(table, rows):
    return table if table is None else getattr(table, "iloc", table)[rows]


def fit_in_team(model, size, cuts, X, y, weights=None, validation=(None, None, None), alter=None):
    """Each member's model. The blocks between the `cuts` are dealt out in turn.

    The last member has all of the `validation` rows. `alter` changes a member's X.
    """
    blocks = [np.arange(*ends) for ends in pairwise([0, *cuts, len(y)])]

    def work(team):
        own, member = blocks[team.rank :: size], copy(model)
        firsts = np.cumsum([0, *map(len, own)])[:-1].tolist()
        team.blocks = list(zip(range(team.rank, len(blocks), size), firsts, strict=True))
        held = [rows_of(part, slice(None if team.rank == size - 1 else 0)) for part in validation]

        def train(training):
            started = member._start(training, *held)
            return collect_rounds(training.parameters, *started)[0] | training.attributes()

        own_X, *others = (rows_of(part, np.concatenate(own)) for part in (X, y, weights))
        own_X = alter(team.rank, own_X) if alter else own_X
        member._set_fitted(member._with_training(train, own_X, *others, team))
        return member

    return in_team(size, work)


def assert_same_model(actual, expected):
    assert actual.schema_ == expected.schema_
    assert_same_trees(actual, expected)
    for name in "baseline_", "train_score_", "validation_score_", "feature_range_", "seed_":
        assert_same_bits(getattr(actual, name), getattr(expected, name), name)
    np.testing.assert_array_equal(*(getattr(m, "classes_", []) for m in (actual, expected)))


def numbers(n_rows=1500):
    """Rows sorted by their first feature, so that blocks differ and many nodes miss a member."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    X[:, 0].sort()
    X[:, 1] = np.where(rng.random(n_rows) < 0.4, 0, X[:, 1])
    X[:, 2] = rng.integers(0, 7, n_rows)
    y = 3 * X[:, 0] + np.sin(X[:, 2]) * X[:, 1] + rng.normal(size=n_rows) / 4
    X[rng.random(n_rows) < 0.1, 3] = np.nan
    return X, y


def frame(n_rows=1500):
    """Some levels, and all values of some columns, occur only in the first or the last rows."""
    X, y = numbers(n_rows)
    rng, row = np.random.default_rng(1), np.arange(n_rows)
    town = rng.integers(0, 6, n_rows) + row // (n_rows // 4)
    size = pd.CategoricalDtype(["small", "middle", "large", "huge"], ordered=True)
    table = pd.DataFrame(
        {
            "x": X[:, 0],
            "count": X[:, 2].astype(int),
            "town": [f"town {chr(122 - each)}" for each in town],
            "kind": pd.Categorical(np.where(row < 100, "rare", rng.choice(["a", "b"], n_rows))),
            "size": pd.Categorical.from_codes(rng.integers(-1, 3, n_rows), dtype=size),
            "late": np.where(row > n_rows - 200, rng.choice(["yes", "no"], n_rows), None),
            "early": np.where(row < 200, X[:, 1], np.nan),
            "blank": np.nan,
            "when": pd.Timestamp("2020-01-01") + pd.to_timedelta(row * 10**11 + (row == 5)),
        }
    )
    return table, y + 4 * np.sin(town * 2.0) + 3 * (table["late"] == "yes").to_numpy()
