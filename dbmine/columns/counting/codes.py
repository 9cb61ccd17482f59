"""Encode features as small integers, once, so that every later pass groups by cheap keys.

Code 0 is a missing value, and the others run from 1 in the order of the values.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.samples import fair_values
from dbmine.columns.targets import constant
from dbmine.columns.types import Value
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, join, name, sql

Ints: TypeAlias = NDArray[np.int64]

LISTED_CATEGORIES = 32
_WRITTEN_CATEGORIES = 128
_SAMPLE = 20_000
_FEW_BINS = 32
_FEWEST_GRID_CUTS, _CELLS_PER_CUT = 8, 8


@dataclass(frozen=True)
class Categories:
    """A code for each of `values`, and a last one for any other value."""

    feature: Feature
    values: tuple[Value, ...]

    @property
    def size(self) -> int:
        return len(self.values) + 2


@dataclass(frozen=True)
class Steps:
    """A code for each `exact` value of a whole-numbered feature with a short range."""

    feature: Feature
    low: int
    size: int


@dataclass(frozen=True)
class Curve:
    """Roughly equal bins by arithmetic, which is far cheaper than a search among the cuts.

    Every operation is monotone even after rounding, so a greater value never gets a lower code.
    """

    centre: float
    scale: float
    start: float = 0.0
    stretch: float = 1.0

    def __call__(self, values: NDArray[Any]) -> NDArray[np.float64]:
        with np.errstate(over="ignore"):
            return (self._bent(values.astype(np.float64)) - self.start) * self.stretch

    def place(self, value: Sql) -> Sql:
        """The same operations in the same order, and so the same bits. Its whole part is the code less 1."""
        return sql("(" + self._BENT + " - {start}) * {stretch}", x=cast(value, "DOUBLE"), **vars(self))

    _BENT = "sign({x} - {centre}) * (1e0 - {scale} / ({scale} + abs({x} - {centre})))"

    def _bent(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        away = x - self.centre
        bent: NDArray[np.float64] = np.sign(away) * (1 - self.scale / (self.scale + np.abs(away)))
        return bent


class Arc(Curve):
    """For values that lie less than `scale` from `centre`: bins that narrow towards both ends."""

    _BENT = "sqrt({scale} + ({x} - {centre})) - sqrt({scale} - ({x} - {centre}))"

    def _bent(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        away = (x - self.centre).clip(-self.scale, self.scale)
        bent: NDArray[np.float64] = np.sqrt(self.scale + away) - np.sqrt(self.scale - away)
        return bent


@dataclass(frozen=True)
class Bins:
    """Code `i` holds the `exact` values above `cuts[i - 2]`, up to and including `cuts[i - 1]`."""

    feature: Feature
    cuts: NDArray[Any]
    curve: Curve | None = None

    @property
    def size(self) -> int:
        return len(self.cuts) + 2


BinMapper: TypeAlias = Categories | Steps | Bins


def code_name(position: int) -> Sql:
    return name(f"c{position}")


def code_type(size: int, engine: Engine | None = None) -> str:
    """The narrowest type for the numbers below `size`, of those that this engine, or every one, has."""
    if size <= 2**8 and engine and engine.in_process:
        return "UTINYINT"
    return "SMALLINT" if size <= 2**15 else "INTEGER"


def categories(training: Dataset, feature: Feature) -> Categories:
    return Categories(feature, tuple(training.categories(feature)))


def bin_mappers(training: Dataset, bins: int, search_bins: int = 0) -> list[BinMapper]:
    """A mapper for each feature: categories as they are, and ordered values in at most `bins` bins.

    Bins that only narrow a search for exact cuts need not be equal, and if arithmetic gives them, they number
    `search_bins`.
    """
    ordered = [feature for feature in training.features if not feature.categorical]
    found: dict[str, BinMapper] = {}
    ranges, most = _ranges(training, ordered), search_bins or bins
    for feature, (low, high) in ranges.items():
        if feature.whole and high - low < most:
            found[feature.name] = Steps(feature, low, high - low + 2)
    wide = [feature for feature in ordered if feature.name not in found]
    curves: dict[Feature, Curve] = {}
    for feature, sample in zip(wide, _sampled(training, wide), strict=True):
        limits = np.array(ranges[feature], np.int64 if feature.whole else np.float64)
        values = np.concatenate([limits[:1], sample.astype(limits.dtype), limits[1:]])
        if bins > _FEW_BINS and (curve := _fitted_curve(values, most, bool(search_bins))):
            curves[feature] = curve
        else:
            found[feature.name] = Bins(feature, _quantile_cuts(values, bins))
    for whole, kind in product((False, True), (Curve, Arc)):
        if alike := {f: curve for f, curve in curves.items() if f.whole == whole and type(curve) is kind}:
            for feature, cuts in zip(alike, _cuts_of([*alike.values()], whole, most), strict=True):
                found[feature.name] = Bins(feature, cuts, alike[feature])
    return [categories(training, f) if f.categorical else found[f.name] for f in training.features]


def encode(
    engine: Engine,
    rows: Sql,
    coded: dict[int, BinMapper],
    carry: Sequence[Sql] = (),
    foreign: bool = False,
    listed: int = LISTED_CATEGORIES,
    bytes: bool = False,
) -> Sql:
    """A query that gives the `carry` and each mapper's `code_name`, in a narrow type.

    `foreign` rows are not those that the mappers were made from, so their values may be out of range.
    Up to `listed` categories are tried in turn, and more are joined. With `bytes`, a code may be unsigned.
    """
    codes, joins = {}, []
    for position, coding in coded.items():
        if isinstance(coding, Categories) and len(coding.values) > listed:
            holes = {"entry": name(f"entry{position}"), "x": coding.feature.value}
            lookup = "LEFT JOIN {dictionary} AS {entry} ON {entry}.category = {x}"
            joins.append(sql(lookup, dictionary=_dictionary(engine, coding), **holes))
            unlisted = _unless_null(coding.feature.value, coding.size - 1)
            codes[position] = sql("coalesce({entry}.code, {unlisted})", unlisted=unlisted, **holes)
        else:
            codes[position] = _code(coding, foreign)
    types = {at: code_type(coding.size, engine if bytes else None) for at, coding in coded.items()}
    cells = [alias(cast(code, types[at]), f"c{at}") for at, code in codes.items()]
    query = "SELECT {cells} FROM {rows} AS source {joins}"
    return sql(query, cells=[*carry, *cells], rows=rows, joins=join(" ", joins))


def sort_keys(values: NDArray[Any], out: Ints | None = None) -> Ints:
    """Whole numbers in the same order as `values`, so that BIGINT and DOUBLE features share one array."""
    keys = np.empty(values.shape, np.int64) if out is None else out
    if values.dtype.kind != "f":
        keys[...] = values
        return keys
    np.add(values, 0.0, out=keys.view(np.float64))  # minus zero becomes zero
    return _mirror(keys, keys)


def doubles(keys: Ints) -> NDArray[np.float64]:
    """The doubles that `sort_keys` turned into these keys."""
    return _mirror(keys).view(np.float64)


def halfway(below: NDArray[Any], above: NDArray[Any]) -> NDArray[Any]:
    """Cuts with `below <= cut < above`, as `Feature.midpoint` places them."""
    if below.dtype.kind != "f":
        return (below >> 1) + (above >> 1) + (below & above & 1)  # type: ignore[no-any-return]
    with np.errstate(invalid="ignore"):
        middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


def bin_tops(ordered: NDArray[Any], bins: int) -> NDArray[Any]:
    """Every different value if there are few enough, or else those that end bins of about equal size."""
    different = np.unique(ordered)
    if len(different) <= bins:
        return different
    return np.unique(ordered[np.arange(1, bins) * len(ordered) // bins - 1])


def bisection(value: Sql, cuts: Sequence[float], results: Sequence[Sql | int]) -> Sql:
    """Nested CASEs that give the result for the first cut that `value` does not exceed, or else the last."""
    if not cuts:
        return sql("{only}", only=results[0])
    half = len(cuts) // 2
    return sql(
        "CASE WHEN {value} <= {cut} THEN {low} ELSE {high} END",
        value=value,
        cut=cuts[half],
        low=bisection(value, cuts[:half], results[: half + 1]),
        high=bisection(value, cuts[half + 1 :], results[half + 1 :]),
    )


def _mirror(bits: Ints, out: Ints | None = None) -> Ints:
    """The bits of negative doubles fall as the numbers rise."""
    flipped = bits >> 63
    flipped &= np.iinfo(np.int64).max
    return np.bitwise_xor(bits, flipped, out=out)  # type: ignore[no-any-return]


def _ranges(training: Dataset, ordered: list[Feature]) -> dict[Feature, tuple[Any, Any]]:
    """The least and greatest `exact` values. The profile has them, unless the engine converts them."""
    ranges = {}
    for feature in ordered:
        if not feature.present:
            ranges[feature] = (0.0, 0.0)
        elif feature.column.family == "float":
            ranges[feature] = (float(feature.low), float(feature.high))
        elif feature.whole and feature.column.family != "decimal" and max(-feature.low, feature.high) < 2**63:
            ranges[feature] = (int(feature.low), int(feature.high))
        else:
            ends = sql("min({x}), max({x})", x=feature.exact)
            query = training.engine.step("columns/aggregate", figures=ends, rows=training.rows)
            ranges[feature] = training.engine.one(query)
    return ranges


def _sampled(training: Dataset, features: list[Feature]) -> list[NDArray[Any]]:
    """Each feature's `exact` values in a bounded sample, sorted. The deciles will share it."""
    if not features:
        return []
    size = max(2_000, min(_SAMPLE, 100 * _SAMPLE // len(features)))
    others = [f for f in training.features if not f.categorical or f.column.family == "boolean"]
    others = [f for f in others if f not in features] if len(others) <= 4 * len(features) + 100 else []
    return fair_values(training, [*features, *others], size)[: len(features)]


def _quantile_cuts(values: NDArray[Any], bins: int) -> NDArray[Any]:
    different, tops = np.unique(values), bin_tops(values, bins)
    tops = tops[tops < different[-1]]
    return halfway(tops, different[np.searchsorted(different, tops) + 1])


def _fitted_curve(values: NDArray[Any], bins: int, searched: bool) -> Curve | None:
    """The curve that spreads the values most evenly, unless even that one crowds them.

    A bin that is `searched` counts for more near the ends, where its rows could make a purer side.
    """
    points = np.unique(values[np.linspace(0, len(values) - 1, 8 * bins).astype(np.int64)])
    finite = points[np.abs(points.astype(np.float64)) < 1e150].astype(np.float64)
    if (
        len(finite) < 4
        or not (spread := float(finite[len(finite) * 3 // 4] - finite[len(finite) // 4])) > 1e-150
    ):
        return None
    centres = [float(finite[at]) for at in (len(finite) // 2, 0, -1)]
    shapes = [Curve(centre, spread * factor) for centre in centres for factor in (1 / 8, 1 / 2, 1, 8)]
    if searched and len(finite) == len(points):
        middle, low, high = centres[1] / 2 + centres[2] / 2, *centres[1:]
        shapes.append(Arc(middle, max(high - middle, middle - low) * (1 + 1e-12)))
    best, least = None, np.inf
    for shape in shapes:
        bent = shape(points)
        curve = replace(shape, start=bent.item(0), stretch=(bins - 0.5) / (bent.item(-1) - bent.item(0)))
        loads = np.bincount(((bent - curve.start) * curve.stretch).astype(np.int64))
        before = (loads.cumsum() - loads / 2).clip(0.5, len(points) - 0.5)
        crowding = float(loads @ (loads / np.sqrt(before * (len(points) - before)) if searched else loads))
        if loads.max() <= max(1, 6 * len(points) // bins) and crowding < least:
            best, least = curve, crowding
    return best


def _cuts_of(curves: Sequence[Curve], whole: bool, bins: int) -> NDArray[Any]:
    """A line for each curve: the greatest value of each bin but the last, to the last bit, by bisection."""
    every = type(curves[0])(*np.array([astuple(curve) for curve in curves]).reshape(-1, 4).T[..., None])
    ends = np.array([-(2**63), 2**63 - 1] if whole else [-np.inf, np.inf])
    low, high = (np.full((len(curves), bins - 1), end) for end in sort_keys(ends))
    edges = np.arange(1, bins)
    while ((middle := halfway(low, high)) > low).any():
        inside = every(middle if whole else doubles(middle)) < edges
        low, high = np.where(inside, middle, low), np.where(inside, high, middle)
    return low if whole else doubles(low)


def _code(coding: BinMapper, foreign: bool) -> Sql:
    if isinstance(coding, Categories):
        return _listed_code(coding)
    value = coding.feature.exact
    if isinstance(coding, Steps):
        code = sql("{x} - {low} + 1", x=value, low=coding.low)
    elif coding.curve and not foreign:
        code = sql("floor({place}) + 1", place=coding.curve.place(value))
    elif looked_up := _by_grid(value, coding.cuts):
        code = looked_up
    else:
        cuts = coding.cuts.tolist()
        return _unless_null(value, bisection(value, cuts, range(1, len(cuts) + 2)))
    if foreign and isinstance(coding, Steps):
        return _unless_null(
            value, bisection(value, [coding.low, coding.low + coding.size - 2], [1, code, coding.size - 1])
        )
    return sql("coalesce({code}, 0)", code=code)


def _by_grid(value: Sql, cuts: NDArray[Any]) -> Sql | None:
    """1 more than the cuts below a value, without branches, if a short grid has at most one cut in a cell.

    Cells keep the order of the values despite rounding, so only the first cut from a value's own is in doubt.
    """
    if len(cuts) < _FEWEST_GRID_CUTS or not (np.abs(points := cuts.astype(np.float64)) < 1e100).all():
        return None
    low, high, gap = points.item(0), points.item(-1), np.diff(points).min().item()
    if not (gap > 1e-100 and high - low < _CELLS_PER_CUT * len(cuts) * gap):
        return None
    scale = 1.01 / gap
    cells = np.floor((points - low) * scale)
    first = sql(
        "[{codes}][CAST(floor((least(greatest({x}, {low}), {high}) - {low}) * {scale}) AS INTEGER) + 1]",
        codes=(np.searchsorted(cells, np.arange(cells[-1] + 1)) + 1).tolist(),
        x=cast(value, "DOUBLE"),
        low=low,
        high=high,
        scale=scale,
    )
    return sql("{first} + CAST({x} > [{cuts}][{first}] AS INTEGER)", first=first, x=value, cuts=cuts.tolist())


def _unless_null(value: Sql, code: Sql | int) -> Sql:
    return sql("CASE WHEN {x} IS NULL THEN 0 ELSE {code} END", x=value, code=code)


def _listed_code(coding: Categories) -> Sql:
    feature = coding.feature
    labels = [constant(feature.column, value) for value in coding.values]
    whens = [sql("WHEN {x} = {v} THEN {at}", x=feature.value, v=v, at=at) for at, v in enumerate(labels, 1)]
    code = "CASE {whens} WHEN {x} IS NULL THEN 0 ELSE {other} END"
    return sql(code, x=feature.value, whens=join(" ", whens), other=coding.size - 1)


def _dictionary(engine: Engine, coding: Categories) -> Sql:
    """The `code` of each `category`. A short one is written out, which saves a statement."""
    column = coding.feature.column
    if len(coding.values) <= _WRITTEN_CATEGORIES:
        lines = [
            sql("({x}, {at})", x=constant(column, value), at=at) for at, value in enumerate(coding.values, 1)
        ]
        return sql("(SELECT * FROM (VALUES {lines}) AS listed (category, code))", lines=lines)
    import pyarrow as pa

    texts = pa.array([repr(value) if isinstance(value, float) else str(value) for value in coding.values])
    table = engine.upload(pa.table({"category": texts, "code": np.arange(1, len(texts) + 1, dtype=np.int32)}))
    category = name("category") if column.family == "text" else cast(name("category"), _compared_as(coding))
    return sql("(SELECT {category} AS category, code FROM {table} AS listed)", category=category, table=table)


def _compared_as(coding: Categories) -> str:
    column = coding.feature.column
    return "DOUBLE" if column.family == "float" else column.type
