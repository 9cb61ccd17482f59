"""A feature during training: its SQL in the prepared rows, and what the profiling scan saw of it."""

import datetime as dt
import math
from dataclasses import dataclass
from decimal import Context, Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.types import TEMPORAL, Column, Value, plain
from dbmine.engines.fragments import Sql, cast, literal, sql
from dbmine.errors import Error

_WIDE = Context(prec=80)
_MICRO = dt.timedelta(microseconds=1)
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400_000_000


@dataclass(frozen=True)
class Feature:
    """Three views of one column: `value` as it is, `number` for arithmetic and `exact` for ordering."""

    column: Column
    value: Sql
    """Its name in the prepared rows. NaN is NULL there, and text compares byte by byte."""
    present: int
    """Rows where it is not missing."""
    low: Any = None
    high: Any = None
    """The least and greatest `ticks`, if it is not categorical."""

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def categorical(self) -> bool:
        return self.column.categorical

    @property
    def number(self) -> Sql:
        """A DOUBLE: dates in days since 1970, timestamps in seconds since then, times in seconds."""
        if self.column.family == "float":
            return self.value
        number = cast(ticks(self.column, self.value), "DOUBLE")
        return number if self._unit == 1 else sql("({x} / {unit})", x=number, unit=float(self._unit))

    @property
    def range(self) -> tuple[float, float]:
        """The least and greatest `number`."""
        return (float(self.low) / self._unit, float(self.high) / self._unit) if self.present else (0.0, 0.0)

    @property
    def whole(self) -> bool:
        """Whether `exact` is a BIGINT. Otherwise it is a DOUBLE."""
        if self.column.family == "float" or not self.present or self._scale > 18:
            return False
        return bool(_WIDE.scaleb(_WIDE.subtract(Decimal(self.high), Decimal(self.low)), self._scale) < 2**63)

    @property
    def exact(self) -> Sql:
        """A number that keeps apart values which a DOUBLE would merge, such as 2^53 and 2^53 + 1."""
        value = ticks(self.column, self.value)
        if not self.whole:
            return value if self.column.family == "float" else cast(value, "DOUBLE")
        if self._offset:
            value = sql("({x} - {offset})", x=value, offset=cast(literal(str(self.low)), self._tick_type))
        if self._scale:
            # The whole and the fractional part apart, since their product could overflow the DECIMAL.
            return sql(
                "(CAST(floor({x}) AS BIGINT) * {unit} + CAST(({x} - floor({x})) * {unit} AS BIGINT))",
                x=value,
                unit=10**self._scale,
            )
        return cast(value, "BIGINT")

    def numbers(self, exact: NDArray[Any]) -> NDArray[np.float64]:
        """The `number` of each `exact` value, to within rounding."""
        in_ticks = exact / 10**self._scale + float(self._offset) if self.whole else exact
        return np.asarray(in_ticks / self._unit, np.float64)

    def midpoint(self, below: float, above: float) -> Value:
        """The cut between two `exact` values, in the column's own type: below <= cut < above."""
        if self.column.family == "float":
            middle = float(below) / 2 + float(above) / 2
            return float(middle if below <= middle < above else below) + 0.0
        middle_tick = _WIDE.divide(_WIDE.add(self._tick(below), self._tick(above)), 2)
        return self._value(middle_tick)

    def at(self, exact: float) -> Value:
        """An `exact` value in the column's own type."""
        return float(exact) if self.column.family == "float" else self._value(self._tick(exact))

    def require_finite(self) -> None:
        """For algorithms that do arithmetic on the values, and not only compare them."""
        if not self.categorical and not all(abs(end) < 1e150 for end in self.range):
            raise Error(
                f'"{self.name}" holds an infinite or enormous value (beyond 1e150). '
                "Replace it with NULL, or exclude the column."
            )

    @property
    def _unit(self) -> int:
        return per_number(self.column)

    @property
    def _tick_type(self) -> str:
        return "BIGINT" if self.column.family in TEMPORAL else self.column.type

    @property
    def _scale(self) -> int:
        return decimal_places(self.column)

    @property
    def _offset(self) -> Decimal:
        reach = _WIDE.scaleb(max(Decimal(self.low).copy_abs(), Decimal(self.high).copy_abs()), self._scale)
        return Decimal(self.low if reach >= 2**63 else 0)

    def _tick(self, exact: float) -> Decimal:
        if not self.whole:
            return Decimal(repr(float(exact)))
        return _WIDE.add(_WIDE.scaleb(Decimal(int(exact)), -self._scale), self._offset)

    def _value(self, tick: Decimal) -> Value:
        if self.column.family == "decimal":
            return plain(_WIDE.normalize(tick))
        if self.column.family == "integer" and tick != math.floor(tick) and abs(tick) < 2**51:
            return float(tick)
        return from_ticks(self.column, math.floor(tick))


def ticks(column: Column, value: Sql) -> Sql:
    """A date in days, a timestamp, time or interval in microseconds, and a number as it is."""
    if column.family == "date":
        return sql("date_diff('day', DATE '1970-01-01', {x})", x=value)
    if column.type == "TIMESTAMP_NS":
        return sql("epoch_ns({x})", x=value)
    if column.type in ("TIMESTAMP_S", "TIMESTAMP_MS"):
        value = cast(value, "TIMESTAMP")  # left to itself DuckDB takes nanoseconds, which end in 2262
    return sql("epoch_us({x})", x=value) if column.family in TEMPORAL else value


def decimal_places(column: Column) -> int:
    return int(column.type[:-1].split(",")[1]) if column.family == "decimal" else 0


def per_number(column: Column) -> int:
    """How many ticks make one unit of `Feature.number`."""
    if column.family not in TEMPORAL or column.family == "date":
        return 1
    return 10**9 if column.type == "TIMESTAMP_NS" else 10**6


def from_number(column: Column, number: float) -> Value:
    """A `Feature.number`, such as a mean, in the column's own terms: a date again, if it was one."""
    return from_ticks(column, round(number * per_number(column))) if column.family in TEMPORAL else number


def from_ticks(column: Column, tick: int) -> Value:
    if column.family not in TEMPORAL:
        return tick
    if column.family == "interval":
        return plain(tick * _MICRO)
    if column.type == "TIMESTAMP_NS":
        return f"{_moment(tick // 10**9 * 10**6)}.{tick % 10**9:09}"
    if column.family == "date":
        return str(_moment(tick * _DAY).date())
    # Engines round a finer literal to the column's precision, which could carry a cut over a value.
    grain = {"TIMESTAMP_S": 10**6, "TIMESTAMP_MS": 10**3}.get(column.type, 1)
    moment = _moment(tick // grain * grain)
    if column.family == "time":
        return str(moment.time())
    return str(moment.replace(tzinfo=dt.UTC) if column.type.endswith("ZONE") else moment)


def _moment(microseconds: int) -> dt.datetime:
    first, last = ((end - _EPOCH) // _MICRO for end in (dt.datetime.min, dt.datetime.max))
    return _EPOCH + min(max(microseconds, first), last) * _MICRO
