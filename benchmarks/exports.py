"""Writing large models as SQL, which should take about a second, and scoring with that SQL."""

from collections.abc import Iterator
from functools import partial

import dbmine
from benchmarks.harness import Timing, case, timed
from benchmarks.survey.shapes import Shape, mixed, opened, stored

DIALECTS = ("duckdb", "postgres", "tsql")


def _timings(label: str, model: dbmine.Model) -> Iterator[Timing]:
    for dialect in DIALECTS:
        seconds, text = timed(partial(model.export, dialect, "t"))
        yield Timing(f"export {label} for {dialect}", seconds, quality=f"{len(str(text)):,} characters")
    query = f"SELECT count(DISTINCT prediction) FROM ({model.export(source='t')})"
    yield Timing(f"run {label} on DuckDB", timed(lambda: model.database.sql(query).fetchall())[0])


@case
def large_tree(scale: float) -> Iterator[Timing]:
    with dbmine.connect() as db:
        rows = max(5000, int(200_000 * scale))
        db.sql(
            f"CREATE TABLE t AS SELECT sin(i) AS a, cos(i * 7) AS b, a + b AS y FROM range({rows}) AS r(i)"
        )
        tree = db.cart(
            "FROM t LIMIT 5000", target="y", cp=0, min_samples_split=2, min_samples_leaf=1, prune="none"
        )
        yield from _timings(f"a tree of {tree.info['leaves']:,} leaves", tree)


@case
def stored_macros(scale: float) -> Iterator[dict[str, str]]:
    """What a name adds to a fit, and what a client without Python then waits for."""
    with stored(Shape("", mixed(1e5 * scale))) as data, opened(data) as (db, source):
        for trainer in ("cart", "c45", "id3", "mlp", "gradient_boosting", "random_forest"):
            train = partial(getattr(db, trainer), source, target="y")
            work = {
                "Fit, s": train,
                "`predict`, s": partial(_predicted, train(), source),
                "With a name, s": partial(train, name="m", replace=True),
                "Table macro, s": partial(_count, db, "prediction", f"dbmine.m('{source}')"),
                "Scalar macro, s": partial(_count, db, "dbmine.m(own)", f"{source} AS own"),
            }
            yield {"Function": f"`{trainer}`", **{key: f"{timed(x, 2)[0]:.2f}" for key, x in work.items()}}


def _predicted(model: dbmine.Model, source: str) -> object:
    return model.predict(source).aggregate("count(DISTINCT prediction)").fetchall()


def _count(db: dbmine.Database, value: str, rows: str) -> object:
    return db.connection.execute(f"SELECT count(DISTINCT {value}) FROM {rows}").fetchall()


@case
def wide_naive_bayes(scale: float) -> Iterator[Timing]:
    with dbmine.connect() as db:
        cells = ", ".join(f"sin(i * {at + 1}) + i % 2 AS x{at}" for at in range(900))
        rows = max(100, int(10_000 * scale))
        db.sql(f"CREATE TABLE t AS SELECT i % 2 AS y, {cells} FROM range({rows}) AS r(i)")
        yield from _timings("naive Bayes on 900 columns", db.naive_bayes("t", target="y"))
