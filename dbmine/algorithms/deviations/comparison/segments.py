"""Judge segments by their sums in two periods: how much of a change is theirs, and whether it is just noise.

Each row has an effect, and the effects of the current rows less those of the reference make the change. For a
total, a row's effect is its value. For a ratio it is `y - d * (the reference's ratio)`, over its table's `d`,
which covers both a segment that changes its rate and one of an unusual rate that grows.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dbmine.algorithms.series.grids import Flags, Floats, Ints

_TINY = 1e-300


@dataclass(frozen=True)
class Sums:
    """For each segment (across), in the reference and the current table (down)."""

    rows: Floats
    effect: Floats
    squares: Floats
    size: Floats
    """What a change in proportion would be in proportion to: the absolute values, or the denominator."""

    def __sub__(self, other: Self) -> "Sums":
        return Sums(*(a - b for a, b in zip(vars(self).values(), vars(other).values(), strict=True)))

    def take(self, segments: Ints | slice) -> "Sums":
        return Sums(*(statistic[:, segments] for statistic in vars(self).values()))

    def total(self) -> "Sums":
        return Sums(*(statistic.sum(axis=1, keepdims=True) for statistic in vars(self).values()))


@dataclass(frozen=True)
class Attribution:
    scale: Floats
    """Each period's factor from a sum of effects to the metric, as a column."""
    centre: float
    """What was taken from each unit of a ratio's denominator."""
    ratio: bool
    noise: float = 1.0
    """The variance of a change, relative to what it would be if the tables were independent samples."""
    tolerance: float = 0.0
    """A change of up to this share of the values is only their rounding."""

    def moved(self, sums: Sums) -> Flags:
        values = np.abs(sums.effect) + sums.size * (abs(self.centre) if self.ratio else 1)
        return np.asarray(np.abs(self.change(sums)) > self.tolerance * (values * self.scale).sum(axis=0))

    def change(self, sums: Sums) -> Floats:
        before, after = sums.effect * self.scale
        return np.asarray(after - before)

    def size(self, sums: Sums) -> Floats:
        return np.asarray(np.maximum((sums.size * self.scale).sum(axis=0), _TINY))

    def variance(self, sums: Sums) -> Floats:
        return np.asarray(np.maximum((sums.squares * self.scale**2).sum(axis=0), _TINY))

    def relative_change(self, sums: Sums) -> Floats:
        """The change for the segment's size."""
        return self.change(sums) / self.size(sums)

    def gain(self, inside: Sums, whole: Sums) -> Floats:
        """The squared error saved by giving a segment its own pace. Nothing unless it outpaces the rest."""
        rest = whole - inside
        own, other = self.relative_change(inside), self.relative_change(rest)
        gain = (own - other) ** 2 * self.size(inside) * (self.size(rest) / self.size(whole))
        both = inside.rows.any(axis=0) & rest.rows.any(axis=0)
        return np.where(both & self.moved(inside) & (np.abs(own) > np.abs(other)), gain, 0.0)

    def evidence(self, inside: Sums, whole: Sums) -> Floats:
        """A squared z: that the segment's total, or else its typical row, moved unlike the rest's."""
        rest = whole - inside
        part = self.size(inside) / self.size(whole)
        excess = self.change(inside) - part * self.change(whole)
        variance = self.variance(inside) * (1 - part) ** 2 + self.variance(rest) * part**2
        return np.fmax(excess**2 / (variance * self.noise), self._level_evidence(inside, rest, whole))

    def overall_evidence(self, whole: Sums) -> float:
        shift, variance = _shift(whole, whole)
        by_total = self.change(whole) ** 2 / (self.variance(whole) * self.noise)
        return float(np.fmax(by_total, shift**2 / variance)[0])

    def _level_evidence(self, inside: Sums, rest: Sums, whole: Sums) -> Floats:
        (shift, variance), (other, other_variance) = _shift(inside, whole), _shift(rest, whole)
        level, other_level = ((s.effect[0] + self.centre * s.size[0]) / s.rows[0] for s in (inside, rest))
        ratio = level / other_level
        # A general rise may add the same to every row or multiply it. The segment must be unlike both.
        added = (shift - other) ** 2 / (variance + other_variance)
        multiplied = (shift - other * ratio) ** 2 / (variance + other_variance * ratio**2)
        return np.asarray(np.fmin(added, multiplied))


def _shift(sums: Sums, whole: Sums) -> tuple[Floats, Floats]:
    """The change in the mean effect of a row, and its variance if there were truly none."""
    before, after = sums.effect / sums.rows
    own = _scatter(sums)
    pooled = own.sum(axis=0) / sums.rows.sum(axis=0)
    # A few rows can agree by chance, so they borrow a few rows' worth of the whole table's scatter.
    general = _scatter(whole).sum() / whole.rows.sum()
    pooled = pooled + general * 3 / sums.rows.sum(axis=0)
    return after - before, np.maximum((own / sums.rows**2).sum(axis=0), pooled * (1 / sums.rows).sum(axis=0))


def _scatter(sums: Sums) -> Floats:
    """Each period's squares about the mean of both."""
    mean = sums.effect.sum(axis=0) / sums.rows.sum(axis=0)
    scatter = sums.squares - mean * (2 * sums.effect - mean * sums.rows)
    return np.asarray(np.maximum(scatter, 1e-12 * sums.squares))


def paired_noise(attribution: Attribution, cells: Sums) -> float:
    """Tables with the same rows in each cell are not independent samples, so measure their noise instead."""
    if np.mean(cells.rows[0] == cells.rows[1]) < 0.8:
        return 1.0
    cells = cells.take(np.flatnonzero(cells.squares.any(axis=0)))
    if not (count := cells.rows.shape[1]):
        return 1.0
    relative_change, variance = attribution.relative_change(cells), attribution.variance(cells)
    usual = np.quantile(np.abs(relative_change), 0.5, method="lower") * np.sign(np.median(relative_change))
    errors = ((relative_change - usual) * attribution.size(cells)) ** 2 / variance
    # The median of a squared standard normal is 0.455. Few cells estimate it poorly.
    typical = float(np.quantile(errors, 0.5, method="lower")) / 0.455 * (1 + 30 / count)
    return min(1.0, max(typical, 1e-18))
