"""Ctrl-C reaches work that runs beside a query, and leaves the connection usable."""

import signal
import sys
import threading
import time
from importlib import import_module

import duckdb
import pytest

from dbmine.algorithms.learners.nearest import reference
from dbmine.algorithms.learners.nearest.search import Index
from dbmine.engines import interrupts
from dbmine.engines.fragments import Sql, sql
from dbmine.engines.jit import kernel
from dbmine.engines.resources import Resources
from dbmine.outputs.catalog import macros

ROWS = "SELECT sin(i) AS x, i % 3 = 0 AS y FROM range(40000) AS r(i)"


@pytest.mark.skipif(duckdb.__version__ < "2", reason="DuckDB 1.5 may hear no signal while it awaits rows")
@pytest.mark.parametrize("how", ["evaluate", "predict"])
def test_a_search_stops_on_whichever_thread_it_runs(db, monkeypatch, how):
    model, scan, parts = db.knn(f"{ROWS} LIMIT 50", target="y", k=1), Index._by_scan, []

    def interrupted(*arguments):
        parts.append(1)
        if len(parts) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        interrupts.heard.wait(10 if len(parts) < 4 else 0)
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


class Counting(kernel):
    """A kernel that needs no compiler."""

    _compiled = property(lambda self: self.loop)


def press():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def until_stopped(step, ended):
    """Long work of many kernels. It would end by itself only after the test has failed."""
    press()
    for _ in range(2000):
        step()
    ended.append("in full")


def test_the_pools_work_stops_at_its_next_kernel():
    step, ended, resources = Counting(lambda: time.sleep(0.005)), [], Resources(2, 2**30)
    with pytest.raises(KeyboardInterrupt):
        list(resources.map(lambda first: first or until_stopped(step, ended), [True, False]))
    assert not ended
    assert list(resources.map(Counting(abs), [-1, -2, -3])) == [1, 2, 3]


def test_deaf_work_is_left_behind():
    release, ended = threading.Event(), []

    def deaf():
        press()
        release.wait(10)
        ended.append("in full")

    with pytest.raises(KeyboardInterrupt):
        interrupts.aside(deaf)
    assert not ended
    release.set()
    assert interrupts.aside(interrupts.aside, abs, -1) == 1


def test_another_threads_work_goes_on():
    interrupts.heard.set()
    try:
        assert Counting(abs)(-1) == 1
        with pytest.raises(KeyboardInterrupt):
            interrupts.until(interrupts.heard, Counting(abs))(-1)
    finally:
        interrupts.heard.clear()


@pytest.mark.slow
def test_a_compilation_stops_and_can_be_started_again(monkeypatch, tmp_path):
    from numba.core import config, event

    class Press(event.Listener):
        passes, heard = 0, threading.Event()

        def on_start(self, _):
            self.passes += 1
            if self.passes == 1:
                press()
                self.heard.wait(10)

        def on_end(self, _):
            pass

    monkeypatch.setattr(config, "CACHE_DIR", str(tmp_path))
    square = kernel(lambda x: x * x)
    with event.install_listener("numba:run_pass", Press()) as pressing:
        with pytest.raises(KeyboardInterrupt):
            square(3)
        pressing.heard.set()
        for thread in threading.enumerate():
            if thread.name.startswith("dbmine-aside"):
                thread.join()
    assert pressing.passes <= 2 and not list(tmp_path.rglob("*.nbc"))
    assert square(3) == 9


@pytest.mark.parametrize("how", ["result", "statement", "stream"])
def test_a_statement_stops_whichever_thread_runs_it(db, how):
    """One task does all of a `range`. If another thread takes it, DuckDB leaves the main one waiting."""
    pressing = threading.Event()
    db.connection.create_function("begun", lambda: pressing.set() or 1, [], "INTEGER", side_effects=True)
    rows = (
        "SELECT sin(i) AS x FROM range(1e9::BIGINT) AS r(i) WHERE CASE WHEN i = 5e4 THEN begun() ELSE 1 END"
    )
    endless = Sql(f"SELECT max(x) FROM ({rows} AND CASE WHEN i = 9e8 THEN ended() ELSE 1 END)")
    ended = []
    db.connection.create_function("ended", lambda: ended.append(1) or 1, [], "INTEGER", side_effects=True)
    run = {
        "result": lambda: db.sql(endless.text).fetchall(),
        "statement": lambda: db._engine.fetch(endless),
        "stream": lambda: list(db._engine.batches(endless)),
    }
    for _ in range(3):
        pressing.clear()
        threading.Thread(target=lambda: pressing.wait(10) and press()).start()
        with pytest.raises(KeyboardInterrupt):
            run[how]()
    assert not ended and signal.set_wakeup_fd(-1) == -1
    assert db.sql("SELECT 1").fetchall() == [(1,)]


def test_an_import_is_finished_first(monkeypatch, tmp_path):
    (tmp_path / "pressed.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\nWHOLE = True")
    monkeypatch.syspath_prepend(tmp_path)

    def work():
        import_module("pressed")
        threading.Event().wait(10)

    with pytest.raises(KeyboardInterrupt):
        interrupts.relayed(list, work)
    assert sys.modules.pop("pressed").WHOLE


def test_a_model_from_sql_is_not_stored_whichever_thread_writes_it(db, monkeypatch):
    table = macros.table_macro

    def interrupted(*arguments):
        heard = interrupts.heard
        press()
        heard.wait(10)
        return table(*arguments)

    monkeypatch.setattr(macros, "table_macro", interrupted)
    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            db.sql(f"FROM dm_cart('{ROWS} LIMIT 50', target := 'y', name := 'm')").fetchall()
    assert not db.models().fetchall()
