"""Bounded samples of a dataset. Bins, quantiles and deciles are all cut from one of its ordered values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.sampling import (
    DRAWS,
    different_draws,
    draw_limit,
    held_draws,
    quick_draws,
    rough_key,
    rough_sample,
    variety,
)
from dbmine.engines.fragments import Sql, alias, cast, name, sql, subquery

_COLUMNS_PER_SCAN = 1_500  # PostgreSQL allows 1,664 columns in a result
_VALUES_PER_TASK = 150_000
_SURPLUS = 1.5
"""A sample has at most about this many times the rows that were asked for."""
_MOST_SKEW, _FEWEST_DIFFERENT = 0.15, 0.1


@dataclass(frozen=True)
class Sample:
    values: list[NDArray[Any]]
    """Each feature's `exact` values, sorted, without the missing. False and true are 0 and 1."""
    caught: float = 1.0
    """The rows that were drawn, over those asked for. The copies of a row are all taken or all left."""
    different: float = 1.0
    """Likewise, counting copies once."""

    @property
    def thinned(self) -> bool:
        """Whether it caught so many copies that only some are kept."""
        return self.caught > _SURPLUS


@dataclass(frozen=True)
class _Fetched:
    size: int
    columns: dict[Sql, NDArray[Any]]
    draws: NDArray[np.int64]


def sorted_sample(training: Dataset, features: Sequence[Feature], size: int) -> Sample:
    """The rows of `rough_sample`. They cost no scan if a snapshot, or an earlier sample, has them."""
    if not features:
        return Sample([])
    if len(features) > _COLUMNS_PER_SCAN:
        parts = (features[:_COLUMNS_PER_SCAN], features[_COLUMNS_PER_SCAN:])
        first, rest = (sorted_sample(training, part, size) for part in parts)
        return Sample(first.values + rest.values, first.caught, first.different)
    snapshot = training.held(features)
    if training.count <= size:
        if snapshot:
            return Sample(_sorted(training, [snapshot.exact(feature)[0] for feature in features]))
        return Sample(_values_in(training, features, training.rows))
    if snapshot and (draws := held_draws(training, rough_key(training))) is not None:
        rows = np.flatnonzero(draws < draw_limit(training, size))
        values = (snapshot.exact(feature, rows)[0] for feature in features)
    else:
        found = _fetched(training, features, size)
        draws, rows = found.draws, np.flatnonzero(found.draws < draw_limit(training, size))
        values = (np.ma.compressed(found.columns[feature.value][rows]) for feature in features)
    if len(rows) > _SURPLUS * size:
        return _thinned(training, features, size)
    return Sample(_sorted(training, [*values]), len(rows) / size, different_draws(draws[rows]) / size)


def fair_values(training: Dataset, features: Sequence[Feature], size: int) -> list[NDArray[Any]]:
    """The values of `sorted_sample`. If copies make it unlike the table, they are drawn `_by_copies`."""
    rough = sorted_sample(training, features, size)
    if _is_fair(rough.caught, rough.different):
        return rough.values
    return _values_in(training, features, _by_copies(training, size))


def fair_rows(training: Dataset, size: int) -> Sql:
    """Likewise, about `size` of a larger table's rows, in a scratch table."""
    engine = training.engine
    if not _few_kinds(training, size):
        rows, most = rough_sample(training, size), int(_SURPLUS * size)
        rough = engine.materialise(sql("SELECT * FROM {rows} AS sampled LIMIT {most}", rows=rows, most=most))
        drawn = sql("SELECT draw FROM {rough} AS sampled", rough=rough)
        caught, different = engine.one(engine.step("columns/draw_probe", drawn=drawn, limit=DRAWS))
        if _is_fair(caught / size, different / size):
            return rough
    return engine.materialise(sql("SELECT * FROM {rows} AS sampled", rows=_by_copies(training, size)))


def _few_kinds(training: Dataset, size: int) -> bool:
    """Whether the features can make no more different rows than this, so that merging them is quick."""
    kinds = math.prod(variety(f) + 1 for f in training.features if not f.categorical)
    listed = (len(training.categories(f)) + 1 for f in training.features if f.categorical)
    return all(so_far <= size for so_far in accumulate(listed, mul, initial=kinds))


def _is_fair(caught: float, different: float) -> bool:
    return abs(caught - 1) < _MOST_SKEW and different > _FEWEST_DIFFERENT


def _by_copies(training: Dataset, size: int) -> Sql:
    """Each different row keeps its share of its copies, and its draw rounds that up or down."""
    engine, columns = training.engine, training.columns
    merged = subquery(engine.step("columns/merge_copies", columns=columns, rows=training.rows))
    drawn = quick_draws(
        replace(training, rows=merged, carried=(*training.carried, "copies")), training.features
    )
    times = sql("floor(copies * {share} + draw * {unit})", share=size / training.count, unit=1 / DRAWS)
    kept = sql("(SELECT * FROM ({drawn}) AS drawn WHERE {times} > 0)", drawn=drawn, times=times)
    return subquery(engine.step("columns/repeat", columns=columns, times=times, rows=kept))


def exact_value(feature: Feature) -> Sql:
    return cast(feature.value, "INTEGER") if feature.column.family == "boolean" else feature.exact


def _cells(features: Sequence[Feature]) -> list[Sql]:
    return [alias(exact_value(feature), f"v{at}") for at, feature in enumerate(features)]


def _values_in(training: Dataset, features: Sequence[Feature], rows: Sql) -> list[NDArray[Any]]:
    query = sql("SELECT {cells} FROM {rows} AS source", cells=_cells(features), rows=rows)
    return _sorted(training, [*map(np.ma.compressed, training.engine.arrays(query).values())])


def _sorted(training: Dataset, columns: list[NDArray[Any]]) -> list[NDArray[Any]]:
    step = _VALUES_PER_TASK // max(len(columns[0]), 1) + 1
    tasks = (columns[start : start + step] for start in range(0, len(columns), step))
    return [*chain.from_iterable(training.engine.resources.map(lambda some: [*map(np.sort, some)], tasks))]


def _fetched(training: Dataset, features: Sequence[Feature], size: int) -> _Fetched:
    """A sample of this size or larger, which has the smaller. One that overflows is cut short."""
    kept: list[_Fetched] = training.cached(
        ("sample", training.rows, training.stream, *rough_key(training)), list
    )
    if kept and size <= kept[0].size and all(feature.value in kept[0].columns for feature in features):
        return kept[0]
    cells, rows, most = _cells(features), rough_sample(training, size), int(_SURPLUS * size) + 1
    query = sql(
        "SELECT {cells}, draw FROM {rows} AS sampled ORDER BY draw LIMIT {most}",
        cells=cells,
        rows=rows,
        most=most,
    )
    *columns, draws = training.engine.arrays(query).values()
    found = _Fetched(size, {f.value: x for f, x in zip(features, columns, strict=True)}, draws)
    kept[:] = [found] if len(draws) <= _SURPLUS * size else []
    return found


def _thinned(training: Dataset, features: Sequence[Feature], size: int) -> Sample:
    """Each different row is fetched once, and repeated in proportion to its copies."""
    names = [name(f"v{at}") for at in range(len(features))]
    query = training.engine.step(
        "columns/sample_copies", names=names, cells=_cells(features), rows=rough_sample(training, size)
    )
    *columns, draws, copies = training.engine.arrays(query).values()
    rows = np.arange(len(copies)).repeat(np.ceil(copies * (size / copies.sum())).astype(np.intp))
    values = [np.sort(np.ma.compressed(column[rows])) for column in columns]
    return Sample(values, copies.sum() / size, different_draws(draws) / size)
