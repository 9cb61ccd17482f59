"""Rule out, all at once, nearly every point at which the best segmentation cannot change.

Take a best change up, from one level to a higher one, and the value `c` that fits both equally well. Moving
the change must not help, so every run that ends at it has a mean below `c`, and every run that starts there
a mean above. Removing it must not help either, so a short segment has to lie far from `c`. Each side thus
bounds `c`, more tightly the further it is read, and once the bounds cross there is no change up at that
point. In noise, about one point in `k` is left after `k` steps. A change down is one up in reverse.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dbmine.algorithms.deviations.changepoints.costs import LevelCost
from dbmine.algorithms.series.grids import Floats, Ints

_MOST_STEPS = 256
_POINTS_PER_STEP = 16
"""A step costs about what the search pays for this many points. Twice the steps drop about half."""

Turn: TypeAlias = Callable[[Floats, float], Floats]


@dataclass
class _Side:
    """What the runs on one side of each point say of `c`. The later side works with negated values."""

    values: Floats
    """Laid out so that a run reads forwards from `at`. Beyond the series they are infinite."""
    turn: Turn
    at: Ints
    run: Floats
    """The sum of as many values as steps were taken: a change may move that far in any longer segment."""
    segment: Floats
    """The sum of `min_size` more values."""
    if_longer: Floats
    if_seen: Floats
    """The least `c`, if the segment is longer than any tried so far, and if it is one of those."""

    @classmethod
    def start(cls, values: Floats, turn: Turn, at: Ints, min_size: int, penalty: float) -> _Side:
        segment = np.zeros(len(at))
        for ahead in range(min_size):
            segment += values[ahead:].take(at)
        least = turn(segment / min_size, penalty / min_size)
        return cls(values, turn, at, np.zeros(len(at)), segment, np.full(len(at), -np.inf), least)

    @property
    def least(self) -> Floats:
        return np.minimum(self.if_longer, self.if_seen)

    def advance(self, step: int, min_size: int, penalty: float) -> None:
        length = step + min_size
        self.run += self.values[step - 1 :].take(self.at)
        self.segment += self.values[length - 1 :].take(self.at)
        np.maximum(self.if_longer, self.run / step, out=self.if_longer)
        worth_it = self.turn(self.segment / length, penalty / length)
        np.minimum(self.if_seen, np.maximum(worth_it, self.if_longer), out=self.if_seen)

    def take(self, kept: Ints) -> _Side:
        statistics = (self.run, self.segment, self.if_longer, self.if_seen)
        return _Side(
            self.values, self.turn, self.at.take(kept), *(statistic.take(kept) for statistic in statistics)
        )


def possible_changes(cost: LevelCost, penalty: float, min_size: int, batch: int) -> Ints:
    """Positions, in order, among which are all the best changes. `batch` points are tested at a time."""
    ups, downs = (
        _rises(cost, values, penalty, min_size, batch) for values in (cost.values, cost.values[::-1])
    )
    return np.union1d(ups, len(cost.values) - downs)


def _rises(cost: LevelCost, values: Floats, penalty: float, min_size: int, batch: int) -> Ints:
    beyond, stop = np.full(_MOST_STEPS + min_size, np.inf), len(values) - min_size + 1
    earlier, later = np.append(values[::-1], beyond), np.append(-values, beyond)

    def among(first: int) -> Ints:
        points = np.arange(first, min(first + batch, stop))
        low = _Side.start(earlier, cost.turn_above, len(values) - points, min_size, penalty)
        high = _Side.start(later, cost.turn_below_negated, points, min_size, penalty)
        return _uncrossed(low, high, min_size, penalty)

    return np.concatenate([among(first) for first in range(min_size, stop, batch)])


def _uncrossed(low: _Side, high: _Side, min_size: int, penalty: float) -> Ints:
    for step in range(1, _MOST_STEPS + 1):
        low.advance(step, min_size, penalty)
        high.advance(step, min_size, penalty)
        if step.bit_count() == 1:
            kept = np.flatnonzero(low.least < -high.least)
            gained = min(len(kept), len(high.at) - len(kept))
            low, high = low.take(kept), high.take(kept)
            if gained < _POINTS_PER_STEP * step:
                break
    return high.at
