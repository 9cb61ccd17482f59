"""A tree's passes as aggregations. The rows stay in a scratch table, and class counts come back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from dbmine.backends.memory.heap import return_freed_memory
from dbmine.backends.memory.held_rows import HeldRows, in_pieces
from dbmine.backends.memory.partition import MemoryPartition
from dbmine.backends.partition import Batch, BinReader, EncodedRows, Encoding, Folds, OpenBins, RowPartition
from dbmine.backends.splits import Fractions, SplitTable
from dbmine.backends.sql import bins as open_bins
from dbmine.backends.sql.routing import NODE, Forks, Routing, flag, lookup, nested
from dbmine.columns.counting import counts
from dbmine.columns.counting.codes import Ints, code_name, code_type
from dbmine.columns.counting.counts import BinStats, Histogram, Measure, Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.columns.counting.segments import runs
from dbmine.columns.folds import among
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, alias, balanced, cast, name, sql, subquery

View: TypeAlias = Callable[[Sequence[Sql]], Sql]
"""Rows to follow FROM, with `y`, any `w`, `node`, `node_class` and only the given further columns."""

_Y, _NODE_CLASS = name("y"), name("node_class")
_MOST_NODES = 1_000
"""In one batch, which keeps its counts within the array that DuckDB groups by."""
_NESTED_SPLITS, _NESTED_LEVELS = (32, 200), 20
"""Up to these, a row's node is worked out afresh from the top, which the engine does in parallel."""
_ROWS_PER_NESTED_SPLIT = 5_000
"""With fewer, a nested split takes longer to plan than it saves."""
_SPARSE, _VERY_SPARSE = 0.3, 0.05
"""When no more than this share of the stored rows is in play, they may be copied without the rest."""


class SqlRows(EncodedRows):
    def __init__(self, engine: Engine, rows: Sql, n_rows: int, encoding: Encoding) -> None:
        query = encoding.query(engine, rows, n_rows, binned=True)
        self.engine, self._table = engine, _Table(engine, encoding, query, n_rows).filled(query)

    def roots(self, parts: Sequence[Folds]) -> RowPartition:
        table, (folds,) = self._table, parts
        node = cast(
            0 if folds is None else sql("CASE WHEN {own} THEN 0 ELSE 1 END", own=among(folds)), "INTEGER"
        )
        top = table.view(node=node)
        root = SqlPartition(table, np.zeros(1, np.int64), 1, top, top, repeating=table.encoding.inputs)
        return root._stored() if folds is not None and self.engine.in_process else root

    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        inputs = self._table.encoding.inputs
        return {
            at: open_bins.floors(self.engine, self._table.name, inputs[at], keys) for at, keys in cuts.items()
        }


@dataclass(frozen=True)
class _Table:
    """A scratch table of encoded rows."""

    engine: Engine
    encoding: Encoding
    name: Sql
    n_rows: int

    @property
    def features(self) -> list[Sql]:
        inputs = self.encoding.inputs
        return [
            *map(code_name, self.encoding.mappers(binned=True)),
            *(input.key for input in inputs if input.exact),
        ]

    @property
    def weight(self) -> list[Sql]:
        return [name("w")] * self.encoding.weighted

    @property
    def n_bytes(self) -> int:
        return self.n_rows * sum(10 if input.exact else 2 for input in self.encoding.inputs)

    @property
    def spills(self) -> bool:
        """Whether it is half as large again as DuckDB's memory, which is twice Python's."""
        return self.engine.in_process and self.n_bytes > 3 * self.engine.resources.memory

    def filled(self, query: Sql) -> _Table:
        engine = self.engine
        return replace(
            self,
            name=engine.materialise_large(query, self.n_bytes) if self.spills else engine.materialise(query),
        )

    def levels_per_copy(self, n_rows: int) -> int:
        """About what it costs to copy some rows. A tree may end sooner, so a copy waits for that long."""
        return 2 if self.spills else int(n_rows > _VERY_SPARSE * self.n_rows)

    def node_class(self, node: Sql) -> Sql:
        """One key for both, which groups a quarter faster than two."""
        n_classes = self.encoding.n_classes
        return sql("{node} * {n_classes} + y", node=node, n_classes=n_classes) if n_classes else node

    def view(self, node: Sql, node_class: Sql | None = None, y: Sql = _Y, rows: Sql | None = None) -> View:
        rows = rows or sql("{table} AS coded", table=self.name)
        own = [
            alias(y, "y"),
            *self.weight,
            alias(node, "node"),
            alias(node_class or self.node_class(node), "node_class"),
        ]
        return lambda columns: sql("(SELECT {columns} FROM {rows})", columns=[*columns, *own], rows=rows)


