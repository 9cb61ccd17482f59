"""Both tables summed by every dimension at once, from which any segment's sums can be had."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.deviations.comparison.segments import Sums
from dbmine.arrays import Flags, run_starts
from dbmine.call import Call
from dbmine.columns.counting.codes import Categories, Ints, categories, code_name, encode
from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.columns.roles import aggregate
from dbmine.columns.types import Column
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, cast, name, sql
from dbmine.errors import plural

Columns: TypeAlias = dict[str, NDArray[Any]]
Segment: TypeAlias = dict[int, int]
"""The code that each of some dimensions must have."""

MAX_COMBINATIONS = 1_000
MAX_SEGMENTS = 4_000_000
_STATISTICS = ("n", "effect", "squares", "extent")
_COUNTED_AT_ONCE = 32  # planning a union takes time in the square of its length
_PROBED_CELLS = 20_000
_HELD_CELLS, _CELL_BYTES = 100_000, 200


@dataclass(frozen=True)
class Cube(ABC):
    """Every segment has a number: its combination's offset, plus its codes in mixed radix."""

    mappers: list[Categories]
    combinations: list[tuple[int, ...]]

    @cached_property
    def offsets(self) -> Ints:
        return np.cumsum([0, *(math.prod(self._radix(each)) for each in self.combinations)])

    def segment(self, number: int) -> Segment:
        at = int(np.searchsorted(self.offsets, number, "right")) - 1
        combination = self.combinations[at]
        codes = np.unravel_index(number - self.offsets[at], self._radix(combination))
        return dict(zip(combination, map(int, codes), strict=True))

    def count(
        self, within: Segment, outside: Sequence[Segment] = (), numbers: Ints | None = None
    ) -> tuple[Ints, Sums]:
        """The segments that some rows fall in, or those in `numbers`, with the sums of those rows."""
        parts = [*self._segment_sums(within, outside)]
        found = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
        if numbers is None:
            numbers, places = np.unique(found["segment"], return_inverse=True)
        else:
            places = np.searchsorted(numbers, found["segment"])
        return numbers, _sums(found, places, len(numbers))

    @abstractmethod
    def finest(self) -> Sums:
        """The sums of the cube's first cells."""

    @abstractmethod
    def _segment_sums(self, within: Segment, outside: Sequence[Segment]) -> Iterator[Columns]:
        """Lines of `segment`, `period` and the statistics, from the rows in one segment and not in others."""

    def _radix(self, combination: Sequence[int]) -> list[int]:
        return [self.mappers[at].size for at in combination]


