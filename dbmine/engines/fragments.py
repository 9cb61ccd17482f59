"""SQL text in DuckDB's dialect, made only of our own templates, quoted names and literals.

A hole in a template refuses a `str`, so text from a user enters only through `name` or `literal`.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import LiteralString, TypeAlias

from dbmine.errors import Error

_PACKAGE = Path(__file__).parent.parent
# A wheel carries the steps inside the package; a checkout keeps them beside it.
_STEPS = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
_HOLE = re.compile(r"\{([a-z_][a-z0-9_]*)\}")


@dataclass(frozen=True, slots=True)
class Sql:
    """Trusted SQL. Make one with the functions of this module, never from a user's text."""

    text: str
    step: str = field(default="", compare=False)
    """The file under sql/ that it is, if it is one, for traces."""


Hole: TypeAlias = Sql | int | float | Sequence["Hole"]


def sql(template: LiteralString, /, **holes: Hole) -> Sql:
    """Fill the `{holes}` of a short template. A list is joined with commas."""
    return _fill(template, holes)


def step(path: str, engine: str, /, **holes: Hole) -> Sql:
    """Fill `sql/<path>.sql`, or the engine's override of it, `sql/<path>.<engine>.sql`."""
    return Sql(_fill(_template(path, engine), holes).text, path)


def name(*parts: str) -> Sql:
    """A quoted identifier, qualified if there are several parts."""
    return Sql(".".join('"' + part.replace('"', '""') + '"' for part in parts))


def literal(value: object) -> Sql:
    """A constant: NULL, a boolean, a number or a text."""
    if value is None or isinstance(value, bool):
        return Sql("NULL" if value is None else str(value).upper())
    if isinstance(value, str):
        # The parser stops at a NUL, so that one character is spelt as a call.
        pieces = ["'" + piece.replace("'", "''") + "'" for piece in value.split("\0")]
        return Sql(pieces[0] if len(pieces) == 1 else f"({' || chr(0) || '.join(pieces)})")
    if not isinstance(value, Real):
        raise TypeError(f"no SQL literal for {type(value).__name__}")
    if not isinstance(value, Integral) and not math.isfinite(value):
        return Sql(f"CAST('{float(value)}' AS DOUBLE)")
    text = str(int(value)) if isinstance(value, Integral) else double_text(float(value))
    # After a minus sign, a bare negative number would start a comment.
    return Sql(f"({text})" if text.startswith("-") else text)


def double_text(value: float) -> str:
    """Spell a float with an exponent, because engines type a bare 0.1 as DECIMAL."""
    text = repr(value)
    return text if "e" in text else f"{text}e0"


@cache
def type_name(text: str) -> Sql:
    """A type as DuckDB spells it. It may come from a stored model, so DuckDB parses it first."""
    if re.fullmatch(r"[A-Z_]+( WITH TIME ZONE)?(\(\d+, ?\d+\))?(\[\])*", text):
        return Sql(text)
    import duckdb

    try:
        with duckdb.connect() as private:
            return Sql(str(private.sqltype(text)))
    except duckdb.Error as fault:
        raise Error(f"{text!r} is not a type.") from fault


def cast(value: Hole, type: str) -> Sql:
    return sql("CAST({value} AS {type})", value=value, type=type_name(type))


def alias(value: Hole, column: str) -> Sql:
    return sql("{value} AS {column}", value=value, column=name(column))


def subquery(query: Sql) -> Sql:
    return Sql(f"({query.text})")


def join(separator: LiteralString, parts: Iterable[Hole]) -> Sql:
    return Sql(separator.join(_text(part) for part in parts))


def balanced(operator: LiteralString, parts: Sequence[Hole]) -> Sql:
    """Join by `+`, `AND` or `UNION ALL` as a balanced tree: engines refuse a chain of a thousand."""
    if len(parts) <= 8:
        return join(f" {operator} ", [Sql(f"({_text(part)})") for part in parts])
    half = len(parts) // 2
    return balanced(operator, [balanced(operator, parts[:half]), balanced(operator, parts[half:])])


@cache
def _template(path: str, engine: str) -> str:
    override = _STEPS / f"{path}.{engine}.sql"
    text = (override if override.exists() else _STEPS / f"{path}.sql").read_text(encoding="utf-8")
    return re.sub(r"(?m)^\s*--.*\n", "", text).strip()


def _fill(template: str, holes: dict[str, Hole]) -> Sql:
    return Sql(_HOLE.sub(lambda hole: _text(holes[hole[1]]), template))


def _text(hole: Hole) -> str:
    if isinstance(hole, Sql):
        return hole.text
    if isinstance(hole, str):
        raise TypeError("a hole refuses str: wrap it in name() or literal()")
    if isinstance(hole, Sequence):
        return ", ".join(_text(part) for part in hole)
    return literal(hole).text
