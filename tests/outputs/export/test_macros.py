"""`predict` and the saved macros agree, even on a source whose types were guessed differently."""

import pytest

from tests import zoo
from tests.outputs.export.test_large import GROWN, wide
from tests.outputs.export.warehouses import assert_same_rows

GUESSED = """
SELECT * REPLACE (
    coalesce(visits::DOUBLE, 'NaN') AS visits, fee::DOUBLE AS fee, amount::VARCHAR AS amount,
    joined + INTERVAL 13 HOUR AS joined, CASE WHEN active THEN 'yes' WHEN NOT active THEN 'no' END AS active
) FROM scored
"""
CODED = """
SELECT i AS id, ['yes', 'no', NULL][1 + i % 3] AS answer, ['01', '2', '30', NULL][1 + i % 4] AS code,
    CASE WHEN i % 3 = 0 AND i % 4 < 2 THEN 'a' WHEN i % 3 = 2 OR i % 4 = 3 THEN 'b' ELSE 'c' END AS y
FROM range(120) AS r(i)
"""


def fetched(relation):
    return relation.columns, relation.fetchall()


def assert_macros_agree(db, model, table, expected):
    outputs = model.fitted.outputs(False)
    assert_same_rows(fetched(model.predict(table)), expected, outputs)
    assert_same_rows(fetched(db.sql(f"FROM dbmine.{model.name}('{table}')")), expected, outputs)
    scalar = db.sql(f"SELECT id, dbmine.{model.name}(r) AS answer FROM {table} AS r")
    assert_same_rows(fetched(scalar), expected.select(f'id, "{outputs[0]}" AS answer'))


@pytest.mark.slow
@pytest.mark.parametrize("kind", zoo.MODELS)
def test_macros(home, trained, kind):
    model = trained(kind)
    assert_macros_agree(home, model, "scored", model.predict("scored"))
    assert home.sql(f"FROM dbmine.{kind}('scored')").types == model.predict("scored").types
    if model.fitted.outputs(True) != model.fitted.outputs(False):
        found = home.sql(f"FROM dbmine.{kind}('scored', probabilities := true)")
        expected = model.predict("scored", probabilities=True)
        assert found.columns == expected.columns
        assert_same_rows(fetched(found), expected, model.fitted.outputs(True))


def test_a_table_macro_gives_each_classs_probability_when_asked(db):
    db.sql(
        "CREATE TABLE t AS SELECT i % 2 AS x, if(x = 1 AND i % 8 > 1, 'a.*', 'B') AS y FROM range(80) r(i)"
    )
    db.cart("t", target="y", positive="a.*", name="m")
    assert db.sql("FROM dbmine.m('t')").columns == ["x", "y", "prediction", "probability", "leaf"]
    scores = db.sql("FROM dbmine.m('t', threshold := 0.9, probabilities := true) WHERE x = 1")
    assert scores.select('prediction, "probability_a.*", probability_B').distinct().fetchall() == [
        ("B", pytest.approx(0.75, abs=0.02), pytest.approx(0.25, abs=0.02))
    ]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in zoo.MODELS if "impute" not in kind])
def test_other_types(home, trained, kind):
    home.sql(f"CREATE TABLE IF NOT EXISTS guessed AS {GUESSED}")
    assert_macros_agree(home, trained(kind), "guessed", trained(kind).predict("scored"))


@pytest.mark.slow
@pytest.mark.parametrize("trainer", ["cart", "naive_bayes", "linear"])
@pytest.mark.parametrize(
    "code", ["code::BIGINT", "coalesce(code::DOUBLE, 'NaN')", "code::ENUM('30', '2', '01')"]
)
def test_text_that_was_read_as_booleans_and_numbers(db, trainer, code):
    db.sql(f"CREATE TABLE coded AS {CODED}")
    db.sql(f"CREATE TABLE guessed AS SELECT * REPLACE (answer::BOOLEAN AS answer, {code} AS code) FROM coded")
    model = getattr(db, trainer)("coded", target="y", features=["answer", "code"], name="m")
    assert_macros_agree(db, model, "guessed", model.predict("coded"))
    exported = db.sql(model.export(source="guessed"))
    assert_same_rows(fetched(exported), model.predict("coded"), ["prediction", "probability"])


def test_many_categories(db):
    city = "'é' || chr(65 + (i % 60)::INT) || i % 900"
    db.sql(f"CREATE TABLE t AS SELECT {city} AS city, i % 900 * 7 % 11 < 5 AS y FROM range(9000) AS r(i)")
    for trainer in (db.cart, db.naive_bayes):
        scores = trainer("t", target="y", features=["city"]).predict("t")
        assert scores.filter("prediction = y").count("*").fetchall()[0] == (9000,)


def test_many_lists_of_categories_compare_byte_for_byte(db):
    columns = "i AS id, 'k' || hash(i) % 90 AS a, (hash(i, 7) % 80)::INT AS b, hash(a, b) % 7 < 3 AS y"
    db.sql(f"CREATE TABLE t AS SELECT {columns} FROM range(3000) AS r(i)")
    tree = db.cart("t", target="y", features=["a", "b"], categorical=["b"], name="m", **GROWN)
    assert "list_contains" in tree.export() and not len(tree.predict("t").filter("prediction <> y"))
    db.sql("CREATE TABLE loud AS SELECT id, upper(a) COLLATE NOCASE AS a, b::VARCHAR AS b FROM t")
    unseen = tree.predict("SELECT id, 'new' AS a, b FROM t").select("prediction").fetchall()
    for scores in (tree.predict("loud"), db.sql("FROM dbmine.m('loud')")):
        assert scores.order("id").select("prediction").fetchall() == unseen


