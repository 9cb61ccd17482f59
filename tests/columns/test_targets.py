import re

import pytest

import dbmine


def two_classes(common, rare):
    return f"SELECT i % 5 AS x, if(i % 5 = 0, {rare}, {common}) AS y FROM range(100) AS r(i)"


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("true", "false", True),
        ("1", "0", 1),
        ("1", "-1", 1),
        ("'Yes'", "'No'", "Yes"),
        ("'Y'", "'N'", "Y"),
        ("'y'", "'x'", "x"),
        ("'stay'", "'churn'", "churn"),
        ("'<=50K'", "'>50K'", ">50K"),
    ],
)
def test_the_positive_class_is_the_one_that_says_yes_or_else_the_rarer(db, common, rare, positive):
    assert db.naive_bayes(two_classes(common, rare), target="y").info["positive"] == positive


def test_the_positive_class_can_be_named_from_python_and_sql(db):
    assert db.one_r(two_classes("'a'", "'b'"), target="y", positive="a").info["positive"] == "a"
    db.sql(f"CREATE TABLE t AS {two_classes('true', 'false')}")
    db.sql("CALL dm_one_r('t', target := 'y', positive := false, name := 'm')").fetchall()
    assert db.model("m").info["positive"] is False


def test_positive_must_be_one_of_two_classes(db):
    with pytest.raises(dbmine.Error, match='positive names "c", which is not a class of y'):
        db.one_r(two_classes("'a'", "'b'"), target="y", positive="c")
    with pytest.raises(dbmine.Error, match="two classes, and x has 5 classes"):
        db.one_r(two_classes("'a'", "'b'"), target="x", positive=1)


def test_a_linear_models_signs_are_for_the_positive_class(db):
    rows = "SELECT i AS x, if(i + i * 7 % 30 > 95, 'churn', 'stay') AS y FROM range(100) AS r(i)"
    for positive, sign in (("churn", 1), ("stay", -1)):
        model = db.linear(rows, target="y", positive=positive)
        ((label, slope),) = (
            model.details("coefficients").filter("term = 'x'").select("class, coefficient").fetchall()
        )
        assert label == positive and sign * slope > 0
        assert f"Log odds of {positive} " in str(model)


@pytest.mark.parametrize("options", [{}, {"ruleset": True, "class_weight": "balanced"}])
def test_a_tree_gives_the_rate_and_lift_of_a_rare_class(db, options, tmp_path):
    rows = "SELECT i % 4 = 0 AS new, i % 4 = 0 AND i % 25 < 4 AS churn FROM range(1000) AS r(i)"
    model = (db.c45 if options else db.cart)(rows, target="churn", **options)
    assert sorted(model.details("rules").select("rate, lift").fetchall()) == [
        (0, 0),
        pytest.approx((0.16, 4)),
    ]
    assert model.details("nodes").select("rate, lift").fetchall()[0] == pytest.approx((0.04, 1))
    assert re.search(r"16\.0%.* 4\.00", str(model))
    model.report(tmp_path / "tree.html")
    assert "16.0% true, lift 4.00" in (tmp_path / "tree.html").read_text()
