"""The training rows, encoded once, from which any number of trees grow."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.trees.growing import floors
from dbmine.algorithms.trees.growing.grower import Level, SplitRule, grow, hold_out
from dbmine.algorithms.trees.growing.growth import Bud
from dbmine.algorithms.trees.growing.held_rows import HeldRows
from dbmine.algorithms.trees.growing.in_engine import EngineLevel
from dbmine.algorithms.trees.growing.in_memory import MemoryLevel
from dbmine.algorithms.trees.growing.inputs import Input, memory_rows
from dbmine.algorithms.trees.growing.placement import Encoded, Placement
from dbmine.columns.counting.codes import LISTED_CATEGORIES, BinMapper, Ints, encode
from dbmine.columns.counting.counts import Numbers
from dbmine.columns.counting.streamed import engine_is_narrow
from dbmine.columns.counting.words import WORD_BITS, Packing
from dbmine.columns.draws import sample
from dbmine.columns.training import Training
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name, sql

_RECORDS = 1_000_000
"""The most rows, counted once for each tree, that grow together in memory."""
_FEW_CATEGORIES, _ROWS_PER_JOIN, _MOST_JOINS = 10, 20_000, 50
"""For each row, a join beats trying more categories than these. But it takes long to set up and to plan."""


@dataclass(frozen=True)
class Part:
    """The rows in a fold or those outside it. By default, all rows."""

    fold: int = -1
    inside: bool = False


class Dataset(ABC):
    engine: Engine
    together = 1
    """How many trees share each pass."""

    @abstractmethod
    def start(self, parts: Sequence[Part]) -> Level:
        """A slot for each part."""

    @abstractmethod
    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        """By column: for each of some keys, the greatest key of a row that does not exceed it."""

    def grow(self, parts: Sequence[Part], rule: SplitRule, on_level: Callable[[], object]) -> list[Bud]:
        roots = []
        for at in range(0, len(parts), self.together):
            with self.engine.scope():
                roots += grow(self.start(parts[at : at + self.together]), rule, on_level)
        return roots

    def hold_out(self, parts: Sequence[Part], roots: Sequence[Bud]) -> None:
        for at in range(0, len(parts), self.together):
            with self.engine.scope():
                hold_out(self.start(parts[at : at + self.together]), roots[at : at + self.together])


class _InMemory(Dataset):
    def __init__(self, engine: Engine, data: HeldRows, fold: Numbers) -> None:
        self.engine = engine
        self._data, self._fold, self.together = data, fold, max(1, _RECORDS // len(fold))

    def start(self, parts: Sequence[Part]) -> Level:
        rows = [np.flatnonzero((self._fold == part.fold) == part.inside) for part in parts]
        slot = np.arange(len(parts)).repeat([*map(len, rows)])
        return MemoryLevel(self._data, np.concatenate(rows), slot, len(parts))

    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        return {
            column: floors.among(self._data.ranking.keys_of(column), some) for column, some in cuts.items()
        }


class _InEngine(Dataset):
    def __init__(self, data: Encoded) -> None:
        self.engine, self._data = data.engine, data

    def start(self, parts: Sequence[Part]) -> Level:
        (part,) = parts
        wanted = sql("fold = {fold}" if part.inside else "fold <> {fold}", fold=part.fold)
        return EngineLevel(Placement.at_root(self._data, None if part == Part() else wanted))

    def floors(self, cuts: Mapping[int, Ints]) -> dict[int, Ints]:
        return floors.in_engine(self._data, cuts)


def encoded(
    training: Training,
    inputs: Sequence[Input],
    rows: Sql | None = None,
    folds: bool = False,
    foreign: bool = False,
    eager: bool = False,
) -> Dataset:
    """Encode the training rows, or the same with a `fold`. `foreign` rows did not shape the `inputs`."""
    engine = training.engine
    assert training.target
    classes = len(training.target.classes)
    rows, fold = rows or training.rows, [alias(cast(name("fold"), "INTEGER"), "fold")] * folds
    if training.count <= memory_rows(len(inputs)):
        found = _fetched(training, inputs, rows, fold, foreign)
        dealt = np.asarray(found.get("fold", np.zeros(len(found["y"]))))
        return _InMemory(engine, HeldRows.read(inputs, classes, found), dealt)
    coded, streams = _codings(inputs, searched=not foreign), engine_is_narrow(engine)
    packing = Packing.of({at: coding.size for at, coding in coded.items()}, WORD_BITS * streams)
    carry = [*_carried(training, inputs, foreign), *fold]
    long = engine.in_process and training.count > _ROWS_PER_JOIN * len(inputs) and len(inputs) <= _MOST_JOINS
    listed = _FEW_CATEGORIES if long else LISTED_CATEGORIES
    table = engine.materialise(encode(engine, rows, coded, carry, foreign, packing.packed, listed))
    return _InEngine(
        Encoded(engine, table, training.count, inputs, classes, training.weighted, packing, streams, eager)
    )


def sampled(training: Training, inputs: Sequence[Input], size: int) -> HeldRows:
    """About `size` of the training rows, or all if there are no more."""
    assert training.target
    rows = training.rows if training.count <= size else sample(training, size)
    return HeldRows.read(inputs, len(training.target.classes), _fetched(training, inputs, rows))


def _fetched(
    training: Training, inputs: Sequence[Input], rows: Sql, more: Sequence[Sql] = (), foreign: bool = False
) -> dict[str, Numbers]:
    engine, carry = training.engine, [*_carried(training, inputs, foreign), *more]
    return engine.arrays(encode(engine, rows, _codings(inputs, searched=False), carry, foreign))


def _carried(training: Training, inputs: Sequence[Input], foreign: bool) -> list[Sql]:
    """`foreign` values may lie outside training's range, and so are not narrowed to it."""
    assert training.target
    # DuckDB stores an INTEGER twice as fast as a SMALLINT.
    y = alias(cast(name("y"), "INTEGER" if training.target.classifies else "DOUBLE"), "y")
    values = [alias(i.feature.exact if foreign else i.exact, i.key_column) for i in inputs if i.raw]
    return [y, *[name("w")] * training.weighted, *values]


def _codings(inputs: Sequence[Input], searched: bool) -> dict[int, BinMapper]:
    """The bins of a raw input serve only to narrow a search in the engine."""
    return {i.position: i.coding for i in inputs if i.coding and (searched or not i.raw)}
