"""The counting pass: rows by group (a node, a cluster, a period), column, code and class."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.counting.codes import Ints, code_name
from dbmine.columns.counting.segments import Segments
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, alias, balanced, cast, name, sql

Numbers: TypeAlias = NDArray[Any]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class BinStats:
    """What was counted in each of many cells. Without weights, counts stay whole numbers."""

    rows: Ints
    """Shape (n_cells,), as is `weight`."""
    weight: Numbers
    sums: Numbers
    """The weight of each class, (n_classes, n_cells), or weighted sums of powers of a continuous target."""

    def each(self, change: Callable[..., Numbers], *others: BinStats) -> BinStats:
        """Apply a function of arrays, whose last axis is the cells, to every figure."""
        rows = change(self.rows, *(other.rows for other in others))
        plain = all(stats.weight is stats.rows for stats in (self, *others))
        weight = rows if plain else change(self.weight, *(other.weight for other in others))
        return BinStats(rows, weight, change(self.sums, *(other.sums for other in others)))

    def take(self, cells: Ints) -> BinStats:
        return self.each(lambda figure: figure.take(cells, axis=-1))

    def added(self, into: Ints, cells: int) -> BinStats:
        """Each cell added to one of a new set of cells."""

        def add(figure: Numbers) -> Numbers:
            lines = [np.bincount(into, line, cells) for line in np.atleast_2d(figure)]
            return np.array(lines, figure.dtype).reshape(*figure.shape[:-1], cells)

        return self.each(add)

    def __add__(self, other: BinStats) -> BinStats:
        return self.each(np.add, other)

    def __sub__(self, other: BinStats) -> BinStats:
        return self.each(np.subtract, other)


@dataclass(frozen=True)
class Histogram:
    """The cells that hold any rows. A segment is one column in one group: a run of cells, by value."""

    groups: int
    segment: Ints
    """For each cell, `column * groups + group`."""
    value: Ints
    missing: Flags
    """The cell of missing values, which is the first of its segment."""
    stats: BinStats

    @classmethod
    def of(cls, column: Ints | int, group: Ints, code: Ints, observed: Observed, groups: int) -> Histogram:
        """Add up records that come in any order. A cell's value is its code."""
        width, segment = int(code.max(initial=0)) + 1, column * groups + group
        cells, stats = observed.tabulate(segment * width + code, (int(segment.max(initial=0)) + 1) * width)
        segment, code = np.divmod(cells, width)
        return cls(groups, segment, code, code == 0, stats)

    @classmethod
    def concatenate(cls, parts: Sequence[Histogram]) -> Histogram:
        def joined(*arrays: Numbers) -> Numbers:
            return np.concatenate(arrays, axis=-1)

        if len(parts) == 1:
            return parts[0]
        cells = map(joined, *((part.segment, part.value, part.missing) for part in parts))
        stats = parts[0].stats.each(joined, *(part.stats for part in parts[1:]))
        return cls(parts[0].groups, next(cells), next(cells), next(cells), stats)

    @cached_property
    def segments(self) -> Segments:
        return Segments.starting(changes(self.segment))

    @cached_property
    def column(self) -> Ints:
        """Each segment's column."""
        return self.segment[self.segments.starts] // self.groups

    @cached_property
    def group(self) -> Ints:
        """Each segment's group."""
        return self.segment[self.segments.starts] % self.groups

    def take(self, cells: Ints) -> Histogram:
        return Histogram(
            self.groups, self.segment[cells], self.value[cells], self.missing[cells], self.stats.take(cells)
        )

    def run(self, segments: slice) -> Histogram:
        """Some neighbouring segments, without a copy."""
        cells = slice(self.segments.starts[segments][0], self.segments.lasts[segments][-1] + 1)
        stats = self.stats.each(lambda array: array[..., cells])
        return Histogram(self.groups, self.segment[cells], self.value[cells], self.missing[cells], stats)

    def interleaved(self, other: Histogram) -> Histogram:
        """These segments and the others, which are different ones, in order."""
        both = Histogram.concatenate([self, other])
        return both.take(np.argsort(both.segment, kind="stable"))

    def where(self, wanted: Flags) -> Histogram:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def of_segments(self, wanted: Flags) -> Histogram:
        return self if wanted.all() else self.take(self.segments.entries(np.flatnonzero(wanted)))

    def regrouped(self, group: Ints, groups: int) -> Histogram:
        """The same cells, with each old group given the new number that `group` has for it."""
        return replace(
            self, groups=groups, segment=self.segments.spread(self.column * groups + group[self.group])
        )

    def totals(self) -> BinStats:
        """Each segment's cells added up."""
        return self.stats.each(self.segments.total)


