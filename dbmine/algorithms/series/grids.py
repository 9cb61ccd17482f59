"""Evenly spaced times: the grid of a grain, or the one that a sample of times lies on.

Times are `ticks` (see `columns.features.ticks`), and a grid numbers its periods with consecutive integers.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.features import per_number
from dbmine.columns.types import Column
from dbmine.errors import Error

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Ticks: TypeAlias = NDArray[Any]
"""int64, or float64 where the time is a number with a fraction."""

DAY = 86_400
YEAR = 365.25 * DAY
_SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
_MONTHS = {"year": 12, "quarter": 3, "month": 1}
_CYCLES = {"hour": 3600, "day": DAY, "week": 7 * DAY, "year": YEAR}
_ADJECTIVES = {"hour": "hourly", "day": "daily", "week": "weekly", "year": "yearly"}
_MONDAY = 4
"""The first one after 1970 began, in days."""


@dataclass(frozen=True)
class Grid(ABC):
    per_day: int
    """The ticks in a day, or 0 if they are not dates or timestamps."""

    @abstractmethod
    def periods(self, ticks: Ticks) -> Ints:
        """The period whose time is nearest to each tick."""

    @abstractmethod
    def ticks(self, periods: Ints) -> Ticks:
        """The time of each period."""

    @property
    @abstractmethod
    def seconds(self) -> float:
        """The mean length of a period, or 0 off the calendar."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Such as "week" or "15 minutes"."""

    @property
    def cycles(self) -> dict[str, float]:
        """The calendar's cycles that hold several periods, with how many, shortest first."""
        lengths = {cycle: round(span / (self.seconds or np.inf), 9) for cycle, span in _CYCLES.items()}
        return {
            cycle: length
            for cycle, length in lengths.items()
            if length >= (6 if cycle == "hour" else 2) and (length % 1 == 0 or cycle == "year")
        }

    def season_lengths(self, season: int | str | Sequence[int | str] | None) -> list[float]:
        """The periods in each cycle that the `season` option names, shortest first."""
        if season is None:
            return list(self.cycles.values())
        wanted = [season] if isinstance(season, int | str) else season
        for cycle in wanted:
            if isinstance(cycle, str) and cycle not in self.cycles:
                fault = (
                    f"is no cycle of periods of {self.span}"
                    if self.per_day
                    else "needs a date or a timestamp"
                )
                raise Error(f'the season "{cycle}" {fault}. Give a number of periods.')
        return sorted({self.cycles[cycle] if isinstance(cycle, str) else cycle for cycle in wanted} - {1})

    def season_name(self, length: float) -> str:
        named = (_ADJECTIVES[cycle] for cycle, own in self.cycles.items() if own == length)
        return next(named, f"{length:g}-period")

    @property
    def span(self) -> str:
        return self.name if self.name[0].isdigit() else f"one {self.name}"


@dataclass(frozen=True)
class Steps(Grid):
    """Periods of one length."""

    origin: float
    step: float

    def periods(self, ticks: Ticks) -> Ints:
        return np.asarray(np.floor((ticks - self.origin) / self.step + 0.5), np.int64)

    def ticks(self, periods: Ints) -> Ticks:
        return self.origin + periods * self.step

    @property
    def seconds(self) -> float:
        return self.step * DAY / self.per_day if self.per_day else 0.0

    @property
    def name(self) -> str:
        if not self.per_day:
            return f"{self.step:g} {'unit' if self.step == 1 else 'units'}"
        return _counted(self.seconds, _SECONDS)


