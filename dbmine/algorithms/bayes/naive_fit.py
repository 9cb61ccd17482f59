"""Estimate a naive Bayes model from counts and moments."""

import numpy as np

from dbmine.algorithms.bayes.naive import Frequencies, Gaussian, NaiveBayes
from dbmine.call import Call
from dbmine.columns.counting.values import ValueCounts, value_counts
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.moments import Moments, moments
from dbmine.errors import Error, quoted
from dbmine.models.fitted import About

_ROUNDING = 1e-14
_NARROWEST = 1e-3


def fit(call: Call, training: Dataset, laplace: float, max_categories: int) -> NaiveBayes:
    target = training.target
    assert target
    if not target.classifies:
        raise Error(
            f'"{target.name}" is taken as a number, and naive Bayes predicts classes. '
            'Set task to "classify" if its values are classes, or use cart or linear.'
        )
    for feature in training.features:
        feature.require_finite()
    numeric = [feature for feature in training.features if not feature.categorical]
    categorical = [feature for feature in training.features if feature.categorical]
    if constant := [feature.name for feature in numeric if feature.range[0] == feature.range[1]]:
        call.note(f"Left out for having a single value: {quoted(constant)}.")
        numeric = [feature for feature in numeric if feature.name not in constant]
    weights, by_class = moments(training, numeric, len(target.classes))
    counts = value_counts(training, categorical, len(target.classes))
    return NaiveBayes(
        About.of(call, training),
        tuple(weights.tolist()),
        _gaussians(call, numeric, by_class),
        tuple(
            _frequencies(call, *each, laplace, max_categories)
            for each in zip(categorical, counts, strict=True)
        ),
    )


def _gaussians(call: Call, features: list[Feature], by_class: Moments) -> tuple[Gaussian, ...]:
    """What a class cannot show is taken from the whole column, so that no unit of measure matters."""
    whole = by_class.pooled()
    spread, own = np.maximum(whole.deviation, 1e-150), by_class.deviation
    flat = (own <= np.maximum(_ROUNDING * np.abs(by_class.mean), 1e-160)) & (by_class.rows > 1)
    for at in np.flatnonzero(flat.any(axis=1)):
        call.note(
            f'"{features[at].name}" does not vary in some class, which gets a thousandth of its deviation.'
        )
    deviations = np.where(by_class.rows < 2, spread, np.where(flat, _NARROWEST * spread, own)).tolist()
    means = np.where(by_class.rows > 0, by_class.mean, whole.mean).tolist()
    each = zip(features, means, deviations, strict=True)
    return tuple(Gaussian(feature.column, tuple(mean), tuple(deviation)) for feature, mean, deviation in each)


def _frequencies(call: Call, feature: Feature, counts: ValueCounts, laplace: float, most: int) -> Frequencies:
    different = len(counts.values)
    if different > most:
        call.note(
            f'"{feature.name}" has {different:,} categories. All but the commonest {most:,} are skipped '
            "like unseen ones. To keep more, raise max_categories."
        )
    kept = counts.commonest(most)
    totals = counts.weights.sum(axis=1, keepdims=True) + laplace * different
    even = np.full(kept.weights.shape, 1 / max(different, 1))
    shares = np.divide(kept.weights + laplace, totals, out=even, where=totals > 0)
    return Frequencies(feature.column, kept.values, tuple(map(tuple, shares.tolist())))
