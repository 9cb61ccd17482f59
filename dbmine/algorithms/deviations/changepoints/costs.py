"""What a segment costs under each kind of change.

A cost works on running sums, taken about the segment's first point so that a large level costs no precision.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self, TypeAlias

import numpy as np

from dbmine.algorithms.series.grids import Floats, Ints

Sums: TypeAlias = list[Floats]


@dataclass(frozen=True)
class Cost(ABC):
    values: Floats
    sums: ClassVar[int]

    @abstractmethod
    def terms(self, firsts: Ints, points: slice) -> Sums:
        """What each of the points (across) adds to the sums of a segment with each first point (down)."""

    @abstractmethod
    def of(self, sums: Sums, lengths: Floats) -> Floats:
        """The costs of segments."""

    def _away(self, firsts: Ints, points: slice) -> Floats:
        return self.values[points] - self.values[firsts, None]


@dataclass(frozen=True)
class LevelCost(Cost):
    """A cost whose fit is decided by the segment's mean, so that a run of points can stand as one."""

    weights: Floats = field(default_factory=lambda: np.empty(0))
    """How many points each value stands for, once they are `pooled`."""

    def pooled(self, edges: Ints) -> Self:
        """With the points between each two edges as one. Every segmentation's total changes alike."""
        firsts, lengths = self.values[edges[:-1]], np.diff(edges)
        away = np.add.reduceat(self.values - firsts.repeat(lengths), edges[:-1])
        return replace(self, values=firsts + away / lengths, weights=lengths.astype(np.float64))

    @abstractmethod
    def levels(self, sums: Sums, lengths: Floats, firsts: Ints) -> Floats:
        """The segments' means."""

    @abstractmethod
    def turn_above(self, levels: Floats, gain: float) -> Floats:
        """No value below this fits a higher level as well, if that one costs each point `gain` more."""

    @abstractmethod
    def turn_below_negated(self, levels: Floats, gain: float) -> Floats:
        """The same for a lower level, where both `levels` and the result are negated."""


@dataclass(frozen=True)
class MeanCost(LevelCost):
    """The squared error about a constant."""

    sums = 2

    def terms(self, firsts: Ints, points: slice) -> Sums:
        y = self._away(firsts, points)
        weighted = y * self.weights[points]
        return [weighted, weighted * y]

    def of(self, sums: Sums, lengths: Floats) -> Floats:
        y, yy = sums
        return yy - y * y / lengths

    def levels(self, sums: Sums, lengths: Floats, firsts: Ints) -> Floats:
        return sums[0] / lengths + self.values[firsts, None]

    def turn_above(self, levels: Floats, gain: float) -> Floats:
        return levels + math.sqrt(gain) / 2

    turn_below_negated = turn_above


@dataclass(frozen=True)
class VarianceCost(LevelCost):
    """Twice the negative normal log-likelihood, where `values` are positive squared deviations.

    Levels in the ratio r fit equally well at the lower one times ln r / (1 - 1 / r). The higher costs each
    point of the lower ln r + 1 / r - 1 more, and the lower each point of the higher r - 1 - ln r.
    """

    sums = 1

    def terms(self, firsts: Ints, points: slice) -> Sums:
        return [np.tile(self.values[points] * self.weights[points], (len(firsts), 1))]

    def of(self, sums: Sums, lengths: Floats) -> Floats:
        return lengths * np.log(sums[0] / lengths + 1e-300)

    def levels(self, sums: Sums, lengths: Floats, firsts: Ints) -> Floats:
        return sums[0] / lengths

    def turn_above(self, levels: Floats, gain: float) -> Floats:
        log_ratio = max(math.sqrt(2 * gain), gain, 1e-300)
        return levels * (log_ratio / -math.expm1(-log_ratio))

    def turn_below_negated(self, levels: Floats, gain: float) -> Floats:
        excess = max(math.sqrt(2 * gain), gain, 1e-300)
        return levels * (math.log1p(excess) / excess)


@dataclass(frozen=True)
class TrendCost(Cost):
    """The squared error about a straight line in time."""

    times: Floats
    sums = 5

    def terms(self, firsts: Ints, points: slice) -> Sums:
        x, y = self.times[points] - self.times[firsts, None], self._away(firsts, points)
        return [y, y * y, x, x * x, x * y]

    def of(self, sums: Sums, lengths: Floats) -> Floats:
        y, yy, x, xx, xy = sums
        mean_x = x / lengths
        covariance = xy - mean_x * y
        return yy - y * y / lengths - covariance / (xx - mean_x * x + 1e-300) * covariance
