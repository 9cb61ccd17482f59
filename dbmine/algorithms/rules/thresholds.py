"""The count that makes an itemset frequent, which may rise while mining, and the limit on results."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from dbmine.arrays import Flags, Ints, pair_keys, ranges, run_lengths
from dbmine.errors import Error

_NEVER = 1 << 62
_LOW_BITS = (1 << 32) - 1


def counts_for(support: float, baskets: Ints) -> Ints:
    """The least count whose share of each number of baskets reaches the support.

    The product 0.07 * 100 exceeds 7, but a quotient of integers is rounded just as the literal
    0.07 is. So thresholds are only ever compared with such quotients.
    """
    below = np.maximum(np.ceil(support * baskets).astype(np.int64) - 1, 1)
    for _ in range(2):
        below += below / baskets < support
    return below


@dataclass(frozen=True)
class Quota:
    """Keep only about this many of each group's commonest patterns, from a size upwards."""

    patterns: int
    from_size: int = 1
    ties: bool = True
    """Whether a pattern is wanted that only ties with the last of a quota filled by smaller ones."""
    ceiling: Ints | None = None
    """For each group, a number that ties may not take it past. If they would, none of them is kept."""


class Threshold:
    """Each group's minimum count and greatest size. Under a quota the count rises during the search."""

    def __init__(self, floor: Ints, max_size: Ints, quota: Quota | None = None) -> None:
        self.quota, self.max_size = quota, max_size
        self.min_count = floor.copy()
        """What a pattern needs to be in the result."""
        self.needed = floor.copy()
        """What one needs that is yet to be counted."""
        self.filled = np.zeros(len(floor), dtype=bool)
        self._best = np.empty(0, dtype=np.int64)

    def offer(self, size: int, group: Ints, count: Ints) -> None:
        """Let patterns that have been counted, each once, raise the threshold."""
        if (quota := self.quota) is None or size < quota.from_size:
            return
        keys = np.sort(np.concatenate([self._best, pair_keys(group, _LOW_BITS - count)]))
        group, count = keys >> 32, _LOW_BITS - (keys & _LOW_BITS)
        place = ranges(1, run_lengths(group))
        last, kept = place == quota.patterns, quota.patterns
        self.filled[group[last]] = True
        self._raise(group[last], count[last])
        if quota.ceiling is not None:
            kept = quota.ceiling[group] + 1
            self._raise(group[place == kept], count[place == kept] + 1)
        self._best = keys[place <= kept]

    def preview(self, size: int, group: Ints, count: Ints) -> bool:
        """The same for patterns that will be offered later. Tells whether the needed count rose."""
        trial, before = deepcopy(self), self.needed.copy()
        trial.offer(size, group, count)
        self._raise(np.arange(len(before)), trial.min_count)
        return bool((self.needed > before).any())

    def end_level(self, size: int) -> None:
        """Say that every pattern of this size has been counted."""
        if self.quota and not self.quota.ties:
            self.needed = self.min_count + self.filled
        self.needed[self.max_size <= size] = _NEVER

    def met(self, group: Ints, count: Ints) -> Flags:
        return count >= self.min_count[group]

    @property
    def kept(self) -> Ints:
        """How many patterns of each group count towards the quota."""
        group = self._best >> 32
        return np.bincount(
            group[self.met(group, _LOW_BITS - (self._best & _LOW_BITS))], None, len(self.needed)
        )

    def _raise(self, group: Ints, count: Ints) -> None:
        self.min_count[group] = np.maximum(self.min_count[group], count)
        np.maximum(self.needed, self.min_count, out=self.needed)


@dataclass(frozen=True)
class Limit:
    """The most rows that a step may produce, and the options that would lower their number."""

    most: int
    what: str
    advice: str

    def check(self, found: float) -> None:
        if found > self.most:
            raise Error(f"there are more than {self.most:,} {self.what}. {self.advice}")
