"""Row by row: one pass over memory for any scalar rule, where array code makes one per step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cuda.compiler import compiled, launch
from gputree.kernels.cuda.warps import search_row, thread_index
from gputree.kernels.interface import Kernels
from gputree.kernels.structures import Segments

READERS = "read_a", "read_b", "read_c", "read_d", "read_e", "read_f", "read_g"
"""``cupyx.jit`` has no ``*args``, so the kernel has this many, and a function that reads each."""
MAX_COLUMNS = 4

# Replaced in each compiled copy.
rule: Any = None
read_a = read_b = read_c = read_d = read_e = read_f = read_g = rule
N_ARGS: Any = None
N_COLUMNS: Any = None


def apply(
    kernels: Kernels, rule: Callable[..., Any], out: Array, *args: Any, **names: Any
) -> Array:
    n_columns = 0 if out.ndim == 1 else out.shape[1]
    assert len(args) <= len(READERS) and n_columns <= MAX_COLUMNS
    padded = *args, *[0] * (len(READERS) - len(args))
    for name, value in zip(READERS, padded, strict=True):
        names[name] = _scalar if np.isscalar(value) else _element
    kernel = compiled(_apply, rule=rule, N_ARGS=len(args), N_COLUMNS=n_columns, **names)
    launch(kernels.space, kernel, len(out), out, *padded)
    return out


def add_to_rows(kernels: Kernels, out: Array, rows: Array, nodes: Segments, values: Array) -> None:
    args = nodes.start, nodes.offset, rows, values, out
    launch(kernels.space, compiled(_add_to_rows), nodes.n_rows, *args)


def _scalar(value: Any, row: Any) -> Any:
    return value


def _element(vector: Array, row: Any) -> Any:
    return vector[row]


def _call(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
    if N_ARGS == 1:
        return rule(a)
    elif N_ARGS == 2:
        return rule(a, b)
    elif N_ARGS == 3:
        return rule(a, b, c)
    elif N_ARGS == 4:
        return rule(a, b, c, d)
    elif N_ARGS == 5:
        return rule(a, b, c, d, e)
    elif N_ARGS == 6:
        return rule(a, b, c, d, e, f)
    else:
        return rule(a, b, c, d, e, f, g)


def _apply(out: Array, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> None:
    row = thread_index()
    if row >= len(out):
        return
    result = _call(
        read_a(a, row), read_b(b, row), read_c(c, row), read_d(d, row),
        read_e(e, row), read_f(f, row), read_g(g, row),
    )  # fmt: skip
    if N_COLUMNS == 0:
        out[row] = result
    if N_COLUMNS > 0:  # a tuple takes constant indices only
        out[row, 0] = result[0]
    if N_COLUMNS > 1:
        out[row, 1] = result[1]
    if N_COLUMNS > 2:
        out[row, 2] = result[2]
    if N_COLUMNS > 3:
        out[row, 3] = result[3]


def _add_to_rows(start: Array, offset: Array, rows: Array, values: Array, out: Array) -> None:
    node, position = search_row(start, offset)
    if thread_index() < offset[len(start)]:
        out[rows[position]] += values[node]
