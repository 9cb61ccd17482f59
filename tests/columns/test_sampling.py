from collections import Counter

import pytest

from dbmine.call import Call
from dbmine.columns import sampling
from dbmine.columns.folds import k_folds
from dbmine.columns.preparation import prepare
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import sql


def folds_of(db, query, seed=0):
    engine = DuckDBEngine(db.connection)
    training = prepare(Call(db._session, engine, "test"), engine.open(query), {"target": "y", "seed": seed})
    return Counter(engine.fetch(sql("SELECT x0, fold FROM {rows}", rows=k_folds(training, 4).rows)))


@pytest.mark.parametrize("small", [0, 200_000])
@pytest.mark.parametrize("x", ["sin(i)", "i % 2", "'v' || i % 3", "if(i % 2 = 0, 0, sin(i))"])
def test_folds_are_even_and_ignore_row_order(db, monkeypatch, x, small):
    monkeypatch.setattr(sampling, "SMALL", small)
    monkeypatch.setattr("dbmine.columns.folds.SMALL", small)
    query = f"SELECT {x} AS x, i % 5 = 0 AS y FROM range(24000) AS r(i)"
    folds = folds_of(db, query)
    assert folds == folds_of(db, f"{query} ORDER BY hash(i)")
    sizes = Counter(fold for _, fold in folds.elements())
    assert all(5700 < sizes[fold] < 6300 for fold in range(4))
    assert max(folds.values()) < 3300  # the copies of a row are spread out


def test_the_seed_deals_again(db):
    query = "SELECT sin(i) AS x, i % 2 AS y FROM range(1000) AS r(i)"
    assert 200 < len(folds_of(db, query) & folds_of(db, query, seed=1)) < 300


@pytest.mark.parametrize("type", ["TIMESTAMP", "TIMESTAMP_NS", "TIMESTAMP_S"])
def test_a_date_draws_like_its_midnight(db, type):
    query = "SELECT i * 3 AS x, (DATE '2020-01-01' + i::INT)::{} AS day, i % 2 AS y FROM range(300) AS r(i)"
    assert folds_of(db, query.format(type)) == folds_of(db, query.format("DATE"))


def test_a_sparse_column_beside_a_coarse_one_is_sampled_evenly(db):
    source = """SELECT (i % 10 + 1) / 2 AS rating,
        if(hash(i) % 10 < 4, exp(hash(i + 999) % 1000003 / 83333), NULL) AS amount FROM range(250000) r(i)"""
    bins = db.discretize(source).predict(source).filter("amount IS NOT NULL").aggregate("count(*)", "amount")
    assert [rows for (rows,) in bins.fetchall()] == pytest.approx([10_000] * 10, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_copies_are_found_although_the_numbers_tell_few_rows_apart(db, seed):
    source = """SELECT i % 10 + 0.5e0 AS rating, 'c' || i AS customer,
        if(hash(i) % 10 < 4, sin(i), NULL) AS amount FROM range(125000) r(i), range(2)"""
    parts = db.split(source, seed=seed).aggregate("count(DISTINCT part) AS n", "customer")
    assert parts.max("n").fetchall() == [(1,)]
