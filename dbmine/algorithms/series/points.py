"""Many series in memory: end to end as `Points`, or side by side on their grid as a `Panel`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.algorithms.series.grids import Flags, Floats, Grid, Ints, Ticks


@dataclass(frozen=True)
class Panel:
    groups: Ints
    """Each series' group, shape (n_series,)."""
    ends: Ints
    """Each series' last period, shape (n_series,)."""
    values: Floats
    """Shape (n_series, n_periods). A series ends in the last column. NaN before it starts, and in gaps."""
    points: Ints
    cells: Ints
    """The `Points` at positions `points` are at these `cells` of the flattened `values`."""


@dataclass(frozen=True)
class Points:
    """In order of group and time. Each array has shape (n_points,), and an unknown value is NaN."""

    groups: Ints
    ticks: Ticks
    values: Floats

    @cached_property
    def starts(self) -> Ints:
        """Each series' first position, shape (n_series,)."""
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.groups))

    def where(self, kept: Flags) -> "Points":
        return self if kept.all() else Points(self.groups[kept], self.ticks[kept], self.values[kept])

    def series(self) -> Iterator[tuple[int, slice]]:
        """Each series' group and positions."""
        for start, size in zip(self.starts.tolist(), self.sizes.tolist(), strict=True):
            yield int(self.groups[start]), slice(start, start + size)

    def with_zeros(self, grid: Grid, chosen: Flags, end: int) -> "Points":
        """The `chosen` series with 0 in every empty period, from their own first period up to `end`."""
        periods = grid.periods(self.ticks)
        firsts, lasts = periods[self.starts], periods[self.starts + self.sizes - 1]
        sizes = np.where(chosen, np.maximum(lasts, end) - firsts + 1, self.sizes)
        if (sizes == self.sizes).all():
            return self
        steps = np.where(chosen.repeat(self.sizes), periods - firsts.repeat(self.sizes), counting(self.sizes))
        places = (sizes.cumsum() - sizes).repeat(self.sizes) + steps
        every, values = firsts.repeat(sizes) + counting(sizes), np.zeros(sizes.sum())
        every[places], values[places] = periods, self.values
        return Points(self.groups[self.starts].repeat(sizes), grid.ticks(every), values)

    def panels(self, grid: Grid, cells: int, extra: int = 0) -> Iterator[Panel]:
        """Series of like length together, in about so many `cells` if each has `extra` more."""
        periods = grid.periods(self.ticks)
        ends = periods[self.starts + self.sizes - 1]
        lengths = ends - periods[self.starts] + 1
        order, at = np.argsort(-lengths, kind="stable"), 0
        while at < len(order):
            width = int(lengths[order[at]])
            some = order[at : at + max(1, cells // (width + extra))]
            some = some[2 * lengths[some] >= width]
            at, sizes = at + len(some), self.sizes[some]
            points = self.starts[some].repeat(sizes) + counting(sizes)
            places = periods[points] + (np.arange(1, len(some) + 1) * width - 1 - ends[some]).repeat(sizes)
            values = np.full((len(some), width), np.nan)
            values.ravel()[places] = self.values[points]
            yield Panel(self.groups[self.starts[some]], ends[some], values, points, places)


def counting(sizes: Ints) -> Ints:
    """0 to size - 1 for each size in turn."""
    return np.asarray(np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes), np.int64)


def quantile(values: Floats, share: float | Floats) -> Floats:
    """Along the last axis, ignoring NaN, and far quicker than `np.nanquantile`. NaN where all are."""
    ordered = np.sort(values, axis=-1)
    place = np.maximum(np.count_nonzero(ordered == ordered, axis=-1) - 1, 0) * share
    low, high = (
        np.take_along_axis(ordered, rounded(place).astype(np.int64)[..., None], -1)[..., 0]
        for rounded in (np.floor, np.ceil)
    )
    return np.asarray(low + (high - low) * (place % 1))


def mean(values: Floats) -> Floats:
    """Along the last axis, ignoring NaN. 0 where all are."""
    known = values == values
    return np.asarray(np.where(known, values, 0.0).sum(axis=-1) / np.maximum(known.sum(axis=-1), 1))
