"""With no support given, any baskets give a result of readable size."""

import pyarrow as pa
import pytest

from tests.algorithms.rules import oracle
from tests.algorithms.rules.oracle import found_itemsets
from tests.conftest import shared

LINES = {"basket": "basket", "item": "item"}


def shared_items(baskets, items):
    return f"SELECT b AS basket, i AS item FROM range({baskets}) AS b(b), range({items}) AS i(i)"


@pytest.mark.parametrize("items", [25, 120])
def test_items_that_always_go_together_give_their_pairs(each_db, items):
    source, pairs = shared_items(100, items), items * (items - 1) // 2
    assert len(each_db.itemsets(source, **LINES)) == items + pairs
    assert "stop at 2 items" in str(each_db.notes().fetchall())
    assert len(each_db.association_rules(source, **LINES)) == 2 * pairs
    assert found_itemsets(each_db.itemsets(source, **LINES, kind="closed")) == [(tuple(range(items)), 100)]


def test_even_their_pairs_may_be_too_many(db):
    assert len(db.itemsets(shared_items(2, 2400), **LINES)) == 2400


def test_a_repeated_large_order_does_not_drown_the_rest(each_db):
    baskets = oracle.random_baskets(4, items=9)
    expected = oracle.in_order(oracle.frequent(baskets, 4))
    lines = oracle.as_lines(baskets + [set(range(100, 160))] * 3)
    assert found_itemsets(each_db.itemsets(lines, **LINES)) == expected


def test_one_group_of_ties_leaves_the_others_whole(db):
    baskets = oracle.random_baskets(2)
    lines = pa.concat_tables([oracle.as_lines(baskets, shop=1), oracle.as_lines([set(range(30))], shop=2)])
    found = db.itemsets(lines, **LINES, group_by="shop")
    assert found_itemsets(found.filter("shop = 1")) == oracle.in_order(oracle.frequent(baskets, 2))
    assert len(found.filter("shop = 2")) == 30 + 435


def test_rules_of_long_itemsets_are_left_out(db):
    assert 1000 < len(db.association_rules(shared_items(5, 12), **LINES)) <= 409_500
    assert "too many rules to read" in str(db.notes().fetchall())


def test_a_day_of_a_wholesaler(db):
    source, lines = str(shared("data/saved/retail.csv")), {"basket": "InvoiceNo", "item": "Description"}
    assert 100 < len(db.itemsets(source, **lines)) < 6000
    assert 100 < len(db.association_rules(source, **lines)) < 100_000
