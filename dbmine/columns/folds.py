"""The one way that rows are dealt for validation: by `key`, forward in `time`, and with copies together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from dbmine.columns.copies import has_true_copies
from dbmine.columns.dataset import Dataset
from dbmine.columns.sampling import (
    SMALL,
    copies_are_rare,
    drawn,
    drawn_by_content,
    drawn_by_entity,
    quickly_drawn,
    tie_breakers,
)
from dbmine.columns.targets import constant
from dbmine.columns.types import NUMBERS, Column, plain
from dbmine.engines.fragments import Hole, Sql, cast, join, literal, name, sql, subquery
from dbmine.errors import Error

MAX_FOLDS = 1_000
FOLD_LABEL = "fold_label"
"""The name under which `prepare` must carry a column that `given_folds` is to read."""

_KEY_FOLDS_IN_TIME = 5
_PERIOD = re.compile(r"(?i)^(?!.*of)(.*[\W_])?(year|quarter|month|week|day|date|period)$")


@dataclass(frozen=True)
class FoldPair:
    """The folds to train on and those to test on. Forward in time, some folds are in neither."""

    train: tuple[int, ...]
    test: tuple[int, ...]


@dataclass(frozen=True)
class Folds:
    rows: Sql
    """The dataset's rows with an INTEGER `fold` from 0, to follow FROM."""
    pairs: tuple[FoldPair, ...]
    description: str
    forward: bool = False
    grouped: bool = False
    """Whether keys, or the copies of a row, were kept together."""


def among(folds: Sequence[int]) -> Sql:
    """SQL for whether a row is in one of these folds."""
    return sql("fold IN ({folds})", folds=folds)


def k_folds(training: Dataset, count: int) -> Folds:
    """Up to `count` pairs: fewer if there are not as many rows, keys or moments. It takes two rows."""
    block = sql("CASE WHEN n_moments <= {n} THEN earlier ELSE floor(position * {n}) END", n=count + 1)
    if len(starts := _block_starts(training, block)) > 1:
        dealt = _dealt(training, min(len(starts) - 1, _KEY_FOLDS_IN_TIME), keys_only=True)
        folds = _forward(dealt, _block_of(starts), len(starts))
        return replace(folds, description=f"{len(folds.pairs)} folds forward in {training.time}{dealt.how}")
    dealt = _dealt(training, count)
    description = f"{dealt.count}-fold cross-validation{dealt.how}"
    return Folds(
        dealt.with_fold(name("fold")), each_in_turn(dealt.count), description, grouped=bool(dealt.how)
    )


def rough_folds(training: Dataset, count: int) -> Folds:
    """Like `k_folds`, but rows that stand alone are dealt by chance, in one scan and without strata."""
    if training.keys or training.time or not (rows := quickly_drawn(training)):
        return k_folds(training, count)
    rows = _Dealt(training, rows, count).with_fold(sql("draw % {count}", count=count))
    return Folds(rows, each_in_turn(count), f"{count}-fold cross-validation")


def hold_out(training: Dataset, share: float) -> Folds:
    """One pair, which tests on about this share of the rows: the latest, if there is a time."""
    hundredths = min(max(round(share * 100), 1), 99)
    if training.time and training.keys:
        # Only the held-out keys' latest rows are tested, so both shares are raised.
        hundredths = max(hundredths, min(round(1.5 * hundredths), 50))
    latest = sql("position > {cut} OR earlier = n_moments - 1", cut=1 - hundredths / 100)
    starts = _block_starts(
        training, sql("CASE WHEN earlier > 0 AND ({latest}) THEN 1 ELSE 0 END", latest=latest)
    )
    dealt = _dealt(training, 100, keys_only=len(starts) > 1)
    if dealt.count > 1:
        # Folds are dealt in turn, so take those that are evenly spaced and not the first few.
        held = sql("fold * {share} % 100 < {share} AND fold < {last}", share=hundredths, last=dealt.count - 1)
        rows = dealt.with_fold(sql("CASE WHEN {held} THEN 0 ELSE 1 END", held=held))
        dealt = replace(dealt, rows=rows, count=2)
    if len(starts) > 1:
        description = f"the latest {hundredths}% by {training.time}{dealt.how}"
        return replace(_forward(dealt, _block_of(starts), 2), description=description)
    return Folds(
        dealt.rows, (FoldPair((1,), (0,)),), f"a held-out {hundredths}%{dealt.how}", grouped=bool(dealt.how)
    )


def given_folds(training: Dataset, column: Column) -> Folds:
    """A fold for each value of a column. Periods, or any folds beside a `time`, are taken forward."""
    label = name(FOLD_LABEL)
    span = [sql("min(moment)"), sql("max(moment)")] if training.time else [label, label]
    query = "SELECT {label}, {span} FROM {rows} AS source GROUP BY {label} LIMIT {limit}"
    found = training.engine.fetch(sql(query, label=label, span=span, rows=training.rows, limit=MAX_FOLDS + 1))
    if not 2 <= len(found) <= MAX_FOLDS or any(None in row for row in found):
        raise Error(
            f'the folds "{column.name}" must have from 2 to {MAX_FOLDS:,} different values, and no NULL.'
        )
    found.sort(key=lambda row: row[1])
    if training.time and any(before[2] >= after[1] for before, after in pairwise(found)):
        raise Error(f'the folds "{column.name}" overlap in {training.time}. Give folds a number, or periods.')
    whens = [
        sql("WHEN {x} THEN {at}", x=constant(column, plain(row[0])), at=at) for at, row in enumerate(found)
    ]
    fold = sql("CASE {label} {whens} END", label=label, whens=join(" ", whens))
    if training.time or _is_period(column):
        dealt = _dealt(training, min(len(found) - 1, _KEY_FOLDS_IN_TIME), keys_only=True)
        description = f"{len(found) - 1} folds forward in {column.name}{dealt.how}"
        return replace(_forward(dealt, fold, len(found)), description=description)
    _refuse_parted_keys(training, column)
    rows = _Dealt(training, training.rows, len(found)).with_fold(fold)
    return Folds(rows, each_in_turn(len(found)), f"cross-validation over {column.name}")


