import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import dbmine
from tests.zoo import MODELS, TABLE, train

random = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "big": random.normal(size=2000),
        "small": random.normal(size=2000),
        "tier": random.choice([*"aab"], 2000),
    }
).assign(idle=random.integers(5, size=2000), y=lambda t: 3 * t.big + t.small + 4.0 * (t.tier == "b"))


def test_importance_is_the_error_that_a_shuffle_adds(db):
    model = db.linear(ROWS, target="y")
    found = model.importance(ROWS)
    # A term's values in two rows differ by the square root of two deviations.
    terms = {
        "big": 3 * ROWS.big,
        "tier": 4.0 * (ROWS.tier == "b"),
        "small": ROWS.small,
        "idle": 0 * ROWS.idle,
    }
    assert [row[:2] for row in found.fetchall()] == [
        (column, pytest.approx(2**0.5 * term.std(), rel=0.03, abs=1e-9)) for column, term in terms.items()
    ]
    assert 0 < found.fetchall()[0][2] < 0.15
    assert model.importance(ROWS[::-1]).fetchall() == [pytest.approx(row) for row in found.fetchall()]


def test_importance_of_a_classifier_is_in_log_loss_and_zero_for_what_it_never_reads(db):
    db.sql("CREATE TABLE t AS SELECT i % 2 x, i % 7 idle, (x = 0) <> (i % 20 < 2) y FROM range(40000) r(i)")
    db.cart("t", target="y", max_depth=1, prune="none", name="m")
    (x, idle) = db.sql("FROM dm_importance('m', 't')").fetchall()
    assert x[:2] == ("x", pytest.approx(0.4 * np.log(9), rel=0.05)) and idle == ("idle", 0, 0)
    assert "of the 40,000 rows" in db.notes().fetchall()[0][0]


def test_effects_are_mean_predictions_at_each_value(db):
    model = db.linear(ROWS, target="y")
    curve = model.effects(ROWS, "big").df()
    assert np.allclose(curve.prediction, ROWS.y.mean() + 3 * (curve.value - ROWS.big.mean()))
    assert curve.value.tolist() == np.sort(ROWS.big)[49::100].tolist() and set(curve["rows"]) == {100}
    assert model.effects(ROWS, "idle").df().value.tolist() == [0, 1, 2, 3, 4]
    a, b = model.effects(ROWS, "tier").fetchall()
    assert (a[0], a[2], b[1] - a[1]) == ("a", (ROWS.tier == "a").sum(), pytest.approx(4))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["c45_boosted", "bayes_net", "knn_regression", "linear_binary", "cart"])
def test_effects_equal_predictions_on_altered_rows(db, kind):
    model = train(db, kind, name="m")
    found = db.sql("FROM dm_effects('m', 'zoo', 'joined', points := 3)").fetchall()
    classes = [model.info["positive"]] if "positive" in model.info else model.info.get("classes", [None])
    assert len(found) == 4 * len(classes) and sum(row[2] for row in found) == 400 * len(classes)
    for value, prediction, _, label in found[-2:]:
        altered = f"SELECT * REPLACE (TRY_CAST('{value}' AS DATE) AS joined) FROM ({TABLE})"
        output = f"probability_{label}" if label else "prediction"
        assert model.predict(altered, True).aggregate(f"avg({output})").fetchall() == [
            pytest.approx((prediction,))
        ]
    assert {row[0] for row in model.importance("zoo", repeats=1).fetchall()} == {*MODELS[kind][1]["features"]}


@pytest.mark.parametrize("others", [100, 2000])
def test_effects_of_a_column_of_mostly_zeros(db, others):
    db.sql(
        f"CREATE TABLE t AS SELECT greatest({others} - i, 0) / 7 AS x, 2 * x AS y FROM range(20000) AS r(i)"
    )
    curve = db.linear("t", target="y").effects("t", "x", points=10).df()
    assert len(curve) == 10 and curve.value[0] == 0 and curve.value.iloc[-1] > 0.9 * others / 7
    assert curve["rows"].sum() == 20_000


def test_refusals(db):
    with pytest.raises(dbmine.Error, match="predicts a target"):
        train(db, "kmeans").importance("zoo")
    with pytest.raises(dbmine.Error, match='"noise" is not a feature'):
        train(db, "one_r").effects("zoo", "noise")
    with pytest.raises(dbmine.Error, match="no rows"):
        train(db, "one_r").importance("FROM zoo LIMIT 0")


def test_the_version_names_a_model_wherever_it_goes(db, tmp_path):
    model = train(db, "linear_binary", name="m")
    version = model.info["version"]
    model.save(tmp_path / "m.json")
    assert db.load_model(tmp_path / "m.json").info["version"] == version
    assert train(db, "linear_binary", "FROM zoo ORDER BY fee").info["version"] == version
    assert train(db, "linear_binary", l2=1.01).info["version"] != version
    assert db.models().select("version").fetchall() == [(version,)]
    header = model.export("postgres", threshold=0.25).split("SELECT")[0]
    assert f"version {version}" in header and "at least 0.25" in header


def test_a_catalog_from_before_versions_lists_and_takes_them(db):
    first = train(db, "one_r", name="a").info["version"]
    db.sql("ALTER TABLE dbmine.models DROP COLUMN version")
    assert db.models().select("version").fetchall() == [(first,)]
    second = train(db, "linear", name="b").info["version"]
    assert db.models().select("version").fetchall() == [(first,), (second,)]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it caps the address space")
def test_an_aggregate_over_a_scored_join_stays_in_memory():
    """With 26 classes, DuckDB's optimiser once took many gigabytes to plan each of these."""
    program = """if True:
        import resource, dbmine
        db = dbmine.connect()
        db.sql("SET threads = 2")
        columns = ", ".join(f"i % 26 + sin(i * {at + 1}) AS x{at}" for at in range(16))
        db.sql(f"CREATE TABLE t AS SELECT i, {columns}, 'c' || i % 26 AS y FROM range(520) AS r(i)")
        model = db.naive_bayes("t", target="y", exclude="i")
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**31,) * 2)
        joined = "FROM t JOIN range(500) AS r(i) USING (i)"
        assert ("rows", None, 500) in model.evaluate(joined).fetchall()
        assert len(model.predict(joined).aggregate("y, avg(probability)").fetchall()) == 26
        assert len(model.importance("t", repeats=1).fetchall()) == 16
    """
    subprocess.run([sys.executable, "-c", program], check=True, timeout=300)
