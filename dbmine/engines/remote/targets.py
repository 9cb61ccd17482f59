"""Recognise a target that is not DuckDB. An engine's libraries are imported only when it is asked for."""

import re
from importlib.util import find_spec
from typing import Any

from dbmine.engines.base import Engine
from dbmine.errors import Error

# The second form is SQLAlchemy's. Taken for a file's name, it would be quoted in an error, password and all.
_POSTGRES = re.compile(r"\s*postgres(ql)?(\+\w+)?://", re.I)
# libpq's other form, "host=... dbname=...". A folder of a partitioned data set may be named so too.
_KEYWORDS = re.compile(r"(^|\s)(host|hostaddr|port|dbname|user|password|passfile|service|ssl\w+)\s*=")
_DUCKDB_FILE = re.compile(r"\S+/\S+\.(duckdb|ddb|db)|\w{2,}:.*", re.S)


def is_postgres(target: object) -> bool:
    if not isinstance(target, str):
        return False
    return bool(_POSTGRES.match(target) or (_KEYWORDS.search(target) and not _DUCKDB_FILE.fullmatch(target)))


def remote_engine(target: Any) -> Engine | None:
    if is_postgres(target):
        if not find_spec("psycopg"):
            raise Error("connect: PostgreSQL needs psycopg. Install it with: pip install 'dbmine[postgres]'")
        from dbmine.engines.remote.postgres import PostgresEngine

        return PostgresEngine(
            _POSTGRES.sub("postgresql://", target, 1) if _POSTGRES.match(target) else target
        )
    if any(
        base.__module__.startswith("pyspark.") and base.__name__ == "SparkSession"
        for base in type(target).__mro__
    ):
        from dbmine.engines.remote.spark import SparkEngine

        return SparkEngine(target)
    return None
