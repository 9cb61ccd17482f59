import pyarrow as pa
import pytest

import dbmine
from tests.algorithms.rules import oracle
from tests.algorithms.rules.oracle import found_itemsets, found_rules
from tests.conftest import load, shared

LINES = {"basket": "basket", "item": "item"}


def edges(*pairs):
    return pa.Table.from_pylist([{"item": item, "parent": parent} for item, parent in pairs])


def test_every_execution_agrees_with_brute_force(each_db):
    baskets, (taxonomy, ancestors) = oracle.random_baskets(2, 150, items=6), oracle.random_taxonomy(2)
    expected, lines = oracle.in_order(oracle.frequent(baskets, 12, ancestors)), oracle.as_lines(baskets)
    assert found_itemsets(each_db.itemsets(lines, **LINES, taxonomy=taxonomy, min_count=12)) == expected
    assert found_itemsets(each_db.itemsets(lines, **LINES, taxonomy=taxonomy, top_k=20)) == expected[:20]


@pytest.mark.parametrize("seed", range(8))
def test_kinds_and_interest_agree_with_brute_force(db, seed):
    baskets, (taxonomy, ancestors) = oracle.random_baskets(seed, 30, items=6), oracle.random_taxonomy(seed)
    lines, counts = oracle.as_lines(baskets), oracle.frequent(baskets, 5, ancestors)
    options = {**LINES, "taxonomy": taxonomy, "min_count": 5}
    for kind in ("closed", "maximal"):
        assert dict(found_itemsets(db.itemsets(lines, **options, kind=kind))) == oracle.of_kind(counts, kind)
    confident, interest = oracle.rules(oracle.of_kind(counts, "all", 3), 0.6), [1, 1.1, 1.3][seed % 3]
    rules = db.association_rules(lines, **options, max_size=3, min_confidence=0.6, min_interest=interest)
    assert set(found_rules(rules)) == oracle.interesting(confident, counts, ancestors, interest)


def test_the_example_of_srikant_and_agrawal(db):
    bought = [{"shirt"}, {"jacket", "boots"}, {"ski pants", "boots"}, {"shoes"}, {"shoes"}, {"jacket"}]
    clothes = [
        ("jacket", "outerwear"),
        ("ski pants", "outerwear"),
        ("outerwear", "clothes"),
        ("shirt", "clothes"),
    ]
    taxonomy = edges(*clothes, ("shoes", "footwear"), ("boots", "footwear"), ("clothes", None))
    rules = db.association_rules(
        oracle.as_lines(bought), **LINES, taxonomy=taxonomy, min_support=0.3, min_confidence=0.6
    )
    assert {left + right for left, right in found_rules(rules)} == {
        ("outerwear", "boots"),
        ("outerwear", "footwear"),
        ("boots", "outerwear"),
        ("boots", "clothes"),
    }


def test_mixed_types_become_text_and_orphans_are_noted(db):
    lines = oracle.as_lines([{1}, {2}, {3}])
    result = db.itemsets(lines, **LINES, taxonomy=edges((1, "tea"), (2, "tea")), min_count=2)
    assert found_itemsets(result) == [(("tea",), 2)]
    assert "1 of 3 items have no parent" in str(db.notes().fetchall())


def test_a_cycle_is_named(db):
    lines = oracle.as_lines([{"a"}])
    with pytest.raises(dbmine.Error, match='cycle: "b" -> "c" -> "d" -> "b"'):
        db.itemsets(lines, **LINES, taxonomy=edges(("a", "b"), ("b", "c"), ("c", "d"), ("d", "b")))
    with pytest.raises(dbmine.Error, match='cycle: "a" -> "a"'):
        db.itemsets(lines, **LINES, taxonomy=edges(("a", "a")))
    with pytest.raises(dbmine.Error, match="needs a taxonomy"):
        db.association_rules(lines, **LINES, min_interest=1.1)


def test_groceries_equal_the_padded_baskets_without_their_echoes(db):
    load(db, "groceries")
    db.sql(f"CREATE TABLE up AS FROM '{shared('data/groceries_parents.csv')}'")
    db.sql(
        "CREATE TABLE above AS FROM up UNION SELECT a.item, b.parent FROM up a JOIN up b ON a.parent = b.item"
    )
    padded = "FROM groceries UNION SELECT basket, parent FROM groceries JOIN above USING (item)"
    related = set(db.sql("FROM above").fetchall())
    expected = [
        (items, count)
        for items, count in found_itemsets(db.itemsets(padded, **LINES, min_count=200))
        if not any((a, b) in related for a in items for b in items)
    ]
    assert found_itemsets(db.itemsets("groceries", **LINES, taxonomy="up", min_count=200)) == expected
