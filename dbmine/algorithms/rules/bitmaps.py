"""Where every item's bitmap fits in memory, one scan makes them all, and the items are numbered from them."""

import math
from typing import NamedTuple

import numpy as np

from dbmine.algorithms.rules.baskets import Baskets
from dbmine.algorithms.rules.intervals import Conditions
from dbmine.algorithms.rules.lattice import Items
from dbmine.arrays import Ints
from dbmine.backends.itemsets import QUICK, WORD, Density, SupportCounter
from dbmine.backends.memory.itemsets import WholeBitmaps, popcount
from dbmine.call import Call
from dbmine.engines.fragments import sql

_FEW_BASKETS = 20_000
"""Should their items prove too many, the scan is lost. With more baskets that is both likely and dear."""
_WORD_BYTES = 20
"""A table's bitmaps are held twice while they are put in order, with a count for each word."""


class Coded(NamedTuple):
    """The items that can be frequent, ready to count."""

    items: Items
    spellings: list[str]
    """Each label's value as text."""
    counter: SupportCounter


def item_bitmaps(call: Call, baskets: Baskets, min_count: int) -> Coded | None:
    """For few baskets in one group, unless they have very many frequent items."""
    engine, groups = call.engine, baskets.groups
    if not call.streams or len(groups.baskets) > 1 or groups.span > _FEW_BASKETS:
        return None
    n_words = groups.span // WORD + 1
    most = math.isqrt(2 * QUICK // (n_words + 4))
    words = engine.step("rules/words", lines=baskets.lines, keys=sql("item"), width=WORD)
    found = engine.arrays(engine.step("rules/item_bitmaps", words=words, min_count=min_count, most=most))
    if not 0 < len(found["text"]) < most:
        return None
    bitmaps = np.zeros((len(found["text"]), n_words), np.uint64)
    for bitmap, places, bits in zip(bitmaps, found["words"], found["bits"], strict=True):
        bitmap[places] = bits
    return _numbered(call, bitmaps, found["text"].tolist(), groups.baskets, min_count)


def condition_bitmaps(call: Call, table: Conditions, min_count: int) -> Coded | None:
    """For a table in one group, whose bitmaps are small or dense."""
    engine, groups = call.engine, table.groups
    density = _density(np.array([each.rows for each in table.every], np.int64), groups.baskets, groups.span)
    if (
        not call.streams
        or len(groups.baskets) > 1
        or not density.whole_bitmaps
        or density.cells > engine.resources.rows_within(_WORD_BYTES)
    ):
        return None
    blocks, tests = [], [*map(table.codes_of, table.every)]
    used = {place for place, _, _ in tests}
    for batch in engine.batches(table.coded_rows, engine.resources.batch_rows(4 * len(used) + 8)):
        codes = {place: batch[f"c{place}"].to_numpy() for place in used}
        block = np.zeros((len(table.every), -(-len(batch) // 64)), np.uint64)
        for bitmap, (place, low, high) in zip(block.view(np.uint8), tests, strict=True):
            holds = codes[place] == low if low == high else (codes[place] >= low) & (codes[place] <= high)
            bitmap[: -(-len(batch) // 8)] = np.packbits(holds)
        blocks.append(block)
    bitmaps = np.hstack(blocks)
    del blocks
    return _numbered(call, bitmaps, [*map(str, range(len(table.every)))], groups.baskets, min_count)


def _numbered(call: Call, bitmaps: Ints, spellings: list[str], baskets: Ints, min_count: int) -> Coded:
    """From the bitmaps in the order of their labels. The rarest come first, which keeps candidates few."""
    counts = popcount(bitmaps).astype(np.int64)
    kept = np.flatnonzero(counts >= min_count)
    label = np.argsort(counts[kept], kind="stable")
    density = _density(counts[kept[label]], baskets, int(baskets[0]))
    counter = WholeBitmaps(call.engine, density, bitmaps[kept[label]])
    return Coded(Items(np.arange(len(label)), density.group, label), [spellings[at] for at in kept], counter)


def _density(lines: Ints, baskets: Ints, span: int) -> Density:
    return Density(np.zeros(len(lines), np.int64), lines, baskets, span)
