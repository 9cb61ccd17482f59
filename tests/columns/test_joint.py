"""Joint counts are the same by GROUP BY and in memory."""

import numpy as np
import pytest

import dbmine


def wide(rows):
    cells = [
        f"nullif((hash(i // {1 + at % 3}, {at // 2}) % {2 + at % 7})::INT, {at}) AS x{at}" for at in range(12)
    ]
    return f"SELECT {', '.join(cells)}, sin(i) AS a, sin(i) + cos(i * i) AS b FROM range({rows}) AS r(i)"


def under(execution, work):
    """The result, and the statements that ran."""
    log = []
    with dbmine.connect(execution=execution, trace=lambda statement, _: log.append(statement)) as db:
        return work(db), log


def test_both_measure_the_same_dependencies():
    def work(db):
        figures = "mutual_information, determines, coalesce(correlation, 0)"
        return db.dependencies(wide(3000)).order("a, b").select(figures).fetchall()

    (held, held_log), (queried, log) = under("memory", work), under("sql", work)
    assert np.min(np.max(held, axis=0)) > 0.1
    assert np.allclose(queried, held)
    assert [any("GROUP BY cell, code" in step for step in each) for each in (held_log, log)] == [False, True]


@pytest.mark.parametrize("rows", [500, 50_000])
def test_both_learn_the_same_network(rows):
    def work(db):
        return db.bayes_net(wide(rows), restarts=2).fitted

    (held, _), (queried, log) = under("memory", work), under("sql", work)
    assert [v.parents for v in queried.variables] == [v.parents for v in held.variables]
    assert [v.probabilities for v in queried.variables] == [v.probabilities for v in held.variables]
    assert any("GROUP BY cell, code" in step for step in log)
