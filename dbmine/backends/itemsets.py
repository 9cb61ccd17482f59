"""What Apriori asks of a backend: the support of the itemsets one item larger than a level's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.arrays import Flags, Ints, later_in_run, locate, pair_keys, run_lengths
from dbmine.engines.fragments import Sql

WORD = 63
"""Baskets in a word of a bitmap: a BIGINT less its sign."""
QUICK = 100_000_000
"""Words that numpy intersects in about a tenth of a second."""


@dataclass(frozen=True)
class Density:
    """How full the baskets are, once each item that can be frequent is replaced by a code."""

    group: Ints
    """Each code's group, shape (n_codes,). Codes go by group, and then rarest first."""
    lines_of: Ints
    """Each code's lines, shape (n_codes,)."""
    baskets: Ints
    """Shape (n_groups,)."""
    span: int
    """The greatest `basket`, on DuckDB."""

    @property
    def n_lines(self) -> int:
        return int(self.lines_of.sum())

    @property
    def pairs(self) -> int:
        """The pairs of codes that share a group."""
        return int(later_in_run(run_lengths(self.group)).sum())

    @property
    def cells(self) -> int:
        """The words in a bitmap of all baskets for every code."""
        return len(self.group) * (self.span // WORD + 1)

    @property
    def whole_bitmaps(self) -> bool:
        """Whether such bitmaps are smaller than the lines, or take less time than loading kernels would."""
        return 3 * self.cells < self.n_lines or self.cells + self.pairs * (self.span // WORD + 4) < QUICK

    def joined_rows(self, width: int) -> float:
        """The rows of a self-join with so many baskets to a row, if items are independent."""
        chance = 1 - (1 - np.minimum(self.lines_of / self.baskets[self.group], 1)) ** width
        total, squares = (np.bincount(self.group, x, len(self.baskets)) for x in (chance, chance**2))
        return float((-(-self.baskets // width) * (total**2 - squares)).sum() / 2)


@dataclass(frozen=True)
class Transactions(Density):
    """The coded baskets."""

    lines: Sql
    """Has `basket` and `code`, perhaps with repeats."""
    words: Sql
    """The same as `word`, `code` and `bits`, with a bit for each of `WORD` baskets, and no repeats."""


@dataclass(frozen=True)
class Joins:
    """Itemsets one larger than a level's, each the union of two siblings, with their counts."""

    left: Ints
    right: Ints
    count: Ints

    def __len__(self) -> int:
        return len(self.count)

    def take(self, kept: Ints | Flags) -> "Joins":
        kept = np.flatnonzero(kept) if kept.dtype == np.bool_ else kept
        return Joins(self.left.take(kept), self.right.take(kept), self.count.take(kept))

    @staticmethod
    def gather(parts: Sequence["Joins"]) -> "Joins":
        """Put batches together, in the order of the prefix tree."""
        nothing = np.empty(0, dtype=np.int64)
        joins = Joins(
            np.concatenate([nothing, *(part.left for part in parts)]),
            np.concatenate([nothing, *(part.right for part in parts)]),
            np.concatenate([nothing, *(part.count for part in parts)]),
        )
        keys = pair_keys(joins.left, joins.right)
        return joins if (keys[1:] >= keys[:-1]).all() else joins.take(np.argsort(keys, kind="stable"))


@dataclass(frozen=True)
class Level:
    """The itemsets of one size, in order. Siblings differ in their last item alone."""

    items: Ints
    """Shape (n_itemsets, size). The other arrays have shape (n_itemsets,)."""
    count: Ints
    group: Ints
    parent: Ints
    """The itemset without its last item, in the level before; for single items, the group."""
    partner: Ints
    """The sibling of the parent that gave the last item; for single items, the code."""

    def __len__(self) -> int:
        return len(self.count)

    @property
    def size(self) -> int:
        return int(self.items.shape[1])

    @cached_property
    def last(self) -> Ints:
        return self.items[:, -1].copy()

    @cached_property
    def keys(self) -> Ints:
        return pair_keys(self.parent, self.last)

    def joinable(self, needed: Ints) -> Ints:
        """The itemsets that reach their group's count, and have a sibling that does."""
        frequent = np.flatnonzero(self.count >= needed[self.group])
        sizes = run_lengths(self.parent[frequent])
        return frequent[np.repeat(sizes > 1, sizes)]

    def find(self, parent: Ints, item: Ints) -> Ints:
        """Find the children that add each item to each parent, or -1."""
        return locate(self.keys, pair_keys(parent, item))

    def extended(self, joins: Joins) -> "Level":
        items = np.column_stack([self.items.take(joins.left, axis=0), self.last[joins.right]])
        return Level(items, joins.count, self.group[joins.left], joins.left, joins.right)


@dataclass(frozen=True)
class Candidates:
    """The unions of two siblings in the last of some levels."""

    levels: Sequence[Level]
    live: Ints
    """The itemsets that take part, in order."""
    needed: Ints
    """The count that a union must reach, shape (n_groups,). It may rise between batches."""
    listed: Callable[[int], Iterator[tuple[Ints, Ints]]]
    """Lists the pairs of siblings in batches of a size, less those known to have a rare subset."""
    most: int
    """A batch of more joins than this has been cut short."""


class SupportCounter(ABC):
    """Counts baskets, one level of the prefix tree after another."""

    @abstractmethod
    def count_items(self) -> Ints:
        """The number of baskets that hold each code, shape (n_codes,)."""

    @abstractmethod
    def count_joins(self, candidates: Candidates) -> Iterator[Joins]:
        """Find, in batches, the candidates that reach the needed count."""
