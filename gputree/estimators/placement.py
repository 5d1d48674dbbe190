"""Choose where a call runs: its device, kernel set and threads."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import joblib
import numpy as np

from gputree.arrays import HOST, Array, Space
from gputree.inputs.card_frames import is_cudf, is_plain
from gputree.kernels import Kernels, cuda, make_kernels

T = TypeVar("T")

SMALL_JOB_CELLS = 1 << 12
"""A job under this size gets one thread."""
FEW_THREADS = 16
"""Above this, `n_jobs` is held to the machine's cores: each thread costs scratch memory."""
GPU_JOB_CELLS = 1 << 23
"""A smaller fit ends on the CPU in about the time that CUDA takes to start."""
BYTES_PER_CELL, BYTES_PER_ROW = 2, 64
"""The least device memory that any fit takes beside X. The rest depends on y and on the trees."""


def locate(value: Any) -> tuple[Space, Any]:
    """The space where a user's input lives, and the input as that space takes it. No copy."""
    if type(value) is np.ndarray:
        return HOST, value
    if is_cudf(value):
        return (cuda.cuda_space("cuda"), value) if value.ndim == 2 else locate_targets(value)
    card = cuda.card_of(value)
    if card is None:
        return HOST, value
    space = cuda.cuda_space(card)
    return space, space.adopt(value)


def locate_targets(value: Any) -> tuple[Space, Any]:
    """`locate` for y or weights. Of cuDF's, text and nulls are left to the host to read."""
    if not is_cudf(value):
        return locate(value)
    return locate(value.to_cupy()) if is_plain(value) else (HOST, value.to_pandas())


def on_host(value: Any) -> Any:
    """A user's input, downloaded if it is on a card."""
    home, value = locate_targets(value)
    return home.to_host(value)


def move(array: Array, home: Space, space: Space) -> Array:
    if home is space:
        return array
    if home is HOST:
        return space.from_host(array)
    if space is HOST:
        return home.to_host(array)
    home.synchronize()  # the copy is queued on the other card's stream
    return space.from_card(array)


def spaces_to_fit(device: str, homes: list[Space], X: Array) -> list[Space]:
    """Where to fit, and where else if memory runs out there. `homes` are where the inputs live."""
    if device == "cpu":
        return [HOST]
    card = next((home for home in homes if home is not HOST), None)
    if card is not None and device in ("auto", "cuda"):
        return [card]
    if device != "auto":
        return [cuda.cuda_space(device)]
    if X.size < GPU_JOB_CELLS:
        return [HOST]
    try:
        space = cuda.cuda_space("cuda")
    except RuntimeError:
        return [HOST]
    least = X.nbytes + BYTES_PER_CELL * X.size + BYTES_PER_ROW * X.shape[0]
    return [space, HOST] if least <= space.free_bytes() else [HOST]


def call_where_it_fits(spaces: list[Space], function: Callable[[Space], T], random: Any) -> T:
    """The result in the first space with enough memory. Each try sees the same `random` state."""
    generator = np.random if random is None else random
    for space in spaces[:-1]:
        state = generator.get_state() if hasattr(generator, "get_state") else None
        with suppress(MemoryError):
            return space.call(function, space)
        if state is not None:
            generator.set_state(state)
    return spaces[-1].call(function, spaces[-1])


def space_to_predict(device: str, home: Space) -> Space:
    """Rows on a card stay there. Host rows go to the card that `device` names, if it exists.

    A model carries `device` to machines that have no card, and must still predict there.
    """
    if home is not HOST or device in ("auto", "cpu"):
        return home
    try:
        return cuda.cuda_space(device)
    except RuntimeError:
        return HOST


def choose_kernels(space: Space, choice: str, n_jobs: int | None, n_cells: int) -> Kernels:
    return make_kernels(space, choice, 1 if n_cells < SMALL_JOB_CELLS else count_threads(n_jobs))


@cache
def _usable_cores(process: int) -> int:
    """Asked once in each process, as that takes as long as predicting a thousand rows."""
    return joblib.cpu_count()


def count_threads(n_jobs: int | None) -> int:
    """None is the usable cores, capped by OMP_NUM_THREADS; -1 is all, -2 all but one, and so on."""
    if n_jobs is not None and n_jobs > 0:
        return min(int(n_jobs), max(FEW_THREADS, os.cpu_count() or 1))
    cores = _usable_cores(os.getpid())
    if n_jobs is not None:
        return max(1, cores + 1 + int(n_jobs))
    cap = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(cap)) if cap.isdecimal() and int(cap) > 0 else cores
