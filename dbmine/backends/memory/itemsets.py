"""Count support by intersecting bitmaps. Counts add up over blocks of baskets, so only one need fit."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from dbmine.backends.arrays import Ints, later_in_run, pair_keys, renumbering, run_lengths, run_starts, slices
from dbmine.backends.itemsets import WORD, Candidates, Joins, SupportCounter, Transactions
from dbmine.backends.memory.projected_bitmaps import Lines, count_itemsets, count_pairs, index_lines
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql

Block = TypeVar("Block")

_ROW_BYTES = 40
"""For a line or a word, at the peak of loading its block."""
_CANDIDATE_BYTES = 160
_TASK = 1 << 20
"""The least work, in words or lines, that is worth handing to a thread."""
_TILE, _OPERAND = 256, 1 << 17
"""Words of one bitmap, and of all, that numpy intersects at once: they stay in the processor's cache."""


def fetches(engine: Engine, transactions: Transactions) -> int:
    """How often the rows would be fetched again to count all pairs."""
    if _n_blocks(engine, transactions) == 1:
        return 0
    return 1 + transactions.pairs // engine.resources.rows_within(_CANDIDATE_BYTES)


def _n_blocks(engine: Engine, transactions: Transactions) -> int:
    rows = transactions.cells if transactions.whole_bitmaps else transactions.n_lines
    return 1 + rows // min(engine.resources.rows_within(_ROW_BYTES), 1 << 29) if engine.in_process else 1


