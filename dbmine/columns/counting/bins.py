"""Cut ordered features into a few intervals: of equal weight, of equal width, or by entropy."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.call import Call
from dbmine.columns.counting.codes import BinMapper, Bins, Ints, Steps, bin_mappers, encode, halfway
from dbmine.columns.counting.counts import Measure, count
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature, from_number, per_number
from dbmine.columns.samples import Sample, sorted_sample
from dbmine.columns.types import TEMPORAL, Value, label
from dbmine.engines.fragments import alias, name, sql, subquery

Floats: TypeAlias = NDArray[np.float64]

EXACT_ROWS = 100_000
"""Up to this many rows, cuts are exact. It is also the size of a sample."""
FINE_BINS = 2048

_CELLS_AT_ONCE = 4_000_000
_LAZY_COLUMNS = 32


@dataclass(frozen=True)
class ValueCounts:
    """A feature's `exact` values in cells, in order, none empty. Missing values are left out.

    Cuts are given as `edges`: for each, the number of cells below it.
    """

    feature: Feature
    low: NDArray[Any]
    high: NDArray[Any]
    weights: Floats
    """A line for each class, or a single line."""
    running: NDArray[Any] | None = None
    """The weight up to and including each cell, if that is known already."""

    def coding(self, edges: Ints) -> Bins:
        return Bins(self.feature, halfway(self.high[edges - 1], self.low[edges]))

    def cuts(self, edges: Ints) -> tuple[Value, ...]:
        """The cuts in the column's own type, each the greatest value of the interval below it."""
        gaps = zip(self.high[edges - 1].tolist(), self.low[edges].tolist(), strict=True)
        return tuple(_tidy(self.feature.midpoint(below, above), below, above) for below, above in gaps)

    def means(self, edges: Ints) -> tuple[float, ...]:
        """Each interval's mean, as a `Feature.number`. Infinite values do not count."""
        middles, starts = self.low / 2 + self.high / 2, np.append(0, edges)
        finite = np.abs(middles) < 1e150
        weights = self.weights.sum(axis=0) * finite
        sums = np.add.reduceat(np.where(finite, middles, 0) * weights, starts)
        means = sums / np.maximum(np.add.reduceat(weights, starts), 1e-300)
        return tuple(_number(self.feature, mean) for mean in means.tolist())


def histograms(training: Dataset, features: Sequence[Feature], classes: int = 1) -> Iterator[ValueCounts]:
    """A histogram of each feature, by class if there are several."""
    step = min(1000, max(1, _CELLS_AT_ONCE // min(training.count, EXACT_ROWS)))
    for start in range(0, len(features), step):
        some = features[start : start + step]
        # A sample of all the rows would hold too few values of a feature that is mostly missing.
        apart = [f for f in some if not is_small(training, classes) and 0 < f.present < training.count / 4]
        together = _histograms(replace(training, features=[f for f in some if f not in apart]), classes)
        for feature in some:
            yield next(
                _histograms(_where_present(training, feature), classes) if feature in apart else together
            )


def note_rough_cuts(call: Call, training: Dataset, classes: int = 1) -> None:
    if not is_small(training, classes):
        call.note("On a table of this size, a cut may miss its exact place by a few rows in a thousand.")


def quantile_edges(histogram: ValueCounts, bins: int) -> Ints:
    """The edges nearest to the quantiles. Equal values stay together, so there may be fewer bins."""
    running = histogram.weights.sum(axis=0).cumsum() if histogram.running is None else histogram.running
    if len(running) <= bins:
        return np.arange(1, len(running))
    wanted = running[-1] * np.arange(1, bins) / bins * (1 - 1e-12)
    above = running.searchsorted(wanted).clip(1, len(running) - 2)
    nearest = above + ((running[above - 1] + running[above]) / 2 < wanted)
    return np.array(sorted({*nearest.tolist()}), np.int64)


def mdl_edges(histogram: ValueCounts, bins: int | None = None) -> Ints:
    """Cut by entropy for as long as a cut pays for its description (Fayyad and Irani, 1993).

    With a limit on the bins, the cuts that gain most come first.
    """
    weights = histogram.weights
    # The best cut never parts two values that hold only the same class.
    alone = np.where((weights > 0).sum(axis=0) == 1, np.arange(len(weights)) @ (weights > 0), -1)
    places = np.flatnonzero((np.diff(alone, prepend=-2, append=-2) != 0) | np.append(alone < 0, True))
    running = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0))).take(places, axis=1)
    edges: list[int] = []
    waiting = _mdl_cut(running, 0, len(places) - 1)
    while waiting and len(edges) + 1 != bins:
        _, edge, start, stop = heapq.heappop(waiting)
        edges.append(edge)
        for cut in _mdl_cut(running, start, edge) + _mdl_cut(running, edge, stop):
            heapq.heappush(waiting, cut)
    return places[sorted(edges)]


