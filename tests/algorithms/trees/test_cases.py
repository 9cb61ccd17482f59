"""Inputs that are known to break tools like this one."""

import json
import math
from functools import reduce
from operator import getitem

import pyarrow as pa
import pytest

from dbmine import Error
from dbmine.models.plans.builder import ExpressionBuilder
from tests.algorithms.trees.oracle import FULL, random_table, shape
from tests.conftest import records


@pytest.fixture
def fit(either):
    return lambda source, **more: either.cart(source, **{"target": "y", **FULL, **more})


def predictions(model, source):
    return [value for (value,) in model.predict(source).select("prediction").fetchall()]


def conditions(model):
    return [value for (value,) in model.details("rules").select("condition").fetchall()]


def test_the_textbook_table_needs_one_split(db, fit):
    rows = "(30, 65, 'B'), (40, 75, 'B'), (23, 15, 'C'), (55, 40, 'C'), (45, 60, 'B'), (55, 100, 'B')"
    table = f"FROM (VALUES {rows}) t(age, salary, y)"
    assert conditions(fit(table)) == conditions(db.cart(table, target="y")) == ["salary <= 50", "salary > 50"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("type", "low", "high", "cut"),
    [
        ("BIGINT", "1700000001", "1700000002", "1700000001.5"),
        ("BIGINT", str(2**53), str(2**53 + 1), str(2**53)),
        ("BIGINT", str(-(2**63)), str(-(2**63) + 1), str(-(2**63))),
        ("UBIGINT", str(2**64 - 2), str(2**64 - 1), str(2**64 - 2)),
        ("DOUBLE", "1e-9", "3e-9", "2e-09"),
        ("DOUBLE", "-inf", "0", "-inf"),
        ("DOUBLE", "1e308", "inf", "1e+308"),
        ("DECIMAL(9, 2)", "1.10", "1.15", "1.125"),
        ("DATE", "2024-02-27", "2024-03-02", "2024-02-29"),
        ("TIMESTAMP", "2024-01-01 10:00:00", "2024-01-01 12:00:00", "2024-01-01 11:00:00"),
    ],
)
def test_close_values_split_and_print_in_their_own_type(fit, type, low, high, cut):
    table = f"SELECT x::{type} AS x, y FROM (VALUES ('{low}', 'a'), ('{high}', 'b')) t(x, y)"
    model = fit(table)
    assert predictions(model, table) == ["a", "b"]
    assert conditions(model) == [f"x <= {cut}", f"x > {cut}"]


def test_neighbouring_doubles_split_in_a_column_that_really_varies(fit):
    table = "SELECT x::DOUBLE x, y FROM (VALUES ('0', 'a'), ('1', 'a'), ('1.0000000000000002', 'b')) t(x, y)"
    model = fit(table)
    assert predictions(model, table) == ["a", "a", "b"]
    assert conditions(model) == ["x <= 1", "x > 1"]


@pytest.mark.parametrize("type", ["FLOAT", "DOUBLE"])
def test_a_cut_and_its_neighbours_fall_on_their_sides(fit, type):
    model = fit(f"SELECT x::{type} AS x, y FROM (VALUES (0.1, 'a'), (0.3, 'b')) t(x, y)")
    (cut,) = model.fitted.nodes[0].splits[0].thresholds
    assert predictions(model, pa.table({"x": [math.nextafter(cut, 0), cut, math.nextafter(cut, 1)]})) == list(
        "aab"
    )


def test_a_large_target_keeps_its_variance(fit):
    model = fit("SELECT i AS x, 1700000000 + i AS y FROM range(4) r(i)", task="regress")
    assert model.fitted.nodes[0].variance == 1.25
    assert predictions(model, "FROM range(4) r(x)") == [1700000000 + i for i in range(4)]


@pytest.mark.slow
@pytest.mark.parametrize("padding", [0, 40])
def test_awkward_categories_stay_apart_through_save_and_load(db, fit, tmp_path, padding):
    values = [
        "kid's",
        "a,b",
        "dir\\new",
        "",
        "NULL",
        None,
        "two\nlines",
        "Gold",
        "gold",
        "gold ",
        "東京",
        "{{x}}",
    ]
    values += [f"v{at}" for at in range(padding)]
    table = pa.table({'a"b': values, "y": [f"class {at}" for at in range(len(values))]})
    fit(table, features=['a"b']).save(tmp_path / "m.json")
    assert predictions(db.load_model(tmp_path / "m.json"), table) == table["y"].to_pylist()


