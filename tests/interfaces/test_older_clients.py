"""DuckDB 1.5: a client that scores dbmine's files, and the last version whose extensions come as wheels."""

import json
import subprocess

import pytest

import dbmine
from tests import zoo
from tests.conftest import PENGUINS
from tests.outputs.export.warehouses import same
from tests.servers import old_python, postgres_url  # noqa: F401

SCORE = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.5")
connection = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
print(json.dumps([connection.sql(query).fetchall() for query in json.load(sys.stdin)], default=str))
"""


ATTACH = """
import duckdb, importlib, json, pathlib, sys
import dbmine
file, extension, address, given = json.load(sys.stdin)
connection = duckdb.connect(file, config={"autoinstall_known_extensions": False})
wheel = pathlib.Path(importlib.import_module(f"duckdb_extension_{extension}").__path__[0])
connection.load_extension(str(next(wheel.rglob("*.duckdb_extension"))))
connection.execute(f"ATTACH '{address}' AS other")
"""

TRAIN_ELSEWHERE = """
connection.execute("USE other; CREATE TABLE far AS SELECT i % 5 AS x, x // 3 AS y FROM range(100) AS r(i)")
db = dbmine.connect(connection, store=given)
db.cart("far", target="y", name="by_python")
db.sql("CALL dm_cart('far', target := 'y', name := 'by_sql')")
right = len(db.sql("FROM dm_predict('by_sql', 'far') WHERE prediction = y"))
homes = db.sql("SELECT database_name FROM duckdb_tables() WHERE schema_name = 'dbmine'").fetchall()
print(json.dumps([right, len(db.models()), homes]))
"""

READ_FROM_IT = """
connection.execute(f"CREATE TABLE birds AS FROM '{given}'; CREATE TABLE other.birds AS FROM birds")
db = dbmine.connect(connection)

def answers(table):
    db.sql(f"CALL dm_cart('{table}', target := 'species', name := 'm', replace := true)")
    db.sql(f"CREATE TABLE {table}_scored AS FROM dm_predict('m', '{table}')")
    return [
        db.model("m").details("nodes").fetchall(),
        db.sql(f"FROM {table}_scored ORDER BY ALL").fetchall(),
        db.itemsets(table, features=["species", "island", "sex"], min_count=20).fetchall(),
        db.sql(f"SELECT column_name, count, distinct_values, median FROM dm_summarize('{table}')").fetchall(),
    ]

found = [answers("birds"), answers("other.birds")]
connection.execute("BEGIN; DELETE FROM other.birds WHERE year = 2007")
uncommitted = db.sql("SELECT max(count) FROM dm_summarize('other.birds')").fetchall()
connection.execute("ROLLBACK; DROP TABLE other.birds; DROP TABLE other.birds_scored")
print(json.dumps([*found, uncommitted]))
"""


def on_old_duckdb(script, given, *arguments):
    python, environment = old_python()
    command = [python, "-c", script, *arguments]
    done = subprocess.run(
        command, input=json.dumps(given), env=environment, text=True, capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])  # a slow statement draws DuckDB's progress bar first


def scored_by_old_client(file, queries):
    return on_old_duckdb(SCORE, queries, file)


@pytest.mark.slow
def test_every_kind_of_model_scores_by_its_macros(tmp_path):
    with dbmine.connect(file := tmp_path / "shop.duckdb") as db:
        queries = []
        for kind in zoo.MODELS:
            output = zoo.train(db, kind, name=kind).fitted.outputs(False)[0]
            queries.append(f"SELECT \"{output}\" FROM dbmine.{kind}('zoo') ORDER BY id")
            queries.append(f"SELECT dbmine.{kind}(zoo) FROM zoo ORDER BY id")
        expected = json.loads(json.dumps([db.sql(query).fetchall() for query in queries], default=str))
    for query, found, right in zip(queries, scored_by_old_client(file, queries), expected, strict=True):
        assert all(same(x, y) for (x,), (y,) in zip(found, right, strict=True)), query


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "options"),
    [
        ("gradient_boosting", {"trees": 200}),
        ("random_forest", {"trees": 9}),
        ("cart", {"prune": "none", "cp": 0}),
    ],
)
def test_thousands_of_splits_of_many_categories(tmp_path, trainer, options):
    """As INs, DuckDB 1.5 would plan each as a join."""
    columns = "i AS id, 'k' || hash(i) % 90 AS a, 'K' || hash(i, 7) % 80 AS b, hash(a, b) % 7 < 3 AS y"
    with dbmine.connect(file := tmp_path / "shop.duckdb") as db:
        db.sql(f"CREATE TABLE t AS SELECT {columns} FROM range(30000) AS r(i)")
        db.sql(
            "CREATE TABLE s AS SELECT id, if(id % 3 = 0, upper(a), a) COLLATE NOCASE AS a, b FROM t LIMIT 900"
        )
        model = getattr(db, trainer)("t", target="y", features=["a", "b"], name="m", **options)
        exact = 'SELECT id, CAST(a AS VARCHAR) COLLATE "binary" AS a, b FROM s'
        expected = [[x] for (x,) in model.predict(exact).order("id").select("prediction").fetchall()]
        queries = [
            "SELECT prediction FROM dbmine.m('s') ORDER BY id",
            "SELECT dbmine.m(s) FROM s ORDER BY id",
            f"SELECT prediction FROM ({db.model('m').export(source='s')}) ORDER BY id",
        ]
    assert scored_by_old_client(file, queries) == [expected] * 3


def test_a_store_opens_too_and_a_file_stays_old_when_it_is_written_again(tmp_path):
    for name in ("first", "second"):
        with dbmine.connect(store=tmp_path / "kept.duckdb") as db:
            zoo.train(db, "one_r", name=name)
    with dbmine.connect(tmp_path / "kept.duckdb") as db:
        db.drop_model("first")
    assert scored_by_old_client(tmp_path / "kept.duckdb", ["SELECT name FROM dbmine.models"]) == [
        [["second"]]
    ]


@pytest.fixture(params=["ducklake", "sqlite_scanner", "postgres_scanner"])
def attachment(request, tmp_path):
    """A DuckDB file, an extension, and the address that it attaches."""
    address = {"ducklake": f"ducklake:{tmp_path}/lake.ducklake", "sqlite_scanner": f"sqlite:{tmp_path}/a.db"}
    found = address.get(request.param) or f"postgres:{request.getfixturevalue('postgres_url')}"
    return str(tmp_path / "first.duckdb"), request.param, found


@pytest.mark.engine
def test_a_model_is_stored_after_use_of_another_kind_of_catalog(attachment, tmp_path):
    store = str(tmp_path / "kept.duckdb") if "sqlite_scanner" in attachment else None
    home = "kept" if store else "first"
    assert on_old_duckdb(ATTACH + TRAIN_ELSEWHERE, [*attachment, store]) == [100, 2, [[home]]]


@pytest.mark.engine
def test_an_attached_table_gives_what_a_local_copy_does(attachment):
    local, attached, uncommitted = on_old_duckdb(ATTACH + READ_FROM_IT, [*attachment, PENGUINS])
    assert attached == local and all(local)
    assert uncommitted == [[234]]
