"""A scratch file for rows that far exceed DuckDB's memory, and are read many times.

DuckDB writes a spilled block of a temporary table anew each time that it has read it. A file is written once.
"""

import tempfile
from pathlib import Path

import duckdb

from dbmine.engines.access import FileAccess
from dbmine.errors import Error


def scratch_folder(connection: duckdb.DuckDBPyConnection, n_bytes: int) -> Path | None:
    """A new private folder where DuckDB spills. None if it may not, or if a file would escape its limits."""
    settings = "('temp_directory', 'max_temp_directory_size', 'temp_file_encryption')"
    found = dict(
        connection.sql(f"SELECT name, value FROM duckdb_settings() WHERE name IN {settings}").fetchall()
    )
    if not found["temp_directory"] or found.get("temp_file_encryption") == "true":
        return None
    most, unit, *_ = found["max_temp_directory_size"].split()  # "90% of ...", "8.0 GiB" or "0 bytes"
    if "%" not in most and 2 * n_bytes > float(most) * 1024 ** "bKMGTP".index(unit[0]):
        return None
    folder = Path(found["temp_directory"]).absolute()
    # DuckDB makes the folder when it first spills, and removes it only if it did.
    folder = folder if folder.is_dir() else folder.parent
    if any(wildcard in str(folder) for wildcard in "*?["):
        return None
    try:
        FileAccess(connection).writable(str(folder / "_dm_"))
        return Path(tempfile.mkdtemp(prefix="_dm_", dir=folder))
    except (Error, OSError):
        return None
