"""Decide what each column is for, from one profiling scan, and say why."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, LiteralString

from dbmine.columns.features import Feature, ticks
from dbmine.columns.noise import ONLY_ROUNDING, constant_within_rounding
from dbmine.columns.texts import Text
from dbmine.columns.types import NUMBERS, Column, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, literal, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|key|pk|index|idx|no|nr|num|number|rownum|row)$"
    r"|^id[\W_]|^(column0+|unnamed: 0)$)"
    r"|[a-z](Id|ID|Key|No|Number)$"
)
_PART_NAME = re.compile(r"(?i)(part|partition|split|set|fold)$")
_PARTS = ("train", "training", "test", "testing", "val", "valid", "validation", "holdout")
UNIQUE = "a different whole number on every row"
CODES = "numbers stored as text, taken as codes"
_FIGURES_PER_SCAN = 1500  # PostgreSQL allows 1,664 columns in a result
_VALUES_PER_SCAN = 64
_ENDS: tuple[LiteralString, ...] = ("min({x})", "max({x})")


@dataclass(frozen=True)
class Role:
    """A row of `details("columns")`."""

    name: str
    type: str
    role: str
    reason: str


def cleaned(engine: Engine, column: str, type: str) -> Sql:
    """A source column as algorithms want it: NaN as NULL, text without a collation, finite dates."""
    return _cleaned(engine, name(column), type)


def _cleaned(engine: Engine, value: Sql, type: str) -> Sql:
    kind = family(type)
    if kind in ("text", "float"):
        return engine.step("columns/as_text" if kind == "text" else "columns/as_float", value=value)
    if kind in ("date", "timestamp") and type != "TIMESTAMP_NS":
        first, last = (cast(literal(day), type) for day in ("0001-01-02", "9999-12-31"))
        return engine.step("columns/as_moment", value=value, first=first, last=last)
    return value


def aggregate(engine: Engine, rows: Sql, figures: Sequence[Sql]) -> list[Any]:
    """The values of any number of aggregates, in as few scans as engines allow."""
    starts = range(0, len(figures), _FIGURES_PER_SCAN)
    scans = [figures[start : start + _FIGURES_PER_SCAN] for start in starts]
    return [
        x for scan in scans for x in engine.one(engine.step("columns/aggregate", figures=scan, rows=rows))
    ]


def aggregate_each(
    engine: Engine, rows: Sql, values: Sequence[Sql], figures: Sequence[LiteralString]
) -> Iterator[Sequence[Any]]:
    """Each value's figures, which are aggregates of `{x}`.

    The time to plan a statement grows with the square of its expressions, so a scan takes only some values.
    """
    for start in range(0, len(values), _VALUES_PER_SCAN):
        some = {f"x{at}": x for at, x in enumerate(values[start : start + _VALUES_PER_SCAN])}
        cells = [alias(x, key) for key, x in some.items()]
        named = sql("(SELECT {cells} FROM {rows} AS source)", cells=cells, rows=rows)
        found = aggregate(engine, named, [sql(figure, x=name(key)) for key in some for figure in figures])
        yield from (found[at : at + len(figures)] for at in range(0, len(found), len(figures)))


def refuse_nanoseconds(engine: Engine, source: Table, categories: Iterable[str]) -> None:
    """Python's timestamps stop at microseconds, so finer ones would merge as categories."""
    for column in categories:
        if source.schema[column] == "TIMESTAMP_NS":
            finer = sql(
                "count(CASE WHEN isfinite({x}) AND epoch_ns({x}) % 1000 <> 0 THEN 1 END)", x=name(column)
            )
            if aggregate(engine, source.sql, [finer])[0]:
                raise Error(
                    f'"{column}" has nanoseconds, which a class, category or group cannot keep. '
                    "Cast it to VARCHAR or TIMESTAMP in a query."
                )


def profile(engine: Engine, rows: Sql, columns: dict[Column, Sql]) -> list[Feature]:
    """Count each column's values, and find the range of those that have an order.

    Values need not be `cleaned`: it is quicker to clean the two ends, and NaN shows itself as the greatest.
    """
    features = _profiled(engine, rows, columns)
    with_nan = [f for f in features if isinstance(f.high, float) and math.isnan(f.high)]
    again = _profiled(engine, rows, {f.column: _cleaned(engine, f.value, f.column.type) for f in with_nan})
    mended = {f.name: replace(f, value=columns[f.column]) for f in again}
    return [mended.get(feature.name, feature) for feature in features]