@dataclass(frozen=True)
class HeldCube(Cube):
    """A small cube, whose combinations take less time to add up than to plan."""

    cells: Columns

    def finest(self) -> Sums:
        codes = [self.cells[f"c{at}"] for at in range(len(self.mappers))]
        order = np.lexsort(codes[::-1])
        places = np.logical_or.reduce([run_starts(code[order]) for code in codes]).cumsum() - 1
        places = places[places < _PROBED_CELLS]
        return _sums({key: x[order[: len(places)]] for key, x in self.cells.items()}, places, places[-1] + 1)

    def _segment_sums(self, within: Segment, outside: Sequence[Segment]) -> Iterator[Columns]:
        kept = self._holds(within)
        for segment in outside:
            kept &= ~self._holds(segment)
        cells = {key: column[kept] for key, column in self.cells.items()}
        for these, offset in zip(self.combinations, self.offsets, strict=False):
            shape = [*self._radix(these), 2]
            keys = np.ravel_multi_index([*(cells[f"c{at}"] for at in these), cells["period"]], shape)
            if math.prod(shape) > 4 * len(keys):
                found, keys = np.unique(keys, return_inverse=True)
            else:
                found = np.arange(math.prod(shape))
            sums = {key: np.bincount(keys, cells[key], len(found)) for key in _STATISTICS}
            sums |= {"segment": offset + found // 2, "period": found % 2}
            filled = np.flatnonzero(sums["n"])
            yield {key: column[filled] for key, column in sums.items()}

    def _holds(self, segment: Segment) -> Flags:
        holds = np.ones(len(self.cells["period"]), np.bool_)
        for at, code in segment.items():
            holds &= self.cells[f"c{at}"] == code
        return holds


@dataclass(frozen=True)
class SqlCube(Cube):
    engine: Engine
    table: Sql

    def finest(self) -> Sums:
        codes = [code_name(at) for at in range(len(self.mappers))]
        query = self.engine.step("deviations/cube_cells", codes=codes, cube=self.table, limit=_PROBED_CELLS)
        found = self.engine.arrays(query)
        return Sums(*(np.array([found[f"{f}0"], found[f"{f}1"]], np.float64) for f in _STATISTICS))

    def _segment_sums(self, within: Segment, outside: Sequence[Segment]) -> Iterator[Columns]:
        rows = self.table
        if within or outside:
            claimed = balanced("OR", [sql("FALSE"), *map(self._holds, outside)])
            query = "SELECT * FROM {cube} AS cells WHERE ({holds}) AND NOT ({claimed})"
            rows = self.engine.materialise(sql(query, cube=rows, holds=self._holds(within), claimed=claimed))
        each = [
            self.engine.step(
                "deviations/segment_sums",
                offset=int(offset),
                code=self._code(these),
                codes=[*map(code_name, these)],
                cube=rows,
            )
            for these, offset in zip(self.combinations, self.offsets, strict=False)
        ]
        for at in range(0, len(each), _COUNTED_AT_ONCE):
            yield self.engine.arrays(balanced("UNION ALL", each[at : at + _COUNTED_AT_ONCE]))

    def _holds(self, segment: Segment) -> Sql:
        tests = [sql("{c} = {code}", c=code_name(at), code=code) for at, code in segment.items()]
        return balanced("AND", [sql("TRUE"), *tests])

    def _code(self, combination: Sequence[int]) -> Sql:
        code = cast(code_name(combination[0]), "BIGINT")
        for at in combination[1:]:
            code = sql("({code} * {size} + {c})", code=code, size=self.mappers[at].size, c=code_name(at))
        return code


def build_cube(call: Call, rows: Sql, columns: list[Column], effect: Sql, size: Sql, max_size: int) -> Cube:
    engine, values = call.engine, [name(f"x{at}") for at in range(len(columns))]
    summed = engine.materialise(
        engine.step("deviations/cube", values=values, effect=effect, extent=size, rows=rows)
    )
    (cells,) = aggregate(engine, summed, [sql("count(*)")])
    features = [Feature(column, value, cells) for column, value in zip(columns, values, strict=True)]
    pool = Dataset(engine, summed, cells, 0, features, None, False, [], 0)
    coded = [categories(pool, feature) for feature in features]
    carry = [name(statistic) for statistic in ("period", *_STATISTICS)]
    query, chosen = (
        encode(engine, summed, dict(enumerate(coded)), carry),
        _combinations(call, coded, cells, max_size),
    )
    cube: Cube
    if call.streams and cells <= min(_HELD_CELLS, engine.resources.rows_within(_CELL_BYTES + 8 * len(coded))):
        cube = HeldCube(coded, chosen, engine.arrays(query))
    else:
        cube = SqlCube(coded, chosen, engine, engine.materialise(query))
    engine.drop(summed)
    return cube


def _combinations(call: Call, coded: list[Categories], cells: int, max_size: int) -> list[tuple[int, ...]]:
    """Every dimension alone, and then the combinations with the fewest segments, up to the limits."""
    chosen: list[tuple[int, ...]] = [(at,) for at in range(len(coded))]
    segments = 0

    def possible(combination: tuple[int, ...]) -> int:
        return math.prod(coded[at].size for at in combination)

    for size in range(2, max_size + 1):
        left = math.comb(len(coded), size)
        affordable = left <= 50 * MAX_COMBINATIONS
        for combination in sorted(combinations(range(len(coded)), size), key=possible) if affordable else ():
            segments += min(possible(combination), cells)
            if len(chosen) >= MAX_COMBINATIONS or segments > MAX_SEGMENTS or possible(combination) > 2**50:
                break
            chosen.append(combination)
            left -= 1
        if left:
            call.note(
                f"{plural(left, 'combination')} of {size} dimensions, and any larger, were not searched: "
                "there are too many segments. Name fewer dimensions."
            )
            break
    return chosen


def _sums(found: Columns, places: Ints, count: int) -> Sums:
    statistics = np.zeros((len(_STATISTICS), 2, count))
    for statistic, column in zip(statistics, _STATISTICS, strict=True):
        statistic[np.asarray(found["period"]), places] = found[column]
    return Sums(*statistics)
