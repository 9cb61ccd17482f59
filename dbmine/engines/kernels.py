"""Dense inner loops that a lazy DuckDB query calls, a batch of rows at a time, through one UDF."""

from __future__ import annotations

from collections.abc import Callable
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
    """A kernel is kept while a result calls it, or its query is recent: `dm_*` is bound before it runs.

    `udf` writes a call of the UDF from its arguments.
    """

    def __init__(self, udf: Callable[[Sql], Sql]) -> None:
        self._udf = udf
        self._by_key: WeakValueDictionary[str, _Entry] = WeakValueDictionary()
        self._recent: dict[int, list[object]] = {}

    def call(self, key: str, kernel: Kernel, values: Sql, called: list[object]) -> Sql:
        """The DOUBLE[] that a kernel gives for a DOUBLE[] without NULLs. Equal kernels share a key.

        It joins those that its query has `called`, which are kept together however many they are.
        """
        called.append(self._by_key.setdefault(key, _Entry(kernel)))
        self._recent.pop(id(called), None)
        self._recent = dict([*self._recent.items(), (id(called), called)][-_RECENT:])
        return self._udf(sql("{key}, {values}", key=literal(key), values=values))

    def held_for(self, query: Sql) -> list[Callable[[Any], None]]:
        """What keeps each kernel that a query calls, as scratch."""
        return [entry.release for key, entry in self._by_key.items() if literal(key).text in query.text]

    def run(self, keys: pa.ChunkedArray, rows: pa.ChunkedArray) -> pa.Array:
        import pyarrow as pa

        cells = rows.combine_chunks().flatten().to_numpy()
        kernel = interrupts.until(interrupts.heard, self._by_key[keys[0].as_py()].kernel)
        found = kernel(cells.reshape(len(rows), -1))
        return pa.ListArray.from_arrays(range(0, found.size + 1, found.shape[1]), found.ravel())
