"""Columns of any kind as one float matrix: learn each column's coding, then apply it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.inputs import levels, numbers, resident, times
from gputree.inputs.accidents import refuse_accidents
from gputree.inputs.cells import Categories, Column, Numbers, Times, from_cells
from gputree.inputs.pooling import kind_of, pooled
from gputree.inputs.schema import LEVEL_KINDS, NUMBER_KINDS, Coding, Label, Schema
from gputree.team import Team

KIND_WORDS = {
    "number": "numbers",
    "boolean": "booleans",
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
    space: Space, column: Column, feature: int, key: str | int, choice: Choice, team: Team
) -> tuple[Column, Coding | None]:
    """A column's coding, and the column in the form that it codes. `key` is its name or place."""
    name, is_named = column_name(key), feature in choice.named
    if is_named:
        column = levels.as_categories(space, column)
    elif isinstance(column, Categories) and column.declared == "nominal" and not choice.from_dtype:
        column = as_numbers(space, column, name, is_training=True)
    column = pooled(space, column, name, team, _is_empty)
    if isinstance(column, Numbers):
        is_boolean = all(team.gather(_holds_only_booleans(space, column)))
        return column, Coding(feature, "boolean") if is_boolean else None
    if all(team.gather(_is_empty(space, column))):
        return column, Coding(feature, "empty")
    if isinstance(column, Times):
        return column, Coding(feature, column.kind, origin=times.choose_origin(space, column, team))
    if column.declared == "ordered" and not is_named:
        return column, Coding(feature, "ordered", levels.choose_levels(column.cells, True, name))
    if not (is_named or choice.allows_text):
        raise ValueError(
            f"{name} must hold numbers, because categorical_features is None. Leave that parameter "
            "at 'from_dtype', or encode the column as numbers."
        )
    counts = team.sum(levels.count_levels(space, column))
    cells = list(compress(column.cells, counts))
    if column.declared is None and not is_named:
        refuse_accidents(cells, counts[counts > 0], name, key)
    labels = levels.choose_levels(cells, False, name)
    return column, Coding(feature, "nominal" if labels else "empty", labels)


def learn_more(
    space: Space, column: Column, known: Coding | None, key: str | int, choice: Choice, team: Team
) -> tuple[Column, Coding | None]:
    """`learn` for a fit that goes on. Known levels keep their numbers, and new ones follow."""
    if known and known.kind == "empty" and not all(team.gather(_is_empty(space, column))):
        return learn(space, column, known.feature, key, choice, team)
    if known is None or known.kind not in LEVEL_KINDS:
        return column, known
    name = column_name(key)
    _encode_levels(space, column, known, name, np.nan)  # refuses a change of kind
    column, found = learn(space, column, 0, key, Choice(frozenset([0])), team)
    assert found is not None
    new = [label for label in found.levels if label not in known.positions]
    if new and known.kind == "ordered":
        raise ValueError(
            f"warm_start cannot go on: {name} has the new level {new[0]!r}, which has no place in "
            "the order that was fitted. Declare all levels before the first fit."
        )
    return column, replace(known, levels=levels.choose_levels([*known.levels, *new], True, name))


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
    if kind in ("number", *NUMBER_KINDS) and isinstance(column, Numbers):
        return _encode_numbers(space, column, name, is_training)
    if coding and isinstance(column, Times) and column.kind == kind:
        values = times.to_seconds(space, column, coding.origin)
        if is_training:
            times.refuse_merges(space, column, values, name)
        return values
    if coding and kind in LEVEL_KINDS:
        return _encode_levels(space, column, coding, name, unseen)
    missing = _missing(space, column)
    if kind != "empty" and not space.to_host(space.xp.all(missing)):
        raise _changed_kind(name, kind, kind_of(column))
    return space.xp.where(missing, np.nan, space.full(missing.shape[0], unseen, space.xp.float32))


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


