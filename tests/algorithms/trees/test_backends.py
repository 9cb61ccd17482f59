"""The same stored model under every `execution` and thread count."""

import json
import re

import duckdb
import numpy as np
import pytest

import dbmine
from dbmine.algorithms.trees import fitting
from dbmine.algorithms.trees.splits import screen, split_finder
from dbmine.backends.partition import SMALL_ROWS, UNCOMPILED_ROWS
from dbmine.backends.sql import partition
from dbmine.engines.duck import DuckDBEngine
from dbmine.models.storage import dumps
from tests.algorithms.trees.oracle import FULL, random_table
from tests.engines.twins import assert_alike

LARGE = SMALL_ROWS + 25_000


def trained(trainer, table, execution, threads=2, memory_limit="2GB", **options):
    connection = duckdb.connect(config={"threads": threads, "memory_limit": memory_limit})
    with dbmine.connect(connection, execution=execution) as db:
        options |= {"weight": "w"} if "w" in table.column_names else {}
        return json.loads(dumps(getattr(db, trainer)(table, target="y", **options).fitted))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_a_small_cart_is_the_same_by_sql_and_in_memory(seed):
    chance = np.random.default_rng(seed)

    def any_of(*choices):
        return choices[chance.integers(len(choices))]

    classes = (2, 2, 4, 3, 0)[seed % 5]
    table = random_table(seed, any_of(200, 1500), classes, any_of(4, 60), weighted=any_of(False, True))
    given = {
        "criterion": ("gini", "entropy")[seed % 5 % 2],
        "max_depth": any_of(3, 6),
        "min_samples_leaf": any_of(1, 9),
        "missing": any_of("learn", "learn", "surrogate"),
        "max_bins": any_of(None, None, None, 8, 64),
        "prune": any_of("none", "none", "holdout", "cv"),
        "folds": 2,
    }
    if classes and seed % 3 == 0:
        given |= {"prune_on": "error", "costs": {0: {1: 3}}}
    assert_alike(trained("cart", table, "sql", **given), trained("cart", table, "memory", **given))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "classes", "weighted"),
    [("c45", 2, False), ("c45", 3, False), ("c45", 2, True), ("id3", 3, True), ("one_r", 3, False)]
    + [("chaid", 3, False), ("chaid", 0, True)],
)
def test_any_other_small_tree_is_the_same_by_sql_and_in_memory(trainer, classes, weighted):
    table, given = random_table(classes, 700, classes, weighted=weighted), {"max_depth": 5}
    given = {} if trainer == "one_r" else given
    assert_alike(trained(trainer, table, "sql", **given), trained(trainer, table, "memory", **given))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "classes", "weighted", "given"),
    [
        ("cart", 2, False, {"max_depth": 7, **FULL}),
        ("cart", 4, True, {"max_depth": 4, "criterion": "entropy"}),
        ("cart", 0, False, {"max_depth": 4, "missing": "surrogate", "surrogates": 2}),
        ("cart", 0, True, {"max_depth": 5, "max_bins": 64, "prune": "none"}),
        ("c45", 2, False, {"max_depth": 4}),
        ("id3", 3, False, {"max_depth": 4}),
        ("chaid", 2, False, {"max_depth": 3}),
    ],
)
def test_a_large_tree_is_the_same_under_any_execution_and_threads(trainer, classes, weighted, given):
    table = random_table(1 + classes, LARGE, classes, levels=12, weighted=weighted)
    expected = trained(trainer, table, "sql", 2, **given)
    for execution, threads in (("auto", 8), ("memory", 1)):
        assert_alike(trained(trainer, table, execution, threads, **given), expected, 1e-8)


