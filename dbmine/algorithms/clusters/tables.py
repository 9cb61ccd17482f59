"""A clustering's tables and its printout."""

from typing import Any

from dbmine.algorithms.clusters.stored import Segment, StoredClustering, Trait
from dbmine.columns.features import from_number
from dbmine.columns.types import TEMPORAL, Column, label
from dbmine.engines.tables import Rows
from dbmine.errors import plural

_NOTABLE = 0.25
_PRINTED_TRAITS = 3
_PRINTED_SEGMENTS = 40


def centers(model: StoredClustering) -> Rows:
    """Where a feature is itself named "cluster", "size" or "label", our column gains an underscore."""
    features = {column.name: _center_type(column) for column in model.about.inputs}
    schema = {}
    for column, type in [("cluster", "INTEGER"), ("size", "BIGINT"), ("label", "VARCHAR")][
        : 2 + bool(model.labels)
    ]:
        while column in map(str.lower, features):
            column += "_"
        schema[column] = type
    rows = []
    for at, segment in enumerate(model.segments, 1):
        means, modes = iter(segment.center.means), iter(segment.center.modes)
        cells = [next(modes) if c.categorical else from_number(c, next(means)) for c in model.about.inputs]
        rows.append([at, segment.size, *model.labels[at - 1 : at], *cells])
    return Rows({**schema, **features}, rows)


def profiles(model: StoredClustering) -> Rows:
    schema = {"cluster": "INTEGER", "size": "BIGINT", "share": "DOUBLE", "rank": "INTEGER"}
    schema |= dict.fromkeys(["column_name", "category"], "VARCHAR")
    schema |= {**dict.fromkeys(["value", "overall", "effect"], "DOUBLE"), "description": "VARCHAR"}
    rows: list[list[Any]] = []
    for at, segment in enumerate(model.segments, 1):
        for rank, trait in enumerate(segment.traits, 1):
            category = None if trait.category is None else label(trait.category)
            statistics = [trait.inside, trait.overall, trait.effect, _described(model, trait)]
            rows.append(
                [at, segment.size, segment.weight / model.weight, rank, trait.column, category, *statistics]
            )
    return Rows(schema, rows)


def k_search(model: StoredClustering) -> Rows:
    schema = {"k": "INTEGER", **dict.fromkeys(["cost", "silhouette", "smallest_share"], "DOUBLE")}
    k = len(model.segments)
    rows = [[t.k, t.cost, t.silhouette, t.smallest_share, t.k == k, t.eligible] for t in model.trials]
    return Rows({**schema, "chosen": "BOOLEAN", "eligible": "BOOLEAN"}, rows)


def hierarchy(model: StoredClustering) -> Rows:
    schema = dict.fromkeys(["node", "left_node", "right_node"], "INTEGER")
    schema |= {"height": "DOUBLE", "size": "BIGINT", "clusters": "INTEGER[]"}
    members = {at: [at] for at in range(1, len(model.segments) + 1)}
    rows = []
    for node, merge in enumerate(model.merges, len(members) + 1):
        members[node] = sorted({*members[merge.left], *members[merge.right]})
        size = sum(model.segments[at - 1].size for at in members[node])
        rows.append([node, merge.left, merge.right, merge.height, size, members[node]])
    return Rows(schema, rows)


def printout(model: StoredClustering) -> str:
    facts = model.facts()
    heading = f"{plural(facts['k'], 'cluster')}, cost {_amount(facts['cost'])}"
    if facts["silhouette"] is not None:
        heading += f", silhouette {facts['silhouette']:.2f}"
    shown = model.segments[:_PRINTED_SEGMENTS]
    wide = max(len(f"{segment.size:,}") for segment in shown)
    names = [f"{label}: " for label in model.labels] or [""] * len(shown)
    lines = [
        f"{at:>2}  {s.size:>{wide},}  {s.weight / model.weight:>4.0%}  {names[at - 1]}{_portrait(model, s)}"
        for at, s in enumerate(shown, 1)
    ]
    rest = len(model.segments) - len(shown)
    return "\n".join([heading, *lines, *([f'and {rest:,} more, in details("profiles")'] if rest else [])])


def _portrait(model: StoredClustering, segment: Segment) -> str:
    notable = [trait for trait in segment.traits[:_PRINTED_TRAITS] if abs(trait.effect) >= _NOTABLE]
    return "; ".join(_described(model, trait) for trait in notable) or "near the average"


def _described(model: StoredClustering, trait: Trait) -> str:
    column = next(column for column in model.about.inputs if column.name == trait.column)
    if column.categorical:
        test = "IS NULL" if trait.category is None else f"= {column.show(trait.category)}"
        return f"{column.name} {test} ({trait.inside:.0%} vs {trait.overall:.0%})"
    temporal = column.family in TEMPORAL
    inside, overall = (
        str(from_number(column, round(x))) if temporal else _amount(x) for x in (trait.inside, trait.overall)
    )
    lower, higher = ("early", "late") if column.family in ("date", "timestamp", "time") else ("low", "high")
    level = "typical" if abs(trait.effect) < _NOTABLE else higher if trait.effect > 0 else lower
    return f"{level} {column.name} ({inside} vs {overall})"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _center_type(column: Column) -> str:
    if column.family == "text":
        return "VARCHAR"
    return column.type if column.categorical or column.family in TEMPORAL else "DOUBLE"
