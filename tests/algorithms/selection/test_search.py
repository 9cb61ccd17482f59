"""`auto` and `tune` choose by held-out rows, and report a score that new rows bear out."""

import json

import numpy as np
import pyarrow as pa
import pytest

import dbmine
from dbmine.columns.counting import codes
from dbmine.interfaces.shell import main
from tests.conftest import PENGUINS, records

QUICK = ["cart", "linear", "naive_bayes"]


def table(rule, rows=600, seed=0):
    random = np.random.default_rng(seed)
    a, b, c, noise = random.normal(size=(4, rows))
    return pa.table({"a": a, "b": b, "c": c, "y": rule(a, b, noise)})


def overall(metrics, metric):
    return next(row["value"] for row in records(metrics) if row["metric"] == metric and row["class"] is None)


@pytest.mark.parametrize(
    ("rule", "winner"),
    [
        (lambda a, b, noise: a - b + noise / 2 > 0, "linear"),
        (lambda a, b, noise: (a > 0.5) != (b > -0.5), "cart"),
    ],
)
def test_the_algorithm_that_suits_the_rule_wins(db, rule, winner):
    model = db.auto(table(rule), target="y", algorithms=QUICK, effort=1)
    board = records(model.details("leaderboard"))
    assert model.info["algorithm"] == board[0]["algorithm"] == winner
    assert [row["chosen"] for row in board] == [True, False, False, False]
    assert {row["algorithm"] for row in board} == {*QUICK, "baseline"}
    assert model.info["rows_used"] == 600
    fresh = overall(model.evaluate(table(rule, 5000, seed=1)), "log_loss")
    assert model.info["score"] == pytest.approx(fresh, abs=0.02 + 1.5 * board[0]["std"])


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["auto", "auc", "accuracy"])
def test_noise_shows_no_skill(db, metric):
    model = db.auto(
        table(lambda a, b, noise: noise > 0), target="y", algorithms=QUICK, metric=metric, effort=1
    )
    assert records(model.details("leaderboard"))[0]["algorithm"] == "baseline"
    assert model.info["leaves"] == 1 and "No model clearly beat the baseline" in str(model)


def test_a_rare_outcome_in_a_small_table_still_shows_its_skill(db):
    rows = f"FROM '{PENGUINS.replace('penguins.csv', 'customers.csv')}' LIMIT 600"
    assert db.auto(rows, target="churn", algorithms=QUICK[1:], effort=1).info["algorithm"] != "cart"


@pytest.mark.slow
def test_the_defaults_find_a_curve_and_show_what_simplicity_costs(db):
    model = db.auto(table(lambda a, b, noise: np.sin(2 * a) * b + noise / 10), target="y", effort=1)
    board = records(model.details("leaderboard"))
    readable = next(row for row in board if row["readable"] and row["folds"] == 5)
    assert board[0]["algorithm"] == "gradient_boosting" and board[0]["value"] < 0.6 * readable["value"]


@pytest.mark.slow
def test_a_quantile_is_tuned_by_its_own_loss(db):
    rows = table(lambda a, b, noise: a + noise, 16_000)
    options = {"target": "y", "quantile": 0.9, "trees": 20, "max_leaves": 4}
    model = db.tune("gradient_boosting", rows, grid={"learning_rate": [0.001, 0.3]}, **options)
    assert (model.info["chosen_by"], model.info["parameters"]["learning_rate"]) == ("pinball_loss", 0.3)
    assert model.info["score"] == pytest.approx(0.1755, abs=0.02)  # the normal density at that quantile


def test_none_in_a_grid_is_the_default(db):
    model = db.tune("linear", PENGUINS, target="sex", grid={"l2": [1000, None]})
    db.sql(
        f"CALL dm_tune('linear', '{PENGUINS}', target := 'sex', grid := {{l2: [1000, NULL]}}, name := 'm')"
    )
    assert model.info["version"] == db.model("m").info["version"]
    assert records(model.details("leaderboard"))[0]["parameters"] == "{}"


def test_a_candidates_value_is_its_cross_validation(db):
    model = db.tune(
        "cart", PENGUINS, target="species", grid={"max_depth": [1, 3]}, metric="accuracy", prune="none"
    )
    best = records(model.details("leaderboard"))[0]
    folds = db.cross_validate("cart", PENGUINS, target="species", max_depth=3, prune="none")
    assert json.loads(best["parameters"]) == {"max_depth": 3} and best["folds"] == 5
    assert best["value"] == pytest.approx(
        folds.filter("metric = 'accuracy'").aggregate("avg(value)").fetchall()[0][0]
    )
    assert model.fitted.tree == db.cart(PENGUINS, target="species", max_depth=3, prune="none").fitted.tree


