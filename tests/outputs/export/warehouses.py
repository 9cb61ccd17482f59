"""Real engines to run exports on. Rows get there through each driver, and text columns ignore case."""

import datetime as dt
import math
import os
import sqlite3
from decimal import Decimal
from importlib.util import find_spec
from itertools import count

import duckdb
import pyarrow.parquet as pq

from dbmine.columns.types import family
from tests.engines.servers import missing, scratch_folder

_numbers = count()


class Warehouse:
    """`rows` runs a query and gives its column names and rows. A subclass lists the types that it renames."""

    quote = '"'
    types = {}
    mark = "%s"
    holds_nan = True

    def put(self, relation):
        """Copy a DuckDB relation into a new table, and give its name."""
        table = f"t{next(_numbers)}"
        self.load(table, relation)
        return table

    def load(self, table, relation):
        self.run(f"CREATE TABLE {table} ({self.columns(relation)})")
        marks = ", ".join([self.mark] * len(relation.columns))
        rows = [[self.cell(value) for value in row] for row in relation.fetchall()]
        self.connection.cursor().executemany(f"INSERT INTO {table} VALUES ({marks})", rows)

    def columns(self, relation):
        return ", ".join(
            f"{self.name(column)} {self.types.get(type) or self.types.get(family(type), type)}"
            for column, type in zip(relation.columns, map(str, relation.types), strict=True)
        )

    def name(self, column):
        return self.quote + column.replace(self.quote, self.quote * 2) + self.quote

    def cell(self, value):
        return None if value != value and not self.holds_nan else value

    def run(self, statement):
        cursor = self.connection.cursor()
        cursor.execute(statement)
        return cursor

    def run_script(self, script):
        for statement in script.split(";\n\n"):
            self.run(statement)

    def rows(self, query):
        cursor = self.run(query)
        return [column[0] for column in cursor.description], list(cursor.fetchall())

    def close(self):
        self.connection.close()


class DuckDB(Warehouse):
    dialect = "duckdb"
    types = {"VARCHAR": "VARCHAR COLLATE NOCASE"}

    def __init__(self, request):
        self.connection = duckdb.connect()

    def load(self, table, relation):
        self.run(f"CREATE TABLE {table} ({self.columns(relation)})")
        self.connection.from_arrow(relation.to_arrow_table()).insert_into(table)


class SQLite(Warehouse):
    dialect = "sqlite"
    types = {"text": "TEXT COLLATE NOCASE", "decimal": "REAL"}
    mark = "?"

    def __init__(self, request):
        self.connection = sqlite3.connect(":memory:")
        if not self.rows("SELECT sqlite_compileoption_used('ENABLE_MATH_FUNCTIONS')")[1][0][0]:
            missing("SQLite was built without its mathematical functions")

    def cell(self, value):
        if isinstance(value, dt.date | dt.time):
            return value.isoformat()
        return float(value) if isinstance(value, Decimal) else value


class Postgres(Warehouse):
    dialect = "postgres"
    types = {"text": "TEXT COLLATE pg_temp.loose", "DOUBLE": "float8", "FLOAT": "real"}

    def __init__(self, request):
        url = request.getfixturevalue("postgres_url")
        import psycopg

        self.connection = psycopg.connect(url, autocommit=True)
        self.run("SET search_path = pg_temp; SET TIME ZONE 'Asia/Tokyo'")
        self.run("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")


class MariaDB(Warehouse):
    dialect = "mysql"
    quote = "`"
    types = {
        "text": "TEXT",
        "timestamp": "DATETIME(6)",
        "TIMESTAMP WITH TIME ZONE": "TIMESTAMP(6) NULL",
        "TIME": "TIME(6)",
    }
    holds_nan = False
    storage = "Aria"

    def __init__(self, request):
        address = request.getfixturevalue(type(self).__name__.lower())
        import pymysql

        self.connection = pymysql.connect(**address, autocommit=True)
        self.run(f"SET default_storage_engine = {self.storage}")

    def cell(self, value):
        return value.astimezone(dt.UTC) if getattr(value, "tzinfo", None) else super().cell(value)


