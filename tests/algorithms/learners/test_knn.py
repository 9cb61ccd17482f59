import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

import dbmine
from dbmine.algorithms.learners.nearest import model as neighbours
from dbmine.algorithms.learners.nearest import reference
from dbmine.algorithms.learners.nearest.distances import IN_NUMPY, Space
from dbmine.algorithms.learners.nearest.search import Index
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.resources import Resources
from tests import zoo
from tests.conftest import records

METRICS = ["euclidean", "manhattan", "cosine"]


def cloud(rows, columns, seed):
    values = np.random.default_rng(seed).normal(size=(rows, columns)) * np.arange(1, columns + 1) + 1
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.slow
@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    ("vote", "scale", "columns"),
    [("uniform", "zscore", 3), ("distance", "none", 14), ("distance", "zscore", 8)],
)
def test_it_equals_scikit_learn(db, metric, vote, scale, columns):
    known, new = cloud(2500, columns, 0), cloud(150, columns, 1)
    amounts = np.random.default_rng(2).normal(size=len(known))
    labels = np.digitize(amounts, [-0.5, 0.5])
    scaler = StandardScaler(with_mean=scale == "zscore", with_std=scale == "zscore").fit(known)
    ours = {"target": "y", "k": 6, "metric": metric, "vote": vote, "scale": scale}
    theirs = {"n_neighbors": 6, "metric": metric, "weights": vote}

    peer = KNeighborsClassifier(**theirs).fit(scaler.transform(known), labels)
    scored = db.knn(known.assign(y=labels), **ours).predict(new, probabilities=True).df()
    np.testing.assert_array_equal(scored["prediction"], peer.predict(scaler.transform(new)))
    np.testing.assert_allclose(
        scored.filter(like="probability_"), peer.predict_proba(scaler.transform(new)), atol=1e-7
    )

    peer = KNeighborsRegressor(**theirs).fit(scaler.transform(known), amounts)
    scored = db.knn(known.assign(y=amounts), **ours).predict(new).df()
    np.testing.assert_allclose(scored["prediction"], peer.predict(scaler.transform(new)), atol=1e-7)


@settings(max_examples=100)
@given(
    st.sampled_from(METRICS),
    st.sampled_from([1, 7, 300, 2600]),
    st.sampled_from([0, 1, 3, 13]),
    st.sampled_from([(), (3,), (2, 100), (400,), (2, 500, 900)]),
    st.sampled_from(["lattice", "tails", "offset", "tiny", "huge"]),
    st.sampled_from([1, 4, 50]),
)
def test_the_search_is_brute_force_ties_included(metric, rows, axes, levels, shape, k):
    random, k, levels = np.random.default_rng(rows + axes), min(k, rows), levels or (() if axes else (2,))
    normal = random.normal(size=(rows + 20, axes))
    cells = {"lattice": normal.round(), "tails": normal**31, "offset": normal + 1e9, "tiny": normal * 1e-25}
    cells["huge"] = normal * 1e154
    cells = np.column_stack([cells[shape], *(random.integers(size, size=rows + 20) for size in levels)])
    points, queries = cells[:rows], cells[rows - 1 :]
    space = Space(metric, tuple(random.choice([1, 0.3], axes)))
    with np.errstate(over="ignore"):
        distances = space.distance(IN_NUMPY, list(queries.T[:, :, None]), list(points.T))
    for uncompiled in np.inf, 0:
        found = Index(space, points, k, uncompiled).nearest(queries, Resources(2, 2**30))
        np.testing.assert_array_equal(found.positions, np.argsort(distances, axis=1, kind="stable")[:, :k])


@pytest.mark.parametrize("metric", METRICS)
def test_the_kernel_and_plain_sql_agree_in_every_interface(db, metric):
    db.sql(f"CREATE TABLE zoo AS {zoo.TABLE}")
    options = {"features": ["visits", "plan", "active"], "weight": "id", "vote": "distance"}
    model = db.knn("FROM zoo WHERE id <= 120", target="spend", metric=metric, name="m", **options)
    expected = model.predict("zoo").df()["prediction"]
    for query in ["FROM dm_predict('m', 'zoo')", "FROM dbmine.m('zoo')", model.export(source="zoo")]:
        np.testing.assert_allclose(db.sql(query).df()["prediction"], expected, rtol=1e-12)


def test_predict_in_sql_and_evaluate_use_the_kernel(db, monkeypatch):
    zoo.train(db, "knn", name="m")
    monkeypatch.delattr(neighbours, "nearest")
    assert len(db.sql("FROM dm_predict('m', 'zoo')").fetchall()) == 400
    assert db.sql("FROM dm_evaluate('m', 'zoo')").fetchall()


