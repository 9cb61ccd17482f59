"""Both tables summed by every dimension at once, from which any segment's sums can be had."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np

from dbmine.algorithms.deviations.comparison.pooled import prepared
from dbmine.algorithms.deviations.comparison.segments import Sums
from dbmine.call import Call
from dbmine.columns.counting.codes import Categories, Ints, categories, code_name, encode
from dbmine.columns.types import Column
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, balanced, cast, name, sql
from dbmine.errors import plural

Segment: TypeAlias = dict[int, int]
"""The code that each of some dimensions must have."""

MAX_COMBINATIONS = 1_000
MAX_SEGMENTS = 4_000_000
_STATISTICS = ("n", "effect", "squares", "extent")
_COUNTED_AT_ONCE = 32  # planning a union takes time in the square of its length
_PROBED_CELLS = 20_000


@dataclass(frozen=True)
class Cube:
    """Every segment has a number: its combination's offset, plus its codes in mixed radix."""

    engine: Engine
    table: Sql
    cells: int
    mappers: list[Categories]
    combinations: list[tuple[int, ...]]

    @property
    def offsets(self) -> Ints:
        return np.cumsum([0, *(math.prod(self._radix(each)) for each in self.combinations)])

    def segment(self, number: int) -> Segment:
        at = int(np.searchsorted(self.offsets, number, "right")) - 1
        combination = self.combinations[at]
        codes = np.unravel_index(number - self.offsets[at], self._radix(combination))
        return dict(zip(combination, map(int, codes), strict=True))

    def holds(self, segment: Segment) -> Sql:
        tests = [sql("{c} = {code}", c=code_name(at), code=code) for at, code in segment.items()]
        return balanced("AND", [sql("TRUE"), *tests])

    def count(self, rows: Sql, numbers: Ints | None = None) -> tuple[Ints, Sums]:
        """The segments that some of the cube's rows fall in, or those in `numbers`, with their sums."""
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
        starts = range(0, len(each), _COUNTED_AT_ONCE)
        parts = [self.engine.arrays(balanced("UNION ALL", each[at : at + _COUNTED_AT_ONCE])) for at in starts]
        found = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
        numbers = np.unique(found["segment"]) if numbers is None else numbers
        return numbers, _sums(found, np.searchsorted(numbers, found["segment"]), len(numbers))

    def finest(self) -> Sums:
        """The sums of the cube's first cells."""
        codes = [code_name(at) for at in range(len(self.mappers))]
        query = self.engine.step("deviations/cube_cells", codes=codes, cube=self.table, limit=_PROBED_CELLS)
        found = self.engine.arrays(query)
        return Sums(*(np.array([found[f"{f}0"], found[f"{f}1"]], np.float64) for f in _STATISTICS))

    def _radix(self, combination: Sequence[int]) -> list[int]:
        return [self.mappers[at].size for at in combination]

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
    pool = prepared(engine, summed, columns)
    coded = [categories(pool, feature) for feature in pool.features]
    carry = [name(statistic) for statistic in ("period", *_STATISTICS)]
    table = engine.materialise(encode(engine, summed, dict(enumerate(coded)), carry))
    engine.drop(summed)
    return Cube(engine, table, pool.count, coded, _combinations(call, coded, pool.count, max_size))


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


def _sums(found: dict[str, np.ndarray], places: Ints, count: int) -> Sums:
    statistics = np.zeros((len(_STATISTICS), 2, count))
    for statistic, column in zip(statistics, _STATISTICS, strict=True):
        statistic[np.asarray(found["period"]), places] = found[column]
    return Sums(*statistics)
