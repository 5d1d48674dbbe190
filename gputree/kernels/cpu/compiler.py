"""Compile plain functions with Numba, specialised by constants and cached on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from gputree import rules
from gputree.arrays import EXPONENT_BITS
from gputree.binding import Binder
from gputree.kernels.cpu.intrinsics import bits_float, float_bits, select

# Kernels allocate nothing. With Numba's runtime off, passing an array counts no references.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def _power_of_two(value: float) -> float:
    return bits_float(float_bits(value) & EXPONENT_BITS)


PRIMITIVES = {
    "where": select,
    "maximum": max,
    "rint": np.rint,
    "float64": np.float64,
    "int64": np.int64,
    "power_of_two": _power_of_two,
}


@cache
def compiled(kernel: Callable[..., Any], **constants: Any) -> Callable[..., Any]:
    """`kernel`, with the globals named in `constants` replaced. It releases the GIL."""
    # Numba keys its cache by a function's name and own file. It would miss a change to a rule or
    # a constant, so both go into the name.
    described = {name: getattr(value, "__name__", value) for name, value in constants.items()}
    tag = hashlib.sha256(_sources() + repr(described).encode()).hexdigest()[:16]

    def jit(function: FunctionType, **options: bool) -> Any:
        function.__qualname__ = f"{function.__name__}_{tag}"
        return numba.njit(**OPTIONS, **options)(function)

    binder = Binder(
        PRIMITIVES | constants,
        lambda callee: jit(callee, forceinline=True, no_cpython_wrapper=True),
    )
    dispatcher = jit(binder.bind(kernel), nogil=True)
    with suppress(RuntimeError):  # no folder is writable: each process compiles for itself
        dispatcher.enable_caching()
    return dispatcher


@cache
def _sources() -> bytes:
    here = Path(__file__).parent
    files = [Path(rules.__file__), here.parent / "interface.py", *sorted(here.glob("*.py"))]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()
