"""Compile plain functions with Numba, specialised by constants and cached on disk."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

from gputree.arrays import EXPONENT_BITS
from gputree.binding import Binder
from gputree.kernels.cpu import intrinsics, lanes, vectors
from gputree.kernels.cpu.intrinsics import bits_float, float_bits, select

# Kernels allocate nothing. With Numba's runtime off, passing an array counts no references.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
INTRINSIC_MODULES = intrinsics.__name__, lanes.__name__, vectors.__name__


def _power_of_two(value: float) -> float:
    return bits_float(float_bits(value) & EXPONENT_BITS)


PRIMITIVES = {
    "where": select,
    "maximum": max,
    "rint": np.rint,
    "float64": np.float64,
    "int64": np.int64,
    "power_of_two": _power_of_two,
    "float_bits": float_bits,
    "bits_float": bits_float,
}


@cache
def compiled(kernel: Callable[..., Any], **constants: Any) -> Callable[..., Any]:
    """`kernel`, with the globals named in `constants` replaced. It releases the GIL."""
    # Numba keys its cache by a function's name and own file. It would miss a change to a rule or
    # a constant, so a digest of everything that the kernel uses goes into the name.
    tag = _digest(kernel, constants)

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


def _digest(kernel: Callable[..., Any], constants: dict[str, Any]) -> str:
    functions: list[FunctionType] = []
    functions.append(Binder(PRIMITIVES | constants, functions.append).bind(kernel))
    facts = [(name, getattr(value, "__name__", value)) for name, value in constants.items()]
    for function in functions:
        used = ((name, function.__globals__.get(name)) for name in function.__code__.co_names)
        facts += [(name, value) for name, value in used if isinstance(value, int | float)]
    modules = {function.__module__ for function in functions} | {__name__, *INTRINSIC_MODULES}
    sources = b"".join(map(_source, sorted(modules)))
    return hashlib.sha256(sources + repr([sorted(modules), facts]).encode()).hexdigest()[:16]


@cache
def _source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()
