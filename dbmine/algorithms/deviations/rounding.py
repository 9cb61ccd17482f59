"""Tell rounding from change: 0.1 + 0.2 is 0.3, and 9.99 is the same as a FLOAT and as a DOUBLE."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import LiteralString

import numpy as np

from dbmine.algorithms.series.grids import Floats
from dbmine.columns.noise import constant_within_rounding
from dbmine.columns.roles import aggregate_each, cleaned
from dbmine.columns.types import NUMBERS, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, cast, name, sql
from dbmine.engines.tables import Table

_DOUBLE_BITS, _TRUSTED_BITS, _FLOAT_BITS = 53, 43, 24
_GLANCE = 500
ROUNDING = 2.0**-_TRUSTED_BITS
"""Doubles that differ by no more than this share of their size, about 1e-13, are one number."""


@dataclass(frozen=True)
class Precision:
    """How much of a column's values two tables can be expected to agree on."""

    bits: int
    zero: float
    """Up to this size, a value is what is left of a difference that should be 0."""

    @property
    def tolerance(self) -> float:
        """As a share of a value."""
        return 2.0 ** (1 - self.bits)

    def rounded(self, engine: Engine, value: Sql) -> Sql:
        return engine.step("deviations/significant_bits", x=value, factor=_factor(self.bits), zero=self.zero)

    def rounded_in_order(self, values: Floats) -> Floats:
        """The same for sorted values."""
        low, high = values.searchsorted(-1e150, "right"), values.searchsorted(1e150)
        rounded = np.concatenate([values[:low], _leading(values[low:high], self.bits), values[high:]])
        rounded[values.searchsorted(-self.zero) : values.searchsorted(self.zero, "right")] = 0.0
        return rounded

    def near(self, column: Sql, value: float) -> Sql | None:
        """A test that holds for a finite value, however it was rounded."""
        reach = float(f"{max(2 * self.tolerance * abs(value), self.zero):.1g}")
        return (
            sql("abs({x} - {value}) <= {reach}", x=column, value=value, reach=reach)
            if reach < 1e150
            else None
        )

    def shortest(self, value: float) -> float:
        """The decimal with the fewest digits that a rounded value may stand for."""
        decimals = (float(f"{value:.{digits}g}") for digits in range(1, 18))
        return next(
            (near for near in decimals if abs(near - value) <= self.tolerance / 2 * abs(value)), value
        )


def precisions(engine: Engine, tables: Sequence[Table], columns: Sequence[str]) -> dict[str, Precision]:
    """For those of the columns that hold floating point in any table."""
    bits = trusted_bits(engine, tables, columns)
    zeros = dict.fromkeys(bits, 0.0)
    for table in tables:
        found = aggregate_each(engine, table.sql, _sizes(engine, table, bits), (_MEAN, "max({x})"))
        for column, (mean, largest) in zip(bits, found, strict=True):
            zeros[column] = max(zeros[column], _zero(mean or 0.0, largest or 0.0))
    return {column: Precision(bits[column], zeros[column]) for column in bits}


def trusted_bits(engine: Engine, tables: Sequence[Table], columns: Sequence[str]) -> dict[str, int]:
    """For the same columns. FLOATs may have been widened since, which one longer value rules out."""
    bits = {column: _TRUSTED_BITS for column in columns if is_floating(tables, column)}
    for table in tables:
        bits |= {column: _FLOAT_BITS for column in bits if table.schema[table.find(column)] == "FLOAT"}
        doubted = [column for column in bits if bits[column] != _FLOAT_BITS]
        cells, query = (
            [name(table.find(c)) for c in doubted],
            "(SELECT {cells} FROM {rows} AS source LIMIT {most})",
        )
        first = sql(query, cells=cells, rows=table.sql, most=_GLANCE)
        found = aggregate_each(engine, first, _sizes(engine, table, doubted), (_LONG,))
        doubted = [column for column, (long,) in zip(doubted, found, strict=True) if not long]
        found = aggregate_each(engine, table.sql, _sizes(engine, table, doubted), (_LONG, _FINE))
        bits |= {c: _FLOAT_BITS for c, (long, fine) in zip(doubted, found, strict=True) if fine and not long}
    return bits


def held_precision(types: Sequence[str], values: Sequence[Floats]) -> Precision:
    """Like `precisions`, from a column's type and its sorted values in each table. None is missing."""
    narrow, zero = "FLOAT" in types, 0.0
    for own in filter(len, values):
        largest = max(-own.item(0), own.item(-1))
        sizes = np.abs(own) if largest < 1e30 else np.minimum(np.abs(own), 1e30)
        zero = max(zero, _zero(float(sizes.sum()) / len(sizes), largest))
        narrow = narrow or (not _any_long(sizes[:: len(sizes) // 16 + 1]) and _widened(sizes[sizes < 1e30]))
    return Precision(_FLOAT_BITS if narrow else _TRUSTED_BITS, zero)


def is_floating(tables: Sequence[Table], column: str) -> bool:
    kinds = {family(table.schema[table.find(column)]) for table in tables}
    return "float" in kinds and kinds <= {*NUMBERS}


def _any_long(sizes: Floats) -> bool:
    return bool(((_leading(sizes, _FLOAT_BITS) != sizes) & (sizes < 1e30)).any())


def _widened(sizes: Floats) -> bool:
    return not _any_long(sizes) and bool((np.floor(sizes * 256) != sizes * 256).any())


def _leading(values: Floats, bits: int) -> Floats:
    """As `deviations/significant_bits` rounds."""
    scaled = values * _factor(bits)
    return scaled - (scaled - values)


def _factor(bits: int) -> float:
    return 2.0 ** (_DOUBLE_BITS - bits) + 1


def _zero(mean: float, largest: float) -> float:
    residue = largest and constant_within_rounding(0.0, largest) == 0
    return largest if residue else 10 * ROUNDING * min(mean, 1e3)


def _sizes(engine: Engine, table: Table, columns: Iterable[str]) -> list[Sql]:
    values = (cleaned(engine, column, table.schema[column]) for column in map(table.find, columns))
    return [sql("abs({x})", x=cast(value, "DOUBLE")) for value in values]


# Of the sizes: the mean, those with more bits than a FLOAT, and those finer than 1/256.
_MEAN: LiteralString = "avg(CASE WHEN {x} > 1e30 THEN 1e30 ELSE {x} END)"
_LONG: LiteralString = (
    "count(CASE WHEN {x} < 1e30 THEN nullif({x} * 536870913e0 - ({x} * 536870913e0 - {x}), {x}) END)"
)
_FINE: LiteralString = "count(CASE WHEN {x} < 1e30 THEN nullif(floor({x} * 256e0), {x} * 256e0) END)"
