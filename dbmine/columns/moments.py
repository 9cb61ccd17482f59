"""Each ordered feature's weighted mean and spread, in each class or in all the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.counting.codes import bisection
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.snapshot import Snapshot
from dbmine.engines.fragments import Sql, name, sql

Floats: TypeAlias = NDArray[np.float64]

_FEATURES_PER_SCAN = 400  # four sums each, and PostgreSQL allows 1,664
_CANCELLED = 1e-3


@dataclass(frozen=True)
class Moments:
    """Over the rows where a feature is present. Each array is (n_features, n_classes)."""

    rows: Floats
    weight: Floats
    mean: Floats
    squares: Floats
    """The weighted sum of squares about the mean, in the square of the `unit`."""
    unit: Floats
    """(n_features, 1). It is 1 unless squares would overflow or vanish."""

    @property
    def spread(self) -> Floats:
        """The standard deviation of these rows."""
        return np.sqrt(_ratio(self.squares, self.weight)) * self.unit

    @property
    def deviation(self) -> Floats:
        """With the n - 1 correction. Weights count as repeated rows, unless they average less than 1."""
        n = np.maximum(self.rows, self.weight)
        return self.spread * np.sqrt(_ratio(n, n - 1))

    def pooled(self) -> "Moments":
        """All the classes as one."""
        weight = _total(self.weight)
        mean = _total(_ratio(self.weight, weight) * self.mean)
        squares = _total(self.squares + self.weight * ((self.mean - mean) / self.unit) ** 2)
        return Moments(_total(self.rows), weight, mean, squares, self.unit)


def moments(training: Dataset, features: Sequence[Feature], classes: int = 1) -> tuple[Floats, Moments]:
    """The weight of each class, and the features' moments.

    One pass sums about a point near each feature's range. Where that is so far from a class's mean that
    rounding may have eaten its spread, the feature is summed again about the means.
    """
    low, high = np.array([feature.range for feature in features]).reshape(-1, 2).T[..., None]
    width, nearest = high - low, np.minimum(np.abs(low), np.abs(high))
    unit = np.where((width > 1e50) | ((width > 1e-300) & (width < 1e-50)), width, 1)
    centres = np.where(nearest > width, low, 0).repeat(classes, axis=1)  # 0 saves a subtraction
    totals, (rows, weight, first, second) = _sums(training, features, centres, unit)
    blurred = (second - first * _ratio(first, weight) < _CANCELLED * second) & (rows > 1)
    if len(again := np.flatnonzero(blurred.any(axis=1))):
        centres[again] += (_ratio(first, weight) * unit)[again]
        some = [features[at] for at in again.tolist()]
        first[again], second[again] = _sums(training, some, centres[again], unit[again])[1][2:]
    shift = _ratio(first, weight)
    return totals, Moments(rows, weight, centres + shift * unit, np.maximum(second - first * shift, 0), unit)


def _sums(
    training: Dataset, features: Sequence[Feature], centres: Floats, unit: Floats
) -> tuple[Floats, Floats]:
    """Each class's weight, and four sums, shape (4, n_features, n_classes).

    They are the rows, the weight, and the first two powers of the distance from the centre.
    """
    sums = np.zeros((4, *centres.shape))
    if snapshot := training.held(features):
        return _add_held(snapshot, features, centres, unit, sums), sums
    for start in range(0, len(features) or 1, _FEATURES_PER_SCAN):
        part = slice(start, start + _FEATURES_PER_SCAN)
        totals = _add_scanned(training, features[part], centres[part], unit[part], sums[:, part])
    return totals, sums


def _add_held(
    snapshot: Snapshot, features: Sequence[Feature], centres: Floats, unit: Floats, out: Floats
) -> Floats:
    classes = centres.shape[1]
    y = snapshot.y.astype(np.int16) * (classes > 1)
    order, sizes = np.argsort(y, kind="stable"), np.bincount(y, minlength=classes)
    seen, w, weighted = np.flatnonzero(sizes), snapshot.w[order], (snapshot.w != 1).any()
    starts, totals = (sizes.cumsum() - sizes)[seen], np.bincount(y, snapshot.w, classes)
    out[0], out[1] = sizes, totals
    for part, numbers in snapshot.blocks(features):
        away = numbers.take(order, axis=1) if classes > 1 else numbers
        if centres[part].any() or (unit[part] != 1).any():
            away = (away - centres[part].repeat(sizes, axis=1)) * (1 / unit[part])
        if (missing := np.isnan(away)).any():
            out[0][part, seen] = np.add.reduceat(~missing, starts, axis=1, dtype=np.int64)
            out[1][part, seen] = np.add.reduceat(w * ~missing, starts, axis=1)
            away = np.where(missing, 0, away)
        weighed = away * w if weighted else away
        out[2][part, seen] = np.add.reduceat(weighed, starts, axis=1)
        out[3][part, seen] = np.add.reduceat(weighed * away, starts, axis=1)
    return totals.astype(np.float64)


def _add_scanned(
    training: Dataset, features: Sequence[Feature], centres: Floats, unit: Floats, out: Floats
) -> Floats:
    total, classes = sql("sum(w)" if training.weighted else "count(*)"), centres.shape[1]
    wanted = [_aggregates(training, *own, total) for own in zip(features, centres, unit[:, 0], strict=True)]
    aggregates = list(dict.fromkeys([total, *(each for sums in wanted for each in sums)]))
    query = (
        "SELECT y, {sums} FROM {rows} AS source GROUP BY y"
        if classes > 1
        else "SELECT 0, {sums} FROM {rows} AS source"
    )
    table = np.zeros((len(aggregates), classes))
    for label, *values in training.engine.fetch(sql(query, sums=aggregates, rows=training.rows)):
        table[:, label] = [value or 0 for value in values]
    found = dict(zip(aggregates, table, strict=True))
    for at, sums in enumerate(wanted):
        out[:, at] = [found[each] for each in sums]
    totals: Floats = found[total]
    return totals


def _aggregates(training: Dataset, feature: Feature, centres: Floats, unit: float, total: Sql) -> list[Sql]:
    away = feature.number
    if np.ptp(centres):
        away = sql("({x} - {c})", x=away, c=bisection(name("y"), range(len(centres) - 1), centres.tolist()))
    elif centres[0]:
        away = sql("({x} - {c})", x=away, c=centres[0])
    if unit != 1:
        away = sql("({x} * {factor})", x=away, factor=1 / unit)
    rows, weight = sql("count(*)"), total
    if feature.present < training.count:
        rows = sql("count({x})", x=feature.value)
        weight = (
            sql("sum(CASE WHEN {x} IS NOT NULL THEN w END)", x=feature.value) if training.weighted else rows
        )
    weighted = sql("w * {x}", x=away) if training.weighted else away
    return [rows, weight, sql("sum({wx})", wx=weighted), sql("sum({wx} * {x})", wx=weighted, x=away)]


def _total(by_class: Floats) -> Floats:
    return np.asarray(by_class.sum(axis=1, keepdims=True))


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