def _profiled(engine: Engine, rows: Sql, columns: dict[Column, Sql]) -> list[Feature]:
    def ends(column: Column, value: Sql) -> list[Sql]:
        if column.family in ("text", "boolean"):
            return []
        if column.family in ("date", "timestamp"):
            return [ticks(column, _cleaned(engine, sql(end, x=value), column.type)) for end in _ENDS]
        return [sql(end, x=ticks(column, value)) for end in _ENDS]

    figures = {
        column: [sql("count({x})", x=value), *ends(column, value)] for column, value in columns.items()
    }
    seen = iter(aggregate(engine, rows, [figure for own in figures.values() for figure in own]))
    return [Feature(column, columns[column], *islice(seen, len(own))) for column, own in figures.items()]


def without_noise(feature: Feature) -> Feature:
    """A float whose values differ only by rounding, as the constant that it stands for."""
    if feature.column.family != "float" or not feature.present:
        return feature
    constant = constant_within_rounding(feature.low, feature.high, feature.column.type == "FLOAT")
    return feature if constant is None else replace(feature, low=constant, high=constant)


def judge(
    engine: Engine,
    rows: Sql,
    count: int,
    features: list[Feature],
    texts: dict[str, Text],
    named: bool,
    declared: Collection[str],
) -> list[Role]:
    """Each feature's role. One that the user `named`, or `declared` categorical, is never set aside."""
    guessed = [feature for feature in features if feature.name not in declared and feature.present]
    unique = set() if named else _unique(engine, rows, count, guessed)
    roles = []
    for feature in features:
        role = _by_type(feature, declared)
        if not feature.present and not named:
            role = replace(role, role="ignored", reason="every value is missing")
        elif not named and feature.name not in declared and _marks_parts(engine, rows, feature):
            role = replace(role, role="ignored", reason="it marks the rows to train and to test on")
        elif without_noise(feature) is not feature:
            role = replace(role, reason=ONLY_ROUNDING)
        elif feature.name in texts and feature.name not in declared:
            role = _text_role(role, feature, texts[feature.name], named)
        elif feature.name in unique:
            role = replace(role, role="identifier", reason=UNIQUE)
        roles.append(role)
    return roles


def _marks_parts(engine: Engine, rows: Sql, feature: Feature) -> bool:
    """Whether it is a column such as `split` adds."""
    if feature.column.family != "text" or not _PART_NAME.search(feature.name):
        return False
    others = sql(
        "count(CASE WHEN lower({x}) NOT IN ({parts}) THEN 1 END)",
        x=feature.value,
        parts=[*map(literal, _PARTS)],
    )
    return not aggregate(engine, rows, [others])[0]


def _by_type(feature: Feature, declared: Collection[str]) -> Role:
    reason = "named in categorical" if feature.name in declared else "by its type"
    return Role(
        feature.name, feature.column.type, "categorical" if feature.categorical else "numeric", reason
    )


def _unique(engine: Engine, rows: Sql, count: int, features: list[Feature]) -> set[str]:
    """Whole numbers that differ on every row, and either are named like a key or just count the rows."""

    def suspect(feature: Feature) -> bool:
        if feature.column.family not in NUMBERS or feature.present < count or count < 10:
            return False
        span = feature.high - feature.low + 1
        if _ID_NAME.search(feature.name):
            return bool(span >= count and feature.low % 1 == 0 and feature.high % 1 == 0)
        return feature.column.family == "integer" and span == count >= 100 and len(features) > 1

    suspects = [feature for feature in features if suspect(feature)]
    different = aggregate(engine, rows, [sql("count(DISTINCT {x})", x=f.value) for f in suspects])
    return {feature.name for feature, found in zip(suspects, different, strict=True) if found == count}


def _text_role(role: Role, feature: Feature, text: Text, named: bool) -> Role:
    text.refuse_numbers(feature.name, "name it in categorical if its values are labels, or exclude it")
    if not named and text.holds_dates:
        return replace(
            role, role="ignored", reason=f'dates stored as text, such as "{text.a_date}": cast them'
        )
    scattered = text.different == text.rows >= 10 or text.different > 0.6 * text.rows >= 30
    if not named and (scattered or (text.mean_length > 80 and text.different > 100)):
        reason = f"{text.different:,} different values in {text.rows:,} rows"
        return replace(role, role="free text" if text.mean_length > 40 else "identifier", reason=reason)
    return replace(role, reason=CODES) if text.holds_codes else role
