"""Prepare a source for mining: check the options, choose the features and leave out unusable rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dbmine.call import Call
from dbmine.columns.dataset import Dataset, Prepared
from dbmine.columns.features import Feature, ticks
from dbmine.columns.groups import group_columns
from dbmine.columns.keys import entity_number, guess_keys, named_like_key
from dbmine.columns.leaks import held_in, note_leaks
from dbmine.columns.roles import CODES, UNIQUE, Role, judge, refuse_nanoseconds, without_noise
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, family
from dbmine.columns.usable import Usable
from dbmine.engines.fragments import alias, name
from dbmine.engines.tables import Table
from dbmine.errors import Error, quoted

MAX_FEATURES = 10_000


@dataclass(frozen=True, kw_only=True)
class Parted(Table):
    """A `source` that a trainer fits whole, and whose dataset, with its groups, is `then` put to more use."""

    source: Table
    group_by: list[str]
    then: Callable[[Dataset], None]


def prepare(
    call: Call,
    source: Table,
    options: Mapping[str, Any],
    carry: Mapping[str, str] | None = None,
    by_class: bool = False,
) -> Dataset:
    """Read the common options, of which any may be absent: `target`, `features`, `exclude` and so on.

    `carry` maps a name in the prepared rows to a source column that is no feature, such as the folds.
    `by_class` has the first scan of the text columns count each class apart, for `value_counts`.
    """
    if isinstance(source, Parted):
        training = prepare(call, source.source, {**options, "group_by": source.group_by}, carry, by_class)
        source.then(training)
        return training.ungrouped()
    if isinstance(source, Prepared):
        return source.dataset
    special = {key: source.find(options[key]) for key in ("target", "weight") if options.get(key) is not None}
    carried = {key: source.find(column) for key, column in (carry or {}).items()}
    declared = source.find_all(options.get("categorical"))
    keys, time = source.find_all(options.get("key")), _time_column(source, options, special)
    groups = group_columns(source, options.get("group_by"))
    columns, roles = _candidates(source, options, {**carried, **special}, keys, groups, declared)
    suspects = _suspected_keys(source, options, [*special.values(), *carried.values(), *groups, *declared])
    needed = [*(column.name for column in columns), *special.values(), *carried.values(), *keys, *suspects]
    needed += [*groups, *([time.name] if time else [])]
    pinned = call.engine.pin(source, needed)
    labels = [*groups, *(column.name for column in columns if column.categorical)]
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

    safe = {column: name(f"x{at}") for at, column in enumerate(columns)}
    snapshot = usable.snapshot(safe, target)
    known = dict(snapshot.features) if snapshot else {}
    words = [column for column in columns if column.family == "text"]
    by_class = by_class and bool(target and target.classifies)
    tally = usable.tally([column.name for column in words], cells, by_class) if words else None
    texts = tally.profiles() if tally else {}
    known |= {safe[c]: Feature(c, safe[c], texts[c.name].rows if c.name in texts else 0) for c in words}
    known |= {f.value: f for f in usable.profile({c: x for c, x in safe.items() if x not in known})}
    seen = [known[value] for value in safe.values()]
    named = options.get("features") is not None
    every = usable.select([*cells, *map(usable.feature, seen)])
    judged = judge(call.engine, every, usable.count, seen, texts, named, declared)
    by_name = {role.name: role for role in [*judged, *roles]}
    guessed = guess_keys(usable, target, _repeating(suspects, by_name, time)) if target else {}
    by_name |= {c: replace(by_name[c], role="key", reason=reason) for c, reason in guessed.items()}
    keys = keys or [*guessed][:1]
    features = [without_noise(f) for f in seen if by_name[f.name].role in ("numeric", "categorical")]
    for feature in features:
        if snapshot and feature is not known[feature.value]:
            snapshot.flatten(feature)
    _note_roles(call, [*by_name.values()], keys if guessed else [])
    more = (
        {"entity": entity_number(call.engine, [Column(k, source.schema[k], True) for k in keys])}
        if keys
        else {}
    )
    more |= {"moment": ticks(time, usable.clean(time.name))} if time else {}
    more |= {f"group_{at}": usable.clean(column) for at, column in enumerate(groups)}
    cells += [alias(value, column) for column, value in more.items()]
    rows = usable.select([*cells, *(usable.feature(feature) for feature in features)])
    training = Dataset(
        engine=call.engine,
        rows=rows,
        count=usable.count,
        skipped=usable.skipped,
        features=features,
        target=target,
        weighted="weight" in special,
        roles=[by_name[column] for column in source.schema],
        seed=options.get("seed") or 0,
        carried=(*carried, *more),
        keys=tuple(keys),
        key_guessed=bool(guessed),
        time=time.name if time else None,
        groups=tuple(Column(column, source.schema[column], True) for column in groups),
        tallies={rows: tally} if tally else {},
        snapshots={rows: snapshot} if snapshot else {},
    )
    if target:
        unheld = usable.select([*cells, *(usable.feature(f) for f in features if not held_in(snapshot, f))])
        note_leaks(
            call, unheld, usable.count, features, target, () if "weight" in special else totals, snapshot
        )
    return training


def _time_column(source: Table, options: Mapping[str, Any], special: Mapping[str, str]) -> Column | None:
    """Only a trainer with a target validates, and so only there does `time` order the rows."""
    if options.get("time") is None or "target" not in special:
        return None
    column = source.find(options["time"])
    if family(type := source.schema[column]) not in (*NUMBERS, *TEMPORAL):
        raise Error(f'the time "{column}" is {type}, and must be a date, a timestamp or a number. Cast it.')
    if column == special["target"]:
        raise Error(f'"{column}" is the target, so it cannot be the time too.')
    return Column(column, type, False)


def _suspected_keys(source: Table, options: Mapping[str, Any], taken: list[str]) -> list[str]:
    """Where `key` is an option that was left out. A column that is excluded may still be the key."""
    if options.get("key", ()) is not None:
        return []
    spoken_for = {*taken, *source.find_all(options.get("features"))}
    return [c for c, type in source.schema.items() if c not in spoken_for and named_like_key(c, type)]


def _repeating(suspects: list[str], roles: Mapping[str, Role], time: Column | None) -> list[str]:
    """Without those that the profile has shown to be no key."""
    return [
        c
        for c in suspects
        if roles[c].reason != UNIQUE and roles[c].role != "ignored" and not (time and time.name == c)
    ]


def _candidates(
    source: Table,
    options: Mapping[str, Any],
    special: Mapping[str, str],
    keys: list[str],
    groups: list[str],
    declared: list[str],
) -> tuple[list[Column], list[Role]]:
    """The columns that may be features, and the roles of the others."""
    named = None if options.get("features") is None else source.find_all(options["features"])
    excluded = source.find_all(options.get("exclude"))
    uses = {column: use for use, column in special.items()}
    if len(uses) < len(special):
        raise Error(f"{' and '.join(special)} must be different columns.")
    for use, columns in (("group", groups), ("key", keys)):
        for column in columns:
            if uses.setdefault(column, use) in ("target", "weight"):
                raise Error(f'"{column}" is the {uses[column]}, so it cannot be the {use} too.')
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


def _note_roles(call: Call, roles: list[Role], guessed_keys: list[str]) -> None:
    for role in roles:
        if role.name in guessed_keys:
            call.note(
                f'"{role.name}" is taken as the key ({role.reason}): it is no feature, and its rows stay '
                "together in validation. To use it as a feature, name it in features."
            )
        elif role.role in ("identifier", "free text") or (role.role == "key" and guessed_keys):
            call.note(
                f'"{role.name}" is set aside ({role.role}: {role.reason}). To use it, name it in features.'
            )
        elif role.role == "ignored":
            call.note(f'"{role.name}" is set aside ({role.reason}).')
    if codes := [role.name for role in roles if role.reason == CODES]:
        call.note(
            f"Numbers stored as text are taken as categories: {quoted(codes)}. Cast any that are amounts."
        )
