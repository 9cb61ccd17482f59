"""Open the DuckDB database that a target of `connect` names."""

import os
import re
import threading

import duckdb

from dbmine.engines.sources import is_data_file
from dbmine.errors import Error
from dbmine.outputs.catalog.homes import STORAGE_VERSION

_OPENING = threading.Lock()


def open_duckdb(place: object, read_only: bool) -> duckdb.DuckDBPyConnection:
    """A new file is made in a format that older clients open too, so that they can score its models."""
    if not isinstance(place, str | os.PathLike | None):
        raise Error(f"a {type(place).__name__} is not a file, a connection, a URL or a SparkSession.")
    file = os.fspath(place or ":memory:")
    if is_data_file(file):  # DuckDB would open it, and store nothing
        raise Error(f"{file} is a data file, not a database. Give it as a function's source.")
    is_path = not re.match(r":|\w{2,}:", file)
    with _OPENING:
        if is_path and not read_only and not os.path.exists(os.path.expanduser(file)):
            # Apart from the connection that is kept: DuckDB lets only equal settings share an open file.
            duckdb.connect(file, config={"storage_compatibility_version": STORAGE_VERSION}).close()
        return duckdb.connect(file, read_only=read_only)
