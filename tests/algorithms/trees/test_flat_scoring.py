"""The kernel that scores a large tree gives the answers of its SQL, to the last bit."""

import re

import pytest

import dbmine
from dbmine.models.trees import flat
from tests.algorithms.trees.oracle import FULL

FORMS = {
    "DOUBLE": "{u} * 7 - 3",
    "FLOAT": "CAST({u} * 7 - 3 AS FLOAT)",
    "INTEGER": "CAST({u} * 60 AS INTEGER) - 9",
    "DECIMAL": "CAST({u} * 3 AS DECIMAL(18, 2))",
    "DATE": "DATE '2020-01-01' + CAST({u} * 90 AS INTEGER)",
    "TIMESTAMP": "TIMESTAMP '2020-01-01' + to_microseconds(CAST({u} * 50 AS BIGINT))",
    "TIMESTAMPTZ": "TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_hours(CAST({u} * 99 AS BIGINT))",
    "BOOLEAN": "{u} > 0.4",
}
INEXACT = {
    "BIGINT": "9007199254740992 + CAST({u} * 40 AS BIGINT)",
    "DECIMAL": "900719925474099.25 + CAST({u} * 40 AS INTEGER) * 0.01",
    "TIMESTAMP_NS": "make_timestamp_ns(1700000000000000000 + CAST({u} * 40 AS BIGINT))",
    "TIMESTAMP": "TIMESTAMP '9000-01-01' + to_microseconds(CAST({u} * 50 AS BIGINT))",
    "DATE": "DATE '9000-01-01' + CAST({u} * 90 AS INTEGER)",
}
TREES = {
    "cart": ("cart", FULL),
    "surrogates": ("cart", {**FULL, "missing": "surrogate"}),
    "smoothed": ("cart", {"prune": "none", "calibrate": True}),
    "regression": ("cart", {**FULL, "task": "regress"}),
    "id3": ("id3", {}),
    "chaid": ("chaid", {}),
    "one_r": ("one_r", {}),
    "c45": ("c45", {"prune": "none", "min_samples_leaf": 1}),
    "pruned c45": ("c45", {}),
    "boosted c45": ("c45", {"trials": 3}),
}


def rows(start, count, form=FORMS["DOUBLE"], kinds=14, gaps=0.1):
    def uniform(salt):
        return f"(hash(i * 64 + {salt}) % 1009 / 1009)"

    cells = {
        "x": form.format(u=uniform(1)),
        "kind": f"'k' || CAST({uniform(2)} ** 2 * {kinds} AS INTEGER)",
        "code": f"CAST({uniform(3)} * 4 AS INTEGER)",
        "z": f"if({uniform(5)} < 0.03, 'nan'::DOUBLE, {uniform(4)})",
    }
    gappy = [
        f"CASE WHEN {uniform(10 + at)} >= {gaps} THEN {cell} END AS {name}"
        for at, (name, cell) in enumerate(cells.items())
    ]
    y = f"CAST({uniform(1)} * 2 + {uniform(2)} * 9 + {uniform(4)} + {uniform(6)} / 2 AS INTEGER) % 3"
    return f"SELECT {', '.join(gappy)}, {y} AS y FROM range({start}, {start + count}) AS r(i)"


@pytest.fixture
def db(monkeypatch):
    monkeypatch.setattr(flat, "KERNEL_CASES", 0)
    with dbmine.connect() as database:
        yield database


def trained(db, tree, source):
    trainer, options = TREES[tree]
    options = {"task": "classify", **options} if trainer == "cart" else options
    return getattr(db, trainer)(
        source, target="y", features=["x", "kind", "code", "z"], categorical=["code"], **options
    )


def scored_by_kernel(db, model, source):
    """Whether it is, once `predict` has given what the export does."""
    db.sql(f"CREATE OR REPLACE TABLE new AS SELECT * EXCLUDE (y) FROM ({source})")
    found = model.predict("new", probabilities=True)
    expected = db.sql(model.export("duckdb", source="new", probabilities=True))
    outputs = ", ".join(found.columns[4:])
    assert found.types == expected.types
    assert found.select(outputs).fetchall() == expected.select(outputs).fetchall()
    return "_kernel_" in found.sql_query()