def mark_empty(space: Space, X: Array, schema: Schema, team: Team) -> Schema:
    """Leave open the kind of a column that is all NaN: file readers make that of blank text."""
    xp, codings = space.xp, dict(schema.coding_of)
    starts_blank = np.logical_and.reduce(team.gather(space.to_host(xp.isnan(X[0, :]))))
    for feature in np.flatnonzero(starts_blank).tolist():
        if all(team.gather(bool(space.to_host(xp.all(xp.isnan(X[:, feature])))))):
            codings[feature] = Coding(feature, "empty")
    return replace(schema, codings=tuple(codings[feature] for feature in sorted(codings)))


def drop_weightless_levels(
    space: Space, X: Array, schema: Schema, weights: Array, team: Team, earlier: Schema | None
) -> Schema:
    """Forget the levels that only rows of weight 0 have, and number the rest anew in X.

    The levels of an `earlier` fit stay.
    """
    xp, codings = space.xp, dict(schema.coding_of)
    has_zeros = any(team.gather(bool(space.to_host(xp.any(weights == 0)))))
    for feature in schema.nominal if has_zeros else ():
        values, known = X[:, feature], codings[feature].levels
        codes = space.cast(xp.where(xp.isnan(values) | (weights == 0), -1.0, values), xp.int64)
        stays = team.sum(levels.count_levels(space, Categories(codes, list(known)))) > 0
        if earlier and feature in earlier.nominal:
            stays[: len(earlier.coding_of[feature].levels)] = True
        X[:, feature] = space.cast(levels.look_up(space, codes, stays.cumsum() - 1, float), X.dtype)
        kept = tuple(compress(known, stays))
        codings[feature] = Coding(feature, "nominal" if kept else "empty", kept)
    return replace(schema, codings=tuple(codings.values()))


def _encode_numbers(space: Space, column: Numbers, name: str, is_training: bool) -> Array:
    values, missing = column
    if space is not HOST:
        floats = resident.to_column(space, values, name, is_training)
    else:
        floats = numbers.to_floats(values, numbers.float_type(values.dtype), name)
        if is_training:
            numbers.refuse_merges(values, floats, name)
    return floats if missing is None else space.xp.where(missing, np.nan, floats)


def _encode_levels(space: Space, column: Column, coding: Coding, name: str, unseen: float) -> Array:
    found = levels.without_spares(space, levels.as_categories(space, column))
    labels, positions = levels.labels_of(found.cells), coding.positions
    if not any(label in positions for label in labels) and not _is_empty(space, found):
        fitted, given = (set(map(_kind_of_label, side)) for side in (coding.levels, labels))
        if isinstance(column, Times):  # their labels are text that starts with a digit
            is_time = any(str(level).lstrip("-(")[:1].isdigit() for level in coding.levels)
            given = {"text" if is_time and "text" in fitted else column.kind}
        if not given & fitted:
            raise _changed_kind(name, min(fitted), min(given))
    values = [np.nan if label is None else positions.get(label, unseen) for label in labels]
    return levels.look_up(space, found.codes, values, np.float32)


def _kind_of_label(label: Label | None) -> str:
    return "text" if type(label) is str else "number"


def as_numbers(space: Space, column: Categories, name: str, is_training: bool) -> Column:
    """A category of numbers as those numbers. Any other is left as it is."""
    values = from_cells(column.cells, name)
    if not isinstance(values, Numbers):
        return column
    floats = _encode_numbers(HOST, values, name, is_training)
    return Numbers(levels.look_up(space, column.codes, floats, np.float64))


def _missing(space: Space, column: Column) -> Array:
    if isinstance(column, Numbers):
        return space.xp.isnan(_encode_numbers(space, column, "X", is_training=False))
    return column.missing if isinstance(column, Times) else column.codes < 0


def _holds_only_booleans(space: Space, column: Numbers) -> bool:
    """Besides missing values."""
    if space is HOST and column.values.dtype == object:
        return all(isinstance(c, bool | np.bool_) or numbers.is_missing(c) for c in column.values)
    return column.values.dtype == space.xp.bool


def _is_empty(space: Space, column: Column) -> bool:
    return bool(space.to_host(space.xp.all(_missing(space, column))))


def _changed_kind(name: str, fitted: str, given: str) -> ValueError:
    return ValueError(
        f"{name} holds {KIND_WORDS[given]}, but the model was fitted on {KIND_WORDS[fitted]} "
        "there. Convert the column as it was for fit."
    )
