"""The `dbmine` process: the shell, with the savings that only a program of our own may make."""

import atexit
import os
import sys
from contextlib import suppress
from typing import NoReturn


class _WithoutExtras:
    """No command needs these, yet pyarrow, numba and numpy take the time to import any that exist."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("pandas", "yaml", "charset_normalizer"):
            raise ModuleNotFoundError(f"the dbmine command does not load {name}", name=name)


def run() -> None:
    sys.meta_path.insert(0, _WithoutExtras())  # type: ignore[arg-type]
    from dbmine.interfaces.shell import main

    try:
        main()
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
        _leave(stop.code)
    _leave(0)


def _leave(status: int) -> NoReturn:
    """The database is closed. Python would go on to free every module, and wait for a halted compilation."""
    atexit._run_exitfuncs()
    for stream in filter(None, [sys.stdout, sys.stderr]):
        with suppress(OSError):  # `main` has flushed any result, and reported a failure
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    run()
