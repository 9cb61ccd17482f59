from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dbmine
from tests.conftest import records


@pytest.mark.slow
@given(st.integers(0, 10**6), st.sampled_from([1, 2, 9, 3000]))
def test_every_figure_is_numpy_s(seed, size):
    rng = np.random.default_rng(seed)
    columns = {"skewed": rng.lognormal(0, 3, size), "few": rng.integers(-3, 9, size).astype(float)}
    columns["few"][rng.random(size) < 0.3] = np.nan
    group = rng.integers(3, size=size)
    with dbmine.connect() as db:
        table = pa.table({**columns, "g": pa.array(group, mask=group == 2)})
        found = records(db.summarize(table, group_by="g", quantiles=[0, 0.333, 0.5, 1]))
    assert len(found) == 2 * len(set(group))
    for row in found:
        cells = columns[row["column_name"]][group == (2 if row["g"] is None else row["g"])]
        x = cells[~np.isnan(cells)]
        assert (row["count"], row["nulls"], row["distinct_values"]) == (
            len(x),
            len(cells) - len(x),
            len(set(x)),
        )
        repeated = sorted((-n, value) for value, n in Counter(x).items() if n > 1)[:3]
        assert [(-n, float(v)) for n, v in zip(row["top_counts"], row["top_values"], strict=True)] == repeated
        assert row["std"] == (pytest.approx(x.std(ddof=1)) if len(x) > 1 else None)
        figures = [row[key] for key in ("mean", "min", "max", "q0", "q33_3", "median", "q100")]
        expected = [x.mean(), *np.quantile(x, [0, 1, 0, 0.333, 0.5, 1])] if len(x) else [None] * 7
        assert figures == pytest.approx(expected)


def test_every_kind_of_column(db):
    query = """SELECT 1700000000 + i AS epoch, 9007199254740992 + i // 2 AS big,
        DATE '2024-02-28' + i::INT AS day,
        ['Gold', 'gold', 'gold', NULL][i + 1] COLLATE nocase AS "a""b", i > 0 AS flag, [i % 2] AS list,
        [1, 2, 3, 'inf'::DOUBLE][i + 1] AS endless, 1.50::DECIMAL(4, 2) AS price, NULL AS nothing
        FROM range(4) t(i)"""
    found = {row["column_name"]: row for row in records(db.summarize(query))}
    assert found["epoch"]["std"] ** 2 == pytest.approx(1.25 * 4 / 3)
    assert found["big"]["top_values"] == ["9007199254740992", "9007199254740993"]
    assert (found["day"]["earliest"], found["day"]["latest"]) == ("2024-02-28", "2024-03-02")
    assert (found['a"b']["top_values"], found['a"b']["nulls"]) == (["gold", "Gold"], 1)
    assert found["flag"]["top_values"] == ["true", "false"] and found["list"]["distinct_values"] == 2
    assert [found["endless"][key] for key in ("mean", "median", "max")] == [None, 2.5, np.inf]
    assert (found["price"]["std"], found["price"]["top_values"]) == (0, ["1.50"])
    assert (found["nothing"]["count"], found["nothing"]["nulls"]) == (0, 4)


def test_no_rows_and_many_columns(db):
    assert [row[:4] for row in db.summarize("SELECT 1 AS x LIMIT 0").fetchall()] == [("x", "INTEGER", 0, 0)]
    assert db.summarize("SELECT 1 AS x, 2 AS g LIMIT 0", group_by="g").fetchall() == []
    wide = pa.table({f"c{at}": [at, at + 2] for at in range(70)})
    assert [row["median"] for row in records(db.summarize(wide, exclude="c0"))] == list(range(2, 71))
    with pytest.raises(dbmine.Error, match="no column is left"):
        db.summarize("SELECT 1 AS x", group_by="x")


def test_the_same_figures_in_memory_and_in_sql(db):
    source = """SELECT nullif(hash(i) % 40, 0)::INT - 9 AS n, (i % 7 / 4 - 1)::DECIMAL(9, 2) AS price,
        sin(i)::FLOAT AS x, ['inf', 'nan', '-0', '0', '2'][i % 5 + 1]::DOUBLE AS far,
        9007199254740992 + i % 3 AS big, NULL::INT AS empty,
        DATE '2020-01-01' + (i % 11)::INT AS day, TIMESTAMP '2020-01-01' + to_microseconds(i // 2) AS moment,
        to_hours(i % 30) AS span FROM range(200) AS r(i)"""
    with dbmine.connect(execution="sql") as by_sql:
        expected = by_sql.summarize(source, quantiles=[0, 0.33, 1]).fetchall()
    found = db.summarize(source, quantiles=[0, 0.33, 1]).fetchall()
    assert found == [tuple(pytest.approx(x) if isinstance(x, float) else x for x in row) for row in expected]


@pytest.mark.parametrize("execution", ["auto", "sql"])
def test_a_small_spread_far_from_zero(execution):
    with dbmine.connect(execution=execution) as db:
        found = db.summarize("SELECT 10 ** 15 + i % 1000 AS x FROM range(100000) AS r(i)")
        [(mean, deviation)] = found.select("mean - 10 ** 15, std").fetchall()
    assert (mean, deviation) == pytest.approx((499.5, np.std(np.arange(100_000) % 1000, ddof=1)), rel=1e-9)
