"""Every function that reads rows or a model, with its default options, as each interface calls it."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import dbmine
from benchmarks.survey.shapes import FOREIGN, FRAME
from dbmine.interfaces.python import FUNCTIONS

SOURCE, _FOLDER = "<source>", "<folder>"
_CLASS, _WORDS = {"target": "y"}, ["t0", "t1", "t2"]
_BASKETS = {"features": [*_WORDS, "y"], "min_support": 0.001}
_EVENTS = {"sequence": ["t1", "t2"], "time": "day", "item": "t0", "max_size": 3}
_PREDICTIONS = f"SELECT x0 > x1 AS actual, 0.5 + atan(x0 - x2) / pi() AS p FROM '{SOURCE}'"


@dataclass(frozen=True)
class Job:
    function: str
    options: dict = field(default_factory=dict)
    arguments: tuple[str, ...] = (SOURCE,)

    @property
    def kind(self):
        return FUNCTIONS[self.function].kind

    @property
    def trains(self):
        return self.kind == "trainer"

    @property
    def reads_rows(self):
        return any(SOURCE in argument for argument in self.arguments)

    def given(self, source, folder):
        """`folder` is a function, since few jobs name a file."""

        def filled(argument):
            argument = argument.replace(SOURCE, source if isinstance(source, str) else FRAME)
            return argument.replace(_FOLDER, str(folder())) if _FOLDER in argument else argument

        return [source if argument == SOURCE else filled(argument) for argument in self.arguments]

    def call(self, db, source, **more):
        given = self.given(source, lambda: _folder_of(db))
        owner = db.model(given.pop(0)) if hasattr(dbmine.Model, self.function) else db
        return getattr(owner, self.function)(*given, **self.options, **more)

    def run(self, db, source):
        """Like `call`, but the rows of a lazy result are made too."""
        result = self.call(db, source)
        return (
            result.aggregate(
                "count(DISTINCT prediction), max(COLUMNS('probability|contribution_'))"
            ).fetchall()
            if self.function in ("predict", "explain")
            else result
        )

    @property
    def keeping(self):
        return {"name": "m", "replace": True} if self.trains else {}

    def in_python(self, db, source, output):
        """Like the other two interfaces, this stores a model, and writes a table to a file."""
        result = self.call(db, source, **self.keeping)
        return result.to_parquet(output) if self.kind in ("table", "view") else None

    def in_sql(self, db, source, output):
        self.query(db, source).to_parquet(output)

    def query(self, db, source):
        given = ["'" + text.replace("'", "''") + "'" for text in self.given(source, lambda: _folder_of(db))]
        named = [f"{key} := {value!r}" for key, value in {**self.options, **self.keeping}.items()]
        return db.sql(f"FROM dm_{self.function}({', '.join([*given, *named])})")

    def command(self, file, source, output):
        texts = {key: ",".join(x) if isinstance(x, list) else str(x) for key, x in self.options.items()}
        flags = [part for key, text in texts.items() for part in (f"--{key}", text)]
        keep = {"trainer": ["--name", "m", "--replace"], "action": []}.get(self.kind, ["--output", output])
        given = self.given(source, lambda: Path(file).parent)
        return [sys.executable, "-m", "dbmine", self.function, *given, *flags, *keep, "--db", file]

    def in_shell(self, file, source, output):
        subprocess.run(self.command(file, source, output), check=True, capture_output=True)


def _folder_of(db):
    [(file,)] = db.sql(
        "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    ).fetchall()
    return Path(file).parent


JOBS = [
    *(
        Job(name, _CLASS)
        for name in ("cart", "id3", "c45", "chaid", "one_r", "naive_bayes", "linear", "knn", "mlp")
    ),
    *(Job(name, {**_CLASS, "trees": 100}) for name in ("gradient_boosting", "random_forest")),
    Job("kmeans", {"exclude": ["y", "day"], "k": 8}),
    Job("kprototypes"),
    Job("kmodes", {"features": _WORDS, "k": 8}),
    *(Job(name) for name in ("bayes_net", "discretize", "impute", "pca")),
    Job("auto", _CLASS),
    Job("tune", _CLASS, ("cart", SOURCE)),
    Job("import_model", arguments=(f"{_FOLDER}/{FOREIGN}", SOURCE)),
    *(
        Job(name, arguments=("tree", SOURCE))
        for name in ("predict", "evaluate", "explain", "importance", "monitor")
    ),
    Job("effects", arguments=("tree", SOURCE, "x0")),
    Job("report", arguments=("tree", f"{_FOLDER}/tree.html", SOURCE)),
    Job("export", arguments=("tree", "postgres")),
    Job("details", arguments=("tree", "rules")),
    Job("score", {"actual": "actual", "probability": "p"}, (_PREDICTIONS,)),
    Job("cross_validate", _CLASS, ("naive_bayes", SOURCE)),
    *(Job(name, _BASKETS) for name in ("itemsets", "association_rules")),
    Job("recommend", {"basket": ["day", "t1"], "item": "t2"}, ("rules", SOURCE)),
    *(Job(name) for name in ("summarize", "dependencies", "outliers", "split")),
    Job("change_points", {"time": "day", "value": "x0"}),
    Job("forecast", {"time": "day", "value": "x0", "group_by": "t1", "horizon": 28}),
    *(Job(name, _EVENTS) for name in ("sequences", "sequence_rules")),
    Job("drift", arguments=(SOURCE, SOURCE)),
    Job("explain_change", {"metric": "x0"}, (SOURCE, SOURCE)),
]


def is_chosen(function):
    return any(fnmatch(function, pattern) for pattern in os.environ.get("FUNCTIONS", "*").split())


def chosen_jobs():
    return [job for job in JOBS if is_chosen(job.function)]
