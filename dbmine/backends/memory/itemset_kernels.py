"""The loops that count support. Each works on the baskets of an itemset's first, and rarest, item."""

from typing import Any, NamedTuple

import numpy as np

from dbmine.backends.arrays import Ints
from dbmine.engines.jit import kernel

END = -1
_ONES = np.uint64(0x0101010101010101)
_PAIRS, _NIBBLES, _BYTES = (_ONES * np.uint64(byte) for byte in (0x55, 0x33, 0x0F))


class Block(NamedTuple):
    """Some words of `Transactions`, by word and by code."""

    codes: Ints
    """Each word's codes in order, followed by END. int32, shape (n_entries,)."""
    bits: Ints
    """uint64, shape (n_entries,). Empty if a word is one basket."""
    places: Ints
    """The entries of code c are `places[starts[c] : starts[c + 1]]`. int32."""
    starts: Ints


@kernel
def popcount(word: Any) -> Any:
    """The number of set bits of a uint64. The compiler knows this idiom, and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & _PAIRS)
    word = (word & _NIBBLES) + ((word >> np.uint64(2)) & _NIBBLES)
    return np.int64((((word + (word >> np.uint64(4))) & _BYTES) * _ONES) >> np.uint64(56))


@kernel
def lay_out(keys: Ints, key_bits: Ints, shift: int, group: Ints, codes: Ints, bits: Ints) -> int:
    """Fill a block's `codes` and `bits` from sorted keys, `word << shift | code`. Gives their length."""
    size, mask = 0, (1 << shift) - 1
    for at in range(len(keys)):
        key, following = keys[at], keys[at + 1] if at + 1 < len(keys) else -1
        if key == following:
            continue
        codes[size] = key & mask
        if len(bits):
            bits[size] = key_bits[at]
        size += 1
        if key >> shift != following >> shift or group[key & mask] != group[following & mask]:
            codes[size] = END
            size += 1
    return size


@kernel
def index_codes(block: Block, counts: Ints, later: Ints) -> None:
    """Fill `places` and `starts`, and add up each code's baskets and the entries that follow it in a word."""
    codes, bits, places, starts = block
    following = 0
    for at in range(len(codes) - 1, -1, -1):
        code = codes[at]
        if code == END:
            following = 0
            continue
        starts[code] += 1
        counts[code] += popcount(bits[at]) if len(bits) else 1
        later[code] += following
        following += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for at in range(len(codes) - 1, -1, -1):
        if codes[at] != END:
            starts[codes[at]] -= 1
            places[starts[codes[at]]] = at


@kernel
def count_pairs(block: Block, firsts: Ints, needed: Ints, found: Ints) -> int:
    """Write (first, later code, count) to `found`, shape (n, 3), for pairs with the needed count. Gives n."""
    codes, bits, places, starts = block
    counts, seen = np.zeros(len(starts), np.int64), np.empty(len(starts), np.int32)
    size = 0
    for task in range(len(firsts)):
        first, n_seen = firsts[task], 0
        for place in places[starts[first] : starts[first + 1]]:
            at = place + 1
            while codes[at] != END:
                shared = popcount(bits[place] & bits[at]) if len(bits) else 1
                seen[n_seen] = codes[at]
                n_seen += (counts[codes[at]] == 0) & (shared > 0)
                counts[codes[at]] += shared
                at += 1
        for second in seen[:n_seen]:
            if counts[second] >= needed[task]:
                found[size, 0], found[size, 1], found[size, 2] = first, second, counts[second]
                size += 1
            counts[second] = 0
    return size


@kernel
def project(block: Block, first: int, row_of: Ints, n_rows: int) -> Ints:
    """Bitmaps over only the baskets of `first`, shape (n_rows, n_words). Row 0 takes the unwanted codes."""
    codes, bits, places, starts = block
    own = places[starts[first] : starts[first + 1]]
    bitmaps = np.zeros((n_rows, len(own) if len(bits) else (len(own) + 63) // 64), np.uint64)
    for nth in range(len(own)):
        at = own[nth] + 1
        while codes[at] != END:
            if len(bits):
                bitmaps[row_of[codes[at]], nth] = bits[own[nth]] & bits[at]
            else:
                bitmaps[row_of[codes[at]], nth >> 6] |= np.uint64(1) << np.uint64(nth & 63)
            at += 1
    return bitmaps


@kernel
def count_unions(block: Block, itemsets: Ints, left: Ints, right: Ints, counts: Ints) -> None:
    """Add each union's baskets to `counts`. `itemsets` holds codes, shape (n_itemsets, size >= 2)."""
    size = itemsets.shape[1]
    row_of, wanted = np.zeros(len(block.starts), np.int32), np.zeros(len(block.starts), np.int32)
    start = 0
    while start < len(left):
        first, stop, n_rows = itemsets[left[start], 0], start, 1
        while stop < len(left) and itemsets[left[stop], 0] == first:
            for position in range(1, size + 1):
                code = itemsets[left[stop], position] if position < size else itemsets[right[stop], size - 1]
                if row_of[code] == 0:
                    row_of[code], wanted[n_rows] = n_rows, code
                    n_rows += 1
            stop += 1
        bitmaps = project(block, first, row_of, n_rows)
        intersect(bitmaps, row_of, itemsets, left[start:stop], right[start:stop], counts[start:stop])
        for code in wanted[1:n_rows]:
            row_of[code] = 0
        start = stop


@kernel
def intersect(bitmaps: Ints, row_of: Ints, itemsets: Ints, left: Ints, right: Ints, counts: Ints) -> None:
    """Count the bits that each union's rows share. Neighbouring unions share the work on their prefix."""
    size, n_words = itemsets.shape[1], bitmaps.shape[1]
    prefixes = np.full((size, n_words), ~np.uint64(0))
    for at in range(len(left)):
        known = 1
        while at and known < size and itemsets[left[at], known] == itemsets[left[at - 1], known]:
            known += 1
        for position in range(known, size):
            row = row_of[itemsets[left[at], position]]
            for word in range(n_words):
                prefixes[position, word] = prefixes[position - 1, word] & bitmaps[row, word]
        row, shared = row_of[itemsets[right[at], size - 1]], 0
        for word in range(n_words):
            shared += popcount(prefixes[size - 1, word] & bitmaps[row, word])
        counts[at] += shared
