"""A panel as the methods are to see it: without its seasons, its shocks, or the zeros outside its life."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dbmine.algorithms.series.grids import Flags, Floats, Ints
from dbmine.algorithms.series.seasons import Seasons, find_seasons
from dbmine.algorithms.series.shocks import level_shifts, spikes

_MOST_SHIFTS = 2
"""More than these are the series' usual way of moving."""
_LONG_RUN = 8


@dataclass(frozen=True)
class History:
    values: Floats
    """Shape (n_series, n_periods), as in a `Panel`."""
    seasons: Seasons
    scaled: Floats
    """Seasonally adjusted, on the seasons' scale and at the latest level. NaN at spikes."""
    spiked: Flags
    shifted: Flags
    stopped: Flags
    """Which series had a spike, had a shift of level, and have long been 0, each of shape (n_series,)."""

    @cached_property
    def adjusted(self) -> Floats:
        """`scaled` in the values' own units."""
        return self.seasons.scale.inverse(self.scaled)

    @cached_property
    def spans(self) -> Ints:
        """The periods from each series' first value to its end."""
        return np.asarray(self.scaled.shape[1] - (self.scaled == self.scaled).argmax(axis=1))

    @cached_property
    def counts(self) -> Ints:
        return np.asarray(np.count_nonzero(self.scaled == self.scaled, axis=1))


def history_of(values: Floats, lengths: Sequence[float], significance: float) -> History:
    values, stopped = _lifetime(values, min(lengths, default=1))
    seasons = find_seasons(values, lengths, significance)
    scaled = seasons.scale.forward(values) - seasons.at(np.arange(-values.shape[1], 0))
    dense = ~seasons.intermittent[:, None]
    spiked = spikes(scaled) & dense
    scaled[spiked] = np.nan
    shifts = level_shifts(scaled) * dense
    shifts[:, -max(int(min(lengths, default=1)) // 4 - 1, 1) :] = 0  # under a quarter of a cycle may yet pass
    shifts *= np.count_nonzero(shifts, axis=1, keepdims=True) <= _MOST_SHIFTS
    scaled += shifts.sum(axis=1, keepdims=True) - shifts.cumsum(axis=1)
    had_spike, had_shift = np.array([spiked.any(axis=1), shifts.any(axis=1)])
    return History(values, seasons, scaled, had_spike, had_shift, stopped)


def _lifetime(values: Floats, cycle: float) -> tuple[Floats, Flags]:
    """Forget the zeros before a launch, and all that came before a stop. Also gives the series that stopped.

    Either is a run of zeros three times as long as any between the series' other values.
    """
    zero, active, places = values == 0, np.abs(values) > 0, np.arange(values.shape[1])
    if not zero.any():
        return values, np.zeros(len(values), np.bool_)
    zeros = zero.cumsum(axis=1)
    runs = zeros - np.maximum.accumulate(zeros * active, axis=1)
    first, last = active.argmax(axis=1)[:, None], places[-1] - active[:, ::-1].argmax(axis=1)[:, None]
    usual = (runs * ((places > first) & (places < last))).max(axis=1, keepdims=True)
    long = np.maximum(3 * usual, _LONG_RUN)
    lived = active.sum(axis=1, keepdims=True) >= _LONG_RUN
    launched = lived & ((zero & (places < first)).sum(axis=1, keepdims=True) >= long)
    stopped = lived & (runs[:, -1:] >= np.maximum(long, min(2 * cycle, 48)))
    return np.where((launched & (places < first)) | (stopped & (places <= last)), np.nan, values), stopped[
        :, 0
    ]
