"""Count the values of categorical features as they are, for algorithms that need only one pass."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.texts import Tally
from dbmine.columns.types import Value, plain
from dbmine.engines.fragments import Hole, Sql, join, name, sql
from dbmine.errors import Error, quoted

_COLUMNS_PER_SCAN = 32
_MAX_CELLS = 5_000_000


@dataclass(frozen=True)
class ValueCounts:
    values: tuple[Value, ...]
    """In order, which for text is byte order."""
    weights: NDArray[np.float64]
    """(n_classes, n_values), or (1, n_values)."""

    def commonest(self, most: int) -> "ValueCounts":
        kept = np.sort(np.argsort(-self.weights.sum(axis=0), kind="stable")[:most])
        return ValueCounts(tuple(self.values[at] for at in kept), self.weights[:, kept])


def value_counts(
    training: Dataset, features: Sequence[Feature], classes: int = 1, most: int | None = None
) -> list[ValueCounts]:
    """Each feature's values with their weights: either by class, or only the `most` commonest."""
    found, tally = {}, training.tallies.get(training.rows)
    if tally and classes > 1 and not tally.by_class:
        tally = None
    listed = (tally and tally.listed) or {}
    for column in listed.keys() & {feature.name for feature in features}:
        counts = _tabulated([(0, x, y if classes > 1 else 0, w) for x, y, _, w in listed[column]], classes)
        found[column] = counts.commonest(most) if most else counts
    for query, names in _queries(training, [f for f in features if f.name not in found], classes, tally):
        if most:
            query = training.engine.step("counts/commonest", counted=query, most=most)
        found.update(_read(training, query, names, classes))
    return [found[feature.name] for feature in features]


def _queries(
    training: Dataset, features: Sequence[Feature], classes: int, tally: Tally | None
) -> Iterator[tuple[Sql, dict[int, str]]]:
    """Queries that count the features, each with the name that goes with each `at_column`."""
    labels = [name("label")] * (classes > 1)
    tallied = {column: at for at, column in enumerate(tally.columns)} if tally else {}
    if tally and (names := {tallied[f.name]: f.name for f in features if f.name in tallied}):
        holes: dict[str, Hole] = {"label": labels or 0, "keys": [name("position"), name("value"), *labels]}
        yield (
            training.engine.step("counts/tallied_values", tally=tally.table, positions=[*names], **holes),
            names,
        )
    by_type = defaultdict(list)
    for feature in features:
        if (column := feature.column).name not in tallied:
            by_type[column.family if column.family in ("text", "float") else column.type].append(feature)
    for alike in by_type.values():
        for start in range(0, len(alike), _COLUMNS_PER_SCAN):
            some = alike[start : start + _COLUMNS_PER_SCAN]
            yield _counted(training, [f.value for f in some], classes), dict(enumerate(f.name for f in some))


def _counted(training: Dataset, values: list[Sql], classes: int) -> Sql:
    keys = [name("y")] if classes > 1 else []
    positions = [sql("WHEN {x} IS NOT NULL THEN {at}", x=x, at=at) for at, x in enumerate(values)]
    return training.engine.step(
        "counts/values",
        positions=join(" ", positions),
        values=values,
        label=keys or 0,
        weight=sql("sum(w)" if training.weighted else "count(*)"),
        rows=training.rows,
        sets=[sql("({keys})", keys=[*keys, value]) for value in values],
    )


def _read(training: Dataset, query: Sql, names: dict[int, str], classes: int) -> dict[str, ValueCounts]:
    rows = training.engine.fetch(sql("{query} LIMIT {limit}", query=query, limit=_MAX_CELLS + 1))
    if len(rows) > _MAX_CELLS:
        raise Error(
            f"{quoted(names.values())} have more than {_MAX_CELLS:,} categories "
            "between them, counted by class, which is the limit. Exclude those that have most."
        )
    cells = defaultdict(list)
    for row in rows:
        cells[row[0]].append(row)
    return {column: _tabulated(cells[at], classes) for at, column in names.items()}


def _tabulated(cells: list[tuple[Any, ...]], classes: int) -> ValueCounts:
    positions = {value: at for at, value in enumerate(sorted({value for _, value, _, _ in cells}))}
    weights = np.zeros((classes, len(positions)))
    for _, value, label, weight in cells:
        weights[label, positions[value]] += float(weight)
    return ValueCounts(tuple(map(plain, positions)), weights)
