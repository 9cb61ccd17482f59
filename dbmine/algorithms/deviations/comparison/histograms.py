"""Each column's rows by bin or category in two tables, and the measures of how far they differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, xlogy

from dbmine.algorithms.deviations.comparison.pooled import Pair, prepared, read
from dbmine.algorithms.deviations.rounding import held_precision, is_floating
from dbmine.algorithms.series.grids import Floats
from dbmine.call import Call
from dbmine.columns.counting.codes import bin_mappers, bin_tops, encode
from dbmine.columns.counting.counts import Measure, count
from dbmine.columns.dataset import MAX_CATEGORIES
from dbmine.columns.features import ticks
from dbmine.columns.roles import aggregate
from dbmine.columns.types import Column, label, plain
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name, sql, subquery
from dbmine.engines.tables import Table
from dbmine.errors import Error

_BINS = 256
_COLUMNS_AT_ONCE = 8
_FEW_ROWS, _FETCHED_COLUMNS = 50_000, 250
_FINEST = 1e-12
"""Doubles cannot fill the bins of a range that is a smaller share of its values than this."""


@dataclass(frozen=True)
class Histograms:
    """A column's rows by code: a line for the reference, and one for the current table. Code 0 is NULL."""

    rows: Floats

    @cached_property
    def sizes(self) -> Floats:
        sizes: Floats = self.rows.sum(axis=1)
        return sizes

    @cached_property
    def shares(self) -> Floats:
        return self.rows / self.sizes[:, None]

    @property
    def effective(self) -> float:
        """The size of one sample that would be as noisy as the difference of the two."""
        return float(1 / (1 / self.sizes).sum())

    @property
    def variation(self) -> float:
        """The share of rows that would have to change cell."""
        return float(np.abs(np.diff(self.shares, axis=0)).sum() / 2)

    @cached_property
    def psi(self) -> float:
        """Half a row of the smaller table, added to every share, keeps an empty cell finite."""
        before, after = self.shares + 0.5 / self.sizes.min()
        return float((after - before) @ np.log(after / before) / before.sum())

    @property
    def p_value(self) -> float:
        """By the lesser of Pearson's statistic and G, since sparse cells inflate one or the other."""
        expected = np.outer(self.sizes, self.rows.sum(axis=0)) / self.sizes.sum()
        pearson, ratio = (
            ((self.rows - expected) ** 2 / expected).sum(),
            xlogy(self.rows, self.rows / expected),
        )
        cells = self.rows.shape[1]
        return float(chdtrc(cells - 1, max(0, min(pearson, 2 * ratio.sum())))) if cells > 1 else 1.0

    def merged(self, into: np.ndarray) -> "Histograms":
        rows = np.array([np.bincount(into, row) for row in self.rows], np.float64)
        return Histograms(rows[:, rows.any(axis=0)])


def by_bin(call: Call, tables: Sequence[Table], columns: list[Column]) -> Iterator[tuple[Column, Histograms]]:
    engine = call.engine
    rows = sum(aggregate(engine, table.sql, [sql("count(*)")])[0] for table in tables)
    few = rows <= _FEW_ROWS if call.execution == "auto" else call.execution == "memory"
    step = min(_FETCHED_COLUMNS, engine.resources.rows_within(32 * rows)) if few else _COLUMNS_AT_ONCE
    for start in range(0, len(columns), step):
        some = columns[start : start + step]
        yield from zip(some, (_fetched if few else _counted)(engine, tables, some), strict=True)


def _fetched(engine: Engine, tables: Sequence[Table], columns: list[Column]) -> Iterator[Histograms]:
    """Planning to count a column costs more than a few rows do."""
    both = []
    for table in tables:
        cells = [alias(_in_order(engine, table, column), f"v{at}") for at, column in enumerate(columns)]
        both.append(engine.arrays(sql("SELECT {cells} FROM {table} AS source", cells=cells, table=table.sql)))
    for at, column in enumerate(columns):
        fetched = [found.pop(f"v{at}") for found in both]
        values = [np.sort(x.compressed() if isinstance(x, np.ma.MaskedArray) else x) for x in fetched]
        if is_floating(tables, column.name):
            values = [x[: x.searchsorted(np.nan)] for x in values]
            precision = held_precision([table.schema[table.find(column.name)] for table in tables], values)
            values = [*map(precision.rounded_in_order, values)]
        tops = bin_tops(np.sort(np.concatenate(values)), _BINS)
        if _is_rounded(column) and len(tops) and tops[-1] - tops[0] < _FINEST * abs(tops[0]):
            yield from _counted(engine, tables, [column])
            continue
        rows = np.empty((2, len(tops) + 2))
        for line, own, every in zip(rows, values, fetched, strict=True):
            line[0], line[1:-1], line[-1] = 0, own.searchsorted(tops, "right"), len(own)
            line[0], line[1:] = len(every) - len(own), line[1:] - line[:-1]
        yield Histograms(rows)


def _in_order(engine: Engine, table: Table, column: Column) -> Sql:
    """A float keeps its NaNs, which cost less to drop here than to plan away."""
    if column.family == "float":
        own = table.find(column.name)
        return name(own) if table.schema[own] == "DOUBLE" else cast(name(own), "DOUBLE")
    value = read(engine, table, column)
    return cast(value, "DOUBLE") if _is_rounded(column) else ticks(column, value)


def _is_rounded(column: Column) -> bool:
    """Whether numpy lacks the type, so that its values are fetched as doubles."""
    return column.family == "decimal" or "HUGEINT" in column.type


def _counted(engine: Engine, tables: Sequence[Table], columns: list[Column]) -> Iterator[Histograms]:
    rows = Pair.of(engine, tables, columns).stacked(columns, [[alias(1, "w")]] * 2)
    coded = dict(enumerate(bin_mappers(prepared(engine, rows, columns), _BINS)))
    # A columnar engine reads a column at a time for nothing.
    for some in [{at: mapper} for at, mapper in coded.items()] if engine.in_process else [coded]:
        codes = subquery(encode(engine, rows, some, [name("period")]))
        counts = count(engine, codes, {at: c.size for at, c in some.items()}, Measure(), name("period"), 2)
        for at, mapper in some.items():
            cells, table = counts.segment // 2 == at, np.zeros((2, mapper.size))
            table[counts.segment[cells] % 2, counts.value[cells]] = counts.stats.rows[cells]
            yield Histograms(table)


def by_category(pair: Pair, column: Column) -> tuple[list[str], Histograms]:
    engine, rows = pair.engine, pair.stacked([column])
    query = engine.step("deviations/category_rows", rows=rows, limit=MAX_CATEGORIES + 2)
    counted = {category: (int(earlier), int(later)) for category, earlier, later in engine.fetch(query)}
    nulls = counted.pop(None, (0, 0))
    if len(counted) > MAX_CATEGORIES:
        raise Error(f'"{column.name}" has more than {MAX_CATEGORIES:,} categories, the limit. Exclude it.')
    order = sorted(counted)
    cells = np.array([nulls, *(counted[category] for category in order)], np.float64)
    return [label(pair.shown(column, plain(category))) for category in order], Histograms(cells.T)
