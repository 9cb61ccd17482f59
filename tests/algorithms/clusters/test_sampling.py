"""Tables that are larger than the sample."""

import pytest
from pytest import approx

import dbmine
from tests.algorithms.clusters.oracle import centres_of, sizes_of


def rows(columns, count=120_000):
    return f"SELECT {columns} FROM range({count}) AS r(i)"


def test_a_few_extreme_rows_get_their_cluster(db):
    source = rows("if(i < 2, 1e5, 0) + sin(i) AS x, i % 2 * 10 + cos(i * i) AS y")
    assert db.kmeans(source, k=3).info["sizes"] == [59_999, 59_999, 2]


def test_one_very_common_row_is_neither_missed_nor_overrated(db):
    source = rows("if(i % 10 < 7, 0, i % 10 * 9 + sin(i)) AS x, if(i % 10 < 7, 0, cos(i)) AS y")
    assert db.kmeans(source, k=4, scale="none").info["sizes"] == [84_000, 12_000, 12_000, 12_000]


def test_a_rare_row_counts_among_the_distinct_ones(db):
    source = rows("if(i = 5, 'rare', 'c' || i % 3) AS c")
    assert db.kmodes(source, k=4).info["sizes"] == [40_000, 40_000, 39_999, 1]
    with pytest.raises(dbmine.Error, match="only 4 distinct rows"):
        db.kmodes(source, k=5)


def test_a_heavy_row_is_sampled(db):
    source = rows("if(i = 7, 3, i % 2 * 10 + sin(i)) AS x, if(i = 7, 1e6, 1) AS w")
    assert db.kmeans(source, k=3, weight="w").info["sizes"][0] == 1


@pytest.mark.slow
@pytest.mark.parametrize("dissimilarity", ["matching", "chi_square"])
def test_many_categories_and_many_clusters(db, dissimilarity):
    source = rows(
        "'c' || hash(i) % 3000 AS c, hash(i, 1) % 5 + 7 AS d, (hash(i, 2) % 7 * 3)::INT AS e", 105_000
    )
    model = db.kmodes(source, k=25, dissimilarity=dissimilarity, n_init=2)
    assert sizes_of(model, source) == model.info["sizes"] == sorted(model.info["sizes"], reverse=True)
    assert model.predict(source).sum("distance").fetchall()[0][0] == approx(model.info["cost"])


def test_separate_groups_get_their_exact_means(db):
    source = rows("i % 3 * 100 + sin(i) AS x")
    wanted = db.sql(f"SELECT avg(x) AS mean FROM ({source}) GROUP BY round(x / 100) ORDER BY mean").fetchall()
    assert [(centre["x"],) for centre in centres_of(db.kmeans(source, k=3))] == [approx(m) for m in wanted]


def test_the_deciles_are_those_of_the_rows_although_far_ones_are_drawn_more(db):
    source = rows("if(i % 5 > 0, exp(hash(i) % 100003 / 9000), NULL) AS x, i AS y")
    for seen in db.kmeans(source, k=2, features=["x", "y"]).fitted.about.seen:
        below = [f"avg(({seen.name} <= {cut})::INT)" for cut in seen.histogram.cuts]
        shares = db.sql(f"SELECT {', '.join(below)} FROM ({source})").fetchall()[0]
        assert shares == approx([tenth / 10 for tenth in range(1, 10)], abs=0.02)


def test_statements_do_not_follow_the_rows():
    counts = []
    for count in 110_000, 330_000:
        log = []
        with dbmine.connect(trace=lambda statement, _, log=log: log.append(statement)) as db:
            db.kprototypes(rows("i % 3 * 100 + sin(i) AS x, 'c' || i % 3 AS c", count), k=3)
        counts.append(len(log))
    assert counts[1] <= counts[0] < 25
