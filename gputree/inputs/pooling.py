"""Read one member's part of a column as the whole column would be read."""

from collections.abc import Callable

import numpy as np

from gputree.arrays import Space
from gputree.inputs import levels
from gputree.inputs.cells import Categories, Column, Numbers, Times
from gputree.inputs.schema import TIME_KINDS
from gputree.team import Team


def kind_of(column: Column) -> str:
    if isinstance(column, Categories):
        return column.declared or "text"
    return column.kind if isinstance(column, Times) else "number"


def pooled(
    space: Space, column: Column, name: str, team: Team, is_empty: Callable[[Space, Column], bool]
) -> Column:
    """`column` in the kind of the whole team's. If that has levels, all get the same `cells`."""
    if team.size == 1:
        return column
    if len(set(team.gather(kind_of(column)))) > 1:  # objects are judged by what they hold
        own = None if is_empty(space, column) else kind_of(column)
        kinds = sorted(set(filter(None, team.gather(own))))
        if len(kinds) > 1 and set(kinds) <= set(TIME_KINDS):
            raise ValueError(f"{name} mixes kinds of time: {kinds}. Convert them all to one kind.")
        if own is None:
            column = _blank(space, column, kinds[0] if len(kinds) == 1 else "text")
        elif len(kinds) > 1:
            column = levels.as_categories(space, column)._replace(declared=None)
    return _with_all_cells(space, column, name, team) if isinstance(column, Categories) else column


def _blank(space: Space, like: Column, kind: str) -> Column:
    xp, n_rows = space.xp, (like.seconds if isinstance(like, Times) else like[0]).shape[0]
    if kind == "number":
        return Numbers(space.full(n_rows, np.nan, xp.float32))
    if kind in TIME_KINDS:
        zeros = space.full(n_rows, 0, xp.int64)
        return Times(kind, zeros, zeros, space.full(n_rows, True, xp.bool))
    return Categories(space.full(n_rows, -1, xp.int64), [], None if kind == "text" else kind)


def _with_all_cells(space: Space, column: Categories, name: str, team: Team) -> Categories:
    found = team.gather(levels.labels_of(column.cells))  # unlike NaN, None equals its copies
    cells = list(dict.fromkeys(cell for own in found for cell in own))
    if column.declared == "ordered" and any(own and own != cells for own in found):
        raise ValueError(
            f"{name} is ordered, but its partitions list different levels. Give them all the same "
            "CategoricalDtype."
        )
    position = {cell: at for at, cell in enumerate(cells)}
    recode = space.from_host(np.array([-1, *map(position.get, found[team.rank])], np.int64))
    codes = space.take(recode, space.cast(column.codes, space.xp.int64) + 1)
    return Categories(codes, cells, column.declared)
