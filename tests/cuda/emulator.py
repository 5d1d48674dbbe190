"""Run the fused CUDA kernels with no card: CuPy's C++ for them, built by g++, on NumPy arrays.

    with emulated():
        model = DecisionTreeRegressor(device="cuda", kernels="fused").fit(X, y)

Every kernel that is launched is kept in `PROGRAMS`, for the offline compilation to find.
"""

import ctypes
import re
import subprocess
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest import mock

import array_api_compat.numpy
import cupy
import numpy as np
from cupyx.jit import _compile, _cuda_typerules, _cuda_types

from gputree.arrays import Space
from gputree.kernels.cuda.space import CudaSpace
from tests.strict import as_the_card

HERE = Path(__file__).parent
GARBAGE = 0xA5
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-U_FORTIFY_SOURCE"]
SHARED_ARRAY = re.compile(r"__shared__ ([\w ]+) (\w+)\[(\d+)\];")
POINTER = re.compile(r"((?:unsigned |long )*\w+)\* ")
ENTRY_POINTS = """
extern "C" void body(void** args) {{ {name}({arguments}); }}
extern "C" void spoil() {{
  for (char* at = __start_block_memory; at < __stop_block_memory; at++) *at = {garbage};
}}
"""


class Program(NamedTuple):
    """A kernel, transpiled for one set of argument types."""

    name: str
    code: str
    options: tuple
    types: tuple


PROGRAMS = {}


class KernelFault(AssertionError):
    """What would be a crash, a hang or garbage on a card."""


def emulated():
    """A context in which device="cuda" is an `EmulatedSpace`, which it yields."""
    return as_the_card(EmulatedSpace())


class EmulatedSpace(CudaSpace):
    """`CudaSpace`'s own array code on NumPy. It takes host input only."""

    tile_cells = 1024  # small enough that tests need several batches

    def __init__(self):
        Space.__init__(self, array_api_compat.numpy, "cpu", "emulated")
        self.n_launches = 0

    call = Space.call
    synchronize = Space.synchronize
    holds = Space.holds
    free_bytes = Space.free_bytes

    def _make_current(self):
        return nullcontext()

    def from_host(self, array):
        return array.copy(order="K")

    def to_host(self, array):
        return np.array(array)

    def empty(self, shape, dtype):
        array = np.empty(shape, dtype)
        array.reshape(-1).view(np.uint8)[:] = GARBAGE
        return array

    def launch(self, kernel, grid, block, args):
        self.n_launches += 1
        types = tuple(_type_of(kernel, value) for value in args)
        if (kernel, types) not in PROGRAMS:
            PROGRAMS[kernel, types] = transpile(kernel, types)
        library = _build_kernel(PROGRAMS[kernel, types])
        packed = [_pack(value, kind) for value, kind in zip(args, types, strict=True)]
        pointers = (ctypes.c_void_p * len(args))(*(value.ctypes.data for value in packed))
        run_grid = _build_scheduler().run_grid
        if error := run_grid(library.body, library.spoil, pointers, *grid, block, self.n_launches):
            raise KernelFault(f"{kernel.__name__}: {error.decode()}")


def transpile(kernel, types):
    attributes = ['extern "C"', "__global__"]
    with mock.patch.object(cupy._core, "_full_mask", lambda: 0xFFFFFFFF):  # it asks the driver
        result = _compile.transpile(kernel._func, attributes, kernel._mode, types, _cuda_types.void)
    return Program(result.func_name, result.code, result.options, tuple(map(str, types)))


def _type_of(kernel, value):
    if isinstance(value, np.ndarray):
        return _cuda_types.CArray(value.dtype, value.ndim, value.flags.c_contiguous, True)
    return _cuda_typerules.get_ctype_from_scalar(kernel._mode, value)


def _pack(value, kind):
    if isinstance(value, np.ndarray):
        return np.array([value.ctypes.data, value.size, *value.shape, *value.strides], np.int64)
    return np.array(value, kind.dtype)


@cache
def _build_scheduler():
    library = _build((HERE / "scheduler.cpp").read_text(), "-O1", ctypes.RTLD_GLOBAL)
    library.run_grid.restype = ctypes.c_char_p
    return library


@cache
def _build_kernel(program):
    _build_scheduler()  # first, as it reads the header in another way
    _precompile_header()
    arguments = ", ".join(f"*({kind}*)args[{i}]" for i, kind in enumerate(program.types))
    code = program.code.replace("cupy/float16.cuh", "device.h")
    code = POINTER.sub(r"Span<\1> ", code)  # so that indices into shared memory are checked too
    code = SHARED_ARRAY.sub(r"__shared__ \1 \2_[\3]; Span<\1> \2{\2_, \3};", code)
    entry_points = ENTRY_POINTS.format(name=program.name, arguments=arguments, garbage=GARBAGE)
    return _build(code + entry_points, "-O0", ctypes.RTLD_LOCAL)


@cache
def _folder():
    return TemporaryDirectory(prefix="gputree-emulator-")


@cache
def _precompile_header():
    """Parsing it would take longer than compiling a kernel."""
    target = Path(_folder().name) / "device.h.gch"
    subprocess.run(
        ["g++", *FLAGS, "-w", "-xc++-header", HERE / "device.h", "-o", target], check=True
    )


def _build(source, optimisation, mode):
    target = Path(_folder().name) / f"{abs(hash(source))}.so"
    includes = f"-I{_folder().name}", f"-I{HERE}"
    command = ["g++", *FLAGS, *includes, optimisation, "-pipe", "-xc++", "-", "-o", target]
    built = subprocess.run(command, input=source, text=True, capture_output=True)
    assert built.returncode == 0, f"{built.stderr}\n{source}"
    return ctypes.CDLL(target, mode)