@pytest.mark.slow
@pytest.mark.parametrize("column", ["fee (eur)", "fee-eur", "order", "node", "rowid", "c0", "w", "fold"])
def test_any_name_finds_its_own_column(fit, column):
    names = ["fee (eur)", "fee-eur", "order", "node", "rowid", "c0", "w", "fold"]
    table = pa.table(
        {**{name: [1, 1, 5, 5] if name == column else [1, 5, 1, 5] for name in names}, "y": list("aabb")}
    )
    assert conditions(fit(table)) == [f"{column} <= 3", f"{column} > 3"]


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_what_training_did_not_meet_goes_the_heavier_way(fit, missing):
    numbers = fit(pa.table({"x": [1.0] * 9 + [9.0] * 3, "y": ["stay"] * 9 + ["go"] * 3}), missing=missing)
    assert predictions(numbers, pa.table({"x": [None, math.nan]})) == ["stay", "stay"]
    texts = fit(pa.table({"x": ["web"] * 3 + ["shop"] * 2, "y": ["no"] * 3 + ["yes"] * 2}), missing=missing)
    assert predictions(texts, pa.table({"x": ["app", None]})) == ["no", "no"]


@pytest.mark.parametrize(
    "logins", [[1, 2, None, None, 3], [1.0, 2.0, math.nan, None, 3.0], [*"ab", None, None, "c"]]
)
def test_being_missing_can_be_the_signal(fit, logins):
    table = pa.table({"logins": logins, "y": ["stay", "stay", "go", "go", None]})
    model = fit(table)
    assert conditions(model) == ["logins IS NOT NULL", "logins IS NULL"]
    assert predictions(model, table) == ["stay", "stay", "go", "go", "stay"]
    assert model.info["rows_skipped"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("columns", "why"),
    [
        ("i % 7 AS x, 'a' AS y", "only one value"),
        ("1 AS x, 'k' AS z, i % 2 AS y", "constant"),
        ("NULL::DOUBLE AS x, i % 2 AS y", "constant"),
        ("i % 2 AS y", "constant"),
    ],
)
def test_with_nothing_to_learn_one_leaf_says_why(db, fit, columns, why):
    table = f"SELECT {columns} FROM range(40) r(i)"
    for model in (fit(table), db.cart(table, target="y")):
        assert model.info["leaves"] == 1
        assert why in str(model)
        assert len(set(predictions(model, table))) == 1


def test_the_default_keeps_the_split_of_a_rare_outcome(db):
    table = (
        "SELECT if(i < 100, 'monthly', 'annual') AS x, (i < 30 OR i > 197)::DOUBLE AS y FROM range(200) r(i)"
    )
    rules = db.cart(table, target="y").details("rules").select("condition, probability").fetchall()
    assert rules == [("x = annual", 0.98), ("x = monthly", 0.7)]


def test_many_levels_fit_and_the_id_is_set_aside(db):
    table = "SELECT 'id' || i AS who, 'r' || i % 60 AS region, i % 60 * 7 // 4 % 3 AS y FROM range(600) r(i)"
    model = db.cart(table, target="y")
    assert model.predict(table).filter("prediction <> y").fetchall() == []
    assert (model.info["features"], model.info["leaves"]) == (["region"], 3)


def test_by_default_many_meaningless_categories_do_not_beat_a_real_signal(db):
    table = """SELECT 'c' || hash(i) % 900 AS city, i % 2 AS x, hash(i, 1) % 10 < 4 + 2 * (i % 2) AS y
               FROM range(4000) r(i)"""
    assert conditions(db.cart(table, target="y")) == ["x <= 0.5", "x > 0.5"]
    assert conditions(db.cart(table, target="y", max_depth=1, **FULL))[0].startswith("city")


def test_the_default_sees_past_a_split_that_gains_nothing(db):
    table = "SELECT i % 2 AS a, i // 2 % 2 AS b, (i % 2 <> i // 2 % 2) AS y FROM range(400) r(i)"
    assert db.cart(table, target="y").predict(table).filter("prediction <> y").fetchall() == []


def test_row_order_and_threads_change_nothing_and_ties_go_to_the_first_column(db):
    db.connection.register("t", random_table(9, 600, 3))
    shapes = []
    for threads, order in ((1, "y"), (4, "large DESC")):
        db.sql(f"SET threads = {threads}")
        model = db.cart(f"SELECT *, real AS twin FROM t ORDER BY {order}", target="y")
        shapes.append(shape(model))
        assert model.details("importance").filter("column_name = 'twin'").select("splits").fetchall() == [
            (0,)
        ]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_a_rule_selects_the_rows_of_its_leaf_even_among_new_ones(db, missing):
    model = db.cart(random_table(3, 300, 3, levels=6), target="y", max_depth=5, missing=missing, **FULL)
    model.predict(random_table(4, 500, 3, levels=9)).create("scored")
    for rule in records(model.details("rules")):
        differing = f"FROM scored WHERE coalesce({rule['condition_sql']}, false) <> (leaf = {rule['leaf']})"
        assert db.sql(differing).fetchall() == []


