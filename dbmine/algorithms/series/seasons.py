"""Find and measure the seasons of many series at once, by classical decomposition.

A season's indices are the winsorised means of each phase, about a moving average of one cycle. They count
only if they stand out from their own scatter between cycles. Each band of their harmonics is shrunk by its
noise, after James and Stein, so that a year of days is smooth and a week keeps its edges.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import fdtrc

from dbmine.algorithms.series.grids import Flags, Floats, Grid, Ints
from dbmine.algorithms.series.points import mean, quantile
from dbmine.algorithms.series.shocks import level_shifts

_POWERS = (1.0, 0.5, 0.0)
_WINSOR = 3.5 * 1.4826
_SPARSE = 0.24
"""Demand is intermittent from this share of zeros: an interval of 1.32 periods (Syntetos and Boylan 2005)."""
_CLOSED_CYCLES = 3
_FEWEST_TO_BEND = 8


@dataclass(frozen=True)
class BoxCox:
    """For each series, the scale on which its seasons add up. Both arrays have shape (n_series,)."""

    power: Floats
    """1 for additive seasons, 0 for multiplicative ones, and 0.5 between."""
    offset: Floats
    """Where there are zeros, keeps the step from 0 to 1 from looking like a great change."""

    def forward(self, values: Floats) -> Floats:
        """The first axis of `values` is the series."""
        scaled = (values.T + self.offset).T
        scaled[self.power == 0.5] **= 0.5
        scaled[self.power == 0] = np.log(np.maximum(scaled[self.power == 0], 1e-300))
        return np.asarray(scaled)

    def inverse(self, scaled: Floats) -> Floats:
        values = scaled.copy()
        values[self.power == 0.5] = np.maximum(scaled[self.power == 0.5], 0) ** 2
        values[self.power == 0] = np.exp(np.minimum(scaled[self.power == 0], 350))
        return np.asarray((values.T - self.offset).T)


@dataclass(frozen=True)
class Seasons:
    """Of a panel. A position counts from its end: -1 is the last period, and 0 the first to come."""

    lengths: Sequence[float]
    indices: list[Floats]
    """For each length, on the `scale`, shape (n_series, n_phases). 0 where the series lacks that season."""
    closed: list[Flags]
    """For each length, the phases that are always 0 in a series that otherwise seldom is."""
    scale: BoxCox
    intermittent: Flags

    @cached_property
    def found(self) -> Flags:
        """Which series has which season, shape (n_lengths, n_series)."""
        found = [x.any(axis=1) | shut.any(axis=1) for x, shut in zip(self.indices, self.closed, strict=True)]
        return np.array(found, np.bool_).reshape(len(self.lengths), len(self.intermittent))

    def each(self) -> Iterator[tuple[float, Flags]]:
        """Each length, with the series that have that season."""
        return zip(self.lengths, self.found, strict=True)

    @property
    def counts(self) -> dict[float, int]:
        return {length: int(found.sum()) for length, found in self.each()}

    @property
    def parameters(self) -> Floats:
        """About how many numbers were fitted to each series: the harmonics that were not shrunk away."""
        total = np.zeros(len(self.intermittent))
        for indices, closed in zip(self.indices, self.closed, strict=True):
            sizes = np.abs(np.fft.fft(indices))
            total += np.count_nonzero(sizes > 1e-9 * sizes.max(axis=1, keepdims=True), axis=1) * (
                1 - closed.mean(axis=1)
            )
        return total

    def at(self, positions: Ints) -> Floats:
        """The sum of the seasons, or NaN in a closed phase, shape (n_series, n_positions)."""
        total = np.zeros((len(self.intermittent), len(positions)))
        for length, indices, closed in zip(self.lengths, self.indices, self.closed, strict=True):
            total += np.where(closed, np.nan, indices)[:, _phases(positions, length)]
        return total

    def removed(self, values: Floats) -> Floats:
        """The seasonally adjusted panel, in its own units, and with the mean that whole cycles have."""
        seasonal = self.at(np.arange(-values.shape[1], 0))
        adjusted = self.scale.inverse(self.scale.forward(values) - seasonal)
        level = np.maximum(mean(adjusted), 1e-300)[:, None]
        usual = mean(self.scale.inverse(self.scale.forward(level) + seasonal + 0 * values))[:, None]
        adjusted *= np.divide(usual, level, out=np.ones(level.shape), where=self.scale.power[:, None] < 1)
        return np.where(self.found.any(axis=0, keepdims=True).T, adjusted, values)


def find_seasons(values: Floats, lengths: Sequence[float], significance: float) -> Seasons:
    """Test each length in turn, shortest first. `values` is a panel's, shape (n_series, n_periods)."""
    lengths = [length for length in lengths if 2 * int(length) <= values.shape[1]]
    closed, positions = [], np.arange(-values.shape[1], 0)
    for length in lengths:
        closed.append(_closed_phases(values, length))
        values = np.where(closed[-1][:, _phases(positions, length)], np.nan, values)
    known, least = (values == values).sum(axis=1), np.fmin.reduce(values, axis=1)
    intermittent = (least == 0) & ((values == 0).sum(axis=1) > _SPARSE * known)
    bendable = np.flatnonzero((least >= 0) & ~intermittent & (known >= _FEWEST_TO_BEND))
    smallest = np.where(values > 0, values, np.inf).min(axis=1)
    offset = np.where((least == 0) & ~intermittent, np.maximum(smallest / 2, mean(values) / 4), 0.0)

    powers, some = np.ones(len(values)), values[bendable]
    typical = np.exp(mean(np.log(some + offset[bendable, None])))
    scaled = [BoxCox(np.full(len(some), power), offset[bendable]).forward(some) for power in _POWERS[1:]]
    sparse = np.append(intermittent, np.zeros(len(some) * len(scaled), np.bool_))
    every, every_roughness = _decomposed(np.vstack([values, *scaled]), lengths, significance, sparse)
    indices, roughness = [x[: len(values)] for x in every], every_roughness[: len(values)]
    for at, power in enumerate(_POWERS[1:]):
        part = slice(len(values) + at * len(some), len(values) + (at + 1) * len(some))
        own, rough = [x[part] for x in every], every_roughness[part]
        # The likelihood of a Laplace random walk: the Jacobian brings the steps back to the values' units.
        rough *= typical ** (1 - power) / (power or 1)
        better = rough < roughness[bendable] * (1 - 1e-9) - 1e-12 * typical
        chosen = bendable[better]
        powers[chosen], roughness[chosen] = power, rough[better]
        for kept, tried in zip(indices, own, strict=True):
            kept[chosen] = tried[better]
    seasons = Seasons(lengths, indices, closed, BoxCox(powers, offset * (powers < 1)), intermittent)
    if lengths:
        _refit_around_shifts(seasons, values, significance)
    return seasons


