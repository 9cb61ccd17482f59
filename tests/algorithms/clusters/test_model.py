import datetime as dt
import json
import sqlite3
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from dbmine import Error
from tests.algorithms.clusters.oracle import centres_of, random_rows, table
from tests.conftest import PENGUINS, records

LINE = table(x=[0.0, 1, 2, 50, 51, 100])


def metrics(model, source):
    return {(metric, cluster): value for metric, cluster, value in model.evaluate(source).fetchall()}


def test_memberships_are_inverse_to_the_distances(db):
    model = db.kmeans(LINE, k=3, scale="none")
    scored = model.predict(table(x=[20, 100, None, float("nan"), float("inf")]), probabilities=True)
    near, centre, *unknown = scored.select("cluster, probability_1, probability_2, probability_3").fetchall()
    inverses = 1 / np.array([19, 30.5, 80]) ** 2
    assert near == approx((1, *inverses / inverses.sum()))
    assert centre == (3, 0, 0, 1)
    assert unknown == [approx((1, 1 / 3, 1 / 3, 1 / 3))] * 3


@pytest.mark.parametrize("dissimilarity, distance", [("matching", 1), ("chi_square", 1 / 2 + 1 / 3)])
def test_an_unseen_category_matches_no_centre(db, dissimilarity, distance):
    model = db.kmodes(table(c=[None, None, None, "b", "b"]), k=2, dissimilarity=dissimilarity)
    scored = model.predict(table(c=["new", None, "b"])).select("cluster, distance").fetchall()
    assert scored == [(1, approx(distance)), (1, 0), (2, 0)]


def test_centres_are_in_the_columns_own_terms(db):
    days = [dt.date(2020, 1, 1), dt.date(2020, 1, 3), dt.date(2024, 1, 1)]
    model = db.kprototypes(table(day=days, size=[1, 2, 9], flag=[True, True, False]), k=2)
    first = {"cluster": 1, "size_": 2, "day": dt.date(2020, 1, 2), "size": approx(1.5), "flag": True}
    assert centres_of(model)[0] == first
    assert "late day (2024-01-01 vs 2021-05-03)" in str(model)


def test_profiles_match_a_group_by(db):
    model = db.kprototypes(PENGUINS, k=3)
    scored = records(model.predict(PENGUINS))
    for line in records(model.details("profiles")):
        column = line["column_name"]
        members = [row for row in scored if row["cluster"] == line["cluster"]]
        for rows, found in (members, line["value"]), (scored, line["overall"]):
            values = [row[column] for row in rows]
            if any(isinstance(value, str) for value in values):
                values = [value == line["category"] for value in values]
            assert found == approx(np.mean([value for value in values if value is not None]))
        assert (line["size"], line["share"]) == (len(members), approx(len(members) / len(scored)))


def test_the_hierarchy_is_wards(db):
    from scipy.cluster.hierarchy import linkage

    values = np.random.default_rng(0).normal(size=(9, 2))
    model = db.kmeans(table(x=values[:, 0], y=values[:, 1]), k=9, scale="none")
    merges, wanted = records(model.details("hierarchy")), linkage(values, "ward")
    assert [merge["height"] for merge in merges] == approx(wanted[:, 2] ** 2 / 2)
    assert [merge["size"] for merge in merges] == wanted[:, 3].tolist()
    assert merges[-1]["clusters"] == list(range(1, 10))


def test_the_silhouette_is_scikit_learns(db):
    score = pytest.importorskip("sklearn.metrics").silhouette_score
    values = np.random.default_rng(0).integers(9, size=(120, 2)).astype(float)
    rows = table(x=values[:, 0], y=values[:, 1])
    model = db.kmeans(rows, k=4, scale="none")
    assert model.info["silhouette"] == approx(score(values, model.predict(rows).fetchnumpy()["cluster"]))


def test_evaluation_by_hand(db):
    found = metrics(db.kmeans(LINE, k=3, scale="none"), table(x=[3, 40.5]))
    assert (found["rows", None], found["cost", None], found["cost", "2"]) == approx((2, 104, 100))
    assert found["explained", None] == approx(1 - 104 / (31**2 + 6.5**2))
    assert found["center_silhouette", "1"] == approx(1 - 2 / 47.5)
    assert (found["rows", "3"], found["mean_distance", "3"]) == (0, None)


