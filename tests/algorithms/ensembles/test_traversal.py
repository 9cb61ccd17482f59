"""Large ensembles are arrays in their macros. They answer as the exported CASEs, and as a plain walk, do."""

import math
import random
from dataclasses import replace

import pytest

from dbmine.algorithms.ensembles.terms import Term
from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.models.storage import dumps
from dbmine.models.trees.tree import Split, Splits, Tree
from tests.algorithms.ensembles.tables import FEATURES, mixed

CUTS = [-1e300, -1.5, 0.0, 0.1, 2.0]
NUMBERS = [*CUTS, 0.05, 7.0, math.inf, -math.inf, math.nan, None]
PLANS = ["a", "b", "c", "it's"]


def random_split(chance, plans):
    def sides(count):
        return tuple(chance.randrange(2) for _ in range(count))

    if (feature := chance.randrange(3)) == 2:
        listed = tuple(chance.sample(plans, min(chance.randrange(len(plans)), 40)))
        return Split(feature, sides(len(listed)), (), listed, *sides(2))
    cuts = tuple(chance.sample(CUTS, chance.randrange(8) > 0))
    return Split(feature, sides(len(cuts) + 1), cuts, None, *sides(1))


def random_tree(chance, n_splits, plans):
    """Siblings are not always neighbours."""
    parent, leaves, splits, waiting = [-1], [0], [], []
    while len(splits) < n_splits or waiting:
        if waiting and (len(splits) == n_splits or not leaves or chance.random() < 0.6):
            leaves.append(len(parent))
            parent.append(waiting.pop(chance.randrange(len(waiting))))
        else:
            splits.append((node := leaves.pop(chance.randrange(len(leaves))), random_split(chance, plans)))
            waiting += [node, node]
    values = tuple(chance.randint(-99, 99) / 4 for _ in parent)
    return Tree(tuple(parent), (1.0,) * len(parent), values, Splits.of(splits))


def walked(tree, row):
    node = 0
    while tree.children[node]:
        (split,) = tree.splits_at[node]
        if (x := row[split.feature]) is None or x != x:
            side = split.missing
        elif split.categories is None:
            side = split.branches[sum(x > cut for cut in split.thresholds)]
        else:
            side = dict(zip(split.categories, split.branches, strict=True)).get(x, split.other)
        node = tree.children[node][side]
    return tree.value[node]


def definitions(db):
    query = "SELECT function_type, macro_definition FROM duckdb_functions() WHERE function_name = 'm'"
    return dict(db.sql(query).fetchall())


@pytest.mark.parametrize(("seed", "more_plans"), [(0, 0), (1, 0), (2, 30), (3, 9000)])
def test_random_trees_give_the_sum_of_a_plain_walk(db, tmp_path, seed, more_plans):
    chance, plans = random.Random(seed), [*PLANS, *map(str, range(more_plans))]
    trees = tuple(random_tree(chance, n_splits, plans) for n_splits in (0, 1, 600, 5, 0, 500))
    fitted = db.gradient_boosting(mixed(99), target="amount", features=FEATURES, trees=1).fitted
    terms = (Term("number", (0,)), Term("number", (1,)), Term("category", (2,)))
    (tmp_path / "m.json").write_text(
        dumps(replace(fitted, sum=TreeSum(terms, trees, (0.0,), 1.0, "identity")))
    )
    db.load_model(tmp_path / "m.json", name="m")
    rows = [(x, z, plan) for x in NUMBERS for z in NUMBERS for plan in [*plans[:9], "new", None]]
    db.sql("CREATE TABLE t (x DOUBLE, z DOUBLE, plan VARCHAR)")
    columns = [[None if x is None else str(x) for x in column] for column in zip(*rows, strict=True)]
    db.connection.execute("INSERT INTO t SELECT unnest(?), unnest(?), unnest(?)", columns)
    expected = [(sum(walked(tree, row) for tree in trees),) for row in rows]
    assert db.sql("SELECT dbmine.m(t) FROM t").fetchall() == expected
    assert db.sql("SELECT prediction FROM dbmine.m('t')").fetchall() == expected
    assert [*("list_reduce" in text for text in definitions(db).values())] == [more_plans < 1000] * 2


def test_a_split_with_two_thresholds_is_damage(db):
    fitted = db.gradient_boosting(mixed(99), target="amount", features=FEATURES, trees=1).fitted
    splits = Splits.of([(0, Split(0, (0, 1, 0), (0.0, 1.0), None, 1))])
    trees = (Tree((-1, 0, 0), (1.0,) * 3, (0.0, 1.0, 2.0), splits),)
    with pytest.raises(ValueError, match="more than one threshold"):
        replace(fitted, sum=TreeSum((Term("number", (0,)),), trees, (0.0,), 1.0, "identity"))


@pytest.mark.parametrize("target", ["sold", "grade"])
@pytest.mark.parametrize("groups", [[], ["plan"]])
def test_a_deep_forest_scores_as_its_export_does(db, target, groups):
    db.connection.register("frame", mixed(4000))
    db.sql("CREATE TABLE t AS FROM frame")
    features = [feature for feature in FEATURES if feature not in groups]
    options = {"features": features, "group_by": groups or None, "trees": 3, "max_leaves": 600}
    model = db.random_forest("t", target=target, name="m", **options)
    expected = db.sql(model.export(source="t", probabilities=True))
    scores = "prediction, round(COLUMNS('^probability'), 12)"
    found = db.sql("FROM dbmine.m('t', probabilities := true)")
    assert found.select(scores).fetchall() == expected.select(scores).fetchall()
    assert db.sql("SELECT dbmine.m(t) FROM t").fetchall() == expected.select("prediction").fetchall()
    assert all("list_reduce" in text for text in definitions(db).values())


def test_shallow_trees_stay_cases_in_the_table_macro(db):
    db.connection.register("t", mixed(2000))
    db.gradient_boosting("t", target="sold", features=FEATURES, trees=60, max_leaves=16, name="m")
    walks = {kind: "list_reduce" in text for kind, text in definitions(db).items()}
    assert walks == {"macro": True, "table_macro": False}
    for option in ("", ", threshold := 0.2"):
        by_row = db.sql(f"SELECT dbmine.m(t{option}) FROM t").fetchall()
        assert by_row == db.sql(f"SELECT prediction FROM dbmine.m('t'{option})").fetchall()
