"""What `summarize` needs of a column in one group, and how a snapshot gives it."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from dbmine.arrays import run_starts
from dbmine.columns.features import Feature, decimal_places
from dbmine.columns.snapshot import Snapshot


class Common(NamedTuple):
    number: float | None
    label: str | None
    rows: int


class Figures(NamedTuple):
    """Temporal values are in ticks."""

    present: int = 0
    absent: int = 0
    different: int = 0
    low: float | None = None
    high: float | None = None
    mean: float | None = None
    squares: float | None = None
    """About the mean."""
    neighbours: tuple[float, ...] = ()
    """The two values around each quantile."""
    commonest: tuple[Common, ...] = ()


def corrected(
    rows: int, mean: float | None, error: float | None, squares: float | None
) -> tuple[float | None, float | None]:
    """The mean and the squares about it, less the error of the first pass (Chan, Golub and LeVeque, 1983)."""
    if mean is None or error is None or squares is None:
        return mean, squares
    return mean + error, max(squares - rows * error * error, 0.0)


def held_figures(snapshot: Snapshot, feature: Feature, shares: list[float], top: int) -> Figures:
    """Of a number or a time, from its values in order."""
    exact = np.sort(snapshot.exact(feature)[0])
    present, absent = len(exact), len(snapshot.w) - len(exact)
    if not present:
        return Figures(0, absent)
    places = decimal_places(feature.column)
    values = exact if exact.dtype.kind == "f" else exact / 10.0**places
    low, high = values.item(0) + 0.0, values.item(-1) + 0.0
    mean = squares = None
    if max(-low, high) < 1e150:
        away = values - (mean := float(values.sum()) / present)
        mean, squares = corrected(present, mean, float(away.mean()), float(np.square(away).sum()))
    ranks = [share * (present - 1) for share in shares]
    neighbours = tuple(values.item(rounded(rank)) for rank in ranks for rounded in (math.floor, math.ceil))
    new = run_starts(exact)
    different, commonest = int(np.count_nonzero(new)), []
    if different < present:  # a number that occurs once is not among the commonest
        firsts = np.flatnonzero(new)
        rows = np.diff(firsts, append=present)
        repeated = np.flatnonzero(rows > 1)
        for at in repeated[np.argsort(-rows[repeated], kind="stable")[:top]]:
            spelt = feature.column.family in ("integer", "decimal")
            text = format(Decimal(f"{exact[firsts[at]]}e-{places}"), "f") if spelt else None
            commonest.append(Common(values.item(firsts[at]), text, int(rows[at])))
    return Figures(present, absent, different, low, high, mean, squares, neighbours, tuple(commonest))
