"""Outliers: put every check to each row, and let the most surprising give its score and reason."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dbmine.algorithms.deviations.anomalies.baselines import time_cells, with_errors
from dbmine.algorithms.deviations.anomalies.held import Farthest, farthest
from dbmine.algorithms.deviations.anomalies.rarity import rarities, with_rarity
from dbmine.algorithms.deviations.anomalies.spreads import spreads
from dbmine.algorithms.deviations.anomalies.timelines import Timeline, with_season
from dbmine.algorithms.deviations.rounding import ROUNDING
from dbmine.call import Call
from dbmine.columns.added import beside, carried, with_added
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.groups import Groups, grouped
from dbmine.columns.preparation import prepare
from dbmine.columns.roles import cleaned
from dbmine.columns.types import NUMBERS, TEMPORAL, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, alias, cast, join, literal, name, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import Error


@dataclass(frozen=True)
class NumericChecks:
    """The checks of the numbers, whose positions come first among the culprits."""

    scores: list[tuple[Sql, Hole]]
    """Each with the position of the number that it is for."""
    features: dict[int, Feature]
    """By position, those that may be a culprit."""
    column: Sql
    x: Sql
    centre: Sql
    """Of the culprit."""

    @staticmethod
    def each(numbers: list[Feature], scores: list[Sql], centres: list[Sql]) -> "NumericChecks":
        x = _by_culprit({at: feature.number for at, feature in enumerate(numbers)})
        centre = _by_culprit(dict(enumerate(centres)))
        column = _by_culprit({at: literal(feature.name) for at, feature in enumerate(numbers)})
        return NumericChecks(
            [(score, at) for at, score in enumerate(scores)], dict(enumerate(numbers)), column, x, centre
        )


@dataclass(frozen=True)
class CategoryCheck:
    """A check of one category, or of a pair."""

    score: Sql
    reason: Sql


def score_rows(
    call: Call,
    source: Table,
    selection: Mapping[str, Any],
    group_by: Sequence[str] | None,
    timeline: Timeline | None,
    method: str,
    threshold: float,
    prefix: str,
) -> Sql:
    engine = call.engine
    source = engine.pin(source)
    groups = grouped(engine, source, group_by)
    training = _prepared(call, groups, selection, timeline)
    numbers = [feature for feature in training.features if not feature.categorical]
    categories = [feature for feature in training.features if feature.categorical]
    along = [alias(cell, column) for column, cell in carried(engine, source).items()]
    held = (
        farthest(training, numbers, method, threshold)
        if numbers and not (timeline or groups.columns)
        else None
    )
    read = {
        f: sql("{x} AS {v}", x=cleaned(engine, f.name, f.column.type), v=f.value)
        for f in ([*_spelt(_culprits(numbers, held)).values(), *categories] if held else training.features)
    }
    cells = [*read.values(), alias(1, "w")]
    if not numbers:
        rows, far = groups.numbered([*cells, *along]), NumericChecks.each([], [], [])
    elif held:
        rows, far = _held_checks(engine, groups.numbered([*cells, *along]), numbers, held)
    elif timeline:
        timeline = with_season(
            call, timeline, groups, [feature.name for feature in numbers if feature.column.family in NUMBERS]
        )
        rows = groups.numbered([*cells, *along, *time_cells(call, timeline)])
        rows = with_errors(groups, rows, [feature.number for feature in numbers], timeline, threshold)
        rows, far = _recent_checks(groups, replace(training, rows=rows), numbers, method)
    else:
        pool = replace(training, rows=groups.numbered(cells))
        rows, far = _usual_checks(groups, pool, groups.numbered([*cells, *along]), numbers, method)
    rare = {}
    for at, found in enumerate(rarities(call, groups, {f: read[f] for f in categories}, threshold)):
        rows = with_rarity(groups, rows, found, f"rare{at}")
        rare[len(numbers) + at] = _rare_check(found.features, f"rare{at}")
    scores = [*far.scores, *((check.score, at) for at, check in rare.items())]
    scores += [(sql("0e0"), len(numbers) + len(rare))] * bool(categories)
    rows, reason = _explained(
        engine, _ranked(engine, rows, scores, threshold), far, rare, timeline is not None
    )
    flag = sql("coalesce(worst > {threshold}, FALSE)", threshold=threshold)
    added = {"score": name("worst"), "is_outlier": flag, "reason": reason}
    return with_added(engine, source, rows, added, prefix, in_order=not (rare or timeline or groups.columns))


def _prepared(call: Call, groups: Groups, selection: Mapping[str, Any], timeline: Timeline | None) -> Dataset:
    source = groups.source
    exclude = [*(selection["exclude"] or ()), *groups.columns, *([timeline.clock.name] if timeline else [])]
    if timeline and selection["features"] is None:
        numeric = (c for c in source.schema if family(source.schema[c]) in NUMBERS)
        exclude += source.schema.keys() - {*numeric, *source.find_all(selection["categorical"])}
    training = prepare(call, source, {**selection, "exclude": exclude})
    if not training.features:
        raise Error(f"{source.label} has no column to judge its rows by. Name some in features.")
    return training


def _usual_checks(
    groups: Groups, pool: Dataset, rows: Sql, numbers: list[Feature], method: str
) -> tuple[Sql, NumericChecks]:
    found = spreads(groups, replace(pool, carried=("g",)), [feature.number for feature in numbers], method)
    rows, usual = found.beside(rows)
    scores = [
        groups.engine.step("deviations/score", x=feature.number, rounding=ROUNDING, **vars(own))
        for feature, own in zip(numbers, usual, strict=True)
    ]
    return rows, NumericChecks.each(numbers, scores, [own.centre for own in usual])


def _held_checks(
    engine: Engine, rows: Sql, numbers: list[Feature], held: Farthest
) -> tuple[Sql, NumericChecks]:
    """The numbers have been checked already, so only each row's farthest is laid beside it."""
    columns = {f"held_{key}": pa.array(x, from_pandas=True) for key, x in held._asdict().items()}
    rows = beside(engine, rows, pa.table(columns))
    score, position, x, centre = map(name, columns)
    column = sql("[{names}][culprit + 1]", names=[literal(feature.name) for feature in numbers])
    return rows, NumericChecks([(score, position)], _culprits(numbers, held), column, x, centre)


