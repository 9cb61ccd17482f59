"""Each method's forecasts of a panel, from its end and from earlier origins that show how it fares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dbmine.algorithms.forecasts.filters import run_smoothers
from dbmine.algorithms.forecasts.history import History
from dbmine.algorithms.forecasts.smoothers import Family, smoothers
from dbmine.algorithms.series.grids import Flags, Floats, Ints
from dbmine.algorithms.series.points import mean, quantile

ORIGINS = 32
METHODS = ("ets", "theta", "seasonal naive", "smoothed rate")
_LEAST_REACH, _CYCLES_REACHED = 120, 8.3
_NAIVE_PRIOR = 0.4


@dataclass(frozen=True)
class Origins:
    """The last period that each forecast has seen. The final origin is the series' end."""

    at: Ints
    """Shape (n_series, n_origins), increasing. -1 where a short series has fewer."""
    spacing: Floats
    """Shape (n_series, 1)."""
    horizon: int

    @classmethod
    def spread(cls, history: History, horizon: int) -> Self:
        """Evenly over the recent past, and not a whole number of cycles apart."""
        cycles = [length * found for length, found in history.seasons.each() if length % 1 == 0][:2]
        recent = np.max(
            [np.full(len(history.spans), _LEAST_REACH), *(_CYCLES_REACHED * x for x in cycles)], axis=0
        )
        reach = np.clip(history.spans - 3, 0, recent)[:, None]
        spacing = np.maximum(reach / (ORIGINS - 1), 1)
        back = np.rint(np.arange(ORIGINS)[::-1] * spacing)
        at = np.where(back <= np.ceil(reach), history.scaled.shape[1] - 1 - back, -1)
        return cls(at.astype(np.int64), spacing, horizon)

    @property
    def steps(self) -> Ints:
        return np.arange(1, self.horizon + 1)

    def ahead(self, values: Floats, less: Ints | int = 0) -> Floats:
        """The values at each step after each origin, or NaN, shape (n_series, n_origins, horizon)."""
        width, places = values.shape[1], self.at[:, :, None] + (self.steps - less)
        outside = (places < 0) | (places >= width) | (self.at < 0)[:, :, None]
        places += np.arange(len(values))[:, None, None] * width
        return np.where(outside, np.nan, values.take(places, mode="clip"))


@dataclass(frozen=True)
class Member:
    """One of the forecasts to be combined."""

    method: str
    prior: Floats
    """Its weight before any error is seen, shape (n_series,)."""
    paths: Floats
    """Seasonally adjusted and in the values' units, shape (n_series, n_origins, horizon), or NaN."""
    variances: Floats | None = None
    """Of its errors from the last origin, on the seasons' scale and in theory, shape (n_series, horizon)."""


def members(history: History, origins: Origins, lengths: Sequence[float]) -> Iterator[Member]:
    """Trends are straight lines, but a series on a log or root scale also gets a Theta on that scale."""
    scale, sparse = history.seasons.scale, history.seasons.intermittent
    bent, offset = scale.power < 1, scale.offset[:, None]
    priors: dict[Family, Floats] = {
        "ets": 0.5 * ~sparse,
        "theta": np.where(bent, 0.25, 0.5) * ~sparse,
        "smoothed rate": 1.0 * sparse,
    }
    for family, prior in priors.items():
        if prior.any():
            paths, variances = _smoothed(
                history, history.adjusted + offset, 1 - scale.power, origins, family, prior > 0
            )
            slopes = np.where(scale.power == 0, 1, scale.power)[:, None]  # of the scale, by the delta method
            yield Member(family, prior, paths - offset[..., None], variances * slopes**2)
    if bent.any():
        paths, variances = _smoothed(history, history.scaled, 0 * scale.power, origins, "theta", bent)
        yield Member("theta", np.where(bent, 0.25, 0.0), scale.inverse(paths), variances)
    found = dict(history.seasons.each())
    for length in lengths:
        lag, seasonal = round(length), found.get(length, np.zeros(len(sparse), np.bool_))
        # With under two cycles no season can be measured, but the last cycle may still be the best guide.
        young = (history.spans < 2 * int(length)) & (history.spans >= lag + 3) & ~sparse
        if (seasonal | young).any():
            cycles = -(-origins.steps // lag)
            paths = origins.ahead(history.scaled, lag * cycles)
            if young.any():
                paths[young] += _growth(history.scaled[young], origins.at[young], lag)[..., None] * cycles
            yield Member(
                "seasonal naive", np.where(seasonal | young, _NAIVE_PRIOR, 0.0), scale.inverse(paths)
            )


def _growth(values: Floats, origins: Ints, lag: int) -> Floats:
    """At each origin, by how much the last quarter of a cycle exceeded its like a cycle earlier, or NaN."""
    gains = np.hstack([np.full((len(values), lag), np.nan), values[:, lag:] - values[:, :-lag]])
    places = np.maximum(origins[..., None] - np.arange(max(lag // 4, 3)), 0)
    return quantile(gains[np.arange(len(values))[:, None, None], places], 0.5)


def _smoothed(
    history: History, values: Floats, growths: Floats, origins: Origins, family: Family, chosen: Flags
) -> tuple[Floats, Floats]:
    """The paths and variances of the `chosen` series, whose two shortest whole seasons may drift."""
    paths = np.full((len(values), ORIGINS, origins.horizon), np.nan)
    variances = np.full((len(values), origins.horizon), np.nan)
    whole = [(int(length), found) for length, found in history.seasons.each() if length % 1 == 0][:2]
    kinds = sum((found * 2**at for at, (_, found) in enumerate(whole)), np.zeros(len(values), np.int64))
    for kind in np.unique(kinds[chosen]):
        some = np.flatnonzero(chosen & (kinds == kind))
        cycles = [length for length, found in whole if found[some[0]]]
        unit = mean(np.abs(values[some]))[:, None] + 1e-300
        own, spread = np.zeros((len(some), *paths.shape[1:])), np.zeros((len(some), origins.horizon))
        table, rings = smoothers(family, len(cycles)), np.array([*cycles, 1, 1][:2])
        run_smoothers(values[some] / unit, growths[some], table, rings, origins.at[some], own, spread)
        paths[some], variances[some] = own * unit[..., None], spread * unit ** (2 - 2 * growths[some, None])
    return paths, variances
