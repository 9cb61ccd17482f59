"""Each group's series, one at a time and with its seasons taken out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dbmine.algorithms.series.gathering import POINT_BYTES, Gathering
from dbmine.algorithms.series.grids import Floats, Grid, Ints, Ticks
from dbmine.algorithms.series.points import Panel, Points
from dbmine.algorithms.series.seasons import find_seasons, seasons_note
from dbmine.call import Call
from dbmine.columns.features import from_ticks, per_number
from dbmine.columns.types import Column, Value
from dbmine.errors import Error

SIGNIFICANCE = 0.002
"""Of a season. A false one would leave its mirror image in the series."""
_LEFT_OF_SEASON = 0.05


@dataclass(frozen=True)
class Series:
    key: tuple[Any, ...]
    clock: Column
    ticks: Ticks
    values: Floats
    positions: Ints
    """Of each point among all the group's, which include a partial first period and closed days."""
    least_noise: float
    """The deviation that the seasonal adjustment may itself have left."""

    @property
    def times(self) -> Floats:
        """Since the first point: in days for dates and timestamps, and else in the column's own unit."""
        unit = per_number(self.clock) * (86_400 if self.clock.family == "timestamp" else 1)
        return np.asarray((self.ticks - self.ticks[0]) / unit, np.float64)

    def time(self, at: int) -> Value:
        return from_ticks(self.clock, self.ticks[at].item())


def adjusted_series(
    call: Call, gathering: Gathering, season: int | str | Sequence[int | str] | None
) -> Iterator[Series]:
    grid, keys, found = gathering.grid, gathering.groups.keys(), Counter[float]()
    if grid is None and season not in (None, 1, [1]):
        raise Error(f'season needs evenly spaced times, and "{gathering.clock.name}" has none. Give a grain.')
    lengths = grid.season_lengths(season) if grid else []
    for points in gathering.batches(call):
        values = _adjusted(call, points, grid, lengths, found) if grid and lengths else points.values
        for group, own in points.series():
            known = np.flatnonzero(~np.isnan(values[own]))
            ticks, raw, adjusted = (x[own][known] for x in (points.ticks, points.values, values))
            removed = float(np.std(raw - adjusted)) if len(known) and values is not points.values else 0.0
            yield Series(keys[group], gathering.clock, ticks, adjusted, known, _LEFT_OF_SEASON * removed)
    if grid and found.total():
        call.note(f"{seasons_note(grid, found, len(keys))} The figures are seasonally adjusted.")


def _adjusted(call: Call, points: Points, grid: Grid, lengths: list[float], found: Counter[float]) -> Floats:
    """The points' values, with NaN in closed phases. Adds the series that have each season to `found`."""

    def adjust(panel: Panel) -> dict[float, int]:
        seasons = find_seasons(panel.values, lengths, SIGNIFICANCE)
        values[panel.points] += (seasons.removed(panel.values) - panel.values).ravel()[panel.cells]
        return seasons.counts

    values, resources = points.values.copy(), call.engine.resources
    for counts in resources.map(adjust, points.panels(grid, resources.batch_rows(POINT_BYTES))):
        found.update(counts)
    return values
