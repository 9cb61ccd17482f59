"""Score rare categories, and pairs of categories that are each common but seldom go together.

A score of 4 needs a value 12 times rarer than it should be, and on no more rows than half the square root of
the group's size. Every factor of e beyond that adds 1.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import TypeVar

from dbmine.call import Call
from dbmine.columns.features import Feature, ticks
from dbmine.columns.groups import Groups
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, name, sql, subquery
from dbmine.errors import plural

MAX_PAIRED = 12
_MOST_PAIRED_VALUES = 1000
_LEAST_SCORE = 3.0
_CHECKS_AT_ONCE = 16  # planning a union takes time in the square of its length

T = TypeVar("T")


@dataclass(frozen=True)
class RareValues:
    """The notable values of one feature or of a pair."""

    features: tuple[Feature, ...]
    table: Sql
    """Has `g`, the values' keys as `v0` and `v1`, their rows `n`, the rows `expected`, and `score`."""


def rarities(
    call: Call, groups: Groups, cells: Mapping[Feature, Sql], threshold: float
) -> Iterator[RareValues]:
    """Each feature comes with the cell that reads its `value` from the source."""
    features = list(cells)
    engine, least = call.engine, min(threshold, _LEAST_SCORE)
    levels = dict.fromkeys(features, 0)
    for some in _in_turn(features):
        counts = [
            engine.step(
                "deviations/value_rows",
                position=at,
                key=_key(engine, f),
                x=f.value,
                rows=groups.numbered([cells[f]]),
            )
            for at, f in enumerate(some)
        ]
        table = engine.materialise(
            engine.step("deviations/rare_values", counts=balanced("UNION ALL", counts))
        )
        query = (
            "SELECT position, count(DISTINCT v0) AS n, max(score) AS score FROM {t} AS t GROUP BY position"
        )
        for at, different, score in sorted(engine.fetch(sql(query, t=table))):
            levels[some[at]] = different
            if score > least:
                yield RareValues((some[at],), _notable(table, at, least))
    paired = sorted((f for f in features if 1 < levels[f] <= _MOST_PAIRED_VALUES), key=levels.__getitem__)
    paired = [feature for feature in features if feature in paired[:MAX_PAIRED]]
    if len(features) > 1 and (unpaired := sum(levels[f] > 1 for f in features) - len(paired)):
        call.note(f"{plural(unpaired, 'categorical column')} with the most values took no part in pairs.")
    if len(paired) > 1:
        yield from _rare_pairs(groups, {feature: cells[feature] for feature in paired}, least)


def _rare_pairs(groups: Groups, cells: Mapping[Feature, Sql], least: float) -> Iterator[RareValues]:
    """Every pair is counted from the different combinations of all the features."""
    engine = groups.engine
    distinct = engine.materialise(
        engine.step(
            "deviations/combinations",
            keys=[alias(_key(engine, feature), f"k{at}") for at, feature in enumerate(cells)],
            values=[feature.value for feature in cells],
            rows=groups.numbered([*cells.values()]),
        )
    )
    keys = {feature: name(f"k{at}") for at, feature in enumerate(cells)}
    for some in _in_turn([*combinations(cells, 2)]):
        counts = [
            engine.step("deviations/pair_rows", position=at, a=keys[a], b=keys[b], rows=distinct)
            for at, (a, b) in enumerate(some)
        ]
        query = engine.step("deviations/rare_pairs", counts=balanced("UNION ALL", counts), least=least)
        table = engine.materialise(query)
        for (at,) in sorted(engine.fetch(sql("SELECT DISTINCT position FROM {t} AS rare", t=table))):
            yield RareValues(some[at], _notable(table, at, least))


def with_rarity(groups: Groups, rows: Sql, rare: RareValues, label: str) -> Sql:
    """The rows with `<label>score`, `<label>n` and `<label>expected`, which are NULL for ordinary values."""
    same = [
        sql("{key} = rare.{v}", key=_key(groups.engine, feature), v=name(f"v{at}"))
        for at, feature in enumerate(rare.features)
    ]
    names = {figure: name(label + figure) for figure in ("score", "n", "expected")}
    return subquery(
        groups.engine.step(
            "deviations/with_rarity", rows=rows, rare=rare.table, same=balanced("AND", same), **names
        )
    )


def _in_turn(checks: list[T]) -> Iterator[list[T]]:
    return (checks[at : at + _CHECKS_AT_ONCE] for at in range(0, len(checks), _CHECKS_AT_ONCE))


def _key(engine: Engine, feature: Feature) -> Sql:
    """A text that equal values share, so that columns of any types can be stacked."""
    value, column = ticks(feature.column, feature.value), feature.column
    if column.family == "float":
        value = sql("{x} + 0e0", x=value)  # minus zero becomes zero
    return engine.step(
        "columns/as_text", value=cast(value, column.type) if column.family == "decimal" else value
    )


def _notable(table: Sql, position: int, least: float) -> Sql:
    query = "(SELECT * FROM {table} AS scored WHERE position = {position} AND score > {least})"
    return sql(query, table=table, position=position, least=least)
