import numpy as np
import pyarrow as pa
import pytest

import dbmine
from dbmine.algorithms.deviations.anomalies import baselines, spreads
from dbmine.engines.resources import Resources
from tests.conftest import records


def flagged(db, columns, **options):
    found = db.outliers(pa.table(columns), **options).fetchnumpy()["is_outlier"]
    return np.flatnonzero(found).tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([5, 5, 5], []),
        ([5], []),
        ([0] * 6 + [500], [6]),
        ([0] * 5 + [1, 500], [6]),
        ([7] * 9 + [8, 6, -900], [11]),
        ([0.3] * 9 + [0.1 + 0.2] * 8 + [0.4] * 3, []),
        ([10, 11, 9, 10, 11, 9, 10, 1000000], [7]),
        ([1.0, 2.0, None, float("nan"), 3.0, float("-inf"), 1e300, 2.5], [5, 6]),
        ([0] * 90 + [1] * 10, []),
    ],
)
def test_small_columns(db, values, expected):
    assert flagged(db, {"x": values}) == expected


def test_the_source_comes_back_in_order_with_reasons(db):
    table = pa.table({"g": ["a", None] * 20, 'x0 "q"': [10, 500, 11, 510] * 9 + [10, 500, 505, 505]})
    found = records(db.outliers(table, group_by="g"))
    assert [{key: row[key] for key in table.column_names} for row in found] == table.to_pylist()
    assert [row["reason"] for row in found if row["is_outlier"]] == ['x0 "q" 505 is far above the usual 10.5']
    assert all(row["reason"] is None for row in found if not row["is_outlier"])


@pytest.mark.parametrize("group_by", [None, "g"])
def test_each_reason_names_its_own_column_among_many(db, monkeypatch, group_by):
    monkeypatch.setattr(spreads, "_COLUMNS_AT_ONCE", 2)
    source = """SELECT 1 AS g, if(i = 1, 90.5, i % 3 / 2) AS a, if(i = 2, -9007199254740993, i % 3) AS b,
        DATE '2020-01-01' + if(i = 3, 366, i % 3)::INT AS c, if(i = 4, 'z', 'y') AS d, NULL::DOUBLE AS e
        FROM range(201) t(i)"""
    found = db.outliers(source, features=[*"aebcd"], group_by=group_by).filter("is_outlier")
    assert [row[-1] for row in found.fetchall()] == [
        "a 90.5 is far above the usual 0.5",
        "b -9007199254740993 is far below the usual 1",
        "c 2021-01-01 is far above the usual values",
        "d = z is rare: 1 of 201 rows",
    ]


def test_scores_follow_their_formulas(db):
    x = np.random.default_rng(0).lognormal(size=200)
    away = np.abs(x - np.median(x))
    expected = {
        "zscore": np.abs(x - x.mean()) / x.std(ddof=1),
        "mad": away / (1.4826 * np.median(away) * 1.02),
    }
    for method, scores in expected.items():
        assert db.outliers(pa.table({"x": x}), method=method).fetchnumpy()["score"] == pytest.approx(scores)


@pytest.mark.parametrize("kind", ["normal", "lognormal", "exponential", "poisson"])
def test_planted_values_are_found_among_few_false_alarms(db, kind):
    x = getattr(np.random.default_rng(1), kind)(size=20_000).astype(float)
    x[[7, 900]] = [5000, -40]
    found = flagged(db, {"x": x})
    assert {7, 900} <= set(found) and len(found) <= 22


def test_a_sample_gives_the_same_answer_in_any_row_order(db, monkeypatch):
    monkeypatch.setattr(spreads, "SAMPLE", 500)
    rng = np.random.default_rng(2)
    table = pa.table({"g": np.arange(5000) < 20, "x": np.append(rng.normal(size=4999), 30)})
    first, second = (
        db.outliers(rows, group_by="g").order("x").fetchall()
        for rows in (table, table.take(rng.permutation(5000)))
    )
    assert first == second and first[-1][3]