@pytest.mark.slow
def test_a_deep_tree_is_the_same_in_batches_and_with_small_nodes_in_memory():
    table = random_table(7, LARGE, 3).select(["real", "skewed", "echo", "large", "kind", "y"])
    given = {**FULL, "max_depth": 11, "min_samples_leaf": 25, "prune": "holdout", "validation": 0.1}
    expected = trained("cart", table, "memory", 8, **given)
    assert len(expected["model"]["tree"]["parent"]) > 100
    assert_alike(trained("cart", table, "auto", 1, **given), expected, 1e-8)
    assert_alike(trained("cart", table, "sql", 2, "150MB", **given), expected, 1e-8)


@pytest.mark.parametrize("noise", [False, True])
def test_by_sql_classes_are_grouped_and_no_result_is_the_size_of_the_table(monkeypatch, noise):
    fetched, statements, arrays = [], [], DuckDBEngine.arrays

    def counted(engine, query):
        found = arrays(engine, query)
        fetched.append(len(next(iter(found.values()))))
        return found

    monkeypatch.setattr(DuckDBEngine, "arrays", counted)
    monkeypatch.setattr(DuckDBEngine, "batches", None)
    with dbmine.connect(execution="sql", trace=lambda text, _: statements.append(text)) as db:
        y = "hash(i, 3) % 2" if noise else "a + b + hash(i, 3) % 1000 / 1000 > 1.5"
        columns = "i, hash(i, 1) / 2 ** 64 AS a, hash(i, 2) / 2 ** 64 AS b"
        db.sql(f"CREATE TABLE t AS SELECT a, b, {y} AS y FROM (SELECT {columns} FROM range(400000) r(i))")
        db.cart("t", target="y", max_depth=3, **FULL)
    assert sum(bool(re.search(r"count\(\*\).*GROUP BY.*node_class", text, re.S)) for text in statements) >= 3
    assert max(fetched) < 400_000 / 5


@pytest.mark.parametrize("trainer", ["cart", "c45"])
def test_a_few_of_very_many_categories_are_routed_as_in_memory(trainer):
    """Most categories are only in rows that the first split sends elsewhere."""
    query = """SELECT (i % 2)::DOUBLE AS side, 'k' || if(i % 2 = 0, i % 1000, hash(i) % 3) AS kind,
        (hash(i, 1) % 9)::BIGINT * 3000000000 AS large,
        side = 1 AND (kind = 'k1' OR large > 2e10 OR hash(i, 2) % 9 = 0) AS y FROM range(3000) r(i)"""
    table, given = duckdb.sql(query).to_arrow_table(), {"features": ["side", "kind", "large"], "max_depth": 4}
    given |= {"calibrate": False} if trainer == "c45" else {"prune": "holdout"}
    expected = trained(trainer, table, "memory", **given)
    assert 1 in expected["model"]["tree"]["splits"]["feature"][1:]
    assert_alike(trained(trainer, table, "sql", **given), expected)


def test_statements_follow_the_depth_and_leave_no_table():
    statements = []
    with dbmine.connect(execution="sql", trace=lambda text, _: statements.append(text)) as traced:
        model = traced.cart(random_table(0, 5000, 2), target="y", max_depth=7, **FULL)
        assert model.info["nodes"] > 150 > 75 > len(statements)
        assert traced.sql("FROM duckdb_tables()").fetchall() == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("trainer", "classes", "weighted", "given"),
    [
        ("cart", 2, False, {"min_samples_leaf": 7, "max_depth": 9, "prune": "cv", "folds": 2}),
        ("cart", 2, True, {"criterion": "entropy", "prune_on": "error", "costs": {0: {1: 3}}}),
        ("cart", 2, True, {"prune_on": "error", "costs": {0: {1: 3}}}),
        ("cart", 20, True, {}),
        ("cart", 3, False, {"criterion": "entropy", "missing": "surrogate", "surrogates": 1}),
        ("cart", 0, True, {"prune": "none", "min_samples_leaf": 40}),
        ("c45", 3, False, {"calibrate": False}),
        ("c45", 2, True, {"calibrate": False, "prune": "none"}),
    ],
)
def test_the_kernels_grow_the_tree_that_sql_does(trainer, classes, weighted, given):
    table = random_table(classes, UNCOMPILED_ROWS + 1000, classes, weighted=weighted)
    given = {"max_depth": 5} | given
    assert_alike(trained(trainer, table, "memory", **given), trained(trainer, table, "sql", **given), 1e-8)