def test_bounds_merge_in_a_rule(fit):
    rules = fit("SELECT i AS x, i BETWEEN 3 AND 5 AS y FROM range(8) r(i)").details("rules")
    assert rules.filter("prediction").select("rule").fetchall() == [("IF 2.5 < x <= 5.5 THEN y = true",)]


@pytest.mark.parametrize("depth", [1, 3])
def test_a_flattened_case_gives_the_same_leaves(db, monkeypatch, depth):
    monkeypatch.setattr(ExpressionBuilder, "max_case_depth", depth)
    db.connection.register("t", random_table(5, 300, 2))
    model, spell = db.cart("t", target="y", **FULL), ExpressionBuilder()
    text = spell.text_of(model.fitted.plan(spell, ["leaf"]).outputs["leaf"])
    sizes = model.details("rules").select("leaf, rows").fetchall()
    assert db.sql(f"SELECT {text}, count(*) FROM t GROUP BY ALL ORDER BY ALL").fetchall() == sizes
    assert depth > 1 or text.count("CASE") == 1


def test_a_very_deep_tree_scores_and_prints(db):
    table = "SELECT i AS x, i % 2 AS y FROM range(150) r(i)"
    model = db.cart(table, target="y", **FULL)
    assert model.info["depth"] > 100
    assert model.predict(table).filter("prediction <> y").fetchall() == []
    assert "deeper nodes" in str(model)


@pytest.mark.parametrize(
    ("field", "entries"),
    [
        ("parent", [-1, 1]),
        ("parent", [0]),
        ("default", [5]),
        ("value", []),
        ("cover", [0]),
        ("splits.node", [1000]),
        ("splits.feature", [-1]),
        ("splits.n_keys", [-1]),
        ("splits.missing", [2]),
        ("splits.branches", [-1]),
        ("splits.keys", []),
    ],
)
def test_a_damaged_tree_is_refused(db, tmp_path, field, entries):
    db.cart(random_table(0, 50, 2), target="y", **FULL).save(path := tmp_path / "m.json")
    document = json.loads(path.read_text())
    array = reduce(getitem, field.split("."), document["model"]["tree"])
    array[: len(entries) or 1] = entries
    path.write_text(json.dumps(document))
    with pytest.raises(Error, match="damaged"):
        db.load_model(path)


def test_categories_that_split_often_score_the_same_from_bits(db):
    db.connection.register("t", random_table(6, 600, 2, levels=20))
    db.connection.register("new", random_table(7, 600, 2, levels=25))
    model, spell = db.cart("t", target="y", **FULL), ExpressionBuilder()
    assert len(model.fitted.plan(spell, ["prediction", "leaf"]).stages) == 2
    plain = spell.text_of(model.fitted.plan(spell, ["leaf"]).outputs["leaf"])
    assert db.sql(f"SELECT {plain} FROM new").fetchall() == model.predict("new").select("leaf").fetchall()


@pytest.mark.parametrize("trainer", ["cart", "chaid"])
def test_a_leaf_that_may_be_pure_by_chance_is_not_certain(db, trainer):
    def rates(sizes, noisy):
        rows = (
            f"""SELECT i < {sizes[0]} AS x, x OR ({noisy} AND i % 3 = 0) AS y FROM range({sum(sizes)}) r(i)"""
        )
        model = getattr(db, trainer)(rows, target="y", min_samples_leaf=5)
        return model.predict("SELECT true AS x").select("prediction, probability").fetchall()[0]

    assert rates((14, 48), True) == (True, pytest.approx(15 / 16))
    assert rates((140, 480), True) == rates((14, 48), False) == (True, 1)


def test_a_threshold_is_held_against_the_smoothed_probability(db):
    y = "i < 8 OR (i >= 100 AND i % 5 <> 0) OR (i % 7 = 0 AND i > 20)"
    db.sql(f"CREATE TABLE t AS SELECT i AS x, {y} AS y FROM range(200) AS r(i)")
    tree = db.cart("t", target="y")
    for threshold in (0.85, 0.99):
        scores = tree.predict("t", threshold=threshold, probabilities=True)
        assert scores.filter("x < 8").select("probability_true").distinct().fetchall() == [
            (pytest.approx(0.9),)
        ]
        assert not len(scores.filter(f"prediction <> (probability_true >= {threshold})"))
