"""Patterns as an ordered table, in the types of the source."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from dbmine.algorithms.rules.results import first_of_groups, group_columns, item_values
from dbmine.algorithms.sequences.mining import Tree, pattern_limit
from dbmine.algorithms.sequences.request import SequenceRequest
from dbmine.arrays import Ints


def pattern_table(tree: Tree, request: SequenceRequest) -> pa.Table:
    """Commonest first within each group, and then as the tree has them: smallest first, then by items."""
    nodes = np.flatnonzero(np.concatenate(tree.wanted))
    nodes = nodes[np.lexsort([-tree.count[nodes], tree.group[nodes]])]
    nodes = first_of_groups(nodes, tree.group, request.top_k)
    replace(pattern_limit(request), most=request.max_results).check(len(nodes))
    group, count = tree.group[nodes], tree.count[nodes]
    columns = {
        "pattern": pattern_lists(tree, request, nodes),
        "size": tree.steps.lengths[nodes],
        "count": count,
        "support": count / tree.groups.baskets[group],
    }
    return pa.table(group_columns(request.layout.groups, tree.groups, group) | columns)


def pattern_lists(tree: Tree, request: SequenceRequest, nodes: Ints) -> pa.Array:
    """Each pattern as a list of its times, and each of those as a list of items."""
    steps, label = tree.steps.take(nodes), tree.codes.items.label
    values = item_values(tree.codes.spellings, request.layout.item_type)
    starts = np.append(np.flatnonzero(steps.values < len(label)), len(steps.values))
    elements = pa.LargeListArray.from_arrays(starts, values.take(np.tile(label, 2)[steps.values]))
    return pa.LargeListArray.from_arrays(np.searchsorted(starts, steps.offsets), elements)
