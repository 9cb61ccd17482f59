"""Two tables: how each column drifted, and the segments behind a change."""

from collections.abc import Iterator, Sequence

from dbmine.algorithms.deviations.comparison.metrics import parse_metric
from dbmine.algorithms.deviations.comparison.pooled import Pair, shared_columns
from dbmine.algorithms.deviations.rounding import precisions
from dbmine.columns.roles import aggregate
from dbmine.columns.types import NUMBERS, TEMPORAL, family
from dbmine.engines.fragments import sql
from dbmine.errors import percent, plural
from dbmine.outputs.report.bars import GREY, colour, largest_bars, legend
from dbmine.outputs.report.formatting import movement, number, signed
from dbmine.outputs.report.markup import Html, Record, caption, card, finding, tag
from dbmine.outputs.report.origins import origin
from dbmine.outputs.report.results.distributions import MOST_COLUMNS, distributions
from dbmine.outputs.report.results.result import Job
from dbmine.outputs.report.tables import table

IN_SHORT = 6
PSI = "A population stability index (PSI) over 0.25 is usually taken as a large shift."


def drift(job: Job) -> Iterator[Html]:
    rows = job.result.records()
    drifted, measured = (
        [row for row in rows if row["drifted"]],
        [row for row in rows if row["psi"] is not None],
    )
    if drifted:
        moved = [row for row in drifted if row["psi"] is not None]
        lines = [(row["column_name"], row["psi"], row["note"]) for row in drifted[:IN_SHORT]]
        yield finding(
            f"{len(drifted):,} of {plural(len(rows), 'column')} drifted."
            + (f" {moved[0]['column_name']} moved most." if moved else ""),
            table(["column", "PSI", "what happened"], lines),
            caption(
                f"The first {IN_SHORT} are listed here." if drifted[IN_SHORT:] else None,
                PSI,
            ),
        )
    else:
        yield finding(f"None of the {plural(len(rows), 'column')} drifted.")
    engine, drawn = job.call.engine, {row["column_name"]: row for row in measured[:MOST_COLUMNS]}
    if not drawn:
        return
    sources = [job.arguments["reference"], job.arguments["current"]]
    tables = [engine.pin(source, source.find_all(drawn)) for source in sources]
    coded = sources[0].find_all(job.arguments["categorical"])
    kinds = {c: c in coded or family(sources[0].schema[c]) not in (*NUMBERS, *TEMPORAL) for c in drawn}
    columns = shared_columns(tables[0], tables[1], kinds)
    stacked = Pair(engine, tables, precisions(engine, tables, [*drawn])).stacked(columns)
    panels = []
    for column, picture in zip(columns, distributions(engine, stacked, columns), strict=True):
        row = drawn[column.name]
        verdict = f"{'Drifted' if row['drifted'] else 'No drift'}: PSI {number(row['psi'])}"
        panels.append(tag("div", tag("h3", column.name), caption(verdict), picture))
    cut = (
        f"The {len(drawn)} of {len(measured):,} columns that moved most." if measured[MOST_COLUMNS:] else None
    )
    yield card(
        "Before and after",
        legend([(f"before: {origin(sources[0])}", GREY), (f"after: {origin(sources[1])}", colour(0))]),
        caption("Each bar is a share of its own table's rows.", cut),
        tag("div", panels, class_="panels"),
        wide=True,
    )


def segments(job: Job) -> Iterator[Html]:
    rows, metric = job.result.records(), job.arguments["metric"]
    before, after = _totals(job)
    whole = f"{metric} {movement(before, after)}."
    if not rows:
        yield finding(f"{whole} No segment stands out from the noise.")
        return
    top, counting = rows[0], [sql("count(*)")]
    sizes = [aggregate(job.call.engine, job.arguments[x].sql, counting)[0] for x in ("reference", "current")]
    part = "" if top["share"] is None else f", or {percent(top['share'], 0)} of the change"
    lines = [
        (x["segment"], x["contribution"], x["before"], x["after"], _resized(x, sizes))
        for x in rows[:IN_SHORT]
    ]
    mix = "A segment also moves a mean or a ratio by growing or shrinking, even if its own figure stays."
    yield finding(
        f"{whole} The largest part is in {top['segment']}: {signed(top['contribution'])}{part}.",
        table(["segment", "contribution", "before", "after", "share of rows"], lines),
        caption(mix if parse_metric(metric, job.arguments["reference"]).under else None),
    )
    rest = after - before - sum(row["contribution"] for row in rows)
    parts = [(row["segment"], row["contribution"]) for row in rows]
    parts += [("(all other rows)", rest)] * (abs(rest) > 1e-9 * max(abs(before), abs(after)))
    meaning = caption(f"What each adds to the change in {metric}. No row counts twice.")
    yield card("Contributions", largest_bars(parts, "segments"), meaning, wide=True)


def _resized(row: Record, sizes: Sequence[int]) -> str:
    counts = row["rows_before"], row["rows_after"]
    return " → ".join(percent(count / (size or 1)) for count, size in zip(counts, sizes, strict=True))


def _totals(job: Job) -> list[float]:
    """The metric in each table."""
    engine, tables = job.call.engine, [job.arguments["reference"], job.arguments["current"]]
    metric = parse_metric(job.arguments["metric"], tables[0])
    rows = Pair(engine, tables, {}).stacked([], [metric.cells(job.call, each) for each in tables])
    sums = sorted(engine.fetch(engine.step("deviations/totals", rows=rows)))
    return [float(over / under if metric.under else over) for _, over, under, *_ in sums]