@dataclass(frozen=True)
class Observed:
    """Records to add up: single rows, or the lines of a grouped result."""

    classes: int
    """0 for a continuous target."""
    label: Ints | None = None
    sums: Sequence[Numbers] = ()
    weight: Numbers | None = None
    rows: Ints | None = None

    def take(self, records: Ints) -> Observed:
        label, weight, rows = (
            None if a is None else a.take(records) for a in (self.label, self.weight, self.rows)
        )
        return Observed(self.classes, label, [line.take(records) for line in self.sums], weight, rows)

    def stats(self, cell: Ints, cells: int) -> BinStats:
        """Add each record to its cell. With a matrix of cells, a record goes to one in every line."""

        def add(into: Ints, size: int, amounts: Numbers | None) -> Numbers:
            if amounts is None:
                return np.bincount(into.ravel(), minlength=size)
            added = np.bincount(into.ravel(), np.broadcast_to(amounts, into.shape).ravel(), size)
            return added if amounts.dtype.kind == "f" else added.astype(np.int64)

        if self.label is None:
            rows = add(cell, cells, self.rows)
            weight = rows if self.weight is None else add(cell, cells, self.weight)
            return BinStats(
                rows,
                weight,
                np.array([add(cell, cells, line) for line in self.sums]).reshape(len(self.sums), cells),
            )
        amounts = self.rows if self.weight is None else self.weight
        sums = add(cell + self.label * cells, self.classes * cells, amounts).reshape(self.classes, cells)
        weight = sums.sum(axis=0)
        return BinStats(weight if self.weight is None else add(cell, cells, self.rows), weight, sums)

    def tabulate(self, keys: Ints, size: int) -> tuple[Ints, BinStats]:
        """The different keys, all below `size`, in order, each with the stats of its records."""
        if size * max(self.classes, 2) <= 4 * keys.size:
            dense = self.stats(keys, size)
            used = np.flatnonzero(dense.rows)
            return used, dense.take(used)
        ordered, records = sorted_records(keys, size)
        first = changes(ordered)
        cell = np.cumsum(first, dtype=np.int64)
        cell -= 1
        return ordered[first], self.take(records).stats(cell, int(first.sum()))


@dataclass(frozen=True)
class Measure:
    """What to add up in the engine, beside the rows. By default, nothing: there is one class."""

    classes: int = 1
    label: Sql | None = None
    """A class's position, if there are several."""
    powers: Sequence[Sql] = ()
    """With no classes, the amounts to sum."""
    weight: Sql | None = None

    @property
    def keys(self) -> list[Sql]:
        return [self.label] if self.label else []

    @property
    def amounts(self) -> list[Sql]:
        """What is summed: any weight, and then each power times the weight."""
        if not self.weight:
            return list(self.powers)
        return [self.weight, *(sql("{w} * {x}", w=self.weight, x=power) for power in self.powers)]

    @property
    def figures(self) -> list[Sql]:
        return [
            *([alias(self.label, "label")] if self.label else []),
            sql("count(*) AS n"),
            *(alias(sql("sum({x})", x=x), key) for x, key in zip(self.amounts, self._names, strict=True)),
        ]

    @property
    def totals(self) -> list[Sql]:
        """The `figures` again, from lines that hold them."""
        return [
            *[name("label")] * bool(self.label),
            sql("CAST(sum(n) AS BIGINT) AS n"),
            *(alias(sql("sum({x})", x=name(key)), key) for key in self._names),
        ]

    @property
    def _names(self) -> list[str]:
        return [*["weight"] * bool(self.weight), *(f"sum{at}" for at in range(len(self.powers)))]

    def read(self, found: Mapping[str, Numbers]) -> Observed:
        """The lines of a result that selected `figures` and grouped by `keys`."""
        rows = np.asarray(found["n"], np.int64)
        label = np.asarray(found["label"], np.int64) if self.label else np.zeros_like(rows)
        sums = [np.asarray(found[f"sum{at}"], np.float64) for at in range(len(self.powers))]
        weight = np.asarray(found["weight"], np.float64) if self.weight else None
        return Observed(self.classes, label if self.classes else None, sums, weight, rows)


