import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

import dbmine
from dbmine.engines.duck import DuckDBEngine
from tests import zoo
from tests.conftest import PENGUINS


@pytest.mark.parametrize("scale", ["zscore", "none"])
def test_scores_and_variances_are_scikit_learns(db, scale):
    model = db.pca(PENGUINS, scale=scale)
    scored = model.predict(PENGUINS).df()
    inputs = StandardScaler(with_std=scale == "zscore").fit_transform(
        scored[model.info["features"]].astype(float)
    )
    peer = PCA(svd_solver="full")
    np.testing.assert_allclose(
        scored.filter(regex=r"^pc\d"), peer.fit_transform(np.nan_to_num(inputs)), atol=1e-7
    )
    np.testing.assert_allclose(model.info["explained_variance"], peer.explained_variance_, rtol=1e-8)
    np.testing.assert_allclose(
        model.details("variance").df()["share"], peer.explained_variance_ratio_, rtol=1e-8
    )
    np.testing.assert_allclose(model.details("loadings").df()["loading"], peer.components_.ravel(), atol=1e-9)
    assert "Categories take no part" in model.info["notes"][-1]


def test_a_share_keeps_the_fewest_components_that_reach_it(db):
    shares = np.cumsum(db.pca(PENGUINS).info["explained_variance_ratio"])
    assert db.pca(PENGUINS, components=shares[1]).info["components"] == 2
    assert db.pca(PENGUINS, components=shares[1] + 1e-6).info["components"] == 3
    assert db.pca(PENGUINS, components=1).info["components"] == 1


def test_tied_variances_give_one_answer_in_any_row_order(db):
    grid = "SELECT i % 9 / 7 AS a, i // 9 % 9 / 7 AS b, i // 81 / 7 AS c FROM range(729) AS r(i) ORDER BY "
    first, second = (db.pca(grid + order).fitted.loadings for order in ("i", "hash(i)"))
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_aggregates_alone_give_the_same_components(db, monkeypatch):
    streamed = zoo.train(db, "pca")
    monkeypatch.delattr(DuckDBEngine, "batches")
    in_sql = zoo.train(dbmine.connect(execution="sql"), "pca")
    np.testing.assert_allclose(in_sql.fitted.loadings, streamed.fitted.loadings, atol=1e-9)


def test_one_row_has_no_variance(db):
    assert db.pca("SELECT 1.5 AS a, 2 AS b").info["explained_variance_ratio"] == [0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"components": 40}, "whole number up to"),
        ({"components": 1.5}, "whole number up to"),
        ({"features": ["species", "body_mass_g"]}, 'take "species" out'),
    ],
)
def test_bad_options(db, options, message):
    with pytest.raises(dbmine.Error, match=message):
        db.pca(PENGUINS, **options)
