"""The ways to read one of a model's inputs from a source, as text."""

from dataclasses import dataclass
from functools import cached_property

from dbmine.columns.types import NUMBERS, TEMPORAL, Column, family
from dbmine.errors import Error
from dbmine.models.plans import literals
from dbmine.models.plans.dialects import DUCKDB, POSTGRES, SQLITE, Dialect


@dataclass(frozen=True)
class Reading:
    dialect: Dialect
    input: Column
    column: str
    """As it stands in the source."""
    found: str | None
    """Its type there, if that is known. Otherwise it is taken to be as in training, unless `any_type`."""
    any_type: bool
    widened: bool

    @cached_property
    def type(self) -> str:
        trained = literals.duckdb_type(self.input.type)
        return self.found or trained

    @cached_property
    def value(self) -> str:
        """In its training type, unless it compares rightly as it is."""
        found, wanted = family(self.type), self.input.family
        if self.input.categorical:
            return self.column
        if found == "other" or (found in TEMPORAL and wanted in NUMBERS):
            raise self._unreadable()
        if wanted in NUMBERS:
            return (self.dialect.as_number if found in NUMBERS else self.dialect.to_double).format(
                self.column
            )
        return self._as_trained("CAST") if found != wanted or self.any_type else self.column

    @property
    def finite(self) -> str:
        """A date or time for arithmetic, with "infinity" brought within reach as it is in training."""
        type = self.input.type
        if (
            not self.dialect.infinite_moments
            or family(type) not in ("date", "timestamp")
            or type.endswith("NS")
        ):
            return self.value
        midnight = "" if type == "DATE" else " 00:00:00"
        first, last = (
            literals.constant(self.dialect, day + midnight, type) for day in ("0001-01-02", "9999-12-31")
        )
        x = self.value
        return f"CASE WHEN {x} > {last} THEN {last} WHEN {x} < {first} THEN {first} ELSE {x} END"

    @cached_property
    def category(self) -> str:
        """So that it equals one category at most."""
        found, wanted = family(self.type), self.input.family
        if found == "float":
            return self.dialect.to_double.format(self.column)
        if wanted == "text" and found not in ("boolean", *NUMBERS):
            plain = self.dialect is DUCKDB and self.type == "VARCHAR" and not self.any_type
            return f'{self.column} COLLATE "binary"' if plain else self.dialect.exact_text.format(self.column)
        if wanted == "boolean" and self.dialect is SQLITE:  # which imports a CSV file's true as text
            return f"(lower({self.column}) IN ('1', '1.0', 'true', 't', 'yes', 'y'))"
        if wanted in TEMPORAL and (moment := literals.moment(self.dialect, self.input.type)).by_ticks:
            return moment.ticks.format(self.column)
        return self.column if found in (wanted, "boolean", *NUMBERS) else self._as_trained("TRY_CAST")

    @cached_property
    def is_nan(self) -> str | None:
        """None if it cannot be NaN. Any number may arrive as a float: that is how pandas stores a gap."""
        test, numeric = self.dialect.is_nan, self.input.family in NUMBERS
        if test is None:
            return None
        if self.any_type and numeric:
            return test.format(self.dialect.to_double.format(self.column))
        if self.any_type and self.input.categorical:
            return (
                f"(typeof({self.column}) IN ('FLOAT', 'DOUBLE') AND isnan({self.cast('TRY_CAST', 'DOUBLE')}))"
            )
        as_float = family(self.type) == "float" or (numeric and (self.widened or self.value != self.column))
        # Of all the engines' decimals, only PostgreSQL's can be NaN.
        as_numeric = self.dialect is POSTGRES and family(self.found or "") == "decimal"
        return test.format(self.value) if as_float or as_numeric else None

    def cast(self, function: str, type: str) -> str:
        return f"{function}({self.column} AS {type})"

    def _as_trained(self, function: str) -> str:
        if self.dialect is DUCKDB:
            # A cast to whole seconds or milliseconds would round a value over a cut.
            coarse = self.input.type in ("TIMESTAMP_S", "TIMESTAMP_MS")
            return self.cast(function, "TIMESTAMP" if coarse else literals.duckdb_type(self.input.type))
        if self.input.family in ("date", "timestamp", "boolean"):
            return self.cast("CAST", self.input.family.upper())
        raise self._unreadable()

    def _unreadable(self) -> Error:
        name, trained = self.input.name, self.input.type
        return Error(f'"{name}" was {trained} in training, but is {self.type} here. Cast it in a query.')
