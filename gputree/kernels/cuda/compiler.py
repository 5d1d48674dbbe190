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
from gputree.elementary import ATANH_SERIES, EXP_SERIES
from gputree.kernels.cuda.space import CudaSpace

BLOCK = 256
BUSY_THREADS = 1 << 18
"""About as many as a large card runs at once."""


inner_terms: Any = None  # replaced in each copy of `_horner_step`
COEFFICIENT: Any = None


def _jit(function: Callable[..., Any], device: bool = True) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "cupyx.jit.rawkernel is experimental", FutureWarning)
        return jit.rawkernel(mode="numpy", device=device)(function)


def _where(condition: bool, chosen: Any, other: Any) -> Any:
    return chosen if condition else other


def _rounded(product: float) -> float:
    """The same value, through an operation that no multiply-add can be fused across."""
    return cupy.maximum(product, -np.inf)


def _power_of_two(value: float) -> float:
    """There is no way to read a float's bits here, but its last place is 2^-52 of the answer."""
    return (cupy.nextafter(value, np.inf) - value) * 2.0**52


def _float_bits(value: float) -> Any:
    """Of a positive, normal float. Exact scalings bring it into [1, 2^32), and then into [1, 2)."""
    scaled, exponent = value, 1022
    for _ in range(32):
        if scaled < 1.0:
            scaled, exponent = scaled * 2.0**32, exponent - 32
        elif scaled >= 2.0**32:
            scaled, exponent = scaled * 2.0**-32, exponent + 32
        else:
            break
    for step in jit.range(5, unroll=True):
        shift = 16 >> step
        if scaled >= np.float64(1 << shift):
            scaled, exponent = scaled / np.float64(1 << shift), exponent + shift
    return (exponent << 52) + np.int64(scaled * 2.0**52)  # the leading 1 completes the exponent


def _bits_float(bits: Any) -> float:
    """Likewise."""
    significand = np.float64((bits & ((1 << 52) - 1)) + (1 << 52))
    return _rounded(cupy.ldexp(significand, np.int32((bits >> 52) - 1075)))


def _leading_term(x: float) -> float:
    return COEFFICIENT


def _horner_step(x: float) -> float:
    return _rounded(inner_terms(x) * x) + COEFFICIENT


def _polynomial(coefficients: tuple[float, ...]) -> Any:
    """A device function per term, each of which calls the one before."""
    names, step = {"_rounded": _jit(_rounded)}, _leading_term
    for coefficient in coefficients:
        names["inner_terms"] = _jit(Binder(names | {"COEFFICIENT": coefficient}).bind(step))
        step = _horner_step
    return names["inner_terms"]


PRIMITIVES = {
    "where": _where,
    "maximum": cupy.maximum,
    "abs": cupy.abs,
    "rint": cupy.rint,
    "float64": np.float64,
    "int64": np.int64,
    "rounded": _rounded,
    "power_of_two": _power_of_two,
    "float_bits": _float_bits,
    "bits_float": _bits_float,
    "exp_series": _polynomial(EXP_SERIES),
    "atanh_series": _polynomial(ATANH_SERIES),
}


@cache
def compiled(kernel: Callable[..., Any], **constants: Any) -> Any:
    """`kernel`, with the globals named in `constants` replaced. CuPy caches the machine code."""
    return _jit(Binder(PRIMITIVES | constants, _jit).bind(kernel), device=False)


def padded(n_rows: int) -> int:
    """How many threads `launch` starts for these rows: whole blocks, with at least one spare."""
    return (n_rows // BLOCK + 1) * BLOCK


def count_groups(n_rows: int, n_columns: int) -> int:
    """Into how many groups to deal columns, so that a short, wide table also fills the card."""
    return max(1, min(n_columns, BUSY_THREADS // padded(n_rows)))


def launch(space: Space, kernel: Any, n_rows: int, *args: Any, n_groups: int = 1) -> None:
    """Queue a compiled kernel with a thread per row, `n_groups` times over."""
    launch_blocks(space, kernel, (padded(n_rows) // BLOCK, n_groups), *args)


def launch_blocks(space: Space, kernel: Any, grid: tuple[int, int], *args: Any) -> None:
    assert isinstance(space, CudaSpace)
    space.launch(kernel, grid, BLOCK, args)
