"""The SQL and memory backends give one model, and `execution` alone chooses between them."""

import subprocess
import sys
from functools import partial

import pytest

import dbmine
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.resources import Resources
from tests.engines.twins import assert_alike, stored

MODES, MEANS = "GROUP BY segment, level", "sum(w * distance)"


def rows(count):
    return f"""SELECT i % 4 + sin(i) AS x, if(i % 7 > 0, i % 2 + cos(i * i), NULL) AS y,
        'p' || if(hash(i) % 3 > 0, i % 4, hash(i, 1) % 9) AS p, nullif('q' || hash(i, 2) % 5, 'q0') AS q,
        1 + i % 3 / 7 AS w FROM range({count}) AS r(i)"""


def trained(trainer, count, execution, threads=2, **options):
    """The stored model, and the statements that ran."""
    log = []
    with dbmine.connect(execution=execution, trace=lambda statement, _: log.append(statement)) as db:
        db.sql(f"SET threads = {threads}; CREATE TABLE t AS {rows(count)}")
        return stored(getattr(db, trainer)("t", k=4, **options)), "\n".join(log)


@pytest.mark.slow
@pytest.mark.parametrize("count", [3000, 130_000])
@pytest.mark.parametrize(
    "trainer, options",
    [("kmeans", {}), ("kmodes", {}), ("kprototypes", {"dissimilarity": "chi_square", "weight": "w"})],
)
def test_execution_and_threads_change_nothing(trainer, options, count):
    expected, _ = trained(trainer, count, "auto", **options)
    for execution, threads in ("sql", 1), ("sql", 8), ("memory", 1), ("memory", 8):
        assert_alike(trained(trainer, count, execution, threads, **options)[0], expected)


@pytest.mark.parametrize(
    "execution, count, in_sql",
    [("sql", 100, True), ("auto", 10_000, False), ("auto", 130_000, True), ("memory", 130_000, False)],
)
def test_means_and_modes_come_from_group_by(execution, count, in_sql):
    _, log = trained("kprototypes", count, execution)
    assert (MEANS in log, MODES in log) == (in_sql, in_sql)


@pytest.mark.parametrize("options", [{}, {"weight": "w"}])
def test_held_and_grouped_numbers_give_one_model(options):
    """With an outlier, whose odds of being sampled are better. At the low limit, no copy is held."""
    source = f"SELECT if(x = 0, 900, x) AS x, y, w FROM ({rows(110_000)})"
    models = []
    for execution, memory in ("sql", 2**30), ("auto", 2**30), ("auto", 2**21):
        with dbmine.connect(execution=execution) as db:
            db._engine._resources = partial(Resources, 2, memory)
            models.append(stored(db.kmeans(source, k=4, **options)))
    assert_alike(models[1], models[0])
    assert_alike(models[2], models[0])


def test_under_sql_only_a_bounded_sample_comes_back(monkeypatch):
    sizes, arrays = [], DuckDBEngine.arrays

    def watched(engine, query):
        found = arrays(engine, query)
        sizes.extend(map(len, found.values()))
        return found

    monkeypatch.setattr(DuckDBEngine, "arrays", watched)
    monkeypatch.setattr(DuckDBEngine, "batches", None)
    trained("kprototypes", 300_000, "sql")
    assert 0 < max(sizes) < 70_000


def test_a_small_fit_compiles_nothing():
    fit = f"dbmine.connect().kprototypes({rows(10_000)!r})"
    script = f"import dbmine, sys; {fit}; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
