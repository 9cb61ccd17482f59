"""Whatever is worked out from a table's snapshot is what the engine gives from the table."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dbmine
from dbmine.call import Call
from dbmine.columns import sampling
from dbmine.columns.deciles import _tenths, decile_counts
from dbmine.columns.leak_cells import counted_in_engine, counted_in_memory
from dbmine.columns.moments import moments
from dbmine.columns.preparation import prepare
from dbmine.columns.samples import sorted_sample
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import sql

HELD = {
    "real": "if(i % 7 = 0, NULL, if(i % 11 = 0, 'nan'::DOUBLE, sin(i) * 1e5))",
    "single": "cos(i)::FLOAT",
    "far": "1e12 + sin(i * 3)",
    "tiny": "sin(i * 5) * 1e-200",
    "noise": "if(i % 2 = 0, 0.3::DOUBLE, 0.1::DOUBLE + 0.2::DOUBLE)",
    "whole": "(i * i % 1001 - 500)::SMALLINT",
    "price": "((i * 37 % 9973 - 3000) / 100)::DECIMAL(18, 2)",
    "day": "if(i = 5, 'infinity'::DATE, DATE '1960-01-01' + (i * 13 % 9000)::INT)",
    "moment": "TIMESTAMP '2020-01-01' + to_microseconds(i * i * 977)",
    "hour": "TIME '00:00' + to_seconds(i * 7 % 86400)",
    "flag": "if(i % 5 = 0, NULL, i % 3 = 0)",
    "empty": "NULL::INTEGER",
}
ROUNDED = {"huge": "9007199254740992 + i % 5", "fine": "(i / 7)::DECIMAL(38, 20)"}


def dataset(execution, columns, rows=3000, target="i % 3", weight="1 + i % 4 / 2", copies=1):
    db = dbmine.connect(execution=execution)
    cells = ", ".join(f"{value} AS {column}" for column, value in columns.items())
    db.sql(
        f"CREATE TABLE t AS SELECT {cells}, {target} y, {weight} w FROM range({rows}) r(i), range({copies})"
    )
    engine = DuckDBEngine(db.connection)
    options = {"target": "y", "weight": "w", "features": [*columns], "seed": 3}
    return prepare(Call(db._session, engine, "test"), engine.open("t"), options)


@pytest.fixture(scope="module")
def both():
    return [dataset(execution, HELD | ROUNDED) for execution in ("auto", "sql")]


def test_the_profile(both):
    held, scanned = both
    assert held.features == scanned.features and held.roles == scanned.roles
    assert [f.name for f in held.features if held.held([f])] == [*HELD]
    assert not scanned.snapshots


def test_the_numbers_and_draws(both):
    held, engine = both[0], both[0].engine
    key = held.features[: len(HELD)]
    ordered = [feature for feature in key if not feature.categorical]
    cells = [sql("coalesce({x}, 'nan')", x=feature.number) for feature in ordered]
    query = sql("SELECT draw, {cells} FROM ({drawn})", cells=cells, drawn=sampling.quick_draws(held, key))
    draws, *numbers = zip(*engine.fetch(query), strict=True)
    assert sampling.held_draws(held, key).tolist() == [*draws]
    np.testing.assert_array_equal(held.held(ordered).numbers(ordered), numbers)


@pytest.mark.parametrize("size", [500, 5000])
def test_samples(both, size):
    held, scanned = (sorted_sample(each, each.features[: len(HELD)], size) for each in both)
    assert (held.caught, held.different) == (scanned.caught, scanned.different)
    assert [x.tolist() for x in held.values] == [x.tolist() for x in scanned.values]


def test_a_smaller_sample_is_taken_from_a_larger_one():
    first, second = (
        dataset("sql", {key: HELD[key] for key in ("real", "single", "day", "flag")}) for _ in range(2)
    )
    sorted_sample(first, first.features, 1500)
    first.engine.tracer = pytest.fail
    nested, alone = (sorted_sample(each, each.features[:3], 400).values for each in (first, second))
    assert [x.tolist() for x in nested] == [x.tolist() for x in alone]


@pytest.mark.parametrize("execution", ["auto", "sql"])
def test_a_much_repeated_row_neither_floods_a_sample_nor_bends_the_deciles(execution):
    training = dataset(execution, {"x": "sin(i)"}, rows=2, target="0", weight="1", copies=30_000)
    assert all(
        len(sorted_sample(training, training.features, size).values[0]) <= size + 2 for size in (99, 39_000)
    )
    assert decile_counts(training, training.features)["x"].rows == (30_000, 30_000)


@pytest.mark.parametrize("classes", [1, 3])
def test_moments(both, classes):
    features = [f for f in both[0].features[: len(HELD)] if not f.categorical and f.present]
    snapshot = both[0].held(features)
    for training in both:
        found = moments(training, features, classes)[1]
        for at, x in enumerate(snapshot.numbers(features)):
            for label in range(classes):
                rows = ~np.isnan(x) & (snapshot.y % classes == label)
                unit, w = np.ptp(x[rows]) or 1, snapshot.w[rows]
                away = (x[rows] - x[rows][0]) / unit
                mean = np.average(away, weights=w)
                spread = np.sqrt(np.average((away - mean) ** 2, weights=w)) * unit
                assert found.rows[at, label] == rows.sum()
                assert found.mean[at, label] == pytest.approx(x[rows][0] + mean * unit, rel=1e-9, abs=0)
                assert found.spread[at, label] == pytest.approx(spread, rel=1e-9, abs=0)


@pytest.mark.parametrize("mean", [None, 0.7])
def test_the_cells_of_the_check_for_leaks(both, mean):
    held = both[0]
    features = [f for f in held.features[: len(HELD)] if not f.categorical and f.present]
    ((_, scanned),) = counted_in_engine(held.engine, held.rows, held.count, features, mean)
    ((_, counted),) = counted_in_memory(held.held(features), held.count, features, mean)
    assert counted.keys() == scanned.keys()
    for key, column in counted.items():
        np.testing.assert_allclose(column, scanned[key], atol=1e-9)


def test_a_table_past_the_memory_budget_is_not_held(db):
    db.sql("SET memory_limit = '100MB'")
    engine = DuckDBEngine(db.connection)
    cells = ", ".join(f"i % {n + 2} AS x{n}" for n in range(8))
    db.sql(f"CREATE TABLE t AS SELECT {cells} FROM range(300000) r(i)")
    assert not prepare(Call(db._session, engine, "test"), engine.open("t"), {}).snapshots


@settings(max_examples=60, deadline=None)
@given(st.lists(st.integers(0, 25) | st.just(7), min_size=1, max_size=120))
def test_deciles_cut_where_the_middles_of_runs_pass_a_tenth(values):
    different, rows = np.unique(values, return_counts=True)
    tenth, heavy = (2 * rows.cumsum() - rows) * 5 // len(values), rows * 10 >= len(values)
    cuts = ((different[:-1] + different[1:]) / 2)[(np.diff(tenth) > 0) | heavy[:-1] | heavy[1:]]
    found = _tenths(np.sort(np.array(values, float)))
    assert [*found.cuts] == cuts.tolist()
    assert [*found.rows] == np.bincount(np.searchsorted(cuts, values)).tolist()
