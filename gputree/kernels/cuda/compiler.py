"""Compile plain functions with ``cupyx.jit``, specialised by constants, and launch them.

Kernels are compiled in its "numpy" mode, where a literal is an int64 or a float64, as in Python.
``and``, ``or`` and ``if`` expressions may evaluate both sides, and ``~`` is wrong on a bool.
"""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import cupy
import numpy as np
from cupyx import jit

from gputree.arrays import Space
from gputree.binding import Binder
from gputree.kernels.cuda.space import CudaSpace

BLOCK = 256
BUSY_THREADS = 1 << 18
"""About as many as a large card runs at once."""


def _where(condition: bool, chosen: Any, other: Any) -> Any:
    return chosen if condition else other


def _power_of_two(value: float) -> float:
    """There is no way to read a float's bits here, but its last place is 2^-52 of the answer."""
    return (cupy.nextafter(value, np.inf) - value) * 2.0**52


PRIMITIVES = {
    "where": _where,
    "maximum": cupy.maximum,
    "rint": cupy.rint,
    "log": cupy.log,
    "exp": cupy.exp,
    "float64": np.float64,
    "int64": np.int64,
    "power_of_two": _power_of_two,
}


@cache
def compiled(kernel: Callable[..., Any], **constants: Any) -> Any:
    """`kernel`, with the globals named in `constants` replaced. CuPy caches the machine code."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        binder = Binder(PRIMITIVES | constants, jit.rawkernel(mode="numpy", device=True))
        return jit.rawkernel(mode="numpy")(binder.bind(kernel))


def padded(n_rows: int) -> int:
    """How many threads `launch` starts for these rows: whole blocks, with at least one spare."""
    return (n_rows // BLOCK + 1) * BLOCK


def count_groups(n_rows: int, n_columns: int) -> int:
    """Into how many groups to deal columns, so that a short, wide table also fills the card."""
    return max(1, min(n_columns, BUSY_THREADS // padded(n_rows)))


def launch(space: Space, kernel: Any, n_rows: int, *args: Any, n_groups: int = 1) -> None:
    """Queue a compiled kernel with a thread per row, `n_groups` times over."""
    assert isinstance(space, CudaSpace)
    space.launch(kernel, (padded(n_rows) // BLOCK, n_groups), BLOCK, args)
