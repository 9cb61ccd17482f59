"""Which earlier rows make a row's baseline: the latest, or those at its place in a season."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dbmine.algorithms.deviations.series import SIGNIFICANCE
from dbmine.algorithms.series.gathering import POINT_BYTES, amount, clock, evenly, latest_points, tick_of
from dbmine.algorithms.series.seasons import find_seasons
from dbmine.call import Call
from dbmine.columns.groups import Groups
from dbmine.columns.types import Column
from dbmine.engines.fragments import alias
from dbmine.engines.tables import Table
from dbmine.errors import Error

_LEAST_CYCLES = 6
"""Three cycles pass before the first score, so a season is taken only where as many follow."""
_LEAST_SHARE = 0.25
"""Of the series. A season that is missed raises false alarms, and a needless one costs only some power."""
_TESTED_COLUMNS = 4


@dataclass(frozen=True)
class Timeline:
    clock: Column
    season: int | str | None
    given_window: int | None

    @property
    def window(self) -> int:
        return self.given_window or (30 if self.season is None else 8)


def make_timeline(
    call: Call, source: Table, time: str | None, season: int | str | None, window: int | None
) -> Timeline | None:
    if time is None:
        if season is not None or window is not None:
            raise Error("season and window need time, the column that orders the rows.")
        return None
    if not call.engine.in_process:
        raise Error("time needs DuckDB, for its running medians. Copy the series there, or leave time out.")
    if call.execution == "sql":
        raise Error('time reads every row, for its running medians, so it cannot run with execution "sql".')
    column = clock(source, time)
    if isinstance(season, str) and column.family not in ("date", "timestamp"):
        raise Error(f'the season "{season}" needs a date or a timestamp. Give a number of time steps.')
    return Timeline(column, season, window)


def with_season(call: Call, timeline: Timeline, groups: Groups, columns: Sequence[str]) -> Timeline:
    """Unless a season was given, the longest of the calendar's that a sample of the series has."""
    if timeline.season is not None or timeline.clock.family not in ("date", "timestamp") or not columns:
        return replace(timeline, season=None if timeline.season == 1 else timeline.season)
    tick, found, tested = alias(tick_of(call.engine, timeline.clock), "tick"), Counter[str](), 0
    for at in evenly(np.arange(len(columns)), _TESTED_COLUMNS):
        rows = groups.numbered([tick, alias(amount(groups.source, columns[at]), "amount")])
        points, grid = latest_points(call.engine, rows, groups, timeline.clock)
        if grid is None:
            return timeline
        # The baseline follows a year of days by itself, and its phases are hours, weekdays and months.
        names = {
            length: cycle for cycle, length in grid.cycles.items() if cycle in ("day", "week") or length <= 12
        }
        names = {length: cycle for length, cycle in names.items() if cycle != "hour"}
        for panel in points.panels(grid, call.engine.resources.batch_rows(POINT_BYTES)):
            lengths = [length for length in names if _LEAST_CYCLES * length <= panel.values.shape[1]]
            counts = find_seasons(panel.values, lengths, SIGNIFICANCE).counts
            found.update({names[length]: count for length, count in counts.items()})
            tested += len(panel.groups)
    seasons = [cycle for cycle in ("day", "week", "year") if found[cycle] >= _LEAST_SHARE * tested > 0]
    if not seasons:
        return timeline
    call.note(
        f"Rows are compared with the same time of earlier {seasons[-1]}s. Give season 1 for the latest times."
    )
    return replace(timeline, season=seasons[-1])
