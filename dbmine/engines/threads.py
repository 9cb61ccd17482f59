"""Share the cores between DuckDB and a dense inner loop in numpy."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from dbmine.engines.resources import one_blas_thread as one_blas_thread

T = TypeVar("T")
R = TypeVar("R")

WORKERS = min(os.cpu_count() or 1, 4)


def overlapped(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, but on a few threads, as numpy lets go of the interpreter. Few items are read ahead."""
    items = iter(items)
    first = deque(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    with ThreadPoolExecutor(WORKERS) as workers:
        waiting = deque(workers.submit(work, first.popleft()) for _ in range(2))
        for item in items:
            waiting.append(workers.submit(work, item))
            if len(waiting) > WORKERS:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
