"""A taxonomy of items, for generalised rules (Srikant and Agrawal 1995)."""

from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np
import pyarrow as pa

from dbmine.algorithms.rules.baskets import as_item
from dbmine.algorithms.rules.lattice import Hierarchy
from dbmine.arrays import Lists
from dbmine.call import Call
from dbmine.columns.roles import cleaned
from dbmine.columns.types import NUMBERS, family
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, cast, name
from dbmine.engines.tables import Table
from dbmine.errors import Error

MAX_LINKS = 10_000_000
"""Pairs of an item and one of its ancestors."""


def mined_type(item_type: str, taxonomy: Table | None) -> str:
    """The type that holds both the items and their groups."""
    if taxonomy is None:
        return item_type
    return common_type(
        {item_type, *(taxonomy.schema[column] for column in taxonomy.find_all(["item", "parent"]))}
    )


def common_type(types: set[str]) -> str:
    families = {family(type) for type in types}
    if len(types) == 1:
        return min(types)
    if families == {"integer"}:
        return "HUGEINT" if types & {"UBIGINT", "HUGEINT", "UHUGEINT"} else "BIGINT"
    return "DOUBLE" if families <= set(NUMBERS) else "VARCHAR"


@dataclass(frozen=True)
class Taxonomy:
    type: str
    ancestors: dict[str, set[str]]
    """By value as text, at any distance."""

    @staticmethod
    def read(engine: Engine, table: Table, type: str) -> "Taxonomy":
        item, parent = (as_item(engine, c, table.schema[c], type) for c in table.find_all(["item", "parent"]))
        edges = engine.fetch(
            engine.step(
                "rules/taxonomy_edges", item=item, parent=parent, taxonomy=table.sql, most=MAX_LINKS + 1
            )
        )
        return Taxonomy(type, _closure(edges))

    def members(self, call: Call, items: Sql) -> Sql:
        """Pair each `item` of a table with itself and with each of its ancestors, as `label`."""
        engine = call.engine
        children = pa.array([child for child, above in self.ancestors.items() for _ in above], pa.string())
        ancestors = pa.array(
            [ancestor for above in self.ancestors.values() for ancestor in above], pa.string()
        )
        closure = engine.upload(pa.table({"child": children, "ancestor": ancestors}))
        child, ancestor = (self._typed(engine, column) for column in ("child", "ancestor"))
        query = engine.step(
            "rules/taxonomy_members", items=items, closure=closure, child=child, ancestor=ancestor
        )
        members = engine.materialise(query)
        orphans, all_items = engine.one(engine.step("rules/orphans", members=members))
        if orphans:
            call.note(f"{orphans:,} of {all_items:,} items have no parent in the taxonomy.")
        return members

    def hierarchy(self, spellings: list[str]) -> Hierarchy:
        """The relations among the mined labels. A frequent item's ancestors are frequent too."""
        label_of = {spelling: label for label, spelling in enumerate(spellings)}
        links = [
            (label, label_of[up]) for text, label in label_of.items() for up in self.ancestors.get(text, ())
        ]
        label, ancestor = np.array(sorted(links), dtype=np.int64).reshape(-1, 2).T
        return Hierarchy.of(Lists.of_pairs(label, ancestor, len(spellings)), label, ancestor)

    def _typed(self, engine: Engine, column: str) -> Sql:
        return cleaned(engine, column, "VARCHAR") if self.type == "VARCHAR" else cast(name(column), self.type)


def _closure(edges: list[tuple[str, str]]) -> dict[str, set[str]]:
    parents: dict[str, list[str]] = defaultdict(list)
    for child, parent in sorted(edges):
        parents[child].append(parent)
    ancestors: dict[str, set[str]] = {}
    links = 0
    for item in _roots_first(parents):
        ancestors[item] = set(parents[item]).union(*(ancestors[parent] for parent in parents[item]))
        links += len(ancestors[item])
        if links > MAX_LINKS:
            raise Error(
                f"the taxonomy links items to more than {MAX_LINKS:,} ancestors in all, the limit. Trim it."
            )
    return ancestors


def _roots_first(parents: dict[str, list[str]]) -> list[str]:
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as fault:
        cycle = [f'"{item}"' for item in reversed(fault.args[1])]
        shown = " -> ".join(cycle if len(cycle) <= 20 else [*cycle[:10], "...", *cycle[-10:]])
        raise Error(f"the taxonomy has a cycle: {shown}. Remove one of these links.") from None
