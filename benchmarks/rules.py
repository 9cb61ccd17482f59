"""Itemsets and rules from a DuckDB table, beside pyfim, rusket and mlxtend with their fetch.

Set FIMI to a folder of retail, t10i4d100k, chess and mushroom_baskets, as `basket,item` CSV files,
to time those public sets too.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa

import dbmine
from benchmarks.harness import Timing, apart, case, peak_megabytes, timed

LINES = {"basket": "basket", "item": "item"}
PUBLIC = {"retail": 89, "t10i4d100k": 250, "chess": 2238, "mushroom_baskets": 2438}


def quest(baskets, items, length, patterns, seed=0):
    """Baskets made of overlapping patterns, after Agrawal and Srikant (1994)."""
    rng = np.random.default_rng(0)
    sizes = np.maximum(1, rng.poisson(4, patterns))
    members = rng.choice(items, sizes.sum(), p=rng.dirichlet(np.ones(items)))
    weights, rng = rng.dirichlet(np.ones(patterns)), np.random.default_rng(seed + 1)
    basket = np.repeat(np.arange(baskets), 1 + rng.poisson(length / 3 - 1, baskets))
    pattern = rng.choice(patterns, len(basket), p=weights)
    size = sizes[pattern]
    member = np.repeat(np.cumsum(sizes)[pattern] - np.cumsum(size), size) + np.arange(size.sum())
    lines = np.sort((np.repeat(basket, size) * items + members[member])[rng.random(len(member)) < 0.75])
    lines = lines[np.diff(lines, prepend=-1) > 0]
    return pa.table({"basket": lines // items + seed * baskets, "item": lines % items})


def database(lines):
    db = dbmine.connect()
    db.connection.from_arrow(lines).create("lines")
    return db


def ours(function, min_count, repeat=2, **options):
    """The result is fetched, as the peers' are."""
    return timed(
        lambda: len(function("lines", **LINES, min_count=min_count, **options).to_arrow_table()), repeat
    )


def baskets_of(db):
    return db.sql("SELECT count(DISTINCT basket) FROM lines").fetchall()[0][0]


def pyfim(db, min_count, confidence=None):
    import fim

    lists = db.sql("SELECT list(item) AS items FROM lines GROUP BY basket").to_arrow_table()
    # pyfim leaves out an itemset that is in every basket, unless there is an empty one.
    baskets = [*lists["items"].to_pylist(), []]
    if confidence is None:
        return len(fim.fpgrowth(baskets, supp=-min_count))
    return len(
        fim.fpgrowth(baskets, "r", supp=-min_count, zmin=2, conf=100 * confidence, mode="o", report="acl")
    )


def rusket(db, min_count, confidence=None):
    import rusket

    table = rusket.from_transactions(db.sql("FROM lines").df())
    found = rusket.mine(table, min_support=(min_count - 0.5) / len(table))
    return len(
        found if confidence is None else rusket.association_rules(found, len(table), min_threshold=confidence)
    )


def mlxtend(db, min_count):
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth
    from scipy.sparse import csr_matrix

    lines = db.sql("FROM lines").fetchnumpy()
    matrix = csr_matrix((np.ones(len(lines["item"]), dtype=bool), (lines["basket"], lines["item"])))
    table = pd.DataFrame.sparse.from_spmatrix(matrix)
    return len(fpgrowth(table, min_support=(min_count - 0.5) / len(table)))


def beside(job, own, peer, theirs, target):
    (seconds, found), (peer_seconds, peer_found) = own, theirs
    return Timing(job, seconds, peer, peer_seconds, target, f"{found:,} found; the peer {peer_found:,}")


def against_compiled(job, db, support, confidence):
    count = round(support * baskets_of(db))
    found = ours(db.itemsets, count)
    timings = [
        beside(f"itemsets, {job}", found, peer.__name__, timed(lambda peer=peer: peer(db, count)), 2)
        for peer in (pyfim, rusket)
    ]
    for peer, most, label in ((pyfim, 1, "one consequent"), (rusket, None, "any consequent")):
        rules = ours(db.association_rules, count, min_confidence=confidence, max_consequent=most)
        theirs = timed(lambda peer=peer: peer(db, count, confidence))
        timings.append(beside(f"rules, {label}, {job}", rules, peer.__name__, theirs, 2))
    return timings