@dataclass(frozen=True)
class Weekdays(Grid):
    """A period for each of some days of the week."""

    offset: int
    """From midnight to a period's time."""
    days: tuple[int, ...]
    """0 is Monday."""

    def periods(self, ticks: Ticks) -> Ints:
        week, day = np.divmod((ticks - self.offset + self.per_day // 2) // self.per_day - _MONDAY, 7)
        return np.asarray(week * len(self.days) + np.searchsorted(self.days, day), np.int64)

    def ticks(self, periods: Ints) -> Ticks:
        week, place = np.divmod(periods, len(self.days))
        return np.asarray((week * 7 + np.take(self.days, place) + _MONDAY) * self.per_day + self.offset)

    @property
    def seconds(self) -> float:
        return 7 * DAY / len(self.days)

    @property
    def name(self) -> str:
        return "working day"


@dataclass(frozen=True)
class Months(Grid):
    origin: int
    """The month of period 0, counted from January 1970."""
    step: int
    offset: int = 0
    """From the start of a month to a period's time. A month's last day is a day before the next month."""

    def periods(self, ticks: Ticks) -> Ints:
        return (_months((ticks - self.offset) // self.per_day + 14) - self.origin) // self.step

    def ticks(self, periods: Ints) -> Ticks:
        return _first_days(self.origin + periods * self.step) * self.per_day + self.offset

    @property
    def seconds(self) -> float:
        return YEAR * self.step / 12

    @property
    def name(self) -> str:
        return _counted(self.step, _MONTHS)


def ticks_per_day(clock: Column) -> int:
    return {"date": 1, "timestamp": DAY * per_number(clock)}.get(clock.family, 0)


def grid_of_grain(grain: str) -> Grid:
    """The starts of its periods, in microseconds. A week starts on Monday."""
    per_day = DAY * 10**6
    if grain in _MONTHS:
        return Months(per_day, 0, _MONTHS[grain])
    return Steps(per_day, _MONDAY * per_day, _SECONDS[grain] * 10**6)


def find_grid(clock: Column, groups: Ints, ticks: Ticks, rows: Ints) -> Grid | None:
    """The grid of some distinct times, in order within their groups, with the `rows` at each.

    Gives None for the times of events, which keep to no grid.
    """
    per_day, latest = ticks_per_day(clock), ticks.max().item()
    gaps = np.diff(ticks)[np.diff(groups) == 0]
    if not len(gaps):
        gaps = np.diff(np.unique(ticks))
    if not len(gaps):
        return Steps(per_day, latest, per_day or 1)
    if per_day and (months := _monthly(per_day, ticks, gaps)):
        return months
    step = _usual_step(gaps, per_day) or _common_step(gaps, per_day)
    if step is None:
        return None
    grid = Steps(per_day, latest, step)
    if per_day and grid.seconds <= 60 and rows.std() > 0.3 * rows.mean():
        return None  # so many events that they fill every second or minute of the clock
    if step == per_day and rows.mean() < 1.1:
        days = np.unique((grid.periods(ticks) + latest // per_day - _MONDAY) % 7)
        if 4 <= len(days) < 7 and len(np.unique(ticks)) >= 3 * len(days):
            return Weekdays(per_day, latest % per_day, tuple(days.tolist()))
    return grid


def _monthly(per_day: int, ticks: Ticks, gaps: Ticks) -> Months | None:
    """Times about a whole number of months apart, and near one day of the month."""
    days_apart = gaps / per_day
    months_apart = np.rint(days_apart * DAY / (YEAR / 12)).astype(np.int64)
    if months_apart.min() < 1 or np.abs(days_apart - months_apart * YEAR / 12 / DAY).max() > 6:
        return None
    days = ticks // per_day
    forward, backward = (days - _first_days(_months(days + ahead)) for ahead in (0, 14))
    offsets = forward if np.ptp(forward) <= np.ptp(backward) and forward.max() < 28 else backward
    if np.ptp(offsets) > 4 or (np.ptp(offsets) and not np.ptp(gaps)):  # every 4 weeks, or every 30 days
        return None
    values, counts = np.unique(offsets, return_counts=True)
    offset = int(values[counts.argmax()]) * per_day + int(ticks.max()) % per_day
    origin = Months(per_day, 0, 1, offset).periods(ticks).max()
    return Months(per_day, int(origin), int(np.gcd.reduce(months_apart)), offset)


def _usual_step(gaps: Ticks, per_day: int) -> float | None:
    """The gap between most neighbours, where the rest are about multiples of it."""
    step: float = np.quantile(gaps, 0.5, method="lower").item()
    steps = gaps / step
    if np.mean(np.abs(steps - 1) < 0.15) < 2 / 3 or np.mean(np.abs(steps - np.rint(steps)) < 0.15) < 0.9:
        return None
    if isinstance(step, float):
        return float(f"{step:.6g}")
    # Readings come a little early or late.
    units = [per_day * seconds // DAY for seconds in _SECONDS.values()]
    near = (round(step / unit) * unit for unit in units if unit and np.mean(gaps == step) < 0.5)
    return next((whole for whole in near if abs(whole - step) <= 0.02 * step), step)


def _common_step(gaps: Ticks, per_day: int) -> int | None:
    """The step of a sparse series: one that divides every gap, and is more than the clock's resolution."""
    if (gaps % 1).any() or gaps.max() > 2**62:
        return None
    step = int(np.gcd.reduce(gaps.astype(np.int64)))
    coarse = step * DAY >= 300 * per_day if per_day else 50 * step >= np.median(gaps)
    return step if coarse else None


def _counted(length: float, units: dict[str, int]) -> str:
    unit = next((unit for unit, size in units.items() if length % size == 0), "second")
    return unit if length == units[unit] else f"{length / units[unit]:g} {unit}s"


def _months(days: Ticks) -> Ints:
    return days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_days(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
