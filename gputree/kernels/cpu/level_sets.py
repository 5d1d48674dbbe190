"""The listed levels of nominal nodes, packed for prediction.

A node has 64 bits of its own. If its levels are all below 64, those are their mask. Otherwise the
set is *wide*, and they point into a pool::

    bits    63 ... 18   17 ... 1   0
            start       size       is_bitmap

A bitmap answers in one load. A few levels with high numbers would waste it, so they are searched.
"""

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.intrinsics import at, select
from gputree.kernels.structures import LEVEL_BITS, NO_LEVEL

START_SHIFT = LEVEL_BITS + 2
MAX_WORDS_PER_LEVEL = 4


def pack_sets(listed: Array) -> tuple[Array, Array, Array, Array]:
    """From `Routes.listed`: the nodes, whether each is wide, their bits, and the pool."""
    node, level = listed >> LEVEL_BITS, listed & NO_LEVEL
    first = np.flatnonzero(np.diff(node, prepend=-1))
    count = np.diff(first, append=len(listed))
    n_words = (level[first + count - 1] >> 6) + 1
    is_wide, is_bitmap = n_words > 1, n_words <= MAX_WORDS_PER_LEVEL * count
    size = np.where(is_bitmap, n_words, count)
    start, pool = size.cumsum() - size, np.zeros(size.sum(), np.int64)
    is_bit, rank = is_bitmap.repeat(count), np.arange(len(listed)) - first.repeat(count)
    place = start.repeat(count) + np.where(is_bit, level >> 6, rank)
    np.add.at(pool, place, np.where(is_bit, 1 << (level & 63), level))
    bits = np.where(is_wide, start << START_SHIFT | size << 1 | is_bitmap, pool[start])
    return node[first], is_wide, bits, pool if is_wide.any() else pool[:0].copy()


def is_in_wide_set(pool: Array, bits: int, level: int) -> int:
    """1 or 0. `bits` of 1 stand for the empty set."""
    start, size = bits >> START_SHIFT, (bits & (1 << START_SHIFT) - 1) >> 1
    if bits & 1:
        is_inside = level >> 6 < size
        word = pool[at(start + select(is_inside, level >> 6, 0))]
        return int(is_inside & (word >> (level & 63)))
    while size > 1:
        half = size >> 1
        start += select(pool[at(start + half)] <= level, half, 0)
        size -= half
    return int(pool[at(start)] == level)
