"""One bounded sample of a dataset's ordered values, from which bins, quantiles and deciles are all cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.sampling import different_draws, draw_limit, held_draws, rough_key, rough_sample
from dbmine.engines.fragments import Sql, alias, cast, name, sql

_COLUMNS_PER_SCAN = 1_500  # PostgreSQL allows 1,664 columns in a result
_VALUES_PER_TASK = 150_000
_SURPLUS = 1.5
"""A sample has at most about this many times the rows that were asked for."""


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
        whole = sql("SELECT {cells} FROM {rows} AS source", cells=_cells(features), rows=training.rows)
        return Sample(_sorted(training, [*map(np.ma.compressed, training.engine.arrays(whole).values())]))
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


def exact_value(feature: Feature) -> Sql:
    return cast(feature.value, "INTEGER") if feature.column.family == "boolean" else feature.exact


def _cells(features: Sequence[Feature]) -> list[Sql]:
    return [alias(exact_value(feature), f"v{at}") for at, feature in enumerate(features)]


def _sorted(training: Dataset, columns: list[NDArray[Any]]) -> list[NDArray[Any]]:
    step = _VALUES_PER_TASK // max(len(columns[0]), 1) + 1
    tasks = (columns[start : start + step] for start in range(0, len(columns), step))
    return [*chain.from_iterable(training.engine.resources.map(lambda some: [*map(np.sort, some)], tasks))]


def _fetched(training: Dataset, features: Sequence[Feature], size: int) -> _Fetched:
    """A sample of this size or larger, which has the smaller. One that overflows is cut short."""
    kept: list[_Fetched] = training.cached(
        ("sample", training.rows, training.seed, *rough_key(training)), list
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
