"""Row by row: scalar rules on whole arrays."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from gputree.arrays import Array
from gputree.kernels.interface import Kernels

T = TypeVar("T")


def apply(
    kernels: Kernels, rule: Callable[..., Any], out: Array, *args: Any, **names: Any
) -> Array:
    result = kernels.space.bind(rule, **names)(*args)
    if out.ndim == 1:
        out[...] = result
    else:
        for column, values in enumerate(result):
            out[:, column] = values
    return out


def fold(kernels: Kernels, rule: Callable[..., Any], *args: Any, **names: Any) -> tuple[int, int]:
    space, xp = kernels.space, kernels.space.xp
    values = kernels.apply(rule, space.empty(args[0].shape[0], xp.int64), *args, **names)
    total, greatest = space.to_host(xp.stack([xp.sum(values), xp.max(values)])).tolist()
    return total, greatest


def map_items(
    kernels: Kernels, function: Callable[[int], T], items: Sequence[int], cells: int
) -> list[T]:
    return [function(item) for item in items]
