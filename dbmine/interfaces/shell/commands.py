"""Make a shell command from a declaration."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from dbmine.call import Execution
from dbmine.database import Database, Model, connect
from dbmine.declare import READ, READ_OPTIONS, REQUIRED, Function, Parameter
from dbmine.errors import Error
from dbmine.files import write_text
from dbmine.interfaces.arguments import alternatives, checked, described, from_text
from dbmine.interfaces.python import FUNCTIONS
from dbmine.interfaces.session import parameters_of
from dbmine.interfaces.shell import output, overwriting

_READ = {"source", "model"}
CONNECTING = [
    click.Option(
        ["--db"], metavar="FILE", help="A DuckDB file, or a postgresql:// URL. By default, in memory."
    ),
    click.Option(
        ["--store"], metavar="FILE", help="The DuckDB file that holds the models, if --db does not."
    ),
    click.Option(
        ["--execution"],
        type=click.Choice(get_args(Execution)),
        default="auto",
        help="Count in the engine (sql), in dbmine (memory), or as suits the job (auto).",
    ),
    click.Option(["--trace"], is_flag=True, help="Print each statement that runs to standard error."),
]
_RAW = click.Option(["--raw"], is_flag=True, help="In a CSV file, leave text such as =1+1 as it is.")
OUTPUT = [
    click.Option(
        ["--output", "-o", "to"],
        metavar="FILE",
        help="Write the result here: .csv, .xlsx, .parquet or .json.",
    ),
    _RAW,
]
_FOR_TRAINERS = [
    click.Option(["--report", "page"], metavar="FILE", help="Draw the model as an HTML page."),
    click.Option(
        ["--export"], metavar="DIALECT", help="Print the model as SQL, and its printout to standard error."
    ),
    click.Option(
        ["--output", "-o", "to"],
        metavar="FILE",
        help="Save the model (.json), or its predictions (.csv, .xlsx, .parquet).",
    ),
    _RAW,
]


def command_for(function: Function[..., Any]) -> click.Command:
    parameters = parameters_of(function, FUNCTIONS)
    required = [p for p in parameters.values() if p.positional and p.default is REQUIRED]
    optional = [p for p in parameters.values() if p not in required]
    reading = READ_OPTIONS if "read" in parameters else {}
    by_position = [p.name for p in optional if p.positional and alternatives(p.type) != [bool]]

    def run(
        db: str | None,
        store: str | None,
        execution: Execution,
        trace: bool,
        rest: tuple[str, ...],
        **typed: Any,
    ) -> None:
        if len(rest) > len(by_position):
            raise click.UsageError(
                f'"{rest[len(by_position)]}" is one argument too many. Join a list with commas.'
            )
        typed.update((name, (text,)) for name, text in zip(by_position, rest, strict=False))
        given = {name: _value(parameter, typed.pop(name)) for name, parameter in parameters.items()}
        if flags := {name: x for name, p in reading.items() if (x := _value(p, typed.pop(name))) is not None}:
            given["read"] = flags | (checked({"read": READ}, {"read": given["read"]})["read"] or {})
        inputs = [db, store, *(given[n] for n, p in parameters.items() if {n, p.option.opens} & _READ)]
        written = [given[p.name] for p in parameters.values() if p.option.opens == "path"]
        if function.kind == "trainer":  # it loads its path
            inputs, written = [*inputs, *written], []
        output.check(typed.get("to"), inputs, tabular=function.kind != "text")
        for path in (typed.get("page"), *written):
            output.check(path, inputs, tabular=False)
        writes = function.name == "drop_model" or (function.kind == "trainer" and given["name"] is not None)
        with opened(db, store, execution, trace, writes) as database:
            overwriting.watch(database, [typed.get("to"), typed.get("page")])
            database._session.prints = output.is_text(typed.get("to"))
            _run(
                database,
                function,
                {name: value for name, value in given.items() if value is not None},
                **typed,
            )
        if writes and not _models_file(db, store):
            print(
                "Note: no file holds the model, so it is gone now. Give --db FILE to keep it.",
                file=sys.stderr,
            )

    extras = _FOR_TRAINERS if function.kind == "trainer" else [] if function.kind == "action" else OUTPUT
    rest = click.Argument(["rest"], nargs=-1, metavar=" ".join(f"[{name.upper()}]" for name in by_position))
    arguments = [click.Argument([p.name]) for p in required]
    return click.Command(
        function.name.replace("_", "-"),
        callback=run,
        params=[
            *arguments,
            rest,
            *map(_option, optional),
            *extras,
            *map(_option, reading.values()),
            *CONNECTING,
        ],
        help="\n\n".join([function.doc, *(f"{p.name.upper()}: {p.option.help}" for p in required)]),
    )


def opened(db: str | None, store: str | None, execution: Execution, trace: bool, writes: bool) -> Database:
    """Unless a command writes, its file must exist, and others may read it meanwhile."""
    file = _models_file(db, store)
    read_only = not writes and file not in (None, ":memory:")
    if read_only and not os.path.exists(os.path.expanduser(file or "")):
        raise Error(f"there is no database file {file}.")
    return connect(db, store=store, read_only=read_only, execution=execution, trace=trace)


def _models_file(db: str | None, store: str | None) -> str | None:
    from dbmine.engines.remote.targets import is_postgres

    return store if store or is_postgres(db) else db


def print_notes(database: Database) -> None:
    for (note,) in database.notes().fetchall():
        print(f"Note: {note}", file=sys.stderr)


def _run(
    database: Database,
    function: Function[..., Any],
    given: dict[str, Any],
    to: str | None = None,
    export: str | None = None,
    page: str | None = None,
    raw: bool = False,
) -> None:
    if export is not None:
        checked(
            {"dialect": FUNCTIONS["export"].parameters["dialect"]}, {"dialect": export}
        )  # before the work
    result = database._call(function, given)
    for path in filter(None, [to, page]):
        overwriting.refuse_opened(database, path)
    if isinstance(result, Model):
        _deliver_model(result, given, to, export, raw)
        if page is not None:
            result._call(FUNCTIONS["report"], {"path": page, **_source_of(given)})
    elif isinstance(result, str):
        write: Callable[[str], object] = (lambda text: write_text(to, text + "\n")) if to else print
        write(result)
    else:
        output.deliver(database, result, to, raw, function.name)
    if (
        function.name != "notes"
        and export is None
        and not (isinstance(result, Model) and sys.stdout.isatty())
    ):
        print_notes(database)


def _source_of(given: dict[str, Any]) -> dict[str, Any]:
    """A trainer's source, to be read again in the same way."""
    read = given.get("read") or {}
    shared = {option: value for option, value in read.items() if option in READ_OPTIONS}
    return {"source": given.get("source"), "read": shared | read.get("source", {})}


