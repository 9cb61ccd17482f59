"""Ctrl-C for work on other threads: DuckDB's, the pool's, and the one that compiles.

Only the main thread hears the signal. Other work is given an event, and stops at its next kernel after that.
"""

import _thread
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import ContextVar
from types import FrameType
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

heard = threading.Event()
"""Set by Ctrl-C during the statement that the main thread is running."""
_stops: ContextVar[tuple[threading.Event, ...]] = ContextVar("stops", default=())
_ASIDE, _LISTEN_EVERY = "dbmine-aside", 0.05


def stop_if_interrupted() -> None:
    """For long work to call between its pieces, on any thread. Every call of a kernel does."""
    for stop in _stops.get():
        if stop.is_set():
            raise KeyboardInterrupt


def until(stop: threading.Event, work: Callable[P, R]) -> Callable[P, R]:
    """Work for another thread. It is interrupted once `stop` is set, or when this thread's work is."""
    stops = (*_stops.get(), stop)

    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        token = _stops.set(stops)
        try:
            stop_if_interrupted()
            return work(*args, **kwargs)
        finally:
            _stops.reset(token)

    return run


def aside(work: Callable[..., R], *args: object) -> R:
    """Wait for work that is deaf to Ctrl-C, or that it would damage, on a thread that can be left behind."""
    if threading.current_thread().name.startswith(_ASIDE):  # the outer work may hold a lock that this needs
        return work(*args)
    left, thread = threading.Event(), ThreadPoolExecutor(1, _ASIDE)
    try:
        future = thread.submit(until(left, work), *args)
        while not wait([future], _LISTEN_EVERY).done:
            stop_if_interrupted()
        return future.result()
    finally:
        left.set()
        thread.shutdown(wait=False)


def relayed(interrupt: Callable[[], object], statement: Callable[[], R]) -> R:
    """Run a statement or a call. At Ctrl-C, tell the kernels, and `interrupt` DuckDB.

    Left to itself, DuckDB waits for its other threads to finish their tasks, and one may be the whole query.
    """
    global heard
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        return statement()

    def relay(number: int, frame: FrameType | None) -> None:
        if _is_importing(frame):
            _thread.start_new_thread(_press_again, ())  # unlike a Thread, it takes no lock that may be held
            return
        try:
            handler(number, frame)
        except KeyboardInterrupt:
            heard.set()
            interrupt()
            raise

    try:
        signal.signal(signal.SIGINT, relay)
        return statement()
    except Exception:
        if heard.is_set():  # DuckDB reports it as an error of its own
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, handler)
        outermost = getattr(handler, "__code__", None) is not relay.__code__
        if outermost and heard.is_set():
            heard = threading.Event()  # a batch that is still under way keeps the old one


def _is_importing(frame: FrameType | None) -> bool:
    """Breaking an import off can lose the Ctrl-C, leave half a module, or leave the import lock held."""
    while frame and frame.f_code is not relayed.__code__:
        if frame.f_code.co_filename.startswith("<frozen importlib."):
            return True
        frame = frame.f_back
    return False


def _press_again() -> None:
    time.sleep(_LISTEN_EVERY)
    if hasattr(signal, "pthread_kill"):  # a real signal also ends a wait for a lock
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    else:
        _thread.interrupt_main()
