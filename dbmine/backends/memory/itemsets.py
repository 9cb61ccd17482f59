"""Count support on bitmaps in memory. Counts add up over blocks of baskets, so only one need fit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dbmine.backends.arrays import Ints, later_in_run, pair_keys, renumbering, run_lengths, slices
from dbmine.backends.itemsets import Candidates, Joins, SupportCounter, Transactions
from dbmine.backends.memory.itemset_kernels import Block, count_pairs, count_unions, index_codes, lay_out
from dbmine.engines.base import Engine
from dbmine.engines.fragments import sql

_ROW_BYTES = 40
"""For a row of a block, at the peak of loading it. Dense rows take twice this."""
_PAIR_BYTES = 160
"""For a pair whose count is being added up over blocks."""


def passes(engine: Engine, transactions: Transactions, candidates: int) -> int:
    """How often a level with so many candidates would fetch the rows again."""
    return (
        0
        if _blocks(engine, transactions) == 1
        else 1 + candidates // engine.resources.rows_within(_PAIR_BYTES)
    )


def _blocks(engine: Engine, transactions: Transactions) -> int:
    rows = min(engine.resources.rows_within(_ROW_BYTES * (1 + transactions.dense)), 1 << 29)
    return 1 + transactions.count // rows if engine.in_process else 1


class BitmapCounter(SupportCounter):
    """Counts pairs by listing each basket's, and larger itemsets by intersecting bitmaps."""

    def __init__(self, engine: Engine, transactions: Transactions) -> None:
        self._engine, self._transactions, self._resources = engine, transactions, engine.resources
        self._n_blocks, codes = _blocks(engine, transactions), len(transactions.group)
        self._columns = sql("word, code, bits" if transactions.dense else "word, code")
        self._counts, self._later = np.zeros(codes, dtype=np.int64), np.zeros(codes, dtype=np.int64)
        self._rows, self._span, self._held = transactions.rows, transactions.words // self._n_blocks + 1, None
        if self._n_blocks > 1:
            query = "SELECT {columns} FROM {rows} AS words ORDER BY CAST(word // {span} AS INTEGER)"
            self._rows = engine.materialise(
                sql(query, columns=self._columns, rows=self._rows, span=self._span)
            )
        for number in range(self._n_blocks):
            self._held = None  # let it go before the next is loaded
            self._held = self._load(number, None, self._counts, self._later)
        self._batch = self._resources.batch_rows(16)
        if self._n_blocks > 1:
            self._held, self._batch = None, self._resources.rows_within(_PAIR_BYTES)

    def count_items(self) -> Ints:
        return self._counts

    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        count = self._pairs if len(candidates.levels) == 1 else self._unions
        for joins in count(candidates, min(self._batch, candidates.most // 2)):
            yield joins.take(joins.count >= candidates.needed[candidates.levels[-1].group[joins.left]])

    def _pairs(self, candidates: Candidates, batch: int) -> Iterator[Joins]:
        (items,), group = candidates.levels, self._transactions.group
        live, item_of = items.partner[candidates.live], renumbering(items.partner, len(group))
        most_partners = np.minimum(later_in_run(run_lengths(group)), self._later)

        def count(block: Block, firsts: Ints) -> Joins:
            needed = candidates.needed[group[firsts]] if self._held else np.ones(len(firsts), dtype=np.int64)
            found = np.empty((most_partners[firsts].sum(), 3), dtype=np.int64)
            return Joins(*found[: count_pairs(block, firsts, needed, found)].T.copy())

        for part in slices(most_partners[live], batch):
            tasks = [live[part][task] for task in self._tasks(self._later[live[part]] + 1)]
            pairs = Joins.gather([])
            for block in self._blocks(live):
                pairs = _added_up(Joins.gather([pairs, *self._resources.map(partial(count, block), tasks)]))
            pairs = Joins(item_of[pairs.left], item_of[pairs.right], pairs.count)
            yield pairs.take(pairs.right >= 0)

    def _unions(self, candidates: Candidates, batch: int) -> Iterator[Joins]:
        top = candidates.levels[-1]
        itemsets = candidates.levels[0].partner.astype(np.int32)[top.items]

        def count(block: Block, joins: Joins) -> None:
            count_unions(block, itemsets, joins.left, joins.right, joins.count)

        for left, right in candidates.listed(batch):
            joins = Joins(left, right, np.zeros(len(left), dtype=np.int64))
            tasks = [Joins(left[at], right[at], joins.count[at]) for at in self._tasks(top.count[left])]
            for block in self._blocks(itemsets[candidates.live]):
                list(self._resources.map(partial(count, block), tasks))
            yield joins

    def _tasks(self, work: Ints) -> list[slice]:
        """A few for each thread, unless there is too little work to hand out."""
        return list(slices(work, max(int(work.sum()) // (4 * self._resources.threads), 1 << 20)))

    def _blocks(self, codes: Ints) -> Iterator[Block]:
        """Blocks that are fetched again hold only these codes (the trimming of DHP)."""
        if self._held:
            yield self._held
            return
        for number in range(self._n_blocks):
            yield self._load(number, np.unique(codes), self._counts.copy(), self._later.copy())

    def _load(self, number: int, wanted: Ints | None, counts: Ints, later: Ints) -> Block:
        group, shift = self._transactions.group, len(self._transactions.group).bit_length()
        keys, key_bits = self._sorted_keys(number, wanted, shift)
        codes = np.empty(2 * len(keys), dtype=np.int32)
        bits = np.empty(2 * len(key_bits), dtype=np.uint64)
        size = lay_out(keys, key_bits, shift, group, codes, bits)
        places, starts = np.empty(len(keys), dtype=np.int32), np.zeros(len(group) + 1, dtype=np.int64)
        index_codes(block := Block(codes[:size], bits[:size], places, starts), counts, later)
        return block

    def _sorted_keys(self, number: int, wanted: Ints | None, shift: int) -> tuple[Ints, Ints]:
        """A block's rows as `word << shift | code`, and their bits if they are dense."""
        engine = self._engine
        query = sql("SELECT {columns} FROM {rows} AS words", columns=self._columns, rows=self._rows)
        with engine.scope():
            if self._n_blocks > 1:
                low, high = number * self._span, (number + 1) * self._span
                query = sql("{q} WHERE word >= {low} AND word < {high}", q=query, low=low, high=high)
            if wanted is not None:
                query = sql("{q} AND code IN (FROM {codes})", q=query, codes=engine.upload({"code": wanted}))
            found = engine.arrays(query)
        # Spark's basket numbers leave no room for a code beside them.
        keys = found["word"] if engine.in_process else np.unique(found["word"], return_inverse=True)[1]
        keys = keys.astype(np.int64, copy=False)
        keys <<= shift
        keys |= found["code"]
        if not self._transactions.dense:
            keys.sort()
            return keys, np.empty(0, dtype=np.uint64)
        order = np.argsort(keys)
        return keys[order], found["bits"].astype(np.uint64)[order]


def _added_up(joins: Joins) -> Joins:
    """Merge neighbouring joins of the same two itemsets."""
    starts = np.flatnonzero(np.diff(pair_keys(joins.left, joins.right), prepend=-1))
    return Joins(joins.left[starts], joins.right[starts], np.add.reduceat(joins.count, starts))
