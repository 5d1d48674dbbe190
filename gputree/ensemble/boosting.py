"""The rounds of gradient boosting, and when they stop."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import Array, Space
from gputree.ensemble.crew import Crew
from gputree.ensemble.losses import Loss
from gputree.ensemble.steps import Stepper
from gputree.grow.weighted import WeightedRows
from gputree.kernels import Kernels
from gputree.model.prediction import ForestPredictor
from gputree.model.tree import Tree
from gputree.rules import draw_below, int64, keyed_hash

FEATURE_STREAM, ROW_STREAM, VALIDATION_STREAM = range(3)


class Part(NamedTuple):
    """Training or validation rows, with their current scores."""

    X: Array
    loss: Loss
    scores: list[Array]


class Round(NamedTuple):
    trees: list[Tree]  # one per output
    train_loss: float
    validation_loss: float  # NaN without validation rows


def start_scores(
    kernels: Kernels, X: Array, rows: Array, baseline: list[float], trees: list[Tree], unit: float
) -> list[Array]:
    """The scores of the `rows` of X under the rounds so far, in multiples of `unit`."""
    space, n_outputs = kernels.space, len(baseline)
    if not trees:
        return [space.full(rows.shape[0], score / unit, space.xp.float64) for score in baseline]
    table = baseline_table(space, np.array(baseline), X.shape[0])
    predictor_of(trees, n_outputs).add(kernels, X, table, rows=rows)
    return [space.take(table[:, output], rows) / unit for output in range(n_outputs)]


def baseline_table(space: Space, baseline: np.ndarray, n_rows: int) -> Array:
    table = space.empty((n_rows, len(baseline)), space.xp.float64)
    table[...] = space.from_host(baseline)
    return table


def predictor_of(trees: list[Tree], n_outputs: int) -> ForestPredictor:
    return ForestPredictor(trees, [i % n_outputs for i in range(len(trees))])


def boost(
    stepper: Stepper, train: Part, validation: Part | None, numbers: range, unit: float
) -> Iterator[Round]:
    """Run the rounds of these `numbers`. Scores count in `unit`s, and the trees yielded in 1s."""
    data, settings = stepper.data, stepper.settings
    kernels, n_outputs = data.kernels, len(train.scores)
    crew = Crew(stepper, n_outputs)
    train.loss.evaluate(train.scores)
    for number in numbers:
        sample, others = _draw_rows(
            data, settings.subsample, _key(settings.seed, ROW_STREAM, number)
        )
        first, trees = number * n_outputs, []
        keys = [_key(settings.seed, FEATURE_STREAM, first + i) for i in range(n_outputs)]
        for output, tree in enumerate(crew.step(train.loss, train.scores, sample, keys)):
            predictor = ForestPredictor([tree], [0])
            for part, rows in (train, others), (validation, None):
                if part is not None and (part is validation or rows is not None):
                    predictor.add(kernels, part.X, part.scores[output][:, None], rows=rows)
            nodes = tree.nodes._replace(value=tree.nodes.value * unit)
            trees.append(replace(tree, nodes=nodes, gain_unit=tree.gain_unit * unit))
        held_out = math.nan if validation is None else validation.loss.evaluate(validation.scores)
        yield Round(trees, train.loss.evaluate(train.scores), held_out)


def _key(seed: int, stream: int, index: int) -> int:
    return keyed_hash(keyed_hash(keyed_hash(0, seed >> 16) ^ (seed & 0xFFFF), stream), index)


def _is_drawn(row: Any, key: Any, bound: Any) -> Any:
    return keyed_hash(key, int64(row)) < bound


def _draw_rows(data: WeightedRows, share: float, key: int) -> tuple[Array, Array | None]:
    """Each row with probability `share`, and the others. A draw of no rows takes them all."""
    if share == 1:
        return data.all, None
    space, xp = data.space, data.space.xp
    drawn = data.apply(
        _is_drawn, space.empty(data.n_rows, xp.bool), data.numbers, key, int(share * 2**32)
    )
    n_drawn = int(space.to_host(xp.count_nonzero(drawn)))
    if data.team.sum(n_drawn) in (0, data.n_team_rows):
        return data.all, None
    rows, moved = xp.asarray(data.all, copy=True), space.empty(data.n_rows, xp.int32)
    data.kernels.partition_rows(rows, data.root, space.full(1, n_drawn, xp.int32), drawn, moved)
    return rows[:n_drawn], rows[n_drawn:]


def validation_rows(n_rows: int, share: float, seed: int, span: range) -> np.ndarray:
    """One row at random from each of ``share * n_rows`` equal runs, so sorted data is fine too.

    Returns those in `span`, counted from its start.
    """
    n_held = min(math.ceil(share * n_rows), n_rows - 1)
    if n_held == 0:
        raise ValueError("Early stopping needs 2 rows or more; got 1 sample. Or pass X_val.")
    run = np.arange(span.start * n_held // n_rows, -(-span.stop * n_held // n_rows))
    first, last = run * n_rows // n_held, (run + 1) * n_rows // n_held
    held = first + draw_below(_key(seed, VALIDATION_STREAM, 0), run, last - first)
    return held[(held >= span.start) & (held < span.stop)] - span.start


def best_round(losses: list[float], tol: float) -> int:
    """The index of the last loss that beat the best before it by the share `tol`."""
    best = 0
    for index, loss in enumerate(losses):
        if loss < losses[best] * (1 - tol):
            best = index
    return best
