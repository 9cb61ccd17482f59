"""A file's cells as columns in DuckDB, before they have types."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, balanced, literal, sql, subquery
from dbmine.engines.tables import Rows, Schema

_BATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True)
class Cells:
    sql: Sql
    """Can follow FROM. An empty cell is NULL."""
    schema: Schema
    """The VARCHAR columns are still to be given their types."""
    in_place: bool
    """Whether `sql` reads the file itself, and not a scratch table."""
    notes: tuple[str, ...] = ()
    delimiter: str | None = None
    has_blank_rows: bool = False
    """Whether a row without any value is only a gap in the table."""
    labels: frozenset[str] = frozenset()
    """The columns that the file itself declares to be text, so that their digits are not numbers."""
    unnamed: frozenset[str] = frozenset()
    """The columns without a name in the header, which are dropped if they are empty too."""
    is_large: bool = False
    by_name: Sql | None = None
    """The options with which `read_csv` finds these columns by their names, if it can."""


def uploaded(engine: Engine, schema: Schema, rows: Iterable[Sequence[object]]) -> Sql:
    """Rows that Python has read, in scratch tables, which DuckDB spills to disk when it must."""
    tables = [engine.materialise(Rows(schema, batch).query()) for batch in _batches(rows)]
    return subquery(balanced("UNION ALL", [sql("FROM {table}", table=table) for table in tables]))


def united(parts: Sequence[Cells]) -> Cells:
    """Several files as one table, with every column that any of them has."""
    if len(parts) == 1:
        return parts[0]
    spelt: dict[str, str] = {}
    schema = {spelt.setdefault(c.lower(), c): type for part in parts for c, type in part.schema.items()}
    return replace(
        parts[0],
        sql=subquery(balanced("UNION ALL BY NAME", [sql("FROM {rows}", rows=part.sql) for part in parts])),
        schema=schema,
        in_place=all(part.in_place for part in parts),
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        delimiter=";" if any(part.delimiter == ";" for part in parts) else parts[0].delimiter,
        unnamed=frozenset().union(*(part.unnamed for part in parts)),
        by_name=parts[0].by_name if len({part.by_name for part in parts}) == 1 else None,
    )


def with_constants(cells: Cells, constants: dict[str, str | None]) -> Cells:
    """More columns, each with one value. The file's own columns stand."""
    own = {column.lower() for column in cells.schema}
    added = {column: value for column, value in constants.items() if column.lower() not in own}
    if not added:
        return cells
    columns = [alias(sql("CAST({x} AS VARCHAR)", x=literal(x)), column) for column, x in added.items()]
    rows = sql("(SELECT *, {columns} FROM {rows})", columns=columns, rows=cells.sql)
    return replace(cells, sql=rows, schema=cells.schema | dict.fromkeys(added, "VARCHAR"), by_name=None)


def _batches(rows: Iterable[Sequence[object]]) -> Iterator[list[Sequence[object]]]:
    """At least one, though it may be empty."""
    batch: list[Sequence[object]] = []
    size = 0
    for at, row in enumerate(rows):
        if at % 16 == 0:
            size += 16 * len(repr(row))
            if size > _BATCH_CHARACTERS and batch:
                yield batch
                batch, size = [], 0
        batch.append(row)
    yield batch