def test_categories_and_gaps_add_mismatches(db):
    known = "FROM (VALUES (0.0, 'a', 1.5), (0.9, 'b', 2.5), (9.0, NULL, 3.5), (NULL, 'b', 4.5)) AS v(x, c, y)"
    model = db.knn(known, target="y", k=1, scale="none")
    new = "FROM (VALUES (0.0, 'b'), (-0.2, 'b'), (4.95, NULL), (NULL, 'new'), (0.5, 'new')) AS v(x, c)"
    assert [row["prediction"] for row in records(model.predict(new))] == [2.5, 1.5, 4.5, 4.5, 2.5]


def test_a_row_at_distance_zero_outvotes_the_rest(db):
    known = "FROM (VALUES (1.0, 'a'), (1.001, 'b'), (1.002, 'b')) AS v(x, y)"
    model = db.knn(known, target="y", vote="distance")
    assert model.predict("SELECT 1.0 AS x").fetchall()[0][1:] == ("a", 1.0)
    assert "k is lowered from 5" in model.info["notes"][0]


def test_ties_do_not_depend_on_row_order_or_favour_a_class(db):
    rows = "SELECT i % 40 AS x, i // 40 % 5 > 0 AS y FROM range(4000) AS r(i) ORDER BY "
    first, second = (db.knn(rows + order, target="y", k=9) for order in ("y", "hash(i)"))
    assert first.fitted.reference == second.fitted.reference
    assert first.info["reference_rows"] == 40 * 9
    assert first.predict("FROM range(40) AS r(x)").df()["prediction"].mean() > 0.9


def test_a_saved_model_does_not_follow_its_source(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT i / 2 AS x, i > 4 AS y FROM range(10) AS r(i)")
    db.knn("t", target="y", k=1).save(tmp_path / "m.json")
    db.sql("DROP TABLE t")
    assert db.load_model(tmp_path / "m.json").predict("SELECT 4 AS x").fetchall() == [(4, True, 1.0)]


def test_refusals(db, monkeypatch):
    with pytest.raises(dbmine.Error, match="no feature"):
        db.knn("SELECT 1.5 AS y", target="y")
    monkeypatch.setattr(reference, "MAX_CELLS", 10)
    with pytest.raises(dbmine.Error, match="holds its rows"):
        db.knn(cloud(9, 3, 0), target="x0")
    monkeypatch.setattr(DuckDBEngine, "in_process", False)
    with pytest.raises(dbmine.Error, match="trains on DuckDB only"):
        db.knn(cloud(9, 3, 0), target="x0")


def test_the_macros_of_a_huge_model_hold_no_rows_and_say_what_to_use(db, monkeypatch):
    monkeypatch.setattr("dbmine.models.plans.neighbours.MACRO_CELLS", 99)
    db.sql("CREATE TABLE t AS SELECT sin(i) AS x, cos(i) AS y FROM range(100) AS r(i)")
    model = db.knn("t", target="y", name="m")
    assert "plain macros" in " ".join(model.info["notes"])
    for query in ["FROM dbmine.m('t')", "SELECT dbmine.m(t) FROM t"]:
        with pytest.raises(Exception, match="Score it with dm_predict"):
            db.sql(query).fetchall()
    expected = model.predict("t").fetchall()
    assert db.sql("FROM dm_predict('m', 't')").fetchall() == expected
    assert db.sql(model.export("duckdb", source="t")).fetchall() == expected


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("levels", [[5000], [3, 40, 200], [2, 900]])
def test_ties_among_labels_go_to_the_earliest_rows(metric, levels):
    points, queries = np.split(
        np.random.default_rng(0).integers(0, levels, (9050, len(levels))) * 1.0, [9000]
    )
    mismatches = (queries[:, None] != points).sum(axis=2)
    found = Index(Space(metric, ()), points, 5).nearest(queries, Resources(2, 2**30))
    assert found.positions.tolist() == np.argsort(mismatches, axis=1, kind="stable")[:, :5].tolist()


@pytest.mark.parametrize("metric, vote", [*zip(METRICS, ["uniform", "distance", "distance"], strict=True)])
def test_the_shares_that_calibration_reads_are_those_that_predict_gives(db, metric, vote):
    rows = cloud(120, 3, 0).assign(y=np.arange(120) % 3, w=np.linspace(0.5, 2, 120), c=["a", "b"] * 60)
    model = db.knn(rows[:80], target="y", weight="w", k=4, metric=metric, vote=vote)
    new = rows[80:]
    cells = np.column_stack([new.y, new.w, new.x0, new.x1, new.x2, 1 + (new.c == "b")])
    predicted = model.predict(new, probabilities=True).df().filter(like="probability_")
    np.testing.assert_allclose(model.fitted.shares(cells, 3, Resources(1, 2**26)), predicted)


def test_copies_of_one_point_vote_in_proportion_to_their_classes(db):
    source = "SELECT 'p' || i % 40 AS point, i // 40 % 4 = 0 AS y FROM range(16000) t(i)"
    shares = db.knn(source, target="y", k=50).predict(f"{source} LIMIT 40", probabilities=True).df()
    assert shares.probability_true.between(0.05, 0.5).all()
    assert shares.probability_true.mean() == pytest.approx(0.25, abs=0.03)
