"""The frequent itemsets found so far, as a prefix tree held one level to a record."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dbmine.arrays import (
    Flags,
    Ints,
    Lists,
    later_in_run,
    locate,
    pair_keys,
    ranges,
    run_lengths,
    slices,
)
from dbmine.backends.itemsets import Level

_MANY_BASKETS = 20_000
"""With more than this, counting a candidate costs more than looking up each of its subsets."""


@dataclass(frozen=True)
class Hierarchy:
    """How labels generalise one another: groups of a taxonomy, or nested intervals."""

    ancestors: Lists
    """The proper ancestors of each label."""
    clashes: Ints
    """Sorted keys of the pairs of labels that no itemset may hold, in both orders."""

    @staticmethod
    def of(ancestors: Lists, first: Ints, second: Ints) -> "Hierarchy":
        clashes = np.concatenate([pair_keys(first, second), pair_keys(second, first)])
        return Hierarchy(ancestors, np.sort(clashes))


@dataclass(frozen=True)
class Items:
    """The items being mined, by group and then rarest first.

    The same label in two groups is two items. Groups share no basket, so all are mined in
    the same passes and no itemset spans two of them.
    """

    code: Ints
    """Its number in the coded lines."""
    group: Ints
    label: Ints
    """Labels are numbered in the order in which itemsets list them."""
    hierarchy: Hierarchy | None = None

    def __len__(self) -> int:
        return len(self.label)

    def take(self, kept: Ints) -> "Items":
        return Items(self.code[kept], self.group[kept], self.label[kept], self.hierarchy)

    def clash(self, first: Ints, second: Ints) -> Flags:
        if self.hierarchy is None:
            return np.zeros(len(first), dtype=bool)
        return locate(self.hierarchy.clashes, pair_keys(self.label[first], self.label[second])) >= 0

    @cached_property
    def unrelated(self) -> Flags:
        """Flag the items that may join any itemset."""
        if self.hierarchy is None:
            return np.ones(len(self), dtype=bool)
        return ~np.isin(self.label, self.hierarchy.clashes >> 32)


@dataclass
class Lattice:
    """Every level mined so far. `level(1)` lists `items`, in the same order."""

    items: Items
    baskets: Ints
    """The number of baskets in each group."""
    levels: list[Level]
    folded: dict[int, Lists] = field(default_factory=dict)
    """By size, each itemset's perfect extensions, where these were kept out of the tree."""
    pair_keys: Ints = field(default_factory=lambda: np.empty(0, dtype=np.int64))
    """Every frequent pair of items, folded or not."""
    _subsets: dict[int, Ints] = field(default_factory=dict)

    @staticmethod
    def of_items(items: Items, count: Ints, baskets: Ints) -> "Lattice":
        own = np.arange(len(items), dtype=np.int32)
        return Lattice(items, baskets, [Level(own[:, None], count, items.group, items.group, items.code)])

    @property
    def top(self) -> Level:
        return self.levels[-1]

    def level(self, size: int) -> Level:
        return self.levels[size - 1]

    @property
    def starts(self) -> Ints:
        """Where each level begins, when the itemsets of all levels are numbered in one run."""
        return np.cumsum([0, *map(len, self.levels)])

    def paths(self) -> Lists:
        """The items of every itemset, numbered across levels."""
        return Lists.of_rows([level.items for level in self.levels])

    def counts(self) -> Ints:
        return np.concatenate([level.count for level in self.levels])

    def groups(self) -> Ints:
        return np.concatenate([level.group for level in self.levels])

    def subsets(self, size: int) -> Ints:
        """For each itemset and position, find the itemset one smaller that lacks that item."""
        if size not in self._subsets:
            level = self.level(size)
            earlier = [
                self._without(size - 1, position, level.parent, level.last) for position in range(size - 2)
            ]
            self._subsets[size] = np.column_stack([*earlier, level.partner, level.parent])
        return self._subsets[size]

    def _without(self, size: int, position: int, itemsets: Ints, added: Ints) -> Ints:
        """Find each itemset with the item at `position` removed and a later item added."""
        return self.level(size).find(self.subsets(size)[itemsets, position], added)

    def find(self, rows: Ints) -> Ints:
        """Find each sorted row of items in the level of its size, or -1."""
        found = rows[:, 0]
        for size in range(2, rows.shape[1] + 1):
            found = self.level(size).find(found, rows[:, size - 1])
        return found

    def candidates(self, live: Ints, needed: Ints, batch: int) -> Iterator[tuple[Ints, Ints]]:
        """Apriori-gen: join live siblings of the top level, and prune unions with a rare subset.

        The two last items must be a frequent pair. Looking up every other subset as well
        pays only where counting is dear, and needs a tree from which nothing was folded.
        """
        top, partners = self.top, later_in_run(run_lengths(self.top.parent[live]))
        every_subset = self.baskets.sum() > _MANY_BASKETS and not self.folded
        for part in slices(partners, batch):
            firsts = np.arange(part.start, part.stop)
            left, right = np.repeat(live[part], partners[part]), live[ranges(firsts + 1, partners[part])]
            kept = np.minimum(top.count[left], top.count[right]) >= needed[top.group[left]]
            kept &= locate(self.pair_keys, pair_keys(top.last[left], top.last[right])) >= 0
            left, right = left[kept], right[kept]
            for position in range(top.size - 1) if every_subset else ():
                kept = self._without(top.size, position, left, top.last[right]) >= 0
                left, right = left[kept], right[kept]
            if len(left):
                yield left, right
