"""Run many exponential smoothers over each series at once, and average them by their likelihood so far.

Nothing is optimised, and no step looks ahead. So the forecasts from earlier origins are out-of-sample ones,
and come at the price of a single pass. `smoothers.py` describes the model and the rows of its table.
"""

import math

import numpy as np

from dbmine.algorithms.series.grids import Floats, Ints
from dbmine.engines.jit import kernel

# One flat array has a row for each parameter and each state, with a cell for each smoother. As the rows
# start at constants, the compiler sees that they do not overlap, and can use vector instructions.
MOST_SMOOTHERS = 520
_ROWS = range(0, 17 * MOST_SMOOTHERS, MOST_SMOOTHERS)
_NOISE, _LEVEL_NOISE, _SECOND_NOISE, _SECOND_PRIOR, _DAMPING, _SLOPED, _THETA = _ROWS[:7]
_SHORT_GAIN, _LONG_GAIN, _LEVEL, _SECOND, _VAR_LEVEL, _COVARIANCE, _VAR_SECOND = _ROWS[7:14]
_SQUARES, _PRODUCT, _LOG_PRODUCT = _ROWS[14:]
_CELLS = _ROWS.stop
_NEGLIGIBLE = 1e-4
_SIZE_GAIN = 0.3


@kernel
def run_smoothers(
    values: Floats,
    growths: Floats,
    smoothers: Floats,
    cycles: Ints,
    origins: Ints,
    paths: Floats,
    variances: Floats,
) -> None:
    """Add the average of the `smoothers`, shape (9, n_smoothers), to `paths` and `variances`.

    values: (n_series, n_periods), with NaN where unknown.
    growths: (n_series,). Errors grow as this power of the level, so 1 makes them multiplicative.
    cycles: (2,), the lengths of the two seasons that may drift, or 1.
    origins: (n_series, n_origins), increasing: the last period that each forecast has seen, or -1 for none.
    paths: (n_series, n_origins, horizon), the forecasts.
    variances: (n_series, horizon), of the errors from the last origin, over that power of the level.
    """
    count = smoothers.shape[1]
    assert count <= MOST_SMOOTHERS
    for series in range(values.shape[0]):
        state = np.zeros(_CELLS)
        for row in range(len(smoothers)):
            for k in range(count):
                state[row * MOST_SMOOTHERS + k] = smoothers[row, k]
        short, long = np.zeros((cycles[0], count)), np.zeros((cycles[1], count))
        seen, origin, size = 0, 0, 0.0
        mean_time = mean_value = squares = products = slope = 0.0  # of the regression on time
        for time in range(values.shape[1]):
            value = values[series, time]
            if seen:
                _advance(state, count, slope)
            if value == value:
                if seen:
                    weight = size ** (-2 * growths[series]) if growths[series] else 1.0
                    _observe(state, short[time % cycles[0]], long[time % cycles[1]], value, weight)
                else:
                    _start(state, count, value)
                seen += 1
                size += (abs(value) + 1e-6 - size) * max(1 / seen, _SIZE_GAIN)
                away = time - mean_time
                mean_time += away / seen
                mean_value += (value - mean_value) / seen
                squares += away * (time - mean_time)
                products += away * (value - mean_value)
                slope = products / squares if seen > 2 else 0.0
                if seen % 16 == 0:
                    for k in range(count):
                        state[_LOG_PRODUCT + k] += math.log(state[_PRODUCT + k])
                        state[_PRODUCT + k] = 1.0
            while origin < origins.shape[1] and origins[series, origin] <= time:
                if seen:
                    weights = _weights(state, count, seen)
                    _project(state, short, long, weights, slope, time, paths[series, origin])
                    if origin == origins.shape[1] - 1:
                        _spread(state, weights, seen, variances[series])
                origin += 1


@kernel
def _start(state: Floats, count: int, value: float) -> None:
    """The first value is all that is known of the level."""
    for k in range(count):
        prior, shown = state[_SECOND_PRIOR + k], 1 - state[_SLOPED + k]
        state[_LEVEL + k], state[_PRODUCT + k] = value, 1.0
        state[_VAR_LEVEL + k] = state[_NOISE + k] + shown * prior
        state[_COVARIANCE + k], state[_VAR_SECOND + k] = -shown * prior, prior


