"""Count support by intersecting bitmaps. Counts add up over blocks of baskets, so only one need fit."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from dbmine.arrays import Ints, later_in_run, pair_keys, renumbering, run_lengths, run_starts, slices
from dbmine.backends.itemsets import WORD, Candidates, Density, Joins, Level, SupportCounter, Transactions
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
    if n_blocks(engine, transactions) == 1:
        return 0
    return 1 + transactions.pairs // engine.resources.rows_within(_CANDIDATE_BYTES)


def n_blocks(engine: Engine, density: Density) -> int:
    """In how many parts the baskets fit the memory budget."""
    rows = density.cells if density.whole_bitmaps else density.n_lines
    return 1 + rows // min(engine.resources.rows_within(_ROW_BYTES), 1 << 29) if engine.in_process else 1


class _BitmapCounter(SupportCounter, Generic[Block]):
    """Holds the only block, or else fetches each in turn for every batch of candidates."""

    def __init__(self, engine: Engine, density: Density, rows: Sql | Block, words: int) -> None:
        """`rows` has `word`, from 0 to `words`, and `code`. Or else it is the only block."""
        self._engine, self._resources, self._group = engine, engine.resources, density.group
        self._n_blocks = n_blocks(engine, density) if isinstance(rows, Sql) else 1
        self._span, self._held = words // self._n_blocks + 1, list[Block]()
        if isinstance(rows, Sql) and self._n_blocks > 1:
            query = sql("{rows} ORDER BY CAST(word // {span} AS INTEGER)", rows=rows, span=self._span)
            self._rows = engine.materialise(query)
            self._batch = self._resources.rows_within(_CANDIDATE_BYTES)
        else:
            self._held = [self._read(engine.arrays(rows)) if isinstance(rows, Sql) else rows]
            self._batch = self._resources.batch_rows(16)
        self._partners = later_in_run(run_lengths(self._group))
        self._counts, self._work = totals = np.zeros((2, len(self._group)), dtype=np.int64)
        for block in self._blocks(lambda: np.arange(len(self._group))):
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
    def _count(self, block: Block, levels: Sequence[Level], left: Ints, added: Ints) -> Ints:
        """The baskets of some itemsets of the last level, in order, each with one more code."""

    @abstractmethod
    def _steps(self, levels: Sequence[Level], left: Ints) -> Ints:
        """The work of counting each of those."""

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
            for block in self._blocks(lambda: live):
                pairs = _added_up(Joins.gather([pairs, *self._resources.map(partial(count, block), tasks)]))
            kept = (item_of[pairs.right] >= 0) & (pairs.count >= candidates.needed[group[pairs.left]])
            yield Joins(item_of[pairs.left], item_of[pairs.right], pairs.count).take(kept)

    def _larger(self, candidates: Candidates, batch: int) -> Iterator[Joins]:
        for left, right in candidates.listed(batch):
            counts = self._counted(candidates.levels, left, right)
            yield Joins(left, right, counts).take(
                counts >= candidates.needed[candidates.levels[-1].group[left]]
            )

    def _counted(self, levels: Sequence[Level], left: Ints, right: Ints) -> Ints:
        items, top = levels[0], levels[-1]
        added, counts = items.partner.take(top.last.take(right)), np.zeros(len(left), dtype=np.int64)
        tasks = self._tasks(self._steps(levels, left))

        def count(block: Block, task: slice) -> None:
            counts[task] += self._count(block, levels, left[task], added[task])

        for block in self._blocks(lambda: np.append(items.partner[np.unique(top.items[left])], added)):
            list(self._resources.map(partial(count, block), tasks))
        return counts

    def _tasks(self, work: Ints) -> list[slice]:
        return list(slices(work, max(int(work.sum()) // (4 * self._resources.threads), _TASK)))

    def _blocks(self, codes: Callable[[], Ints]) -> Iterator[Block]:
        """Blocks that are fetched again hold only these codes (the trimming of DHP)."""
        if self._held:
            yield from self._held
            return
        engine, query = (
            self._engine,
            "FROM {rows} WHERE word >= {low} AND word < {high} AND code IN (FROM {c})",
        )
        wanted = engine.upload({"code": np.unique(codes())})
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

    def __init__(self, engine: Engine, density: Density, words: Sql | Ints) -> None:
        """`words` are those of `Transactions`, or else the bitmaps themselves."""
        if isinstance(words, Sql):
            words = sql("SELECT word, code, bits FROM {words} AS words", words=words)
        super().__init__(engine, density, words, density.span // WORD)

    def _survey(self, block: Ints) -> tuple[Ints, Ints]:
        return popcount(block), self._partners * np.count_nonzero(block, axis=1)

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

    def _steps(self, levels: Sequence[Level], left: Ints) -> Ints:
        return np.full(len(left), self._span)

    def _count(self, block: Ints, levels: Sequence[Level], left: Ints, added: Ints) -> Ints:
        counts, step = np.zeros(len(left), dtype=np.int64), _OPERAND // min(block.shape[1], _TILE)
        for start in range(0, len(left), step):
            roots, branches = _prefix_tree(levels, left[start : start + step], added[start : start + step])
            for offset in range(0, block.shape[1], _TILE):
                tile = block[:, offset : offset + _TILE]
                shared = tile[roots]
                for parents, codes in branches:
                    shared = shared.take(parents, axis=0)
                    shared &= tile.take(codes, axis=0) if block.shape[1] <= _TILE else tile[codes]
                counts[start : start + step] += popcount(shared)
        return counts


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

    def _steps(self, levels: Sequence[Level], left: Ints) -> Ints:
        return np.asarray(levels[0].count[levels[-1].items[left, 0]] // 8 + 16)

    def _read(self, rows: dict[str, Ints]) -> Lines:
        keys, shift = self._from_zero(rows.pop("word")), len(self._group).bit_length()
        keys <<= shift
        keys |= rows.pop("code")
        keys.sort()
        return index_lines(keys, shift, len(self._group))

    def _count(self, block: Lines, levels: Sequence[Level], left: Ints, added: Ints) -> Ints:
        counts = np.zeros(len(left), dtype=np.int64)
        codes = levels[0].partner.take(levels[-1].items.take(left, axis=0))
        count_itemsets(block, np.column_stack([codes, added]).astype(np.int32), counts)
        return counts


def popcount(bitmaps: Ints) -> Ints:
    """The bits of each row. Along short rows, `einsum` takes half the time of `sum`."""
    total = np.uint16 if bitmaps.shape[1] < 1024 else np.uint32
    counts: Ints = np.einsum("ij->i", np.bitwise_count(bitmaps), dtype=total)
    return counts


def _prefix_tree(levels: Sequence[Level], nodes: Ints, codes: Ints) -> tuple[Ints, list[tuple[Ints, Ints]]]:
    """For the last level's `nodes` with `codes` added: the roots, and each depth's parents and codes."""
    branches = []
    for level in reversed(levels):
        new = run_starts(nodes)
        branches.append((new.cumsum() - 1, codes))
        nodes = nodes[new]
        nodes, codes = level.parent.take(nodes), levels[0].partner.take(level.last.take(nodes))
    return codes, branches[::-1]


def _added_up(joins: Joins) -> Joins:
    """Merge neighbouring joins of the same two itemsets."""
    starts = np.flatnonzero(run_starts(pair_keys(joins.left, joins.right)))
    return Joins(joins.left[starts], joins.right[starts], np.add.reduceat(joins.count, starts))
