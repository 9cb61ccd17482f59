import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import ks_2samp

import dbmine
from tests.conftest import records


def drift(db, before, after, **options):
    return {
        row["column_name"]: row for row in records(db.drift(pa.table(before), pa.table(after), **options))
    }


@pytest.mark.parametrize("copies", [1, 50])
def test_new_and_vanished_categories_are_named(db, copies):
    found = drift(db, {"x": ["a", "b"] * copies}, {"x": ["a", "c"] * copies})["x"]
    assert 0 < found["psi"] < np.inf and found["distance"] == 0.5
    assert found["note"] == 'new: "c"; gone: "b"' and found["drifted"] == (copies > 1)


def test_planted_drifts_are_found_and_described(db):
    rng = np.random.default_rng(0)
    names = ["same", "higher", "wider", "nulls"]
    before, after = ({name: rng.normal(size=size) for name in names} for size in (5000, 3000))
    after["higher"] += 0.5
    after["wider"] *= 2
    after["nulls"][:600] = np.nan
    found = drift(db, before, after)
    assert {name: row["note"] for name, row in found.items() if row["drifted"]} == {
        "higher": "values are higher",
        "wider": "values are more spread out",
        "nulls": "NULLs went from 0.0% to 20.0%",
    }
    for name in names[:3]:
        assert found[name]["distance"] == pytest.approx(
            ks_2samp(before[name], after[name]).statistic, abs=0.01
        )
    assert found["higher"]["psi"] == pytest.approx(0.25, abs=0.05)


def test_psi_is_the_textbook_sum(db):
    found = drift(db, {"x": ["a"] * 7000 + ["b"] * 3000}, {"x": ["a"] * 10_000 + ["b"] * 10_000})["x"]
    assert found["psi"] == pytest.approx(0.2 * np.log(7 / 5) + 0.2 * np.log(5 / 3), rel=1e-3)
    assert found["note"] == '"a" went from 70.0% to 50.0%'


@pytest.mark.parametrize(("before", "after"), [([5] * 99, [4] * 99), ([0] * 999 + [1], [0] * 920 + [1] * 80)])
def test_a_nearly_constant_column_that_moves(db, before, after):
    assert drift(db, {"x": before}, {"x": after})["x"]["drifted"]


@pytest.mark.parametrize("sizes", [(30, 30), (2000, 40), (1000, 1000)])
def test_false_alarms_are_rare(db, sizes):
    rng = np.random.default_rng(1)

    def table(n):
        numbers = {f"n{at}": rng.lognormal(size=n) for at in range(15)}
        return {**numbers, **{f"c{at}": [f"v{x}" for x in rng.zipf(1.5, n)] for at in range(15)}}

    assert not any(row["drifted"] for row in drift(db, *map(table, sizes)).values())


def test_fetched_rows_are_judged_as_counted_ones_are(db):
    query = """SELECT 9007199254740992 + i % {0} AS big, (i % {0} / 4)::DECIMAL(9, 2) AS price,
        DATE '2020-01-01' + (i % {0})::INT AS day, TIME '01:00' + INTERVAL (i % {0}) MINUTE AS clock,
        CASE WHEN i % 7 > 0 THEN i % {0} / 3 ELSE ['NaN', 'inf'][i % 2 + 1]::DOUBLE END AS x
        FROM range(900) t(i)"""
    fetched = db.drift(query.format(20), query.format(30)).order("column_name").fetchall()
    with dbmine.connect(execution="sql") as by_sql:
        counted = by_sql.drift(query.format(20), query.format(30)).order("column_name").fetchall()
    assert len(fetched) == 5 and all(row[4] for row in fetched)
    assert [pytest.approx(row) for row in fetched] == counted


def test_a_slight_but_certain_shift_is_not_drift(db):
    x = np.random.default_rng(2).normal(size=50_000)
    found = drift(db, {"x": x}, {"x": x + 0.08})["x"]
    assert found["p_value"] < 1e-6 and not found["drifted"]


