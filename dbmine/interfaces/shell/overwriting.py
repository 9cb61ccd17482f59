"""Keep a command from writing over a file that it reads, however that file was named."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from dbmine.database import Database
from dbmine.errors import Error

_QUOTED = re.compile(r"""'((?:[^']|'')+)'|"((?:[^"]|"")+)\"""")
_OPENED = "SELECT DISTINCT path FROM duckdb_logs_parsed('FileSystem') WHERE op = 'OPEN'"


def refuse_named(path: str, inputs: Iterable[object]) -> None:
    """Before any work: the inputs' texts may be files, folders or globs, or queries that quote some."""
    if _exists(path):
        texts = [os.fspath(text) for text in inputs if isinstance(text, str | os.PathLike)]
        quoted = [a.replace("''", "'") or b for text in texts for a, b in _QUOTED.findall(text)]
        _refuse(path, (file for text in [*texts, *quoted] for file in _files(os.path.expanduser(text))))


def watch(database: Database, paths: Iterable[str | None]) -> None:
    """Have DuckDB record the files that it opens, for a view or a macro may read one that nothing names."""
    if any(map(_exists, paths)):
        database.connection.execute("CALL enable_logging('FileSystem')")


def refuse_opened(database: Database, path: str) -> None:
    """Just before the file is replaced."""
    if _exists(path):
        _refuse(path, (file for (file,) in database.connection.execute(_OPENED).fetchall()))


def _exists(path: str | None) -> bool:
    return path is not None and os.path.isfile(os.path.expanduser(path))


def _files(text: str) -> Iterator[str]:
    if os.path.isdir(text):
        yield from (str(file) for ending in ("parquet", "pq") for file in Path(text).rglob(f"*.{ending}"))
    elif os.path.exists(text):
        yield text
    elif re.fullmatch(r"[^\n\0]*[*?[][^\n\0]*", text):
        yield from glob.iglob(text, recursive=True, include_hidden=True)


def _refuse(path: str, read: Iterable[str]) -> None:
    if any(os.path.exists(file) and os.path.samefile(file, os.path.expanduser(path)) for file in read):
        raise Error(f"{path} is an input of this command, and would be lost. Write to another file.")