def test_rare_values_and_rare_pairs(db):
    city, country = ["Paris", "Lyon", "Bonn", "Köln"] * 100, ["FR", "FR", "DE", "DE"] * 100
    city[8], country[20] = "Pari's", "DE"
    found = records(db.outliers(pa.table({"city": city, "country": country})))
    assert {at: row["reason"] for at, row in enumerate(found) if row["is_outlier"]} == {
        8: "city = Pari's is rare: 1 of 400 rows",
        20: "city = Paris with country = DE is a rare combination: 1 where 50 rows are expected",
    }


def test_a_long_tail_and_independent_columns_are_not_unusual(db):
    rng = np.random.default_rng(3)
    columns = {f"c{k}": [f"v{x}" for x in rng.integers(k, size=5000)] for k in (2, 5, 20)}
    assert flagged(db, {**columns, "tail": [f"p{x}" for x in rng.zipf(1.5, 5000)]}) == []


def days(values):
    return {"day": np.datetime64("2024-01-01") + np.arange(len(values)), "x": values}


@pytest.mark.parametrize("season", [7, "week", None])
def test_a_weekend_value_on_a_weekday(db, season):
    x = np.tile([100.0] * 5 + [20] * 2, 20) + np.random.default_rng(4).normal(size=140)
    x[100] = 20
    columns = {key: np.delete(values, [30, 31, 64]) for key, values in days(x).items()}
    assert flagged(db, columns, time="day", season=season) == [97]


@pytest.mark.parametrize("length", [1, 5, 20])
def test_an_incident_does_not_become_the_baseline(db, length):
    x = np.random.default_rng(5).normal(size=200)
    x[100 : 100 + length] += 50
    x[130] += 12
    assert flagged(db, days(x), time="day") == [*range(100, 100 + length), 130]


def test_a_lasting_shift_is_accepted_in_the_end(db):
    found = flagged(db, days(np.random.default_rng(6).normal(size=400) + np.repeat([0, 30], 200)), time="day")
    assert found[0] == 200 and found[-1] < 260


@pytest.mark.parametrize("noise", [0, 1])
def test_a_dip_in_a_trend_that_is_ordinary_overall(db, noise):
    x = np.arange(300) * 2.0 + noise * np.random.default_rng(7).normal(size=300)
    x[250] = 300
    assert flagged(db, days(x), time="day") == [250]
    assert flagged(db, {"x": x}) == []


@pytest.mark.parametrize(
    "values",
    [
        [0] * 6 + [500],
        [0] * 5 + [1, 500],
        [0] * 4 + [2, 500],
        [0] * 9 + [1, 0, 2, 500],
        [10, 11, 9, 10, 11, 9, 10, 1000000],
    ],
)
def test_short_series(db, values):
    assert flagged(db, days(values), time="day") == [len(values) - 1]


def test_blocks_and_row_order_leave_the_scores_alone(db, monkeypatch):
    rng = np.random.default_rng(9)
    x = np.where(rng.random(3000) < 0.1, np.nan, rng.standard_t(2, 3000))
    table = pa.table({"g": rng.integers(3, size=3000), "t": rng.integers(400, size=3000), "x": x})
    options = {"time": "t", "group_by": "g", "window": 5}
    whole = db.outliers(table, **options).order("ALL").fetchall()
    monkeypatch.setattr(Resources, "batch_rows", lambda *_: 2)
    assert repr(db.outliers(table.take(rng.permutation(3000)), **options).order("ALL").fetchall()) == repr(
        whole
    )


@pytest.mark.parametrize("season", [None, 5, "week"])
def test_rows_with_times_of_their_own_score_as_gathered_points_do(db, monkeypatch, season):
    rng = np.random.default_rng(10)
    x = np.where(rng.random(3000) < 0.1, np.nan, rng.standard_t(2, 3000))
    table = pa.table({"g": rng.integers(2, size=3000), **days(x), "z": rng.normal(size=3000)})
    table = table.take(rng.permutation(3000))
    options = {"time": "day", "group_by": "g", "window": 5, "season": season}
    with monkeypatch.context() as patch:
        patch.setattr(baselines, "_rows_as_points", lambda *_: None)
        gathered = db.outliers(table, **options).fetchall()
    monkeypatch.setattr(Resources, "batch_rows", lambda *_: 56)
    assert repr(db.outliers(table, **options).fetchall()) == repr(gathered)