def _deliver_model(model: Model, given: dict[str, Any], to: str | None, export: Any, raw: bool) -> None:
    print(model, file=sys.stdout if export is None else sys.stderr, flush=True)
    if export is not None:
        print(model.export(export, source=_table_name(given.get("source"))))
    if to and Path(to).suffix.lower() == ".json":
        model.save(to)
    elif to:
        output.deliver(model.database, model.predict(**_source_of(given)), to, raw, "predict")


def _table_name(source: str | None) -> str | None:
    """What an export reads: the table trained on, or one named like the file."""
    from dbmine.engines.sources import parse

    reference = parse(source) if source else None
    if reference is None or reference.kind == "query":
        return None
    stem = Path(reference.text).name.split(".")[0]
    return reference.text if reference.kind == "table" else stem if stem and "*" not in stem else None


def _option(parameter: Parameter) -> click.Option:
    flag = parameter.name.replace("_", "-")
    default = parameter.default
    help = parameter.option.help + ("" if default in (None, REQUIRED, "") else f" [default: {default}]")
    if alternatives(parameter.type) == [bool]:
        return click.Option([f"--{flag}/--no-{flag}", parameter.name], default=None, help=help)
    takes = described(parameter).replace('"', "").replace(" or ", "|")
    metavar = (
        "JSON" if "mapping" in takes else "A,B" if "list" in takes else takes if " " not in takes else "VALUE"
    )
    return click.Option(
        [f"--{flag}", parameter.name], multiple=True, required=default is REQUIRED, metavar=metavar, help=help
    )


def _value(parameter: Parameter, typed: Any) -> Any:
    """An argument's text, a flag, or the texts of an option: lists add up, and otherwise the last counts."""
    if not isinstance(typed, tuple):
        return typed
    values = [from_text(parameter, text) for text in typed]
    if values and all(isinstance(value, list) for value in values):
        return [item for value in values for item in value]
    return values[-1] if values else None
