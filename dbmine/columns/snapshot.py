"""A small table's numbers, fetched once.

DuckDB plans each column of a statement for longer than it takes to read a few thousand rows of it, and
scans a small table on one thread. So every pass over such a table's numbers reads this copy instead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.call import Call
from dbmine.columns.features import Feature, decimal_places, per_number, ticks
from dbmine.columns.types import Column
from dbmine.engines.fragments import Sql, alias, cast

Floats: TypeAlias = NDArray[np.float64]

MOST_ROWS, MOST_CELLS = 500_000, 10_000_000
_BLOCK_CELLS = 100_000
"""With its temporaries, a block stays in the processor's cache."""
_LEAST_BATCH = 2048


@dataclass(frozen=True)
class Snapshot:
    """All of it comes from one statement, so that its arrays have their rows in one order."""

    features: dict[Sql, Feature]
    """By `Feature.value`, with their profile: the columns that doubles hold exactly."""
    y: Floats
    """(n_rows,), and 0 if there is no target."""
    w: Floats
    _ticks: Floats
    """(n_columns, n_rows), with NaN where a value is missing. False and true are 0 and 1."""
    _places: dict[Sql, int]

    @classmethod
    def of(
        cls,
        call: Call,
        count: int,
        columns: Mapping[Column, tuple[Sql, Sql]],
        outcome: Mapping[str, Sql],
        select: Callable[[list[Sql]], Sql],
    ) -> Snapshot | None:
        """None if the engine is to keep the rows.

        Each column has its name in the prepared rows, and its value in the source. `outcome` may have `y`
        and `w`. `select` makes a query of some expressions.
        """
        resources, width = call.engine.resources, len(columns) + len(outcome)
        fits = count <= min(MOST_ROWS, MOST_CELLS // max(width, 1), resources.rows_within(32 * width))
        if not (call.streams and columns and fits):
            return None
        cells = [_as_double(column, value) for column, (_, value) in columns.items()]
        cells += [cast(value, "DOUBLE") for value in outcome.values()]
        query = select([alias(cell, f"v{at}") for at, cell in enumerate(cells)])
        held, filled = np.empty((width, count)), 0
        for batch in call.engine.batches(query, max(_BLOCK_CELLS // width, _LEAST_BATCH)):
            filled += len(batch)
            if filled <= count:
                held[:, filled - len(batch) : filled] = batch.to_tensor(True, row_major=False).to_numpy().T
        if filled != count:  # another connection has changed the table
            return None
        held.flags.writeable = False
        others = dict(zip(outcome, held[len(columns) :], strict=True))
        places = {safe: at for at, (safe, _) in enumerate(columns.values())}
        features = _profiled(dict(zip(columns, places, strict=True)), held[: len(columns)])
        return cls(features, others.get("y", np.zeros(count)), others.get("w", np.ones(count)), held, places)

    def holds(self, features: Sequence[Feature]) -> bool:
        return all(feature.value in self.features for feature in features)

    def numbers(self, features: Sequence[Feature], rows: slice | NDArray[np.intp] = slice(None)) -> Floats:
        """Each `Feature.number`, (n_features, n_rows), with NaN where it is missing. Do not write to it."""
        numbers, units = self._of(features, rows), np.array([per_number(f.column) for f in features])
        return numbers if (units == 1).all() else numbers / units[:, None]

    def blocks(self, features: Sequence[Feature], rows: int | None = None) -> Iterator[tuple[slice, Floats]]:
        """The `numbers` of a few features at a time, in the first `rows`, with their part of `features`."""
        step = max(_BLOCK_CELLS // len(self.w[:rows]), 1)
        for start in range(0, len(features), step):
            part = slice(start, start + step)
            yield part, self.numbers(features[part], slice(rows))

    def exact(
        self, feature: Feature, rows: slice | NDArray[np.intp] = slice(None)
    ) -> tuple[NDArray[Any], slice | NDArray[np.bool_]]:
        """The `Feature.exact` values that are not missing, and which of the `rows` have them."""
        values = self._ticks[self._places[feature.value]][rows]
        present = slice(None) if self.features[feature.value].present == len(self.w) else ~np.isnan(values)
        values = values[present]
        if feature.column.family == "float" or not feature.present:
            return values, present
        return np.rint(values * 10 ** decimal_places(feature.column)).astype(np.int64), present

    def flatten(self, feature: Feature) -> None:
        """Make a float the constant that it is within rounding, as it is in the prepared rows."""
        self._ticks.flags.writeable = True
        values = self._ticks[self._places[feature.value]]
        values[~np.isnan(values)] = feature.low
        self._ticks.flags.writeable = False

    def _of(self, features: Sequence[Feature], rows: slice | NDArray[np.intp]) -> Floats:
        places = [self._places[feature.value] for feature in features]
        if places and places == [*range(places[0], places[0] + len(places))]:
            lines = self._ticks[places[0] : places[-1] + 1]
            return lines[:, rows] if isinstance(rows, slice) else lines.take(rows, axis=1)
        return (
            self._ticks[places, rows]
            if isinstance(rows, slice)
            else self._ticks[np.array(places, np.intp)[:, None], rows]
        )


def _as_double(column: Column, value: Sql) -> Sql:
    if column.type == "DOUBLE":
        return value
    return cast(cast(value, "INTEGER") if column.family == "boolean" else ticks(column, value), "DOUBLE")


def _profiled(columns: Mapping[Column, Sql], values: Floats) -> dict[Sql, Feature]:
    """As `roles.profile` does in SQL, but without the columns that doubles have rounded."""
    lows, highs, features = values.min(axis=1).tolist(), values.max(axis=1).tolist(), {}
    for (column, safe), own, low, high in zip(columns.items(), values, lows, highs, strict=True):
        present, places = len(own), decimal_places(column)
        if np.isnan(low):
            present -= int(np.count_nonzero(np.isnan(own)))
            low, high = float(np.fmin.reduce(own)), float(np.fmax.reduce(own))
        if column.family == "boolean" or not present:
            features[safe] = Feature(column, safe, present)
        elif column.family == "float":
            features[safe] = Feature(column, safe, present, low, high)
        elif max(-low, high) * 10**places < (2**48 if places else 2**53) and places <= 18:
            ends: list[Any] = [round(end * 10**places) for end in (low, high)]
            ends = [Decimal(f"{end}e-{places}") for end in ends] if column.family == "decimal" else ends
            features[safe] = Feature(column, safe, present, *ends)
    return features
