"""Two tables as one set of prepared rows, so that both are coded alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dbmine.algorithms.deviations.rounding import Precision, precisions
from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate, cleaned, profile
from dbmine.columns.types import NUMBERS, Column, Value, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error


def counterpart(table: Table, column: str) -> str | None:
    """A table's own spelling of another's column, if it has one."""
    try:
        return table.find(column)
    except Error:
        return None


def common_type(first: str, second: str) -> str | None:
    """The type in which a column of the two tables can be compared, if there is one."""
    families = {family(first), family(second)}
    if "other" in families:
        return None
    if first == second or families == {"text"}:
        return "VARCHAR" if families == {"text"} else first
    if families <= set(NUMBERS):
        return "DOUBLE" if families != {"integer"} else "DECIMAL(38,0)"
    return "TIMESTAMP" if families <= {"date", "timestamp"} else None


@dataclass(frozen=True)
class Pair:
    """The reference and the current table."""

    engine: Engine
    tables: Sequence[Table]
    precisions: Mapping[str, Precision]
    """Of the floating-point columns."""

    @staticmethod
    def of(engine: Engine, tables: Sequence[Table], columns: Sequence[Column]) -> "Pair":
        return Pair(engine, tables, precisions(engine, tables, [column.name for column in columns]))

    def stacked(self, columns: Sequence[Column], others: Sequence[Sequence[Sql]] = ((), ())) -> Sql:
        """The `columns` of both as `x0` and so on, less rounding noise; each one's `others`; and `period`."""
        selects = []
        for period, (table, own) in enumerate(zip(self.tables, others, strict=True)):
            cells = [alias(read(self.engine, table, column), f"x{at}") for at, column in enumerate(columns)]
            cells += [*own, alias(period, "period")]
            selects.append(sql("SELECT {cells} FROM {table} AS source", cells=cells, table=table.sql))
        rows = sql("({first} UNION ALL {second})", first=selects[0], second=selects[1])
        if not any(column.name in self.precisions for column in columns):
            return rows
        kept = {key: name(key) for key in self.engine.schema(selects[0])}
        for at, column in enumerate(columns):
            if precision := self.precisions.get(column.name):
                kept[f"x{at}"] = precision.rounded(self.engine, kept[f"x{at}"])
        return sql(
            "(SELECT {cells} FROM {rows} AS stacked)",
            cells=[alias(x, key) for key, x in kept.items()],
            rows=rows,
        )

    def shown(self, column: Column, value: Value) -> Value:
        """A stacked value as it was likely written."""
        precision = self.precisions.get(column.name)
        return precision.shortest(float(value)) if precision else value


def prepared(engine: Engine, rows: Sql, columns: Sequence[Column]) -> Dataset:
    """Rows that hold the `stacked` columns, `period` and `w`, in the form that the coding takes."""
    features = profile(engine, rows, {column: name(f"x{at}") for at, column in enumerate(columns)})
    (count,) = aggregate(engine, rows, [sql("count(*)")])
    return Dataset(engine, rows, count, 0, features, None, False, [], 0, ("period",))


def shared_columns(reference: Table, current: Table, wanted: Mapping[str, bool]) -> list[Column]:
    """The `wanted` columns that both tables have in like types. `wanted` says which are categorical."""
    columns = []
    for column, categorical in wanted.items():
        own = Column(column, reference.schema[column], categorical)
        if (other := counterpart(current, column)) and (type := common_type(own.type, current.schema[other])):
            columns.append(replace(own, type=type))
    return columns


def require_rows(engine: Engine, table: Table) -> None:
    if not engine.fetch(sql("SELECT 1 AS found FROM {table} AS source LIMIT 1", table=table.sql)):
        raise Error(f"{table.label} has no rows.")


def read(engine: Engine, table: Table, column: Column) -> Sql:
    """A table's column, cleaned, in the type that both tables share."""
    own = table.find(column.name)
    value = cleaned(engine, own, table.schema[own])
    return value if column.family == "text" or table.schema[own] == column.type else cast(value, column.type)