@pytest.mark.slow
def test_candidates_are_kept_for_the_splits_of_all_but_tiny_nodes(db):
    """Only 40 rows are mixed, so all the splits are among the top 1,000."""
    rows = "SELECT i / 2 AS x, i < 40 AND hash(i) % 2 = 0 AS y FROM range(100000) r(i)"
    fitted = db.cart(rows, target="y", features=["x"], **FULL).fitted
    sizes = {node: fitted.tree.rows[node] for node in fitted.tree.splits.node}
    assert min(sizes.values()) < 5
    assert list(fitted.diagnostics.scored) == [node for node, size in sizes.items() if size >= 5]


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "weighted"), [(2, False), (3, True)])
def test_nodes_of_small_fractions_are_screened_without_changing_the_tree(monkeypatch, classes, weighted):
    """Unpruned, and beside the search in numpy, which sorts every feature of every node."""
    values = {"real": "hash(i, 1) / 2 ** 64", "tied": "hash(i, 2) % 300", "few": "hash(i, 3) % 5"}
    values |= {"kind": "'k' || hash(i, 4) % 12", "sort": "'s' || hash(i, 5) % 9"}
    cells = [f"if(hash(i, '{name}') % 5 < 2, NULL, {value}) AS {name}" for name, value in values.items()]
    cells += ["1 + hash(i, 7) % 10 / 7 AS w"] * weighted
    y = f"(hash(i, 4) % 12 + hash(i, 5) % 9 // 4 + (hash(i, 1) >> 63) * (hash(i, 6) % 2)) % {classes}"
    table = duckdb.sql(f"SELECT {', '.join(cells)}, 'c' || {y} AS y FROM range(3000) r(i)").to_arrow_table()
    given, passed = {"prune": "none", "calibrate": False}, []
    expected = trained("c45", table, "memory", **given)

    def may_pay(bins, search):
        passed.extend(passes := screen.may_pay(bins, search))
        return passes

    monkeypatch.setattr(fitting, "UNCOMPILED_ROWS", 0)
    monkeypatch.setattr(split_finder, "may_pay", may_pay)
    assert_alike(trained("c45", table, "memory", **given), expected, 1e-8)
    assert 0 < sum(passed) < len(passed)


@pytest.mark.parametrize(
    ("settings", "written"),
    [
        ({}, True),
        ({"temp_directory": ""}, False),
        ({"max_temp_directory_size": "10KB"}, False),
        ({"disabled_filesystems": "LocalFileSystem"}, False),
    ],
)
def test_rows_that_far_exceed_memory_go_to_a_private_file_if_they_may(
    monkeypatch, tmp_path, settings, written
):
    table, given, modes = random_table(0, 1500, 2), {"target": "y", "max_depth": 2, **FULL}, set()
    expected = trained("cart", table, "memory", max_depth=2, **FULL)
    monkeypatch.setattr(partition._Table, "spills", True)
    connection = duckdb.connect(config={"temp_directory": str(tmp_path / "spill")})
    for key, value in settings.items():
        connection.execute(f"SET {key} = '{value}'")

    def look(*_):
        modes.update(folder.stat().st_mode & 0o777 for folder in tmp_path.iterdir())

    def interrupt(statement, _):
        if "read_parquet" in statement:
            raise KeyboardInterrupt

    with dbmine.connect(connection, execution="sql", trace=look) as db:
        assert_alike(json.loads(dumps(db.cart(table, **given).fitted)), expected)
        assert modes == ({0o700} if written else set())
        if written:
            with pytest.raises(KeyboardInterrupt):
                dbmine.connect(connection.cursor(), execution="sql", trace=interrupt).cart(table, **given)
        assert not [*tmp_path.iterdir()]