def _refit_around_shifts(seasons: Seasons, values: Floats, significance: float) -> None:
    """A moving average smears a shift of level over a cycle, and so into the indices. Take it out first."""
    scaled = seasons.scale.forward(values)
    shifts = level_shifts(scaled - seasons.at(np.arange(-values.shape[1], 0)))
    some = np.flatnonzero(shifts.any(axis=1) & ~seasons.intermittent)
    if len(some):
        level = scaled[some] - shifts[some].cumsum(axis=1)
        again, _ = _decomposed(level, seasons.lengths, significance, seasons.intermittent[some])
        for indices, better in zip(seasons.indices, again, strict=True):
            indices[some] = better


def seasons_note(grid: Grid, counts: Mapping[float, int], series: int) -> str:
    found = [
        grid.season_name(length) + (f" (in {count:,} of {series:,} series)" if series > 1 else "")
        for length, count in sorted(counts.items())
        if count
    ]
    more = f", and {len(found) - 5} more" if found[5:] else ""
    return f"Seasons found: {', '.join(found[:5])}{more}." if found else "No season was found."


def likeliest_length(values: Floats) -> Ints:
    """For series with no calendar, the cycle whose phases best explain each by the AIC, or else 1."""
    steps = np.where(values == values, np.arange(values.shape[1]), np.nan)
    steps, away = (np.nan_to_num(x - mean(x)[:, None]) for x in (steps, values))
    away /= np.abs(away).max(axis=1, keepdims=True) + 1e-300
    away -= steps * _slope(steps, away)
    away = away[:, 1:] - away[:, :-1] * np.maximum(_slope(away[:, :-1], away[:, 1:]), 0)  # whitened
    away *= ~np.isnan(values[:, 1:] + values[:, :-1])
    size, known = away.shape[1], (values == values).sum(axis=1)
    if size < 6:
        return np.ones(len(values), np.int64)
    covariances = np.fft.irfft(np.abs(np.fft.rfft(away, 2 * size)) ** 2)[:, :size]
    correlations = covariances / (covariances[:, :1] + 1e-300)
    lengths = np.arange(2, min((size + 1) // 2, 1500) + 1)
    # The sum of squares between phases, in units of the variance, is this sum over whole cycles.
    between = lengths * (1 + 2 * np.stack([correlations[:, n::n].sum(axis=1) for n in lengths], axis=1))
    gains = np.where(2 * lengths <= known[:, None], between - 2 * (lengths - 1), -np.inf)
    return np.where(gains.max(axis=1) > 8, lengths[gains.argmax(axis=1)], 1)


def _slope(x: Floats, y: Floats) -> Floats:
    return np.asarray((x * y).sum(axis=1, keepdims=True) / ((x * x).sum(axis=1, keepdims=True) + 1e-300))


def _decomposed(
    values: Floats, lengths: Sequence[float], significance: float, intermittent: Flags
) -> tuple[list[Floats], Floats]:
    """Each season's indices, and the mean size of a step in what they leave."""
    indices, positions = [], np.arange(-values.shape[1], 0)
    for length in lengths:
        indices.append(_indices(values, length, significance, intermittent))
        values = values - indices[-1][:, _phases(positions, length)]
    return indices, mean(np.abs(np.diff(values, axis=1)))


def _indices(values: Floats, length: float, significance: float, intermittent: Flags) -> Floats:
    unit = mean(np.abs(values))[:, None] + 1e-300
    cycles = _folded(_detrended(values / unit, int(length)), length)
    counts = (cycles == cycles).sum(axis=2)
    repeats = counts.sum(axis=1) / np.maximum((counts > 0).sum(axis=1), 1)
    cycles = _winsorised(cycles, counts, repeats, intermittent)
    means = mean(cycles)
    means -= mean(np.where(counts > 0, means, np.nan))[:, None] * (counts > 0)
    harmonics = np.fft.rfft(means)
    scatter = np.fft.rfft(np.nan_to_num(cycles - mean(cycles)[..., None]), axis=1)
    spare = np.maximum(repeats - 1, 1e-9)[:, None]
    noise = (scatter.real**2 + scatter.imag**2).sum(axis=2) / (spare * (spare + 1)) + 1e-20

    # The bands are harmonics 1, 2, 3 to 4, 5 to 8 and so on. An even cycle's last one has no imaginary part.
    weights = np.where(2 * np.arange(noise.shape[1]) == int(length), 1.0, 2.0)
    edges = np.unique(np.append(1, 2 ** np.arange(np.log2(noise.shape[1] - 1)) + 1)).astype(np.int64)
    signal, noise = (np.add.reduceat(x * weights, edges, axis=1) for x in (np.abs(harmonics) ** 2, noise))
    degrees = np.add.reduceat(weights, edges)
    effective = noise.sum(axis=1) ** 2 / (noise**2 / degrees).sum(axis=1)  # Satterthwaite's
    overall = fdtrc(effective, effective * spare[:, 0], signal.sum(axis=1) / noise.sum(axis=1))
    strongest = fdtrc(degrees, degrees * spare, signal / noise).min(axis=1) * len(edges)
    real = (2 * np.minimum(overall, strongest) < significance * np.where(intermittent, 0.1, 1)) & (
        repeats >= 1.75
    )
    real &= values.shape[1] - (values == values).argmax(axis=1) >= 2 * int(length)
    kept = np.maximum(1 - noise / (signal + 1e-300), 0) * real[:, None]
    harmonics[:, 0] = 0
    harmonics[:, 1:] *= kept.repeat(np.diff(edges, append=harmonics.shape[1]), axis=1)
    return np.asarray(np.fft.irfft(harmonics, int(length)) * unit)


def _winsorised(cycles: Floats, counts: Ints, repeats: Floats, intermittent: Flags) -> Floats:
    """Pull spikes, and the cycle around a change of level, in towards their phase's median."""
    medians = quantile(cycles, 0.5)[..., None]
    away = cycles - medians
    # Of an odd number of values one is the median itself, and says nothing of their spread.
    share = 0.5 + 0.5 * (counts % 2).sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    reach = _WINSOR * (1 + 1 / np.maximum(repeats, 1)) * quantile(np.abs(away).reshape(len(away), -1), share)
    reach = np.where((counts < 3) | intermittent[:, None], np.inf, reach[:, None])[..., None]
    return np.asarray(medians + np.clip(away, -reach, reach))


def _detrended(values: Floats, width: int) -> Floats:
    """Less the centred moving average of one cycle, which goes straight on where its window would not fit."""
    known, half, size = values == values, width // 2, values.shape[1]
    values = values - mean(values)[:, None]
    sums, counts = (np.pad(x.cumsum(axis=1), ((0, 0), (1, 0))) for x in (np.where(known, values, 0), known))
    sums, counts = (x[:, width:] - x[:, :-width] for x in (sums, counts))
    if width % 2 == 0:
        sums, counts = (x[:, 1:] + x[:, :-1] for x in (sums, counts))
    averages, rows = sums / np.maximum(counts, 1), np.arange(len(values))[:, None]
    last = averages.shape[1] - 1
    first = np.minimum(known.argmax(axis=1), last)[:, None]
    reach = np.minimum(width, last - first)
    early = (averages[rows, first + reach] - averages[rows, first]) / np.maximum(reach, 1)
    late = (averages[:, -1:] - averages[rows, last - reach]) / np.maximum(reach, 1)
    wanted = np.arange(size) - half
    nearest = np.clip(wanted, first, last)
    trend = averages[rows, nearest] + (wanted - nearest) * np.where(wanted < first, early, late)
    return np.asarray(values - trend)


def _closed_phases(values: Floats, length: float) -> Flags:
    cycles = _folded(values, length)
    counts, zeros = (cycles == cycles).sum(axis=2), (cycles == 0).sum(axis=2)
    closed = (counts >= _CLOSED_CYCLES) & (zeros == counts)
    # Among many zeros, a phase may have nothing else by chance.
    rate = (zeros * ~closed).sum(axis=1) / np.maximum((counts * ~closed).sum(axis=1), 1)
    unlikely = (rate[:, None] + 0.01) ** counts * length < 0.01
    return np.asarray(closed & unlikely & (counts > zeros).any(axis=1, keepdims=True))


def _folded(values: Floats, length: float) -> Floats:
    """By phase and cycle, shape (n_series, n_phases, n_cycles). A year of weeks skips one now and then."""
    size = values.shape[1]
    starts = np.ceil(np.arange(-np.ceil(size / length), 0) * length).astype(np.int64)
    places = size + starts + np.arange(int(length))[:, None]
    return np.where(places >= 0, values.take(np.maximum(places, 0), axis=1), np.nan)


def _phases(positions: Ints, length: float) -> Ints:
    return np.asarray(np.minimum(positions % length, int(length) - 1), np.int64)
