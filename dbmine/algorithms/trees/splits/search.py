"""What a search for two-way splits seeks, and within which limits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.trees.splits.criteria import Criterion
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import BinStats, Numbers


@dataclass(frozen=True)
class SplitSearch:
    criterion: Criterion
    min_leaf: float
    by_weight: bool
    """Whether the size of a side is its weight, and not its number of rows."""
    with_missing: bool
    """Whether rows that lack the value are tried on both sides. Otherwise they are left out of the gain."""
    scale: Numbers
    """For each node, the size of the sums behind its gains, which sets how far rounding can move them."""
    counts_cuts: bool = False
    """Whether to find how many cuts leave too little on a side."""
    counts_left: int = 0
    """If not 0, so many classes are counted on the left of each best cut."""

    def slack(self, best: Numbers, node: Ints) -> Numbers:
        """How close to the best a gain must be to tie with it."""
        return 1e-11 * (np.where(best > -np.inf, np.abs(best), 0) + self.scale[node])  # type: ignore[no-any-return]

    def room(self, best: Numbers, node: Ints) -> Numbers:
        """How close a bound must be. Bounds and gains round differently, so it is far more."""
        return 100 * self.slack(best, node)

    def least(self, total: Numbers) -> Numbers | float:
        """The least size of a side, from that of both."""
        return self.min_leaf - 1e-6

    def size(self, stats: BinStats) -> Numbers:
        return stats.weight if self.by_weight else stats.rows

    def gain(self, left: BinStats, total: BinStats) -> Numbers:
        """Minus infinity where a side is too small."""
        gain, size, both = self.criterion.gain(left, total), self.size(left), self.size(total)
        gain[np.minimum(size, both - size) < self.least(both)] = -np.inf
        return gain