@kernel
def _advance(state: Floats, count: int, slope: float) -> None:
    """The Kalman filter's prediction step."""
    for k in range(count):
        damping, sloped = state[_DAMPING + k], state[_SLOPED + k]
        covariance, variance = state[_COVARIANCE + k], state[_VAR_SECOND + k]
        state[_LEVEL + k] += sloped * state[_SECOND + k] + state[_THETA + k] * slope
        state[_SECOND + k] *= damping
        state[_VAR_LEVEL + k] += sloped * (2 * covariance + variance) + state[_LEVEL_NOISE + k]
        state[_COVARIANCE + k] = damping * (covariance + sloped * variance)
        state[_VAR_SECOND + k] = damping * damping * variance + state[_SECOND_NOISE + k]


@kernel
def _observe(state: Floats, short: Floats, long: Floats, value: float, weight: float) -> None:
    """The Kalman filter's update. As in Holt-Winters, each season takes a share of what is left over."""
    for k in range(len(short)):
        shown = 1 - state[_SLOPED + k]
        error = value - state[_LEVEL + k] - shown * state[_SECOND + k] - short[k] - long[k]
        with_level = state[_VAR_LEVEL + k] + shown * state[_COVARIANCE + k]
        with_second = state[_COVARIANCE + k] + shown * state[_VAR_SECOND + k]
        variance = with_level + shown * with_second + state[_NOISE + k]
        precision = 1 / variance
        state[_LEVEL + k] += with_level * precision * error
        state[_SECOND + k] += with_second * precision * error
        state[_VAR_LEVEL + k] -= with_level * with_level * precision
        state[_COVARIANCE + k] -= with_level * with_second * precision
        state[_VAR_SECOND + k] -= with_second * with_second * precision
        state[_SQUARES + k] += weight * error * error * precision
        state[_PRODUCT + k] *= variance
        left = state[_NOISE + k] * precision * error
        short[k] += state[_SHORT_GAIN + k] * left
        long[k] += state[_LONG_GAIN + k] * left


@kernel
def _weights(state: Floats, count: int, seen: int) -> Floats:
    """In proportion to each smoother's likelihood, with the scale of its errors integrated out."""
    weights, best, total = np.zeros(count), -np.inf, 0.0
    for k in range(len(weights)):
        spread = state[_LOG_PRODUCT + k] + math.log(state[_PRODUCT + k])
        weights[k] = -0.5 * ((seen - 1) * math.log(state[_SQUARES + k] + 1e-30) + spread)
        best = max(best, weights[k])
    for k in range(len(weights)):
        weights[k] = math.exp(weights[k] - best) if weights[k] - best > math.log(_NEGLIGIBLE) else 0.0
        total += weights[k]
    for k in range(len(weights)):
        weights[k] /= total
    return weights


@kernel
def _project(
    state: Floats, short: Floats, long: Floats, weights: Floats, slope: float, time: int, path: Floats
) -> None:
    for k in range(len(weights)):
        if weights[k]:
            level, second, sloped = state[_LEVEL + k], state[_SECOND + k], state[_SLOPED + k]
            at_short, at_long = time % len(short), time % len(long)
            for ahead in range(len(path)):
                level += sloped * second + state[_THETA + k] * slope
                second *= state[_DAMPING + k]
                at_short = at_short + 1 if at_short + 1 < len(short) else 0
                at_long = at_long + 1 if at_long + 1 < len(long) else 0
                path[ahead] += weights[k] * (
                    level + (1 - sloped) * second + short[at_short, k] + long[at_long, k]
                )


@kernel
def _spread(state: Floats, weights: Floats, seen: int, variances: Floats) -> None:
    """Moves the state on past the end."""
    for ahead in range(len(variances)):
        _advance(state, len(weights), 0.0)
        for k in range(len(weights)):
            shown = 1 - state[_SLOPED + k]
            own = state[_VAR_LEVEL + k] + shown * (2 * state[_COVARIANCE + k] + state[_VAR_SECOND + k])
            variances[ahead] += (
                weights[k] * (own + state[_NOISE + k]) * state[_SQUARES + k] / max(seen - 1, 1)
            )
