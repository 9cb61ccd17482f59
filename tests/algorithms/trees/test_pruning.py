import math
from itertools import pairwise, product

import pyarrow as pa
import pytest

from dbmine import Error
from tests.algorithms.trees.oracle import FULL, impurity, random_table, rows_by_node, shape
from tests.conftest import records

GROWN = {"target": "y", "max_depth": 4, "cp": 0, "min_samples_leaf": 3}


def every_subtree(nodes, risks, position=0):
    """The risk and the splits of each."""
    yield risks[position + 1], 0
    if nodes[position].children:
        for left, right in product(
            *(list(every_subtree(nodes, risks, child)) for child in nodes[position].children)
        ):
            yield left[0] + right[0], left[1] + right[1] + 1


def mistakes(rows):
    return len(rows) - max(sum(row["y"] == label for row in rows) for label in {row["y"] for row in rows})


@pytest.mark.parametrize(("classes", "prune_on"), [(2, "impurity"), (3, "error"), (0, "impurity")])
def test_each_subtree_is_the_cheapest_of_all_in_its_range_of_prices(db, classes, prune_on):
    table = random_table(3, 200, classes)
    model = db.cart(table, prune="none", prune_on=prune_on, **GROWN)
    reached = rows_by_node(model, table)
    risk = mistakes if prune_on == "error" else lambda rows: impurity(rows, "gini" if classes else "squared")
    risks = {node: risk(rows) / risk(reached[1]) for node, rows in reached.items()}
    subtrees, sequence = list(every_subtree(model.fitted.nodes, risks)), records(model.details("pruning"))
    assert len(sequence) > 3
    for upper, row in pairwise(sequence):
        for price in (row["cp"] + 1e-7, upper["cp"] - 1e-7):
            cheapest = min(subtrees, key=lambda tree, price=price: tree[0] + price * tree[1])
            assert cheapest == pytest.approx((row["relative_risk"], row["splits"]))


@pytest.mark.parametrize("classes", [2, 0])
def test_cross_validation_equals_training_each_fold_apart(db, classes):
    table = random_table(8, 240, classes).append_column("part", pa.array(["a", "b", "c"] * 80))
    db.connection.register("t", table)
    given = {**GROWN, "max_depth": 3, "prune_on": "error"}
    sequence = records(db.cart("t", folds="part", **given).details("pruning"))
    prices = [1, *(math.sqrt(upper["cp"] * lower["cp"]) for upper, lower in pairwise(sequence))]

    def losses(price):
        for part in "abc":
            others = f"SELECT * EXCLUDE part FROM t WHERE part <> '{part}'"
            model = db.cart(others, **{**given, "cp": price, "prune": "none"})
            for y, guess in model.predict(f"FROM t WHERE part = '{part}'").select("y, prediction").fetchall():
                yield y != guess if classes else (y - guess) ** 2

    found = [list(losses(price)) for price in prices]
    for row, loss in zip(sequence, found, strict=True):
        deviation = math.sqrt(sum((each - sum(loss) / 240) ** 2 for each in loss))
        assert row["validation_risk"] == pytest.approx(sum(loss) / sum(found[0]))
        assert row["validation_se"] == pytest.approx(deviation / sum(found[0]))


def test_the_one_se_rule_takes_the_smallest_subtree_near_the_best(db):
    table = random_table(3, 900, 2)
    sequence = records(db.cart(table, target="y", one_se=True).details("pruning"))
    best = min(sequence, key=lambda row: row["validation_risk"])
    near = [
        row for row in sequence if row["validation_risk"] <= best["validation_risk"] + best["validation_se"]
    ]
    assert [row for row in sequence if row["chosen"]] == near[:1] != [best]
    assert db.cart(table, target="y").info["leaves"] == best["leaves"]


