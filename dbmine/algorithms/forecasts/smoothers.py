"""The exponential smoothers that a forecast averages, as columns of a table.

Each is a structural model (Harvey 1989): a wandering level, noise, and a second state that decays by
`DAMPING`. Where that is `SLOPED` it is a trend, and else a passing disturbance that adds to the value. The
table holds their variances, relative to that of a one-step error. A Kalman filter for such a model settles
into exponential smoothing, and needs no starting values. With `THETA`, the level also drifts by that share
of the slope of a regression on time, which at a half is the Theta method (Hyndman and Billah 2003). Letting
the series choose the share makes it the dynamic optimised one (Fiorucci et al. 2016).
"""

from functools import cache
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from dbmine.algorithms.series.grids import Floats

Family: TypeAlias = Literal["ets", "theta", "smoothed rate"]


class _Smoother(NamedTuple):
    """In the order of the first rows that `filters` names."""

    noise: float
    level_noise: float
    second_noise: float = 0.0
    second_prior: float = 0.0
    damping: float = 0.0
    sloped: float = 1.0
    theta: float = 0.0
    short_gain: float = 0.0
    long_gain: float = 0.0


_ALPHAS = (0.02, 0.07, 0.15, 0.3, 0.5, 0.75, 1.0)
_DAMPED_TRENDS = ((0.8, 0.1), (0.8, 1.0), (0.9, 0.02), (0.9, 0.3), (0.98, 0.002), (0.98, 0.05))
"""The damping, and the variance of the slope's steps."""
_LASTING_TRENDS = ((0.0, 0.1), (0.0, 3.0), (0.0, 1e4), (0.003, 1.0))
"""The variance of the slope's steps, and of its start."""
_SEASONAL_GAINS = (0.15, 0.4)


@cache
def smoothers(family: Family, seasons: int) -> Floats:
    """Shape (9, n_smoothers). Each comes with fixed seasons, and with each of up to two seasons drifting."""
    gains = [{side: gain} for side in ("short_gain", "long_gain")[:seasons] for gain in _SEASONAL_GAINS]
    table = [one._replace(**gain) for one in _family(family) for gain in [{}, *gains]]
    return np.ascontiguousarray(np.array(table, np.float64).T)


def _family(family: Family) -> list[_Smoother]:
    levels = [_Smoother(1 - alpha, alpha**2) for alpha in _ALPHAS]
    if family == "smoothed rate":
        return levels[:3]
    if family == "theta":
        return [level._replace(theta=share) for level in levels for share in (0.5, 1.0)]
    trends = [(step, step / (1 - damping**2), damping) for damping, step in _DAMPED_TRENDS]
    trends += [(step, start, 1.0) for step, start in _LASTING_TRENDS]
    disturbed = [
        _Smoother(noise, alpha**2, 1.0, 1 / (1 - damping**2), damping, sloped=0.0)
        for alpha in (0.003, 0.03, 0.15)
        for damping in (0.5, 0.8, 0.95)
        for noise in (0.05, 1.0)
    ]
    return [*levels, *(_Smoother(*level[:2], *trend) for level in levels for trend in trends), *disturbed]
