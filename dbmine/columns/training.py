"""Prepare a source for mining: check the options, choose the features and leave out unusable rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from dbmine.call import Call
from dbmine.columns.features import Feature
from dbmine.columns.roles import CODES, Role, judge, profile, refuse_nanoseconds
from dbmine.columns.targets import Target
from dbmine.columns.texts import Tally
from dbmine.columns.types import Column, Value, family, plain
from dbmine.columns.usable import Usable
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, name
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted

MAX_FEATURES = 10_000
MAX_CATEGORIES = 1_000_000


@dataclass(frozen=True)
class Training:
    """The rows to learn from.

    `rows` can follow FROM. It holds each feature's `value`; `y`, a class's position or a DOUBLE, if there
    is a target; `w`, the row's weight; and any columns that the trainer asked to carry.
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

    def categories(self, feature: Feature) -> dict[Value, float]:
        """A categorical feature's values in order (byte order, for text), each with its weight."""
        value, rows, tally = feature.value, self.rows, self.tallies.get(self.rows)
        if tally and feature.name in tally.columns:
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


def prepare(
    call: Call,
    source: Table,
    options: Mapping[str, Any],
    carry: Mapping[str, str] | None = None,
    by_class: bool = False,
) -> Training:
    """Read the common options, of which any may be absent: `target`, `features`, `exclude` and so on.

    `carry` maps a name in the prepared rows to a source column that is no feature, such as the folds.
    `by_class` has the first scan of the text columns count each class apart, for `value_counts`.
    """
    from dbmine.columns.leaks import note_leaks  # it counts with modules that import this one

    special = {key: source.find(options[key]) for key in ("target", "weight") if options.get(key) is not None}
    carried = {key: source.find(column) for key, column in (carry or {}).items()}
    declared = source.find_all(options.get("categorical"))
    columns, roles = _candidates(source, options, {**carried, **special}, declared)
    needed = [*(column.name for column in columns), *special.values(), *carried.values()]
    pinned = call.engine.pin(source, needed)
    labels = [column.name for column in columns if column.categorical]
    refuse_nanoseconds(call.engine, pinned, [*labels, *([special["target"]] if "target" in special else [])])
    usable = Usable(call, pinned, special.get("target"), special.get("weight"))

    target = None
    if "target" in special:
        task = options.get("task") or "auto"
        task = "classify" if task == "auto" and special["target"] in declared else task
        target, totals, reason = usable.read_target(task)
        target = target.with_positive(totals, options.get("positive"))
        target = target.with_class_weights(totals, options.get("class_weight"))
        roles.append(Role(target.name, target.type, "target", reason))
    cells = [*usable.outcome(target), *(alias(usable.clean(c), key) for key, c in carried.items())]

    rows = usable.select([*cells, *(alias(usable.clean(c.name), f"x{at}") for at, c in enumerate(columns))])
    seen = profile(call.engine, rows, {column: name(f"x{at}") for at, column in enumerate(columns)})
    texts = [feature.name for feature in seen if feature.column.family == "text"]
    tally = usable.tally(texts, cells, by_class and bool(target and target.classifies)) if texts else None
    named = options.get("features") is not None
    judged = judge(call.engine, rows, usable.count, seen, tally.profiles() if tally else {}, named, declared)
    features = [f for f, role in zip(seen, judged, strict=True) if role.role in ("numeric", "categorical")]
    by_name = {role.name: role for role in [*roles, *judged]}
    _note_roles(call, judged + roles)
    rows = usable.select([*cells, *(usable.feature(feature) for feature in features)])
    training = Training(
        engine=call.engine,
        rows=rows,
        count=usable.count,
        skipped=usable.skipped,
        features=features,
        target=target,
        weighted="weight" in special,
        roles=[by_name[column] for column in source.schema],
        seed=options.get("seed") or 0,
        carried=tuple(carried),
        tallies={rows: tally} if tally else {},
    )
    note_leaks(call, training, totals if target and "weight" not in special else ())
    return training


def _candidates(
    source: Table, options: Mapping[str, Any], special: Mapping[str, str], declared: list[str]
) -> tuple[list[Column], list[Role]]:
    """The columns that may be features, and the roles of the others."""
    named = None if options.get("features") is None else source.find_all(options["features"])
    excluded = source.find_all(options.get("exclude"))
    uses = {column: use for use, column in special.items()}
    if len(uses) < len(special):
        raise Error(f"{' and '.join(special)} must be different columns.")
    if named == []:
        raise Error("features is empty. Name at least one column, or leave the option out.")
    for column in named or ():
        if column in uses:
            raise Error(f'"{column}" is the {uses[column]}, so it cannot be among the features too.')
        if family(source.schema[column]) == "other":
            raise Error(
                f'"{column}" is {source.schema[column]}, which cannot be a feature. Convert it in a query.'
            )
    roles = []
    for column, type in source.schema.items():
        if column in uses:
            roles += (
                [] if uses[column] == "target" else [Role(column, type, uses[column], "named by an option")]
            )
        elif column in excluded or (named is not None and column not in named):
            roles.append(
                Role(
                    column, type, "excluded", "named in exclude" if column in excluded else "not in features"
                )
            )
        elif family(type) == "other":
            roles.append(Role(column, type, "ignored", "its type cannot be mined"))
    taken = {role.name for role in roles} | set(uses)
    types = {column: source.schema[column] for column in named or source.schema if column not in taken}
    if len(types) > MAX_FEATURES:
        raise Error(
            f"there are {len(types):,} features, and the limit is {MAX_FEATURES:,}. Name some in features."
        )
    return [Column(c, t, c in declared or family(t) in ("text", "boolean")) for c, t in types.items()], roles


def _note_roles(call: Call, roles: list[Role]) -> None:
    for role in roles:
        if role.role in ("identifier", "free text"):
            call.note(
                f'"{role.name}" is set aside ({role.role}: {role.reason}). To use it, name it in features.'
            )
        elif role.role == "ignored":
            call.note(f'"{role.name}" is set aside ({role.reason}).')
    if codes := [role.name for role in roles if role.reason == CODES]:
        call.note(
            f"Numbers stored as text are taken as categories: {quoted(codes)}. Cast any that are amounts."
        )
