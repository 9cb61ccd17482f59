"""Itemsets and rules as ordered tables, in the types of the source."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dbmine.algorithms.rules.baskets import Groups
from dbmine.algorithms.rules.derive import MEASURES, Measures, Rules
from dbmine.algorithms.rules.mining import Mined, itemset_limit
from dbmine.algorithms.rules.request import Request
from dbmine.arrays import Ints, Lists, ranges, renumbering, row_keys, run_lengths, stable_order

_FIT_BIGINT = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER")


def itemset_table(mined: Mined, request: Request) -> pa.Table:
    """Commonest first within each group, then smallest first, then by items."""
    found, nothing = mined.itemsets, np.empty((0, 1), dtype=np.int64)
    labels, order = _in_label_order(mined.lattice.items.label, [nothing, *(each.items for each in found)])
    group, count = mined.groups, np.concatenate([nothing[:, 0], *(each.count for each in found)])
    order = first_of_groups(_ordered(order, [-count, group]), group, request.top_k)
    replace(itemset_limit(request), most=request.max_results).check(len(order))
    labels, group, count = labels.take(order), group[order], count[order]
    columns = {
        "items": _lists(labels, item_values(mined.prepared.spellings, request.item_type)),
        "size": labels.value_lengths(),
        "count": count,
        "support": count / mined.lattice.baskets[group],
    }
    return _table(mined, request, group, columns, {"items_sql": labels})


def rule_table(mined: Mined, request: Request, rules: Rules) -> pa.Table:
    """Most confident first within each group, then by lift and count, then by sides."""
    lattice, measures = mined.lattice, Measures(mined.lattice)
    labels, listed = _in_label_order(lattice.items.label, [level.items for level in lattice.levels])
    place = renumbering(listed, len(listed)).astype(np.int64)
    group, count = measures.groups[rules.union], measures.counts[rules.union]
    sides = place[rules.antecedent] * len(place) + place[rules.consequent]
    order = np.lexsort([sides, -count, -measures.lift(rules), -measures.confidence(rules), group])
    order = first_of_groups(order, group, request.top_k)
    rules, values = rules.take(order), item_values(mined.prepared.spellings, request.item_type)
    left, right = labels.take(rules.antecedent), labels.take(rules.consequent)
    columns = {"antecedent": _lists(left, values), "consequent": _lists(right, values), "count": count[order]}
    columns |= {measure: getattr(measures, measure)(rules) for measure in MEASURES}
    return _table(mined, request, group[order], columns, {"antecedent_sql": left, "consequent_sql": right})


def _in_label_order(label: Ints, by_size: list[Ints]) -> tuple[pa.Array, Ints]:
    """Each itemset's sorted labels, and the order of all by size and then by labels."""
    rows = [np.sort(label.astype(np.int32).take(items), axis=1) for items in by_size]
    starts, labels = np.cumsum([0, *map(len, rows)]), int(label.max(initial=0)) + 1
    order = np.concatenate(
        [at + np.argsort(row_keys(each, labels)) for at, each in zip(starts, rows, strict=False)]
    )
    lists = Lists.of_rows(rows)
    return pa.LargeListArray.from_arrays(lists.offsets, lists.values), order


def _ordered(order: Ints, keys: list[Ints]) -> Ints:
    """Order by the keys, last key first, and then as given."""
    for key in keys:
        order = order[stable_order(key[order] - key.min(initial=0))]
    return order


def first_of_groups(order: Ints, group: Ints, top_k: int | None) -> Ints:
    return order if top_k is None else order[ranges(0, run_lengths(group[order])) < top_k]


def item_values(spellings: list[str], type: str) -> pa.Array:
    """The labels as text for the engine to cast, or as integers, which spares it the cast."""
    values = pa.array(spellings, pa.large_string())
    return values.cast(pa.int64()) if type in _FIT_BIGINT else values


def group_columns(names: list[str], groups: Groups, group: Ints) -> dict[str, Any]:
    values = zip(names, groups.values, strict=True)
    return {name: pa.array(texts, pa.large_string()).take(group) for name, texts in values}


def _lists(labels: pa.Array, values: pa.Array) -> pa.Array:
    return pa.LargeListArray.from_arrays(labels.offsets, values.take(labels.values))


def _table(
    mined: Mined, request: Request, group: Ints, columns: dict[str, Any], sides: dict[str, pa.Array]
) -> pa.Table:
    columns = group_columns(request.groups, mined.prepared.groups, group) | columns
    if (conditions := mined.prepared.conditions) is not None:
        predicates = pa.array([condition.predicate for condition in conditions], pa.large_string())
        conjunction = pa.scalar(" AND ", pa.large_string())
        columns |= {
            name: pc.binary_join(_lists(side, predicates), conjunction) for name, side in sides.items()
        }
    elif request.on_table:  # its rows turned out to hold joined or padded items
        columns |= dict.fromkeys(sides, pa.nulls(len(group), pa.string()))
    return pa.table(columns)
