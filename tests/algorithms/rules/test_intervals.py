import random
from collections import Counter
from itertools import product

import pyarrow as pa
import pytest

import dbmine
from tests import zoo
from tests.algorithms.rules import oracle
from tests.algorithms.rules.oracle import found_itemsets, found_rules
from tests.conftest import records

PEOPLE = """FROM (VALUES (23, 'no', 1), (25, 'yes', 1), (29, 'no', 0), (34, 'yes', 2), (38, 'yes', 2))
    AS t(age, married, cars)"""


def random_table(seed, rows=80):
    rng = random.Random(seed)
    xs = [rng.randrange(4) for _ in range(rows)]
    ys = [rng.choice([x, x, rng.randrange(4), None]) for x in xs]
    return {"x": xs, "y": ys, "c": [rng.choice(["p", "q" if x else "p", None]) for x in xs]}


def by_brute_force(table, min_count, max_support):
    """With no more values than bins, each value is a base interval."""
    rows, covers = len(table["x"]), {}
    for column, values in table.items():
        for low, high in product(set(values) - {None}, repeat=2):
            inside = {at for at, value in enumerate(values) if value is not None and low <= value <= high}
            if low == high:
                covers[f"{column} = {low}"] = inside
            elif column != "c" and low < high and len(inside) <= max_support * rows:
                covers[f"{column} in [{low}, {high}]"] = inside
    counts = Counter()
    for at in range(rows):
        choices = [[None, *(text for text in covers if text[0] == c and at in covers[text])] for c in table]
        counts.update(tuple(sorted(filter(None, choice))) for choice in product(*choices))
    ancestors = {a: {b for b in covers if a[0] == b[0] and covers[a] < covers[b]} for a in covers}
    return {items: n for items, n in counts.items() if items and n >= min_count}, ancestors


def test_every_execution_agrees_with_brute_force(each_db):
    table = random_table(0, rows=160)
    expected, _ = by_brute_force(table, 6, 0.75)
    assert found_itemsets(
        each_db.itemsets(pa.table(table), min_count=6, max_support=0.75)
    ) == oracle.in_order(expected)


@pytest.mark.parametrize("seed", range(3))
def test_interest_agrees_with_brute_force(db, seed):
    table = random_table(seed)
    counts, ancestors = by_brute_force(table, 8, 0.75)
    rules = db.association_rules(pa.table(table), min_count=8, max_support=0.75, min_interest=1.2)
    assert set(found_rules(rules)) == oracle.interesting(oracle.rules(counts, 0.5), counts, ancestors, 1.2)


def test_the_example_of_srikant_and_agrawal(db):
    rules = records(db.association_rules(PEOPLE, min_support=0.4, consequent="cars"))
    (rule,) = [r for r in rules if r["antecedent"] == ["age in [34, 38]", "married = yes"]]
    assert (rule["consequent"], rule["support"], rule["confidence"]) == (["cars = 2"], 0.4, 1)
    assert rule["antecedent_sql"] == '"age" BETWEEN 34 AND 38 AND "married" = \'yes\''
    assert all(any(item.startswith("cars") for item in r["consequent"]) for r in rules)


def test_base_intervals_have_equal_depth_and_merge_up_to_the_maximum(db):
    found = found_itemsets(db.itemsets("SELECT i * i / 2 AS x FROM range(100) AS r(i)", bins=4, min_count=1))
    assert sorted(count for _, count in found) == [25] * 4 + [50] * 3
    assert (("x in [0, 288]",), 25) in found


def test_predicates_select_the_counted_rows(db):
    extras = '(amount / 7)::FLOAT AS "a""b", (1::BIGINT << 53) + noise % 2 AS big,'
    extras += " joined + to_hours(noise) AS seen"
    db.sql(f"CREATE TABLE t AS SELECT *, {extras}, noise / 4 AS step FROM ({zoo.TABLE})")
    options = {"group_by": "active", "categorical": ["fee", "step"], "bins": 3, "max_size": 2}
    rows = records(db.itemsets("t", **options, min_support=0.04))
    assert '"id" is set aside' in str(db.notes().fetchall())
    for row in [row for row in rows if row["size"] == 1] + rows[::40]:
        query = f"SELECT count(*) FROM t WHERE active IS NOT DISTINCT FROM $1 AND {row['items_sql']}"
        assert db.connection.execute(query, [row["active"]]).fetchone() == (row["count"],)


def test_columns_with_nothing_to_mine(db):
    assert not len(db.itemsets(PEOPLE, features="married", min_count=4))
    assert found_itemsets(db.itemsets("SELECT NULL::INT AS x, 1 AS y", features=["x", "y"])) == [
        (("y = 1",), 1)
    ]
    with pytest.raises(dbmine.Error, match="no column to mine"):
        db.itemsets("SELECT {'a': 1} AS x")
