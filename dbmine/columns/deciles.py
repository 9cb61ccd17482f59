"""A small histogram of each number in training, which `monitor` later compares new rows with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.roles import aggregate
from dbmine.columns.samples import exact_value, sorted_sample
from dbmine.engines.fragments import sql

_BINS = 10
_TENTHS = np.arange(_BINS)
_SAMPLE_ROWS, _FEWEST_ROWS, _SAMPLE_CELLS = 10_000, 1_000, 1_000_000
_LEAST_GAP = 1e-12
"""Values that differ by a smaller share of their size differ only by rounding."""


@dataclass(frozen=True)
class Frequencies:
    """Rows in each bin, of those that have a value. They may be a sample's."""

    rows: tuple[int, ...]
    cuts: tuple[float, ...] = ()
    """Between the bins of a number. A value at a cut is in the lower bin."""

    def __post_init__(self) -> None:
        if min(self.rows, default=-1) < 0 or any(not a < b for a, b in pairwise(self.cuts)):
            raise ValueError("a histogram has no bins, a negative count, or cuts out of order")


def decile_counts(training: Dataset, features: Sequence[Feature]) -> dict[str, Frequencies]:
    """For numbers, dates and booleans, from one bounded sample. False and true count as 0 and 1."""
    kept: dict[Feature, Frequencies] = training.cached(("deciles", training.rows), dict)
    if all(feature in kept for feature in features):
        return {feature.name: kept[feature] for feature in features if sum(kept[feature].rows)}
    sample = sorted_sample(training, features, sample_rows(len(features)))
    found = {
        feature: _binned(feature, values) for feature, values in zip(features, sample.values, strict=True)
    }
    if sample.thinned or sample.different < 0.7:
        found = _counted(training, {f: each.cuts or _across_range(f) for f, each in found.items()})
    return {feature.name: each for feature, each in found.items() if sum(each.rows)}


def sample_rows(n_features: int) -> int:
    return min(max(_SAMPLE_CELLS // max(n_features, 1), _FEWEST_ROWS), _SAMPLE_ROWS)


def keep_deciles(training: Dataset, features: Sequence[Feature], numbers: NDArray[np.float64]) -> None:
    """Cut them from a trainer's own uniform sample, (n_features, n_rows), with NaN for NULL."""
    kept: dict[Feature, Frequencies] = training.cached(("deciles", training.rows), dict)
    for feature, values in zip(features, np.sort(numbers, axis=1), strict=True):
        kept[feature] = _tenths(values[: values.searchsorted(np.nan)])


def _binned(feature: Feature, exact: NDArray[Any]) -> Frequencies:
    if feature.categorical:
        return Frequencies((len(exact) - int(exact.sum()), int(exact.sum())), (0.5,))
    return _tenths(exact if feature.column.family == "float" else feature.numbers(exact))


def _tenths(values: NDArray[np.float64]) -> Frequencies:
    """Cut sorted values between neighbours, at each tenth. A value that fills a tenth has a bin alone."""
    count = len(values)
    marks = values[_TENTHS * count // _BINS] if count else values
    runs = zip(values.searchsorted(marks).tolist(), values.searchsorted(marks, "right").tolist(), strict=True)
    edges = set()
    for tenth, (start, stop) in enumerate(runs):
        if (stop - start) * _BINS >= count:
            edges |= {start, stop}
        else:
            edges.add(start if 2 * tenth * count <= (start + stop) * _BINS else stop)
    cuts = {}
    for edge in sorted(edges - {0, count}):
        below, above = values.item(edge - 1) / 2, values.item(edge) / 2
        if math.isfinite(below + above) and above - below > _LEAST_GAP * abs(above):
            cuts[edge] = below + above
    return Frequencies(tuple(stop - start for start, stop in pairwise([0, *cuts, count])), (*cuts.values(),))


def _across_range(feature: Feature) -> tuple[float, ...]:
    """A sample of a few much-repeated rows may hold one value or none, so the range stands in."""
    return _tenths(np.array(feature.range)).cuts


def _counted(training: Dataset, cuts: dict[Feature, tuple[float, ...]]) -> dict[Feature, Frequencies]:
    """On all the rows, where copies make a sample stand for too few."""
    numbers = {f: exact_value(f) if f.categorical else f.number for f in cuts}
    figures = [
        sql("count(CASE WHEN {x} <= {cut} THEN 1 END)", x=numbers[feature], cut=cut)
        for feature, own in cuts.items()
        for cut in own
    ]
    below = iter(aggregate(training.engine, training.rows, figures))
    running = {feature: [0, *(next(below) for _ in own), feature.present] for feature, own in cuts.items()}
    return {f: Frequencies(tuple(np.diff(rows).tolist()), cuts[f]) for f, rows in running.items()}
