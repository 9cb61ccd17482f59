"""The cells that stand for a missing value, and the spaces that stray around any cell."""

import re
from collections.abc import Collection

from dbmine.engines.fragments import Sql, literal, sql

SPACES = " \t\r\n\u00a0\u202f\u3000"

AMONG_TEXT = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "?", "\\N")
"""Few, and exact in their case, since "None", "-" and "Na" are categories as often as not."""
AMONG_VALUES = (
    r"(?i)|n/?a|n\.a\.?|<na>|-?nan|nat|null|none|nil|missing|unknown|\\n|\?+|[-–—]+|\.+"
    r"|#(n/a|div/0!|value!|ref!|name\?|num!|null!)|0000-00-00( 00:00:00)?"
)
"""Among numbers, dates and booleans, nothing else can be meant by these."""

_AMONG_VALUES = re.compile(AMONG_VALUES)
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}


def is_marker(cell: str) -> bool:
    return _AMONG_VALUES.fullmatch(cell) is not None


def among_text(values: Collection[str]) -> tuple[str, ...]:
    """The markers for a text column. Among codes of countries or regions, NA is one of them."""
    others = {value for value in values if value not in AMONG_TEXT}
    countries = len(others) > 1 and all(re.fullmatch("[A-Z]{2}", value) for value in others)
    return AMONG_TEXT[1:] if countries or others & _REGIONS else AMONG_TEXT


def trimmed(cell: Sql) -> Sql:
    return sql("trim({cell}, {spaces})", cell=cell, spaces=literal(SPACES))