def test_predict_keeps_the_order_of_rows(home, trained):
    source = "SELECT * FROM scored, range(300) ORDER BY hash(id, range)"
    found = trained("naive_bayes").predict(source).select("id, range")
    assert found.fetchall() == home.sql(source).select("id, range").fetchall()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "low", "high"),
    [
        ("HUGEINT", str(2**100), str(2**100 + 1)),
        ("UBIGINT", str(2**64 - 2), str(2**64 - 1)),
        ("INTEGER", str(-(2**31)), "0"),
        ("TINYINT", "-128", "127"),
        ("DECIMAL(38,0)", "9" * 37 + "8", "9" * 38),
        ("DECIMAL(38,30)", "0." + "0" * 29 + "1", "0." + "0" * 29 + "2"),
        ("DOUBLE", "-inf", "inf"),
        ("FLOAT", "0.1", "0.3"),
        ("TIMESTAMP_S", "2024-01-01 00:00:00", "2024-01-01 00:00:01"),
        ("TIMESTAMP_NS", "2024-01-01 00:00:00.000001", "2024-01-01 00:00:00.000002"),
        ("TIMESTAMPTZ", "2024-01-01 00:00:00+09", "2024-01-01 00:00:01+09"),
        ("TIME", "00:00:00", "23:59:59.999999"),
        ("INTERVAL", "-1 day", "36 hours"),
        ("UUID", "00000000-0000-0000-0000-000000000001", "00000000-0000-0000-0000-000000000002"),
        ("ENUM('it''s', 'b')", "b", "it''s"),
        ("BOOLEAN", "false", "true"),
        ("VARCHAR", "a' || chr(0) || 'b", "a"),
    ],
)
def test_every_type_as_feature_and_class(db, type, low, high):
    rows = f"(1, ('{low}')::{type}), (2, ('{high}')::{type})"
    db.sql(f"CREATE TABLE t AS SELECT *, x AS y FROM (VALUES {rows}) AS v(id, x)")
    db.cart("t", target="y", features=["x"], task="classify", name="m", **GROWN)
    tree = db.model("m")
    for scores in (tree.predict("t"), db.sql("FROM dbmine.m('t')"), db.sql(tree.export(source="t"))):
        right = scores.select("prediction = y AND typeof(prediction) = typeof(y)")
        assert right.fetchall() == [(True,), (True,)]
    assert db.sql("SELECT dbmine.m(t) = y FROM t").fetchall() == [(True,), (True,)]
    assert db.sql(tree.export(form="check")).fetchall() == []


@pytest.mark.slow
def test_a_wide_model_streams(db):
    db.sql(f"CREATE TABLE t AS {wide(220)}")
    scores = db.naive_bayes("t", target="y", exclude="id").predict("t")
    assert "CTE" not in scores.explain().upper()


def test_an_infinite_date_gets_a_prediction(home, trained):
    home.sql("CREATE TABLE endless AS SELECT * REPLACE ('infinity'::DATE AS joined) FROM zoo WHERE id < 9")
    last = trained("linear_regression").predict("SELECT * REPLACE (DATE '9999-12-31' AS joined) FROM endless")
    assert_macros_agree(home, trained("linear_regression"), "endless", last)


def test_a_scalar_macro_of_many_stages(db):
    """Nested, their lambdas would take DuckDB 2 hours to plan."""
    db.sql("CREATE TABLE t AS SELECT i AS id, sin(i) AS x, cos(i * 3) AS z, x > z AS y FROM range(200) r(i)")
    model = db.mlp("t", target="y", features=["x", "z"], hidden=[3] * 10, name="m")
    assert_macros_agree(db, model, "t", model.predict("t"))


def test_a_scalar_macro_of_a_tree_with_thousands_of_nodes(db):
    columns = "i AS id, sin(i) AS x, 'k' || hash(i) % 9 AS kind, hash(i, 1) % 2 = 0 AS y"
    db.sql(f"CREATE TABLE t AS SELECT {columns} FROM range(3000) AS r(i)")
    model = db.cart("t", target="y", features=["x", "kind"], name="m", **GROWN)
    assert model.info["nodes"] > 1000
    assert_macros_agree(db, model, "t", model.predict("t"))
    flagged = db.sql("SELECT dbmine.m(t, threshold := 0.01) FROM t").fetchall()
    assert flagged == model.predict("t", threshold=0.01).select("prediction").fetchall()


def test_a_scalar_macro_in_a_subquery_and_in_a_window(db):
    db.sql("CREATE TABLE t AS SELECT i AS id, sin(i) AS x, x > 0.3 AS y FROM range(200) AS r(i)")
    model = db.naive_bayes("t", target="y", features=["x"], name="m")
    found = db.sql(
        "SELECT (SELECT dbmine.m(t)), dense_rank() OVER (ORDER BY dbmine.m(t)) = 2 FROM t ORDER BY id"
    )
    assert found.fetchall() == model.predict("t").select("prediction, prediction").fetchall()
