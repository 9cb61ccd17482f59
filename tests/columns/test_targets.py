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
