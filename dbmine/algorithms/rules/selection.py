"""Choose which of the confident rules to return. No choice changes a rule's measures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import comb

import numpy as np
import pyarrow as pa

from dbmine.algorithms.rules.derive import Derivation, Measures, Rules, redundant
from dbmine.algorithms.rules.extent import ANY_SIZE, USEFUL, Extent, advice, tighten
from dbmine.algorithms.rules.interest import interesting
from dbmine.algorithms.rules.limits import MAX_RESULTS
from dbmine.algorithms.rules.mining import Mined, mine
from dbmine.algorithms.rules.request import Request
from dbmine.algorithms.rules.results import rule_table
from dbmine.algorithms.rules.thresholds import Limit
from dbmine.arrays import Flags
from dbmine.call import Call
from dbmine.errors import Error, nearest

_RULES_PER_ITEMSET = 100


@dataclass(frozen=True)
class Choice:
    min_confidence: float
    max_consequent: int | None
    min_lift: float | None
    min_interest: float | None
    antecedent: Sequence[object] | None
    consequent: Sequence[object] | None
    drop_redundant: bool


def find_rules(call: Call, request: Request, choice: Choice) -> pa.Table:
    if choice.min_interest is not None and request.taxonomy is None and not request.on_table:
        raise Error("min_interest compares a rule with its ancestors, so it needs a taxonomy.")
    mined = mine(call, replace(request, top_k=None), for_rules=True)
    if not request.support_given:
        mined = _without_largest(call, mined, choice)
    limit, searched = rule_limits(request, choice.min_confidence, choice.max_consequent)
    rules = gathered(_chosen(call, mined, choice, searched), limit if request.top_k is None else searched)
    if not len(rules):
        call.note("No rule qualifies. Lower the support or min_confidence to find some.")
    table = rule_table(mined, request, rules)
    limit.check(len(table))
    return table


def rule_limits(extent: Extent, min_confidence: float, max_consequent: int | None) -> tuple[Limit, Limit]:
    """The limit on the result, and that on the rules from which `top_k` chooses."""
    ways = advice(
        "raise min_confidence" if min_confidence < 1 else "",
        extent.more_support,
        tighten("max_consequent", max_consequent),
        tighten("max_size", extent.max_size),
    )
    return Limit(extent.max_results, "rules", ways), Limit(extent.most_searched, "rules", ways)


def _without_largest(call: Call, mined: Mined, choice: Choice) -> Mined:
    """An itemset of n items splits into 2^n rules. At a support that was chosen, keep those readable."""
    most = min(_RULES_PER_ITEMSET * max(len(mined.groups), USEFUL), MAX_RESULTS)
    splits = accumulate(
        len(each.count) * sum(comb(each.size, n) for n in range(1, each.size)[: choice.max_consequent])
        for each in mined.itemsets
    )
    kept = [each for each, total in zip(mined.itemsets, splits, strict=True) if total <= most]
    if len(kept) < len(mined.itemsets):
        size = mined.itemsets[len(kept)].size
        call.note(
            f"Itemsets of {size} or more items would give too many rules to read, and are left out. "
            "Set min_support or min_count to keep them."
        )
    return replace(mined, itemsets=kept)


def _chosen(call: Call, mined: Mined, choice: Choice, limit: Limit) -> Iterator[Rules]:
    lattice, measures, hierarchy = mined.lattice, Measures(mined.lattice), mined.lattice.items.hierarchy
    on_left = _mentioning(call, mined, "antecedent", choice.antecedent)
    on_right = _mentioning(call, mined, "consequent", choice.consequent)
    batch = call.engine.resources.batch_rows(8)
    batches = Derivation(choice.min_confidence, choice.max_consequent or ANY_SIZE, batch).rules(
        lattice, mined.itemsets
    )
    if choice.min_interest is not None and hierarchy is not None:
        # A rule's ancestors explain it whether or not the other filters keep them.
        every = gathered(batches, limit)
        batches = iter([every.take(interesting(lattice, hierarchy, every, choice.min_interest, batch))])
    for rules in batches:
        rules = rules.take(on_left[rules.antecedent] & on_right[rules.consequent])
        if choice.min_lift is not None:
            rules = rules.take(measures.lift(rules) >= choice.min_lift)
        yield rules.take(~redundant(lattice, rules, batch)) if choice.drop_redundant else rules


def gathered(batches: Iterator[Rules], limit: Limit) -> Rules:
    parts, found = [], 0
    for rules in batches:
        parts.append(rules)
        found += len(rules)
        limit.check(found)
    return Rules.gather(parts)


def _mentioning(call: Call, mined: Mined, option: str, wanted: Sequence[object] | None) -> Flags:
    """Flag the itemsets that hold any wanted item. On a table, a column's name stands for all its items."""
    lattice, prepared = mined.lattice, mined.prepared
    if not wanted:
        return np.ones(lattice.starts[-1], dtype=bool)
    labels: dict[str, list[int]] = {spelling: [at] for at, spelling in enumerate(prepared.spellings)}
    for at, condition in enumerate(prepared.conditions or ()):
        labels.setdefault(condition.column.name, []).append(at)
    return (
        lattice.paths().totals(np.isin(lattice.items.label, named_labels(call, option, wanted, labels))) > 0
    )


def named_labels(
    call: Call, option: str, wanted: Sequence[object], labels: dict[str, list[int]]
) -> list[int]:
    """The labels that the wanted items stand for, with a note of any that stands for none."""
    chosen = []
    for item in wanted:
        text = str(item).lower() if isinstance(item, bool) else str(item)
        if not (found := labels.get(text) or labels.get(f"{text}.0")):
            call.note(f'{option} names "{text}", which is not a frequent item. {nearest(text, labels)}')
        chosen += found or []
    return chosen
