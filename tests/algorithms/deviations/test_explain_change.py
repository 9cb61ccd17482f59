import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbmine
from dbmine.algorithms.deviations.comparison.metrics import parse_metric
from dbmine.engines.fragments import name
from dbmine.engines.tables import Table
from tests.conftest import records

LEVELS = {"region": ["EU", "US", "JP", "BR"], "plan": ["free", "pro", "team"], "device": ["web", "app"]}


def sales(seed, size=6000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({column: rng.choice(values, size) for column, values in LEVELS.items()})
    return frame.assign(amount=rng.gamma(9, 10, size), paid=rng.random(size) < 0.3)


def scaled(frame, where, factor):
    return frame.assign(amount=frame.amount * np.where(frame.eval(where), factor, 1))


def segments(db, before, after, metric="amount", **options):
    found = db.explain_change(before, after, metric=metric, dimensions=list(LEVELS), **options)
    return [row[0] for row in found.fetchall()]


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["amount", "avg(amount)", "sum(amount) / count(*)"])
@pytest.mark.parametrize("seed", [0, 1], ids=["the same rows", "other rows"])
@pytest.mark.parametrize(
    "planted",
    [
        {"region": "EU"},
        {"device": "app"},
        {"region": "US", "plan": "pro"},
        {k: v[0] for k, v in LEVELS.items()},
    ],
)
def test_a_planted_segment_is_the_whole_answer(db, metric, seed, planted):
    after = scaled(sales(seed), " and ".join(f"{k} == '{v}'" for k, v in planted.items()), 0.5)
    assert segments(db, sales(0), after, metric) == [" and ".join(f"{k} = {v}" for k, v in planted.items())]


def test_the_figures_are_those_of_the_segment(db):
    before = sales(0)
    after = scaled(scaled(before, "region == 'EU' and plan == 'pro'", 3), "region == 'JP'", 0.7)
    found = records(db.explain_change(before, after, metric="sum(amount)"))
    assert [row["segment"] for row in found] == ["region = EU and plan = pro", "region = JP"]
    for row in found:
        for side, frame in (("before", before), ("after", after)):
            rows = db.connection.from_df(frame).filter(row["segment_sql"])
            assert (row[side], row[f"rows_{side}"]) == pytest.approx(
                rows.aggregate("sum(amount), count(*)").fetchall()[0]
            )
        assert row["contribution"] == pytest.approx(row["after"] - row["before"])
    assert sum(row["share"] for row in found) == pytest.approx(1)
    assert len(segments(db, before, after, top_k=1)) == 1
    assert " and " not in "".join(segments(db, before, after, max_size=1))


def test_overlapping_segments_add_up_to_the_change(db):
    after = scaled(scaled(sales(0), "region == 'EU'", 2), "plan == 'pro'", 2)
    found = records(db.explain_change(sales(0), after, metric="avg(amount)"))
    assert sum(row["contribution"] for row in found) == pytest.approx(
        after.amount.mean() - sales(0).amount.mean()
    )


def test_a_rate_a_count_and_a_null_segment(db):
    before, after = sales(0), sales(1)
    assert segments(db, before, after.assign(paid=after.paid & (after.plan != "team")), "paid") == [
        "plan = team"
    ]
    assert segments(db, before, after.query("region != 'BR'"), "count(*)") == ["region = BR"]
    more = pd.concat([after, sales(2, 500).assign(plan=None)])
    assert segments(db, before, more) == ["plan IS NULL"]


def test_a_mean_that_moves_only_by_its_mix(db):
    before, after = (scaled(sales(seed), "plan == 'team'", 5) for seed in (0, 1))
    assert (
        segments(db, before, pd.concat([after, after.query("plan == 'team'")]), "avg(amount)")[0]
        == "plan = team"
    )


def test_a_general_rise_is_one_segment_and_hides_no_exception(db):
    grown = scaled(sales(1), "amount > 0", 1.2)
    assert segments(db, sales(0), grown) == ["all rows"]
    assert (
        segments(db, sales(0), scaled(grown, "region == 'US' and plan == 'pro'", 0.3))[0]
        == "region = US and plan = pro"
    )


