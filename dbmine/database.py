"""The Python interface. A line in either class also makes a `dm_*` function and a shell command."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self, get_args

from dbmine.algorithms import (
    bayes,
    clusters,
    dependencies,
    deviations,
    ensembles,
    forecasts,
    imports,
    learners,
    monitoring,
    rules,
    selection,
    sequences,
    transforms,
    trees,
    workflow,
)
from dbmine.algorithms.transforms import discretize
from dbmine.algorithms.workflow import cross_validation
from dbmine.call import Call, Execution
from dbmine.declare import Function
from dbmine.errors import Error, quoted
from dbmine.interfaces.python import FUNCTIONS, as_relation, method, model_method
from dbmine.models import methods
from dbmine.outputs import catalog, export, report
from dbmine.progress import shown

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection
    from duckdb import DuckDBPyRelation as Relation

    from dbmine.engines.base import Engine, Tracer
    from dbmine.models.fitted import Fitted
else:
    Relation = object  # so that the shell's help need not import DuckDB


class Model:
    """A trained model. `print` it for a report in text."""

    def __init__(self, database: Database, fitted: Fitted, name: str | None) -> None:
        self.database = database
        self.fitted = fitted
        self.name = name

    predict = model_method(methods.predict, Relation)
    explain = model_method(methods.explain, Relation)
    evaluate = model_method(methods.evaluate, Relation)
    importance = model_method(methods.importance, Relation)
    effects = model_method(methods.effects, Relation)
    monitor = model_method(monitoring.monitor, Relation)
    details = model_method(methods.details, Relation)
    query = model_method(bayes.query, Relation)
    export = model_method(export.export, str)
    report = model_method(report.report, str)
    save = model_method(catalog.save, str)

    @property
    def info(self) -> dict[str, Any]:
        """The algorithm, its parameters, the rows used and skipped, the notes, and the kind's own figures."""
        return self.fitted.info

    def __repr__(self) -> str:
        """The printout, less any character that would make `print` fail on this standard output."""
        text, encoding = str(self.fitted), getattr(sys.stdout, "encoding", None) or "utf-8"
        if "└─├│".encode(encoding, "ignore").decode(encoding) != "└─├│":
            text = text.translate(str.maketrans("└─├│", "`-||"))
        return text.encode(encoding, "backslashreplace").decode(encoding)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the JSON document, which later releases open. It arrives on a new database in memory."""
        from dbmine.models.storage import dumps

        return _unpickled, (dumps(self.fitted),)

    def __deepcopy__(self, _: object = None) -> Model:
        """A model never changes, so a copy shares it, and its database."""
        return Model(self.database, self.fitted, self.name)

    __copy__ = __deepcopy__

    def _repr_html_(self) -> str:
        """The report, in a frame that keeps its style apart from the notebook's."""
        from dbmine.outputs.report.markup import tag
        from dbmine.outputs.report.model_page import model_page

        database = self.database
        with database._turn(), database._local.scope():
            page = model_page(Call(database._session, database._local, "report"), self.fitted, None)
        return tag(
            "iframe", srcdoc=page, sandbox="allow-scripts", style="width:100%;height:640px;border:0"
        ).text

    def _call(self, function: Function[..., Any], given: dict[str, Any]) -> Any:
        return self.database._call(function, {**given, "model": self.fitted})


