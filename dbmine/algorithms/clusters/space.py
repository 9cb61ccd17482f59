"""The space that rows are clustered in: how each number is scaled, and what each mismatch costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.backends.clusters import Cells, ClusterRows, Floats, Matching
from dbmine.columns.counting.codes import BinMapper, Categories, Steps, encode
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.moments import moments
from dbmine.columns.types import Value
from dbmine.engines.fragments import alias, name, sql, subquery


@dataclass(frozen=True)
class Number:
    feature: Feature
    mean: float
    deviation: float
    factor: float

    @property
    def variance(self) -> float:
        """Of the scaled values."""
        return (self.deviation * self.factor) ** 2


@dataclass(frozen=True)
class Category:
    coding: Categories
    frequencies: Floats
    """The weight of each code's rows. Code 0 is NULL."""
    cost: float
    """What multiplies a mismatch: gamma times the column's weight."""

    @property
    def steps(self) -> Steps | None:
        """The same codes by a subtraction, if the categories are consecutive whole numbers."""
        feature, count = self.coding.feature, len(self.coding.values)
        if feature.column.family != "integer" or not count or feature.high - feature.low >= count:
            return None
        return Steps(feature, feature.low, self.coding.size) if abs(feature.low) < 2**62 else None


@dataclass(frozen=True)
class Space(ClusterRows):
    """The encoded rows, with the features that they stand for."""

    training: Dataset
    numbers: list[Number]
    categories: list[Category]
    weight: float
    gamma: float
    chi_square: bool
    whole: bool
    """Whether the sample holds every different row."""

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.categories)

    def stored(self) -> "Space":
        """With the rows in a scratch table, if coding them again for each pass would cost more."""
        if all(category.steps for category in self.categories):
            return self
        kept = [*self.columns, name("w")] if self.weighted else self.columns
        table = self.training.engine.materialise(sql("SELECT {x} FROM {t} AS coded", x=kept, t=self.table))
        constant = sql("1 AS n" if self.weighted else "1e0 AS w, 1 AS n")
        return replace(self, table=sql("(SELECT coded.*, {x} FROM {t} AS coded)", x=constant, t=table))


def _halves(category: Category, chi_square: bool) -> Floats:
    """Each category's part in the cost of a mismatch. One that was never seen counts as the rarest.

    The chi-square dissimilarity, (n_x + n_y) / (n_x n_y), is 1 / n_x + 1 / n_y.
    """
    frequencies, cost = category.frequencies, category.cost
    if not chi_square:
        return np.full(len(frequencies), cost / 2)
    return cost / np.where(frequencies > 0, frequencies, frequencies[frequencies > 0].min())


def measure(training: Dataset, weights: Mapping[str, float], options: Mapping[str, Any]) -> Space:
    """Find the means, deviations and categories, and code the rows."""
    engine, numbers, total = training.engine, [], float(training.count)
    numeric = [feature for feature in training.features if not feature.categorical]
    if numeric or training.weighted:
        totals, found = moments(training, numeric)
        each = zip(numeric, found.mean[:, 0].tolist(), found.spread[:, 0].tolist(), strict=True)
        numbers, total = [as_number(*own, weights, options) for own in each], totals.item()
    counted = [
        as_category(training, f, training.categories(f), total) for f in training.features if f.categorical
    ]
    coded: dict[int, BinMapper] = {at: each.steps or each.coding for at, each in enumerate(counted)}
    carried = [*(alias(f.number, f"v{at}") for at, f in enumerate(numeric)), sql("w, 1 AS n")]
    space = space_of(training, numbers, counted, total, weights, options)
    held, snapshot = None, None if counted else training.held(numeric)
    if snapshot:
        held = Cells(
            snapshot.numbers(numeric), [], snapshot.w, np.ones(training.count) if training.weighted else None
        )
    return replace(space, table=subquery(encode(engine, training.rows, coded, carried)), fetched=held)


def space_of(
    training: Dataset,
    numbers: list[Number],
    counted: list[Category],
    total: float,
    weights: Mapping[str, float],
    options: Mapping[str, Any],
) -> Space:
    """Its `table` is still to be coded, unless the rows are fetched. `total` is their weight."""
    gamma, chi_square = options["gamma"], options["dissimilarity"] == "chi_square"
    if gamma is None:
        gamma = _gamma(numbers, counted, weights, total, chi_square)
    categories = [replace(each, cost=gamma * weights[each.coding.feature.name]) for each in counted]
    return Space(
        table=training.rows,
        weighted=training.weighted,
        origins=np.array([number.mean for number in numbers]),
        factors=np.array([number.factor for number in numbers]),
        gaps=[at for at, number in enumerate(numbers) if number.feature.present < training.count],
        matching=Matching([_halves(category, chi_square) for category in categories]),
        fetched=None,
        whole=False,
        training=training,
        numbers=numbers,
        categories=categories,
        weight=_steady(total),
        gamma=gamma,
        chi_square=chi_square,
    )


def as_number(
    feature: Feature, mean: float, deviation: float, weights: Mapping[str, float], options: Mapping[str, Any]
) -> Number:
    low, high = feature.range
    deviation = _steady(deviation) if low < high else 0.0
    unit = deviation if options["scale"] == "zscore" and deviation else 1
    return Number(feature, mean, deviation, math.sqrt(weights[feature.name]) / unit)


def as_category(training: Dataset, feature: Feature, found: Mapping[Value, float], total: float) -> Category:
    """From the weight of each value."""
    known = list(found.values())
    missing = max(total - math.fsum(known), 1e-12 * total) if feature.present < training.count else 0
    frequencies = [missing, *known, 0]
    steady = list(map(_steady, frequencies)) if training.weighted else frequencies
    return Category(Categories(feature, tuple(found)), np.array(steady, np.float64), 1.0)


def _gamma(
    numbers: list[Number], counted: list[Category], weights: Mapping[str, float], total: float, chi: bool
) -> float:
    """The numbers' mean variance: splitting an even flag then gains about as much as a normal number."""
    variances = [x.variance / weights[x.feature.name] for x in numbers if x.deviation]
    if not variances or not counted:
        return 1.0
    # Under chi-square, the mean of 1 / n_x + 1 / n_y over pairs of rows is 2 * categories / rows.
    levels = np.mean([np.count_nonzero(each.frequencies) for each in counted])
    return _steady(float(np.mean(variances) / (2 * levels / total if chi else 1)))


def _steady(value: float) -> float:
    """Drop the last digits of a sum, which depend on the order of the rows."""
    return float(f"{value:.12g}")
