"""Replace items by small numbers, keeping only those that can be frequent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.rules.baskets import Baskets
from dbmine.algorithms.rules.lattice import Items
from dbmine.algorithms.rules.thresholds import Limit
from dbmine.arrays import Ints
from dbmine.backends import choose_backend
from dbmine.backends.itemsets import WORD, SupportCounter, Transactions
from dbmine.backends.memory.itemsets import fetches
from dbmine.call import Call
from dbmine.engines.base import Engine
from dbmine.engines.fragments import Sql, sql, subquery

SMALL_JOB = 100_000
"""Lines. Loading the kernels takes longer than most such jobs do."""
KERNEL_START = 30_000_000
"""What that costs, in lines fetched."""
_JOIN_COST = 4
"""The same for a row of a self-join, with the levels that follow."""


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


def support_counter(call: Call, baskets: Baskets, codes: Codes, *, few_items: bool) -> SupportCounter:
    """The cheaper way to count. With few items for many labels, bitmaps of the items are merged."""
    engine, groups = call.engine, baskets.groups
    lines = coded_lines(engine, baskets, codes, sql("lines.basket"))
    if few_items:
        words = engine.step("rules/words", lines=baskets.lines, keys=sql("grp, item"), width=WORD)
        words = engine.step("rules/code_words", words=subquery(words), codes=codes.table)
    else:
        words = engine.step("rules/words", lines=lines, keys=sql("code"), width=WORD)
    rows = Transactions(codes.items.group, codes.lines, groups.baskets, groups.span, lines, subquery(words))
    return choose_backend(call, engine.in_process and _bitmaps_cheaper(engine, rows)).support_counter(rows)


def _bitmaps_cheaper(engine: Engine, rows: Transactions) -> bool:
    """Self-joins win on small, sparse jobs, and on baskets past memory that have very many items."""
    joined = rows.n_lines + min(rows.joined_rows(1), rows.joined_rows(WORD))
    start = 0 if rows.whole_bitmaps or rows.n_lines > SMALL_JOB else KERNEL_START
    return start + fetches(engine, rows) * rows.n_lines < _JOIN_COST * joined
