"""One thread count and one memory budget for the work that Python does. Both follow the engine's."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

from dbmine.engines.interrupts import until

T = TypeVar("T")
R = TypeVar("R")

_LEAST_MEMORY = 64 * 2**20
_BATCH_BYTES = 8 * 2**20
"""Enough to hide Python's cost for a batch. Larger ones only fall out of the processor's cache."""
_THREAD_NAME = "dbmine-worker"


@dataclass(frozen=True)
class Resources:
    threads: int
    memory: int
    """The bytes that Python may hold, on top of the engine's own."""

    @classmethod
    def beside(cls, threads: int, memory_limit: str) -> "Resources":
        """Beside a DuckDB with these settings: as many threads, and half as much memory."""
        amount, unit = memory_limit.split()
        limit = float(amount) * 1024 ** "bKMGTP".index(unit[0])  # DuckDB writes "512.0 MiB" or "9 bytes"
        return cls(threads, max(int(limit) // 2, _LEAST_MEMORY))

    @property
    def free_threads(self) -> int:
        """The threads that `map` would use from here: within its own work, only the caller's."""
        return 1 if threading.current_thread().name.startswith(_THREAD_NAME) else self.threads

    def rows_within(self, bytes_per_row: float) -> int:
        """The most rows that Python may hold at once."""
        return max(1, int(self.memory / max(bytes_per_row, 1)))

    def batch_rows(self, bytes_per_row: float) -> int:
        """The rows in one batch of a stream. Threads do not change it, nor thus how sums round."""
        return max(1, int(min(_BATCH_BYTES, self.memory // 16) / max(bytes_per_row, 1)))

    def map(self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Like `map`, on the shared threads. It pays where `work` releases the GIL, as numpy and kernels do.

        Items are taken on the caller's thread, and only one more than the threads ahead of the results.
        """
        items = iter(items)
        first = list(islice(items, 2))
        if len(first) < 2 or self.free_threads < 2:
            yield from map(work, chain(first, items))
            return
        pool, waiting, left = _pool(self.threads, os.getpid()), deque[Future[R]](), threading.Event()
        work = until(left, work)
        try:
            for item in chain((first.pop(0) for _ in range(2)), items):
                waiting.append(pool.submit(work, item))
                if len(waiting) > self.threads:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        finally:  # after a fault or Ctrl-C, nothing may still write to the caller's arrays
            left.set()
            wait([future for future in waiting if not future.cancel()])


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads, and so gets a pool of its own."""
    return ThreadPoolExecutor(threads, _THREAD_NAME)


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS threads spin while they wait, which starves DuckDB's and makes small products far slower."""
    limit: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
