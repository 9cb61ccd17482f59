"""A tree's passes over rows that Python holds, as vectorised numpy: nothing needs compiling."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from typing import TypeVar

import numpy as np

from dbmine.backends.memory.held_rows import HeldRows, Ranking, in_blocks
from dbmine.backends.partition import (
    SMALL_ROWS,
    Batch,
    BinReader,
    EncodedRows,
    Encoding,
    Folds,
    OpenBins,
    RowPartition,
    SortedValues,
    is_small,
)
from dbmine.backends.splits import UNDECIDED, Fractions, SplitTable
from dbmine.columns.counting.codes import Ints
from dbmine.columns.counting.counts import (
    BinStats,
    Flags,
    Histogram,
    Numbers,
    Observed,
    changes,
    sorted_records,
)
from dbmine.columns.counting.inputs import MISSING, TOP, Input
from dbmine.columns.counting.segments import Segments, runs
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql

T = TypeVar("T")

_RECORDS = 16 * SMALL_ROWS
"""The most rows, counted once for each tree or fraction, that are sorted together."""


class MemoryRows(EncodedRows):
    def __init__(self, engine: Engine, rows: Sql, n_rows: int, encoding: Encoding) -> None:
        self.engine, self._encoding = engine, encoding
        self._binned = not (is_small(n_rows, len(encoding.inputs)) or encoding.reads_every_value)
        self._data = HeldRows.fetch(engine, rows, encoding, self._binned)
        self.together = 1 if self._binned else max(1, _RECORDS // n_rows)

    def roots(self, parts: Sequence[Folds]) -> RowPartition:
        data = self._data
        rows = [
            np.arange(len(data.y))
            if folds is None or data.fold is None
            else np.flatnonzero(np.isin(data.fold, folds))
            for folds in parts
        ]
        node = np.arange(len(parts)).repeat([*map(len, rows)])
        return MemoryPartition(
            self.engine, self._encoding, len(parts), self._binned, data, np.concatenate(rows), node
        )

    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        ordered = ((feature, np.sort(self._data.keys[feature])) for feature in cuts)
        return {at: keys[np.searchsorted(keys, cuts[at], side="right") - 1] for at, keys in ordered}


@dataclass(eq=False)
class MemoryPartition(RowPartition):
    """A record is a row in a node. A row has several if trees grow together, or if it was shared out."""

    engine: Engine
    encoding: Encoding
    n_nodes: int
    binned: bool
    data: HeldRows
    row: Ints
    """Shape (n_records,), as are `node`, `share` and `side`."""
    node: Ints
    share: Numbers | None = None
    side: Ints | None = None
    pooled: Fractions | None = None
    """Records to be shared out wait in node `n_nodes + parent`, and are copied only for nodes that go on."""

    @classmethod
    def unbinned(cls, encoding: Encoding, data: HeldRows, node: Ints, n_nodes: int) -> MemoryPartition:
        return cls(data.engine, encoding, n_nodes, False, data, np.arange(len(node)), node)

    def totals(self, centres: Numbers) -> BinStats:
        observed = self._observed(centres, (1, 2, 4))
        if not (pooled := self.pooled):
            return observed.stats(self.node, self.n_nodes)
        every = observed.stats(self.node, self.n_nodes + pooled.parent.item(-1) + 1)
        pools = every.take(self.n_nodes + pooled.parent)
        shared = BinStats(pools.rows, pools.weight * pooled.share, pools.sums * pooled.share)
        return every.take(np.arange(self.n_nodes)) + shared.added(pooled.child, self.n_nodes)

    def histogram(self, features: Sequence[Input], nodes: Ints, centres: Numbers) -> Histogram:
        rows, n_labels = self._of_nodes(nodes), max(self.encoding.n_classes, 1)
        observed = rows._observed(centres, (1, 2) if self.binned else (1,))
        label, observed = observed.label, replace(observed, classes=0, label=None)
        # A record's cell is ((feature, node), code, class), of which only the code differs by feature.
        starts = cache(lambda width: rows.node * (width * n_labels) + (0 if label is None else label))

        def count(block: Sequence[Input]) -> Histogram:
            width = 1 << (max(input.size for input in block) - 1).bit_length()
            cell, span = np.empty((len(block), len(rows.row)), np.int64), self.n_nodes * width * n_labels
            for lane, input in enumerate(block):
                np.multiply(
                    self.data.codes[input.position].take(rows.row), n_labels, out=cell[lane], dtype=np.int64
                )
            cell += starts(width)
            cell[1:] += np.arange(1, len(block))[:, None] * span
            cells, stats = observed.tabulate(cell, len(block) * span)
            if label is not None:
                cells, classes = np.divmod(cells, n_labels)
                weight, first = None if observed.weight is None else stats.weight, changes(cells)
                lines = Observed(n_labels, classes, (), weight, stats.rows)
                cells, stats = cells[first], lines.stats(np.cumsum(first) - 1, int(first.sum()))
            lanes, node = np.divmod(cells // width, self.n_nodes)
            feature, code = np.array([input.position for input in block])[lanes], cells & (width - 1)
            return Histogram(self.n_nodes, feature * self.n_nodes + node, code, code == 0, stats)

        blocks = in_blocks(self.engine, features, len(rows.row))
        return Histogram.concatenate([*self.engine.resources.map(count, blocks)])

    def scan(self, work: Callable[[SortedValues], T], centres: Numbers) -> list[T]:
        observed, n_rows = self._observed(centres, (1,)), len(self.data.y)
        target = observed.sums[0] if observed.label is None else observed.label.astype(np.int16)
        segments, bits = Segments.of_lengths(np.bincount(self.node)), n_rows.bit_length()
        node_bits = self.node << bits

        def sort(block: tuple[Ranking, Sequence[int]]) -> T:
            ranking, lanes = block[0], slice(block[1][0], block[1][-1] + 1)
            places = ranking.rank[lanes].take(self.row, axis=1)
            places |= node_bits
            rank, record = sorted_records(places, self.n_nodes << bits, axis=-1)
            rank &= (1 << bits) - 1
            rank += np.array(block[1])[:, None] * n_rows
            weight = None if observed.weight is None else observed.weight.take(record)
            code = None if ranking.code is None else ranking.code.take(rank)
            where = (segments, ranking.feature[lanes, None], np.arange(self.n_nodes))
            return work(SortedValues(*where, ranking.key.take(rank), target.take(record), weight, None, code))

        blocks = [
            (ranking, lanes)
            for ranking in self.data.rankings
            for lanes in in_blocks(self.engine, range(len(ranking.feature)), len(self.row))
        ]
        return [*self.engine.resources.map(sort, blocks)]

    def open_bins(self, bins: OpenBins, centres: Numbers) -> BinReader:
        width, whole = (
            max(input.size for input in self.encoding.inputs if input.exact),
            len(self.row) == len(self.data.y),
        )
        starts = self.node * width

        def pick(feature: int) -> tuple[Ints, Ints, Ints]:
            own, codes = np.flatnonzero(bins.feature == feature), self.data.codes[feature]
            number = np.full(self.n_nodes * width, -1)
            number[bins.node[own] * width + bins.code[own]] = own
            cell = starts + (codes if whole else codes.take(self.row))
            record = np.flatnonzero((number >= 0).take(cell))
            at, key = number.take(cell.take(record)), self.data.keys[feature].take(self.row.take(record))
            value = np.clip(self.encoding.inputs[feature].numbers(key), bins.low[at], bins.high[at])
            return at * bins.n_parts + ((value - bins.low[at]) * bins.scale[at]).astype(np.int64), key, record

        picked = self.engine.resources.map(pick, np.unique(bins.feature).tolist())
        place, key, record = map(np.concatenate, zip(*picked, strict=True))
        observed = self._take(record)._observed(centres, (1, 2))

        def read(places: Ints | None) -> tuple[Ints, Ints, Observed]:
            if places is None:
                return place, key, observed
            wanted = np.flatnonzero(np.isin(place, places, kind="table"))
            return place[wanted], key[wanted], observed.take(wanted)

        return read

    def outcomes(self, splits: SplitTable) -> Histogram:
        rows, split = self._facing(splits)
        key = rows._keys(splits.feature[split], rows.row)
        side = 1 + (key > splits.key[splits.routes.starts][split])
        outcome = np.where(self._categorical(splits)[split], key, side) * (key != MISSING)
        observed = rows._observed(np.zeros(0), ())
        return Histogram.of(np.zeros_like(split), rows.node, outcome, observed, self.n_nodes)

    def split(self, splits: SplitTable) -> RowPartition:
        (rows, split), own, children = self._facing(splits), splits.own, splits.children
        n_children, pooled = int(children.lengths.sum()), splits.fractions()
        first_child = children.starts[np.searchsorted(own, np.arange(len(splits)), side="right") - 1]
        default = first_child + splits.default
        if pooled:
            default = np.where(np.isin(splits.node, pooled.parent), n_children + splits.node, default)
        return replace(
            rows, n_nodes=n_children, node=rows._route(splits, split, first_child, default), pooled=pooled
        )

    def by_side(self, splits: SplitTable) -> AbstractContextManager[RowPartition]:
        rows, split = self._facing(splits)
        side = rows._route(splits, split, np.zeros(len(splits), np.int64), np.full(len(splits), 2))
        sided = replace(self.encoding, n_classes=3)
        return nullcontext(replace(rows, encoding=sided, n_nodes=len(splits), node=split, side=side))

    def _only(self, nodes: Ints) -> MemoryPartition:
        """Some nodes, numbered from 0."""
        rows = self._of_nodes(nodes)
        if len(nodes) == self.n_nodes:
            return rows
        number = np.zeros(self.n_nodes, np.int64)
        number[nodes] = np.arange(len(nodes))
        return replace(rows, n_nodes=len(nodes), node=number.take(rows.node))

    def _batches(self, nodes: Ints, sizes: Ints) -> Iterator[Batch]:
        if not self.binned:
            for run in runs(sizes, max(_RECORDS, len(self.data.y))):
                yield nodes[run], self._only(nodes[run])
            return
        small, most = self._small(sizes)
        if small.any():
            rows = self._only(nodes[small])
            order, by_node = np.argsort(rows.node), Segments.of_lengths(sizes[small])
            for run in runs(sizes[small], most):
                records = order[by_node.starts[run.start] : by_node.lasts[run.stop - 1] + 1]
                data, node = self.data.take(rows.row[records]), rows.node[records] - run.start
                yield nodes[small][run], self.unbinned(self.encoding, data, node, run.stop - run.start)
        for run in self._fitting(sizes[~small]):
            yield nodes[~small][run], self._only(nodes[~small][run])

    def _route(self, splits: SplitTable, split: Ints, first_child: Ints, default: Ints) -> Ints:
        """Each record's child, from its node's own `split`. The other arrays have shape (n_splits,)."""
        routes, categorical = splits.routes, self._categorical(splits)
        # Where a surrogate is to be asked, the child is -1.
        fallback = np.where(np.append(splits.node[1:] == splits.node[:-1], False), -1, default)
        on_route = routes.spread(first_child) + splits.branch
        on_route = np.where(splits.branch == UNDECIDED, routes.spread(fallback), on_route)
        if_missing = np.where(splits.missing == UNDECIDED, fallback, first_child + splits.missing)
        cuts = np.where(routes.spread(categorical), TOP, splits.key)
        listed = routes.index << 32 | splits.key.clip(0, 2**31)

        def ask(split: Ints, row: Ints) -> Ints:
            key, route = self._keys(splits.feature.take(split), row), routes.starts.take(split)
            for _ in range(splits.n_keys[~categorical].max(initial=0)):
                route += key > cuts.take(route)
            if categorical.any():
                at = np.flatnonzero(categorical.take(split))
                found = np.searchsorted(listed, wanted := split[at] << 32 | key[at].clip(0))
                route[at] = np.where(listed[found] == wanted, found, routes.lasts[split[at]])
            child: Ints = on_route.take(route)
            missing = np.flatnonzero(key == MISSING)
            child[missing] = if_missing[split[missing]]
            if len(pending := np.flatnonzero(child < 0)):
                child[pending] = ask(split[pending] + 1, row[pending])
            return child

        size = self.engine.resources.batch_rows(128)
        parts = [slice(at, at + size) for at in range(0, max(len(split), 1), size)]
        return np.concatenate(
            [*self.engine.resources.map(lambda part: ask(split[part], self.row[part]), parts)]
        )

    def _facing(self, splits: SplitTable) -> tuple[MemoryPartition, Ints]:
        """The records of the nodes that split, and the position of that split for each."""
        own, position = splits.own, np.zeros(self.n_nodes, np.int64)
        position[splits.node[own]] = own
        rows = self._of_nodes(splits.node[own])
        return rows, rows.node if len(splits) == len(own) == self.n_nodes else position.take(rows.node)

    def _of_nodes(self, nodes: Ints) -> MemoryPartition:
        """The records of some nodes, and their copies of any that wait in a pool."""
        if not (pooled := self.pooled) and len(nodes) == self.n_nodes:
            return self
        wanted = np.zeros(self.n_nodes + (pooled.parent.item(-1) + 1 if pooled else 0), np.bool_)
        wanted[nodes] = True
        own = np.flatnonzero(wanted.take(self.node))
        if not pooled:
            return self._take(own)
        parent, child, share = (array[wanted[pooled.child]] for array in pooled)
        of_pool = Segments.of_lengths(np.bincount(self.n_nodes + parent, minlength=len(wanted)))
        line = of_pool.entries(self.node)
        rows = self._take(np.append(own, np.arange(len(self.node)).repeat(of_pool.lengths[self.node])))
        shares = np.append(np.ones(len(own)), share[line]) * (1 if rows.share is None else rows.share)
        return replace(rows, node=np.append(self.node[own], child[line]), share=shares, pooled=None)

    def _take(self, records: Ints) -> MemoryPartition:
        share, side = (None if array is None else array.take(records) for array in (self.share, self.side))
        return replace(self, row=self.row.take(records), node=self.node.take(records), share=share, side=side)

    def _keys(self, feature: Ints, row: Ints) -> Ints:
        return self.data.keys.take(feature * len(self.data.y) + row)

    def _categorical(self, splits: SplitTable) -> Flags:
        return np.array([input.categorical for input in self.encoding.inputs])[splits.feature]

    def _observed(self, centres: Numbers, powers: Sequence[int]) -> Observed:
        y = self.data.y.take(self.row) if self.side is None else self.side
        weight = None if self.data.weight is None else self.data.weight.take(self.row)
        if self.share is not None:
            weight = self.share if weight is None else weight * self.share
        if self.encoding.n_classes:
            return Observed(self.encoding.n_classes, y, weight=weight)
        away = y - centres.take(self.node)
        with np.errstate(over="ignore"):
            sums = [away if power == 1 else (away * away) ** (power // 2) for power in powers]
        return Observed(0, sums=sums if weight is None else [weight * line for line in sums], weight=weight)
