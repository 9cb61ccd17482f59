"""What Apriori asks of a backend: the support of the itemsets one item larger than a level's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.backends.arrays import Flags, Ints, locate, pair_keys, run_lengths
from dbmine.engines.fragments import Sql

WORD = 63
"""Baskets in a word of a bitmap: a BIGINT less its sign."""


@dataclass(frozen=True)
class Transactions:
    """The baskets, with each item that can be frequent replaced by a code."""

    rows: Sql
    """Has `word`, `code` and `bits`. Dense data has a bit for each of `WORD` baskets, and no repeats.

    In sparse data a word is one basket, `bits` is 1, and rows may repeat.
    """
    dense: bool
    count: int
    """The number of rows, at most."""
    words: int
    """The greatest `word`, on DuckDB."""
    group: Ints
    """Each code's group, shape (n_codes,). Codes go by group, and then rarest first."""


@dataclass(frozen=True)
class Joins:
    """Itemsets one larger than a level's, each the union of two siblings, with their counts."""

    left: Ints
    right: Ints
    count: Ints

    def __len__(self) -> int:
        return len(self.count)

    def take(self, kept: Ints | Flags) -> "Joins":
        return Joins(self.left[kept], self.right[kept], self.count[kept])

    @staticmethod
    def gather(parts: Sequence["Joins"]) -> "Joins":
        """Put batches together, in the order of the prefix tree."""
        nothing = np.empty(0, dtype=np.int64)
        joins = Joins(
            np.concatenate([nothing, *(part.left for part in parts)]),
            np.concatenate([nothing, *(part.right for part in parts)]),
            np.concatenate([nothing, *(part.count for part in parts)]),
        )
        return joins.take(np.argsort(pair_keys(joins.left, joins.right), kind="stable"))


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

    @property
    def last(self) -> Ints:
        return self.items[:, -1]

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
