"""A file that dbmine made, in the hands of a DuckDB 1.5 client that has no dbmine."""

import json
import subprocess

import dbmine
from tests import zoo
from tests.outputs.export.warehouses import same
from tests.servers import tool

SCORE = """
import duckdb, json, sys
assert duckdb.__version__.startswith("1.5")
connection = duckdb.connect(sys.argv[1], read_only=True, config={"autoinstall_known_extensions": False})
print(json.dumps([connection.sql(query).fetchall() for query in json.load(sys.stdin)], default=str))
"""


def scored_by_old_client(file, queries):
    python = tool("DBMINE_OLD_PYTHON", "duckdb-1.5/bin/python")
    done = subprocess.run(
        [python, "-c", SCORE, file], input=json.dumps(queries), text=True, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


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


def test_a_store_opens_too_and_a_file_stays_old_when_it_is_written_again(tmp_path):
    for name in ("first", "second"):
        with dbmine.connect(store=tmp_path / "kept.duckdb") as db:
            zoo.train(db, "one_r", name=name)
    with dbmine.connect(tmp_path / "kept.duckdb") as db:
        db.drop_model("first")
    assert scored_by_old_client(tmp_path / "kept.duckdb", ["SELECT name FROM dbmine.models"]) == [
        [["second"]]
    ]
