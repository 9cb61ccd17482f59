"""Every feature as a few states, from 0: missing if any value is, its values or bins, then the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dbmine.columns.counting.bins import ValueCounts, histograms, quantile_edges
from dbmine.columns.counting.codes import Bins, Categories
from dbmine.columns.counting.values import value_counts
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.types import NUMBERS, Value


@dataclass(frozen=True)
class States:
    coding: Categories | Bins
    missing: bool
    other: bool = False
    """Whether the rarest categories share a last state."""
    cuts: tuple[Value, ...] = ()
    means: tuple[float, ...] = ()
    """Of each bin, as a `Feature.number`."""

    @property
    def feature(self) -> Feature:
        return self.coding.feature

    @property
    def size(self) -> int:
        own = len(self.coding.values) if isinstance(self.coding, Categories) else len(self.means)
        return self.missing + own + self.other


def discrete(training: Dataset, bins: int, few: int, most_categories: int) -> list[States]:
    """Ordered features fall in quantile bins, but up to a `few` whole numbers are taken as categories."""
    found = {}
    ordered = [feature for feature in training.features if not feature.categorical and feature.present]
    candidates = []
    for histogram in histograms(training, ordered):
        found[histogram.feature.name] = _binned(training, histogram, bins)
        if len(histogram.low) <= few and histogram.feature.column.family in NUMBERS:
            candidates.append(histogram.feature)
    for states in commonest(training, candidates, few):
        assert isinstance(states.coding, Categories)
        if not states.other and all(float(value).is_integer() for value in states.coding.values):
            found[states.feature.name] = states
    rest = [feature for feature in training.features if feature.name not in found]
    found |= {states.feature.name: states for states in commonest(training, rest, most_categories)}
    return [found[feature.name] for feature in training.features]


def commonest(training: Dataset, features: Sequence[Feature], most: int) -> list[States]:
    """Features of any type as categories, with one state for all but the `most` commonest values."""
    return [
        States(
            Categories(
                replace(feature, column=replace(feature.column, categorical=True)),
                counts.commonest(most).values,
            ),
            missing=feature.present < training.count,
            other=len(counts.values) > most,
        )
        for feature, counts in zip(features, value_counts(training, features, most=most + 1), strict=True)
    ]


def _binned(training: Dataset, histogram: ValueCounts, bins: int) -> States:
    edges, missing = quantile_edges(histogram, bins), histogram.feature.present < training.count
    return States(histogram.coding(edges), missing, cuts=histogram.cuts(edges), means=histogram.means(edges))
