"""The features as a growing tree sees them. Every value is a whole-numbered key: a code or a sort key."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dbmine.columns.counting.bins import Histogram, histograms
from dbmine.columns.counting.codes import (
    BinMapper,
    Bins,
    Categories,
    Ints,
    Steps,
    bin_mappers,
    categories,
    code_name,
    double_of,
    sort_keys,
)
from dbmine.columns.features import Feature
from dbmine.columns.training import Training
from dbmine.columns.types import Value
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, cast, name, sql

MEMORY_CELLS = 8_000_000
"""The most cells (rows times features) that Python holds at once, whatever the size of the table."""

_MEMORY_ROWS = 65_536
"""Beyond this, counting by bin in the engine is the quicker."""
_SEARCH_BINS = 256


@dataclass(frozen=True)
class Input:
    position: int
    feature: Feature
    coding: BinMapper | None
    raw: bool
    """Whether keys are exact values, and codes only narrow the search. Otherwise keys are codes."""

    @cached_property
    def categorical(self) -> bool:
        return self.feature.categorical

    @cached_property
    def real(self) -> bool:
        """Whether keys stand for doubles."""
        return self.raw and not self.feature.whole

    @property
    def size(self) -> int:
        """The number of codes."""
        return self.coding.size if self.coding else 0

    @property
    def key_column(self) -> str:
        """The column of the encoded rows from which keys come."""
        return f"{'v' if self.raw else 'c'}{self.position}"

    @property
    def exact(self) -> Sql:
        """The values of a raw input, to store. Most whole numbers need only half of a BIGINT."""
        feature = self.feature
        narrow = feature.column.family == "integer" and max(map(abs, feature.range)) < 2**31
        return cast(feature.exact, "INTEGER") if narrow else feature.exact

    @property
    def key(self) -> Sql:
        return name(self.key_column)

    @property
    def code(self) -> Sql:
        return code_name(self.position)

    @cached_property
    def code_keys(self) -> Ints:
        """For each code, the greatest key that it can hold."""
        if self.raw and isinstance(self.coding, Bins):
            return np.concatenate([[0], sort_keys(self.coding.cuts), [np.iinfo(np.int64).max]])
        return np.arange(self.size)

    def part_of_bin(self, engine: Engine, parts: int) -> Sql:
        """`code * parts` plus a row's part of its bin. For the bits to agree, `parts` is a power of 2."""
        if parts == 1 or not (isinstance(self.coding, Bins) and (curve := self.coding.curve)):
            return sql("CAST({code} AS INTEGER) * {parts}", code=self.code, parts=parts)
        finer = replace(curve, stretch=curve.stretch * parts).code(engine, self.key)
        return sql("CAST({finer} AS INTEGER) + {shift}", finer=finer, shift=parts - 1)

    def threshold(self, below: int, above: int) -> Value:
        """The cut between two keys, in the column's own type."""
        if self.real:
            return self.feature.at(cut_between(double_of(below), double_of(above)))
        if self.raw:
            return self.feature.midpoint(below, above)
        if isinstance(self.coding, Steps):
            return self.feature.midpoint(below + self.coding.low - 1, above + self.coding.low - 1)
        assert isinstance(self.coding, Bins)
        return self.feature.at(self.coding.cuts[(below + above) // 2 - 1].item())

    def category(self, key: int) -> Value:
        assert isinstance(self.coding, Categories)
        return self.coding.values[key - 1]


def cut_between(below: float, above: float) -> float:
    """The midpoint of two doubles, without rounding's last digits: 42.35, not 42.349999999999994."""
    middle = below / 2 + above / 2
    tidy = float(f"{middle:.15g}")
    return tidy if below < tidy < above else middle if below <= middle < above else below


def memory_rows(features: int, eager: bool = False) -> int:
    """The most rows that Python holds at once. Bins save little for an `eager` rule, which opens most."""
    return min(_MEMORY_ROWS * (4 if eager else 1), MEMORY_CELLS // max(features, 1))


def binned_inputs(training: Training, classes: int, edges: Callable[[Histogram], Ints]) -> list[Input]:
    """Inputs whose numbers are cut into intervals once and for all."""
    ordered = [feature for feature in training.features if not feature.categorical]
    bins = {found.feature: tidy_bins(found, edges(found)) for found in histograms(training, ordered, classes)}
    return [
        Input(at, feature, bins.get(feature) or categories(training, feature), raw=False)
        for at, feature in enumerate(training.features)
    ]


def tidy_bins(histogram: Histogram, edges: Ints) -> Bins:
    if histogram.feature.whole:
        return histogram.coding(edges)
    gaps = histogram.high[edges - 1].tolist(), histogram.low[edges].tolist()
    return Bins(histogram.feature, np.array([*map(cut_between, *gaps)]))


def choose_inputs(training: Training, max_bins: int | None) -> list[Input]:
    """Exact inputs, or with `max_bins`, inputs that can be cut only between bins."""
    if max_bins is None and training.count <= memory_rows(len(training.features)):
        return [
            Input(
                at,
                feature,
                categories(training, feature) if feature.categorical else None,
                not feature.categorical,
            )
            for at, feature in enumerate(training.features)
        ]
    return [
        Input(at, coding.feature, coding, max_bins is None and isinstance(coding, Bins))
        for at, coding in enumerate(bin_mappers(training, max_bins or _SEARCH_BINS))
    ]
