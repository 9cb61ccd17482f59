"""What another library's estimator sees: each of its features is a function of one raw column."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.types import Value
from dbmine.errors import Error

Floats: TypeAlias = NDArray[np.float64]
Operation: TypeAlias = Literal["add", "multiply", "divide", "fill", "flag"]
"""`fill` replaces a missing value, and `flag` is 1 for one. Factors are positive, so order is kept."""


def inexact(what: str, way_out: str = "") -> Error:
    return Error(f"{what} cannot be imported exactly. {way_out}".rstrip())


@dataclass(frozen=True)
class Numeric:
    """A column after some steps of arithmetic, in the library's own order so that they round alike."""

    column: int
    steps: tuple[tuple[Operation, Any], ...] = ()

    def then(self, operation: Operation, operand: Any = None) -> Numeric:
        return replace(self, steps=(*self.steps, (operation, operand)))

    def __call__(self, x: Floats) -> Floats:
        for operation, operand in self.steps:
            if operation == "fill":
                if isinstance(operand, str):
                    raise inexact(f"a text ({operand!r:.80}) that no encoder turns into a number")
                x = np.where(np.isnan(x), float(operand), x)
            elif operation == "flag":
                x = np.isnan(x).astype(np.float64)
            else:
                x = getattr(np, operation)(x, float(operand))
        return x

    def at(self, x: float) -> float:
        return float(self(np.array([x]))[0])

    @property
    def slope(self) -> float:
        scaling = tuple(step for step in self.steps if step[0] in ("multiply", "divide", "flag"))
        return replace(self, steps=scaling).at(1.0)

    def encoded(self, table: Lookup) -> Lookup:
        """The column as categories. Only an imputer may have come before."""
        if any(operation != "fill" for operation, _ in self.steps):
            raise inexact("a column that is scaled and then taken as categories")
        filled = self.steps and table.blank is not None
        missing = table.numbers.get(self.steps[0][1], table.other) if filled else table.missing
        return replace(table, column=self.column, missing=missing)


@dataclass(frozen=True)
class Lookup:
    """A number for each category of a column. NaN is the estimator's missing value."""

    column: int
    numbers: Mapping[Value, float]
    missing: float
    other: float
    """For any category that is not in `numbers`."""
    known: tuple[Value, ...]
    """The categories that the library met."""
    blank: float | None = math.nan
    """How the library was given a missing value."""
    form: Literal["plain", "objects", "pandas", "codes"] = "plain"
    """How the library takes the column: as it is, as objects, as a pandas category, or as nameless codes."""

    @cached_property
    def values(self) -> Floats:
        """Shape (len(numbers) + 2,): for a missing value, for each of `numbers`, and for any other."""
        return np.array([self.missing, *self.numbers.values(), self.other], np.float64)

    def then(self, operation: Operation, operand: Any = None) -> Lookup:
        return self._with(Numeric(self.column).then(operation, operand)(self.values).tolist())

    def encoded(self, table: Lookup) -> Lookup:
        values = self.values.tolist()
        return self._with([table.numbers.get(x, table.other) if x == x else table.missing for x in values])

    def _with(self, values: list[float]) -> Lookup:
        missing, *listed, other = values
        return replace(
            self, numbers=dict(zip(self.numbers, listed, strict=True)), missing=missing, other=other
        )


Feature: TypeAlias = Numeric | Lookup


def coding(categories: list[Any], form: Literal["plain", "pandas"]) -> Lookup:
    """Each category's position, as a table for `encoded`. An unseen category counts as missing."""
    codes = {category: float(code) for code, category in enumerate(categories)}
    return Lookup(0, codes, math.nan, math.nan, tuple(categories), form=form)