def width_cuts(feature: Feature, bins: int) -> tuple[Value, ...]:
    """Cuts at equal steps from the least value to the greatest, in the column's own terms."""
    feature.require_finite()
    low, high = feature.range
    margin = (high - low) / bins * 1e-12
    steps = [low + (high - low) * at / bins for at in range(1, bins)] if high > low else []
    cuts = [from_number(feature.column, float(_tidy(x, x - margin, x + margin))) for x in steps]
    return tuple(dict.fromkeys(cuts))


def interval_labels(cuts: Sequence[Value]) -> list[str]:
    """Such as "<= 2.5", "(2.5, 7]" and "> 7", with six digits, or as many as keep the cuts apart."""
    for digits in range(6, 18):
        shown = [label(_rounded(cut, digits)) for cut in cuts]
        if len(set(shown)) == len(shown):
            break
    between = [f"({low}, {high}]" for low, high in zip(shown, shown[1:], strict=False)]
    return [f"<= {shown[0]}", *between, f"> {shown[-1]}"] if cuts else ["any"]


def x_log_x(weights: NDArray[Any]) -> Floats:
    """The term of every entropy and likelihood of counts. It is 0 at 0."""
    if weights.dtype.kind == "i" and weights.size > 1000 and (top := int(weights.max())) < 2**20:
        return x_log_x_below(1 << top.bit_length()).take(weights)
    terms: Floats = np.asarray(np.maximum(weights, 1e-300))
    np.log(terms, out=terms)
    terms *= weights
    return terms


@cache
def x_log_x_below(stop: int) -> Floats:
    """A look-up takes a quarter of the time of a logarithm."""
    return x_log_x(np.arange(stop, dtype=np.float64))


def is_small(training: Dataset, classes: int = 1) -> bool:
    return training.count <= EXACT_ROWS and training.count * classes <= _CELLS_AT_ONCE


def _number(feature: Feature, exact: float) -> float:
    """An `exact` value, or a mean of some, as a `Feature.number`."""
    if feature.column.family in TEMPORAL:
        return exact / per_number(feature.column)
    if not feature.whole:
        return exact
    below, above = (float(feature.at(math.floor(exact) + step)) for step in (0, 1))
    return below + (above - below) * (exact % 1)


def _rounded(cut: Value, digits: int) -> Value:
    """A fraction is rounded, but never a whole part."""
    if not isinstance(cut, float):
        return cut
    return cut if 10 ** (digits - 1) <= abs(cut) < 1e15 else float(f"{cut:.{digits}g}")


def _tidy(cut: Value, below: float, above: float) -> Value:
    """2.45 for 2.4499999999999997, where that parts the same values."""
    return short if isinstance(cut, float) and below <= (short := float(f"{cut:.13g}")) < above else cut


def _mdl_cut(running: Floats, start: int, stop: int) -> list[tuple[float, int, int, int]]:
    """The best cut of some cells, if it passes the test, as an entry of a heap."""
    if stop - start < 2:
        return []
    before, inside, after = running[:, start, None], running[:, start + 1 : stop], running[:, stop, None]
    whole, left, right = after - before, inside - before, after - inside
    gains = _information(whole) - _information(left) - _information(right)
    best = int(np.argmax(gains >= gains.max() - 1e-12 * whole.sum()))
    parts = np.hstack([whole, left[:, [best]], right[:, [best]]])
    classes = (parts > 0).sum(axis=0)
    table, *sides = classes * _information(parts) / np.maximum(parts.sum(axis=0), 1e-300)
    cost = math.log(max(whole.sum() - 1, 1)) + math.log(3 ** int(classes[0]) - 2) - table + sum(sides)
    return [(-gains[best], start + 1 + best, start, stop)] if classes[0] > 1 and gains[best] > cost else []


def _information(weights: Floats) -> Floats:
    """For each column of class weights, its entropy in nats times its weight."""
    information: Floats = x_log_x(weights.sum(axis=0)) - x_log_x(weights).sum(axis=0)
    return information


