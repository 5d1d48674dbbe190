"""Sort one node's rows by rank, or sum those of equal rank.

Only the node's own span of ranks matters. Where that and a row's index fit 31 bits together, a
bitonic network sorts them with vector instructions. Large nodes and short spans sort by digits.
"""

from typing import Any

import numpy as np

from gputree.arrays import Array
from gputree.kernels.cpu.cuts import N_CHANNELS
from gputree.kernels.cpu.intrinsics import at, local_array, select
from gputree.kernels.cpu.vectors import (
    WIDTH,
    blend,
    count_bits,
    lane_numbers,
    load,
    lowest_bit,
    mask_bits,
    spread,
    store,
    swap_lanes,
)
from gputree.kernels.structures import MISSING_CODE, MISSING_ITEM, POSITION_BITS, POSITION_MASK
from gputree.rules import int64

MAX_NETWORK_ROWS = 1 << 13
DIGIT_BITS = 11
N_DIGITS = 1 << DIGIT_BITS


def merge_majority(keys: Array, count: int, stats: Array, total: Array, merged: Array) -> int:
    """If most rows share a key, as zeros and missing values do, make one row of them.

    Packs `keys`, and writes their flat `stats` to `merged`. Returns their number, or else `count`.
    """
    first, middle, last = keys[0], keys[at(count >> 1)], keys[at(count - 1)]
    if first != middle and first != last and middle != last:
        return count
    common, width, n_others = select(first == last, first, middle), N_CHANNELS or len(total), 0
    store(keys, count, spread(common))
    for i in range(0, count, WIDTH):
        n_others += count_bits(mask_bits(load(keys, i) != common))
    if 3 * n_others > count or (n_others + 1) * width > len(merged):
        return count
    rest, n_packed = merged[at(n_others * width) :], 0
    for channel in range(width):
        rest[channel] = total[channel]
    for i in range(0, count, WIDTH):
        others = mask_bits(load(keys, i) != common)
        while others:
            row = i + lowest_bit(others)
            keys[at(n_packed)] = keys[at(row)]
            for channel in range(width):
                merged[at(n_packed * width + channel)] = value = stats[at(row * width + channel)]
                rest[channel] -= value
            others, n_packed = others & (others - 1), n_packed + 1
    keys[at(n_others)] = common
    return n_others + 1


def span_of(keys: Array, count: int) -> tuple[int, int, int]:
    """The least and greatest rank, and the rank that stands for missing values, if there are any.

    Otherwise the last is the greatest again. It is the least if all keys are the same.
    """
    low, high, top = np.int32(MISSING_CODE), np.int32(0), np.int32(0)
    for i in range(count):
        key = keys[at(i)]
        low, top = min(low, key), max(top, key)
        high = max(high, select(key < MISSING_CODE, key, np.int32(0)))
    return int64(low), int64(high), select(low == top, low, high + (top == MISSING_CODE))


def sum_by_rank(
    keys: Array, stats: Array, width: int, span: tuple[int, int, int], items: Array, sums: Array
) -> int:
    """Write an item for each rank that has weight, with its flat `sums`. Returns their number."""
    low, high, last = span
    for cell in range((last - low + 1) * width):
        sums[at(cell)] = 0
    for i in range(len(keys)):
        first = (min(keys[at(i)], last) - low) * width
        for channel in range(width):
            sums[at(first + channel)] += stats[at(i * width + channel)]
    n_items = 0
    for rank in range(low, last + 1):
        items[at(n_items)] = select(rank > high, MISSING_ITEM, rank << POSITION_BITS) | (rank - low)
        n_items += sums[at((rank - low + 1) * width - 1)] != 0
    return n_items


