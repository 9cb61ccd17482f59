"""Learn an `Encoding` from the training rows, and write it as SQL over them."""

import numpy as np

from dbmine.algorithms.learners.encoding import Category, Encoding, Number, usable_scale
from dbmine.call import Call
from dbmine.columns.counting import codes
from dbmine.columns.counting.values import value_counts
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.moments import moments
from dbmine.columns.roles import aggregate
from dbmine.engines.fragments import Sql, alias, cast, name, sql, subquery
from dbmine.errors import plural

_HEAD = 1000


def rough_encoding(call: Call, training: Dataset, levels: int | None) -> Encoding:
    """Centred on the first rows, and scaled by the range: near enough for sums of squares not to cancel.

    `levels` is the most categories, over all columns, to have slots of their own.
    """
    ordered = _ordered(training)
    if snapshot := training.held(ordered):
        head = snapshot.numbers(ordered, slice(_HEAD))
        centres = (np.nansum(head, axis=1) / np.maximum((head == head).sum(axis=1), 1)).tolist()
    else:
        centres = head_means(training, [feature.number for feature in ordered])
    numbers = [_rough(training, feature, centre) for feature, centre in zip(ordered, centres, strict=True)]
    return Encoding(tuple(numbers), _categories(call, training, levels))


def exact_encoding(call: Call, training: Dataset, levels: int | None) -> Encoding:
    """With each number's weighted mean and deviation, at the cost of one scan."""
    ordered, numbers = _ordered(training), []
    if ordered:
        found = moments(training, ordered)[1]
        for feature, (mean,), (spread,) in zip(
            ordered, found.mean.tolist(), found.spread.tolist(), strict=True
        ):
            numbers.append(
                Number(feature.column, mean, usable_scale(spread), feature.present < training.count)
            )
    return Encoding(tuple(numbers), _categories(call, training, levels))


def head_means(training: Dataset, values: list[Sql]) -> list[float | None]:
    head = sql("(SELECT * FROM {rows} AS source LIMIT {head})", rows=training.rows, head=_HEAD)
    return aggregate(training.engine, head, [sql("avg({x})", x=value) for value in values])


def encoded(
    training: Dataset, encoding: Encoding, rows: Sql, carry: tuple[str, ...] = (), scaled: bool = True
) -> Sql:
    """The rows as `z1`... (numbers, then flags), `c0`... (codes), `y` and `w`, to follow FROM."""
    features = _by_name(training)
    dense = [_filled(training, features[n.column.name], n, scaled) for n in encoding.numbers]
    dense += [
        sql("CASE WHEN {x} IS NULL THEN 1e0 ELSE 0e0 END", x=features[number.column.name].value)
        for number in encoding.flagged
    ]
    cells = [alias(value, f"z{at}") for at, value in enumerate(dense, 1)]
    cells += [name("y") if training.target else alias(cast(0, "DOUBLE"), "y"), *map(name, ("w", *carry))]
    codings = [codes.Categories(features[c.column.name], c.values) for c in encoding.categories]
    return subquery(codes.encode(training.engine, rows, dict(enumerate(codings)), cells))


def _ordered(training: Dataset) -> list[Feature]:
    ordered = [feature for feature in training.features if not feature.categorical]
    for feature in ordered:
        feature.require_finite()
    return ordered


def _by_name(training: Dataset) -> dict[str, Feature]:
    return {feature.name: feature for feature in training.features}


def _rough(training: Dataset, feature: Feature, centre: float | None) -> Number:
    low, high = feature.range
    centre = low if centre is None else min(max(float(centre), low), high)
    return Number(feature.column, centre, usable_scale(high - low), feature.present < training.count)


def _scaled(feature: Feature, number: Number) -> Sql:
    """By a product, which engines work out much faster than a quotient."""
    if (number.mean, number.scale) == (0, 1):
        return feature.number
    return sql("(({x} - {mean}) * {factor})", x=feature.number, mean=number.mean, factor=1 / number.scale)


def _filled(training: Dataset, feature: Feature, number: Number, scaled: bool) -> Sql:
    value, fill = (_scaled(feature, number), 0.0) if scaled else (feature.number, number.mean)
    return value if feature.present == training.count else sql("coalesce({x}, {fill})", x=value, fill=fill)


def _categories(call: Call, training: Dataset, levels: int | None) -> tuple[Category, ...]:
    features = [feature for feature in training.features if feature.categorical]
    if not features:
        return ()
    found, total = value_counts(training, features), total_weight(training)
    most = _allowance([len(counts.values) for counts in found], levels)
    categories = []
    for feature, counts in zip(features, found, strict=True):
        kept, pooled = counts.commonest(most), max(len(counts.values) - most, 0)
        missing = total - counts.weights.sum() if feature.present < training.count else 0.0
        other = counts.weights.sum() - kept.weights.sum() if pooled else 0.0
        shares = np.maximum([missing, *kept.weights[0], other], 0) / total
        categories.append(Category(feature.column, kept.values, tuple(shares.tolist())))
        if pooled:
            rest = plural(pooled, "rarer one")
            call.note(f'"{feature.name}" keeps its {most:,} commonest categories, and pools {rest}.')
    return tuple(categories)


def total_weight(training: Dataset) -> float:
    if not training.weighted:
        return float(training.count)
    return float(aggregate(training.engine, training.rows, [sql("sum(w)")])[0])


def _allowance(sizes: list[int], levels: int | None) -> int:
    """The most categories that any one column keeps: small columns leave their share to the others."""
    if levels is not None:
        for left, size in zip(range(len(sizes), 0, -1), sorted(sizes), strict=True):
            if size * left > levels:
                return max(levels // left, 2)
            levels -= size
    return max(sizes)
