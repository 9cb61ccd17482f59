"""Scratch that a result reads outlives its call, and is freed once nothing can read the result."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress

import duckdb

Release = Callable[[duckdb.DuckDBPyConnection], object]
"""Frees one piece of scratch. It is given the connection, so that it need not keep that open."""


class Leases:
    """Those of one connection.

    A relation can be read through others that are derived from it, or through a query or a view that names
    it. DuckDB keeps the Arrow tables that any of them scans, so an empty one in the result is its lease.
    """

    def __init__(self) -> None:
        self._held: list[tuple[weakref.ref[object], Sequence[Release]]] = []

    def hold(
        self,
        connection: duckdb.DuckDBPyConnection,
        relation: duckdb.DuckDBPyRelation,
        scratch: Sequence[Release],
    ) -> duckdb.DuckDBPyRelation:
        """The same rows, in a relation that keeps the scratch. The optimiser removes the join."""
        import pyarrow as pa

        lease = pa.Table.from_batches([], pa.schema([("_dm_lease", pa.int8())]))
        self._held.append((weakref.ref(lease), scratch))
        return relation.join(connection.from_arrow(lease).limit(0), "TRUE", how="anti").project("*")

    def sweep(self, connection: duckdb.DuckDBPyConnection) -> None:
        """Free what has expired. A finaliser could not: its statement might come between the user's own."""
        with suppress(duckdb.Error):  # the transaction is aborted, or the connection closed
            # Freeing a result lets go of any earlier one that was its source.
            for at in reversed(range(len(self._held))):
                lease, scratch = self._held[at]
                if lease() is None:
                    for release in scratch:
                        release(connection)
                    del self._held[at]
