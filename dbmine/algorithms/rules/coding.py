"""Replace items by small numbers, keeping only those that can be frequent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.rules.baskets import Baskets
from dbmine.algorithms.rules.lattice import Items
from dbmine.algorithms.rules.thresholds import Limit
from dbmine.backends.arrays import Floats, Ints
from dbmine.backends.itemsets import WORD, Transactions
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql, subquery


@dataclass(frozen=True)
class Codes:
    """The items that can be frequent."""

    table: Sql
    """Pairs the `grp` and `item` of a line with each `code` that it stands for."""
    items: Items
    lines: Ints
    """The number of lines of each code: at least its support."""
    spellings: list[str]
    """Each label's value as text."""


def code_items(
    engine: Engine,
    baskets: Baskets,
    floors: Ints,
    limit: Limit,
    members: Callable[[Sql], Sql] | None = None,
    *,
    rarest_first: bool = True,
) -> Codes:
    """Number the items. Given the items' counts, `members` says which labels each item stands for."""
    if len(floors) > 1:
        least = engine.upload({"grp": np.arange(len(floors)), "min_count": floors})
    else:
        least = sql("(SELECT 0 AS grp, {floor} AS min_count)", floor=int(floors[0]))
    order = sql("counts.lines, counts.item" if rarest_first else "counts.item")

    def numbered(counts: Sql) -> Sql:
        step = engine.step("rules/code_items", counts=subquery(counts), floors=least, order=order)
        return engine.materialise(step)

    counts = engine.step("rules/item_lines", lines=baskets.loose_lines)
    if members is None:
        codes = table = numbered(counts)
    else:
        labels = members(counts := engine.materialise(counts))
        codes = numbered(engine.step("rules/label_lines", counts=counts, members=labels))
        table = engine.materialise(
            engine.step("rules/member_codes", counts=counts, members=labels, codes=codes)
        )
    # Text carries a value of any type out of any engine.
    query = "SELECT grp, label, lines, CAST(item AS VARCHAR) AS text FROM {c} AS c ORDER BY code LIMIT {most}"
    found = engine.arrays(sql(query, c=codes, most=limit.most + 1))
    limit.check(len(found["label"]))
    group, label = found["grp"].astype(np.int64), found["label"].astype(np.int64)
    spellings = found["text"][np.unique(label, return_index=True)[1]].tolist()
    return Codes(table, Items(np.arange(len(label)), group, label), found["lines"], spellings)


def coded_lines(engine: Engine, baskets: Baskets, codes: Codes, columns: Sql) -> Sql:
    """Some columns of the lines whose item has a code, and that `code`."""
    same_group = sql("codes.grp = lines.grp" if len(baskets.groups.baskets) > 1 else "TRUE")
    step = engine.step(
        "rules/code_lines", columns=columns, lines=baskets.lines, codes=codes.table, same_group=same_group
    )
    return subquery(step)


def transactions(engine: Engine, baskets: Baskets, codes: Codes, *, few_items: bool) -> Transactions:
    """The lines, as bitmaps if that makes fewer pairs of rows.

    If there are few items for many labels, bitmaps are made of the items first, and then merged.
    """
    group, sizes, span = codes.items.group, baskets.groups.baskets, baskets.groups.span
    in_basket, words = np.minimum(codes.lines / sizes[group], 1), -(-sizes // WORD)
    if expected_pairs(group, 1 - (1 - in_basket) ** WORD, words) >= expected_pairs(group, in_basket, sizes):
        rows = coded_lines(engine, baskets, codes, sql("lines.basket AS word, 1 AS bits"))
        return Transactions(rows, False, int(codes.lines.sum()), span, group)
    if few_items:
        query = engine.step("rules/words", lines=baskets.lines, keys=sql("grp, item"), width=WORD)
        query = engine.step("rules/code_words", words=subquery(query), codes=codes.table)
    else:
        lines = coded_lines(engine, baskets, codes, sql("lines.basket"))
        query = engine.step("rules/words", lines=lines, keys=sql("code"), width=WORD)
    most = int(np.minimum(codes.lines, words[group] + 1).sum())
    return Transactions(subquery(query), True, most, span // WORD, group)


def expected_pairs(family: Ints, chance: Floats, trials: Ints) -> float:
    """How often two members of a family occur in the same trial, if they are independent."""
    total, squares = (np.bincount(family, weights, len(trials)) for weights in (chance, chance**2))
    return float((trials * (total**2 - squares)).sum() / 2)
