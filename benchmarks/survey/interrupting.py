"""Press Ctrl-C during long work, which a child process does on a terminal of its own."""

import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context

from benchmarks.harness import MISSED
from benchmarks.survey.jobs import JOBS, is_chosen
from benchmarks.survey.shapes import FEW, opened

_MOMENTS = (0.2, 0.6, 1.3, 2.3, 4.0)
"""Seconds into the work. It is started afresh for each, until it ends sooner."""
_PATIENCE = 30
_ROWS = 2e6


@dataclass(frozen=True)
class Work:
    function: str
    run: Callable
    """From the database, the source and what `prepare` gave."""
    how: str = ""
    prepare: Callable = lambda db, source: None
    rows: float = _ROWS
    compiles: bool = False
    """Whether it starts with no kernel on disk."""


def _call(job, **how):
    return Work(job.function, lambda db, source, _: job.run(db, source), **how)


def _in_sql(job):
    """This also stores the model."""
    return Work(job.function, lambda db, source, _: job.query(db, source).fetchall(), "in SQL")


def _scoring(method, trainer, **options):
    def train(db, source):
        model = getattr(db, trainer)(f"FROM {source} LIMIT 1000000", target="y", **options)
        return getattr(model, method)

    def read(db, source, score):
        score(source).aggregate("max(hash(COLUMNS(*)))").fetchall()

    return Work(method, read, f"by `{trainer}`", train)


def chosen_work():
    named = {job.function: job for job in JOBS}
    first = {"how": "as it first compiles", "rows": 1e5, "compiles": True}
    work = [
        *(_call(job) for job in JOBS if job.reads_rows),
        *(_in_sql(named[function]) for function in ("c45", "random_forest")),
        *(_scoring(method, "knn") for method in ("predict", "evaluate")),
        *(_scoring(method, "random_forest", trees=20) for method in ("predict", "explain")),
        *(_call(named[name], **first) for name in ("cart", "gradient_boosting", "explain", "forecast")),
    ]
    return [each for each in work if is_chosen(each.function)]


def row(work, data):
    delays, shown, clean, longest = [], False, True, 0.0
    with _child(work, data) as (process, pipe, screen):
        for moment in _MOMENTS:
            pipe.recv()
            screen.clear()
            pipe.send("start")
            started = time.monotonic()
            if not (ended := pipe.poll(moment)):
                os.kill(process.pid, signal.SIGINT)
            pressed = time.monotonic()
            if not pipe.poll(_PATIENCE):
                delays.append(_PATIENCE)
                break
            stopped = pipe.recv()
            delays += [] if ended else [max(stopped - pressed, 0)]
            longest = max(longest, stopped - started)
            shown |= f"\r{work.function}: ".encode() in screen
            pipe.send("check")
            clean &= pipe.recv()
            if ended:
                break
    return {
        "Work": f"`{work.function}` {work.how}".strip(),
        "Rows": f"{data.rows:,}",
        "Presses": str(len(delays)),
        "Worst delay, s": f"{max(delays):.2f}{MISSED * (max(delays) > 1)}" if delays else "",
        "Progress": "shown" if shown else f"none{MISSED}" if longest > 2 else "too short to need it",
        "Afterwards": "clean" if clean else f"scratch is left, or the connection fails{MISSED}",
    }


@contextmanager
def _child(work, data):
    """Gives the process, a pipe to it, and the bytes that it has written to its terminal."""
    import termios

    context, (keyboard, terminal), screen = get_context("fork"), os.openpty(), bytearray()
    termios.tcsetwinsize(terminal, (24, 100))
    ours, theirs = context.Pipe()
    with tempfile.TemporaryDirectory() as kernels:
        process = context.Process(target=_serve, args=(work, data, theirs, terminal, kernels))
        process.start()
        theirs.close()
        os.close(terminal)
        watching = threading.Thread(target=_watch, args=(keyboard, screen))
        watching.start()
        try:
            yield process, ours, screen
        except EOFError:
            raise RuntimeError(screen.decode(errors="replace")) from None
        finally:
            process.kill()
            process.join()
            watching.join()
            os.close(keyboard)


def _watch(keyboard, screen):
    with suppress(OSError):  # the child has closed its terminal
        while written := os.read(keyboard, 4096):
            screen += written


def _serve(work, data, pipe, terminal, kernels):
    os.dup2(terminal, sys.stderr.fileno())
    if work.compiles:
        os.environ["NUMBA_CACHE_DIR"] = kernels
    with opened(data) as (db, source):
        prepared, tables = work.prepare(db, source), _tables(db)
        while True:
            pipe.send("ready")
            pipe.recv()
            with suppress(KeyboardInterrupt):
                signal.signal(signal.SIGINT, signal.default_int_handler)
                work.run(db, source, prepared)
                signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            pipe.send(time.monotonic())
            pipe.recv()
            pipe.send(_tables(db) == tables)


def _tables(db):
    """After a call, which frees what lazy results held. None if that fails."""
    with suppress(Exception):
        db.naive_bayes(FEW, target="y")
        return db.sql("SELECT name FROM (SHOW ALL TABLES) WHERE temporary ORDER BY name").fetchall()
    return None