def _histograms(training: Dataset, classes: int) -> Iterator[ValueCounts]:
    """A large table is counted in fine bins. Where only quantiles are wanted, a sample does as well."""
    if is_small(training, classes):
        return exact_counts(training, classes)
    if classes == 1 and not training.weighted and (sample := _fair_sample(training)):
        return map(_of_sorted, training.features, sample.values)
    return _of_fine_bins(training, classes)


def exact_counts(training: Dataset, classes: int = 1) -> Iterator[ValueCounts]:
    """A cell for each value of each feature. The rows are fetched, so the table must be small."""
    features = training.features
    if classes == 1 and not training.weighted:
        yield from map(_of_sorted, features, sorted_sample(training, features, training.count).values)
        return
    if snapshot := training.held(features):
        y, w, columns = snapshot.y, snapshot.w, (snapshot.exact(feature) for feature in features)
    else:
        cells = [alias(feature.exact, f"v{at}") for at, feature in enumerate(features)]
        cells += [alias(name("y") if classes > 1 else 0, "label"), name("w")]
        query = sql("SELECT {cells} FROM {rows} AS source", cells=cells, rows=training.rows)
        *fetched, y, w = training.engine.arrays(query).values()
        columns = ((np.ma.compressed(x), ~np.ma.getmaskarray(x)) for x in fetched)
    labels = np.asarray(y, np.int64) * (classes > 1)
    for feature, (seen, present) in zip(features, columns, strict=True):
        values, cell = np.unique(_typed(feature, seen), return_inverse=True)
        sums = np.bincount(labels[present] * len(values) + cell, w[present], classes * len(values))
        yield ValueCounts(feature, values, values, sums.reshape(classes, len(values)).astype(np.float64))


def _where_present(training: Dataset, feature: Feature) -> Dataset:
    rows = sql("(SELECT * FROM {rows} AS source WHERE {x} IS NOT NULL)", rows=training.rows, x=feature.value)
    return replace(training, rows=rows, count=feature.present, features=[feature])


def _fair_sample(training: Dataset) -> Sample | None:
    """A quick sample takes all the copies of a row or none, so it serves only if copies prove rare."""
    spans = [
        f.high - f.low + 1 if f.column.family == "integer" and f.present else math.inf
        for f in training.features
    ]
    if sum(map(math.log, spans)) < math.log(training.count):
        return None
    sample = sorted_sample(training, training.features, EXACT_ROWS)
    return sample if abs(sample.caught - 1) < 0.01 and sample.different > 0.9 * sample.caught else None


def _of_sorted(feature: Feature, values: NDArray[Any]) -> ValueCounts:
    values, rows, running = _typed(feature, values), np.ones(len(values)), np.arange(1.0, len(values) + 1)
    if (repeats := values[1:] == values[:-1]).any():
        lasts = np.append(~repeats, True)
        values, running = values[lasts], running[lasts]
        rows = np.concatenate([running[:1], running[1:] - running[:-1]])
    return ValueCounts(feature, values, values, rows[None], running)


def _typed(feature: Feature, exact: NDArray[Any]) -> NDArray[Any]:
    return exact.astype(np.int64 if feature.whole else np.float64, copy=False)


def _of_fine_bins(training: Dataset, classes: int) -> Iterator[ValueCounts]:
    engine, coded = training.engine, dict(enumerate(bin_mappers(training, FINE_BINS)))
    labels, weights = [name("y")] * (classes > 1), [name("w")] * training.weighted
    measure = Measure(classes, next(iter(labels), None), weight=next(iter(weights), None))
    query = encode(engine, training.rows, coded, [*labels, *weights])
    with engine.scope():
        rows = subquery(query) if len(coded) <= _LAZY_COLUMNS else engine.materialise(query)
        counts = count(engine, rows, {at: coding.size for at, coding in coded.items()}, measure)
    counts = counts.where(~counts.missing)
    for at, coding in coded.items():
        cells = slice(*np.searchsorted(counts.segment, [at, at + 1]))
        low, high = _bounds(coding, counts.value[cells])
        yield ValueCounts(coding.feature, low, high, counts.stats.sums[:, cells].astype(np.float64))


def _bounds(coding: BinMapper, codes: Ints) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and greatest value that each code stands for. An open end stops at its one cut."""
    if isinstance(coding, Steps):
        return codes - 1 + coding.low, codes - 1 + coding.low
    assert isinstance(coding, Bins)
    if not len(cuts := coding.cuts):
        only = np.full(len(codes), coding.feature.range[0])
        return only, only
    above = cuts + 1 if coding.feature.whole else np.nextafter(cuts, np.inf)
    return np.append(cuts[:1], above)[codes - 1], np.append(cuts, above[-1:])[codes - 1]