@pytest.mark.parametrize("execution", ["memory", "sql"])
@pytest.mark.parametrize(
    ("algorithm", "option", "fixed"),
    [
        ("cart", "max_depth", {"folds": 2}),
        ("c45", "max_depth", {"calibrate": False}),
        ("chaid", "max_depth", {}),
        ("gradient_boosting", "max_leaves", {"trees": 2, "validation": 0.2}),
        ("random_forest", "max_leaves", {"trees": 2}),
    ],
)
@pytest.mark.slow
def test_candidates_share_the_profile_and_the_encoding(monkeypatch, execution, algorithm, option, fixed):
    """And a later candidate does as well on the shared rows as on its own."""
    seen, coded, listed = [], [], codes._listed_code
    monkeypatch.setattr(codes, "_listed_code", lambda mapper: coded.append(mapper) or listed(mapper))
    db = dbmine.connect(execution=execution, trace=lambda statement, _: seen.append(statement))
    rows = f"SELECT island, bill_length_mm, sex, year FROM '{PENGUINS}'"
    options = {"target": "sex", "time": "year", "features": ["island", "bill_length_mm"], **fixed}

    def tuned(*values):
        del seen[:], coded[:]
        board = records(db.tune(algorithm, rows, grid={option: values}, **options).details("leaderboard"))
        work = sum("columns/tallied_texts" in statement for statement in seen), len(coded)
        return work, next(row["value"] for row in board if row["parameters"] == json.dumps({option: 3}))

    (alone, value), (together, shared_value) = tuned(3), tuned(2, 4, 3)
    assert alone == together and min(alone) > 0
    assert shared_value == pytest.approx(value)
    assert db.sql("FROM duckdb_tables() WHERE table_name LIKE '_dm_%'").fetchall() == []


def test_a_large_table_is_scored_by_the_halves_of_one_fold(db):
    def rule(a, b, noise):
        return a - b + noise

    model = db.tune("linear", table(rule, 16_000), target="y", grid={"l2": [1, 1e5]})
    assert [row["folds"] for row in records(model.details("leaderboard"))] == [2, 2, 2]
    assert model.info["score"] == pytest.approx(1, abs=0.04)


@pytest.mark.slow
def test_a_very_large_table_is_compared_on_a_sample_and_learnt_whole(db):
    model = db.auto(table(lambda a, b, noise: a + noise, 300_000), target="y", algorithms="linear", effort=1)
    assert "compared on a sample of" in model.info["notes"][0] and model.info["rows_used"] == 300_000
    assert model.info["score"] == pytest.approx(1, abs=0.02)


@pytest.mark.slow
def test_forward_in_time_a_passing_spell_is_not_learnt_and_values_compare(db):
    """Each spell of days has its own level, and the noise falls, so that the latest folds are the easiest."""
    random, day = np.random.default_rng(0), np.arange(3600) // 20
    a, noise = random.normal(size=(2, 3600))
    rows = pa.table({"day": day, "a": a, "y": 3 * a + (-1) ** (day // 30) + noise * (3 - day / 60)})
    model = db.auto(rows, target="y", time="day", algorithms=["cart", "linear", "chaid"], effort=1)
    board = records(model.details("leaderboard"))
    assert {row["folds"] for row in board} > {5}
    assert board[0]["value"] == min(row["value"] for row in board)
    tree = db.auto(rows, target="y", time="day", algorithms="cart", effort=1)
    assert tree.info["features"] == ["a"]


def test_the_leaderboard_is_stored_and_works_from_sql_and_the_shell(db, tmp_path, capsys):
    db.sql(
        f"CALL dm_tune('linear', '{PENGUINS}', target := 'sex', grid := {{l2: [1, 1000]}}, name := 'tuned')"
    )
    db.sql(
        f"CALL dm_auto('{PENGUINS}', target := 'sex', algorithms := ['linear'], effort := 1, name := 'found')"
    )
    first = "SELECT algorithm, value FROM dm_details('{}', 'leaderboard') WHERE chosen"
    assert db.sql(first.format("tuned")).fetchall() == db.sql(first.format("found")).fetchall()
    main(
        [
            "tune",
            "linear",
            PENGUINS,
            "--target",
            "sex",
            "--grid",
            '{"l2": [1, 1000]}',
            "--output",
            str(tmp_path / "m.json"),
        ]
    )
    assert "Chosen among 3 by log_loss" in capsys.readouterr().out
    assert db.load_model(tmp_path / "m.json").info["score"] == db.model("tuned").info["score"]


@pytest.mark.parametrize(
    ("algorithm", "options", "message"),
    [
        ("cart", {"grid": {"max_dept": [1]}}, 'The nearest is "max_depth"'),
        ("cart", {"grid": {"max_depth": [2, -1]}}, "max_depth must be"),
        ("cart", {"grid": {"max_depth": []}}, "no value for max_depth"),
        ("cart", {"grid": {"features": [["island"]]}}, "features cannot be in grid"),
        ("cart", {"grid": {"max_depth": [1]}, "max_depth": 2}, "cannot be given a value too"),
        ("cart", {"grid": {"max_depth": [*range(40)], "cp": [0.1] * 40}}, "1,600 combinations"),
        ("cart", {"metric": "rmse"}, "rmse does not measure sex"),
        ("kmeans", {}, "no supervised algorithm"),
        ("auto", {}, "no algorithm to try"),
    ],
)
def test_refusals(db, algorithm, options, message):
    with pytest.raises(dbmine.Error, match=message):
        db.tune(algorithm, PENGUINS, target="sex", **options)


def test_the_version_tells_which_class_is_positive(db):
    models = [db.naive_bayes(PENGUINS, target="sex", positive=sex) for sex in ("female", "male")]
    assert models[0].info["version"] != models[1].info["version"]
