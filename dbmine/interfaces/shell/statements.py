"""`dbmine sql`: DuckDB with the `dm_*` functions loaded."""

import os
import sys
from contextlib import suppress
from typing import Any

import click

from dbmine.call import Execution
from dbmine.database import Database
from dbmine.errors import Error
from dbmine.interfaces.shell import output, overwriting
from dbmine.interfaces.shell.commands import CONNECTING, OUTPUT, opened, print_notes


@click.command("sql", params=[*OUTPUT, *CONNECTING], context_settings={"ignore_unknown_options": True})
@click.argument("statements", required=False)
@click.option("--read-only", is_flag=True, help="Open the file without writing to it.")
def sql_command(
    statements: str | None,
    to: str | None,
    raw: bool,
    db: str | None,
    store: str | None,
    execution: Execution,
    trace: bool,
    read_only: bool,
) -> None:
    """Run SQL with the dm_* functions: from the argument, standard input or a prompt.

    --output takes the result of the last statement.
    """
    output.check(to, [db, store], tabular=True)
    unwritable = db is not None and os.path.exists(db) and not os.access(db, os.W_OK)
    with opened(db, store, execution, trace, writes=not (read_only or unwritable)) as database:
        if statements is None and sys.stdin.isatty():
            _prompt(database)
        else:
            script = sys.stdin.read() if statements is None else statements
            output.check(to, [script], tabular=True)
            overwriting.watch(database, [to])
            _run(database, script, to, raw)


def _run(database: Database, script: str, to: str | None, raw: bool = False) -> None:
    from dbmine.engines.duck import faults

    with faults():
        statements = database.connection.extract_statements(script)
        for statement in statements:
            before = database._session.notes
            result = database.connection.sql(statement)
            if to and statement is statements[-1]:
                if result is None:
                    raise Error("the last statement gives no rows, so there is nothing for --output.")
                output.deliver(database, result, to, raw)
            elif result is not None:
                _show(database, result)
            if database._session.notes is not before:
                print_notes(database)


def _show(database: Database, result: Any) -> None:
    """A lone text of several lines, such as an export, is printed as it is."""
    if [str(type) for type in result.types] == ["VARCHAR"]:
        result = result.materialize()  # so that looking at it does not run it twice
        match result.limit(2).fetchall():
            case [(str(text),)] if "\n" in text:
                print(text)
                return
    output.deliver(database, result.materialize() if sys.stdout.isatty() else result, None)


def _prompt(database: Database) -> None:
    with suppress(ImportError):
        import readline  # noqa: F401  (gives input() editing and history)
    print("End each statement with a semicolon. Ctrl-D leaves.")
    script = ""
    while True:
        try:
            script += input("   ...> " if script else "dbmine> ") + "\n"
            if script.rstrip().endswith(";") or not script.strip():
                entered, script = script, ""
                _run(database, entered, None)
        except Error as fault:
            print(fault, file=sys.stderr)
        except KeyboardInterrupt:
            script = ""
            print("\nInterrupted.", file=sys.stderr)
        except EOFError:
            print()
            return