def count(
    engine: Engine,
    rows: Sql | Callable[[Sequence[Sql]], Sql],
    sizes: Mapping[int, int],
    measure: Measure,
    group: Sql | None = None,
    groups: int = 1,
) -> Histogram:
    """`count_lines` as a histogram, where `group` is below `groups`."""
    return Histogram.of(*count_lines(engine, rows, sizes, measure, group), groups)


def count_lines(
    engine: Engine,
    rows: Sql | Callable[[Sequence[Sql]], Sql],
    sizes: Mapping[int, int],
    measure: Measure,
    group: Sql | None,
) -> tuple[Ints, Ints, Ints, Observed]:
    """Count encoded `rows` in one statement, and give each line's column, group, code and sums.

    `sizes` has the position and size of each column to count. `rows` may be a function of the codes that are
    needed, which keeps the statement short when there are hundreds.
    """
    codes, having = [code_name(at) for at in sizes], rows if callable(rows) else lambda _: rows
    if group and group in codes:  # grouping sets must tell the two apart
        group = sql("({group} + 0)", group=group)
    keys = [*([group] if group else []), *measure.keys]
    holes: dict[str, Hole] = {"group": group or cast(0, "INTEGER"), "figures": measure.figures}
    width = max(sizes.values())
    each = [
        engine.step("counts/column", rows=having([code]), at=at, code=code, keys=[*keys, code], **holes)
        for at, code in zip(sizes, codes, strict=True)
    ]
    query = engine.step(
        "counts/columns",
        each=balanced("UNION ALL", each),
        rows=having(codes),
        at=_grouped_position(list(sizes)),
        codes=codes,
        cells=[sql("{code} + {start}", code=code_name(at), start=at * width) for at in sizes],
        width=width,
        span=(max(sizes) + 1) * width,
        by=[name("cell"), *measure.keys],
        sets=[sql("({keys})", keys=[*keys, code]) for code in codes],
        **holes,
    )
    found = engine.arrays(query)
    column, part, code = (np.asarray(found[key], np.int64) for key in ("at_column", "part", "code"))
    return column, part, code, measure.read(found)


def totals(engine: Engine, rows: Sql, measure: Measure, group: Sql, groups: int) -> BinStats:
    """The stats of each group, the empty ones included."""
    query = sql(
        "SELECT {group} AS part, {figures} FROM {rows} AS coded GROUP BY {keys}",
        rows=rows,
        group=group,
        figures=measure.figures,
        keys=[group, *measure.keys],
    )
    found = engine.arrays(query)
    return measure.read(found).stats(np.asarray(found["part"], np.int64), groups)


def changes(values: Numbers) -> Flags:
    """Where each run of equal values starts."""
    first = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=first[1:])
    return first


def _grouped_position(positions: list[int]) -> Sql:
    """Codes are never NULL, so in a grouping set the one that is not NULL is the one that was grouped."""
    marks = [sql("{code} * 0 + {at}", code=code_name(at), at=at) for at in positions]
    return sql("coalesce({marks}, NULL)", marks=marks)


def sorted_records(keys: Ints, size: int, axis: int | None = None) -> tuple[Ints, Ints]:
    """Sort keys below `size`, of shape (..., n_records), along an axis or flat. Also gives their records."""
    records = keys.shape[-1]
    bits = records.bit_length()
    if size.bit_length() + bits > 63:
        order = np.argsort(keys, axis, kind="stable")
        return np.take_along_axis(keys, order, axis), order % records
    # Sorting keys that carry their record in the low bits is three times as fast as argsort.
    packed = keys << bits
    packed |= np.arange(records)
    packed = packed.ravel() if axis is None else packed
    packed.sort()
    return packed >> bits, np.bitwise_and(packed, (1 << bits) - 1, out=packed)