class Database:
    """A connection with dbmine's functions. Make one with `connect`."""

    def __init__(
        self,
        connection: DuckDBPyConnection,
        owned: bool,
        remote: Engine | None,
        trace: Tracer | None,
        execution: Execution,
    ) -> None:
        from dbmine.engines.access import FileAccess
        from dbmine.interfaces.bridge import install
        from dbmine.interfaces.turns import Turns

        self.connection = connection
        self._owned = owned
        self._bridge = bridge = install(connection, FUNCTIONS)
        bridge.remote, bridge.tracer = remote, trace
        self._session = bridge.session
        self._session.execution = execution
        self._local = bridge.engine(connection)
        self._local.leases = bridge.leases
        self._engine = remote or self._local
        self._engine.tracer = trace
        self._turns = Turns(connection, bridge.lock)
        if remote:
            remote.files = FileAccess(self._session.cursors.cursor())

    # Trainers
    auto = method(selection.auto, Model)
    tune = method(selection.tune, Model)
    cart = method(trees.cart, Model)
    id3 = method(trees.id3, Model)
    c45 = method(trees.c45, Model)
    chaid = method(trees.chaid, Model)
    one_r = method(trees.one_r, Model)
    kmeans = method(clusters.kmeans, Model)
    kmodes = method(clusters.kmodes, Model)
    kprototypes = method(clusters.kprototypes, Model)
    linear = method(learners.linear, Model)
    naive_bayes = method(bayes.naive_bayes, Model)
    mlp = method(learners.mlp, Model)
    discretize = method(discretize.discretize, Model)
    impute = method(transforms.impute, Model)
    pca = method(transforms.pca, Model)
    bayes_net = method(bayes.bayes_net, Model)
    knn = method(learners.knn, Model)
    gradient_boosting = method(ensembles.gradient_boosting, Model)
    random_forest = method(ensembles.random_forest, Model)
    import_model = method(imports.import_model, Model)

    # Functions that return a table
    cross_validate = method(cross_validation.cross_validate, Relation)
    score = method(methods.score, Relation)
    itemsets = method(rules.itemsets, Relation)
    association_rules = method(rules.association_rules, Relation)
    recommend = method(rules.recommend, Relation)
    sequence_rules = method(sequences.sequence_rules, Relation)
    sequences = method(sequences.sequences, Relation)
    summarize = method(workflow.summarize, Relation)
    split = method(workflow.split, Relation)
    forecast = method(forecasts.forecast, Relation)
    outliers = method(deviations.outliers, Relation)
    change_points = method(deviations.change_points, Relation)
    drift = method(deviations.drift, Relation)
    explain_change = method(deviations.explain_change, Relation)
    dependencies = method(dependencies.dependencies, Relation)

    # The catalog
    models = method(catalog.models, Relation)
    notes = method(catalog.notes, Relation)
    drop_model = method(catalog.drop_model, str)
    load_model = method(catalog.load_model, Model)

    def model(self, name: str) -> Model:
        """Open a stored model."""
        with self._turn():
            return Model(
                self, self._session.catalog.get(os.fspath(name), self._engine.files), os.fspath(name)
            )

    def sql(self, query: str, params: object = None) -> Relation:
        """Run SQL with the `dm_*` functions. As in DuckDB, it can name the caller's data frames."""
        from dbmine.engines.interrupts import relayed
        from dbmine.interfaces.keywords import with_quoted_options
        from dbmine.interfaces.turns import lazy_function

        query = with_quoted_options(query) if isinstance(query, str) else query
        # DuckDB looks for frames among the variables of whoever calls it, so call it among the caller's.
        caller = sys._getframe(1)
        scope = {**caller.f_locals, "_dm": (self.connection, query, params)}
        turns = self._turns.doing(lazy_function(query))
        with self._turn(), shown(turns.function):
            run = partial(eval, "_dm[0].sql(_dm[1], params=_dm[2])", caller.f_globals, scope)
            relation: Relation = relayed(self.connection.interrupt, run)
        turns.taken_by(relation)
        return relation

    def close(self) -> None:
        """Close what `connect` opened. A connection that was given to it stays open."""
        with self._turn():
            self._engine.close()
            if self._owned:
                self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _keep_models_in(self, store: str, read_only: bool) -> None:
        from dbmine.engines.duck import DuckDBEngine
        from dbmine.outputs.catalog.homes import chosen_home

        try:
            with self._session.cursors.cursor() as cursor:
                self._session.database = chosen_home(DuckDBEngine(cursor), store, read_only)
        except Error as fault:
            self.close()
            raise Error(f"connect: cannot keep the models in {store}: {fault}") from fault.__cause__

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Wait for the connection, and free the scratch of results that have been dropped."""
        from dbmine.engines.duck import faults

        with self._turns.lock, faults():
            self._local.leases.sweep(self.connection)
            yield

    def _call(self, function: Function[..., Any], given: dict[str, Any]) -> Any:
        from dbmine.engines.interrupts import relayed

        with self._turn():
            return relayed(self.connection.interrupt, partial(self._run, function, given))

    def _run(self, function: Function[..., Any], given: dict[str, Any]) -> Any:
        from dbmine.engines.duck import faults

        with self._session.calling(function, self._engine) as call, faults():
            arguments = self._session.arguments(call, function, given)
            result = self._session.run(call, function, arguments)
            self._session.store(function, arguments, result)
            if function.kind == "trainer":
                return Model(self, result, arguments.get("name"))
            if isinstance(result, str):
                return result
            turns = self._turns.doing(function.name if function.kind == "view" else None)
            return turns.taken_by(as_relation(function, arguments, result, self._engine, self._local))


def connect(
    target: Any = None,
    *,
    read_only: bool = False,
    store: str | os.PathLike[str] | None = None,
    execution: Execution = "auto",
    trace: Tracer | bool | None = None,
) -> Database:
    """Open a database: in memory, a DuckDB file or connection, a PostgreSQL address or a SparkSession.

    read_only: open the DuckDB file without writing to it.
    store: the DuckDB file for the models. By default they are in a DuckDB target, or else in memory.
    execution: where the counting happens: "sql" in the engine, "memory" in dbmine, or "auto" by the job.
    trace: True prints each statement that runs, with its time, to standard error. A function receives both.
    """
    import duckdb

    from dbmine.engines.duck import faults
    from dbmine.engines.remote.targets import remote_engine
    from dbmine.interfaces.opening import open_duckdb

    if execution not in get_args(Execution):
        raise Error(f"connect: execution must be one of {quoted(get_args(Execution))}, not {execution!r}.")
    tracer = _print_statement if trace is True else trace or None
    remote = remote_engine(target)
    place: Any = store if remote else target
    try:
        with faults():
            owned = not isinstance(place, duckdb.DuckDBPyConnection)
            database = Database(
                open_duckdb(place, read_only) if owned else place, owned, remote, tracer, execution
            )
            if place is not None:  # or nothing but its own cursors can reach it
                database._bridge.share()
    except Error as fault:
        if remote:
            remote.close()
        raise type(fault)(f"connect: {fault}") from fault.__cause__
    if store is not None and not remote:
        database._keep_models_in(os.fspath(store), read_only)
    return database


def _unpickled(document: str) -> Model:
    from dbmine.models.storage import loads

    return Model(connect(), loads(document, "the pickled model"), None)


def _print_statement(statement: str, seconds: float) -> None:
    print(f"{statement};  -- {seconds * 1000:,.1f} ms", file=sys.stderr)
