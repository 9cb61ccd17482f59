"""Answers from one scan are those that the engine gives to each question."""

import numpy as np
import pytest

from dbmine.algorithms.series.totals import Events
from dbmine.engines.duck import DuckDBEngine
from dbmine.engines.fragments import sql

ROWS = sql("""(SELECT n % 5 AS g,
    CASE n % 31 WHEN 0 THEN NULL WHEN 1 THEN 'inf'::DOUBLE ELSE hash(n) % 40 END AS tick,
    CASE WHEN n % 5 = 2 OR n % 7 = 0 THEN NULL WHEN n % 11 = 0 THEN 'inf'::DOUBLE ELSE n END AS amount
    FROM range(400) AS r(n))""")


@pytest.mark.parametrize(
    "ask",
    [
        lambda events: events.spans(),
        lambda events: events.totals(1, 4),
        lambda events: events.latest(np.array([0, 2, 3]), 1000),
        lambda events: events.latest(np.array([0, 2, 3]), 20),
    ],
)
def test_summed_events_answer_as_the_engine_does(db, ask):
    events = Events(DuckDBEngine(db.connection), ROWS)
    assert [x.tolist() for x in ask(events.summed(5))] == [x.tolist() for x in ask(events)]
