"""How far a number lies from the usual, in deviations that outliers themselves do not inflate."""

from collections.abc import Sequence
from dataclasses import dataclass

from dbmine.algorithms.deviations.rounding import ROUNDING
from dbmine.columns.counting.codes import bisection
from dbmine.columns.dataset import Dataset
from dbmine.columns.groups import Groups
from dbmine.columns.sampling import DRAWS, drawn
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, literal, name, sql, subquery

SAMPLE = 50_000
_COLUMNS_AT_ONCE = 100
STATISTICS = ("centre", "spread", "skew")


@dataclass(frozen=True)
class LocationScale:
    """What is usual for a number in a row's group, as columns beside the row, or as constants."""

    centre: Sql
    spread: Sql
    skew: Sql
    """Tukey's g: how fast the longer tail stretches. It is negative where that is the lower."""


@dataclass(frozen=True)
class Spreads:
    groups: Groups
    tables: dict[range, Sql]
    """For each run of the numbers, a line for each `g` and `at_column`, with its figures."""

    def beside(self, rows: Sql) -> tuple[Sql, list[LocationScale]]:
        """The rows, to follow FROM, and each number's figures there. Those of a single group need no join."""
        engine, usual = self.groups.engine, list[LocationScale]()
        for run, table in self.tables.items():
            if not self.groups.columns:
                query = "SELECT {figures} FROM {table} AS measured ORDER BY at_column"
                found = engine.fetch(sql(query, figures=[*map(name, STATISTICS)], table=table))
                usual += [LocationScale(*map(_constant, figures)) for figures in found]
                continue
            cells = {f"{figure}{at}": _of_column(figure, at) for at in run for figure in STATISTICS}
            figures, names = (
                [alias(x, key) for key, x in cells.items()],
                [name("usual", key) for key in cells],
            )
            rows = subquery(
                engine.step("deviations/beside", rows=rows, names=names, figures=figures, table=table)
            )
            usual += [LocationScale(*(name(f"{figure}{at}") for figure in STATISTICS)) for at in run]
        return rows, usual


def spreads(groups: Groups, pool: Dataset, numbers: Sequence[Sql], method: str) -> Spreads:
    """Measure expressions of prepared rows that carry `g`. A large group's quantiles come from a sample."""
    rows = pool.rows
    if reach := sample_reach(groups.largest, method):
        cells = [alias(number, f"v{at}") for at, number in enumerate(numbers)]
        query = groups.engine.step(
            "deviations/sample",
            drawn=drawn(pool),
            groups=groups.table,
            numbers=cells,
            reach=reach,
        )
        rows, numbers = groups.engine.materialise(query), [name(f"v{at}") for at in range(len(numbers))]
    runs = [
        range(len(numbers))[at : at + _COLUMNS_AT_ONCE] for at in range(0, len(numbers), _COLUMNS_AT_ONCE)
    ]
    return Spreads(groups, {run: _measured(groups.engine, rows, numbers, run, method) for run in runs})


def sample_reach(rows: int, method: str) -> float | None:
    """A group is sampled by the draws below this over its rows. None if the largest has too few for that."""
    return float(DRAWS * SAMPLE) if method != "zscore" and rows > 2 * SAMPLE else None


def finite(number: Sql) -> Sql:
    return sql("CASE WHEN abs({x}) < 1e150 THEN {x} END", x=number)


def _measured(engine: Engine, rows: Sql, numbers: Sequence[Sql], run: range, method: str) -> Sql:
    chosen = bisection(name("at_column"), run[:-1], [numbers[at] for at in run])
    positions = [sql("({at})", at=at) for at in run]
    cells = subquery(engine.step("deviations/by_column", rows=rows, chosen=chosen, positions=positions))
    if method == "zscore":
        return engine.materialise(engine.step("deviations/moments", cells=cells))
    quantiles = engine.step("deviations/quantiles", cells=cells)
    distances = engine.step("deviations/distances", cells=cells, quantiles=quantiles, rounding=ROUNDING)
    return engine.materialise(from_distances(engine, subquery(distances), method))


def from_distances(engine: Engine, distances: Sql, method: str) -> Sql:
    """A query for the figures of each line of `deviations/distances`."""
    # A crowd at the median shrinks the MAD. The nearer outer decile shows how wide the column really is.
    by_deciles = sql("CASE WHEN n >= 50 THEN least(to10, to90) / 1.2816e0 ELSE 0e0 END")
    tails, skew = (by_deciles, _skew(engine)) if method == "robust" else (0.0, 0.0)
    return engine.step("deviations/spreads", distances=distances, tails=tails, skew=skew)


def _skew(engine: Engine) -> Sql:
    def towards(*sides: str) -> Sql:
        holes = zip(("far", "near", "inner_far", "inner_near"), map(name, sides), strict=True)
        return engine.step("deviations/skew", **dict(holes))

    up, down = towards("to90", "to10", "to75", "to25"), towards("to10", "to90", "to25", "to75")
    return sql("{up} - {down}", up=up, down=down)


def _of_column(figure: str, at: int) -> Sql:
    return sql("max(CASE WHEN at_column = {at} THEN {figure} END)", at=at, figure=name(figure))


def _constant(figure: float | None) -> Sql:
    return cast(literal(None), "DOUBLE") if figure is None else literal(float(figure))
