"""Count the target in fixed cells of each feature's values, for the check for leaks."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dbmine.arrays import run_starts
from dbmine.columns.features import Feature
from dbmine.columns.snapshot import Snapshot
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Hole, Sql, cast, name, sql

Counted: TypeAlias = dict[str, NDArray[Any]]
"""Columns of shape (n_lines,), in the order of `feature` (a position), `cell` (0 for NULL) and class.

For classes they are `y` and `n`. For a number: `n`, and its deviations' `total` and `squares`.
"""

_FEATURES_PER_QUERY, _VALUES_PER_QUERY = 500, 2_000_000
_CELLS, _CLASSES = 2**11, 2**10
"""More than a number's cells, and than a target's classes."""


def counted_in_engine(
    engine: Engine, rows: Sql, count: int, features: Sequence[Feature], mean: float | None
) -> Iterator[tuple[Sequence[Feature], Counted]]:
    """Some features at a time. The target is a number with this `mean`, or else classes."""
    holes: dict[str, Hole] = {"keys": [name("cell"), name("y")], "aggregates": sql("count(*) AS n")}
    if mean is not None:
        aggregates = "count(*) AS n, sum(y - {mean}) AS total, sum((y - {mean}) * (y - {mean})) AS squares"
        holes = {"keys": name("cell"), "aggregates": sql(aggregates, mean=mean)}
    # Each query binds every column of the rows again, so a short and wide table takes a single one.
    step = max(_FEATURES_PER_QUERY, _VALUES_PER_QUERY // count)
    for start in range(0, len(features), step):
        some = features[start : start + step]
        # A category's position is odd, which tells the query not to bin its value.
        positions = [2 * at + feature.categorical for at, feature in enumerate(some)]
        values = [_category_key(engine, f) if f.categorical else _unit_number(f) for f in some]
        stacked = engine.step("leaks/stack", positions=positions, values=values, rows=rows)
        found = engine.arrays(engine.step("leaks/count_cells", stacked=stacked, **holes))
        if not len(found["feature"]):
            return
        found["feature"] = found["feature"].astype(np.int64) // 2
        order = np.argsort(((found["feature"] << 32) + found["cell"]) * _CLASSES + found.get("y", 0))
        yield some, {key: np.asarray(column[order]) for key, column in found.items()}


def counted_in_memory(
    snapshot: Snapshot, count: int, features: Sequence[Feature], mean: float | None
) -> Iterator[tuple[Sequence[Feature], Counted]]:
    """The same as `leaks/count_cells` gives, for ordered features in the first `count` rows."""
    y = snapshot.y[:count]
    for part, numbers in snapshot.blocks(features, count):
        low, high, zero, unit = np.array([*map(_units, features[part])]).T[..., None]
        x = (numbers.clip(low, high) - zero) * unit
        cells = np.nan_to_num(256 * x + np.copysign(24 * np.log(1 + 1e9 * np.abs(x)), x) + 1000, copy=False)
        type = np.int32 if len(x) * _CELLS * _CLASSES < 2**31 else np.int64  # the narrower sorts faster
        keys = cells.astype(type) + np.arange(len(x), dtype=type)[:, None] * _CELLS
        if mean is None:
            keys = np.sort((keys * _CLASSES + y.astype(type)).ravel())
            starts = np.flatnonzero(run_starts(keys))
            used, found = keys[starts] // _CLASSES, {"n": np.diff(starts, append=len(keys))}
            found["y"] = keys[starts] & (_CLASSES - 1)
        else:
            away = np.tile(y - mean, len(x))
            n, total, squares = (np.bincount(keys.ravel(), each) for each in (None, away, away * away))
            used = np.flatnonzero(n)
            found = {"n": n[used], "total": total[used], "squares": squares[used]}
        yield features[part], {"feature": used // _CELLS, "cell": used & (_CELLS - 1), **found}


def _units(feature: Feature) -> tuple[float, float, float, float]:
    """Its range, cut short if it is enormous, the point of that which is nearest to 0, and 1 / its width."""
    low, high = feature.range
    if max(-low, high) > 1e150:
        low, high = (min(max(end, -1e15), 1e15) for end in (low, high))
    return low, high, min(max(0.0, low), high), 1 / max(high - low, 1e-290)


def _unit_number(feature: Feature) -> Sql:
    x, (low, high, zero, unit) = feature.number, _units(feature)
    if (low, high) != feature.range:
        clipped = "CASE WHEN {x} < {low} THEN {low} WHEN {x} > {high} THEN {high} ELSE {x} END"
        x = sql(clipped, x=x, low=low, high=high)
    return sql("({x} - {zero}) * {unit}", x=x, zero=zero, unit=unit)


def _category_key(engine: Engine, feature: Feature) -> Sql:
    key = engine.step("columns/text_key", value=cast(feature.value, "VARCHAR"))
    return engine.step("leaks/category_key", value=feature.value, key=key)
