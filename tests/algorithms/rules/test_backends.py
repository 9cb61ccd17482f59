"""Self-joins and bitmaps give the same rows, and `execution` chooses between them."""

import subprocess
import sys

import pytest

import dbmine
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.resources import Resources
from tests.algorithms.rules import oracle

LINES = {"basket": "basket", "item": "item"}
SPARSE = """SELECT n // 6 AS basket, (n // 6) % 3 AS shop,
    CASE WHEN n % 6 < 3 THEN (n // 6) % 101 + n % 6 ELSE hash(n) % 3000 END::INTEGER AS item
    FROM range({}) AS r(n)"""
DENSE = (
    "SELECT n // 8 AS basket, (n // 8) % 3 AS shop, (hash(n) % 14)::INTEGER AS item FROM range({}) AS r(n)"
)


def mined(source, execution, threads=2, **options):
    with dbmine.connect(execution=execution) as db:
        db.sql(f"SET threads = {threads}")
        return db.itemsets(source, **LINES, **options).fetchall()


@pytest.mark.slow
@pytest.mark.parametrize("source", [SPARSE, DENSE], ids=["sparse", "dense"])
@pytest.mark.parametrize("options", [{"min_support": 0.002, "max_size": 3, "group_by": "shop"}, {}])
def test_the_same_rows_whatever_the_execution_and_threads(source, options):
    source = source.format(120_000 if source == SPARSE else 20_000)
    expected = mined(source, "sql", 8, **options)
    assert max(len(row[-4]) for row in expected) >= 3
    for execution, threads in [("auto", 1), ("auto", 8), ("memory", 2)]:
        assert mined(source, execution, threads, **options) == expected


@pytest.mark.parametrize("source", [SPARSE, DENSE])
def test_counts_add_up_over_blocks_past_the_memory_budget(source, monkeypatch):
    source, options = source.format(120_000), {"min_count": 20, "max_size": 3}
    expected = mined(source, "sql", **options)
    budget = Resources(2, 2_000_000 if "101" in source else 50_000)
    monkeypatch.setattr(Resources, "beside", lambda *_: budget)
    assert mined(source, "memory", **options) == expected


@pytest.mark.parametrize("seed", range(3))
def test_projected_bitmaps_agree_with_brute_force(seed):
    """Thousands of items that are each bought with nothing else make the baskets sparse."""
    baskets = oracle.random_baskets(seed, baskets=300) + [{100 + at // 3} for at in range(9000)]
    found = mined(oracle.as_lines(baskets), "memory", min_count=3)
    assert [(tuple(row[0]), row[2]) for row in found] == oracle.in_order(oracle.frequent(baskets, 3))


def test_under_sql_only_counts_come_back(monkeypatch):
    statements, fetched, arrays = [], [], DuckDBEngine.arrays

    def counting(engine, query):
        found = arrays(engine, query)
        fetched.extend(map(len, found.values()))
        return found

    monkeypatch.setattr(DuckDBEngine, "arrays", counting)
    with dbmine.connect(execution="sql", trace=lambda statement, _: statements.append(statement)) as db:
        db.itemsets(SPARSE.format(120_000), **LINES, min_support=0.004)
    assert any("a.itemset < b.itemset" in statement for statement in statements)
    assert max(fetched) < 4000


def test_a_small_job_compiles_nothing():
    script = f"""import sys, dbmine
db = dbmine.connect()
db.association_rules({DENSE.format(10_000)!r}, basket="basket", item="item")
db.itemsets("SELECT hash(n) % 97 AS a, hash(n, 1) % 89 AS b, n % 7 AS c FROM range(10000) AS r(n)")
sys.exit("numba" in sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_level_that_was_cut_short_is_counted_again_at_a_higher_threshold(monkeypatch):
    for module in ("extent", "apriori"):
        monkeypatch.setattr(f"dbmine.algorithms.rules.{module}.MAX_RESULTS", 20)
    baskets = oracle.random_baskets(0, items=9)
    found = mined(oracle.as_lines(baskets), "sql", top_k=10, max_results=20)
    assert [(tuple(row[0]), row[2]) for row in found] == oracle.in_order(oracle.frequent(baskets, 1))[:10]


def test_a_table_s_bitmaps_add_up_over_batches(monkeypatch):
    source = """SELECT 'v' || hash(n) % 40 AS many, nullif(hash(n, 1) % 3, 0) = 1 AS flag,
        nullif(hash(n, 2) % 50, 0)::DOUBLE AS amount FROM range(3001) AS r(n)"""
    monkeypatch.setattr(Resources, "batch_rows", lambda *_: 1000)
    with dbmine.connect(execution="sql") as by_sql, dbmine.connect(execution="memory") as in_memory:
        expected = by_sql.itemsets(source, min_count=15, bins=4).fetchall()
        assert max(row[1] for row in expected) == 3
        assert in_memory.itemsets(source, min_count=15, bins=4).fetchall() == expected
