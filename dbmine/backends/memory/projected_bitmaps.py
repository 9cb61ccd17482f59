"""Sparse baskets: an itemset's bitmaps cover only the baskets of its first, and rarest, item."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.arrays import Ints
from dbmine.engines.jit import kernel

END = -1
_AHEAD = 256
_ONES = np.uint64(0x0101010101010101)
_PAIRS, _NIBBLES, _BYTES = (_ONES * np.uint64(byte) for byte in (0x55, 0x33, 0x0F))


class Lines(NamedTuple):
    """Some baskets, indexed by item."""

    codes: Ints
    """Each basket's distinct codes in order, followed by END. int32."""
    places: Ints
    """Code c is at `places[starts[c] : starts[c + 1]]` of `codes`. int32."""
    starts: Ints
    """Shape (n_codes + 1,)."""
    later: Ints
    """How many codes follow each one in its baskets, in all. Shape (n_codes,)."""


@kernel
def index_lines(keys: Ints, shift: int, n_codes: int) -> Lines:
    """Index sorted keys, `basket << shift | code`, which may repeat."""
    codes, size = np.empty(2 * len(keys), np.int32), 0
    for at in range(len(keys)):
        next_key = keys[at + 1] if at + 1 < len(keys) else -1
        codes[size], codes[size + 1] = keys[at] & ((1 << shift) - 1), END
        size += int(keys[at] != next_key) + int(keys[at] >> shift != next_key >> shift)
    starts, later, following = np.zeros(n_codes + 1, np.int64), np.zeros(n_codes, np.int64), 0
    for at in range(size - 1, -1, -1):
        if codes[at] == END:
            following = 0
        else:
            starts[codes[at]] += 1
            later[codes[at]] += following
            following += 1
    for code in range(n_codes):
        starts[code + 1] += starts[code]
    places = np.empty(starts[n_codes], np.int32)
    for at in range(size - 1, -1, -1):
        if codes[at] != END:
            starts[codes[at]] -= 1
            places[starts[codes[at]]] = at
    return Lines(codes[:size], places, starts, later)


@kernel
def read_ahead(codes: Ints, places: Ints, ahead: Ints) -> None:
    """Copy the code after each of the first places. In one tight loop, the cache misses overlap."""
    for at in range(min(len(places), len(ahead))):
        ahead[at] = codes[places[at] + 1]


@kernel
def count_pairs(lines: Lines, firsts: Ints, needed: Ints, found: Ints) -> int:
    """Write (first, later code, count) to `found`, shape (n, 3), for pairs with the needed count. Gives n."""
    codes, places, starts, _ = lines
    counts, seen = np.zeros(len(starts), np.int64), np.empty(len(starts), np.int32)
    size, ahead = 0, np.empty(_AHEAD, np.int32)
    for task in range(len(firsts)):
        first, n_seen = firsts[task], 0
        own = places[starts[first] : starts[first + 1]]
        for basket in range(len(own)):
            if basket % _AHEAD == 0:
                read_ahead(codes, own[basket:], ahead)
            at, code = own[basket] + 1, ahead[basket % _AHEAD]
            while code != END:
                seen[n_seen] = code
                n_seen += counts[code] == 0
                counts[code] += 1
                at += 1
                code = codes[at]
        for second in seen[:n_seen]:
            if counts[second] >= needed[task]:
                found[size, 0], found[size, 1], found[size, 2] = first, second, counts[second]
                size += 1
            counts[second] = 0
    return size


@kernel
def count_itemsets(lines: Lines, itemsets: Ints, counts: Ints) -> None:
    """Add each itemset's baskets to `counts`. `itemsets` holds sorted rows of codes, shape (n, size)."""
    row_of, start = np.zeros(len(lines.starts), np.int32), 0
    while start < len(itemsets):
        stop, n_rows = start, 1
        while stop < len(itemsets) and itemsets[stop, 0] == itemsets[start, 0]:
            for code in itemsets[stop, 1:]:
                if row_of[code] == 0:
                    row_of[code] = n_rows
                    n_rows += 1
            stop += 1
        bitmaps = project(lines, itemsets[start, 0], row_of, n_rows)
        for at in range(start, stop):
            bitmaps[0] = ~np.uint64(0)
            for code in itemsets[at, 1:]:
                for word in range(bitmaps.shape[1]):
                    bitmaps[0, word] &= bitmaps[row_of[code], word]
            for shared in bitmaps[0]:
                counts[at] += popcount(shared)
        for code in itemsets[start:stop].ravel():
            row_of[code] = 0
        start = stop


@kernel
def project(lines: Lines, first: int, row_of: Ints, n_rows: int) -> Ints:
    """Bitmaps over the baskets of `first`, shape (n_rows, n_words). Row 0 takes the unwanted codes."""
    codes, places, starts, _ = lines
    own = places[starts[first] : starts[first + 1]]
    bitmaps = np.zeros((n_rows, (len(own) + 63) // 64), np.uint64)
    ahead = np.empty(_AHEAD, np.int32)
    for basket in range(len(own)):
        if basket % _AHEAD == 0:
            read_ahead(codes, own[basket:], ahead)
        at, code = own[basket] + 1, ahead[basket % _AHEAD]
        while code != END:
            bitmaps[row_of[code], basket >> 6] |= np.uint64(1) << np.uint64(basket & 63)
            at += 1
            code = codes[at]
    return bitmaps


@kernel
def popcount(word: Any) -> Any:
    """The number of set bits of a uint64. The compiler knows this idiom, and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & _PAIRS)
    word = (word & _NIBBLES) + ((word >> np.uint64(2)) & _NIBBLES)
    return np.int64((((word + (word >> np.uint64(4))) & _BYTES) * _ONES) >> np.uint64(56))