class MySQL(MariaDB):
    storage = "MyISAM"


class Spark(Warehouse):
    dialect = "spark"
    quote = "`"

    def __init__(self, request):
        self.session = request.getfixturevalue("spark").newSession()

    def load(self, table, relation):
        frame = self.session.createDataFrame(relation.to_arrow_table()).coalesce(1).localCheckpoint()
        loose = {"string": " COLLATE UTF8_LCASE"}
        cells = [
            f"{self.name(name)}{loose.get(type, '')} AS {self.name(name)}" for name, type in frame.dtypes
        ]
        frame.selectExpr(*cells).createOrReplaceTempView(table)

    def run(self, statement):
        # A stored view may not read a temporary one.
        return self.session.sql(statement.replace("CREATE OR REPLACE VIEW", "CREATE TEMPORARY VIEW"))

    def rows(self, query):
        table = self.run(query).toArrow()
        return table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True))

    def close(self):
        pass


class ClickHouse(Warehouse):
    dialect = "clickhouse"

    def __init__(self, request):
        if not find_spec("chdb"):
            missing("chdb is not installed")
        from chdb.session import Session

        self.folder, self.connection = scratch_folder(), Session()
        for setting in ("max_query_size", "max_ast_elements", "max_expanded_ast_elements"):
            self.run(f"SET {setting} = 100000000")

    def load(self, table, relation):
        pq.write_table(relation.to_arrow_table(), path := os.fspath(self.folder / f"{table}.parquet"))
        self.run(f"CREATE TABLE {table} ENGINE = Memory AS SELECT * FROM file('{path}')")

    def run(self, statement):
        return self.connection.query(statement)

    def rows(self, query):
        import pyarrow as pa

        result = self.connection.query(query, "Arrow").bytes()
        if not result:
            return [], []
        table = pa.ipc.open_file(result).read_all()
        return table.column_names, list(zip(*(column.to_pylist() for column in table.columns), strict=True))


WAREHOUSES = {
    kind.__name__.lower(): kind for kind in (DuckDB, SQLite, Postgres, MariaDB, MySQL, ClickHouse, Spark)
}


def same(found, expected):
    """Equal, but for the types in which an engine hands a value over, and for a billionth of a float."""
    if found is None or expected is None or expected != expected:
        return (found is None or found != found) and (expected is None or expected != expected)
    if isinstance(expected, float | Decimal):
        return math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-9)
    if isinstance(expected, dt.date) and isinstance(found, str):
        return type(expected).fromisoformat(found) == expected
    return found == expected and isinstance(found, str) == isinstance(expected, str)


def assert_same_rows(found, expected, compared=None):
    """`found` is from `rows`, and `expected` a DuckDB relation. Both start with a unique column."""
    names, rows = found
    assert names == expected.columns
    wanted = sorted(expected.fetchall(), key=lambda row: row[0])
    assert len(rows) == len(wanted)
    positions = [names.index(name) for name in compared or names]
    differing = [
        (row[0], names[at], row[at], right[at])
        for row, right in zip(sorted(rows, key=lambda row: row[0]), wanted, strict=True)
        for at in positions
        if not same(row[at], right[at])
    ]
    assert not differing, differing[:5]


def assert_parity(warehouse, model, relation, table=None):
    """The exported query gives `predict`'s columns, and its answers in every row."""
    text = model.export(warehouse.dialect, table or warehouse.put(relation), probabilities=True)
    expected = model.predict(relation, probabilities=True)
    assert_same_rows(warehouse.rows(text), expected, model.fitted.outputs(True))


def assert_check_passes(warehouse, model):
    assert warehouse.rows(model.export(warehouse.dialect, form="check", probabilities=True))[1] == []
