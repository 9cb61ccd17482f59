"""Every difference between the dialects that a model is written in, as one table."""

from dbmine.models.plans.dialects.databases import CLICKHOUSE, DUCKDB, MYSQL, POSTGRES, SPARK, SQLITE
from dbmine.models.plans.dialects.warehouses import (
    BIGQUERY,
    DATABRICKS,
    ORACLE,
    REDSHIFT,
    SNOWFLAKE,
    TRINO,
    TSQL,
)
from dbmine.models.plans.syntax import Dialect, Moment, Search

__all__ = ["DIALECTS", "DUCKDB", "POSTGRES", "Dialect", "Moment", "Search"]

DIALECTS = {
    dialect.name: dialect
    for dialect in (
        *(DUCKDB, POSTGRES, SQLITE, MYSQL, SPARK, CLICKHOUSE),
        *(DATABRICKS, SNOWFLAKE, BIGQUERY, REDSHIFT, TRINO, TSQL, ORACLE),
    )
}
