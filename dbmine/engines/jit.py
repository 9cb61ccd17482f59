"""Kernels: plain loops that numba compiles on first use, and keeps on disk.

numba takes most of a second to import, so nothing here imports it until a kernel is called.
"""

import sys
from collections.abc import Callable
from functools import cache, cached_property, partial, update_wrapper
from importlib import import_module
from typing import Any, Generic, ParamSpec, TypeVar

from dbmine.engines.interrupts import aside, stop_if_interrupted

P = ParamSpec("P")
R = TypeVar("R")


class kernel(Generic[P, R]):
    """Decorate a function of arrays and numbers. It runs without the GIL, and may call other kernels.

    As in numpy, a division by zero gives an infinity or NaN.
    """

    def __init__(self, loop: Callable[P, R]) -> None:
        self.loop = loop
        update_wrapper(self, loop)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        stop_if_interrupted()
        result: R = self._compiled(*args, **kwargs)
        return result

    @property
    def _numba_type_(self) -> Any:
        """How numba sees this object inside another kernel."""
        return self._compiled._numba_type_

    @cached_property
    def _compiled(self) -> Any:
        compiled = _numba().njit(nogil=True, error_model="numpy")(self.loop)
        # LLVM is deaf for seconds, and a Ctrl-C that lands in one of its callbacks is lost.
        compiled.compile = partial(aside, compiled.compile)
        try:
            compiled.enable_caching()  # beside the source, or else in the user's cache folder
        except RuntimeError:
            _announce("no folder can keep them, so each run compiles them. Set NUMBA_CACHE_DIR to one.")
        else:
            _load_without_compiler(compiled)
        return compiled


def _load_without_compiler(compiled: Any) -> None:
    """Before numba reads a kernel from disk, it imports its whole compiler, which is most of its start.

    Compiled code needs only the runtime. A kernel that is not on disk imports the rest as it compiles.
    """
    from numba.core.runtime import rtsys

    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return kept._load_overload(signature, context)
        except (AttributeError, OSError):  # another version of numba, or a file that is being written
            return in_full(signature, context)

    kept: Any = getattr(compiled, "_cache", None)
    if kept:
        in_full, kept.load_overload = kept.load_overload, load


@cache
def _numba() -> Any:
    numba = aside(import_module, "numba")  # half an import would break the next one
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, compiling: Any) -> None:
            if compiling.data["dispatcher"].py_func.__module__.startswith("dbmine."):
                _announce("this takes some seconds, the first time only.")

        def on_end(self, compiling: Any) -> None:
            pass

    class Stop(Notice):
        def on_start(self, _: Any) -> None:
            stop_if_interrupted()

    event.register("numba:compile", Notice())
    event.register("numba:run_pass", Stop())
    return numba


_announced = False


def _announce(outlook: str) -> None:
    global _announced
    if not _announced:
        _announced = True
        print(f"dbmine is compiling kernels: {outlook}", file=sys.stderr, flush=True)
