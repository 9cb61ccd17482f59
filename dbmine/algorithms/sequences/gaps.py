"""Times and the greatest gap between them, as plain numbers in one unit."""

import math
import re
from fractions import Fraction

import duckdb

from dbmine.call import Call
from dbmine.columns.features import per_number, ticks
from dbmine.columns.types import TEMPORAL, Column
from dbmine.engines.fragments import Sql, cast, sql
from dbmine.errors import Error

_NO_LIMIT = 1 << 61


def moment_of(clock: Column, value: Sql) -> Sql:
    """A time as a BIGINT, so that gaps compare exactly, or else as a DOUBLE."""
    if (unit := _ticks_per_unit(clock)) is None:
        return cast(value, "DOUBLE")
    if clock.family == "decimal":
        value = sql("{x} * {unit}", x=cast(value, re.sub(r"\(\d+", "(20", clock.type)), unit=unit)
    return cast(ticks(clock, value), "BIGINT")


def gap_of(call: Call, clock: Column, max_gap: float | str | None) -> int | float | None:
    """`max_gap` in the unit of `moment_of`."""
    if max_gap is None:
        return None
    unit = _ticks_per_unit(clock)
    if isinstance(max_gap, str) and not re.fullmatch(r"\s*\d+(\.\d*)?\s*", max_gap):
        seconds = _seconds(call, clock, max_gap)
        gap = seconds / 86_400 if clock.family == "date" else seconds
    else:
        gap = Fraction(str(max_gap).strip())
        if clock.family in TEMPORAL:
            units = "days" if clock.family == "date" else "seconds"
            call.note(
                f"max_gap is taken as {float(gap):g} {units}. An interval, such as '2 hours', names its unit."
            )
    return float(gap) if unit is None else min(math.floor(gap * unit), _NO_LIMIT)


def _ticks_per_unit(clock: Column) -> int | None:
    """Ticks in a day of a date, in a second of any other time, or in 1. None if they are not whole."""
    if clock.family == "decimal":
        digits, scale = map(int, re.findall(r"\d+", clock.type))
        return 10**scale if digits <= 18 else None
    return None if clock.family == "float" else per_number(clock)


def _seconds(call: Call, clock: Column, interval: str) -> Fraction:
    if clock.family not in TEMPORAL:
        raise Error(
            f'the time "{clock.name}" is a number, so max_gap must be one too, not {interval!r:.200}.'
        )
    query = (
        "SELECT epoch_us(gap), year(gap) <> 0 OR month(gap) <> 0 FROM (SELECT TRY_CAST(? AS INTERVAL) AS gap)"
    )
    with duckdb.connect() as private:
        ((microseconds, has_months),) = private.execute(query, [interval]).fetchall()
    if microseconds is None or microseconds < 0:
        raise Error(f"max_gap must be a number, or an interval such as '30 minutes', not {interval!r:.200}.")
    if has_months:
        call.note(f"Months differ in length, so max_gap is taken as {microseconds / 86_400e6:g} days.")
    return Fraction(microseconds, 10**6)
