"""Prediction intervals, from each series' own out-of-sample errors at each horizon."""

from functools import cache

import numpy as np
from scipy.special import stdtrit

from dbmine.algorithms.forecasts.history import History
from dbmine.algorithms.forecasts.methods import Origins
from dbmine.algorithms.series.grids import Floats
from dbmine.algorithms.series.points import mean, quantile
from dbmine.algorithms.series.seasons import BoxCox

_THEORY_ERRORS = 3.0
"""The theoretical variance counts for as much as this many independent errors."""
_FEW_VALUES, _BLIND_STEP = 5, 0.2
"""Up to so many values, a series is also taken to move by this share of its level, less with each value."""
_INVERSE_DEGREES = np.linspace(1e-6, 1, 200)


def half_widths(history: History, origins: Origins, errors: Floats, expected: Floats, level: float) -> Floats:
    """On the seasons' scale, shape (n_series, horizon), by Student's t with the errors' effective number.

    errors: (n_series, n_origins, horizon), NaN where unknown. expected: (n_series, horizon), their variance
    in theory, which carries the width on where few errors or none were seen.
    """
    # The errors of nearby origins share their shocks, for about as many steps as the variance has grown.
    overlap = np.clip(expected / (expected[:, :1] + 1e-60), 1, origins.steps)
    independent = np.count_nonzero(errors == errors, axis=1) / np.maximum(overlap / origins.spacing, 1)
    # How far the errors outgrew the theory, pooled with the nearer horizons.
    ratios, weights = (
        mean(errors.transpose(0, 2, 1) ** 2) / (expected + 1e-60),
        independent * origins.steps**3,
    )
    ratios = (ratios * weights).cumsum(axis=1) / np.maximum(weights.cumsum(axis=1), 1e-300)
    variances = expected * (independent * ratios + _THEORY_ERRORS) / (independent + _THEORY_ERRORS)
    variances += _seasonal_uncertainty(history, variances)
    counts = history.counts[:, None]
    blind = (_BLIND_STEP * mean(np.abs(history.scaled))[:, None]) ** 2 * origins.steps
    variances += blind * np.where(counts <= _FEW_VALUES, 0.25 ** np.minimum(counts - 1, _FEW_VALUES), 0)
    degrees = np.minimum(independent + _THEORY_ERRORS, np.maximum(counts - 1, 2))
    return np.asarray(np.sqrt(variances) * np.interp(1 / degrees, _INVERSE_DEGREES, _quantiles(level)))


def _seasonal_uncertainty(history: History, variances: Floats) -> Floats:
    """The seasons alone were fitted to the values that the errors are of, which hides some of those.

    Akaike's final prediction error gives the share. It is of the variance within a quarter of a cycle, since
    a season cannot follow a level's longer wandering.
    """
    seasons, rows = history.seasons, np.arange(len(variances))
    fitted = np.minimum(seasons.parameters / history.counts, 0.5)
    longest = np.max([0 * rows, *(int(length) * found for length, found in seasons.each())], axis=0)
    within = variances[rows[:, None], np.minimum(np.arange(variances.shape[1]), longest[:, None] // 4)]
    return np.asarray(within * (2 * fitted / (1 - fitted))[:, None])


def bounds(scale: BoxCox, centre: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """In the values' units. Past a factor of e, an upper bound on the log scale grows only linearly."""
    upward = np.where((scale.power == 0)[:, None] & (widths > 1), 1 + np.log(np.maximum(widths, 1)), widths)
    return scale.inverse(centre - widths), scale.inverse(centre + upward)


def sparse_bounds(
    values: Floats, fitted: Floats, errors: Floats, forecast: Floats, level: float
) -> tuple[Floats, Floats]:
    """Intermittent demand is far from normal, so take its errors' own quantiles, which grow as Poisson's do.

    `fitted` and `errors` are past forecasts and their errors, shape (n_series, n_errors).
    """

    def deviation(rate: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(rate, 0) + mean(values)[:, None] / 10 + 1e-300))

    scores = errors / deviation(fitted)
    low, high = (quantile(scores, (1 + side * level) / 2)[:, None] * deviation(forecast) for side in (-1, 1))
    usual_size = mean(np.where(values > 0, values, np.nan))[:, None]
    return np.where(forecast > usual_size, forecast + low, 0), forecast + high


@cache
def _quantiles(level: float) -> Floats:
    return np.asarray(stdtrit(1 / _INVERSE_DEGREES, (1 + level) / 2))