@pytest.mark.parametrize("tree", TREES)
def test_every_kind_of_tree_with_gaps_and_new_categories(db, tree):
    model = trained(db, tree, rows(0, 1200))
    assert scored_by_kernel(db, model, rows(600, 2500, kinds=17, gaps=0.35))


@pytest.mark.parametrize("tree", ["cart", "c45"])
@pytest.mark.parametrize("type", FORMS)
def test_values_at_a_cut_fall_on_its_own_side(db, tree, type):
    model = trained(db, tree, rows(0, 300, FORMS[type]))
    assert scored_by_kernel(db, model, rows(0, 900, FORMS[type]))


@pytest.mark.parametrize("type", INEXACT)
def test_values_that_doubles_would_merge_are_left_to_sql(db, type):
    model = trained(db, "c45", rows(0, 300, INEXACT[type]))
    assert not scored_by_kernel(db, model, rows(0, 900, INEXACT[type]))


@pytest.mark.parametrize(
    ("was", "now"),
    [
        *(
            (was, f"CAST({FORMS[was]} AS {type})")
            for was in ("DOUBLE", "DECIMAL", "INTEGER")
            for type in ("DOUBLE", "FLOAT", "BIGINT", "DECIMAL(38, 20)", "DECIMAL(9, 3)", "VARCHAR")
        ),
        ("DOUBLE", "(['inf', '-inf', 'nan', '-0']::DOUBLE[])[CAST({u} * 3 AS INTEGER) + 1]"),
        ("DATE", "(['infinity', '-infinity', '2020-02-01']::DATE[])[CAST({u} * 2 AS INTEGER) + 1]"),
        ("DATE", f"{FORMS['DATE']} + INTERVAL 5 HOUR"),
        ("TIMESTAMPTZ", f"CAST({FORMS['TIMESTAMPTZ']} AS TIMESTAMP)"),
        ("TIMESTAMP", f"CAST({FORMS['TIMESTAMP']} AS TIMESTAMP_S)"),
    ],
)
def test_a_source_of_another_type_gets_the_same_as_by_sql(db, monkeypatch, was, now):
    db.sql("SET TimeZone = 'Asia/Kolkata'")
    model, source = trained(db, "c45", rows(0, 300, FORMS[was])), rows(0, 900, now)
    found = model.predict(source).select("prediction, probability, leaf").fetchall()
    monkeypatch.setattr(flat, "KERNEL_CASES", 10**9)
    assert found == model.predict(source).select("prediction, probability, leaf").fetchall()


def test_a_large_tree_takes_the_kernel_and_a_small_one_does_not():
    with dbmine.connect() as db:
        assert scored_by_kernel(db, trained(db, "cart", rows(0, 10_000)), rows(0, 100))
        assert not scored_by_kernel(db, trained(db, "cart", rows(0, 1000)), rows(0, 100))


def test_one_statement_may_call_any_number_of_kernels(db):
    for name, start in (("a", 0), ("b", 50)):
        source = f"SELECT * REPLACE (sin(3 * x) + sin(99 * x) > 0 AS y) FROM ({rows(start, 400, gaps=0)})"
        model = db.c45(source, target="y", trials=20, prune="none", calibrate=False, name=name)
        assert scored_by_kernel(db, model, rows(0, 300))
        keys = re.findall("[0-9a-f]{64}", model.predict("new").sql_query())
        assert len(set(keys)) > 16
    both = "SELECT a.probability, b.probability FROM {} AS a POSITIONAL JOIN {} AS b"
    found = db.sql(both.format("dm_predict('a', 'new')", "dm_predict('b', 'new')")).fetchall()
    assert found == db.sql(both.format("dbmine.a('new')", "dbmine.b('new')")).fetchall()