@dataclass(eq=False)
class SqlPartition(RowPartition):
    """The column `node` holds one of `n_ids` numbers. A row that has stopped has `n_ids`, or is gone."""

    table: _Table
    ids: Ints
    """What the column holds for each node."""
    n_ids: int
    placed: View
    top: View
    """The same rows at their nodes above the `path`."""
    path: tuple[Forks, ...] = ()
    asked: frozenset[Sql] = frozenset()
    """The columns that the path reads."""
    scratch: tuple[Sql, ...] = ()
    """The tables to drop once no partition below this one reads them."""
    repeating: Sequence[Input] = ()
    looked_up: bool = False
    """Whether `top` looks its nodes up, which is too slow to do in every pass."""
    sparse_levels: int = 0
    settled: bool = True
    """False after a split, until a pass needs the rows."""

    def __post_init__(self) -> None:
        self.engine, self.encoding = self.table.engine, self.table.encoding
        self.n_nodes, self.binned = len(self.ids), True

    def totals(self, centres: Numbers) -> BinStats:
        self._settle()
        measure = self._measure(centres, (1, 2, 4))
        return counts.totals(self.engine, self._rows(self.ids, []), measure, NODE, self.n_ids).take(self.ids)

    def histogram(self, features: Sequence[Input], nodes: Ints, centres: Numbers) -> Histogram:
        powers = (1, 2) if any(input.exact for input in self.encoding.inputs) else (1,)
        sizes = {input.position: input.size for input in features}
        return self._histogram(partial(self._rows, self.ids[nodes]), sizes, self._measure(centres, powers))

    def open_bins(self, bins: OpenBins, centres: Numbers) -> BinReader:
        rows = open_bins.Placed(self.engine, self.encoding.inputs, self.placed, self.n_ids, self.table.n_rows)
        return open_bins.reader(rows, bins._replace(node=self.ids[bins.node]), self._measure(centres, (1, 2)))

    def outcomes(self, splits: SplitTable) -> Histogram:
        inputs, routing = [self.encoding.inputs[at] for at in splits.feature], self._routing(splits)
        more, outcome = routing.outcome()
        asked = _widened(self._rows(routing.ids, [*{input.key: None for input in inputs}]), more)
        columns = [alias(cast(outcome, "INTEGER"), "c0"), *self.table.weight, _NODE_CLASS]
        rows = sql("(SELECT {columns} FROM {asked} AS asked)", columns=columns, asked=asked)
        return self._histogram(
            lambda _: rows, {0: max(3, *(i.size for i in inputs))}, self._measure(np.zeros(0), ())
        )

    def repeats(self) -> Ints:
        repeats = np.zeros((len(self.encoding.inputs), self.n_ids), np.int64)
        each = [
            self.engine.step(
                "trees/repeats", at=input.position, value=input.key, rows=self._rows(self.ids, [input.key])
            )
            for input in self.repeating
            if input.exact
        ]
        if each:
            found = self.engine.arrays(replace(balanced("UNION ALL", each), step="trees/repeats"))
            repeats[found["at_column"], found["node"]] = found["repeats"]
        # Values that differ in a node still differ in its children.
        self.repeating = [input for input in self.repeating if repeats[input.position].any()]
        return repeats[:, self.ids]

    def split(self, splits: SplitTable) -> RowPartition:
        own, children, fractions = splits.own, splits.children, splits.fractions()
        # The default branches take the last numbers, so the others are quick to count alone.
        is_default = children.offsets == children.spread(splits.default[own])
        ids = np.argsort(np.argsort(is_default, kind="stable"))
        defaults, n_ids = ids[is_default], len(ids)
        if fractions:  # undecided rows go to a number of their parent's own
            defaults = np.where(np.isin(splits.node, fractions.parent), n_ids + splits.node, defaults)
            n_ids += self.n_nodes
        moved = replace(self._routed(splits, ids, defaults, n_ids), ids=ids)
        return replace(moved._shared_out(fractions) if fractions else moved, settled=False)

    @contextmanager
    def by_side(self, splits: SplitTable) -> Iterator[RowPartition]:
        sides = np.column_stack([3 * self.ids[splits.node] + side for side in range(3)])
        with self.fork() as rows:
            moved = rows._routed(splits, sides[:, :2].ravel(), sides[:, 2], 3 * self.n_ids)._stored()
            table = replace(moved.table, encoding=replace(self.encoding, n_classes=3))

            def placed(columns: Sequence[Sql]) -> Sql:
                node = cast(sql("node // 3"), "INTEGER")
                return table.view(
                    node, NODE, sql("node % 3"), sql("{rows} AS sides", rows=moved.placed(columns))
                )(columns)

            yield SqlPartition(table, self.ids[splits.node], self.n_ids, placed, placed)

    @contextmanager
    def fork(self) -> Iterator[SqlPartition]:
        with self.engine.scope():
            yield replace(self, scratch=())

    def _batches(self, nodes: Ints, sizes: Ints) -> Iterator[Batch]:
        self._settle()
        small, most = self._small(sizes)
        if small.any():
            order = np.argsort(self.ids[nodes[small]])
            yield from self._fetched(nodes[small][order], sizes[small][order], most)
        nodes, sizes = nodes[~small], sizes[~small]
        for run in self._fitting(sizes, _MOST_NODES):
            with nullcontext(self) if run.stop == len(nodes) else self.fork() as whole:
                rows, n_rows = replace(whole, ids=self.ids[nodes[run]]), int(sizes[run].sum())
                rows.sparse_levels += n_rows <= _SPARSE * self.table.n_rows
                if rows.sparse_levels > self.table.levels_per_copy(n_rows):
                    query = sql(
                        "SELECT * FROM {rows} AS kept", rows=self._rows(rows.ids, self.table.features)
                    )
                    rows = replace(rows, sparse_levels=0)._copied(query, replace(self.table, n_rows=n_rows))
                yield nodes[run], rows

    def _fetched(self, nodes: Ints, sizes: Ints, most: int) -> Iterator[Batch]:
        """Nodes that are in the order of their numbers, as partitions in memory, from one statement."""
        rows = self._rows(self.ids[nodes], [input.key for input in self.encoding.inputs])
        query, parts = sql("SELECT * FROM {rows} AS small ORDER BY node", rows=rows), runs(sizes, most)
        pieces = in_pieces(self.engine, query, [int(sizes[part].sum()) for part in parts])
        for part, columns in zip(parts, pieces, strict=True):
            node = np.searchsorted(self.ids[nodes[part]], np.asarray(columns["node"]))
            data = HeldRows.of(self.engine, self.encoding, [columns], len(node))
            yield nodes[part], MemoryPartition.unbinned(self.encoding, data, node, len(nodes[part]))
            del data, columns
            if self.table.n_bytes > self.engine.resources.memory:
                return_freed_memory(self.table.n_rows)

    def _routed(self, splits: SplitTable, children: Ints, defaults: Ints, n_ids: int) -> SqlPartition:
        """A level further down, as a view."""
        routing, path = self._routing(splits), self.path
        asked = frozenset(self.encoding.inputs[at].key for at in set(splits.feature.tolist()))
        most = np.clip(self.table.n_rows // _ROWS_PER_NESTED_SPLIT, *_NESTED_SPLITS)
        nests = sum(map(len, path)) + len(defaults) <= most and len(path) < _NESTED_LEVELS
        if nests and (forks := routing.forks(children, defaults)):
            moved = replace(self, n_ids=n_ids, path=(*path, forks), asked=self.asked | asked)
            return replace(moved, placed=partial(moved._route, [], nested(moved.path, n_ids)))
        moved = replace(self, n_ids=n_ids, top=self.placed, asked=asked)
        placed = partial(moved._route, *routing.next_node(children, defaults, n_ids))
        return replace(replace(moved, placed=placed)._as_top(), looked_up=True)

    def _routing(self, splits: SplitTable) -> Routing:
        return Routing(self.encoding.inputs, splits, self.ids[splits.node], self.n_ids)

    def _route(self, more: Sequence[Sql], node: Sql, columns: Sequence[Sql]) -> Sql:
        read = [*dict.fromkeys([*columns, *sorted(self.asked, key=lambda column: column.text)])]
        query = self.engine.step(
            "trees/route",
            columns=[*columns, _Y, *self.table.weight],
            next_node=cast(node, "INTEGER"),
            node_class=self.table.node_class(NODE),
            rows=_widened(self.top(read), more),
            n_ids=self.n_ids,
        )
        return subquery(query)

    def _settle(self) -> None:
        """Store the nodes where that pays, and drop the tables that are no longer read."""
        if self.settled:
            return
        rows = self
        if self.looked_up:
            rows = self._stored()._as_top()
        elif self.path and self.engine.in_process:  # elsewhere, to store one column would copy them all
            rows = self._stored()
        read = rows.top([]).text + rows.placed([]).text
        self.engine.drop(*(table for table in rows.scratch if table.text not in read))
        kept = tuple(table for table in rows.scratch if table.text in read)
        vars(self).update(vars(rows), scratch=kept, settled=True)

    def _stored(self) -> SqlPartition:
        """With each row's node in a table, so that a pass does not work it out again."""
        engine, table = self.engine, self.table
        if not engine.in_process:
            return self._copied(sql("SELECT * FROM {rows} AS moved", rows=self.placed(table.features)), table)
        narrow = cast(_NODE_CLASS, code_type((self.n_ids + 1) * max(self.encoding.n_classes, 1), engine))
        query = "SELECT node, {narrow} AS node_class FROM {rows} AS moved"
        nodes = engine.materialise(sql(query, narrow=narrow, rows=self.placed([])))
        # The nodes are a table of their own, in the order of the rows, so that a level rewrites only them.
        rows = sql("{table} AS coded POSITIONAL JOIN {nodes} AS nodes", table=table.name, nodes=nodes)
        placed = table.view(name("nodes", "node"), name("nodes", "node_class"), rows=rows)
        return replace(self, placed=placed, scratch=(*self.scratch, nodes))

    def _as_top(self) -> SqlPartition:
        return replace(self, top=self.placed, path=(), asked=frozenset(), looked_up=False)

    def _copied(self, query: Sql, table: _Table) -> SqlPartition:
        """From a query for all the columns, of which `table` tells."""
        table = table.filled(query)
        placed = table.view(NODE, _NODE_CLASS)
        return replace(self, table=table, placed=placed, scratch=(*self.scratch, table.name))._as_top()

    def _shared_out(self, fractions: Fractions) -> SqlPartition:
        """Rows multiply and their weights change, so they are copied."""
        table, child = self.table, sql("CAST(coalesce(fractions.child, placed.node) AS INTEGER)")
        pool = self.n_nodes + fractions.parent
        listed = self.engine.upload(
            {"pool": pool, "child": self.ids[fractions.child], "fraction": fractions.share}
        )
        query = self.engine.step(
            "trees/share_out",
            columns=[*table.features, _Y, alias(child, "node"), alias(table.node_class(child), "node_class")],
            weight=table.weight or 1.0,
            placed=self.placed(table.features),
            fractions=listed,
            n_nodes=self.n_nodes,
        )
        rows = replace(self, n_ids=self.n_nodes, scratch=(*self.scratch, listed))
        return rows._copied(query, replace(table, encoding=replace(self.encoding, weighted=True)))

    def _rows(self, ids: Ints, columns: Sequence[Sql]) -> Sql:
        """The rows that have some numbers, to follow FROM."""
        wanted = sql("node_class < {stop}", stop=len(ids) * max(self.encoding.n_classes, 1))
        if ids.max() >= len(ids):
            wanted = flag(np.isin(np.arange(self.n_ids + 1), ids), NODE)
        return sql(
            "(SELECT * FROM {rows} AS placed WHERE {wanted})", rows=self.placed(columns), wanted=wanted
        )

    def _histogram(self, rows: View, sizes: Mapping[int, int], measure: Measure) -> Histogram:
        unlabelled, n_labels = replace(measure, label=None), max(measure.classes, 1)
        column, node_class, code, lines = counts.count_lines(
            self.engine, rows, sizes, unlabelled, _NODE_CLASS
        )
        number = np.zeros(self.n_ids, np.int64)
        number[self.ids] = np.arange(self.n_nodes)
        stored, label = np.divmod(node_class, n_labels)
        lines = replace(lines, label=label) if measure.classes else lines
        return Histogram.of(column, number[stored], code, lines, self.n_nodes)

    def _measure(self, centres: Numbers, powers: Sequence[int]) -> Measure:
        weight = next(iter(self.table.weight), None)
        if self.encoding.n_classes:
            return Measure(self.encoding.n_classes, _Y, (), weight)
        by_id = np.full(self.n_ids, centres[0])
        by_id[self.ids] = centres
        away: dict[int, Hole] = {1: sql("(y - {centre})", centre=lookup(by_id, NODE))}
        for power in (2, 4):
            away[power] = sql("({x} * {x})", x=away[power // 2])
        return Measure(0, None, [sql("{x}", x=away[power]) for power in powers], weight)


def _widened(rows: Sql, more: Sequence[Sql]) -> Sql:
    return sql("(SELECT *, {more} FROM {rows} AS narrow)", more=more, rows=rows) if more else rows
