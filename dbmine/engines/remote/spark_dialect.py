"""Where Spark's meaning differs from DuckDB's. Each template holds with ANSI mode on or off."""

import re

from sqlglot import exp

from dbmine.engines.remote.inference import kind
from dbmine.engines.remote.translation import (
    Dialect,
    Template,
    braces_kept,
    division,
    from_hexadecimal,
    on_doubles,
    original,
)

_INFINITY = "CAST('Infinity' AS DOUBLE)"
_MOST_BRANCHES = 80
_MICROS = {
    "date": "(unix_date({0}) * 86400000000)",
    "timestamp": "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {0})",
    "instant": "unix_micros({0})",
    "time": "time_diff('MICROSECOND', TIME '00:00:00', {0})",
    "interval": "CAST(CAST(CAST({0} AS INTERVAL SECOND) AS DECIMAL(19, 6)) * 1000000 AS BIGINT)",
}


def _whole(rounded: str) -> Template:
    """Spark's floor and ceil give a BIGINT, which cannot hold every double. Those past 2^52 are whole."""
    inline = f"CASE WHEN abs({{0}}) < 4503599627370496e0 THEN CAST({rounded} AS DOUBLE) ELSE {{0}} END"
    # That writes its operand three times, so nested roundings name theirs, or the text would be exponential.
    named = f"transform(array({{0}}), _dm_x -> {inline.format('_dm_x')})[0]"
    return lambda node: named if "4503599627370496e0" in node.this.sql("spark") else inline


def _integer(node: exp.Expr) -> str:
    """Spark's casts truncate, where DuckDB's round. Its floor and ceil are integers already."""
    inner = original(node.this)
    if isinstance(inner, exp.Floor | exp.Ceil):
        node.set("this", exp.Var(this=f"{inner.key}({inner.this.sql('spark', identify=True)})"))
        return "CAST({0} AS {1})"
    return "CAST(rint({0}) AS {1})"


def _stage(node: exp.Expr) -> None:
    """End Spark's stage below a generator that follows very many branches.

    A stage too long for the JVM to compile is run an operator at a time, and the generator and all after it
    would then take several times as long. Coalescing to more partitions than there are moves no row.
    """
    outer = node.parent_select
    if outer and any(isinstance(cell.unalias(), exp.Explode) for cell in outer.expressions):
        text = " ".join(cell.sql("spark") for cell in node.expressions)
        if text.count("WHEN ") > _MOST_BRANCHES:
            node.set("hint", exp.Hint(expressions=[exp.Var(this="COALESCE(1000000)")]))


def _matches(node: exp.Expr) -> str | None:
    """In Java, `$` also matches before a final newline."""
    if not node.expression.is_string:
        return None
    pattern = exp.Literal.string(re.sub(r"(?<!\\)\$(?=$|[|)])", r"\\z", node.expression.name))
    return f"({{0}} RLIKE {braces_kept(pattern.sql('spark'))})"


def _numbering(node: exp.Expr) -> str | None:
    """Spark numbers rows in 32 bits, and only if it is given an order."""
    if not isinstance(original(node.this), exp.RowNumber | exp.Rank | exp.DenseRank | exp.Ntile):
        return None
    if not node.args.get("order") and not node.args.get("alias"):
        node.set("order", exp.Order(expressions=[exp.Var(this="NULL")]))
    return f"CAST({braces_kept(node.sql('spark', identify=True))} AS BIGINT)"


_TEMPLATES: dict[str, Template] = {
    # Numbers
    "div": division("DOUBLE"),
    "intdiv::integer": "({0} DIV {1})",
    "intdiv": division("DOUBLE"),
    "floor:float": _whole("floor({0})"),
    "ceil:float": _whole("ceil({0})"),
    "trunc:float": _whole("CAST({0} AS BIGINT)"),
    "isnan": "({0} = CAST('NaN' AS DOUBLE))",  # its own isnan takes NULL for a number
    **dict.fromkeys(["greatest", "least"], lambda node: None if node.expressions else "{0}"),  # it wants two
    "isinf": f"(abs({{0}}) = {_INFINITY})",
    "isfinite:float": f"(abs({{0}}) < {_INFINITY})",
    "bit_count": "bit_count(CAST({0} AS BIGINT))",
    "getbit": "INT(substr({0}, CAST({1} AS INT) + 1, 1) = X'31')",
    "bitwiseleftshift": "shiftleft(CAST({0} AS BIGINT), CAST({1} AS INT))",
    "bitwiserightshift": "shiftright(CAST({0} AS BIGINT), CAST({1} AS INT))",
    # Casts. Spark writes 10,000,000 with an exponent.
    "cast:float:integer": _integer,
    "cast:decimal:integer": "CAST(round({0}) AS {1})",
    "cast:float:text": (
        "CASE WHEN abs({0}) >= 1e7 AND abs({0}) < 1e16 "
        r"THEN regexp_replace(CAST(CAST({0} AS DECIMAL(26, 10)) AS STRING), '(\\.\\d\\d*?)0*$', '$1') "
        "ELSE CAST({0} AS STRING) END"
    ),
    "cast:text:integer": from_hexadecimal("CAST(conv(substr({0}, 3), 16, 10) AS {1})"),
    "collate": "{0}",
    # Aggregates and windows
    **on_doubles("DOUBLE"),
    "fsum": "sum({0})",
    "sum:boolean": "sum(CAST({0} AS INT))",
    "percentilecont": "percentile({0}, {1})",
    "percentiledisc": "percentile_disc({1}) WITHIN GROUP (ORDER BY {0})",
    "window": _numbering,
    "select": _stage,
    # Times, texts and lists
    **{f"epoch_us:{type}": micros for type, micros in _MICROS.items()},
    **{f"epoch_ns:{type}": f"({micros} * 1000)" for type, micros in _MICROS.items()},
    **{f"timetounix:{type}": f"({micros} / 1e6)" for type, micros in _MICROS.items()},
    "unixtotime": (
        "(TIMESTAMP_NTZ '1970-01-01 00:00:00' + "
        "make_dt_interval(CAST({0} DIV 86400000000 AS INT), 0, 0, {0} % 86400000000 * 0.000001))"
    ),
    "datediff:date": lambda node: (
        "BIGINT(datediff({0}, {1}))" if node.text("unit").lower() == "day" else None
    ),
    "regexplike": _matches,
    "length": lambda node: "array_size({0})" if kind(node.this).endswith("[]") else None,
    "bracket": "get({0}, CAST({1} AS INT) - 1)",
}

SPARK = Dialect(
    "spark",
    _TEMPLATES,
    {
        **dict.fromkeys(["UBIGINT", "INT128", "UINT128"], "DECIMAL(38, 0)"),
        **dict.fromkeys(["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"], "TIMESTAMP_NTZ"),
        **dict.fromkeys(["ENUM", "UUID", "JSON"], "STRING"),
        "UTINYINT": "SMALLINT",
        "USMALLINT": "INT",
        "UINT": "BIGINT",
        "TIME": "TIME",
        "BIT": "BINARY",  # a byte for each digit
    },
)
