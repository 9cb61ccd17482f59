"""Random forests against scikit-learn's, and their out-of-bag figures against new rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor

from tests.algorithms.ensembles.tables import FEATURES, mixed, overall, predicted


def test_it_is_no_worse_than_scikit_learn(db):
    rows, new = mixed(2000), mixed(4000, 1)
    model = db.random_forest(rows, target="amount", features=FEATURES, trees=30)
    x, new_x = (pd.get_dummies(table[FEATURES]) for table in (rows, new))
    theirs = RandomForestRegressor(30, random_state=0).fit(x, rows.amount).predict(new_x)
    rmse = overall(model, new)["rmse"]
    assert rmse < np.sqrt(np.mean((theirs - new.amount) ** 2))
    assert model.info["oob_rmse"] == pytest.approx(rmse, rel=0.06)
    assert model.info["leaves"] < 30 * 300  # noise is not worth a leaf for each row


@pytest.mark.parametrize("target", ["sold", "grade"])
def test_out_of_bag_figures_are_those_of_new_rows(db, target):
    model = db.random_forest(mixed(2500), target=target, features=FEATURES, trees=30, max_leaves=60)
    figures = overall(model, mixed(5000, 1))
    for metric in ("accuracy", "log_loss", *["auc"] * (target == "sold")):
        assert model.info[f"oob_{metric}"] == pytest.approx(figures[metric], abs=0.05)


def test_a_node_looks_beyond_features_that_it_cannot_split(db):
    rows = pd.DataFrame({bit: np.arange(800) >> at & 1 for at, bit in enumerate("abcd")})
    rows["y"] = rows.a * 8.0 + rows.b * 4 + rows.c * 2 + rows.d + np.arange(800) / 1e6
    model = db.random_forest(rows, target="y", trees=3, max_features=1, max_depth=4)
    np.testing.assert_allclose(predicted(model, rows), rows.y, atol=0.01)


def test_depth_and_leaf_size_are_kept(db):
    model = db.random_forest(
        mixed(600), target="amount", features=FEATURES, trees=3, max_depth=4, min_samples_leaf=25
    )
    nodes = model.details("nodes").df()
    assert nodes.depth.max() == 4 and nodes.cover.min() >= 25 and nodes.tree.max() == 3