@dataclass(frozen=True)
class _Dealt:
    """Rows that were dealt at random into `count` folds. With one, they have no `fold` column."""

    training: Dataset
    rows: Sql
    count: int
    how: str = ""

    def with_fold(self, fold: Hole) -> Sql:
        query = "(SELECT {columns}, {fold} AS fold FROM {rows} AS dealt)"
        return sql(query, columns=self.training.columns, fold=cast(fold, "INTEGER"), rows=self.rows)


def _dealt(training: Dataset, count: int, keys_only: bool = False) -> _Dealt:
    """Small tables, and groups of rows, are stratified by class."""
    engine, columns, count = training.engine, training.columns, min(max(count, 2), training.count)
    if training.keys and (dealt := _dealt_in_groups(training, drawn_by_entity(training), count)):
        return replace(dealt, how=f", by {', '.join(training.keys)}")
    if keys_only:
        return _Dealt(training, training.rows, 1)
    copied = training.cached("true copies", lambda: has_true_copies(training))
    if copied and (dealt := _dealt_in_groups(training, drawn_by_content(training), count)):
        return replace(dealt, how=", with the copies of a row together")
    if training.count > SMALL:
        rows = _Dealt(training, drawn(training), count).with_fold(sql("draw % {count}", count=count))
        return _Dealt(training, rows, count)
    if copies_are_rare(training) and (dealt := _dealt_in_groups(training, drawn(training), count)):
        return dealt  # only the draws are sorted, and not whole rows
    order = [*[name("y")] * training.classifies, name("draw"), *tie_breakers(training)]
    rows = drawn(in_turn(training), widths=())
    query = engine.step("columns/deal_folds", columns=columns, order=order, folds=count, drawn=rows)
    return _Dealt(training, subquery(query), count)


def in_turn(training: Dataset) -> Dataset:
    """Rows that are dealt in turn fill every fold however they were chosen, so the seed alone orders them."""
    return replace(training, stream=0)


def _dealt_in_groups(training: Dataset, rows: Sql, count: int) -> _Dealt | None:
    """Rows that share a `draw` share a fold. None if they are all one group."""
    engine, stratum = training.engine, sql("min(y) + max(y)," if training.classifies else "")
    groups = engine.materialise(engine.step("columns/deal_groups", drawn=rows, stratum=stratum, folds=count))
    (last,) = engine.one(sql("SELECT max(fold) FROM {groups} AS dealt", groups=groups))
    query = "(SELECT {columns}, fold FROM {rows} AS drawn JOIN {groups} AS dealt ON drawn.draw = dealt.draw)"
    return (
        _Dealt(training, sql(query, columns=training.columns, rows=rows, groups=groups), last + 1)
        if last
        else None
    )


def each_in_turn(count: int) -> tuple[FoldPair, ...]:
    return tuple(FoldPair((*range(at), *range(at + 1, count)), (at,)) for at in range(count))


def _forward(dealt: _Dealt, block: Sql, blocks: int) -> Folds:
    """Test each block of time on those before it. With keys, test some keys on the others' earlier rows."""
    keys = dealt.count
    pairs = []
    for later in range(1, blocks):
        held = (later - 1) % keys
        others = [key for key in range(keys) if key != held or keys == 1]
        train = tuple(earlier * keys + key for earlier in range(later) for key in others)
        pairs.append(FoldPair(train, (later * keys + held,)))
    fold = sql("{block} * {keys} + fold", block=block, keys=keys) if keys > 1 else block
    # A row without a time is in no pair.
    rows = dealt.with_fold(sql("coalesce({fold}, {last})", fold=fold, last=blocks * keys))
    return Folds(rows, tuple(pairs), "", forward=True, grouped=keys > 1)


def _block_starts(training: Dataset, block: Sql) -> list[Any]:
    if not training.time:
        return []
    query = training.engine.step("columns/time_blocks", rows=training.rows, block=block)
    return [start for (start,) in training.engine.fetch(query)]


def _block_of(starts: list[Any]) -> Sql:
    whens = [
        sql("WHEN moment >= {start} THEN {at}", start=literal(start), at=at)
        for at, start in enumerate(starts)
    ]
    return sql("CASE {whens} END", whens=join(" ", whens[::-1]))


def _is_period(column: Column) -> bool:
    return column.family in ("date", "timestamp") or (
        column.family in NUMBERS and bool(_PERIOD.match(column.name))
    )


def _refuse_parted_keys(training: Dataset, column: Column) -> None:
    """A key that was only guessed gives way to the user's own folds."""
    if not training.keys or training.key_guessed:
        return
    query = sql(
        "SELECT 1 FROM {rows} AS source WHERE entity IS NOT NULL GROUP BY entity "
        "HAVING count(DISTINCT {label}) > 1 LIMIT 1",
        rows=training.rows,
        label=name(FOLD_LABEL),
    )
    if training.engine.fetch(query):
        raise Error(
            f'the folds "{column.name}" part the rows of one {", ".join(training.keys)}. Give folds a number.'
        )
