"""Random draws, folds and samples that do not depend on row order, threads or engine.

A row's draw is plain integer arithmetic on its content and the seed. Copies of a row would all draw
alike, so unless a probe shows that copies are rare they are numbered first, which costs a sort.
"""

import math
import random
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.columns.dataset import Dataset
from dbmine.columns.features import Feature
from dbmine.engines.fragments import Hole, Sql, balanced, cast, sql, subquery

DRAWS = 2**31 - 1
"""Draws are spread evenly from 0 up to this prime."""

SMALL = 200_000
_PROBE = 20_000
_KEY_WIDTHS = (3, 12)
"""How many features a quick draw is made from, at the first try and at the second."""
_ORDERING_FEATURES = 100
_DAY = 86_400
_FAR = 1e18
NO_NUMBER = 1234567891
_DRAWN_AT_ONCE = 32_768


def drawn(training: Dataset, widths: Sequence[int] = _KEY_WIDTHS) -> Sql:
    """The training rows with a `draw`, to follow FROM. Materialise it if it is read more than once."""
    quick = _probed(training, widths)
    return subquery(quick) if quick else _drawn_by(training, "columns/copies_apart")


def drawn_by_content(training: Dataset) -> Sql:
    """Like `drawn`, but the copies of a row draw alike."""
    return _drawn_by(training, "columns/copies_together", most=max(10, training.count // 50))


def drawn_by_entity(training: Dataset, own_draws: Sql | None = None) -> Sql:
    """Like `drawn`, but the rows of one key draw alike. Those without a key keep their own draws."""
    chance = _chance(training)
    factor, shift = (1 + int(chance.random() * (DRAWS - 1)) for _ in range(2))
    terms = sql("coalesce(entity % 2147483647 * {factor} + {shift}, draw)", factor=factor, shift=shift)
    keyed = training.engine.step("columns/keyed", terms=terms, rows=own_draws or drawn(training))
    return subquery(training.engine.step("columns/draw", columns=training.columns, keyed=keyed))


def copies_are_rare(training: Dataset) -> bool:
    """Whether a probe shows it. A table of few cells is not probed, since numbering its copies costs less."""
    return quick_key(training, _KEY_WIDTHS) is not None


def quickly_drawn(training: Dataset) -> Sql | None:
    """Like `drawn` without a sort at any size, or None if copies are not rare."""
    return (quick := _probed(training, _KEY_WIDTHS, 0)) and subquery(quick)


def held_drawn(training: Dataset) -> NDArray[np.int64] | None:
    """The draws of `drawn` for the rows of the snapshot, if they are quick and it holds their key."""
    return None if (key := quick_key(training, _KEY_WIDTHS)) is None else held_draws(training, key)


def _probed(training: Dataset, widths: Sequence[int], fewest_cells: int = SMALL) -> Sql | None:
    return None if (key := quick_key(training, widths, fewest_cells)) is None else quick_draws(training, key)


def quick_key(training: Dataset, widths: Sequence[int], fewest_cells: int = SMALL) -> list[Feature] | None:
    """The features of the first quick draw that tells nearly all the rows apart."""
    engine, expected = training.engine, min(_PROBE, training.count)

    def passes(key: list[Feature], draws: Sql) -> bool:
        limit = draw_limit(training, expected)
        if (held := held_draws(training, key)) is None:
            caught, different = engine.one(engine.step("columns/draw_probe", drawn=draws, limit=limit))
        else:
            low = held[held < limit]
            caught, different = len(low), different_draws(low)
        # Different rows share a key by chance too, at a rate of count / DRAWS.
        return bool(
            abs(caught - expected) < 0.03 * expected and different > (0.99 - training.count / DRAWS) * caught
        )

    if training.count * max(len(training.features), 1) <= fewest_cells:
        return None
    for width in widths:
        draws = quick_draws(training, key := _varied(training, width))
        if training.cached(("probe", draws), partial(passes, key, draws)):
            return key
    return None


def tie_breakers(training: Dataset) -> list[Sql]:
    """Columns that order rows with one key. Those that share it by chance differ in an early feature."""
    columns, features = training.columns, len(training.features)
    return columns[: min(features, _ORDERING_FEATURES)] + columns[features:]


def _drawn_by(training: Dataset, copies: str, **holes: int) -> Sql:
    engine, columns = training.engine, training.columns
    keyed = _keyed(training, training.features)
    order, alike = tie_breakers(training), sql("row_key")
    keyed = engine.step(copies, columns=columns, alike=alike, order=order, keyed=keyed, **holes)
    return subquery(engine.step("columns/draw", columns=columns, keyed=keyed))


def sample(training: Dataset, size: int) -> Sql:
    """About `size` rows with their `draw`, or all if there are no more, to follow FROM."""
    limit = draw_limit(training, size)
    return sql("(SELECT * FROM {drawn} AS drawn WHERE draw < {limit})", drawn=drawn(training), limit=limit)


def rough_sample(training: Dataset, size: int, key: list[Feature] | None = None) -> Sql:
    """Like `sample` in one scan and never a sort, but the copies of a row are all taken or all left.

    So are any rows that agree on the `key`, which by default is the `rough_key`.
    """
    if training.count <= size:
        return training.rows
    draws = quick_draws(training, key or rough_key(training))
    query = "(SELECT * FROM ({draws}) AS drawn WHERE draw < {limit})"
    return sql(query, draws=draws, limit=draw_limit(training, size))


def draw_limit(training: Dataset, size: int) -> int:
    """About `size` rows have a lower draw."""
    return min(DRAWS, DRAWS * size // training.count)


def different_draws(draws: NDArray[np.integer]) -> int:
    return int(np.count_nonzero(np.diff(np.sort(draws.astype(np.int32)), prepend=-1)))


def rough_key(training: Dataset) -> list[Feature]:
    """The features from which `rough_sample` draws."""
    # Whole numbers repeat, and in real tables far more often than their ranges suggest.
    fractional = sum(variety(feature) == math.inf for feature in _ordered(training))
    return _varied(training, _KEY_WIDTHS[fractional < 2])


def _ordered(training: Dataset) -> list[Feature]:
    return [feature for feature in training.features if not feature.categorical and feature.present]


def _varied(training: Dataset, width: int) -> list[Feature]:
    """The few features that seem to vary most, or if those vary too little, all."""
    varied = sorted(_ordered(training), key=variety, reverse=True)[:width]
    enough = math.prod(variety(feature) + 1 for feature in varied) > 100 * training.count
    return varied if enough else training.features


def quick_draws(training: Dataset, key: list[Feature]) -> Sql:
    """A query of the rows with a `draw` that only these features decide."""
    return training.engine.step("columns/draw", columns=training.columns, keyed=_keyed(training, key))


def held_draws(training: Dataset, key: Sequence[Feature]) -> NDArray[np.int64] | None:
    """What `columns/draw` gives each row of the snapshot from these features, if it holds them."""
    if training.held(key) is None:
        return None
    make = partial(held_keys, training, key, {}, scrambled)
    return training.cached(("draws", training.rows, training.stream, *key), make)


def held_keys(
    training: Dataset,
    key: Sequence[Feature],
    fetched: Mapping[Feature, NDArray[Any]],
    then: Callable[[NDArray[np.int64]], NDArray[np.int64]] = np.asarray,
) -> NDArray[np.int64]:
    """As `columns/keyed` does. `fetched` has the `whole_number` of any feature that the snapshot lacks."""
    snapshot, (*factors, shift) = training.snapshots[training.rows], _factors(training, len(key))

    def wholes(feature: Feature, rows: slice) -> NDArray[np.int64]:
        if feature in fetched:
            return _residue(np.array(np.ma.filled(fetched[feature][rows], NO_NUMBER), np.int64))
        (x,), family = snapshot.numbers([feature], rows), feature.column.family
        scale = 1.0 if family == "boolean" else _scale(feature)
        if feature.present == training.count and (family != "float" or _reach(feature) < _FAR):
            return _residue(np.floor(x * scale).astype(np.int64))
        known = np.abs(x) <= _FAR
        return _residue(np.where(known, np.floor(np.where(known, x, 0) * scale), NO_NUMBER).astype(np.int64))

    def keys_in(rows: slice) -> NDArray[np.int64]:
        keys = np.full(len(snapshot.w[rows]), shift)
        for at, (feature, factor) in enumerate(zip(key, factors, strict=True)):
            keys += wholes(feature, rows) * factor
            if at % 2:  # a residue and two products fit in 63 bits
                _residue(keys)
        return then(_residue(keys))

    parts = [slice(start, start + _DRAWN_AT_ONCE) for start in range(0, training.count, _DRAWN_AT_ONCE)]
    return np.concatenate([*training.engine.resources.map(keys_in, parts)])


def scrambled(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    """As `columns/draw` does."""
    squared = _residue(keys * keys)
    return _residue(_residue(squared * squared) * keys)


def _residue(wholes: NDArray[np.int64]) -> NDArray[np.int64]:
    """In place. numpy divides by a constant several times as fast as it takes a remainder."""
    multiples = wholes // DRAWS
    multiples *= DRAWS
    wholes -= multiples
    return wholes


def variety(feature: Feature) -> float:
    """A bound on a feature's different values, from its range."""
    low, high = (end / (_DAY if feature.column.family == "timestamp" else 1) for end in feature.range)
    return math.inf if low % 1 or high % 1 else high - low


def _keyed(training: Dataset, features: list[Feature]) -> Sql:
    return keyed_by(training, [whole_number(training, feature) for feature in features])


def keyed_by(training: Dataset, numbers: list[Sql]) -> Sql:
    """The rows with a `row_key` made from some BIGINTs and the seed."""
    *factors, shift = _factors(training, len(numbers))
    term = "coalesce({x} % 2147483647, {none}) * {factor} % 2147483647"
    terms = [sql(term, x=x, none=NO_NUMBER, factor=a) for x, a in zip(numbers, factors, strict=True)]
    total = balanced("+", [cast(shift, "BIGINT"), *terms])
    return training.engine.step("columns/keyed", terms=total, rows=training.rows)


def _chance(training: Dataset) -> random.Random:
    """Python promises the same sequence from its random() in every release."""
    return random.Random(training.seed + (training.stream << 64))


def _factors(training: Dataset, count: int) -> list[int]:
    """One for each number of a key, and then its shift."""
    chance = _chance(training)
    return [*(1 + int(chance.random() * (DRAWS - 1)) for _ in range(count)), int(chance.random() * DRAWS)]


def whole_number(training: Dataset, feature: Feature) -> Sql:
    """A BIGINT that tells most of a feature's values apart."""
    if feature.column.family == "text":
        return training.engine.step("columns/text_key", value=feature.value)
    if feature.column.family == "boolean":
        return cast(cast(feature.value, "INTEGER"), "BIGINT")
    if feature.whole and max(map(abs, feature.range)) > 2**53:
        return feature.exact
    key = scaled_key(feature, _scale(feature))
    return sql(
        "CASE WHEN abs({x}) <= {reach} THEN {key} END", x=feature.number, reach=_reach(feature), key=key
    )


def _reach(feature: Feature) -> float:
    return min(max(map(abs, feature.range)), _FAR)


def scaled_key(feature: Feature, scale: Hole) -> Sql:
    return sql("CAST(floor({x} * {scale}) AS BIGINT)", x=feature.number, scale=scale)


def key_scale(feature: Feature) -> float | None:
    """With it, `scaled_key` is an ordered feature's `whole_number`. None if its values are too large."""
    return _scale(feature) if max(map(abs, feature.range)) <= 2**53 else None


def _scale(feature: Feature) -> float:
    """A value has one key whatever its type: pandas turns dates into timestamps, and integers into floats."""
    unit = _DAY if feature.column.family == "date" else 1
    reach = min(max(*(abs(end) * unit for end in feature.range), 1e-100), _FAR)
    return unit * 2.0 ** (52 - math.frexp(reach)[1])
