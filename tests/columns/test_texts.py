from dataclasses import replace

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbmine.columns import texts
from dbmine.columns.texts import Tally
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import name, sql

SOURCE = """
SELECT ['Gold', 'gold', NULL][i % 3 + 1] COLLATE nocase AS a, 'b' || i % 7 AS b, 'c' || i % 2 AS c,
    NULL::VARCHAR AS empty, 'id' || i AS id, 'm' || greatest(i - 700, 0) // 2 AS late, i % 4 + 1 AS w,
    if(i % 50 = 0, NULL, i * i % 11 % 3) AS y
FROM range(1000) t(i)"""


@pytest.mark.parametrize("function", ["naive_bayes", "one_r"])
@pytest.mark.parametrize("weight", [None, "w"])
def test_a_tally_gives_the_same_model_from_the_engine_as_from_its_list(db, monkeypatch, function, weight):
    listed = getattr(db, function)(SOURCE, target="y", weight=weight)
    monkeypatch.setattr(texts, "_LISTED", 0)
    assert getattr(db, function)(SOURCE, target="y", weight=weight).fitted == listed.fitted


def test_counts_by_class_find_the_same_leak(db):
    source = """SELECT i % 3 AS y, 'v' || if(i % 100 = 0, 0, i % 6) AS leak, 'v' || i % 2 AS noise,
        'v' || if(i % 10 = 0, 0, i % 3) AS strong FROM range(40000) t(i)"""
    notes = [train(source, target="y").info["notes"][-1] for train in (db.naive_bayes, db.one_r)]
    assert notes[0] == notes[1] and notes[0].startswith('"leak" alone')


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.text("0123456789.,-/ $%eE\n\u00a0\u0663", max_size=8)
        | st.sampled_from(["2020-01-02", "3 Mar 1999 10:00", "1/2/21\n", "n/a", "1,234.5", "é"]),
        min_size=1,
        max_size=30,
    )
)
def test_a_few_values_are_profiled_as_the_engine_profiles_many(values):
    engine = DuckDBEngine(duckdb.connect())
    rows = engine.upload(pa.table({"x": values, "w": [1.0] * len(values)}))

    def select(cells):
        return sql("(SELECT {cells}, w FROM {rows})", cells=cells, rows=rows)

    tally = Tally.of(engine, {"x": name("x")}, select, True, False)
    assert tally.listed and tally.profiles() == replace(tally, listed=None).profiles()
