"""Which of a connection's databases holds its models. Only one of DuckDB's own can: they include macros."""

import os

from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import literal, sql

STORAGE_VERSION = "v1.5.0"
"""Of the files that dbmine makes: the oldest DuckDB that opens them."""


def default_home(engine: DuckDBEngine) -> str:
    """The current database, unless it is DuckLake, SQLite or the like, and then the first that can be."""
    homes = engine.fetch(engine.step("catalog/homes"))
    home: str = (homes or engine.fetch(sql("SELECT current_database()")))[0][0]
    return home


def chosen_home(engine: DuckDBEngine, store: str, read_only: bool) -> str:
    """An attached database by its name or its file, or else a file, which is attached now."""
    file = os.path.realpath(os.path.expanduser(store))
    for home, path in engine.fetch(engine.step("catalog/homes")):
        if home.lower() == store.lower() or (path and os.path.realpath(path) == file):
            return str(home)
    made = sql("") if os.path.exists(file) else sql(", STORAGE_VERSION {v}", v=literal(STORAGE_VERSION))
    options = sql(", READ_ONLY") if read_only else sql(", READ_WRITE{made}", made=made)
    engine.run(sql("ATTACH {file} (TYPE duckdb{options})", file=literal(file), options=options))
    return chosen_home(engine, store, read_only)
