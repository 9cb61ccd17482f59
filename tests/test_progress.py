import io
import sys
import time

import duckdb
import pytest

import dbmine
from dbmine import progress
from dbmine.algorithms.learners.nearest.search import Index
from dbmine.interfaces.shell import main
from tests.conftest import PENGUINS


class Terminal(io.StringIO):
    def isatty(self):
        return True


def watch(monkeypatch, stream):
    monkeypatch.setattr(progress, "_DELAY", 0)
    monkeypatch.setattr(progress, "_REFRESH", 0.005)
    monkeypatch.setattr(sys, "stderr", stream)
    return stream


def wait_for(terminal, text):
    deadline = time.monotonic() + 20
    while text not in terminal.getvalue() and time.monotonic() < deadline:
        time.sleep(0.005)


@pytest.mark.parametrize("sql", [False, True])
def test_a_function_without_stages_shows_its_time_and_then_clears_the_line(monkeypatch, sql):
    terminal = watch(monkeypatch, Terminal())
    with dbmine.connect(trace=lambda *_: wait_for(terminal, "summarize: ")) as db:
        db.sql(f"FROM dm_summarize('{PENGUINS}')").fetchall() if sql else db.summarize(PENGUINS)
    assert "\rsummarize: 0 s" in terminal.getvalue()
    assert not terminal.getvalue().split("\r")[-2].strip()


def test_the_outermost_stage_is_shown(monkeypatch):
    terminal = watch(monkeypatch, Terminal())
    with progress.shown("tune"), progress.stage("folds", 5) as advance:
        advance(2, "loss 0.3")
        with progress.shown("cart"), progress.stage("levels"):
            wait_for(terminal, "loss")
    assert "s, folds 2 of 5, loss 0.3" in terminal.getvalue()
    assert "cart" not in terminal.getvalue() and "levels" not in terminal.getvalue()


def test_a_log_file_gets_no_line(db, monkeypatch):
    log = watch(monkeypatch, io.StringIO())
    db.cart(PENGUINS, target="species")
    assert log.getvalue() == ""


@pytest.mark.parametrize("how", ["python", "sql", "statement", "shell", "shell's sql"])
def test_lazy_predictions_show_progress_as_they_are_made(monkeypatch, tmp_path, how):
    file, rows = str(tmp_path / "models.duckdb"), f"FROM dm_predict('m', '{PENGUINS}')"
    with dbmine.connect(file) as db:
        db.knn(PENGUINS, target="species", name="m")
    terminal, nearest = watch(monkeypatch, Terminal()), Index.nearest

    def slowly(*arguments):
        terminal.truncate(terminal.seek(0))
        wait_for(terminal, "predict: ")
        seen.append(terminal.getvalue())
        return nearest(*arguments)

    seen = []
    monkeypatch.setattr(Index, "nearest", slowly)
    monkeypatch.setattr(duckdb, "__interactive__", False, raising=False)
    if how.startswith("shell"):
        main([*(["predict", "m", str(PENGUINS)] if how == "shell" else ["sql", rows]), "--db", file])
    else:
        with dbmine.connect(file) as db:
            if how == "statement":
                db.sql(f"CREATE TABLE scored AS {rows}")
            else:
                (db.sql(rows) if how == "sql" else db.model("m").predict(PENGUINS)).limit(500).fetchall()
    assert seen and all("\rpredict: " in text for text in seen)