def test_columns_that_come_go_fill_or_change_type(db):
    before = "SELECT i AS id, i % 5 AS N, 1 AS old, 1 AS t, NULL::DOUBLE AS empty FROM range(200) t(i)"
    after = (
        "SELECT i + 200 AS id, (i % 5)::DOUBLE AS n, 1 AS new, 'a' AS t, 2.5 AS empty FROM range(200) t(i)"
    )
    assert {row["column_name"]: row["note"] for row in records(db.drift(before, after))} == {
        "old": "the column is gone",
        "new": "a new column",
        "t": "was INTEGER, and is VARCHAR",
        "empty": "NULLs went from 100.0% to 0.0%",
        "N": None,
    }
    assert len(db.drift(before, after, exclude=["old", "new"])) == 3
    with pytest.raises(dbmine.Error, match='no column "old"'):
        db.drift(before, after, features="old")
    with pytest.raises(dbmine.Error, match="no rows"):
        db.drift(before, f"{after} LIMIT 0")


@pytest.mark.parametrize("type", ["HUGEINT", "DECIMAL(38, 2)"])
def test_a_shift_in_digits_that_a_double_lacks_is_found(db, type):
    values = f"SELECT CAST('{10**24}' AS {type}) + i % 100 + {{}} AS x FROM range(500) t(i)"
    found = db.drift(values.format(0), values.format(50), features=["x"])
    assert found.select("distance, drifted").fetchall() == [(pytest.approx(0.5, abs=0.02), True)]


PRICES = "[9.99, 19.99][i % 2 + 1]"


@pytest.mark.slow
@pytest.mark.parametrize("execution", ["sql", "memory"])
@pytest.mark.parametrize("categorical", [None, "x"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.3e0", "0.1e0 + 0.2e0"),
        ("0e0", "0.1e0 + 0.2e0 - 0.3e0"),
        ("0.3e0 * (i % 3)", "0.1e0 * (i % 3) + 0.2e0 * (i % 3)"),
        ("i % 3 / 2", "i % 3 / 2 + (0.1e0 + 0.2e0 - 0.3e0)"),
        (f"{PRICES}::DOUBLE", f"{PRICES}::FLOAT"),
        (f"{PRICES}::FLOAT::DOUBLE", f"{PRICES}::DOUBLE"),
        (PRICES, f"{PRICES}::FLOAT"),
    ],
)
def test_rounding_is_no_drift(execution, categorical, before, after):
    tables = [f"SELECT {x} AS x FROM range(600) t(i)" for x in (before, after)]
    with dbmine.connect(execution=execution) as db:
        assert db.drift(*tables, categorical=categorical).fetchall() == [("x", 0, 0, 1, False, None)]


@pytest.mark.parametrize(("before", "after"), [(0.3, 0.3000000001), (1e9, 1e9 + 1), (1e-20, 2e-20)])
def test_a_small_real_move_is_drift(db, before, after):
    assert drift(db, {"x": [before] * 99}, {"x": [after] * 99})["x"]["drifted"]


def test_a_rounded_category_is_named_as_it_was_written(db):
    tables = [f"SELECT {x} AS x FROM range(600) t(i)" for x in ("9.99::DOUBLE", f"{PRICES}::FLOAT")]
    assert records(db.drift(*tables, categorical="x"))[0]["note"].startswith('new: "19.99"; "9.99" went')


@pytest.mark.parametrize("execution", ["sql", "memory"])
def test_a_null_does_not_make_tiny_values_pass_for_zero(execution):
    tables = [f"SELECT nullif(i % 9, 0) * {x}e-12 AS x FROM range(300) t(i)" for x in (1.1, 3.3)]
    with dbmine.connect(execution=execution) as db:
        assert db.drift(*tables).select("drifted").fetchall() == [(True,)]
