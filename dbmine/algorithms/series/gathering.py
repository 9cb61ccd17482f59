"""Gather rows into a series for each group. The engine aggregates, and Python gets a number per time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dbmine.algorithms.series.grids import (
    DAY,
    Flags,
    Floats,
    Grid,
    Ints,
    Steps,
    Ticks,
    find_grid,
    grid_of_grain,
    ticks_per_day,
)
from dbmine.algorithms.series.points import Points
from dbmine.algorithms.series.totals import Events, Totals
from dbmine.call import Call
from dbmine.columns.features import from_ticks, ticks
from dbmine.columns.groups import Groups, grouped
from dbmine.columns.roles import cleaned
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, literal, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural

MAX_POINTS = 20_000_000
"""In one series."""
POINT_BYTES = 64
"""About what a point takes in the arrays that work on it."""
_PANELS_PER_SCAN = 16
_MOST_SCANS = 16
_SAMPLED_GROUPS, _SAMPLED_TIMES, _SAMPLED_PERIODS = 200, 20_000, 100
_LOCAL = "TIMESTAMP"
"""The type of a time on the engine's wall clock, which is what days and seasons follow."""


@dataclass(frozen=True)
class Gathering:
    """A plan to fetch every group's series, a bounded batch at a time."""

    groups: Groups
    clock: Column
    """What the points' ticks count."""
    grid: Grid | None
    events: Events
    aggregate: str
    """One of "count", "sum" or "mean"."""
    zeros: bool | None
    """Whether an empty period is 0, or unknown. With None, each series' own values tell."""
    by_period: bool
    """Whether a point is a period of the grid, or a time as it was written."""
    sizes: Ints
    """About how many points each group has, shape (n_groups,)."""
    finished: tuple[float, float]
    """The first and last tick of the periods that the rows cover in full."""

    def batches(self, call: Call) -> Iterator[Points]:
        firsts = np.flatnonzero(
            np.diff(self.sizes.cumsum() // _batch_points(call.engine), prepend=-1)
        ).tolist()
        events = self.events.clustered() if len(firsts) > _MOST_SCANS else self.events
        for first, stop in zip(firsts, [*firsts[1:], self.groups.count], strict=True):
            if (found := events.totals(first, stop)).counts.any():
                yield self._completed(call, self._points(call, found))

    def _points(self, call: Call, found: Totals) -> Points:
        groups, times, totals, counts, _ = found
        if self.grid and self.by_period:
            periods = self.grid.periods(times)
            firsts = np.flatnonzero((np.diff(groups, prepend=-1) > 0) | (np.diff(periods, prepend=0) != 0))
            groups, times = groups[firsts], self.grid.ticks(periods[firsts])
            totals, counts = np.add.reduceat(totals, firsts), np.add.reduceat(counts, firsts)
        if self.aggregate != "count" and counts.max() > 1:
            shared = self.grid.name if self.grid and self.by_period else "time"
            shared = "a period" if shared[0].isdigit() else "an hour" if shared == "hour" else f"a {shared}"
            call.note(f"Rows that share {shared} are one point, their {self.aggregate}.")
        values = totals / np.maximum(counts, 1) if self.aggregate == "mean" else totals
        return Points(groups, times, np.where(counts > 0, values, np.nan))

    def _completed(self, call: Call, points: Points) -> Points:
        """Without unfinished periods, unless a series has no other, and with zeros in the empty ones."""
        first, last = self.finished
        known = ~np.isnan(points.values)
        whole = known & (points.ticks >= first) & (points.ticks <= last)
        used = whole | (known & ~np.logical_or.reduceat(whole, points.starts).repeat(points.sizes))
        if self.grid is None or self.zeros is False:
            return replace(points, values=np.where(used, points.values, np.nan)).where(
                used | (known & (points.ticks < first))
            )
        # A period with rows but no value is unknown, and so holds its place against a zero.
        before = known.cumsum()
        begun = before > (before - known)[points.starts].repeat(points.sizes)
        points = replace(points, values=np.where(used, points.values, np.nan))
        points = points.where(used | (begun & (points.ticks <= last)))
        chosen = np.ones(len(points.starts), np.bool_) if self.zeros else _omits_zeros(points, self.grid)
        if self.zeros is None and chosen.any():
            call.note(
                "Where a series' values suggest that its zeros have no rows, its empty periods count as 0. "
                "Give aggregate 'mean' to take them as unknown."
            )
        filled = points.with_zeros(self.grid, chosen, int(self.grid.periods(np.array([last]))[0]))
        if self.zeros is None:
            filled = filled.where(~np.isnan(filled.values) | chosen.repeat(filled.sizes))
        return filled


def gather(
    call: Call,
    source: Table,
    time: str,
    value: str | None,
    group_by: Sequence[str] | None,
    grain: str | None,
    aggregate: str | None,
    regular: bool = False,
) -> Gathering:
    """Each time is a point, or with a `grain` each period. A `regular` series always has periods."""
    engine, column = call.engine, clock(source, time)
    used = source.find_all([time, *([] if value is None else [value]), *(group_by or ())])
    if grain and not ticks_per_day(column):
        raise Error(f'grain needs a date or a timestamp, and "{column.name}" is {column.type}.')
    if regular and column.family == "date" and grain in ("second", "minute", "hour"):
        raise Error(f'"{column.name}" holds dates, which have no {grain}s. Give a coarser grain.')
    measured = alias(cast(1, "DOUBLE") if value is None else amount(source, value), "amount")
    groups = grouped(engine, engine.pin(source, used), group_by)
    if not groups.rows:
        raise Error(f"{source.label} has no rows.")
    local = grain or (regular and column.family == "timestamp")
    own = replace(column, type=_LOCAL) if local else column
    moment = cleaned(engine, column.name, column.type)
    moment = cast(moment, _LOCAL) if local else moment
    raw = groups.numbered([alias(_ticks(own, moment), "tick"), measured])
    events = Events(engine, raw)
    if not local and groups.rows <= _batch_points(engine):  # the points will be at these very times
        events = events.summed(groups.count)

    present, firsts, lasts, counts = events.spans()
    if not len(present):
        raise Error(f"{source.label} has no row with both a time and a value.")
    if skipped := groups.rows - int(counts.sum()):
        call.note(f"{plural(skipped, 'row')} skipped (the time or the value is NULL or infinite).")
    grid, crowding = _sampled_grid(events, present, own, regular) if not grain else (None, 0.0)
    if regular and column.family == "integer":
        _refuse_written_dates(column, np.append(firsts, lasts))
    if regular and grid is None:
        grain = grain or _grain_of_events((lasts.max() - firsts.min()) / 10**6)
    if value is None and not grain and not regular and crowding == 1:
        raise Error(f'every "{column.name}" has one row, so there is nothing to count. Give value or grain.')

    finished = (firsts.min().item(), lasts.max().item())
    if grain:
        grid = grid_of_grain(grain)
        period = _ticks(own, sql("date_trunc({grain}, {x})", grain=literal(grain), x=moment))
        rows = groups.numbered([alias(period, "tick"), alias(_ticks(own, moment), "moment"), measured])
        events = Events(engine, rows)
        finished, crowding = _finished_periods(call, rows, grid, own, finished[0])
    summed = value is None or aggregate != "mean"
    if grid and regular and not grain:
        finished = tuple(grid.ticks(grid.periods(np.array(finished))).tolist())
    zeros: bool | None = summed and bool(grain or regular)
    if zeros and value is not None and aggregate is None and crowding < 1.1:
        zeros = None

    sizes = np.zeros(groups.count, np.int64)
    sizes[present] = counts
    if grid:
        lengths = (
            grid.periods(lasts if zeros is False else lasts.max(keepdims=True)) - grid.periods(firsts) + 1
        )
        if grain or regular or lengths.sum() <= 20 * counts.sum():
            sizes[present] = lengths
        else:  # too sparse to have seasons
            grid = None
    if sizes.max() > MAX_POINTS:
        raise Error(f"a series has more than {MAX_POINTS:,} points, the limit. Give a coarser grain.")
    if sizes.sum() > max(MAX_POINTS, 1000 * counts.sum()):
        ends = [from_ticks(own, tick.item()) for tick in (firsts.min(), lasts.max())]
        raise Error(f"nearly every period from {ends[0]} to {ends[1]} is empty. Give a coarser grain.")
    how = "count" if value is None else "sum" if summed else "mean"
    return Gathering(groups, own, grid, events, how, zeros, bool(regular or grain), sizes, finished)


def latest_points(engine: Engine, rows: Sql, groups: Groups, column: Column) -> tuple[Points, Grid | None]:
    """The mean `amount` at the latest times of a few groups, and their grid if they mostly fill one."""
    points, counts = _latest(Events(engine, rows), evenly(np.arange(groups.count), _SAMPLED_GROUPS // 10))
    grid = find_grid(column, points.groups, points.ticks, counts) if len(counts) else None
    if grid and np.ptp(grid.periods(points.ticks)) > 20 * len(counts):
        grid = None
    return points, grid


def clock(source: Table, time: str) -> Column:
    """The column that orders a source in time."""
    found = source.find(time)
    column = Column(found, source.schema[found], False)
    if column.family not in (*NUMBERS, *TEMPORAL):
        raise Error(
            f'the time "{found}" is {column.type}, and must be a date, a timestamp or a number. '
            "Convert it in a query."
        )
    return column


def tick_of(engine: Engine, column: Column) -> Sql:
    """A source's time as a BIGINT or a DOUBLE."""
    return _ticks(column, cleaned(engine, column.name, column.type))


def amount(source: Table, wanted: str) -> Sql:
    """A column of numbers or booleans as a DOUBLE, which may be NaN or infinite."""
    column = source.find(wanted)
    type = source.schema[column]
    if family(type) == "boolean":
        return cast(cast(name(column), "INTEGER"), "DOUBLE")
    if family(type) not in NUMBERS:
        raise Error(f'"{column}" is {type}, and must be a number or a boolean. Convert it in a query.')
    return cast(name(column), "DOUBLE")


def evenly(items: Ints, most: int) -> Ints:
    return items[:: -(-len(items) // most)]


def _batch_points(engine: Engine) -> int:
    return _PANELS_PER_SCAN * engine.resources.batch_rows(POINT_BYTES)


def _ticks(column: Column, moment: Sql) -> Sql:
    return cast(ticks(column, moment), "BIGINT" if column.family in (*TEMPORAL, "integer") else "DOUBLE")


def _sampled_grid(events: Events, groups: Ints, column: Column, regular: bool) -> tuple[Grid | None, float]:
    """The grid of some groups' latest times, and the mean number of rows at one of those."""
    points, counts = _latest(events, evenly(groups, _SAMPLED_GROUPS))
    times, grid = points.ticks, find_grid(column, points.groups, points.ticks, counts)
    if grid is None and regular and not ticks_per_day(column):
        gaps = np.diff(np.unique(times))
        grid = Steps(0, times.max().item(), np.quantile(gaps, 0.5, method="lower").item())
    return grid, float(counts.mean())


def _latest(events: Events, groups: Ints) -> tuple[Points, Ints]:
    """Some groups' latest times, with the rows at each."""
    found = events.latest(groups, _SAMPLED_TIMES)
    means = np.where(found.counts > 0, found.sums / np.maximum(found.counts, 1), np.nan)
    return Points(found.groups, found.ticks, means), found.rows


def _refuse_written_dates(column: Column, ends: Ticks) -> None:
    """As numbers, 202412 and 202501 are 89 periods apart."""
    for form, day in (("%Y%m", 1), ("%Y%m%d", 100)):
        years, months = np.divmod(ends // day, 100)
        if ((years >= 1900) & (years <= 2100) & (months >= 1) & (months <= 12) & (ends % day <= 31)).all():
            raise Error(
                f'"{column.name}" looks like dates written as numbers, such as {ends[0]}. '
                f"Convert it in a query: strptime(CAST(... AS VARCHAR), '{form}')."
            )


def _grain_of_events(seconds: float) -> str:
    """Days, or the longest shorter period that gives a history."""
    least = {"day": 14 * DAY, "hour": 6 * 3600, "minute": 10 * 60}
    return next((grain for grain, span in least.items() if seconds >= span), "second")


def _finished_periods(
    call: Call, rows: Sql, grid: Grid, column: Column, earliest: float
) -> tuple[tuple[float, float], float]:
    """The first and last period that the table covers in full, and the mean rows in a group's period.

    The last is unfinished if its rows stop well short of where those of the others do: on Wednesday, where
    weeks have rows until Friday. The first is judged likewise.
    """
    engine = call.engine
    found = engine.arrays(engine.step("series/coverage", rows=rows, limit=_SAMPLED_PERIODS))
    starts, firsts, lasts = (np.asarray(found[key]) for key in ("tick", "earliest", "latest"))
    first, last = grid.periods(np.array([earliest, starts[0]]))
    first -= grid.ticks(first) > earliest
    ends = grid.ticks(grid.periods(starts) + 1)

    def cut_short(which: str, period: int, unused: float, usually: Ticks) -> bool:
        if last - first < 2 or not len(usually):
            return False
        low, middle, high, most = np.quantile(usually, [0.25, 0.5, 0.75, 0.9], method="higher")
        if unused <= max(most, middle + 3 * (high - low)) + 0.02 * grid.seconds * 10**6:
            return False
        start = str(from_ticks(column, int(grid.ticks(np.array(period))))).removesuffix(" 00:00:00")
        state = "unfinished" if which == "last" else "partial"
        call.note(f"The {which} {grid.name}, from {start}, is {state} and left out.")
        return True

    lead = float(earliest - grid.ticks(first))
    first += cut_short("first", first, lead, (firsts - starts)[firsts > earliest])
    last -= cut_short("last", last, ends[0] - lasts[0], (ends - lasts)[1:])
    low, high = grid.ticks(np.array([first, last])).tolist()
    return (low, high), float(found["n"].sum() / found["members"].sum())


def _omits_zeros(points: Points, grid: Grid) -> Flags:
    """For each series with a row for a period, whether those that it lacks are likelier 0 than unknown.

    So they are if it is always positive, and either comes near 0 beside its gaps or is full of gaps.
    """

    def total(values: Floats | Flags) -> Floats:
        return np.add.reduceat(np.nan_to_num(values.astype(np.float64)), points.starts)

    values, follows = points.values, np.diff(points.groups, prepend=-1) == 0
    after_gap = follows & (np.diff(grid.periods(points.ticks), prepend=0) > 1)
    if not after_gap.any():
        return np.zeros(len(points.starts), np.bool_)
    gaps, pairs = total(after_gap), np.maximum(points.sizes - 1, 1)
    step = total(np.abs(np.diff(values, prepend=0)) * follows) / pairs
    beside = total((values + np.roll(values, 1)) / 2 * after_gap) / np.maximum(gaps, 1)
    like_demand = (total(values % 1 > 0) == 0) | (step > 0.2 * beside)
    likely = (beside < 2.5 * step) | ((gaps > pairs / 3) & like_demand)
    return np.asarray((gaps > 0) & (total(values <= 0) == 0) & likely)
