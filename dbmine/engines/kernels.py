"""Dense inner loops that a lazy DuckDB query calls, a batch of rows at a time, through one UDF."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias
from weakref import WeakValueDictionary

from dbmine.engines import interrupts
from dbmine.engines.fragments import Sql, literal, sql

if TYPE_CHECKING:
    import pyarrow as pa

Kernel: TypeAlias = Callable[[Any], Any]
"""From a matrix of doubles to another, each with a row for each of the query's."""


_RECENT = 16


@dataclass(eq=False)
class _Entry:
    kernel: Kernel

    def release(self, _: object) -> None:
        """Whoever holds this method holds the kernel, and has only to let go."""


class Kernels:
    """A kernel is kept while a result calls it, or while it is recent: a `dm_*` call is bound before it runs.

    `udf` writes a call of the UDF from its arguments.
    """

    def __init__(self, udf: Callable[[Sql], Sql]) -> None:
        self._udf = udf
        self._by_key: WeakValueDictionary[str, _Entry] = WeakValueDictionary()
        self._recent: dict[str, list[_Entry]] = {}
        self._together: list[_Entry] | None = None

    def call(self, key: str, kernel: Kernel, values: Sql) -> Sql:
        """The DOUBLE[] that a kernel gives for a DOUBLE[] without NULLs. Equal kernels share a key."""
        entry = self._by_key.setdefault(key, _Entry(kernel))
        entries = [] if self._together is None else self._together
        entries.append(entry)
        self._recent.pop(key, None)
        self._recent = dict([*self._recent.items(), (key, entries)][-_RECENT:])
        return self._udf(sql("{key}, {values}", key=literal(key), values=values))

    @contextmanager
    def together(self) -> Iterator[None]:
        """For one query that calls any number of kernels: all are kept while one of them is recent."""
        self._together = []
        try:
            yield
        finally:
            self._together = None

    def held_for(self, query: Sql) -> list[Callable[[Any], None]]:
        """What keeps each kernel that a query calls, as scratch."""
        return [entry.release for key, entry in self._by_key.items() if literal(key).text in query.text]

    def run(self, keys: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
        import pyarrow as pa

        cells = rows.combine_chunks().flatten().to_numpy()
        kernel = interrupts.until(interrupts.heard, self._by_key[keys[0].as_py()].kernel)
        found = kernel(cells.reshape(len(rows), -1))
        return pa.ListArray.from_arrays(range(0, found.size + 1, found.shape[1]), found.ravel())
