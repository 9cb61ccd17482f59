"""Score rare categories, and pairs of categories that are each common but seldom go together.

A score of 4 needs a value 12 times rarer than it should be, and on no more rows than half the square root of
the group's size. Every factor of e beyond that adds 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from dbmine.call import Call
from dbmine.columns.features import Feature
from dbmine.columns.groups import Groups
from dbmine.engines.fragments import Sql, balanced, name, sql, subquery
from dbmine.errors import plural

MAX_PAIRED = 12
_MOST_PAIRED_VALUES = 1000
_LEAST_SCORE = 3.0


@dataclass(frozen=True)
class RareValues:
    """The notable values of one feature or of a pair."""

    features: tuple[Feature, ...]
    table: Sql
    """Has `g`, the values as `v0` and `v1`, their rows `n`, the rows `expected`, and `score`."""


def rarities(
    call: Call, groups: Groups, cells: Mapping[Feature, Sql], threshold: float
) -> Iterator[RareValues]:
    """Each feature comes with the cell that reads its `value` from the source."""
    features = list(cells)
    engine, least = call.engine, min(threshold, _LEAST_SCORE)
    counts, levels = {}, {}
    for feature in features:
        rows = groups.numbered([cells[feature]])
        counted = "SELECT g, {x} AS v0, count(*) AS n FROM {rows} AS t WHERE {x} IS NOT NULL GROUP BY g, {x}"
        counts[feature] = engine.materialise(sql(counted, x=feature.value, rows=rows))
        query = sql("SELECT count(DISTINCT v0) AS n FROM {counts} AS counts", counts=counts[feature])
        (levels[feature],) = engine.one(query)
        query = engine.step("deviations/rare_values", counts=counts[feature], least=least)
        yield from _if_any(groups, (feature,), query)
    paired = sorted((f for f in features if 1 < levels[f] <= _MOST_PAIRED_VALUES), key=levels.__getitem__)
    paired = [feature for feature in features if feature in paired[:MAX_PAIRED]]
    if len(features) > 1 and (unpaired := sum(levels[f] > 1 for f in features) - len(paired)):
        call.note(f"{plural(unpaired, 'categorical column')} with the most values took no part in pairs.")
    if len(paired) < 2:
        return
    values, rows = [f.value for f in paired], groups.numbered([cells[f] for f in paired])
    collapsed = "SELECT g, {values}, count(*) AS n FROM {rows} AS cells GROUP BY g, {values}"
    distinct = engine.materialise(sql(collapsed, values=values, rows=rows))  # every pair is counted from it
    for a, b in combinations(paired, 2):
        query = engine.step("deviations/rare_pairs", a=a.value, b=b.value, rows=distinct, least=least)
        yield from _if_any(groups, (a, b), query)


def with_rarity(groups: Groups, rows: Sql, rare: RareValues, label: str) -> Sql:
    """The rows with `<label>score`, `<label>n` and `<label>expected`, which are NULL for ordinary values."""
    same = [
        sql("cells.{x} = rare.{v}", x=feature.value, v=name(f"v{at}"))
        for at, feature in enumerate(rare.features)
    ]
    names = {figure: name(label + figure) for figure in ("score", "n", "expected")}
    return subquery(
        groups.engine.step(
            "deviations/with_rarity", rows=rows, rare=rare.table, same=balanced("AND", same), **names
        )
    )


def _if_any(groups: Groups, features: tuple[Feature, ...], query: Sql) -> Iterator[RareValues]:
    table = groups.engine.materialise(query)
    if groups.engine.fetch(sql("SELECT 1 AS found FROM {table} AS rare LIMIT 1", table=table)):
        yield RareValues(features, table)
