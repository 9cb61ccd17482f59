"""Rules from frequent patterns: a pattern's beginning, and the rest that follows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dbmine.algorithms.rules.derive import Rules
from dbmine.algorithms.rules.results import first_of_groups, group_columns
from dbmine.algorithms.rules.selection import gathered, named_labels, rule_limits
from dbmine.algorithms.sequences.mining import Tree, mine
from dbmine.algorithms.sequences.request import SequenceRequest
from dbmine.algorithms.sequences.results import pattern_lists
from dbmine.arrays import Flags, Floats
from dbmine.call import Call


@dataclass(frozen=True)
class RuleFilter:
    min_confidence: float
    max_consequent: int | None
    min_lift: float | None
    antecedent: Sequence[object] | None
    consequent: Sequence[object] | None


def rule_table(call: Call, request: SequenceRequest, wanted: RuleFilter) -> pa.Table:
    """Most confident first within each group, then by lift and count, then by sides."""
    tree = mine(call, replace(request, top_k=None), for_rules=True)
    limit, searched = rule_limits(request, wanted.min_confidence, wanted.max_consequent)
    rules = gathered(_chosen(call, tree, wanted), limit if request.top_k is None else searched)
    if not len(rules):
        call.note("No rule qualifies. Lower the support or min_confidence to find some.")
    group, measures = tree.group[rules.union], _measures(tree, rules)
    ranks = [-measures[measure] for measure in ("count", "lift", "confidence")]
    order = first_of_groups(
        np.lexsort([rules.consequent, rules.antecedent, *ranks, group]), group, request.top_k
    )
    limit.check(len(order))
    columns = group_columns(request.layout.groups, tree.groups, group[order])
    columns["antecedent"] = pattern_lists(tree, request, rules.antecedent[order])
    columns["consequent"] = pattern_lists(tree, request, rules.consequent[order])
    return pa.table(columns | {measure: values[order] for measure, values in measures.items()})


def _chosen(call: Call, tree: Tree, wanted: RuleFilter) -> Iterator[Rules]:
    on_left = _mentioning(call, tree, "antecedent", wanted.antecedent)
    on_right = _mentioning(call, tree, "consequent", wanted.consequent)
    for rules in _confident(tree, wanted):
        rules = rules.take(on_left[rules.antecedent] & on_right[rules.consequent])
        yield rules.take(_measures(tree, rules)["lift"] >= (wanted.min_lift or 0))


def _confident(tree: Tree, wanted: RuleFilter) -> Iterator[Rules]:
    """Split each pattern ever earlier, between two times. Confidence can only fall."""
    levels, starts = tree.levels, tree.starts
    for level, kept in zip(levels, tree.wanted, strict=True):
        union = prefix = np.flatnonzero(kept)
        for moved in range(1, level.size)[: wanted.max_consequent]:
            size = level.size - moved
            prefix = levels[size].nodes.parent[prefix]
            confident = (
                level.nodes.count[union] / levels[size - 1].nodes.count[prefix] >= wanted.min_confidence
            )
            if not len(union := union[confident]):
                break
            prefix, apart = prefix[confident], level.steps[union, size] < level.n_codes
            rest = levels[moved - 1].find(level.steps[union[apart], size:])
            yield Rules(
                starts[size - 1] + prefix[apart],
                starts[moved - 1] + rest,
                starts[level.size - 1] + union[apart],
            )


def _measures(tree: Tree, rules: Rules) -> dict[str, Floats]:
    """Each is one division of exact integers, so that it compares exactly with a threshold."""
    both, left, right = (tree.count[side] for side in (rules.union, rules.antecedent, rules.consequent))
    total = tree.groups.baskets[tree.group[rules.union]]
    return {
        "count": both,
        "support": both / total,
        "confidence": both / left,
        "lift": both * total / (left * right),
    }


def _mentioning(call: Call, tree: Tree, option: str, wanted: Sequence[object] | None) -> Flags:
    """Flag the patterns that hold any wanted item."""
    if not wanted:
        return np.ones(len(tree.count), dtype=bool)
    labels = named_labels(call, option, wanted, {text: [at] for at, text in enumerate(tree.codes.spellings)})
    return tree.steps.totals(np.tile(np.isin(tree.codes.items.label, labels), 2)) > 0
