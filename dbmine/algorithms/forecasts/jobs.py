"""What is to be forecast, and the bounded panels in which that is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from dbmine.algorithms.forecasts.combination import Forecasts, forecast_panel
from dbmine.algorithms.forecasts.methods import ORIGINS
from dbmine.algorithms.series.gathering import POINT_BYTES, Gathering
from dbmine.algorithms.series.grids import Floats, Grid, Ints
from dbmine.algorithms.series.points import Panel
from dbmine.algorithms.series.seasons import likeliest_length
from dbmine.call import Call

R = TypeVar("R")

_EXPECTED, _SEARCHED = 0.1, 0.002
"""The significance asked of a season that was named or is the calendar's, and of the best of many tried."""


@dataclass(frozen=True)
class Job:
    series: Gathering
    grid: Grid
    lengths: list[float] | None
    """The seasons to test for. With None, each series' own likeliest."""
    horizon: int
    level: float

    @classmethod
    def plan(
        cls,
        series: Gathering,
        season: int | str | Sequence[int | str] | None,
        horizon: int | None,
        level: float,
    ) -> Self:
        grid = series.grid
        assert grid is not None
        lengths = grid.season_lengths(season)
        cycle = round(min(grid.cycles.values(), default=10))
        usual = 2 * cycle if cycle <= 7 else 13 if cycle == 52 else min(cycle, 96)
        return cls(series, grid, lengths if season or grid.per_day else None, horizon or usual, level)

    def over_panels(self, call: Call, work: Callable[[Panel], R]) -> Iterator[R]:
        resources, series = call.engine.resources, self.series
        cells, paths = resources.batch_rows(POINT_BYTES), ORIGINS * self.horizon // 2
        panels = (
            panel for points in series.batches(call) for panel in points.panels(self.grid, cells, paths)
        )
        with call.progress("batches") as advance:
            for result in resources.map(work, panels):
                advance()
                yield result

    def forecast(self, values: Floats) -> Iterator[tuple[Ints, list[float], Forecasts]]:
        """Some of the series at a time, with the seasons that they were tested for."""
        if self.lengths is not None:
            found = forecast_panel(values, self.lengths, _EXPECTED, self.horizon, self.level)
            yield np.arange(len(values)), self.lengths, found
            return
        likeliest = likeliest_length(values)
        for length in np.unique(likeliest).tolist():
            some, lengths = np.flatnonzero(likeliest == length), [length] * (length > 1)
            yield some, lengths, forecast_panel(values[some], lengths, _SEARCHED, self.horizon, self.level)
