"""Columns of any kind as one float matrix: learn each column's coding, then apply it."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.inputs import levels, numbers, resident, times
from gputree.inputs.accidents import refuse_accidents
from gputree.inputs.cells import Categories, Column, Numbers, Times, from_cells
from gputree.inputs.schema import LEVEL_KINDS, TIME_KINDS, Coding

KIND_WORDS = {
    "number": "numbers",
    "text": "text",
    "nominal": "categories",
    "ordered": "categories",
    "datetime": "dates without a time zone",
    "instant": "dates with a time zone",
    "duration": "durations",
    "time": "times of day",
}


class Choice(NamedTuple):
    """What ``categorical_features`` asks for."""

    named: frozenset[int]  # features to split into sets, whatever they hold
    from_dtype: bool = False  # whether a category dtype makes levels even of numbers
    allows_text: bool = True


def column_name(key: str | int) -> str:
    return f"Column {key!r} of X"


def learn(
    space: Space, column: Column, feature: int, key: str | int, choice: Choice
) -> tuple[Column, Coding | None]:
    """A column's coding, and the column in the form that it codes. `key` is its name or place."""
    name, is_named = column_name(key), feature in choice.named
    if is_named:
        column = levels.as_categories(space, column)
    elif isinstance(column, Categories) and column.declared == "nominal" and not choice.from_dtype:
        column = _undeclared(space, column, name)
    if isinstance(column, Numbers):
        return column, None
    if _is_empty(space, column):
        return column, Coding(feature, "empty")
    if isinstance(column, Times):
        return column, Coding(feature, column.kind, origin=times.choose_origin(space, column))
    if column.declared == "ordered" and not is_named:
        return column, Coding(feature, "ordered", levels.choose_levels(column.cells, True, name))
    if not (is_named or choice.allows_text):
        raise ValueError(
            f"{name} must hold numbers, because categorical_features is None. Leave that parameter "
            "at 'from_dtype', or encode the column as numbers."
        )
    counts = levels.count_levels(space, column)
    cells = list(compress(column.cells, counts))
    if column.declared is None and not is_named:
        refuse_accidents(cells, counts[counts > 0], name, key)
    labels = levels.choose_levels(cells, False, name)
    return column, Coding(feature, "nominal" if labels else "empty", labels)


def encode(
    space: Space,
    column: Column,
    coding: Coding | None,
    name: str,
    *,
    is_training: bool,
    unseen: float = np.nan,
) -> Array:
    """(rows,) of a dtype that float64 holds, NaN where missing. A new level becomes `unseen`."""
    kind = "number" if coding is None else coding.kind
    if kind == "number" and isinstance(column, Numbers):
        return _encode_numbers(space, column, name, is_training)
    if coding and isinstance(column, Times) and column.kind == kind:
        values = times.to_seconds(space, column, coding.origin)
        if is_training:
            times.refuse_merges(space, column, values, name)
        return values
    if coding and kind not in TIME_KINDS:
        return _encode_levels(space, levels.as_categories(space, column), coding, name, unseen)
    if _is_empty(space, column):
        rows = column.missing if isinstance(column, Times) else column[0]
        return space.full(rows.shape[0], np.nan, space.xp.float32)
    raise _changed_kind(name, kind, _kind_of(column))


def stack(space: Space, columns: Sequence[Array]) -> Array:
    """(rows, features), each column contiguous; float32 if that holds every column."""
    xp = space.xp
    is_single = all(xp.result_type(c.dtype, xp.float32) == xp.float32 for c in columns)
    table = space.empty(
        (len(columns), columns[0].shape[0]), xp.float32 if is_single else xp.float64
    )
    for i, column in enumerate(columns):
        table[i, :] = column if space is HOST else space.cast(column, table.dtype)
    return table.T


def _encode_numbers(space: Space, column: Numbers, name: str, is_training: bool) -> Array:
    values, missing = column
    if space is not HOST:
        floats = resident.to_column(space, values, name, is_training)
    else:
        floats = numbers.to_floats(values, numbers.float_type(values.dtype), name)
        if is_training:
            numbers.refuse_merges(values, floats, name)
    return floats if missing is None else space.xp.where(missing, np.nan, floats)


def _encode_levels(
    space: Space, column: Categories, coding: Coding, name: str, unseen: float
) -> Array:
    labels, positions = levels.labels_of(column.cells), coding.positions
    if coding.kind in LEVEL_KINDS and not any(label in positions for label in labels):
        fitted, given = (
            {"text" if type(label) is str else "number" for label in side if label is not None}
            for side in (coding.levels, labels)
        )
        if given and not given & fitted and not _is_empty(space, column):
            raise _changed_kind(name, *fitted, *given)
    values = [np.nan if label is None else positions.get(label, unseen) for label in labels]
    return levels.look_up(space, column.codes, values, np.float32)


def _undeclared(space: Space, column: Categories, name: str) -> Column:
    """A category of numbers as those numbers. Any other is left as it is."""
    values = from_cells(column.cells, name)
    if not isinstance(values, Numbers):
        return column
    floats = _encode_numbers(HOST, values, name, is_training=True)
    return Numbers(levels.look_up(space, column.codes, floats, np.float64))


def _is_empty(space: Space, column: Column) -> bool:
    if isinstance(column, Numbers):
        missing = space.xp.isnan(_encode_numbers(space, column, "X", is_training=False))
    else:
        missing = column.missing if isinstance(column, Times) else column.codes < 0
    return bool(space.to_host(space.xp.all(missing)))


def _kind_of(column: Column) -> Any:
    if isinstance(column, Categories):
        return column.declared or "text"
    return column.kind if isinstance(column, Times) else "number"


def _changed_kind(name: str, fitted: str, given: str) -> ValueError:
    return ValueError(
        f"{name} holds {KIND_WORDS[given]}, but the model was fitted on {KIND_WORDS[fitted]} "
        "there. Convert the column as it was for fit."
    )
