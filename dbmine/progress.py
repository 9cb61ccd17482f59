"""One line on a terminal, or in a notebook, for any call that lasts."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

_DELAY, _REFRESH = 1.0, 0.25


@dataclass
class Stage:
    label: str
    total: int | None = None
    done: int = 0
    status: str = ""

    def advance(self, steps: int = 1, status: str = "") -> None:
        self.done, self.status = self.done + steps, status


_stages: ContextVar[list[Stage] | None] = ContextVar("stages", default=None)
"""Those of the call in progress, outermost first, if someone is watching it."""


@contextmanager
def shown(function: str | None) -> Iterator[None]:
    """A thread draws the line, so that its clock also runs during a long statement or kernel."""
    watched = getattr(sys.stderr, "isatty", bool)() or "ipykernel" in sys.modules
    if not function or not watched or _stages.get() is not None:
        yield
        return
    stages, ended = list[Stage](), threading.Event()
    drawing = threading.Thread(target=_draw, args=(function, stages, ended), daemon=True)
    token = _stages.set(stages)
    drawing.start()
    try:
        yield
    finally:
        _stages.reset(token)
        ended.set()
        drawing.join()


@contextmanager
def stage(label: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Give a function to call after each step, or with a number of steps and a text to show."""
    stages, own = _stages.get(), Stage(label, total)
    stages = [] if stages is None else stages
    stages.append(own)
    try:
        yield own.advance
    finally:
        stages.pop()


def _draw(function: str, stages: list[Stage], ended: threading.Event) -> None:
    started = time.monotonic()
    if ended.wait(_DELAY):
        return
    from tqdm import tqdm

    with tqdm(bar_format="{desc}", leave=False) as line:
        while True:
            line.set_description_str(_text(function, stages[:1], time.monotonic() - started))
            if ended.wait(_REFRESH):
                return


def _text(function: str, stages: list[Stage], seconds: float) -> str:
    """Such as "gradient_boosting: 12 s, trees 40 of 300, held-out log_loss 0.31"."""
    parts = [f"{function}: {seconds:.0f} s"]
    for each in stages:
        parts += [f"{each.label} {each.done:,}" + (f" of {each.total:,}" if each.total else ""), each.status]
    return ", ".join(filter(None, parts))