def test_evaluation_on_the_training_rows_gives_the_weighted_cost(db):
    rows = pa.Table.from_pylist(random_rows(3))
    model = db.kprototypes(rows, weight="w", k=3)
    assert metrics(model, rows)["cost", None] == approx(model.info["cost"])
    with pytest.raises(Error, match="no classes"):
        model.evaluate(rows, details="roc")


def test_labels_name_the_clusters_everywhere(db, tmp_path):
    db.connection.from_arrow(LINE).create("line")
    db.kmeans("line", k=3, name="plain")
    db.sql(
        "CALL dm_kmeans('line', init := 'plain', labels := MAP {1: 'low', 3: 'it''s top'}, name := 'm')"
    ).fetchall()
    db.model("m").save(tmp_path / "m.json")
    model = db.load_model(tmp_path / "m.json")
    wanted = [("low",)] * 3 + [("2",)] * 2 + [("it's top",)]
    for query in "FROM dm_predict('m', 'line')", "FROM dbmine.m('line')", model.export(source="line"):
        assert db.sql(query).order("x").select("label").fetchall() == wanted
    chosen = model.export(source="line", where_class="it's top")
    assert db.sql(chosen).select("x").fetchall() == [(100,)]
    with closing(sqlite3.connect(":memory:")) as other:
        other.execute("CREATE TABLE line AS SELECT 99.0 AS x")
        assert other.execute(model.export("sqlite", source="line")).fetchall()[0][1:3] == (3, "it's top")
    assert [centre["label"] for centre in centres_of(model)] == ["low", "2", "it's top"]
    model.report(tmp_path / "m.html")
    assert "Segment 1 (low): 3 rows" in (tmp_path / "m.html").read_text("utf-8")
    assert "low: low x" in str(model)
    assert "label" not in db.model("plain").predict("line").columns


def test_from_sql(db):
    db.connection.from_arrow(LINE).create("line")
    db.sql("CALL dm_kmeans('line', k := 3, feature_weights := MAP {'x': 2}, name := 'a')").fetchall()
    db.sql("CALL dm_kmeans('line', init := 'a', name := 'b')").fetchall()
    wanted = [(1,), (1,), (1,), (2,), (2,), (3,)]
    assert db.sql("SELECT cluster FROM dm_predict('b', 'line')").fetchall() == wanted
    assert db.sql("SELECT dbmine.a(line) FROM line ORDER BY x").fetchall() == wanted


@pytest.mark.parametrize("field", ["scales", "segments"])
def test_a_damaged_file_is_refused(db, tmp_path, field):
    path = tmp_path / "model.json"
    db.kmeans(LINE, k=2).save(path)
    document = json.loads(path.read_text())
    document["model"][field] = []
    path.write_text(json.dumps(document))
    with pytest.raises(Error, match="damaged"):
        db.load_model(path)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_large_model_scores_like_a_small_one(db, monkeypatch, offset):
    rows = [{**row, "a": row["a"] and row["a"] + offset * (at % 2)} for at, row in enumerate(random_rows(4))]
    db.connection.from_arrow(pa.Table.from_pylist(rows)).create("t")
    wanted = db.kprototypes("t", k=5, scale="none").predict("t").select("cluster, distance").fetchall()
    monkeypatch.setattr("dbmine.algorithms.clusters.scoring._MANY_TERMS", 1)
    model = db.kprototypes("t", k=5, scale="none", name="m")
    for query in "FROM dm_predict('m', 't')", "FROM dbmine.m('t')", model.export(source="t"):
        assert db.sql(query).select("cluster, distance").fetchall() == [approx(row) for row in wanted]
    assert metrics(model, "t")["cost", None] == approx(model.info["cost"])


def test_a_mistyped_start_lists_the_methods(db):
    with pytest.raises(Error, match=r'"huang" or "cao".*no model "hunag"'):
        db.kmeans(LINE, init="hunag")


def test_weights_of_zero_throughout_are_named_as_the_fault(db):
    with pytest.raises(Error, match="every feature 0"):
        db.kmeans(LINE, feature_weights={"x": 0})
