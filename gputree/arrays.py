"""Where arrays live, and the few operations on them that the array API standard lacks."""

import math
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FunctionType, SimpleNamespace
from typing import Any, TypeAlias, TypeVar

import array_api_compat.numpy
import numpy as np

from gputree import rules
from gputree.binding import Binder
from gputree.lazy import cached_property

Array: TypeAlias = Any
"""An array of any namespace. Docstrings give shapes and dtypes."""
T = TypeVar("T")

EXPONENT_BITS = 0x7FF << 52
MAGNITUDE_BITS = (1 << 63) - 1


class Space:
    """An array namespace on one device.

    Only `to_host` waits for the device; no shape depends on data that the host has not read.
    """

    tile_cells = 1 << 26
    """How many cells portable code handles at once, which caps its scratch memory."""
    histogram_bytes = 1 << 27
    """How much of a level's histograms is built and scanned at once."""

    def __init__(self, xp: Any, device: Any, name: str) -> None:
        self.xp = xp
        self.device = device
        self.name = name

    def bind(self, rule: Callable[..., Any], **names: Any) -> Callable[..., Any]:
        """Array code for a function that is written like those in `gputree.rules`."""
        return Binder(self._primitives | names).bind(rule)

    @cached_property
    def _primitives(self) -> dict[str, Any]:
        xp, view = self.xp, self.view
        return {
            "where": xp.where,
            "maximum": xp.maximum,
            "rint": xp.round,
            "float64": lambda x: float(x) if isinstance(x, int) else self.cast(x, xp.float64),
            "int64": lambda x: self.cast(x, xp.int64),
            "power_of_two": lambda x: view(view(x, xp.int64) & EXPONENT_BITS, xp.float64),
            "float_bits": lambda x: view(x, xp.int64),
            "bits_float": lambda x: view(x, xp.float64),
        }

    @cached_property
    def rules(self) -> Any:
        """`gputree.rules`, for this space's arrays."""
        functions = {k: v for k, v in vars(rules).items() if isinstance(v, FunctionType)}
        return SimpleNamespace(**{k: self.bind(v) for k, v in functions.items()})

    def activate(self) -> AbstractContextManager[Any]:
        """The context to compute in. Cuts that are masked out later may divide by zero."""
        return np.errstate(all="ignore")

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """Compute in this space. If a device runs out of memory, the call's arrays are freed."""
        with self.activate():
            return function(*args)

    def synchronize(self) -> None:
        """Wait until the work that is queued has been done."""

    def free_bytes(self) -> int:
        """How much more can be allocated, if the space knows of a limit."""
        return sys.maxsize

    def holds(self, value: Any) -> bool:
        """Whether `value` is an array on this space's device, as opposed to host data."""
        return False

    def adopt(self, value: Any) -> Array:
        """Any library's array on this device as one of this space's, in the same memory."""
        raise NotImplementedError

    def from_card(self, array: Array) -> Array:
        """A copy of an array that is on another card."""
        raise NotImplementedError

    def from_host(self, array: np.ndarray) -> Array:
        return self.xp.asarray(array, device=self.device)

    def to_host(self, array: Array) -> np.ndarray:
        raise NotImplementedError

    def arange(self, stop: int) -> Array:
        return self.xp.arange(stop, dtype=self.xp.int64, device=self.device)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any) -> Array:
        return self.xp.full(shape, value, dtype=dtype, device=self.device)

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype=dtype, device=self.device)

    def aligned(self, shape: tuple[int, ...], dtype: Any) -> Array:
        """Like `empty`, starting on a cache line."""
        return self.empty(shape, dtype)

    def cast(self, array: Array, dtype: Any) -> Array:
        return self.xp.astype(array, dtype, copy=False)

    def view(self, array: Array, dtype: Any) -> Array:
        """The same bits as another dtype of the same size."""
        return array.view(dtype)

    def take(self, array: Array, indices: Array, axis: int = 0) -> Array:
        """`take` for indices of any shape, which must be in range."""
        return array.take(indices, axis=axis)

    def put(self, array: Array, index: Array | tuple[Array, ...], values: Array) -> None:
        """Scatter in place. Where an index repeats, any one of its values may land."""
        array[index] = values

    def add_at(self, array: Array, index: Array, values: Array) -> None:
        """Add int64 `values` into a vector in place, counting every repeat of an index."""
        raise NotImplementedError

    def running_sum(self, array: Array) -> Array:
        """int64 sums along the last axis, from an initial zero. They may wrap around."""
        return self.xp.cumulative_sum(
            self.cast(array, self.xp.int64), axis=-1, include_initial=True
        )

    def flatnonzero(self, mask: Array, size: int) -> Array:
        """The indices of a mask that is known to hold `size` true values."""
        return self.xp.searchsorted(self.running_sum(mask)[1:], self.arange(size) + 1)

    def interleave(self, even: Array, odd: Array) -> Array:
        """Alternate two arrays along their first axis."""
        both = self.empty((2 * even.shape[0], *even.shape[1:]), even.dtype)
        both[0::2, ...] = even
        both[1::2, ...] = odd
        return both

    def segment_max(self, keys: Array, offset: Array, segment: Array) -> Array:
        """The largest int64 key in each non-empty run along the last axis.

        Runs are described twice, for either way to reduce: `offset` (runs + 1,) holds their
        bounds, and `segment` holds each key's run.
        """
        raise NotImplementedError

    def ordered_bits(self, values: Array) -> Array:
        """int64 keys that order as the float64 `values` do."""
        return self._flip_negative(self.view(values, self.xp.int64))

    def from_ordered_bits(self, keys: Array) -> Array:
        return self.view(self._flip_negative(keys), self.xp.float64)

    def _flip_negative(self, bits: Array) -> Array:
        return bits ^ ((bits >> 63) & MAGNITUDE_BITS)

    def count_selected(self, mask: Array, sizes: Array) -> tuple[int, int]:
        """How many entries `mask` selects and the sum of their int64 `sizes`, in one wait."""
        ones = self.cast(mask, self.xp.int64)
        both = self.to_host(self.xp.stack([self.xp.sum(ones), self.xp.sum(ones * sizes)]))
        return int(both[0]), int(both[1])


