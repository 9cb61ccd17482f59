import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mutual_info_score

import dbmine
from dbmine.algorithms.dependencies import pairs
from tests.conftest import load, records


def by_pair(relation):
    return {(row["a"], row["b"]): row for row in records(relation)}


def mu(a, b):
    """From the share of pairs of rows that disagree on b: within the groups of a, and overall."""
    table = pd.crosstab(a, b).to_numpy()
    n, sizes = table.sum(), table.sum(axis=1)
    pdep, alone = ((table**2).sum(axis=1) / sizes).sum() / n, ((table.sum(axis=0) / n) ** 2).sum()
    return max(0, 1 - (1 - pdep) / (1 - alone) * (n - 1) / (n - len(sizes)))


@pytest.fixture(params=["memory", "sql"])
def either(request, monkeypatch):
    monkeypatch.setattr(pairs, "_CELLS_AT_ONCE", 3000)  # so that a few columns take several batches
    with dbmine.connect(execution=request.param) as db:
        yield db


def test_categories_agree_with_scipy_and_scikit_learn(either):
    chance = np.random.default_rng(0)
    shared = chance.integers(0, 1000, 900)
    codes = {
        f"k{k}": np.where(chance.random(900) < 0.5, shared, chance.integers(0, 1000, 900)) % k
        for k in (2, 4, 6, 300, 9, 30)
    }
    frame = pd.DataFrame(codes).map("v{}".format).mask(chance.random((900, 6)) < [0, 0.1, 0, 0, 0.3, 0])
    found, filled = by_pair(either.dependencies(frame)), frame.fillna("missing")
    assert len(found) == 30
    for (a, b), row in found.items():
        table = pd.crosstab(filled[a], filled[b])
        assert row["mutual_information"] == pytest.approx(mutual_info_score(filled[a], filled[b]))
        assert row["cramers_v"] == pytest.approx(stats.contingency.association(table))
        assert row["p_value"] == pytest.approx(stats.chi2_contingency(table, correction=False).pvalue)
        assert row["determines"] == pytest.approx(mu(filled[a], filled[b]))
        assert (row["correlation"], row["rows"]) == (None, 900)
    for pair, row in by_pair(either.dependencies(frame, target="K9")).items():
        assert pair[1] == "k9" and row == pytest.approx(found[pair])


def test_the_gains_of_the_weather_data(db):
    load(db, "weather_nominal")
    found = records(db.dependencies("weather_nominal", target="play"))
    bits = {row["a"]: round(row["mutual_information"] / math.log(2), 3) for row in found}
    assert bits == {"outlook": 0.247, "temperature": 0.029, "humidity": 0.152, "windy": 0.048}


@pytest.mark.parametrize("target", [None, "x"])
def test_correlations_agree_with_pandas(db, target):
    chance = np.random.default_rng(1)
    x = chance.normal(size=500)
    frame = pd.DataFrame(
        {"x": x, "far": 1e9 + x + chance.normal(size=500), "tiny": -1e-20 * x, "bit": x > 0.5}
    )
    frame = frame.astype(float).mask(chance.random((500, 4)) < [0.2, 0.2, 0, 0]).assign(same=2.5, wild=np.inf)
    expected = frame.assign(far=frame.far - 1e9).corr()
    for (a, b), row in by_pair(db.dependencies(frame, target=target)).items():
        assert row["correlation"] == (None if np.isnan(expected[a][b]) else pytest.approx(expected[a][b]))


def test_a_curve_is_seen_where_correlation_sees_nothing(db):
    row = by_pair(db.dependencies("SELECT i / 7 AS x, i * i / 9 AS y FROM range(-500, 501) r(i)"))["x", "y"]
    assert abs(row["correlation"]) < 1e-9 and row["adjusted_v"] > 0.6


def test_functions_are_found_and_identifiers_fool_nothing(either):
    chance = np.random.default_rng(2)
    zips = 10_000 + 37 * chance.integers(0, 400, 3000)
    frame = pd.DataFrame(
        {
            "id": np.arange(3000),
            "code": [f"c{at}" for at in chance.permutation(3000)],
            "noise": [f"n{at}" for at in chance.integers(0, 900, 3000)],
            "zip": zips,
            "city": [f"city{code % 7}" for code in zips],
        }
    )
    assert {a for a, _ in by_pair(either.dependencies(frame))} == {"noise", "zip", "city"}
    found = by_pair(either.dependencies(frame, features=list(frame)))
    assert found["zip", "city"]["determines"] == 1
    assert max(row["determines"] for pair, row in found.items() if pair != ("zip", "city")) < 0.03
    assert found["code", "city"]["cramers_v"] is None
    assert found["noise", "city"]["cramers_v"] > 0.5 and found["noise", "city"]["adjusted_v"] < 0.15


def test_a_function_of_very_many_values(either):
    query = (
        "SELECT 'p' || i % 3000 AS product, 'b' || i % 1500 AS brand, i % 3 AS kind FROM range(12000) r(i)"
    )
    found = by_pair(either.dependencies(query))
    assert found["product", "brand"]["determines"] == found["brand", "kind"]["determines"] == 1
    assert found["kind", "product"]["determines"] < 0.01 and found["product", "kind"]["rows"] == 4000
    assert "commonest" in either.notes().fetchall()[-1][0]


def test_false_alarms_are_as_rare_as_the_p_value_says(db):
    frame = pd.DataFrame(np.random.default_rng(3).normal(size=(2000, 40)))
    found = db.dependencies(frame).df()
    assert 0.03 < (found.p_value < 0.05).mean() < 0.07
    assert found.determines.max() < 0.01 and found.adjusted_v.round(6).is_monotonic_decreasing


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": "x"}, "usable columns, not 1"),
        ({"target": "id"}, "set aside"),
        ({"target": "z"}, 'no column "z"'),
    ],
)
def test_faults_are_explained(db, options, message):
    with pytest.raises(dbmine.Error, match=message):
        db.dependencies("SELECT i AS id, i % 2 AS x, i % 3 AS y FROM range(30) r(i)", **options)