@pytest.mark.parametrize("odd", [150, None])
def test_one_shared_or_missing_time_among_many(db, odd):
    x = np.random.default_rng(11).normal(size=201) + 40 * np.isin(np.arange(201), [100, 200])
    assert flagged(db, {"t": [*range(200), odd], "x": x}, time="t") == ([100, 200] if odd else [100])


def test_false_alarms_in_time_are_rare(db):
    rng = np.random.default_rng(8)
    columns = {"g": np.arange(10_000) % 50, "t": np.arange(10_000) // 50, "x": rng.normal(size=10_000)}
    assert len(flagged(db, columns, time="t", group_by="g")) <= 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Set prefix"),
        ({"prefix": "o_", "season": 7}, "need time"),
        ({"prefix": "o_", "time": "x", "season": "week"}, "needs a date"),
        ({"prefix": "o_", "exclude": ["x", "score"]}, "no column"),
    ],
)
def test_bad_input_is_refused(db, options, message):
    with pytest.raises(dbmine.Error, match=message):
        db.outliers("SELECT 1 AS x, 2 AS score", **options)


def test_rounding_in_the_last_digit_is_no_deviation(db):
    source = "SELECT CASE WHEN i = 0 THEN 0.3e0 ELSE 0.1e0 + 0.2e0 END AS v FROM range(20) AS r(i)"
    assert db.outliers(source).max("score").fetchall() == [(0,)]


@pytest.mark.parametrize("time", [None, "day"])
@pytest.mark.parametrize("method", ["robust", "mad", "zscore"])
def test_sums_that_differ_by_rounding_are_one_value(db, time, method):
    x = np.where(np.arange(60) % 13 == 12, sum([0.001] * 300), 0.3)
    assert flagged(db, days(x), time=time, features="x", method=method) == []


def test_a_daily_season_is_found_unless_it_is_declined(db):
    hours = np.arange(24 * 20)
    x = 50.0 * (hours % 24 == 9) + np.random.default_rng(12).normal(size=len(hours))
    x[24 * 15 + 9] = 0
    columns = {"t": np.datetime64("2024-01-01T00:00:00") + hours * 3600, "x": x}
    assert flagged(db, columns, time="t") == [24 * 15 + 9]
    assert "earlier days" in str(db.notes().fetchall())
    assert len(flagged(db, columns, time="t", season=1)) >= 19


def test_running_medians_are_refused_under_sql_execution():
    with dbmine.connect(execution="sql") as db, pytest.raises(dbmine.Error, match='execution "sql"'):
        db.outliers(pa.table(days([1, 2, 3])), time="day")


@pytest.mark.parametrize("method", ["robust", "mad", "zscore"])
@pytest.mark.parametrize("rows", [1, 2, 301, pytest.param(110_000, marks=pytest.mark.slow)])
def test_the_same_scores_in_memory_and_in_sql(db, method, rows):
    source = f"""SELECT exp(u * 5) AS up, if(i % 9 = 1, NULL, -exp(hash(i, 1) % 999 / 200)) AS down,
        if(i % 97 = 5, 'inf'::DOUBLE, u) AS far, (i % 100 = 7)::INT AS few,
        if(i % 4 = 0, i % 13, 0) AS part_zero,
        if(i = 9, 'inf'::DOUBLE, NULL) AS empty, 1.5 + (i = 11)::INT AS price, 'v' || floor(u ** 9 * 9) AS t,
        TIMESTAMP '2020-01-01' + to_hours(if(i = 3, 9999, i % 50)) AS moment
        FROM (SELECT i, hash(i) % 1000003 / 1000003 AS u FROM range({rows}) AS r(i))"""
    options = {"method": method, "features": db.sql(source).columns}
    with dbmine.connect(execution="sql") as by_sql:
        found, expected = (each.outliers(source, **options).fetchnumpy() for each in (db, by_sql))
    np.testing.assert_allclose(found["score"], expected["score"], rtol=1e-9, atol=1e-12)
    assert found["reason"].tolist() == expected["reason"].tolist()
