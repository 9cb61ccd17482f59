"""An ensemble's rows as byte codes in memory: all of them, or past the budget, one window after another."""

import math
from collections.abc import Iterator
from copy import copy
from itertools import pairwise
from typing import Any

import numpy as np

from dbmine.backends.gradients import (
    Binned,
    CodedTree,
    Draw,
    Examples,
    GradientRows,
    GradientSample,
    IntArray,
    Totals,
    Wave,
)
from dbmine.backends.memory.gradient_histograms import run_wave, sum_outputs
from dbmine.backends.memory.margins import BLOCK, Array, Routes, add_trees, draw_rows, find_bins, padded
from dbmine.columns.sampling import DRAWS
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name, sql

_SHARD_CELLS, _WAVE_CELLS = 2_000_000, 200_000
"""With fewer codes than these for each, in all or in a wave, threads cost more than they save."""
_THREAD_COLUMNS = 32
_STEPS_PER_CALL = 500_000_000
"""Of rows through splits: some hundredths of a second, after which Python can see an interrupt."""


def bytes_per_row(n_features: int, n_outputs: int) -> int:
    """The codes by column, by row and in the sample; the margins and packed gradients; and the rest."""
    return 3 * (n_features + 4) + 20 * n_outputs + 20


class HeldRows(GradientRows):
    """Past `capacity`, the engine keeps the rows, and hands over a random part of them at a time.

    The trees so far are replayed on each window. That takes a nanosecond a row, and a CASE takes fifty.
    """

    concurrent = True

    def __init__(self, engine: Engine, examples: Examples, capacity: int) -> None:
        self.engine, self.examples = engine, examples
        self.n_windows, self._window = math.ceil(examples.count / max(capacity, 1)), 0
        self._trees: list[CodedTree] = []
        self._pending: list[CodedTree] = []
        self._load()

    def rotate(self) -> None:
        if self.n_windows > 1:
            self._window = (self._window + 1) % self.n_windows
            self._load()

    def add(self, tree: CodedTree) -> None:
        self._pending.append(tree)
        if self.n_windows > 1:
            self._trees.append(tree)

    def mean_loss(self, scale: float = 1.0) -> float:
        margins = self.updated_margins()
        losses = self.examples.loss.of(self.y, margins if scale == 1 else margins * np.float32(scale))
        return _exact_sum(losses * self.w) / self._weight

    def updated_margins(self) -> Array:
        """Shape (n_blocks, n_outputs, BLOCK). Rows that only fill the last block have no weight."""
        if self._pending:
            routes = self.take_pending()
            per_row = len(routes.steps) + 16 * len(routes.values) * len(routes.ends)
            step = max(_STEPS_PER_CALL // (BLOCK * per_row), 1)
            parts = [slice(start, start + step) for start in range(0, len(self.codes), step)]
            list(
                self.engine.resources.map(
                    lambda at: add_trees(self.codes[at], self.margins[at], *routes), parts
                )
            )
        return self.margins

    def sample(self, n_nodes: int) -> GradientSample:
        return _HeldSample(self, n_nodes)

    def lowest_bags(self, limit: int) -> "HeldRows":
        """The rows of this window whose `bag` is up to a limit, without any tree."""
        examples, few = self.examples, copy(self)
        block, row = np.nonzero((self.bags <= limit) & (self.w > 0))
        n_blocks, places = len(row) // BLOCK + 1, np.divmod(np.arange(len(row)), BLOCK)
        few._hold([np.zeros((n_blocks, *array.shape[1:]), array.dtype) for array in self.arrays])
        few.codes[places[0], :, places[1]] = self.codes[block, :, row]
        few.y[places], few.w[places] = self.y[block, row], self.w[block, row]
        few.margins += examples.base[:, None].astype(np.float32)
        few.n_windows, few._pending, few._weight = 1, [], _exact_sum(few.w) or 1.0
        return few

    def take_pending(self) -> Routes:
        """The trees that the margins still lack. They are added in the next pass over the rows."""
        trees, self._pending = self._pending, []
        return Routes.of(trees, self.examples.loss.n_outputs, np.float32)

    def _load(self) -> None:
        examples, rows = self.examples, self.examples.rows
        if self.n_windows > 1:
            low, high = (DRAWS * (self._window + end) // self.n_windows for end in (0, 1))
            query = "(SELECT * FROM {rows} AS whole WHERE draw >= {low} AND draw < {high})"
            rows = sql(query, rows=rows, low=low, high=high)
        values = [*dict.fromkeys(feature.value for feature in examples.features)]
        self._cells = {value: f"v{at}" for at, value in enumerate(values)}
        others = {"y": examples.target, "w": examples.weight, "shift": examples.offset}
        cells = [alias(value, column) for value, column in self._cells.items()]
        cells += [alias(cast(value, "DOUBLE"), column) for column, value in others.items() if value]
        query_of_rows = sql(
            "SELECT {cells} FROM {rows} AS source", cells=[*cells, name("bag"), name("part")], rows=rows
        )
        self._allocate(examples.count // self.n_windows // BLOCK * 21 // 20 + 2)
        n_blocks = 0
        for encoded in self.engine.resources.map(self._encoded, self._batches(query_of_rows, len(cells))):
            stop = n_blocks + len(encoded[0])
            if stop > len(self.codes):
                self._allocate(2 * stop, n_blocks)
            for array, blocks in zip(self.arrays, encoded, strict=True):
                array[n_blocks:stop] = blocks
            n_blocks = stop
        self._hold([array[:n_blocks] for array in self.arrays])
        self.n_rows = max(1, int(np.count_nonzero(self.w)))
        self._weight, self._pending = _exact_sum(self.w) or 1.0, list(self._trees)
        self.updated_margins()

    def _allocate(self, n_blocks: int, n_kept: int = 0) -> None:
        n_features, n_outputs = len(self.examples.features), self.examples.loss.n_outputs
        kept = [array[:n_kept] for array in self.arrays] if n_kept else []
        self._hold(
            [
                np.empty((n_blocks, n_features, BLOCK), np.uint8),
                np.empty((n_blocks, BLOCK, math.ceil(n_features / 8)), np.uint64),
                np.empty((n_blocks, n_outputs, BLOCK), np.float32),
                *(np.empty((n_blocks, BLOCK), dtype) for dtype in (np.float32, np.float32, np.uint32)),
            ]
        )
        for new, old in zip(self.arrays, kept, strict=False):
            new[:n_kept] = old

    def _hold(self, arrays: list[Array]) -> None:
        self.arrays = tuple(arrays)
        self.codes, _, self.margins, self.y, self.w, self.bags = arrays

    def _batches(self, query: Sql, n_columns: int) -> Iterator[Any]:
        if self.engine.in_process:
            n_blocks = math.ceil(self.engine.resources.batch_rows(8 * n_columns) / BLOCK)
            yield from self.engine.batches(query, n_blocks * BLOCK)
        else:
            import pyarrow as pa

            yield pa.record_batch(self.engine.arrays(query))

    def _encoded(self, batch: Any) -> list[Array]:
        """A batch as whole blocks."""
        examples, n_rows = self.examples, batch.num_rows
        n_blocks, n_features = math.ceil(n_rows / BLOCK), len(examples.features)

        def column(key: str) -> Array:
            found: Array = batch.column(key).to_numpy(zero_copy_only=False)
            return found

        def blocked(key: str, dtype: type) -> Array:
            cells: Array = np.zeros(n_blocks * BLOCK, dtype)
            cells[:n_rows] = column(key)
            return cells.reshape(n_blocks, BLOCK)

        codes = np.zeros((math.ceil(n_features / 8) * 8, n_blocks * BLOCK), np.uint8)
        for feature, out in zip(examples.features, codes[:, :n_rows], strict=False):
            values = column(self._cells[feature.value])
            if isinstance(feature, Binned):
                find_bins(_read_only(values), padded(feature.cuts), out)
            else:
                out[:] = (
                    feature.codes[column("part"), values]
                    if len(feature.codes) > 1
                    else feature.codes[0].take(values)
                )
        by_column = codes.reshape(len(codes), n_blocks, BLOCK).transpose(1, 0, 2)
        words = np.ascontiguousarray(by_column.transpose(0, 2, 1)).view(np.uint64)
        margins = np.zeros((n_blocks, 1, BLOCK), np.float32) + examples.base[:, None].astype(np.float32)
        if examples.offset:
            margins += blocked("shift", np.float32)[:, None]
        rest = [blocked("y", np.float32), blocked("w", np.float32), blocked("bag", np.uint32)]
        return [by_column[:, :n_features], words, margins, *rest]


class _Shard:
    """The part of a sample that one thread draws from its own blocks, and then works on."""

    def __init__(self, rows: HeldRows, blocks: slice, n_nodes: int, draw: Draw) -> None:
        self.rows, self.blocks = rows, blocks
        size, n_outputs = (blocks.stop - blocks.start) * BLOCK, len(draw.channel)
        self.words = np.empty((size, rows.arrays[1].shape[2]), np.uint64)
        self.channels = np.empty((size, draw.n_channels), np.int64)
        self.outputs = np.empty((size, n_outputs * (draw.n_channels - draw.counted < n_outputs)), np.int64)
        self.order, self.spans = np.empty(size, np.uint32), np.zeros((n_nodes, 2), np.int64)
        self.sample = (
            self.words.view(np.uint8),
            self.channels,
            self.order,
            np.empty(size, np.uint32),
            self.spans,
        )

    def draw(self, routes: Routes, draw: Draw) -> tuple[int, int, int]:
        loss, held = self.rows.examples.loss, tuple(array[self.blocks] for array in self.rows.arrays)
        into = (self.words, self.channels, self.outputs, self.order)
        totals = draw_rows(held, (*routes,), (int(loss.objective), loss.quantile), (*draw,), into)  # type: ignore[arg-type]
        self.spans[0, 1] = totals[0]
        return totals

    def size(self, nodes: IntArray) -> int:
        """Its rows in some nodes."""
        return sum(stop - start for start, stop in self.spans[nodes].tolist())


class _HeldSample(GradientSample):
    def __init__(self, rows: HeldRows, n_nodes: int) -> None:
        self._rows, self._n_nodes = rows, n_nodes
        self._shards: list[_Shard] = []
        self._spare = np.empty((0, 0), np.int64)

    def draw(self, draw: Draw) -> Totals:
        rows, resources = self._rows, self._rows.engine.resources
        n_blocks = len(rows.codes)
        if not self._shards or self._shards[-1].blocks.stop != n_blocks:
            n_shards = max(1, min(resources.free_threads, rows.codes.size // _SHARD_CELLS, n_blocks // 4))
            ends = [n_blocks * at // n_shards for at in range(n_shards + 1)]
            self._shards = [
                _Shard(rows, slice(*ends[at : at + 2]), self._n_nodes, draw) for at in range(n_shards)
            ]
        routes = rows.take_pending()
        totals = resources.map(lambda shard: shard.draw(routes, draw), self._shards)
        return Totals(rows.n_rows, *map(sum, zip(*totals, strict=True)))

    def unshared(self, n_columns: int) -> tuple[Array, ...] | None:
        return self._shards[0].sample if len(self._shards) == self._n_bands(n_columns) == 1 else None

    def _n_bands(self, n_columns: int) -> int:
        return max(1, min(n_columns // _THREAD_COLUMNS, self._rows.engine.resources.free_threads))

    def histograms(self, wave: Wave, out: IntArray) -> None:
        """Threads share out the rows, or if those are too few for shards, the columns."""
        first, *others = self._shards
        resources, n_columns = self._rows.engine.resources, wave.columns.shape[1]
        if not others:
            n_parts = self._n_bands(n_columns)
            run_wave(first.sample, *wave, out, 0, 0)
            parted = wave._replace(splits=wave.splits[:0])
            n_parts = n_parts if first.size(wave.nodes) * n_columns > 2 * _WAVE_CELLS else 1
            bands = pairwise(n_columns * at // n_parts for at in range(n_parts + 1))
            list(resources.map(lambda band: run_wave(first.sample, *parted, out, *band), bands))
            return
        if self._spare.shape[1] < out.size:
            self._spare = np.empty((len(others), out.size), np.int64)
        parts = [out, *(spare[: out.size].reshape(out.shape) for spare in self._spare)]
        work = zip(self._shards, parts, strict=False)
        large = first.size(wave.splits[:, 0] if len(wave.splits) else wave.nodes) * n_columns > _WAVE_CELLS
        each = resources.map if large else map
        list(each(lambda own: run_wave(own[0].sample, *wave, own[1], 0, n_columns), work))
        for part in parts[1:]:
            out += part

    def sums(self, nodes: IntArray) -> IntArray:
        sums: IntArray = np.sum(
            [sum_outputs(own.outputs, own.order, own.spans[nodes]) for own in self._shards], axis=0
        )
        return sums


def _read_only(values: Array) -> Array:
    """Arrow's own arrays are, and a kernel is compiled once for each kind."""
    view = values.astype(np.float64, copy=False).view()
    view.flags.writeable = False
    return view


def _exact_sum(values: Array) -> float:
    """In fixed point, so that the order of the rows cannot change it."""
    return float(np.rint(values * np.float32(2**24)).sum(dtype=np.float64)) / 2**24
