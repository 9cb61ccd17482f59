"""Running medians that leave out earlier incidents, over a block of series laid end to end."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dbmine.algorithms.deviations.rounding import ROUNDING
from dbmine.algorithms.series.gathering import POINT_BYTES
from dbmine.algorithms.series.grids import Flags, Floats, Ints
from dbmine.engines.resources import Resources

_PASSES = 12
_FEWEST = 3
_IQR_TO_DEVIATION = 0.7413


class Baseline(NamedTuple):
    """For each point. NaN where too few came before it."""

    baseline: Floats
    support: Floats
    """How many points made the baseline."""
    lately: Floats
    """The mean absolute error of those points."""


@dataclass(frozen=True)
class Windows:
    age: Ints
    """How many points of its own series come before each."""
    width: int
    step: int
    """How many windows are laid out at once."""

    def of(self, values: Floats, points: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Some of the points at a time, each with the values before it, and NaN where its series has none."""
        views = sliding_window_view(np.append(np.full(self.width, np.nan), values), self.width)
        for start in range(0, len(points), self.step):
            some = points[start : start + self.step]
            earlier = views[some]
            young = np.flatnonzero(self.age[some] < self.width)
            foreign = np.arange(self.width, 0, -1) > self.age[some[young], None]
            earlier[young] = np.where(foreign, np.nan, earlier[young])
            yield some, earlier

    def count(self, flags: Flags) -> Ints:
        """How many in each point's window are flagged."""
        running = np.zeros(len(flags) + 1, np.int64)
        np.cumsum(flags, out=running[1:])
        return running[:-1] - running.take(self._firsts)

    def total(self, values: Floats) -> Floats:
        """The sum of each point's window. A running sum would carry a huge value's rounding far onwards."""
        totals = np.append(0.0, np.convolve(values, np.ones(self.width))[: len(values) - 1])
        young = np.flatnonzero(self.age < self.width)
        totals[young] = np.add.reduceat(values, np.column_stack([self._firsts[young], young]).ravel())[::2]
        return totals

    @cached_property
    def _firsts(self) -> Ints:
        return np.arange(len(self.age)) - np.minimum(self.age, self.width)


def reach(width: int) -> int:
    """How far back a point depends on others: a window for each pass, and one more for `lately`."""
    return (_PASSES + 1) * width


def rolling_baseline(
    resources: Resources, values: Floats, ages: Ints, width: int, threshold: float
) -> Baseline:
    """`ages` counts the points of its own series before each. Parts that fit the cache share the cores."""
    step, found = max(resources.batch_rows(2 * POINT_BYTES), 4 * reach(width)), np.empty((3, len(values)))

    def fill(start: int) -> None:
        first, stop = max(start - reach(width), 0), min(start + step, len(values))
        windows = Windows(
            np.minimum(ages[first:stop], np.arange(stop - first)),
            width,
            resources.batch_rows(POINT_BYTES * width),
        )
        for line, statistic in zip(
            found, _rolling_baseline(values[first:stop], windows, threshold), strict=True
        ):
            line[start:stop] = statistic[start - first :]

    list(resources.map(fill, range(0, len(values), step)))
    return Baseline(*found)


def _rolling_baseline(values: Floats, windows: Windows, threshold: float) -> Baseline:
    """Whether a point is an incident depends on the incidents before it.

    So each pass leaves out those that the last one found, and revisits only the points that they affect.
    Where incidents leave too little of a window, the series has moved for good, and all of the window counts.
    """
    present, everywhere = ~np.isnan(values), np.arange(len(values))
    first, first_support = np.full((2, len(values)), np.nan), windows.count(present)
    _measure(values, first_support, windows, everywhere, first)
    usual, support, incidents = first.copy(), first_support, np.zeros(len(values), np.bool_)
    for _ in range(_PASSES - 1):
        found = np.abs(values - usual[0]) > threshold * usual[1] + ROUNDING * np.abs(usual[0])
        if (found == incidents).all():
            break
        affected = np.flatnonzero(windows.count(found != incidents))
        incidents, support = found, windows.count(present & ~found)
        _measure(np.where(incidents, np.nan, values), support, windows, affected, usual)
        moved = np.flatnonzero(support < max(_FEWEST, windows.width // 5))
        usual[:, moved], support[moved] = first[:, moved], first_support[moved]
    errors = np.where(incidents, np.nan, np.abs(values - usual[0]))
    return Baseline(usual[0], support.astype(np.float64), _means(errors, windows))


def _measure(values: Floats, support: Ints, windows: Windows, points: Ints, into: Floats) -> None:
    """Write each point's window's median and deviation."""
    into[:, points] = np.nan
    for some, earlier in windows.of(values, points[support[points] >= _FEWEST]):
        earlier.sort(axis=1)
        first, last = np.arange(len(some)) * windows.width, support[some] - 1
        low, high = earlier.take(first + last // 4), earlier.take(first + last - last // 4)
        median = (earlier.take(first + last // 2) + earlier.take(first + (last + 1) // 2)) / 2
        # A few points give too uncertain a deviation to call the next one an incident at the usual distance.
        into[0, some], into[1, some] = median, (high - low) * _IQR_TO_DEVIATION * (1 + 4 / last)


def _means(values: Floats, windows: Windows) -> Floats:
    known = ~np.isnan(values)
    sums, count = windows.total(np.where(known, values, 0.0)), windows.count(known)
    return np.where(count >= _FEWEST, sums / np.maximum(count, 1), 0.0)
