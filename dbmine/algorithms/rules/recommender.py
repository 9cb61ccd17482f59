"""Apply rules to baskets, wholly inside the engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from dbmine.algorithms.rules.baskets import (
    Baskets,
    Layout,
    after_groups,
    as_item,
    comparable,
    element_type,
    list_lines,
    read_baskets,
    same_keys,
)
from dbmine.algorithms.rules.layouts import lone_list, product_columns, split_cells, whole_rows
from dbmine.algorithms.rules.taxonomy import Taxonomy, common_type, mined_type
from dbmine.call import Call
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, alias, cast, name, sql, subquery
from dbmine.engines.tables import Schema, Table
from dbmine.errors import Error

_SIDES = ("antecedent", "consequent")


@dataclass(frozen=True)
class Recommender:
    rules: Table
    layout: Layout
    taxonomy: Table | None

    @staticmethod
    def of(arguments: Mapping[str, Any]) -> "Recommender":
        source, basket, item = arguments["source"], arguments["basket"], arguments["item"]
        groups = source.find_all(arguments["group_by"])
        if item := item or lone_list(source, groups):
            layout = Layout.of(source, basket, item, groups)
        else:  # which columns hold the items, as text, is found once the rows can be read
            layout = Layout(source, source.find_all(basket), "", groups)
        return Recommender(arguments["rules"], layout, arguments["taxonomy"])

    @property
    def item_type(self) -> str:
        own = self.layout.item_type if self.layout.item else "VARCHAR"
        return common_type({mined_type(own, self.taxonomy), *map(self._side_type, _SIDES)})

    @property
    def columns(self) -> Schema:
        """A list column's rows are numbered. A composite key keeps its columns, and is listed as text."""
        layout, item = self.layout, self.item_type
        key = (
            "VARCHAR[]" if self._parts else layout.source.schema[layout.keys[0]] if layout.keys else "BIGINT"
        )
        own = {} if "basket" in map(str.lower, self._parts) else {"basket": key}
        own |= {
            "item": item,
            "rank": "INTEGER",
            "confidence": "DOUBLE",
            "lift": "DOUBLE",
            "because": f"{item}[]",
        }
        return after_groups(layout.source, [*layout.groups, *self._parts], own)

    def query(self, call: Call, top_k: int, separator: str | None) -> Sql:
        engine, layout = call.engine, self._found_layout(call, separator)
        baskets = read_baskets(call, layout, self.item_type)
        lines, rules = self._lines(call, baskets), self._ranked_rules(engine, baskets)
        bought = subquery(engine.step("rules/item_lines", lines=lines))
        parts = self._side_lines(engine, rules, "antecedent")
        groups = [sql("baskets.{group}", group=group) for group in layout.group_names]
        keys = [sql("baskets.{key}", key=key) for key in layout.key_names or [name("basket")]]
        return engine.step(
            "rules/recommend",
            lines=lines,
            rules=rules,
            premises=engine.materialise(engine.step("rules/premises", parts=parts, bought=bought)),
            offers=self._side_lines(engine, rules, "consequent"),
            baskets=baskets.table,
            keys=[*map(alias, groups, layout.groups), *self._key_columns(keys)],
            order=[*groups, *keys],
            top_k=top_k,
        )

    def _found_layout(self, call: Call, separator: str | None) -> Layout:
        if (layout := self.layout).item:
            return split_cells(call, layout, separator)
        source, keys, groups = call.engine.pin(layout.source), layout.keys, layout.groups
        if products := product_columns(
            call, source, [c for c in source.schema if c not in keys + groups], []
        ):
            return products.layout(source, keys, groups)
        if found := whole_rows(call, source, [*keys, *groups]):
            return replace(found, keys=keys, groups=groups)
        raise Error(f"item must name the column of items in {source.label}.")

    @property
    def _parts(self) -> list[str]:
        return self.layout.keys if len(self.layout.keys) > 1 else []

    def _key_columns(self, keys: list[Sql]) -> list[Sql]:
        parts = [*map(alias, keys, self._parts)]
        if "basket" in map(str.lower, self._parts):
            return parts
        whole = sql("[{texts}]", texts=[cast(key, "VARCHAR") for key in keys]) if parts else keys[0]
        return [*parts, alias(whole, "basket")]

    def _side_type(self, side: str) -> str:
        type = self.rules.schema[self.rules.find(side)]
        if not type.endswith("]"):
            raise Error(
                f'"{side}" of {self.rules.label} is {type}, not a list. Keep rules in a table or Parquet.'
            )
        return element_type(type)

    def _lines(self, call: Call, baskets: Baskets) -> Sql:
        engine, lines = call.engine, baskets.lines
        if self.taxonomy is not None:
            items = subquery(engine.step("rules/item_lines", lines=baskets.loose_lines))
            members = Taxonomy.read(engine, self.taxonomy, self.item_type).members(call, items)
            lines = subquery(engine.step("rules/with_ancestors", lines=lines, members=members))
        query = "SELECT DISTINCT basket, grp, item FROM {lines} AS lines WHERE item IS NOT NULL"
        return engine.materialise(sql(query, lines=lines))

    def _ranked_rules(self, engine: Engine, baskets: Baskets) -> Sql:
        rules, groups = self.rules, self.layout.group_names
        columns = [alias(name(rules.find(side)), side) for side in _SIDES]
        columns += [alias(cast(name(rules.find(each)), "DOUBLE"), each) for each in ("confidence", "lift")]
        for column, group in zip(map(rules.find, self.layout.groups), groups, strict=True):
            columns.append(sql("{x} AS {g}", x=comparable(engine, column, rules.schema[column]), g=group))
        query = engine.step(
            "rules/rank_rules",
            rules=sql("(SELECT {columns} FROM {rules} AS source)", columns=columns, rules=rules.sql),
            left=self._sortable(engine, "antecedent"),
            baskets=baskets.table,
            groups=[name("grp"), *groups],
            same_group=same_keys(engine, [], groups),
        )
        return engine.materialise(query)

    def _sortable(self, engine: Engine, side: str) -> Sql:
        """A list of texts would otherwise sort by the engine's collation."""
        if self._side_type(side) != "VARCHAR":
            return name(side)
        return engine.step("columns/as_text", value=sql("array_to_string({side}, chr(1))", side=name(side)))

    def _side_lines(self, engine: Engine, rules: Sql, side: str) -> Sql:
        item = as_item(engine, "element", self._side_type(side), self.item_type)
        keys = [name("premise"), name("grp"), name("place")]
        return list_lines(rules, keys, name(side), item)
