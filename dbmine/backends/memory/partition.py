"""A tree's passes over rows that Python holds, by bin or by sorted value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from dbmine.arrays import stable_order
from dbmine.backends.memory.held_rows import ROUGH_BINS, HeldRows, Ranking, in_blocks
from dbmine.backends.memory.sorting import ArraySorter, CountingSorter, Sorter
from dbmine.backends.memory.tree_kernels import build_histogram, records_in_bins, share_out
from dbmine.backends.partition import (
    Batch,
    BinReader,
    EncodedRows,
    Encoding,
    Folds,
    OpenBins,
    RoughBins,
    RowPartition,
    Screen,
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
    sorted_records,
)
from dbmine.columns.counting.inputs import MISSING, TOP, Input
from dbmine.columns.counting.segments import Segments, runs
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql

T = TypeVar("T")


class MemoryRows(EncodedRows):
    def __init__(self, engine: Engine, rows: Sql, n_rows: int, encoding: Encoding) -> None:
        self.engine, self._encoding = engine, encoding
        self._binned = not (is_small(n_rows, len(encoding.inputs)) or encoding.reads_every_value)
        self._data = HeldRows.fetch(engine, rows, n_rows, encoding, self._binned)
        self.together = 1 if self._binned else engine.resources.batch_rows(8 * n_rows)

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
        every = observed.stats(self.node, self._n_ids)
        pools = every.take(self.n_nodes + pooled.parent)
        shared = BinStats(pools.rows, pools.weight * pooled.share, pools.sums * pooled.share)
        return every.take(np.arange(self.n_nodes)) + shared.added(pooled.child, self.n_nodes)

    def histogram(self, features: Sequence[Input], nodes: Ints, centres: Numbers) -> Histogram:
        powers, widest = (1, 2) if self.binned else (1,), max(input.size for input in features)
        if self.pooled and self.encoding.compiled and (rows := self._only(nodes))._fills(widest):
            counted = self.engine.resources.map(rows._bin_counter(rows._observed(centres, powers)), features)
            return Histogram.concatenate([*counted]).regrouped(nodes, self.n_nodes)
        rows = self._of_nodes(nodes)
        observed = rows._observed(centres, powers)
        if self.binned:
            return Histogram.concatenate([*self.engine.resources.map(rows._bin_counter(observed), features)])

        def count(block: Sequence[Input]) -> Histogram:
            codes = np.array([self.data.codes[input.position].take(rows.row) for input in block])
            lanes = Histogram.of(np.arange(len(block))[:, None], rows.node, codes, observed, self.n_nodes)
            lane, node = np.divmod(lanes.segment, self.n_nodes)
            return replace(lanes, segment=np.array([i.position for i in block])[lane] * self.n_nodes + node)

        blocks = in_blocks(self.engine, features, len(rows.row))
        return Histogram.concatenate([*self.engine.resources.map(count, blocks)])

    def _fills(self, width: int) -> bool:
        """Whether an array by node, class and code would not dwarf the records."""
        return self.n_nodes * max(self.encoding.n_classes, 1) * width <= 4 * len(self.row)

    def _bin_counter(self, observed: Observed) -> Callable[[Input], Histogram]:
        dense = self._dense_counter(observed)

        def count(input: Input) -> Histogram:
            codes = self.data.codes[input.position]
            if not self._fills(width := input.size):
                return Histogram.of(input.position, self.node, codes.take(self.row), observed, self.n_nodes)
            counts, amounts = dense(codes, width)
            used = np.flatnonzero(rows := counts.sum(axis=1))
            node, code = np.divmod(used, width)
            weight = counts if observed.weight is None else amounts[..., -1]
            sums = np.ascontiguousarray(
                (weight[node, :, code] if observed.classes else amounts[node, 0, code]).T
            )
            rows = rows.take(used)
            weight = rows if observed.weight is None else sums.sum(axis=0) if observed.classes else sums[-1]
            stats = BinStats(rows, weight, sums[: observed.classes or len(observed.sums)])
            return Histogram(self.n_nodes, input.position * self.n_nodes + node, code, code == 0, stats)

        return count

    def _dense_counter(self, observed: Observed) -> Callable[[Numbers, int], tuple[Ints, Numbers]]:
        """From codes and their number: counts by node, class and code, and each one's sums and any weight."""
        n_labels, row = max(observed.classes, 1), self.row.astype(np.uint32)
        label = 0 if observed.label is None else observed.label
        node_class = (self.node * n_labels + label).astype(np.uint32)
        lines = [*observed.sums, *([] if observed.weight is None else [observed.weight])]
        amounts = np.column_stack(lines or [np.empty((len(row), 0))])

        def count(codes: Numbers, width: int) -> tuple[Ints, Numbers]:
            counts = np.zeros((self._n_ids, n_labels, width), np.int64)
            sums = np.zeros((*counts.shape, len(lines)))
            build_histogram(
                codes, row, node_class, amounts, counts.ravel(), sums.reshape(counts.size, len(lines)), width
            )
            if self.pooled:
                share_out(
                    self.n_nodes + self.pooled.parent,
                    *self.pooled[1:],
                    *(a.reshape(len(a), -1) for a in (counts, sums)),
                )
            return counts[: self.n_nodes], sums[: self.n_nodes]

        return count

    def scan(
        self, work: Callable[[SortedValues], T], centres: Numbers, screen: Screen | None = None
    ) -> list[T]:
        # The kernel passes over every row.
        if self.encoding.compiled and 3 * len(self.row) < len(self.data.y):
            self.data, self.row = self.data.take(self.row), np.arange(len(self.row))
        every, resources = np.arange(self.n_nodes), self.engine.resources
        if not (screen and self.encoding.compiled and self._fills(ROUGH_BINS)):
            rows = self if self.encoding.compiled else self._of_nodes(every)
            sort = rows._sorter(centres)
            blocks = [
                (ranking, slice(lanes[0], lanes[-1] + 1), every)
                for ranking in self.data.rankings
                for lanes in in_blocks(self.engine, range(len(ranking.feature)), sort.n_records)
            ]
            return [*resources.map(lambda block: work(sort(*block)), blocks)]

        dense = self._dense_counter(self._observed(centres, ()))

        def passing(rough: tuple[Numbers, Ints, Flags]) -> Flags:
            codes, copies, single = rough
            counts, sums = dense(codes, len(copies))
            return screen(RoughBins(sums[..., 0] if sums.size else counts * 1.0, counts, copies, single))

        lanes = [(ranking, at) for ranking in self.data.rankings for at in range(len(ranking.feature))]
        passes = np.array([*resources.map(passing, [ranking.rough[at] for ranking, at in lanes])])
        if not passes.any():
            return []
        sort = self._only(some := np.flatnonzero(passes.any(axis=0)))._sorter(centres)

        def scan(block: tuple[Ranking, slice, Ints]) -> T:
            return work(sort(*block)._replace(node=some[block[2]]))

        wanted = zip(lanes, map(np.flatnonzero, passes[:, some]), strict=True)
        return [*resources.map(scan, [(r, slice(at, at + 1), own) for (r, at), own in wanted if len(own)])]

    def _sorter(self, centres: Numbers) -> Sorter:
        if not self.encoding.compiled:
            return ArraySorter(self.row, self.node, self._observed(centres, (1,)), len(self.data.y))
        rows = self._take(sorted_records(self.row, len(self.data.y))[1])
        observed = rows._observed(centres, (1,))
        return CountingSorter(rows.row, rows.node, observed, len(self.data.y), self.n_nodes, self.pooled)

    def open_bins(self, bins: OpenBins, centres: Numbers) -> BinReader:
        width = max(input.width for input in self.encoding.inputs if input.exact)
        row, cell = self.row.astype(np.uint32), self.node.astype(np.uint32) * np.uint32(width)

        def pick(feature: int) -> tuple[Ints, Ints, Ints]:
            own, codes = np.flatnonzero(bins.feature == feature), self.data.codes[feature]
            number, record = (
                np.full(self.n_nodes * width, -1),
                np.empty(min(len(row), bins.n_rows), np.int64),
            )
            number[bins.node[own] * width + bins.code[own]] = own
            record = record[: records_in_bins(codes, row, cell, number >= 0, record)]
            input, code = self.encoding.inputs[feature], codes.take(found := row.take(record))
            key, (low, high) = self.data.keys[feature].take(found), (end.take(code) for end in input.bin_ends)
            part = (
                (np.clip(input.numbers(key), low, high) - low)
                * (bins.n_parts - 0.5)
                / (high - low).clip(1e-150)
            )
            return number.take(cell.take(record) + code) * bins.n_parts + part.astype(np.int64), key, record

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
        """Some nodes, numbered from 0, and their pools."""
        if len(nodes) == self.n_nodes and (np.diff(nodes) > 0).all():
            return self
        number, pooled = np.full(self._n_ids, -1), self.pooled
        number[nodes] = np.arange(len(nodes))
        if pooled:
            parent, child, share = (array[number[pooled.child] >= 0] for array in pooled)
            pools, parent = np.unique(parent, return_inverse=True)
            number[self.n_nodes + pools] = len(nodes) + np.arange(len(pools))
            pooled = Fractions(parent, number[child], share) if len(pools) else None
        rows = self._take(np.flatnonzero((number >= 0).take(self.node)))
        return replace(rows, n_nodes=len(nodes), node=number.take(rows.node), pooled=pooled)

    @property
    def _n_ids(self) -> int:
        return self.n_nodes + (self.pooled.parent.item(-1) + 1 if self.pooled else 0)

    def _batches(self, nodes: Ints, sizes: Ints) -> Iterator[Batch]:
        small, most = self._small(sizes)
        if (small := small & (self.binned or len(self.data.y) > most)).any():
            rows = self._only(nodes[small])._of_nodes(np.arange(small.sum()))
            order, by_node = stable_order(rows.node), Segments.of_lengths(np.bincount(rows.node))
            for run in runs(sizes[small], most):
                part = rows._take(order[by_node.starts[run.start] : by_node.lasts[run.stop - 1] + 1])
                held = self.unbinned(
                    self.encoding, self.data.take(part.row), part.node - run.start, run.stop - run.start
                )
                yield nodes[small][run], replace(held, share=part.share)
        nodes, sizes = nodes[~small], sizes[~small]
        resources = self.engine.resources
        most = max(min(resources.batch_rows(8), resources.rows_within(256)), len(self.data.y))
        for run in self._fitting(sizes) if self.binned else runs(sizes, most):
            rows = self._only(nodes[run])
            yield nodes[run], rows._of_nodes(np.arange(rows.n_nodes)) if self.binned else rows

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
        wanted = np.zeros(self._n_ids, np.bool_)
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
        elif self.pooled and weight is None:
            weight = np.ones(len(y))
        if self.encoding.n_classes:
            return Observed(self.encoding.n_classes, y, weight=weight)
        away = y - centres.take(self.node)
        with np.errstate(over="ignore"):
            sums = [away if power == 1 else (away * away) ** (power // 2) for power in powers]
        return Observed(0, sums=sums if weight is None else [weight * line for line in sums], weight=weight)
