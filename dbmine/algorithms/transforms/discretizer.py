"""A transform that replaces each ordered column with the interval that its value is in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from dbmine.call import Call
from dbmine.columns.counting.bins import (
    histograms,
    interval_labels,
    mdl_edges,
    note_rough_cuts,
    quantile_edges,
    width_cuts,
)
from dbmine.columns.dataset import Dataset
from dbmine.columns.preparation import prepare
from dbmine.columns.types import NUMBERS, Column, Value, label
from dbmine.engines.tables import Rows, Table
from dbmine.errors import Error, quoted
from dbmine.models.fitted import About, Fitted
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.intervals import by_interval
from dbmine.models.plans.nodes import Node
from dbmine.models.plans.plan import Plan

_DEFAULT_BINS = 10


@dataclass(frozen=True)
class Intervals:
    """Each cut is the greatest value of the interval below it."""

    column: Column
    cuts: tuple[Value, ...]
    labels: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.cuts) + 1:
            raise ValueError("a label is not given once for each interval")


@dataclass(frozen=True)
class Discretizer(Fitted):
    columns: tuple[Intervals, ...]
    output: Literal["label", "number"]

    def outputs(self, probabilities: bool) -> list[str]:
        return [each.column.name for each in self.columns]

    def plan(self, spell: ExpressionBuilder, outputs: Sequence[str]) -> Plan:
        return Plan(
            outputs={each.column.name: self._binned(spell, each) for each in self.columns}, in_place=True
        )

    def describe(self) -> str:
        return "\n".join(f"{each.column.name}: {'  '.join(each.labels)}" for each in self.columns)

    def tables(self) -> dict[str, Callable[[], Rows]]:
        return {"cuts": self._cuts, "bins": self._bins}

    def _binned(self, spell: ExpressionBuilder, each: Intervals) -> Node:
        type = "VARCHAR" if self.output == "label" else "INTEGER"
        values: Sequence[Value] = each.labels if self.output == "label" else range(1, len(each.labels) + 1)
        results = [spell.constant(value, type) for value in values]
        return by_interval(spell, each.column, each.cuts, results, spell.constant(None, type))

    def _cuts(self) -> Rows:
        rows = [
            (each.column.name, at, float(cut) if each.column.family in NUMBERS else None, label(cut))
            for each in self.columns
            for at, cut in enumerate(each.cuts, 1)
        ]
        return Rows(
            {"column_name": "VARCHAR", "bin": "INTEGER", "cut": "DOUBLE", "cut_text": "VARCHAR"}, rows
        )

    def _bins(self) -> Rows:
        rows = [(each.column.name, *bin) for each in self.columns for bin in enumerate(each.labels, 1)]
        return Rows({"column_name": "VARCHAR", "bin": "INTEGER", "label": "VARCHAR"}, rows)


def fit(
    call: Call,
    source: Table,
    options: Mapping[str, Any],
    method: str,
    bins: int | None,
    output: Literal["label", "number"],
) -> Discretizer:
    if method == "mdl" and options["target"] is None:
        raise Error(
            'method "mdl" needs a target, whose classes it parts. Name one, or choose another method.'
        )
    if method != "mdl" and options["target"] is not None:
        options = {**options, "target": None, "exclude": [*(options["exclude"] or ()), options["target"]]}
    training = _ordered_only(prepare(call, source, options))
    features, found = training.features, _cuts(call, training, method, bins)
    if whole := [feature.name for feature, cuts in zip(features, found, strict=True) if not cuts]:
        call.note(f"No cut was found for {quoted(whole)}, so every value falls in one bin.")
    columns = [
        Intervals(f.column, cuts, tuple(interval_labels(cuts)))
        for f, cuts in zip(features, found, strict=True)
    ]
    return Discretizer(replace(About.of(call, training), target=None), tuple(columns), output)


def _ordered_only(training: Dataset) -> Dataset:
    features = [feature for feature in training.features if not feature.categorical]
    if not features:
        raise Error(
            "there is no number, date or time to cut. Convert a column in a query, or change features."
        )
    roles = [
        replace(role, role="ignored", reason="categories are left as they are")
        if role.role == "categorical"
        else role
        for role in training.roles
    ]
    return replace(training, features=features, roles=roles)


def _cuts(call: Call, training: Dataset, method: str, bins: int | None) -> list[tuple[Value, ...]]:
    features, target = training.features, training.target
    if method == "width":
        return [width_cuts(feature, bins or _DEFAULT_BINS) for feature in features]
    if target and not target.classifies:
        raise Error(f'"{target.name}" is taken as a number, and mdl needs classes. Name it in categorical.')
    classes = len(target.classes) if target else 1
    note_rough_cuts(call, training, classes)
    return [
        each.cuts(mdl_edges(each, bins) if target else quantile_edges(each, bins or _DEFAULT_BINS))
        for each in histograms(training, features, classes)
    ]
