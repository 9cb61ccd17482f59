"""Explain a change by covering: take the segment that best accounts for it, remove its rows, and repeat."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.algorithms.deviations.comparison.cube import Cube, Segment, build_cube
from dbmine.algorithms.deviations.comparison.metrics import Metric, parse_metric
from dbmine.algorithms.deviations.comparison.pooled import Pair, require_rows, shared_columns
from dbmine.algorithms.deviations.comparison.segments import Attribution, Sums, paired_noise
from dbmine.algorithms.deviations.rounding import ROUNDING, Precision, trusted_bits
from dbmine.call import Call
from dbmine.columns.preparation import prepare
from dbmine.columns.targets import constant
from dbmine.columns.types import Column, family
from dbmine.engines.fragments import Sql, join, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted

FALSE_ALARMS = 0.02


@dataclass(frozen=True)
class Finding:
    segment: Segment
    sums: Sums
    """Of all its rows."""
    contribution: float
    """From those of its rows that no earlier finding has."""
    relative_change: float


def explain(
    call: Call,
    reference: Table,
    current: Table,
    text: str,
    dimensions: Sequence[str] | None,
    max_size: int,
    top_k: int,
) -> list[tuple[Any, ...]]:
    engine, metric = call.engine, parse_metric(text, reference)
    used = [*dimensions, *metric.columns] if dimensions else None
    tables = [engine.pin(table, table.find_all(used)) for table in (reference, current)]
    for table in tables:
        require_rows(engine, table)
    columns = _dimensions(call, tables, metric, dimensions)
    pair = Pair.of(engine, tables, columns)
    rows = pair.stacked(columns, [metric.cells(call, table) for table in tables])
    attribution, before, after = _totals(call, rows, metric, text)
    tolerances = [
        Precision(bits, 0.0).tolerance for bits in trusted_bits(engine, tables, metric.columns).values()
    ]
    attribution = replace(attribution, tolerance=max([ROUNDING, *tolerances]))
    effect = sql("(y - {centre} * d)", centre=attribution.centre)
    cube = build_cube(call, rows, columns, effect, name("d") if metric.under else sql("abs(y)"), max_size)
    with np.errstate(all="ignore"):  # a segment may have no rows in a period
        attribution = replace(attribution, noise=paired_noise(attribution, cube.finest()))
        findings = _merged(_cover(cube, attribution, top_k))
    rest = after - before - sum(finding.contribution for finding in findings)
    outcome = (
        f"The other rows account for {rest:+.6g}." if findings else "No segment stands out from the noise."
    )
    call.note(f"{text} went from {before:.6g} to {after:.6g}. {outcome}")
    findings.sort(key=lambda finding: -abs(finding.contribution))
    change = (after - before) * (abs(after - before) > attribution.tolerance * abs(before))
    return [_row(pair, cube, finding, attribution, metric, change) for finding in findings]


def _dimensions(call: Call, tables: list[Table], metric: Metric, named: Sequence[str] | None) -> list[Column]:
    reference, current = tables
    wanted = reference.find_all(named)
    if named is None:
        others = [column for column in reference.schema if column not in metric.columns]
        wanted = [column for column in others if family(reference.schema[column]) in ("text", "boolean")]
        if unused := [column for column in others if column not in wanted]:
            call.note(
                f"Only text and booleans are dimensions by default. To use {quoted(unused)}, name them."
            )
        if wanted:
            features = prepare(call, reference, {"exclude": [*unused, *metric.columns]}).features
            wanted = [feature.name for feature in features]
    columns = shared_columns(reference, current, dict.fromkeys(wanted, True))
    if unlike := [column for column in wanted if column not in {found.name for found in columns}]:
        if named is not None:
            raise Error(f"{quoted(unlike)} must have one simple type in both tables. Convert it in a query.")
        call.note(f"Set aside, being absent or of another type in {current.label}: {quoted(unlike)}.")
    if not columns:
        raise Error("there is no column to make segments of. Name some in dimensions.")
    return columns


def _totals(call: Call, rows: Sql, metric: Metric, text: str) -> tuple[Attribution, float, float]:
    """How effects add up to the metric, and its value in each table."""
    totals = call.engine.fetch(call.engine.step("deviations/totals", rows=rows))
    _, over, under, least, largest = np.array(totals).T
    if not largest.max() < 1e100:
        raise Error(f"{text} meets an infinite or enormous value. Replace it with NULL.")
    if not metric.under:
        return Attribution(np.ones((2, 1)), 0.0, False), float(over[0]), float(over[1])
    if not under.all() or least.min() < 0:
        raise Error(f"{text} divides by values that are negative, or all 0 or NULL in one of the tables.")
    before, after = (over / under).tolist()
    return Attribution(1 / under[:, None], before, True), before, after


def _cover(cube: Cube, attribution: Attribution, top_k: int) -> list[Finding]:
    numbers, everything = cube.count({})
    combination = np.searchsorted(cube.offsets, numbers, "right") - 1
    first_dimension = np.flatnonzero(combination == 0)
    # Each combination has an equal part in the false alarms, and shares it among its segments.
    critical_value = (
        2 * np.log(np.bincount(combination)[combination] * len(cube.combinations) / FALSE_ALARMS) - 2
    )
    # Of segments that fit all but equally, the one with fewer conditions is the explanation.
    brevity = np.array([0.98 ** len(each) for each in cube.combinations])[combination]
    whole = everything.take(first_dimension).total()
    rounding = 1e-16 * attribution.variance(whole)[0] / attribution.size(whole)[0]
    left, findings = everything, list[Finding]()
    while len(findings) < top_k:
        rest = left.take(first_dimension).total()
        gain = (
            np.nan_to_num(attribution.gain(left, rest))
            * brevity
            * (attribution.evidence(left, rest) > critical_value)
        )
        best = int(gain.argmax())
        if gain[best] <= rounding:
            break
        at, segment = slice(best, best + 1), cube.segment(int(numbers[best]))
        own = left.take(at)
        left -= cube.count(segment, [finding.segment for finding in findings], numbers)[1]
        findings.append(
            Finding(
                segment, everything.take(at), attribution.change(own)[0], attribution.relative_change(own)[0]
            )
        )
    if (
        not findings
        and attribution.moved(whole)[0]
        and attribution.overall_evidence(whole) > -2 * math.log(FALSE_ALARMS / 10)
    ):
        return [Finding({}, whole, attribution.change(whole)[0], attribution.relative_change(whole)[0])]
    return findings


def _merged(findings: list[Finding]) -> list[Finding]:
    """Fold a segment into a wider one, found later, that moved much as it did."""
    kept: list[Finding] = []
    for wide in findings:
        within = [
            f
            for f in kept
            if wide.segment.items() < f.segment.items() and 0 < f.relative_change / wide.relative_change < 2
        ]
        kept = [finding for finding in kept if all(finding is not other for other in within)]
        kept.append(replace(wide, contribution=wide.contribution + sum(f.contribution for f in within)))
    return kept


def _row(
    pair: Pair, cube: Cube, finding: Finding, attribution: Attribution, metric: Metric, change: float
) -> tuple[Any, ...]:
    sums, words, tests = finding.sums, [], []
    for at, code in finding.segment.items():
        column = cube.mappers[at].feature.column
        if code:
            value = pair.shown(column, cube.mappers[at].values[code - 1])
            words.append(f"{column.name} = {column.show(value)}")
            precision = pair.precisions.get(column.name)
            exact = sql("{x} = {value}", x=name(column.name), value=constant(column, value))
            tests.append(precision and precision.near(name(column.name), float(value)) or exact)
        else:
            words.append(f"{column.name} IS NULL")
            tests.append(sql("{x} IS NULL", x=name(column.name)))
    values = [
        effect if not metric.under else attribution.centre + effect / size if size else None
        for effect, size in zip(sums.effect[:, 0].tolist(), sums.size[:, 0].tolist(), strict=True)
    ]
    return (
        " and ".join(words) or "all rows",
        *values,
        finding.contribution,
        finding.contribution / change if change else None,
        *map(int, sums.rows[:, 0]),
        join(" AND ", tests).text or "TRUE",
    )
