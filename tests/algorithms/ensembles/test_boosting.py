"""Gradient boosting against a brute-force booster, and against tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest

import dbmine
from tests.algorithms.ensembles import oracle
from tests.algorithms.ensembles.tables import FEATURES, mixed, overall, predicted


@pytest.mark.slow
@pytest.mark.parametrize("execution", ["memory", "sql"])
@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("squared", {"max_leaves": 7}),
        ("squared", {"max_depth": 3, "min_samples_leaf": 9, "l2": 0}),
        ("logistic", {"max_leaves": 5, "l2": 1}),
        ("poisson", {"max_leaves": 4}),
        ("softmax", {"max_depth": 2}),
    ],
)
def test_a_brute_force_booster_agrees(execution, loss, options):
    random, n = np.random.default_rng(len(loss) + len(options)), 120
    a, b = random.normal(size=n), np.where(random.random(n) < 0.2, np.nan, random.integers(6, size=n))
    c = np.array(["u", "v"], object)[random.integers(2, size=n)]
    signal, w = a + np.nan_to_num(b, nan=4) / 3 + (c == "u") + random.normal(size=n), random.integers(1, 4, n)
    y = {
        "squared": signal,
        "logistic": signal > 1.5,
        "poisson": random.poisson(np.exp(signal / 4 - 1)),
        "softmax": np.digitize(signal, [0.7, 2]),
    }[loss]
    rows, options = (
        pd.DataFrame({"a": a, "b": b, "c": c, "y": y, "w": w}),
        {"trees": 3, "learning_rate": 0.4, **options},
    )
    named = {"loss": loss} if loss == "poisson" else {}
    model = dbmine.connect(execution=execution).gradient_boosting(
        rows, target="y", weight="w", **named, **options
    )
    wanted = {"logistic": ["probability_true"], "softmax": [f"probability_{k}" for k in range(3)]}
    found = predicted(model, rows, wanted.get(loss, ["prediction"]))
    truth = np.eye(3)[y] if loss == "softmax" else y[:, None].astype(float)
    expected = oracle.boost([a, b, c], truth, w, loss, **options)
    np.testing.assert_allclose(found, expected, atol=1e-3 if loss == "softmax" else 1e-4)


def test_categories_are_split_into_their_best_subsets(db):
    random = np.random.default_rng(0)
    plan = np.array([*"abcdefg"], object)[np.arange(700) % 7]
    y = np.isin(plan, [*"bef"]) * 3 + random.normal(size=700)
    rows, options = pd.DataFrame({"plan": plan, "y": y}), {"trees": 1, "learning_rate": 1, "max_leaves": 2}
    expected = oracle.boost([plan], y[:, None], np.ones(700), "squared", **options)
    np.testing.assert_allclose(
        predicted(db.gradient_boosting(rows, target="y", **options), rows), expected[:, 0], atol=1e-4
    )


def test_the_training_loss_of_a_sample_stands_for_all_the_rows(db):
    rows = mixed(14_000)
    model = db.gradient_boosting(rows, target="sold", features=FEATURES, trees=5, learning_rate=0.5)
    last = model.details("history").df().training_loss.iloc[-1]
    assert last == pytest.approx(overall(model, rows)["log_loss"], abs=0.01)


def test_the_defaults_stop_early_and_report_an_honest_loss(db):
    model, new = db.gradient_boosting(mixed(3000), target="sold", features=FEATURES), mixed(10_000, 1)
    history, figures = model.details("history").df(), overall(model, new)
    assert 20 < model.info["trees"] < 600 and history.training_loss.count() == model.info["trees"]
    assert history.validation_loss[history.chosen].item() == model.info["validation_loss"]
    assert figures["log_loss"] == pytest.approx(model.info["validation_loss"], abs=0.025)
    assert figures["log_loss"] < 0.55
    assert predicted(model, new, "probability_true").mean() == pytest.approx(new.sold.mean(), abs=0.02)
    assert model.details("importance").fetchall()[0][0] == "x"


def test_a_label_that_only_its_key_explains_is_not_learnt(db):
    random = np.random.default_rng(0)
    own = pd.DataFrame({"customer": range(200), "x": random.normal(size=200), "y": random.random(200) < 0.5})
    rows = own.loc[own.index.repeat(8)].assign(noise=random.normal(size=1600))
    assert db.gradient_boosting(rows, target="y", key="customer").info["validation_loss"] > 0.65
    assert db.random_forest(rows, target="y", key="customer", trees=20).info["oob_auc"] < 0.62


def test_with_a_time_the_latest_rows_are_held_out(db):
    rows = pd.DataFrame({"day": np.arange(1000) // 2, "x": np.arange(1000) % 7}).eval("y = day * 1.0")
    model = db.gradient_boosting(rows, target="y", time="day", features=["day", "x"], learning_rate=0.5)
    assert "latest" in model.info["validation"] and model.info["validation_loss"] > 50
    assert predicted(model, rows)[-1] > 450


def test_thousands_of_categories_help_and_do_not_overfit(db):
    def rows(seed):
        random = np.random.default_rng(seed)
        shop, noise = random.integers(1000, size=(2, 12_000))
        effect = np.random.default_rng(99).normal(size=1000)[shop]
        return pd.DataFrame({"shop": shop, "noise": noise, "y": effect + random.normal(size=12_000)})

    model = db.gradient_boosting(rows(0), target="y", categorical=["shop", "noise"], trees=40, max_leaves=8)
    assert overall(model, rows(1))["rmse"] < 1.09  # 1.41 without the shop, and 1.04 at best


def test_a_boundary_between_two_columns_is_found(db):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(2000, 3)), columns=[*"abc"]).eval("y = a > b")
    model = db.gradient_boosting(rows, target="y", validation=0.2, pairs=3, learning_rate=0.3)
    assert "a - b" in model.info["derived_features"]
    edges = pd.DataFrame({"a": [9, 8, np.inf, 1e300, None], "b": [8, 9, np.inf, 0, 1], "c": 0.0})
    assert [*predicted(model, edges)[:2]] == [True, False]
    db.connection.from_df(edges).create("edges")
    exported = db.sql(model.export(source="edges"))
    assert exported.df().probability.tolist() == predicted(model, edges, "probability").tolist()


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_is_exceeded_as_often_as_it_should_be(db, quantile):
    options = {"loss": "quantile", "quantile": quantile, "trees": 80, "max_leaves": 6}
    model, new = (
        db.gradient_boosting(mixed(4000), target="amount", features=FEATURES, **options),
        mixed(4000, 1),
    )
    below = new.amount < predicted(model, new)
    assert [below[new.x > 0].mean(), below[new.x < 0].mean()] == pytest.approx([quantile] * 2, abs=0.045)


def test_absolute_loss_ignores_outliers(db):
    rows = mixed(2000).assign(y=lambda t: np.where(np.arange(2000) % 50, 10.0 * (t.x > 0), 1e7))
    model = db.gradient_boosting(
        rows, target="y", features=FEATURES, loss="absolute", trees=100, max_leaves=4
    )
    assert np.median(abs(predicted(model, rows) - 10 * (rows.x > 0))) < 0.1


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_an_offset_scales_a_count(db, loss):
    random = np.random.default_rng(0)
    risky, exposure = random.random(6000) < 0.5, random.uniform(0.1, 2, 6000)
    rows = pd.DataFrame(
        {
            "risky": risky,
            "log_exposure": np.log(exposure),
            "y": random.poisson(exposure * (0.2 + 0.4 * risky)),
        }
    )
    options = {"target": "y", "loss": loss, "offset": "log_exposure", "trees": 25, "learning_rate": 0.3}
    model = db.gradient_boosting(rows, validation=rows[:500], **options)
    new = pd.DataFrame({"risky": [False, True, True, True], "log_exposure": [0, 0, np.log(3), None]})
    assert predicted(model, new) == pytest.approx([0.2, 0.6, 1.8, 0.6], rel=0.12)
    assert "rmse" in db.cross_validate("gradient_boosting", rows, folds=2, **options).df().metric.tolist()


@pytest.mark.parametrize("target", ["amount", "sold"])
def test_monotone_constraints_hold_on_a_grid(db, target):
    model = db.gradient_boosting(
        mixed(1500), target=target, features=FEATURES, monotone={"x": 1, "z": -1}, trees=30
    )
    steps = np.linspace(-3, 3, 30)
    grid = pd.MultiIndex.from_product([[*"abcd"], steps, steps], names=["plan", "x", "z"]).to_frame(
        index=False
    )
    found = predicted(model, grid, "prediction" if target == "amount" else "probability_true").reshape(
        4, 30, 30
    )
    assert (np.diff(found, axis=1) >= 0).all() and (np.diff(found, axis=2) <= 0).all()
    assert np.ptp(found, axis=1).min() > 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "amount", "loss": "log"}, 'the loss "log" needs classes'),
        ({"target": "grade", "loss": "poisson"}, 'the loss "poisson" needs a number'),
        ({"target": "sold", "loss": "squared", "task": "classify"}, 'the loss "squared" needs a number'),
        ({"target": "amount", "loss": "poisson"}, "needs a target of 0 or more, but amount holds -"),
        ({"target": "amount", "loss": "squared", "quantile": 0.2}, "quantile has no meaning"),
        ({"target": "amount", "monotone": {"plan": 1}}, '"plan", a category, which has no order'),
        ({"target": "amount", "monotone": {"xx": 1}}, '"xx", which is not a feature'),
        ({"target": "amount", "monotone": {"x": 2}}, "Give 1 for rising"),
        ({"target": "grade", "monotone": {"x": 1}}, "monotone needs a number or two classes"),
        ({"target": "grade", "offset": "amount"}, "an offset needs a number or two classes"),
        ({"target": "amount", "offset": "grade"}, "must be a number"),
    ],
)
def test_options_that_do_not_fit_are_refused(db, options, message):
    with pytest.raises(dbmine.Error, match=message):
        db.gradient_boosting(mixed(100), features=FEATURES, **options)
