"""A large table of few different rows: a sample that takes all of a row's copies, or none, misses most."""

import numpy as np
import pyarrow as pa
import pytest

from dbmine.call import Call
from dbmine.columns.preparation import prepare
from dbmine.columns.samples import fair_rows
from dbmine.engines.fragments import sql
from tests.columns.test_folds import mean, notes


def price_list(db, kinds, rows):
    """The price decides 95% of the targets."""
    y = "(hash(i) % 100 < 95) = (sin(40 * price) > 0) AS y"
    db.sql(f"CREATE TABLE t AS SELECT sin(i % {kinds}) AS price, {y} FROM range({rows}) AS r(i)")


def accuracy(model):
    return model.evaluate("t").filter("metric = 'accuracy'").fetchall()[0][2]


def test_bins_tell_apart_all_of_a_few_values(db):
    price_list(db, 40, 1_000_000)
    assert accuracy(db.cart("t", target="y", max_bins=256, prune="none", cp=0)) > 0.93


def test_a_price_list_is_not_taken_for_copies(db):
    price_list(db, 200, 60_000)
    assert mean(db.cross_validate("cart", "t", target="y"), "accuracy") > 0.93
    assert "copies" not in notes(db)


def test_a_table_of_few_categories_is_calibrated(db):
    """One column twice makes naive Bayes too sure of itself."""
    columns = "'k' || i % 3 AS a, a AS b, hash(i) % 10 < [2, 5, 7][i % 3 + 1] AS y"
    db.sql(f"CREATE TABLE t AS SELECT {columns} FROM range(300000) AS r(i)")
    scores = db.naive_bayes("t", target="y", calibrate=True).predict("t", probabilities=True)
    rates = scores.select("a, probability_true").distinct().order("a").fetchall()
    assert [rate for _, rate in rates] == pytest.approx([0.2, 0.5, 0.7], abs=0.02)


@pytest.mark.parametrize("common", [0, 50, 99])
def test_a_sample_has_each_rows_share(db, common):
    x = f"if(hash(i) % 100 < {common}, 0.5, i + 0.25)::DOUBLE"
    db.sql(f"CREATE TABLE t AS SELECT {x} AS x, i % 4 = 0 AS y FROM range(100000) AS r(i)")
    engine = db._engine
    with engine.scope():
        training = prepare(Call(db._session, engine, "test"), engine.open("t"), {"target": "y"})
        query = "SELECT count(*), avg((x0 = 0.5)::INT), avg(y) FROM {rows} AS sampled"
        found = engine.one(sql(query, rows=fair_rows(training, 5000)))
    assert found == pytest.approx((5000, common / 100, 0.25), rel=0.1)


def parted_codes(db, table):
    parts = db.split(table).aggregate("count(DISTINCT part) AS sides", "code")
    return len(parts.filter("sides > 1"))


@pytest.mark.parametrize(("rows", "again"), [(400, 400), (5000, 1500), (150_000, 150_000)])
def test_a_load_that_ran_twice_stays_together_with_nothing_but_a_code_to_tell(db, rows, again):
    columns = "'c' || i AS code, i % 3 AS size, if(i % 50 = 0, 1, NULL) AS flag"
    table = f"SELECT {columns} FROM (FROM range({rows}) UNION ALL FROM range({again})) AS r(i)"
    assert parted_codes(db, table) == 0


@pytest.mark.parametrize("codes", [300, 3000, 10_000, 60_000])
@pytest.mark.parametrize("seed", range(3))
def test_codes_that_repeat_by_chance_are_shared_out(db, codes, seed):
    drawn = np.random.default_rng(seed).integers(codes, size=10_000)
    assert parted_codes(db, pa.table({"code": [f"c{x}" for x in drawn], "size": drawn % 3})) > 50


@pytest.mark.parametrize(("kinds", "rows"), [(40, 3000), (1000, 250_000)])
def test_a_split_of_a_price_list_has_every_price_and_class_on_both_sides(db, kinds, rows):
    random = np.random.default_rng(0)
    kind = random.integers(kinds, size=rows)
    table = pa.table(
        {"price": kind * 2.5 + 0.99, "y": random.random(rows) < random.uniform(0.3, 0.7, kinds)[kind]}
    )
    sides = db.split(table).aggregate("count(DISTINCT part) AS sides", "price, y")
    assert len(sides.filter("sides = 2")) > 0.95 * 2 * kinds


def test_a_balanced_panel_is_not_taken_for_a_repeated_load(db):
    random, store = np.random.default_rng(0), np.arange(600).repeat(4)
    y = (random.random(600) < 0.5)[store] ^ (random.random(len(store)) < 0.03)
    assert (
        mean(db.cross_validate("cart", pa.table({"store": store.astype(str), "y": y}), target="y"), "auc")
        > 0.9
    )


@pytest.mark.parametrize("zeros", [0.01, 0.1, 0.5])
def test_rows_of_zeros_do_not_hide_the_copies(db, zeros):
    random = np.random.default_rng(0)
    a, b = random.random((2, 3000)) * (random.random(3000) >= zeros)
    table = pa.table({"a": a, "b": b, "y": random.random(3000) < 0.5})
    folds = db.cross_validate("knn", pa.concat_tables([table] * 2), target="y", k=1)
    assert mean(folds, "accuracy") == pytest.approx(0.5, abs=0.04)
