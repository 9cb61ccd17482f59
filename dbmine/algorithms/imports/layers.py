"""Fold a pipeline's scaling, filling and encoding into the first weights of a linear model or an MLP."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dbmine.algorithms.imports.features import Feature, Floats, Lookup, Numeric
from dbmine.algorithms.learners.encoding import Category, Encoding, Number
from dbmine.columns.types import Column

_ROUNDING = 1e-12


def folded(layer: Floats, features: Sequence[Feature], inputs: Sequence[Column]) -> tuple[Encoding, Floats]:
    """From weights of shape (n_units, 1 + n_features) to those on an encoded row of the inputs.

    A value that would reach the estimator as NaN, which it refuses, adds nothing.
    """
    by_column: list[list[tuple[Feature, Floats]]] = [[] for _ in inputs]
    for feature, weights in zip(features, layer.T[1:], strict=True):
        by_column[feature.column].append((feature, weights))
    bias, numbers, categories = layer[:, 0].copy(), [], []
    slopes: list[Floats] = []
    flags: list[Floats] = []
    slots: list[Floats] = []
    for column, own in zip(inputs, by_column, strict=True):
        if column.categorical:
            category, effects = _category(column, [(f, w) for f, w in own if isinstance(f, Lookup)])
            categories.append(category)
            slots.extend(effects)
            continue
        numeric = [feature for feature, _ in own if isinstance(feature, Numeric)]
        weights, number = np.array([w for _, w in own]), _number(column, numeric)
        at_mean = np.array([feature.at(number.mean) for feature in numeric])
        gaps = np.nan_to_num([feature.at(np.nan) for feature in numeric] - at_mean)
        bias += at_mean @ weights
        slopes.append(np.array([feature.slope * number.scale for feature in numeric]) @ weights)
        numbers.append(replace(number, flagged=bool(abs(gaps).max() > _ROUNDING)))
        flags += [gaps @ weights] if numbers[-1].flagged else []
    return Encoding(tuple(numbers), tuple(categories)), np.column_stack([bias, *slopes, *flags, *slots])


def scaling(feature: Numeric) -> tuple[float, float]:
    """The origin and factor for which a present value becomes `(x - origin) * factor`."""
    return -feature.at(0.0) / feature.slope + 0.0, feature.slope


def _number(column: Column, features: Sequence[Numeric]) -> Number:
    origin, factor = next((scaling(feature) for feature in features if feature.slope), (0.0, 1.0))
    return Number(column, origin, 1 / factor, False)


def _category(column: Column, weighted: Sequence[tuple[Lookup, Floats]]) -> tuple[Category, Floats]:
    """With the effects of its slots, of shape (n_categories + 2, n_units)."""
    known = {id(feature.known): feature.known for feature, _ in weighted}
    values = tuple(dict.fromkeys(value for own in known.values() for value in own))
    slot = {value: at for at, value in enumerate(values, 1)}
    effects = np.zeros((len(values) + 2, len(weighted[0][1])))
    for feature, weights in weighted:
        numbers = np.nan_to_num(feature.values)
        if other := numbers[-1]:
            effects += other * weights
        effects[[0, *(slot[key] for key in feature.numbers)]] += np.outer(numbers[:-1] - other, weights)
    return Category(column, values, (1 / len(effects),) * len(effects)), effects
