"""Find CUDA cards, and say what is missing when none can be used."""

import re
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from gputree.kernels.cuda.space import CudaSpace

OLDEST_CUPY = (14, 2)
DLPACK_CUDA = (2, 13)
"""DLPack's codes for a card's own memory and for managed memory."""
INSTALL = (
    "In a checkout of gputree, run pip install '.[cuda12]' or pip install '.[cuda13]', "
    "for the CUDA version that nvidia-smi shows."
)


class Card(NamedTuple):
    device: str  # "cuda:N"
    name: str
    capability: str
    free_bytes: int
    total_bytes: int


class Survey(NamedTuple):
    cards: list[Card]  # those that can be used
    problems: list[str]  # why others cannot; never empty if `cards` is


def survey() -> Survey:
    """Try every card."""
    n_cards, problem = _count_cards()
    found = Survey([], [problem] if problem else [])
    for index in range(n_cards):
        try:
            found.cards.append(cuda_space(f"cuda:{index}").describe())
        except RuntimeError as error:
            found.problems.append(str(error))
    return found


def cuda_space(device: str = "cuda") -> "CudaSpace":
    """The space of "cuda:N", or of the current card. A RuntimeError says why there is none."""
    n_cards, problem = _count_cards()
    if problem:
        raise RuntimeError(f"Device {device!r} is not available. {problem}")
    import cupy

    number = device.partition(":")[2]
    index = int(number) if number else cupy.cuda.runtime.getDevice()
    if index >= n_cards:
        names = ", ".join(f"cuda:{i}" for i in range(n_cards))
        raise RuntimeError(
            f"Device {device!r} is not available. This process sees only {names}. Name one of "
            "those, or check CUDA_VISIBLE_DEVICES."
        )
    return _open(index)


def card_of(value: Any) -> str | None:
    """The "cuda:N" whose memory holds `value`, or None for anything else."""
    if not hasattr(type(value), "__dlpack_device__"):
        return None
    try:
        kind, index = value.__dlpack_device__()
    except (TypeError, BufferError):  # Arrow, for a column that DLPack cannot describe
        return None
    return f"cuda:{index}" if kind in DLPACK_CUDA else None


@cache
def _count_cards() -> tuple[int, str | None]:
    try:
        import cupy
    except ImportError as error:
        state = "is not installed" if error.name == "cupy" else f"fails to load ({error})"
        return 0, f"CuPy {state}. {INSTALL}"
    if tuple(map(int, re.findall(r"\d+", cupy.__version__)[:2])) < OLDEST_CUPY:
        return 0, f"CuPy {cupy.__version__} is too old. {INSTALL}"
    runtime = cupy.cuda.runtime
    try:
        return runtime.getDeviceCount(), None
    except runtime.CUDARuntimeError as error:
        if runtime.driverGetVersion() == 0:
            return 0, "No NVIDIA driver was found. Install one, and check it with nvidia-smi."
        return 0, (
            f"The NVIDIA driver offers no card ({error}). Check CUDA_VISIBLE_DEVICES, and that "
            "nvidia-smi shows a card and a CUDA version no older than CuPy's."
        )


@cache
def _open(index: int) -> "CudaSpace":
    from gputree.kernels.cuda.space import CudaSpace

    space = CudaSpace(index)
    try:
        with space.activate():
            space.to_host(space.arange(2))  # needs a context, the compiler and its headers
    except Exception as error:  # each of those fails with a class of its own
        raise RuntimeError(
            f"Device {space.name!r} is not available. CuPy cannot run a kernel on it ({error}). "
            f"Check with nvidia-smi that it is free. If a library is missing: {INSTALL}"
        ) from error
    return space
