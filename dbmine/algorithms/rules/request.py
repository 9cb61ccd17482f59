"""The options that `itemsets` and `association_rules` share, and what follows from them alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from dbmine.algorithms.rules.baskets import Layout, after_groups
from dbmine.algorithms.rules.derive import MEASURES
from dbmine.algorithms.rules.extent import Extent
from dbmine.algorithms.rules.layouts import lone_list
from dbmine.algorithms.rules.taxonomy import mined_type
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error

_OF_TABLES = ("features", "exclude", "categorical")


@dataclass(frozen=True)
class Request(Extent):
    source: Table
    basket: Sequence[str] | None
    item: str | None
    separator: str | None
    group_by: Sequence[str] | None
    taxonomy: Table | None
    features: Sequence[str] | None
    exclude: Sequence[str] | None
    categorical: Sequence[str] | None
    bins: int
    max_support: float

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Request":
        given = {field.name: arguments[field.name] for field in fields(Request)}
        if given["item"] is None and not any(given[option] for option in _OF_TABLES):
            source = given["source"]
            given["item"] = lone_list(source, source.find_all(given["group_by"]))
        return Request(**given)

    @property
    def on_table(self) -> bool:
        return not self.basket and self.item is None

    @property
    def names_columns(self) -> bool:
        return any(getattr(self, option) for option in _OF_TABLES)

    @property
    def groups(self) -> list[str]:
        return self.source.find_all(self.group_by)

    @property
    def layout(self) -> Layout:
        return Layout.of(self.source, self.basket, self.item, self.groups)

    @property
    def item_type(self) -> str:
        return "VARCHAR" if self.on_table else mined_type(self.layout.item_type, self.taxonomy)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_table and self.taxonomy is not None:
            raise Error("a taxonomy needs baskets of items. Give basket and item too.")
        if self.on_table and self.separator is not None:
            raise Error("separator needs item too: the column whose cells it splits.")
        for option in _OF_TABLES:
            if not self.on_table and getattr(self, option):
                raise Error(
                    f"{option} is for mining the columns of a table. Leave it out, or else basket and item."
                )

    @property
    def itemset_columns(self) -> Schema:
        own = {"items": f"{self.item_type}[]", "size": "INTEGER", "count": "BIGINT", "support": "DOUBLE"}
        return self._columns(own, ["items_sql"])

    @property
    def rule_columns(self) -> Schema:
        sides = dict.fromkeys(["antecedent", "consequent"], f"{self.item_type}[]")
        own = {**sides, "count": "BIGINT", **dict.fromkeys(MEASURES, "DOUBLE")}
        return self._columns(own, ["antecedent_sql", "consequent_sql"])

    def _columns(self, own: Schema, predicates: list[str]) -> Schema:
        return after_groups(
            self.source, self.groups, own | dict.fromkeys(predicates if self.on_table else [], "VARCHAR")
        )
