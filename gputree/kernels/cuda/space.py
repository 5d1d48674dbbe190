"""CuPy on one card. Work goes to the stream that the caller has made current there."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

import array_api_compat.cupy
import cupy
import numpy as np

from gputree.arrays import Array, Space
from gputree.kernels.cuda.devices import Card

T = TypeVar("T")

CUDA_ERRORS = cupy.cuda.runtime.CUDARuntimeError, cupy.cuda.driver.CUDADriverError
OUT_OF_MEMORY = 2
"""Their status when a full card has no room to load or start a kernel."""
SIGN_BIT = -(1 << 63)
PIECE_BITS = 8
MAX_INT32_SIZE = (1 << 31) - 1
"""CuPy's indexed assignment and its scan hold an array's size in an int32, unchecked."""
FLOAT32_MAGNITUDE = (1 << 31) - 1
FLOAT32_LEAST_NORMAL = 1 << 23
FLOAT32_STEP = 2.0**-149


class CudaSpace(Space):
    tile_cells = 1 << 24  # enough to hide the cost of a launch; scratch stays near 2 GiB

    def __init__(self, index: int) -> None:
        super().__init__(array_api_compat.cupy, cupy.cuda.Device(index), f"cuda:{index}")

    @contextmanager
    def activate(self) -> Iterator[None]:
        with super().activate(), self._make_current():  # a fit also computes on the host
            yield

    def _make_current(self) -> AbstractContextManager[Any]:
        return cupy.cuda.Device(self.device.id)

    def call(self, function: Callable[..., T], *args: Any) -> T:
        pool = cupy.get_default_memory_pool()
        with self.activate():
            try:
                return function(*args)
            except cupy.cuda.memory.OutOfMemoryError as error:
                peak = pool.used_bytes() + error._size
            except CUDA_ERRORS as error:
                if error.status != OUT_OF_MEMORY:
                    raise
                peak = pool.used_bytes()
            except MemoryError as error:
                if "bad_alloc" not in str(error):  # as CuPy's sort reports a full card
                    raise
                peak = pool.used_bytes()
            # Past the handler its traceback is gone, and with it the arrays of the failed call.
            pool.free_all_blocks()
            needed, free = peak - pool.used_bytes(), self.free_bytes()
        raise MemoryError(
            f"{self.name} ran out of memory: this call needs at least {needed / 2**20:,.1f} MiB, "
            f"and {free / 2**20:,.1f} MiB are free. Pass fewer rows or columns, or float32; free "
            "memory on the card; or use device='cpu' with host arrays."
        )

    def synchronize(self) -> None:
        with self.activate():
            cupy.cuda.get_current_stream().synchronize()

    def free_bytes(self) -> int:
        """What the card and CuPy's pool can still give, within the pool's limit."""
        pool = cupy.get_default_memory_pool()
        with self.activate():
            free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
            limit = pool.get_limit()
            return min(free, limit - pool.used_bytes()) if limit else free

    def describe(self) -> Card:
        facts = cupy.cuda.runtime.getDeviceProperties(self.device.id)
        name, capability = facts["name"].decode(), f"{facts['major']}.{facts['minor']}"
        return Card(self.name, name, capability, self.free_bytes(), facts["totalGlobalMem"])

    def launch(self, kernel: Any, grid: tuple[int, int], block: int, args: tuple[Any, ...]) -> None:
        """Queue a ``cupyx.jit`` kernel."""
        kernel(grid, (block,), args)

    def holds(self, value: Any) -> bool:
        return isinstance(value, cupy.ndarray)

    def adopt(self, value: Any) -> Array:
        with self.activate():
            return value if self.holds(value) else cupy.from_dlpack(value)

    def from_card(self, array: Array) -> Array:
        with self.activate():
            return cupy.asarray(array)

    def from_host(self, array: np.ndarray) -> Array:
        # It blocks because a model's tables are kept, and may next be read on another stream.
        with self.activate():
            return cupy.asarray(array, blocking=True)

    def to_host(self, array: Array) -> np.ndarray:
        with self.activate():
            return array.get()

    def cast(self, array: Array, dtype: Any) -> Array:
        result = array.astype(dtype, copy=False)
        if array.dtype != np.float32 or dtype != np.float64:
            return result
        # CuPy compiles with -ftz, which turns subnormal float32 into zero. Their bits are intact.
        bits = array.view(np.int32)
        steps = bits & FLOAT32_MAGNITUDE
        exact = self.xp.copysign(steps.astype(dtype) * FLOAT32_STEP, bits.astype(dtype))
        return self.xp.where(steps < FLOAT32_LEAST_NORMAL, exact, result)

    def put(self, array: Array, index: Array | tuple[Array, ...], values: Array) -> None:
        if isinstance(values, int | float):  # else CuPy would upload it
            values = self.full((), values, array.dtype)
        indices = index if isinstance(index, tuple) else (index,)
        if array.size <= MAX_INT32_SIZE or len(indices) < array.ndim:  # rows are fewer
            array[index] = values
            return
        flat = self.full((), 0, np.int64)
        for length, along in zip(array.shape, indices, strict=True):
            flat = flat * length + along
        array.put(flat, self.xp.broadcast_to(values, flat.shape), mode="wrap")

    def add_at(self, array: Array, index: Array, values: Array) -> None:
        self.xp.add.at(array.view(np.uint64), index, values.view(np.uint64))  # it takes no int64

    def running_sum(self, array: Array) -> Array:
        # Only a flat scan goes to CUB. What earlier rows added to it is subtracted afterwards.
        sums = self.empty((*array.shape[:-1], array.shape[-1] + 1), np.int64)
        sums[..., 0] = 0
        sums[..., 1:] = array
        if sums.size > MAX_INT32_SIZE:
            for row in sums.reshape(-1, sums.shape[-1]):
                row.cumsum(out=row)
            return sums
        flat = sums.reshape(-1)
        flat.cumsum(out=flat)
        return sums if flat.size == sums.shape[-1] else sums - sums[..., :1]

    def segment_max(self, keys: Array, offset: Array, segment: Array) -> Array:
        # Atomics on one address take turns, so long runs are first reduced in short pieces.
        n_keys, n_runs = keys.shape[-1], offset.shape[0] - 1
        n_pieces = n_runs + (n_keys >> PIECE_BITS)
        piece = segment + (self.arange(n_keys) >> PIECE_BITS)
        second_piece = self.arange(n_runs)[1:] + (offset[1:-1] >> PIECE_BITS)
        run = self.xp.searchsorted(second_piece, self.arange(n_pieces), side="right")
        largest = (keys ^ SIGN_BIT).view(np.uint64)  # `maximum.at` takes no int64
        for index, size in (piece, n_pieces), (run, n_runs):
            reduced = self.full((*keys.shape[:-1], size), 0, np.uint64)
            self.xp.maximum.at(reduced, (..., index), largest)
            largest = reduced
        return largest.view(np.int64) ^ SIGN_BIT
