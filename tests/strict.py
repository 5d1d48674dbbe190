"""array-api-strict as a stand-in for a GPU: its arrays refuse to mix with NumPy's."""

import array_api_strict as xp
import numpy as np

from gputree.arrays import HOST, Space

DEVICE = xp.Device("device1")


class StrictSpace(Space):
    """What the standard lacks is done on the NumPy array inside. Every wait is counted."""

    tile_cells = 256  # small enough that tests need several batches

    def __init__(self):
        super().__init__(xp, DEVICE, "strict")
        self.n_waits = 0

    def activate(self):
        return _Strictly()

    def to_host(self, array):
        self.n_waits += 1
        return _inside(array).copy()

    def view(self, array, dtype):
        return self.from_host(_inside(array).view(_inside(self.empty(0, dtype)).dtype))

    def take(self, array, indices, axis=0):
        assert (_inside(indices) >= 0).all()
        return self.from_host(_inside(array).take(_inside(indices), axis=axis))

    def put(self, array, index, values):
        index = tuple(map(_inside, index)) if isinstance(index, tuple) else _inside(index)
        assert np.isscalar(values) or values.dtype == array.dtype
        _inside(array)[index] = _inside(values)

    def segment_max(self, keys, offset, segment):
        assert keys.dtype == xp.int64
        return self.from_host(HOST.segment_max(_inside(keys), _inside(offset), _inside(segment)))


class _Strictly:
    def __enter__(self):
        self.flags = xp.ArrayAPIStrictFlags(boolean_indexing=False, data_dependent_shapes=False)
        self.errors = HOST.activate()
        self.flags.__enter__()
        self.errors.__enter__()

    def __exit__(self, *error):
        self.errors.__exit__(*error)
        self.flags.__exit__(*error)


def _inside(value):
    if np.isscalar(value):
        return value
    assert value.device == DEVICE
    return value._array
