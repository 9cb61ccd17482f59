"""Give back every row and column of a source, with new columns whose making reorders the rows."""

from typing import TYPE_CHECKING

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, name, sql
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error

if TYPE_CHECKING:
    import pyarrow as pa


def added_shape(source: Table, own: Schema, prefix: str) -> Schema:
    taken = {column.lower() for column in source.schema}
    for column in own:
        if (prefix + column).lower() in taken:
            raise Error(
                f'{source.label} already has a column "{prefix}{column}". Set prefix to rename the new ones.'
            )
    return {**source.schema, **{prefix + column: type for column, type in own.items()}}


def carried(engine: Engine, source: Table) -> dict[str, Sql]:
    """What travels with each row of a stable source: its place where rows have an order, or else itself."""
    return {"place": sql("row_number() OVER ()")} if engine.in_process else whole_row(source)


def whole_row(source: Table) -> dict[str, Sql]:
    return {f"s{at}": name(column) for at, column in enumerate(source.schema)}


def beside(engine: Engine, rows: Sql, columns: "pa.Table") -> Sql:
    """On DuckDB, rows in the order of a stable source with a value of each column, to follow FROM."""
    return sql(
        "(FROM {rows} AS ordered POSITIONAL JOIN {columns})", rows=rows, columns=engine.upload(columns)
    )


def with_added(
    engine: Engine, source: Table, rows: Sql, cells: dict[str, Sql], prefix: str, in_order: bool = False
) -> Sql:
    """The source's columns, and expressions over `rows`, which has a row for each with what was `carried`.

    On DuckDB, rows that are still `in_order` need no place and no sort.
    """
    if not engine.in_process:
        return added_to_whole_rows(source, rows, cells, prefix)
    added = [alias(cell, prefix + column) for column, cell in cells.items()]
    order = sql("" if in_order else "ORDER BY place")
    return engine.step("groups/with_added", table=source.sql, added=added, rows=rows, order=order)


def added_to_whole_rows(source: Table, rows: Sql, cells: dict[str, Sql], prefix: str) -> Sql:
    """The same where `rows` have the `whole_row`. Unlike a positional join, this runs on every thread."""
    columns = [alias(name(f"s{at}"), column) for at, column in enumerate(source.schema)]
    columns += [alias(cell, prefix + column) for column, cell in cells.items()]
    return sql("SELECT {columns} FROM {rows} AS worked", columns=columns, rows=rows)