def _culprits(numbers: list[Feature], held: Farthest) -> dict[int, Feature]:
    return {at: numbers[at] for at in np.unique(held.position[held.position >= 0]).tolist()}


def _spelt(numbers: Mapping[int, Feature]) -> dict[int, Feature]:
    """Those that a reason shows as they are written."""
    return {at: feature for at, feature in numbers.items() if feature.column.family != "float"}


def _recent_checks(
    groups: Groups, pool: Dataset, numbers: list[Feature], method: str
) -> tuple[Sql, NumericChecks]:
    errors = [f"error{at}" for at in range(len(numbers))]
    unskewed = "mad" if method == "robust" else method
    found = spreads(groups, replace(pool, carried=("g", *errors)), [*map(name, errors)], unskewed)
    rows, usual = found.beside(pool.rows)
    scores = [
        groups.engine.step("deviations/recent_score", x=feature.number, at=at, **vars(usual[at]))
        for at, feature in enumerate(numbers)
    ]
    return rows, NumericChecks.each(numbers, scores, [name(f"baseline{at}") for at in range(len(numbers))])


def _rare_check(features: tuple[Feature, ...], label: str) -> CategoryCheck:
    values = [
        sql("{column} || {x}", column=literal(f"{f.name} = "), x=cast(f.value, "VARCHAR")) for f in features
    ]
    n, expected = (
        cast(sql("CAST(floor({x} + 0.5e0) AS BIGINT)", x=name(label + x)), "VARCHAR")
        for x in ("n", "expected")
    )
    reason = sql(
        "{values} || ' is rare: ' || {n} || ' of ' || {expected} || ' rows'"
        if len(features) == 1
        else "{values} || ' is a rare combination: ' || {n} "
        "|| ' where ' || {expected} || ' rows are expected'",
        values=join(" || ' with ' || ", values),
        n=n,
        expected=expected,
    )
    return CategoryCheck(name(f"{label}score"), reason)


def _ranked(engine: Engine, rows: Sql, scores: list[tuple[Sql, Hole]], threshold: float) -> Sql:
    names = [name(f"check{at}") for at in range(len(scores))]
    named = [alias(score, f"check{at}") for at, (score, _) in enumerate(scores)]
    positions = join(
        " ",
        [
            sql("WHEN {check} THEN {at}", check=check, at=at)
            for check, (_, at) in zip(names, scores, strict=True)
        ],
    )
    return subquery(
        engine.step(
            "deviations/worst", scores=named, names=names, positions=positions, rows=rows, threshold=threshold
        )
    )


def _explained(
    engine: Engine, rows: Sql, far: NumericChecks, rare: Mapping[int, CategoryCheck], recent: bool
) -> tuple[Sql, Sql]:
    """The rows and their reason. The culprit's number is picked out first, to write the wording only once."""
    reasons = {at: check.reason for at, check in rare.items()}
    if not far.features:
        return rows, _by_culprit(reasons)
    picked = [alias(far.x, "far_x"), alias(far.centre, "far_centre")]
    rows = sql("(SELECT ranked.*, {picked} FROM {rows} AS ranked)", picked=picked, rows=rows)
    wording = _far_reason(engine, far.features, far.column, recent)
    return rows, sql("CASE WHEN culprit IS NOT NULL THEN {x} END", x=_by_culprit(reasons, wording))


def _far_reason(engine: Engine, numbers: Mapping[int, Feature], column: Sql, recent: bool) -> Sql:
    exact = {at: cast(f.value, "VARCHAR") for at, f in _spelt(numbers).items()}
    dated = {at: literal(" values") for at, f in numbers.items() if f.column.family in TEMPORAL}
    value, centre = (engine.step("deviations/rounded", x=name(x)) for x in ("far_x", "far_centre"))
    return sql(
        "{column} || ' ' || {shown} || ' is far ' || {side} || {words} || {usual}",
        side=sql("CASE WHEN far_x > far_centre THEN 'above ' ELSE 'below ' END"),
        column=column,
        shown=_by_culprit(exact, value),
        words=literal("the recent" if recent else "the usual"),
        usual=_by_culprit(dated, sql("' ' || {centre}", centre=centre)),
    )


def _by_culprit(results: Mapping[int, Sql], otherwise: Sql | None = None) -> Sql:
    if not results:
        return otherwise or cast(literal(None), "VARCHAR")
    whens = join(" ", [sql("WHEN {at} THEN {x}", at=at, x=x) for at, x in results.items()])
    return sql("CASE culprit {whens} ELSE {otherwise} END", whens=whens, otherwise=otherwise or literal(None))
