"""The rows to learn from, profiled once. Folds and candidate models share it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from dbmine.columns.features import Feature
from dbmine.columns.roles import Role, aggregate
from dbmine.columns.snapshot import Snapshot
from dbmine.columns.targets import Target, constant
from dbmine.columns.texts import Tally
from dbmine.columns.types import Column, Value, family, plain
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, join, literal, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error

MAX_CATEGORIES = 1_000_000

T = TypeVar("T")


@dataclass(frozen=True)
class Dataset:
    """`rows` can follow FROM, and has these `columns`:

    each feature's `value`; `y`, a class's position or a DOUBLE, if there is a target; `w`, the row's weight;
    and those that are `carried`: `entity` for the keys, `moment` for the time, and any of a trainer's own.
    """

    engine: Engine
    rows: Sql
    count: int
    skipped: int
    features: list[Feature]
    target: Target | None
    weighted: bool
    """False if every `w` is 1."""
    roles: list[Role]
    seed: int
    carried: tuple[str, ...] = ()
    tallies: Mapping[Sql, Tally] = field(default_factory=dict)
    """By the rows that were counted, so that a copy with other rows counts afresh."""
    snapshots: Mapping[Sql, Snapshot] = field(default_factory=dict, compare=False, repr=False)
    """Likewise by their rows."""
    keys: tuple[str, ...] = ()
    key_guessed: bool = False
    time: str | None = None
    groups: tuple[Column, ...] = ()
    """The columns of `group_by`, which are carried last, as `group_0` and so on."""
    group: bool = False
    """Whether it is one group or fold of many, whose model need not record what it saw."""
    stream: int = 1
    """Which of the seed's independent sets of draws it has. `split` has 0.

    Rows that were chosen by their draws need new ones, or a sample or holdout of them could be empty.
    """
    _cache: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def classifies(self) -> bool:
        return self.target is not None and self.target.classifies

    @property
    def columns(self) -> list[Sql]:
        others = [*(["y"] if self.target else []), "w", *self.carried]
        return [*(feature.value for feature in self.features), *map(name, others)]

    @property
    def identity(self) -> object:
        """Equal for datasets of the same rows and columns."""
        return self.rows, self.features

    @property
    def frequencies(self) -> bool:
        """Whether there are weights and all are whole numbers, so that each stands for that many rows."""
        return self.weighted and not self._weights[1]

    @property
    def size(self) -> int:
        """The number of rows, or that which `frequencies` stand for."""
        return int(self._weights[0]) if self.frequencies else self.count

    @property
    def _weights(self) -> list[float]:
        figures = [sql("sum(w)"), sql("count(CASE WHEN w <> floor(w) THEN 1 END)")]
        return self.cached(("weights", self.rows), lambda: aggregate(self.engine, self.rows, figures))

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work out something once for this dataset and all that is made from it, such as its folds."""
        if key not in self._cache:
            self._cache[key] = make()
        found: T = self._cache[key]
        return found

    def held(self, features: Sequence[Feature]) -> Snapshot | None:
        """The copy of these features that is in memory, if the table is small enough to have one."""
        snapshot = self.snapshots.get(self.rows)
        return snapshot if snapshot and snapshot.holds(features) else None

    def categories(self, feature: Feature) -> dict[Value, float]:
        """A categorical feature's values in order (byte order, for text), each with its weight."""
        value, rows, tally = feature.value, self.rows, self.tallies.get(self.rows)
        if tally and feature.name in tally.columns:
            if tally.listed is not None:
                return {value: weight for value, _, weight in tally.totals(feature.name)}
            value, rows = name("value"), tally.rows_of(feature.name)
        query = self.engine.step(
            "columns/values", value=value, weight=name("w"), rows=rows, limit=MAX_CATEGORIES + 1
        )
        found = self.engine.fetch(query)
        if len(found) > MAX_CATEGORIES:
            raise Error(
                f'"{feature.name}" has more than {MAX_CATEGORIES:,} categories, the limit. Exclude it.'
            )
        return {plain(value): float(weight) for value, _, weight in sorted(found)}

    def subset(self, condition: Sql, rows: Sql | None = None) -> Dataset:
        """The rows that meet a condition, which may read further columns of `rows`, such as a fold.

        Roles and ranges stay those of the whole, and draws are new. A class that has no row here is dropped.
        """
        query = "(SELECT {columns} FROM {rows} AS whole WHERE {condition})"
        rows = sql(query, columns=self.columns, rows=rows or self.rows, condition=condition)
        gappy = [feature for feature in self.features if feature.present < self.count]
        figures = [sql("count(*)"), *(sql("count({x})", x=feature.value) for feature in gappy)]
        count, *counts = aggregate(self.engine, rows, figures)
        present = {feature.name: found for feature, found in zip(gappy, counts, strict=True)}
        features = [replace(feature, present=present.get(feature.name, count)) for feature in self.features]
        part = replace(self, rows=rows, count=count, skipped=0, features=features, stream=self.stream + 1)
        if not (count and self.classifies):
            return part
        totals = self.engine.fetch(sql("SELECT y, sum(w) FROM {rows} AS source GROUP BY y", rows=rows))
        return part.with_classes(dict(sorted(totals)))

    def without(self, columns: Collection[str], reason: str = "") -> Dataset:
        """With some features set aside."""
        roles = [replace(r, role="excluded", reason=reason) if r.name in columns else r for r in self.roles]
        return replace(self, features=[f for f in self.features if f.name not in columns], roles=roles)

    def ungrouped(self) -> Dataset:
        return replace(self, carried=self.carried[: len(self.carried) - len(self.groups)], groups=())

    def as_source(self, label: str, prefix: str | None = None) -> Prepared:
        """The rows under their own names again, to score or to train on. With a `prefix`, `y` and `w` too."""
        cells = {feature.name: feature.value for feature in self.features}
        schema = {feature.name: feature.column.type for feature in self.features}
        for role in self.roles:
            if role.role in self.carried:
                cells[role.name], schema[role.name] = name(role.role), role.type
        for at, group in enumerate(self.groups):
            cells[group.name], schema[group.name] = name(f"group_{at}"), group.type
        if target := self.target:
            labels = [constant(target.column, found) for found in target.classes]
            cells[target.name] = _picked(name("y"), dict(enumerate(labels))) if labels else name("y")
            schema[target.name] = target.type if labels else "DOUBLE"
        for column, type in schema.items():  # text was cleaned to VARCHAR, and floats to DOUBLE
            schema[column] = {"text": "VARCHAR", "float": "DOUBLE"}.get(family(type), type)
        if target:
            cells[target.name] = cast(cells[target.name], schema[target.name])
        for column in ("y", "w") if prefix else ():
            cells[f"{prefix}{column}"], schema[f"{prefix}{column}"] = cast(name(column), "DOUBLE"), "DOUBLE"
        columns = [alias(value, column) for column, value in cells.items()]
        rows = sql("(SELECT {columns} FROM {rows} AS prepared)", columns=columns, rows=self.rows)
        return Prepared(label, rows, schema, dataset=self)

    def with_classes(self, totals: Mapping[int, float]) -> Dataset:
        """With only the classes that the rows have, from the weight of each by its position, in order."""
        assert self.target
        if len(totals) == len(self.target.classes):
            return self
        renumbered = _picked(name("y"), {old: literal(new) for new, old in enumerate(totals)})
        columns = [alias(renumbered, "y") if column == name("y") else column for column in self.columns]
        rows = sql("(SELECT {columns} FROM {rows} AS whole)", columns=columns, rows=self.rows)
        weights = self.target.decision.class_weights
        target = Target(self.target.name, self.target.type, tuple(self.target.classes[at] for at in totals))
        target = target.with_positive([*totals.values()])
        decision = replace(
            self.target.decision, class_weights=weights and tuple(weights[at] for at in totals)
        )
        return replace(self, rows=rows, target=replace(target, decision=decision))


@dataclass(frozen=True, kw_only=True)
class Prepared(Table):
    """A source that is a dataset already, so that a trainer fits it as it is."""

    dataset: Dataset


def _picked(position: Sql, values: Mapping[int, Sql]) -> Sql:
    whens = [sql("WHEN {at} THEN {x}", at=at, x=value) for at, value in values.items()]
    return sql("CASE {position} {whens} END", position=position, whens=join(" ", whens))
