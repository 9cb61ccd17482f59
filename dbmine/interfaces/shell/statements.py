"""`dbmine sql`: DuckDB with the `dm_*` functions loaded."""

import os
import sys
from functools import partial
from typing import Any

import click

from dbmine.call import Execution
from dbmine.database import Database
from dbmine.errors import Error
from dbmine.interfaces.shell import output, overwriting
from dbmine.interfaces.shell.commands import CONNECTING, OUTPUT, opened, print_notes
from dbmine.progress import shown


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
            from dbmine.interfaces.shell.prompt import converse

            converse(database, lambda script: _run(database, script, None))
        else:
            script = sys.stdin.read() if statements is None else statements
            output.check(to, [script], tabular=True)
            overwriting.watch(database, [to])
            _run(database, script, to, raw)


def _run(database: Database, script: str, to: str | None, raw: bool = False) -> None:
    from duckdb import StatementType

    from dbmine.engines.duck import faults
    from dbmine.engines.interrupts import relayed
    from dbmine.interfaces.keywords import with_quoted_options
    from dbmine.interfaces.turns import lazy_function

    with faults():
        statements = database.connection.extract_statements(with_quoted_options(script))
        for statement in statements:
            before, function = database._session.notes, lazy_function(statement.query)
            with shown(function):
                result: Any = relayed(
                    database.connection.interrupt, partial(database.connection.sql, statement)
                )
            is_query = statement.type == StatementType.SELECT
            if result is not None and not is_query and result.columns in (["Count"], ["Success"]):
                result = None  # DuckDB's own client shows neither
            if to and statement is statements[-1]:
                if result is None:
                    raise Error("the last statement gives no rows, so there is nothing for --output.")
                output.deliver(database, result, to, raw, function)
            elif result is not None:
                _show(database, result, "dm_" in script.lower(), function)
            if database._session.notes is not before:
                print_notes(database)


def _show(database: Database, result: Any, calls_us: bool, function: str | None) -> None:
    """A lone text of several lines, such as an export or a plan, is printed as it is."""
    from dbmine.engines.duck import DuckDBEngine
    from dbmine.engines.fragments import sql

    if sys.stdout.isatty() and result.columns == ["explain_key", "explain_value"]:
        print(*(plan for _, plan in result.fetchall()), sep="\n")
        return
    engine, is_text = DuckDBEngine(database.connection), [str(type) for type in result.types] == ["VARCHAR"]
    with engine.scope():
        if is_text or (calls_us and sys.stdout.isatty()):  # so that looking at it does not run it twice
            with shown(function):
                rows = engine.materialise(engine.query_of(result))
            result = engine.relation(sql("FROM {rows}", rows=rows))
        match result.limit(2).fetchall() if is_text else None:
            case [(str(text),)] if "\n" in text:
                print(text)
            case _:
                output.deliver(database, result, None, False, function)
