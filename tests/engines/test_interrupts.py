"""Ctrl-C reaches work that runs beside a query, and leaves the connection usable."""

import signal
import threading

import duckdb
import pytest

from dbmine.algorithms.learners.nearest import reference
from dbmine.algorithms.learners.nearest.search import Index
from dbmine.engines import interrupts
from dbmine.engines.fragments import sql

ROWS = "SELECT sin(i) AS x, i % 3 = 0 AS y FROM range(40000) AS r(i)"


@pytest.mark.skipif(duckdb.__version__ < "2", reason="DuckDB 1.5 may hear no signal while it awaits rows")
@pytest.mark.parametrize("how", ["evaluate", "predict"])
def test_a_search_stops_on_whichever_thread_it_runs(db, monkeypatch, how):
    model, scan, parts = db.knn(f"{ROWS} LIMIT 50", target="y", k=1), Index._by_scan, []

    def interrupted(*arguments):
        parts.append(1)
        if len(parts) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupts._heard.wait(10 if len(parts) < 4 else 0)
        scan(*arguments)

    monkeypatch.setattr(Index, "_by_scan", interrupted)
    with pytest.raises(KeyboardInterrupt):
        getattr(model, how)(ROWS).fetchall()
    assert len(parts) <= db.sql("SELECT current_setting('threads')").fetchall()[0][0]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    monkeypatch.undo()
    assert len(model.predict(f"{ROWS} LIMIT 9").fetchall()) == 9


def test_a_stream_is_closed_though_the_traceback_lives(db, monkeypatch):
    def copied(training, encoding, rows):
        stream = training.engine.batches(sql("FROM {rows}", rows=rows), 100)
        next(stream)
        raise KeyboardInterrupt

    monkeypatch.setattr(reference, "_copied", copied)
    with pytest.raises(KeyboardInterrupt) as caught:
        db.knn(ROWS, target="y")
    assert caught.traceback and db.sql("SHOW ALL TABLES").fetchall() == []
