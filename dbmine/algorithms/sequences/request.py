"""The options that `sequences` and `sequence_rules` share, and what follows from them alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from dbmine.algorithms.rules.baskets import Layout, after_groups
from dbmine.algorithms.rules.extent import Extent
from dbmine.columns.types import NUMBERS, TEMPORAL, Column, family
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error


@dataclass(frozen=True)
class SequenceRequest(Extent):
    source: Table
    sequence: Sequence[str]
    time: str
    item: str
    max_gap: float | str | None
    group_by: Sequence[str] | None

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "SequenceRequest":
        return SequenceRequest(**{field.name: arguments[field.name] for field in fields(SequenceRequest)})

    @property
    def clock(self) -> Column:
        column = self.source.find(self.time)
        if family(type := self.source.schema[column]) not in (*NUMBERS, *TEMPORAL):
            raise Error(
                f'the time "{column}" is {type}, and must be a date, a timestamp or a number. Cast it.'
            )
        return Column(column, type, False)

    @property
    def layout(self) -> Layout:
        keys, item = self.source.find_all(self.sequence), self.source.find(self.item)
        if not keys:
            raise Error("sequence is empty. Name the column that ties events together.")
        if item in [*keys, *self.source.find_all(self.group_by)]:
            raise Error(f'"{item}" is the item, so it cannot be in sequence or group_by too.')
        return replace(Layout.of(self.source, keys, item, self.group_by), time=self.clock.name)

    @property
    def pattern_columns(self) -> Schema:
        return self._columns(["pattern"], {"size": "INTEGER", "count": "BIGINT", "support": "DOUBLE"})

    @property
    def rule_columns(self) -> Schema:
        measures = {"count": "BIGINT", **dict.fromkeys(["support", "confidence", "lift"], "DOUBLE")}
        return self._columns(["antecedent", "consequent"], measures)

    def _columns(self, patterns: list[str], measures: Schema) -> Schema:
        layout = self.layout
        return after_groups(
            self.source, layout.groups, dict.fromkeys(patterns, f"{layout.item_type}[][]") | measures
        )
