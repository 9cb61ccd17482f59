"""Where PostgreSQL's meaning differs from DuckDB's."""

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

PACKED = "_dm_packed"
_MOST_COLUMNS = 1600
_DOUBLE = "DOUBLE PRECISION"
_MICROS = "CAST(extract(epoch FROM {0}) * 1000000 AS BIGINT)"


def _list_constant(node: exp.Expr) -> str | None:
    """A cast of a split text would be worked out again for every row."""
    split = original(node.this)
    if not (isinstance(split, exp.Split) and split.this.is_string and split.expression.name == ","):
        return None
    entries = exp.Literal.string("{" + split.this.name + "}").sql("postgres")
    return f"CAST({braces_kept(entries)} AS {{1}})"


def _always_null(node: exp.Expr) -> str | None:
    """A CASE of nothing but NULLs would be taken for text. A bare NULL fits any type."""
    results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default") or exp.Null()]
    return "NULL" if all(result.name == "NULL" and not kind(result) for result in results) else None


def _ordered_as_text(node: exp.Expr) -> None:
    """Types such as json and point have no order."""
    node.set("this", exp.Cast(this=node.this, to=exp.DataType.build("text")))


def _matches(node: exp.Expr) -> str | None:
    """A database in LATIN1 or the like refuses a statement with a character that it cannot hold."""
    if not node.expression.is_string:
        return None
    pattern = "".join(c if c.isascii() else f"\\U{ord(c):08x}" for c in node.expression.name)
    return f"({{0}} ~ {braces_kept(exp.Literal.string(pattern).sql('postgres'))})"


def _select(node: exp.Expr) -> None:
    _fence(node)
    if len(node.expressions) > _MOST_COLUMNS and isinstance(node.parent, exp.Paren):
        _pack(node)


def _pack(node: exp.Expr) -> None:
    """A result has at most 1,664 columns, so further figures travel in one array."""
    kept, rest = node.expressions[:_MOST_COLUMNS], node.expressions[_MOST_COLUMNS:]
    texts = [exp.Cast(this=cell.unalias(), to=exp.DataType.build("text")) for cell in rest]
    node.set("expressions", [*kept, exp.alias_(exp.Array(expressions=texts), PACKED, copy=False)])


def _fence(node: exp.Expr) -> None:
    """PostgreSQL would merge a subquery into its parent, and repeat each expression wherever it is read."""
    if isinstance(node.parent, exp.Subquery) and isinstance(node.parent.parent, exp.From | exp.Join):
        computes = any(original(cell.unalias()).key not in _CHEAP for cell in node.expressions)
        if computes and not node.args.get("offset"):
            node.set("offset", exp.Offset(expression=exp.Literal.number(0)))


_CHEAP = ("column", "star", "literal", "null", "cast", "nullif")