class _BitmapCounter(SupportCounter, Generic[Block]):
    """Holds the only block, or else fetches each in turn for every batch of candidates."""

    def __init__(self, engine: Engine, transactions: Transactions, rows: Sql, words: int) -> None:
        """`rows` has `word`, from 0 to `words`, and `code`."""
        self._engine, self._resources, self._group = engine, engine.resources, transactions.group
        self._n_blocks = _n_blocks(engine, transactions)
        self._span, self._held = words // self._n_blocks + 1, list[Block]()
        if self._n_blocks == 1:
            self._held = [self._read(engine.arrays(rows))]
            self._batch = self._resources.batch_rows(16)
        else:
            query = sql("{rows} ORDER BY CAST(word // {span} AS INTEGER)", rows=rows, span=self._span)
            self._rows = engine.materialise(query)
            self._batch = self._resources.rows_within(_CANDIDATE_BYTES)
        self._partners = later_in_run(run_lengths(self._group))
        self._counts, self._work = totals = np.zeros((2, len(self._group)), dtype=np.int64)
        for block in self._blocks(np.arange(len(self._group))):
            totals += self._survey(block)

    @abstractmethod
    def _read(self, rows: dict[str, Ints]) -> Block: ...

    @abstractmethod
    def _survey(self, block: Block) -> tuple[Ints, Ints]:
        """For each code, its baskets, and the steps that counting its pairs takes."""

    @abstractmethod
    def _count_pairs(self, block: Block, firsts: Ints, needed: Ints) -> Joins:
        """The pairs of each first code with a later one that reach its needed count."""

    @abstractmethod
    def _count(self, block: Block, itemsets: Ints, counts: Ints) -> None:
        """Add each itemset's baskets to `counts`. `itemsets` holds sorted rows of codes, shape (n, size)."""

    def count_items(self) -> Ints:
        return self._counts

    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        count = self._pairs if len(candidates.levels) == 1 else self._larger
        return count(candidates, min(self._batch, candidates.most // 2))

    def _pairs(self, candidates: Candidates, batch: int) -> Iterator[Joins]:
        """Pairs are too many to list, so only the frequent ones are."""
        (items,), group = candidates.levels, self._group
        live, item_of = items.partner[candidates.live], renumbering(items.partner, len(group))

        def count(block: Block, firsts: Ints) -> Joins:
            needed = candidates.needed[group[firsts]]
            return self._count_pairs(block, firsts, needed if self._held else np.ones_like(needed))

        for part in slices(np.minimum(self._partners, self._work)[live], batch):
            tasks = [live[part][task] for task in self._tasks(self._work[live[part]] + 1)]
            pairs = Joins.gather([])
            for block in self._blocks(live):
                pairs = _added_up(Joins.gather([pairs, *self._resources.map(partial(count, block), tasks)]))
            kept = (item_of[pairs.right] >= 0) & (pairs.count >= candidates.needed[group[pairs.left]])
            yield Joins(item_of[pairs.left], item_of[pairs.right], pairs.count).take(kept)

    def _larger(self, candidates: Candidates, batch: int) -> Iterator[Joins]:
        top, code_of = candidates.levels[-1], candidates.levels[0].partner.astype(np.int32)
        codes = code_of.take(top.items)
        for left, right in candidates.listed(batch):
            itemsets = np.column_stack([codes.take(left, axis=0), codes[right, -1]])
            counts = np.zeros(len(left), dtype=np.int64)
            tasks = self._tasks(candidates.levels[0].count[top.items[left, 0]] // 8 + 16)
            for block in self._blocks(itemsets):
                count = partial(self._count, block)
                list(self._resources.map(lambda at: count(itemsets[at], counts[at]), tasks))  # noqa: B023
            yield Joins(left, right, counts).take(counts >= candidates.needed[top.group[left]])

    def _tasks(self, work: Ints) -> list[slice]:
        return list(slices(work, max(int(work.sum()) // (4 * self._resources.threads), _TASK)))

    def _blocks(self, codes: Ints) -> Iterator[Block]:
        """Blocks that are fetched again hold only these codes (the trimming of DHP)."""
        if self._held:
            yield from self._held
            return
        engine, query = (
            self._engine,
            "FROM {rows} WHERE word >= {low} AND word < {high} AND code IN (FROM {c})",
        )
        wanted = engine.upload({"code": np.unique(codes)})
        for low in range(0, self._n_blocks * self._span, self._span):
            yield self._read(
                engine.arrays(sql(query, rows=self._rows, low=low, high=low + self._span, c=wanted))
            )
        engine.drop(wanted)

    def _from_zero(self, words: Ints) -> Ints:
        if not self._engine.in_process:  # Spark leaves wide gaps between basket numbers
            return np.unique(words, return_inverse=True)[1]
        words = np.require(words, np.int64, "W")
        words -= words.min() if len(words) else 0
        return words


class WholeBitmaps(_BitmapCounter[Ints]):
    """For dense or few baskets: a bitmap for each item, shape (n_codes, n_words). Nothing is compiled."""

    def __init__(self, engine: Engine, transactions: Transactions) -> None:
        rows = sql("SELECT word, code, bits FROM {words} AS words", words=transactions.words)
        super().__init__(engine, transactions, rows, transactions.span // WORD)

    def _survey(self, block: Ints) -> tuple[Ints, Ints]:
        return _popcount(block), self._partners * np.count_nonzero(block, axis=1)

    def _count_pairs(self, block: Ints, firsts: Ints, needed: Ints) -> Joins:
        partners = self._partners[firsts]
        ends = np.cumsum(partners)
        counts = np.zeros(ends[-1], dtype=np.uint32)
        for offset in range(0, block.shape[1], _TILE):
            tile = block[firsts[0] : firsts[-1] + partners[-1] + 1, offset : offset + _TILE].T.copy()
            for at, n, end in zip(
                (firsts - firsts[0]).tolist(), partners.tolist(), ends.tolist(), strict=True
            ):
                words = tile[tile[:, at].nonzero()[0], at : at + n + 1]
                counts[end - n : end] += np.bitwise_count(words[:, 1:] & words[:, :1]).sum(0, np.uint32)
        kept = np.flatnonzero(counts >= np.repeat(needed, partners))
        owner = np.searchsorted(ends, kept, side="right")
        seconds = (firsts + partners + 1 - ends)[owner] + kept
        return Joins(firsts[owner], seconds, counts[kept].astype(np.int64))

    def _read(self, rows: dict[str, Ints]) -> Ints:
        word = self._from_zero(rows["word"])
        bitmaps = np.zeros((len(self._group), word.max(initial=0) + 1), dtype=np.uint64)
        bitmaps[rows["code"], word] = rows["bits"]
        return bitmaps

    def _count(self, block: Ints, itemsets: Ints, counts: Ints) -> None:
        step = _OPERAND // min(block.shape[1], _TILE)
        for start in range(0, len(itemsets), step):
            roots, branches = _prefix_tree(itemsets[start : start + step])
            for offset in range(0, block.shape[1], _TILE):
                tile = block[:, offset : offset + _TILE]
                shared = tile[roots]
                for parents, codes in branches:
                    shared = shared.take(parents, axis=0)
                    shared &= tile[codes]
                counts[start : start + step] += _popcount(shared)


class ProjectedBitmaps(_BitmapCounter[Lines]):
    """For many sparse baskets: kernels make each first item's bitmaps, over its own baskets alone."""

    def __init__(self, engine: Engine, transactions: Transactions) -> None:
        rows = sql("SELECT basket AS word, code FROM {lines} AS lines", lines=transactions.lines)
        super().__init__(engine, transactions, rows, transactions.span)

    def _survey(self, block: Lines) -> tuple[Ints, Ints]:
        return np.diff(block.starts), block.later

    def _count_pairs(self, block: Lines, firsts: Ints, needed: Ints) -> Joins:
        found = np.empty((np.minimum(self._partners, self._work)[firsts].sum(), 3), dtype=np.int64)
        return Joins(*found[: count_pairs(block, firsts, needed, found)].T.copy())

    def _read(self, rows: dict[str, Ints]) -> Lines:
        keys, shift = self._from_zero(rows.pop("word")), len(self._group).bit_length()
        keys <<= shift
        keys |= rows.pop("code")
        keys.sort()
        return index_lines(keys, shift, len(self._group))

    def _count(self, block: Lines, itemsets: Ints, counts: Ints) -> None:
        count_itemsets(block, itemsets, counts)


def _popcount(bitmaps: Ints) -> Ints:
    counts: Ints = np.bitwise_count(bitmaps).sum(axis=1, dtype=np.uint32)
    return counts


def _prefix_tree(itemsets: Ints) -> tuple[Ints, list[tuple[Ints, Ints]]]:
    """The distinct first codes, and then for each depth every node's parent and code."""
    columns = np.ascontiguousarray(itemsets.T)
    new = run_starts(columns[0])
    roots, branches = columns[0][new], []
    for column in columns[1:]:
        begins_parent, new = new, new | run_starts(column)
        nodes = np.flatnonzero(new)
        branches.append((np.cumsum(begins_parent.take(nodes)) - 1, column.take(nodes)))
    return roots, branches


def _added_up(joins: Joins) -> Joins:
    """Merge neighbouring joins of the same two itemsets."""
    starts = np.flatnonzero(run_starts(pair_keys(joins.left, joins.right)))
    return Joins(joins.left[starts], joins.right[starts], np.add.reduceat(joins.count, starts))