def sparse_lines(scale, seed=0):
    return quest(int(1_035_000 * scale), 2_000, 10, 2_000, seed)


def dense_lines(scale):
    return quest(int(540_000 * scale), 80, 26, 60)


def _described(kind, lines):
    return f"{kind}, {len(lines) / 1e6:.2g}M lines"


@case
def sparse(scale):
    lines = sparse_lines(scale)
    return against_compiled(_described("sparse", lines), database(lines), 0.002, 0.5)


@case
def dense(scale):
    lines = dense_lines(scale)
    return against_compiled(_described("dense", lines), database(lines), 0.1, 0.8)


@case
def beside_mlxtend(scale):
    db = database(lines := sparse_lines(scale))
    count = round(0.002 * baskets_of(db))
    job = f"itemsets, {_described('sparse', lines)}"
    return [beside(job, ours(db.itemsets, count), "mlxtend", timed(lambda: mlxtend(db, count)), 20)]


@case
def public_sets(scale):
    timings = []
    for name, count in PUBLIC.items():
        for path in Path(os.environ["FIMI"]).glob(f"{name}.csv*") if "FIMI" in os.environ else ():
            db = dbmine.connect()
            db.connection.read_csv(str(path)).create("lines")
            theirs = timed(lambda db=db, count=count: pyfim(db, count), 3)
            timings.append(beside(f"itemsets, {name}", ours(db.itemsets, count, 3), "pyfim", theirs, 1))
    return timings


@case
def taxonomy(scale):
    db = database(lines := sparse_lines(scale / 5))
    db.sql("""CREATE TABLE parents AS SELECT i AS item, 10000 + i // 10 AS parent FROM range(2000) AS r(i)
        UNION ALL SELECT 10000 + i, 20000 + i // 5 FROM range(200) AS r(i)""")
    padded = "SELECT basket, unnest([item, 10000 + item // 10, 20000 + item // 50]) AS item FROM lines"
    count = round(0.01 * baskets_of(db))
    theirs = timed(lambda: len(db.itemsets(padded, **LINES, min_count=count).to_arrow_table()))
    own = ours(db.itemsets, count, taxonomy="parents")
    return [beside(f"itemsets, {_described('taxonomy', lines)}", own, "dbmine on padded baskets", theirs, 1)]


@case
def huge_baskets(scale):
    db = database(sparse_lines(0.1))
    without = ours(db.itemsets, 200)
    db.sql("INSERT INTO lines SELECT -basket, item FROM range(1, 31) AS b(basket), range(2000) AS i(item)")
    job = "itemsets, 30 baskets of 2,000 items among 100,000"
    return [beside(job, ours(db.itemsets, 230), "dbmine without them", without, 0.33)]


def _under_limit(file, baskets):
    with dbmine.connect(file) as db:
        db.sql("SET memory_limit = '1GB'")
        return *ours(db.itemsets, round(0.002 * baskets), repeat=1), peak_megabytes()


def _write(file, parts, scale):
    with dbmine.connect(file) as db:
        db.sql("CREATE TABLE lines (basket BIGINT, item BIGINT)")
        for part in range(parts):
            db.connection.from_arrow(sparse_lines(scale / 5, part)).insert_into("lines")
        return baskets_of(db)


@case
def beyond_memory(scale):
    for parts in (5, 50):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "sales.duckdb"
            seconds, found, peak = apart(_under_limit, file, apart(_write, file, parts, scale))
        job = f"itemsets, sparse, {2 * parts * scale:.3g}M lines, memory_limit 1 GB"
        yield Timing(job, seconds, quality=f"{found:,} found; peak {peak:,.0f} MB")