_TEMPLATES: dict[str, Template] = {
    "select": _select,
    "case": _always_null,
    "ordered:opaque": _ordered_as_text,
    "ordered:opaque[]": _ordered_as_text,
    # Numbers. Even with an exponent, a literal would be a NUMERIC.
    "literal:float": lambda node: f"CAST('{node.name}' AS {_DOUBLE})",
    "div": division(_DOUBLE),
    "intdiv::integer": "(CAST({0} AS BIGINT) / CAST({1} AS BIGINT))",  # a sum of BIGINTs is a NUMERIC
    "intdiv": division(_DOUBLE),
    "mod::float": "({0} - trunc({0} / {1}) * {1})",
    "round:float": lambda node: (
        f"CAST(round(CAST({{0}} AS NUMERIC), {{1}}) AS {_DOUBLE})"
        if node.args.get("decimals")
        else "(trunc({0}) + trunc(2 * ({0} - trunc({0}))))"  # a half goes away from zero
    ),
    "floor:integer": "{0}",
    "ceil:integer": "{0}",
    # Underflow is an error, here and in the products that follow.
    "exp": f"CASE WHEN {{0}} < -300 THEN 0 ELSE exp(CAST({{0}} AS {_DOUBLE})) END",
    "pow": f"power(CAST({{0}} AS {_DOUBLE}), {{1}})",
    "log": lambda node: (
        f"(ln(CAST({{1}} AS {_DOUBLE})) / ln(CAST({{0}} AS {_DOUBLE})))" if node.expression else None
    ),
    "isnan": f"({{0}} = CAST('NaN' AS {_DOUBLE}))",
    "isinf": f"(abs({{0}}) = CAST('Infinity' AS {_DOUBLE}))",
    "isfinite:float": f"(abs({{0}}) < CAST('Infinity' AS {_DOUBLE}))",
    "bit_count": "bit_count(CAST(CAST({0} AS BIGINT) AS BIT(64)))",
    "getbit": "get_bit({0}, CAST({1} AS INTEGER))",
    "bitwiseleftshift": "(CAST({0} AS BIGINT) << CAST({1} AS INTEGER))",
    "bitwiserightshift": "(CAST({0} AS BIGINT) >> CAST({1} AS INTEGER))",
    # Casts. A boolean converts to INTEGER only, and "C" is byte order.
    **{f"cast:boolean:{to}": "CAST(CAST({0} AS INTEGER) AS {1})" for to in ("integer", "float", "decimal")},
    **{f"cast:{number}:boolean": "({0} <> 0)" for number in ("integer", "float", "decimal")},
    **dict.fromkeys(["cast:opaque:opaque", "cast:opaque[]:opaque[]"], "{0}"),  # it is only passed along
    "cast::text": '(CAST({0} AS TEXT) COLLATE "C")',
    "cast:float:text": r"""(regexp_replace(CAST({0} AS TEXT), '^(-?\d+)$', '\1.0') COLLATE "C")""",
    "cast:text:integer": from_hexadecimal(
        "CAST(CAST(CAST('x' || lpad(substr({0}, 3), 16, '0') AS BIT(64)) AS BIGINT) AS {1})"
    ),
    "cast:text[]": _list_constant,
    "collate": '({0} COLLATE "C")',
    # Aggregates
    **on_doubles(_DOUBLE),
    "fsum": "sum({0})",
    "sum:boolean": "sum(CAST({0} AS INTEGER))",
    "min:boolean": "bool_and({0})",
    "max:boolean": "bool_or({0})",
    "argmin": "(array_agg({0} ORDER BY {1}) FILTER (WHERE {0} IS NOT NULL AND {1} IS NOT NULL))[1]",
    "argmax": "(array_agg({0} ORDER BY {1} DESC) FILTER (WHERE {0} IS NOT NULL AND {1} IS NOT NULL))[1]",
    # Times, texts and lists
    "epoch_us": _MICROS,
    "epoch_ns": f"({_MICROS} * 1000)",
    "unixtotime": (
        "(TIMESTAMP '1970-01-01' + {0} / 1000000 * INTERVAL '1 s' + {0} % 1000000 * INTERVAL '1 us')"
    ),
    "timestamptrunc:date": lambda node: f"date_trunc('{node.text('unit')}', CAST({{0}} AS TIMESTAMP))",
    "regexplike": _matches,
    "md5": "md5(convert_to({0}, 'UTF8'))",
    "split": "string_to_array({0}, {1})",
    "length": lambda node: "cardinality({0})" if kind(node.this).endswith("[]") else None,
    "bracket": "({0})[{1}]",
    "arraysort": "CASE WHEN {0} IS NOT NULL THEN ARRAY(SELECT one FROM unnest({0}) AS one ORDER BY one) END",
}

POSTGRES = Dialect(
    "postgres",
    _TEMPLATES,
    {
        **dict.fromkeys(["TINYINT", "UTINYINT"], "SMALLINT"),
        **dict.fromkeys(["UBIGINT", "INT128", "UINT128"], "NUMERIC(39, 0)"),
        **dict.fromkeys(["TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"], "TIMESTAMP"),
        "USMALLINT": "INTEGER",
        "UINT": "BIGINT",
        "ENUM": "TEXT",
        "BIT": "BIT VARYING",
    },
)