def sort_node(
    keys: Array, start: int, count: int, span: tuple[int, int, int], buffers: Array
) -> int:
    """Sort the items of the rows with these `keys`, using them up. Returns which buffer."""
    low, high, last = span
    n_bits, index_bits = _bit_length(last - low), _bit_length(count - 1)
    has_short_span = last - low < min(count >> 3, N_DIGITS)
    items, spare, n_passes = buffers[0, :count], buffers[1, :count], 0
    if count <= MAX_NETWORK_ROWS and n_bits + index_bits <= 31 and not has_short_span:
        for i in range(count):
            keys[at(i)] = ((min(keys[at(i)], last) - low) << index_bits) | i
        store(keys, count, spread(MISSING_CODE))
        _sort_by_network(keys, (count + WIDTH - 1) & -WIDTH)
        origin, mask = (low << POSITION_BITS) + start, (1 << index_bits) - 1
        for i in range(count):
            key = np.int64(keys[at(i)])
            items[at(i)] = origin + ((key >> index_bits) << POSITION_BITS) + (key & mask)
    else:
        for i in range(count):
            items[at(i)] = (np.int64(min(keys[at(i)], last)) << POSITION_BITS) | (start + i)
        n_passes = -(-n_bits // min(DIGIT_BITS, max(index_bits, 4)))
        width = -(-n_bits // n_passes)
        for digit in range(n_passes):
            _sort_by_digit(items, spare, low, digit * width, width, keys)
            items, spare = spare, items
    i = count - 1
    while items[at(i)] >> POSITION_BITS > high:
        items[at(i)] = MISSING_ITEM | (items[at(i)] & POSITION_MASK)
        i -= 1
    return n_passes & 1


def _bit_length(number: int) -> int:
    n_bits = 1
    while number >> n_bits:
        n_bits += 1
    return n_bits


def _sort_by_network(keys: Array, size: int) -> None:
    """Every comparison puts the lesser key first, so those past `size` can be left out."""
    for i in range(0, size, WIDTH):
        vector = load(keys, i)
        vector = _order(vector, swap_lanes(vector, 1), 1)
        vector = _order(vector, swap_lanes(vector, 3), 2)
        vector = _order(vector, swap_lanes(vector, 1), 1)
        vector = _order_fours(_order(vector, swap_lanes(vector, 7), 4))
        store(keys, i, _order_eights(_order(vector, swap_lanes(vector, 15), 8)))
    run = WIDTH
    while run < size:
        pair, j = 0, run
        while j < size:  # each second run meets the one before it, mirrored
            i = j ^ (2 * run - WIDTH)
            one, other = load(keys, i), swap_lanes(load(keys, j), 15)
            store(keys, i, blend(one < other, one, other))
            store(keys, j, swap_lanes(blend(one < other, other, one), 15))
            pair += WIDTH
            j = _lower_of_pair(pair, run) + run
        gap = run >> 1
        while gap >= WIDTH:
            pair, i = 0, 0
            while i + gap < size:
                one, other = load(keys, i), load(keys, i + gap)
                store(keys, i, blend(one < other, one, other))
                store(keys, i + gap, blend(one < other, other, one))
                pair += WIDTH
                i = _lower_of_pair(pair, gap)
            gap >>= 1
        for i in range(0, size, WIDTH):
            vector = load(keys, i)
            store(keys, i, _order_eights(_order(vector, swap_lanes(vector, 8), 8)))
        run *= 2


def _lower_of_pair(pair: int, gap: int) -> int:
    """The `pair`-th index in which the bit `gap` is clear."""
    return pair + (pair & -gap)


def _order(vector: Any, partners: Any, bit: int) -> Any:
    """The lanes whose numbers have the `bit` take the greater key, and their partners the other."""
    lesser = blend(vector < partners, vector, partners)
    greater = blend(vector < partners, partners, vector)
    return blend((lane_numbers() & bit) == 0, lesser, greater)


def _order_fours(vector: Any) -> Any:
    vector = _order(vector, swap_lanes(vector, 2), 2)
    return _order(vector, swap_lanes(vector, 1), 1)


def _order_eights(vector: Any) -> Any:
    return _order_fours(_order(vector, swap_lanes(vector, 4), 4))


def _sort_by_digit(items: Array, out: Array, low: int, shift: int, width: int, like: Array) -> None:
    """A stable pass over `width` bits of each rank less `low`."""
    places, mask = local_array(N_DIGITS, like), (1 << width) - 1
    origin, shift = low << POSITION_BITS, shift + POSITION_BITS
    for digit in range(mask + 1):
        places[digit] = 0
    for i in range(len(items)):
        places[at((items[i] - origin) >> shift & mask)] += 1
    n_before = 0
    for digit in range(mask + 1):
        places[digit], n_before = n_before, n_before + places[digit]
    for i in range(len(items)):
        item = items[i]
        digit = at((item - origin) >> shift & mask)
        place = places[digit]
        out[at(place)], places[digit] = item, place + 1
