"""Keys: columns that name an entity, such as a customer, whose rows no validation may part."""

import random
import re
from collections.abc import Sequence

from dbmine.columns.features import ticks
from dbmine.columns.roles import aggregate, cleaned
from dbmine.columns.targets import Target
from dbmine.columns.types import NUMBERS, Column, family
from dbmine.columns.usable import Usable
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, cast, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

_ENTITY = (
    "customer|cust|client|user|account|acct|member|subscriber|patient|subject|participant|person|student"
    "|employee|household|visitor|borrower|session|device|policy|loan|order|invoice|transaction|email"
)
_ID = "id|uid|uuid|guid|key"
_NAMES_ENTITY = re.compile(rf"(^|_)({_ENTITY})_?({_ID}|no|nr)$")
_MAY_NAME_ENTITY = re.compile(
    rf"(^|_)({_ID})$|^id_|^[a-z]id$|(^|_)({_ENTITY})_?({_ID}|no|nr|number|num|code|name|ref)?$"
)
_FEWEST_KEYS = 20
_MOST_ROWS_PER_KEY = 100
_SELDOM_REPEATED = 0.9
_AGREEMENT = 0.8


def whole_number(engine: Engine, key: Column) -> Sql:
    """A BIGINT from a source's column. The same number gives the same one in every numeric type."""
    if key.family == "other":
        raise Error(f'the key "{key.name}" is {key.type}. Convert it to a number or a text in a query.')
    value = cleaned(engine, key.name, key.type)
    if key.family == "text":
        return engine.step("columns/text_key", value=value)
    if key.family == "boolean":
        return cast(cast(value, "INTEGER"), "BIGINT")
    if key.family == "float" or (key.family == "decimal" and not key.type.endswith(",0)")):
        return engine.step("columns/number_key", value=cast(value, "DOUBLE"))
    return cast(sql("{x} % 2147483647", x=ticks(key, value)), "BIGINT")


def entity_number(engine: Engine, keys: Sequence[Column]) -> Sql:
    """One BIGINT for a key of several columns. It is NULL if any of them is."""
    chance = random.Random(0)
    terms = [
        sql(
            "{x} % 2147483647 * {factor} % 2147483647",
            x=whole_number(engine, key),
            factor=1 + int(chance.random() * (2**31 - 2)),
        )
        for key in keys
    ]
    return balanced("+", terms)


def named_like_key(column: str, type: str) -> bool:
    return family(type) in (*NUMBERS, "text") and bool(_MAY_NAME_ENTITY.search(_words(column)))


def guess_keys(usable: Usable, target: Target, suspects: Sequence[str]) -> dict[str, str]:
    """The suspects that are keys, each with the reason. The one with the fewest values comes first."""
    engine, found = usable.engine, []
    step = "columns/classes_by_key" if target.classifies else "columns/variance_by_key"
    for column in suspects:
        rows = usable.select([*usable.outcome(target), alias(usable.clean(column), "entity")])
        keys, present, within, overall = engine.one(engine.step(step, rows=rows))
        if reason := _why_key(column, keys, present, within, overall):
            found.append((keys, column, reason))
    return {column: reason for _, column, reason in sorted(found)}


def evident_key(engine: Engine, source: Table) -> Column | None:
    """The key that a source shows without a target to judge by. Of several, that with the fewest values."""
    found = []
    for column, type in source.schema.items():
        if named_like_key(column, type):
            value = cleaned(engine, column, type)
            figures = [sql("count(DISTINCT {x})", x=value), sql("count({x})", x=value)]
            keys, rows = aggregate(engine, source.sql, figures)
            if _why_key(column, keys, rows, 0, 0):
                found.append((keys, column))
    return Column(key := min(found)[1], source.schema[key], True) if found else None


def _why_key(column: str, keys: int, rows: int, within: float, overall: float) -> str | None:
    """A name such as customer_id says so. Any other id must seldom repeat, or all but fix the target."""
    if keys < _FEWEST_KEYS or keys == rows:
        return None
    reason = f"{keys:,} different values in {rows:,} rows"
    if _NAMES_ENTITY.search(_words(column)) or keys > _SELDOM_REPEATED * rows:
        return reason
    # The intraclass correlation: how much less two rows of one key differ than any two rows do.
    agreement = 1 - within / (rows - keys) / overall if overall else 0
    if rows <= keys * _MOST_ROWS_PER_KEY and agreement >= _AGREEMENT:
        return f"{reason}, and the rows of each agree on the target"
    return None


def _words(column: str) -> str:
    """Such as "customer_id" for "CustomerID" and "Customer Id"."""
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", column.strip()).lower()
