"""Self-joins and bitmaps give the same rows, and `execution` chooses between them."""

import subprocess
import sys

import pytest

import dbmine
from dbmine.engines.duck import DuckDBEngine

LINES = {"basket": "basket", "item": "item"}
SPARSE = """SELECT n // 6 AS basket, (n // 6) % 3 AS shop,
    CASE WHEN n % 6 < 3 THEN (n // 6) % 101 + n % 6 ELSE hash(n) % 700 END::INTEGER AS item
    FROM range({}) AS r(n)"""
DENSE = (
    "SELECT n // 8 AS basket, (n // 8) % 3 AS shop, (hash(n) % 14)::INTEGER AS item FROM range({}) AS r(n)"
)


def mined(source, execution, threads=2, memory_limit="4GB", **options):
    with dbmine.connect(execution=execution) as db:
        db.sql(f"SET threads = {threads}; SET memory_limit = '{memory_limit}'")
        return db.itemsets(source, **LINES, **options).fetchall()


@pytest.mark.parametrize("source", [SPARSE, DENSE])
@pytest.mark.parametrize("options", [{"min_support": 0.004, "group_by": "shop"}, {}])
def test_the_same_rows_whatever_the_execution_and_threads(source, options):
    source = source.format(60_000)
    expected = mined(source, "sql", **options)
    assert max(len(row[-4]) for row in expected) >= 3
    for execution, threads in [("auto", 1), ("auto", 8), ("memory", 2), ("sql", 8)]:
        assert mined(source, execution, threads, **options) == expected


def test_counts_add_up_over_blocks_past_the_memory_budget():
    source = SPARSE.format(2_000_000)
    whole = mined(source, "memory", min_support=0.004)
    assert mined(source, "memory", 1, "130MB", min_support=0.004) == whole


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
    assert max(fetched) < 2000


def test_a_small_job_compiles_nothing():
    script = f"""import sys, dbmine
db = dbmine.connect()
db.association_rules({DENSE.format(10_000)!r}, basket="basket", item="item")
db.itemsets("SELECT hash(n) % 97 AS a, hash(n, 1) % 89 AS b, n % 7 AS c FROM range(10000) AS r(n)")
sys.exit("numba" in sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
