"""The counting pass and the codes, which other algorithms share."""

import numpy as np
import pytest

from dbmine.call import Call
from dbmine.columns.counting.codes import Bins, bin_mappers, doubles, encode, sort_keys
from dbmine.columns.counting.counts import Measure, count
from dbmine.columns.preparation import prepare
from dbmine.engines import fragments
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import name, subquery
from tests.algorithms.trees.oracle import FULL, random_table, shape


def prepared(db, source):
    engine = DuckDBEngine(db.connection)
    return prepare(Call(db._session, engine, "test"), engine.open(source), {"target": "y"})


@pytest.mark.parametrize("value", ["i", "exp(i / 300)", "i % 2 * 1e9 + i / 7", "if(i % 3 = 0, -i / 1e9, 0)"])
def test_bins_are_even_and_agree_with_their_cuts_to_the_bit(db, value):
    training = prepared(db, f"SELECT {value} AS x, i % 2 AS y FROM range(6000) r(i)")
    (coding,) = bin_mappers(training, 64)
    assert isinstance(coding, Bins)
    x, code = training.engine.arrays(
        encode(training.engine, training.rows, {0: coding}, [name("x0")])
    ).values()
    assert (code == 1 + np.searchsorted(coding.cuts, x)).all()
    assert coding.size <= 65
    assert np.bincount(code[x != 0]).max() < 6000 / 8


def test_counts_are_those_of_a_plain_group_by(db):
    db.connection.register("t", random_table(0, 500, 3, levels=50).select(["small", "kind", "y"]))
    training = prepared(db, "t")
    coded = dict(enumerate(bin_mappers(training, 64)))
    rows = subquery(encode(training.engine, training.rows, coded, [name("y")]))
    counts = count(training.engine, rows, {at: c.size for at, c in coded.items()}, Measure(3, name("y")))
    classes = ", ".join(f"count_if(y = {label})" for label in range(3))
    queries = [f"SELECT {classes} FROM t GROUP BY {x} ORDER BY {x} NULLS FIRST" for x in ("small", "kind")]
    assert list(map(tuple, counts.stats.sums.T)) == [
        row for query in queries for row in db.sql(query).fetchall()
    ]


def test_sort_keys_keep_the_order_of_doubles():
    values = np.array([-np.inf, -1e300, -1.0, -5e-324, 0.0, 5e-324, 1.0, np.inf])
    assert (sort_keys(values)[1:] > sort_keys(values)[:-1]).all()
    assert (doubles(sort_keys(values)) == values).all()


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_the_portable_steps_give_the_same_tree(db, by_sql, monkeypatch, missing):
    table = random_table(1, 800, 3)
    given = {"target": "y", "max_depth": 4, "missing": missing, **FULL, "prune": "holdout"}
    expected = shape(db.cart(table, **given))
    monkeypatch.setattr(
        DuckDBEngine, "step", lambda _, path, /, **holes: fragments.step(path, "portable", **holes)
    )
    monkeypatch.setattr(DuckDBEngine, "in_process", False)
    assert shape(by_sql.cart(table, **given)) == expected


def test_a_counted_column_may_also_be_the_group(db, monkeypatch):
    """Grouping sets, which PostgreSQL counts with, have one NULL for both uses of such a column."""
    monkeypatch.setattr(
        DuckDBEngine, "step", lambda _, path, /, **holes: fragments.step(path, "portable", **holes)
    )
    rows = fragments.sql("(SELECT i % 3 AS c0, i % 2 AS c1 FROM range(12) AS r(i))")
    counts = count(DuckDBEngine(db.connection), rows, {0: 3, 1: 2}, Measure(), name("c0"), 3)
    found = list(zip(counts.segment.tolist(), counts.value.tolist(), counts.stats.rows.tolist(), strict=True))
    own = [(group, group, 4) for group in range(3)]
    assert found == own + [(3 + group, code, 2) for group in range(3) for code in range(2)]
