"""The level-wise search for frequent itemsets (Agrawal and Srikant 1994)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import comb, isqrt

import numpy as np

from dbmine.algorithms.rules.lattice import Items, Lattice
from dbmine.algorithms.rules.limits import MAX_RESULTS
from dbmine.algorithms.rules.thresholds import Limit, Threshold
from dbmine.arrays import Ints, Lists, later_in_run, pair_keys, run_lengths
from dbmine.backends.itemsets import Candidates, Joins, SupportCounter

_WORTH_BOUNDING = 20_000
"""Itemsets in a batch. An explosion passes this long before it is costly."""


@dataclass(frozen=True)
class Apriori:
    counter: SupportCounter
    threshold: Threshold
    limit: Limit
    progress: Callable[[], object]
    fold: bool = False
    """Keep out of the tree any item that is in every basket of the itemset it would extend.

    Closed and maximal itemsets can be read from what is left, which may be exponentially smaller.
    """

    def search(self, items: Items, baskets: Ints) -> Lattice:
        """Find every frequent itemset. If the threshold rose, some that now miss it remain in the tree."""
        threshold, count = self.threshold, self.counter.count_items()
        enough = threshold.met(items.group, count)
        threshold.offer(1, items.group[enough], count[enough])
        kept = np.flatnonzero(threshold.met(items.group, count))
        self.limit.check(len(kept))
        lattice = Lattice.of_items(items.take(kept), count[kept], baskets)
        threshold.end_level(1)
        self._preview_pairs(lattice)
        while len(live := lattice.top.joinable(threshold.needed)):
            joins = self._frequent_joins(lattice, live)
            if lattice.top.size == 1:
                lattice.pair_keys = pair_keys(joins.left, joins.right)
            if self.fold:
                joins = _fold_perfect_extensions(lattice, joins)
            if not len(joins):
                break
            lattice.levels.append(lattice.top.extended(joins))
            threshold.end_level(lattice.top.size)
        return lattice

    def _counted(self, lattice: Lattice, live: Ints) -> Iterator[tuple[Joins, bool]]:
        """Batches of joins that an itemset may hold, and whether each was cut short."""
        top, needed, most = lattice.top, self.threshold.needed, max(self.limit.most, MAX_RESULTS)
        listed = partial(lattice.candidates, live, needed)
        for joins in self.counter.count_joins(Candidates(lattice.levels, live, needed, listed, most)):
            clash = lattice.items.clash(top.last[joins.left], top.last[joins.right])
            yield joins.take(~clash), len(joins) > most

    def _preview_pairs(self, lattice: Lattice) -> None:
        """Under a quota, the pairs of the commonest items raise the threshold past most others."""
        if (quota := self.threshold.quota) is None:
            return
        top, live = lattice.top, lattice.top.joinable(self.threshold.needed)
        commonest = live[later_in_run(run_lengths(top.group[live])) < isqrt(12 * quota.patterns) + 2]
        if 2 * len(commonest) < len(live):
            for joins, _ in self._counted(lattice, commonest):
                self.threshold.preview(2, top.group[joins.left], joins.count)

    def _frequent_joins(self, lattice: Lattice, live: Ints) -> Joins:
        top, threshold = lattice.top, self.threshold
        parts: list[Joins] = []
        certain = 0.0
        for joins, cut_short in self._counted(lattice, live):
            if (
                cut_short
                and not parts
                and threshold.preview(top.size + 1, top.group[joins.left], joins.count)
            ):
                return self._frequent_joins(lattice, live)
            threshold.offer(top.size + 1, top.group[joins.left], joins.count)
            parts.append(joins)
            if threshold.quota:
                parts = [part.take(threshold.met(top.group[part.left], part.count)) for part in parts]
            so_far = sum(int(threshold.met(level.group, level.count).sum()) for level in lattice.levels)
            self.limit.check(np.inf if cut_short else so_far + sum(map(len, parts)))
            # Under a quota the threshold may yet rise, and then nothing is certain.
            if len(joins) > _WORTH_BOUNDING and not self.fold and not threshold.quota:
                certain += _least_to_come(lattice, joins, threshold)
                self.limit.check(certain)
            self.progress()
        return Joins.gather(parts)


def _fold_perfect_extensions(lattice: Lattice, joins: Joins) -> Joins:
    top = lattice.top
    added = top.last[joins.right]
    perfect = (joins.count == top.count[joins.left]) & lattice.items.unrelated[added]
    if perfect.any():
        lattice.folded[top.size] = Lists.of_pairs(joins.left[perfect], added[perfect], len(top))
    return joins.take(~perfect)


def _least_to_come(lattice: Lattice, joins: Joins, threshold: Threshold) -> float:
    """A lower bound on the frequent itemsets that these joins lead to, by Max-Miner's argument.

    Adding an item to an itemset loses some baskets, and adding several loses at most the sum.
    So if the smallest losses together fit in the itemset's slack, every choice of them is frequent.
    """
    top = lattice.top
    joins = joins.take(lattice.items.unrelated[top.last[joins.right]])
    left, loss = np.divmod(np.sort(pair_keys(joins.left, top.count[joins.left] - joins.count)), 1 << 32)
    lost, lengths = np.cumsum(loss), run_lengths(left)
    lost -= np.repeat((lost - loss)[np.cumsum(lengths) - lengths], lengths)
    free = np.bincount(left[threshold.met(top.group[left], top.count[left] - lost)])
    choices, itemsets = np.unique(free, return_counts=True)
    return sum(
        times * comb(items, added)
        for items, times in zip(choices.tolist(), itemsets.tolist(), strict=True)
        for added in range(1, min(items, int(threshold.max_size.min()) - top.size, 64) + 1)
    )
