"""Each numeric feature's mean and spread in each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.counting.codes import bisection
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.engines.fragments import Sql, name, sql

Floats: TypeAlias = NDArray[np.float64]

_FEATURES_PER_SCAN = 400  # four sums each, and PostgreSQL allows 1,664
_CANCELLED = 1e-5


@dataclass(frozen=True)
class Moments:
    """Over the rows where the feature is present. Each array is (n_classes,)."""

    rows: Floats
    weight: Floats
    mean: Floats
    squares: Floats
    """The weighted sum of squares about the mean."""
    blurred: bool = False
    """Whether the sums were taken so far from a class's mean that rounding may have eaten its spread."""

    @property
    def deviation(self) -> Floats:
        """With the n - 1 correction. Weights count as repeated rows, unless they average less than 1."""
        n = np.maximum(self.rows, self.weight)
        return np.sqrt(_ratio(self.squares, self.weight) * _ratio(n, n - 1))

    def pooled(self) -> "Moments":
        """All the classes as one."""
        rows, weight = self.rows.sum(keepdims=True), self.weight.sum(keepdims=True)
        mean = _ratio(self.weight @ self.mean, weight)
        return Moments(
            rows, weight, mean, (self.squares + self.weight * (self.mean - mean) ** 2).sum(keepdims=True)
        )


def class_moments(training: Dataset, features: list[Feature], classes: int) -> tuple[Floats, list[Moments]]:
    """The weight of each class, and each feature's moments.

    One scan sums about a point near the feature's range. Only features that it blurs are summed again.
    """
    found: list[Moments] = []
    for start in range(0, len(features) or 1, _FEATURES_PER_SCAN):
        some = features[start : start + _FEATURES_PER_SCAN]
        centres = {feature: np.full(classes, _centre(*feature.range)) for feature in some}
        weights, moments = _scan(training, centres, classes)
        if again := {feature: first.mean for feature, first in moments.items() if first.blurred}:
            moments |= _scan(training, again, classes)[1]
        found += moments.values()
    return weights, found


def _centre(low: float, high: float) -> float:
    """0, which saves a subtraction, unless the values lie far from it."""
    return low if min(abs(low), abs(high)) > high - low else 0.0


def _scan(
    training: Dataset, centres: dict[Feature, Floats], classes: int
) -> tuple[Floats, dict[Feature, Moments]]:
    total = sql("sum(w)" if training.weighted else "count(*)")
    wanted = {feature: _sums(training, feature, centre, total) for feature, centre in centres.items()}
    aggregates = list(dict.fromkeys([total, *(each for sums in wanted.values() for each in sums)]))
    table = np.zeros((len(aggregates), classes))
    query = sql("SELECT y, {sums} FROM {rows} AS source GROUP BY y", sums=aggregates, rows=training.rows)
    for label, *values in training.engine.fetch(query):
        table[:, label] = [value or 0 for value in values]
    found = dict(zip(aggregates, table, strict=True))
    return found[total], {f: _moments(centres[f], [found[each] for each in wanted[f]]) for f in centres}


def _sums(training: Dataset, feature: Feature, centres: Floats, total: Sql) -> list[Sql]:
    """The rows, their weight, and the sums of the first two powers of the distance from the centre."""
    away = feature.number
    if np.ptp(centres):
        away = sql("({x} - {c})", x=away, c=bisection(name("y"), range(len(centres) - 1), centres.tolist()))
    elif centres[0]:
        away = sql("({x} - {c})", x=away, c=centres[0])
    rows, weight = sql("count(*)"), total
    if feature.present < training.count:
        rows = sql("count({x})", x=feature.value)
        weight = (
            sql("sum(CASE WHEN {x} IS NOT NULL THEN w END)", x=feature.value) if training.weighted else rows
        )
    weighted = sql("w * {x}", x=away) if training.weighted else away
    return [rows, weight, sql("sum({wx})", wx=weighted), sql("sum({wx} * {x})", wx=weighted, x=away)]


def _moments(centres: Floats, sums: Sequence[Floats]) -> Moments:
    rows, weight, first, second = sums
    shift = _ratio(first, weight)
    squares = second - first * shift
    blurred = bool(((squares < _CANCELLED * second) & (rows > 1)).any())
    return Moments(rows, weight, centres + shift, np.maximum(squares, 0), blurred)


def _ratio(above: Floats, below: Floats) -> Floats:
    return np.divide(above, below, out=np.zeros_like(below), where=below > 0)
