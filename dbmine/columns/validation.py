"""Prepare a second source, to validate on, in the form of a training's rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dbmine.call import Call
from dbmine.columns.dataset import Dataset
from dbmine.columns.roles import aggregate, cleaned
from dbmine.columns.targets import constant
from dbmine.columns.types import NUMBERS, Column, convert, family
from dbmine.columns.usable import Usable
from dbmine.engines.fragments import Sql, alias, cast, join, literal, name, sql
from dbmine.engines.tables import Table
from dbmine.errors import Error, plural


def like(call: Call, training: Dataset, source: Table, options: Mapping[str, Any]) -> Dataset:
    """Another source's rows in a training's form, to validate on. Rows of other classes are left out."""
    target = training.target
    assert target is not None
    inputs = [*(feature.column for feature in training.features), target.column]
    cells = [alias(_as_trained(training, source, column), column.name) for column in inputs]
    schema = {column.name: column.type for column in inputs}
    if weight := options.get("weight"):
        cells.append(alias(cast(name(source.find(weight)), "DOUBLE"), weight))
        schema[weight] = "DOUBLE"
    typed = call.engine.materialise(
        call.engine.step("columns/select", columns=cells, table=source.sql, usable=True)
    )
    usable = Usable(replace(call, notes=[]), Table(source.label, typed, schema), target.name, weight)
    values = [sql("{x} AS {as_}", x=usable.clean(f.name), as_=f.value) for f in training.features]
    every = usable.select([*usable.outcome(target), *values])
    rows = sql("(SELECT * FROM {rows} AS known WHERE y IS NOT NULL)", rows=every)
    (count,) = aggregate(call.engine, rows, [sql("count(*)")])
    if not count:
        raise Error(f"{source.label} has no row of a class that {target.name} has in training.")
    if skipped := usable.count + usable.skipped - count:
        call.note(
            f"{plural(skipped, 'validation row')} skipped (no weight, or a missing or new {target.name})."
        )
    return replace(training, rows=rows, count=count, skipped=skipped, carried=(), keys=(), time=None)


def _as_trained(training: Dataset, source: Table, column: Column) -> Sql:
    """A column in its training type. A label such as "yes" or "01" may have been read as another type."""
    found = source.find(column.name)
    kind, value = family(source.schema[found]), cleaned(training.engine, found, source.schema[found])
    if column.family != "text" or kind not in ("boolean", *NUMBERS):
        return cast(value, column.type)
    assert training.target is not None
    feature = next((f for f in training.features if f.name == column.name), None)
    labels = training.categories(feature) if feature else training.target.classes
    readings = {convert(label, kind): label for label in reversed([*labels])}
    arrived = Column(found, source.schema[found], True)
    whens = [
        sql("WHEN {x} THEN {label}", x=constant(arrived, reading), label=literal(label))
        for reading, label in readings.items()
        if reading is not None
    ]
    text = cast(value, "VARCHAR")
    return (
        sql("CASE {x} {whens} ELSE {text} END", x=value, whens=join(" ", whens), text=text) if whens else text
    )