@pytest.mark.parametrize("max_bins", [None, 64])
def test_a_second_source_judges_as_its_predictions_do(either, max_bins):
    db = either
    table, second = random_table(1, 500, 3, levels=4), random_table(2, 600, 3, levels=7)
    model = db.cart(table, validation=second, prune_on="error", max_bins=max_bins, **GROWN)
    root = db.cart(table, target="y", max_depth=0)
    wrong = [len(m.predict(second).filter("prediction <> y").fetchall()) for m in (model, root)]
    (chosen,) = records(model.details("pruning").filter("chosen"))
    assert chosen["validation_risk"] == pytest.approx(wrong[0] / wrong[1])
    assert 1 < model.info["leaves"] < 16


def test_a_second_source_may_hold_far_larger_whole_numbers(either):
    db = either
    table = "SELECT i AS x, i >= 50 AS y FROM range(100) t(i)"
    second = "SELECT i * 5000000000 AS x, i > 0 AS y FROM range(-20, 20) t(i)"
    model = db.cart(table, validation=second, features=["x"], prune_on="error", **GROWN)
    assert model.details("pruning").filter("chosen").select("leaves, validation_risk").fetchall() == [(2, 0)]


def test_after_a_holdout_the_leaves_count_every_row(db):
    table = random_table(4, 2000, 0)
    model = db.cart(table, target="y", validation=0.3)
    seen = model.predict(table).aggregate("leaf, count(*), avg(y), var_pop(y)").order("leaf").fetchall()
    assert model.details("rules").select("leaf, rows, prediction, variance").fetchall() == list(
        map(pytest.approx, seen)
    )
    assert model.info["pruned_by"] == "a held-out 30%"


def test_noise_is_pruned_to_the_root(db):
    noise = "SELECT hash(i) % 1000 AS x, hash(i, 1) % 7 AS z, hash(i, 2) % 2 AS y FROM range(3000) r(i)"
    model = db.cart(noise, target="y", one_se=True)
    assert model.info["leaves"] == 1
    assert "held-out rows" in str(model)


def test_whole_weights_act_as_copies(db):
    db.connection.register("t", random_table(6, 150, 3))
    db.sql("CREATE TABLE weighted AS SELECT *, 1 + row_number() OVER () % 3 AS w FROM t")
    copies = "SELECT weighted.* EXCLUDE w FROM weighted, range(3) r(i) WHERE i < w"
    models = [
        db.cart(rows, target="y", max_depth=4, **more, **FULL)
        for rows, more in (("weighted", {"weight": "w"}), (copies, {}))
    ]
    assert [node[1:] for node in shape(models[0])] == [node[1:] for node in shape(models[1])]


def test_for_two_classes_costs_split_and_predict_as_class_weights_do(db):
    table = random_table(7, 400, 2)
    given = {"target": "y", "max_depth": 3, **FULL}
    models = [
        db.cart(table, **given, **more) for more in ({"costs": {1: {0: 5}}}, {"class_weight": {1: 5}}, {})
    ]
    costly, weighted, plain = (model.predict(table).fetchnumpy()["prediction"].tolist() for model in models)
    assert costly == weighted
    assert sum(costly) > sum(plain)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"costs": {0: {9: 2}}}, "not a class"),
        ({"costs": {0: {1: -1}}}, "not negative"),
        ({"costs": {0: {0: 1}}}, "right answer"),
        ({"costs": {0: {1: 0}}}, "free"),
        ({"costs": {0: {1: 2}}, "task": "regress"}, "needs classes"),
        ({"folds": 1}, "from 2"),
        ({"folds": "prat"}, "no column"),
        ({"validation": 0.2, "prune": "cv"}, "not used"),
        ({"validation": 0.99}, "leaves none"),
        ({"criterion": "gain"}, "gini"),
        ({"max_bins": 1}, "max_bins"),
    ],
)
def test_a_wrong_option_is_explained(db, given, message):
    with pytest.raises(Error, match=message):
        db.cart(random_table(0, 20, 2), target="y", **given)