def test_tables_that_are_already_summaries(db):
    before = pd.DataFrame(itertools.product(*LEVELS.values()), columns=list(LEVELS)).assign(
        amount=range(100, 124)
    )
    assert segments(db, before, before) == []
    assert segments(db, before, scaled(before, "region == 'JP' and plan == 'pro'", 0.9)) == [
        "region = JP and plan = pro"
    ]
    two = "FROM (VALUES ('a', 100), ('b', {})) t(shop, amount)"
    assert db.explain_change(two.format(100), two.format(60), metric="amount").fetchall()[0][:4] == (
        "shop = b",
        100,
        60,
        -40,
    )


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["amount", "paid"])
def test_false_alarms_are_rare(db, metric):
    assert sum(bool(segments(db, sales(seed, 800), sales(seed + 99, 800), metric)) for seed in range(20)) <= 1


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(["sum", "avg", "count", "(", ")", "/", "*", '"', "x", " ", ";", "a)b"])).map(
        "".join
    )
)
def test_a_metric_is_made_of_known_columns_or_refused(text):
    try:
        metric = parse_metric(text, Table("t", name("t"), {"x": "DOUBLE", "a)b": "DOUBLE"}))
    except dbmine.Error:
        return
    assert set(metric.columns) <= {"x", "a)b"}


@pytest.mark.parametrize(
    ("metric", "message"),
    [("max(amount)", "is not a column"), ("amuont", "nearest"), ("region", "must be a number")],
)
def test_a_bad_metric_is_refused(db, metric, message):
    with pytest.raises(dbmine.Error, match=message):
        segments(db, sales(0, 50), sales(1, 50), metric)


def test_a_quoted_column_may_have_spaces_around_it(db):
    rows = """SELECT 'a' AS g, {} AS "fee (eur)" FROM range(50)"""
    found = db.explain_change(rows.format(1), rows.format(2), metric='SUM( "fee (eur)" )')
    assert found.select("before, after").fetchall() == [(50, 100)]


@pytest.mark.parametrize("metric", ["x", "avg(x)"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("0.3e0", "if(i % 3 = 0, 0.1e0 + 0.2e0, 0.3e0)"),
        ("0.3e0", "0.1e0 + 0.2e0"),
        ("[9.99, 19.99, 5][i % 3 + 1]::DOUBLE", "[9.99, 19.99, 5][i % 3 + 1]::FLOAT"),
    ],
)
def test_rounding_is_no_change(db, metric, before, after):
    tables = [f"SELECT 'r' || i % 3 AS region, {x} AS x FROM range(900) t(i)" for x in (before, after)]
    assert db.explain_change(*tables, metric=metric).fetchall() == []


def test_a_price_is_one_segment_however_it_is_stored(db):
    query = (
        "SELECT [9.99, 19.99, 5][i % 3 + 1]::{} AS price, if(i % 3 = 0, {}, 1) AS units FROM range(900) t(i)"
    )
    tables = [query.format("DOUBLE", 1), query.format("FLOAT", 2)]
    (found,) = records(db.explain_change(*tables, metric="units", dimensions="price"))
    assert (found["segment"], found["before"], found["after"]) == ("price = 9.99", 300, 600)
    assert [len(db.sql(table).filter(found["segment_sql"])) for table in tables] == [300, 300]


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("count(distinct x)", "uses DISTINCT"),
        ('sum(x) / COUNT( DISTINCT "x")', "uses DISTINCT"),
        ("count(distinct(x))", "uses DISTINCT"),
        ("sum(x * x)", "Compute anything else as a column"),
        ("sum(case when x > 1 then 1 end)", "Compute anything else as a column"),
        ("x * 2", "Compute anything else as a column"),
        ("sum(xx)", 'no column "xx"'),
    ],
)
def test_a_metric_that_cannot_be_split_says_why(db, metric, message):
    with pytest.raises(dbmine.Error, match=message):
        db.explain_change("SELECT 1 AS x, 'a' AS c", "SELECT 2 AS x, 'a' AS c", metric=metric)


@pytest.mark.parametrize("metric", ["amount", "avg(amount)"])
def test_the_same_segments_in_memory_and_in_sql(db, metric):
    after = scaled(scaled(sales(0), "region == 'EU' and plan == 'pro'", 3), "device == 'app'", 0.7)
    with dbmine.connect(execution="sql") as by_sql:
        expected = by_sql.explain_change(sales(0), after, metric=metric).fetchall()
    assert len(expected) > 1
    assert db.explain_change(sales(0), after, metric=metric).fetchall() == [*map(pytest.approx, expected)]
