"""array-api-strict as a stand-in for a GPU: its arrays refuse to mix with NumPy's.

with strict() as space:
    model = DecisionTreeRegressor(device="cuda").fit(X, y)  # or OnCard(X), as a user's tensor
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

import array_api_strict as xp
import numpy as np

from gputree.arrays import HOST, Space
from gputree.kernels import cuda

DEVICE = xp.Device("device1")
ARRAY = type(xp.asarray(0))
SCALAR_READS = "__bool__", "__int__", "__float__", "__index__"


@contextmanager
def strict():
    """A context in which device="cuda" is a `StrictSpace`, which it yields."""
    on_card = mock.patch.object(ARRAY, "__dlpack_device__", OnCard.__dlpack_device__)
    with on_card, as_the_card(StrictSpace()) as space:
        yield space


@contextmanager
def as_the_card(space):
    with mock.patch.object(cuda, "cuda_space", lambda device="cuda": space):
        yield space


class OnCard:
    """Another library's array on a card: all that shows of it is where it lives."""

    def __init__(self, values):
        self.array = xp.asarray(values, device=DEVICE)

    def __dlpack_device__(self):
        return 2, 0


def download(array):
    return _inside(array).copy()


class StrictSpace(Space):
    """What the standard lacks is done on the NumPy array inside. Every wait is counted."""

    tile_cells = 256  # small enough that tests need several batches

    def __init__(self):
        super().__init__(xp, DEVICE, "strict")
        self.n_waits = 0  # downloads and scalar reads
        self.downloads = []  # their sizes
        self.uploads = []  # their shapes
        self._is_active = False

    @contextmanager
    def activate(self):
        with ExitStack() as stack:
            if not self._is_active:
                flags = {"boolean_indexing": False, "data_dependent_shapes": False}
                stack.enter_context(xp.ArrayAPIStrictFlags(**flags))
                stack.enter_context(HOST.activate())
                stack.enter_context(mock.patch.object(self, "_is_active", True))
                for name in SCALAR_READS:
                    counted = self._counted(getattr(ARRAY, name))
                    stack.enter_context(mock.patch.object(ARRAY, name, counted))
            yield

    @property
    def largest_download(self):
        return max(self.downloads, default=0)

    def _counted(self, read):
        def counted(array):
            self.n_waits += 1
            return read(array)

        return counted

    def holds(self, value):
        return isinstance(value, ARRAY)

    def adopt(self, value):
        return value if self.holds(value) else value.array

    def from_host(self, array):
        self.uploads.append(array.shape)
        return _wrap(array.copy())

    def to_host(self, array):
        self.n_waits += 1
        self.downloads.append(array.size)
        return download(array)

    def view(self, array, dtype):
        return _wrap(_inside(array).view(_inside(self.empty(0, dtype)).dtype))

    def take(self, array, indices, axis=0):
        assert (_inside(indices) >= 0).all()
        return _wrap(_inside(array).take(_inside(indices), axis=axis))

    def put(self, array, index, values):
        index = tuple(map(_inside, index)) if isinstance(index, tuple) else _inside(index)
        assert np.isscalar(values) or values.dtype == array.dtype
        _inside(array)[index] = _inside(values)

    def add_at(self, array, index, values):
        assert array.dtype == values.dtype == xp.int64
        HOST.add_at(_inside(array), _inside(index), _inside(values))

    def segment_max(self, keys, offset, segment):
        assert keys.dtype == xp.int64
        return _wrap(HOST.segment_max(_inside(keys), _inside(offset), _inside(segment)))


def _wrap(array):
    return xp.asarray(array, device=DEVICE)


def _inside(value):
    if np.isscalar(value):
        return value
    assert value.device == DEVICE
    return value._array