class HostSpace(Space):
    """NumPy. Waiting is free here, so some operations take a shorter way."""

    tile_cells = 1 << 16  # temporaries of this size stay in cache
    histogram_bytes = 1 << 23

    def __init__(self) -> None:
        super().__init__(array_api_compat.numpy, "cpu", "cpu")

    def from_host(self, array: np.ndarray) -> Array:
        return array

    def to_host(self, array: Array) -> np.ndarray:
        return array

    def empty(self, shape: int | tuple[int, ...], dtype: Any) -> Array:
        return np.empty(shape, dtype)

    def full(self, shape: int | tuple[int, ...], value: float, dtype: Any) -> Array:
        array = np.empty(shape, dtype)
        array.fill(value)
        return array

    def aligned(self, shape: tuple[int, ...], dtype: Any) -> Array:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.empty(size + 64, np.uint8)
        return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)

    def cast(self, array: Array, dtype: Any) -> Array:
        return np.asarray(array, dtype)

    def running_sum(self, array: Array) -> Array:
        sums = np.empty((*array.shape[:-1], array.shape[-1] + 1), np.int64)
        sums[..., 0] = 0
        np.add.accumulate(array, axis=-1, dtype=np.int64, out=sums[..., 1:])
        return sums

    def add_at(self, array: Array, index: Array, values: Array) -> None:
        np.add.at(array, index, values)

    def flatnonzero(self, mask: Array, size: int) -> Array:
        return mask.nonzero()[0]

    def segment_max(self, keys: Array, offset: Array, segment: Array) -> Array:
        return np.maximum.reduceat(keys, offset[:-1], axis=-1)

    def count_selected(self, mask: Array, sizes: Array) -> tuple[int, int]:
        return int(np.count_nonzero(mask)), int(sizes.dot(mask))


HOST = HostSpace()
