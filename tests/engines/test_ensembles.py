"""Ensembles on other engines: their derived features, and gradient histograms as the engine's GROUP BYs."""

import pytest

import dbmine
from tests import zoo
from tests.engines.twins import assert_alike, rows_of, share

pytestmark = pytest.mark.parametrize("target", ["postgres"], indirect=True)


def test_histograms_in_the_engine_grow_the_same_trees(db, target):
    share(db, target, zoo=zoo.TABLE)
    options = {**zoo.CLASSIFY, "trees": 2, "max_leaves": 4, "validation": 0.3}
    with dbmine.connect(target, execution="sql") as remote:
        found, expected = (each.gradient_boosting("zoo", **options) for each in (remote, db))
        assert found.info["validation_loss"] == pytest.approx(expected.info["validation_loss"], rel=1e-4)
        assert_alike(rows_of(found.predict("zoo")), rows_of(expected.predict("zoo")))


def test_pairs_and_statistics_are_the_same_there(db, remote, target):
    columns = "i % 97 - 40 AS a, i * i % 89 - 40 AS b, 'shop ' || i * 7 % 70 AS shop"
    share(
        db,
        target,
        shops=f"SELECT *, a - b + 9 * length(shop) > 60 AS y FROM (SELECT {columns} FROM range(900) r(i))",
    )
    options = {"target": "y", "validation": 0.3, "learning_rate": 1, "pairs": 2}
    found, expected = (each.gradient_boosting("shops", **options) for each in (remote, db))
    assert "a - b" in found.info["derived_features"] and found.info["version"] == expected.info["version"]
    assert_alike(rows_of(found.predict("shops")), rows_of(expected.predict("shops")))
