"""The part of a scoring plan that finds which interval a value is in."""

import math
from collections.abc import Sequence

from dbmine.columns.types import Column, Value
from dbmine.models.plans import nodes
from dbmine.models.plans.builder import ExpressionBuilder
from dbmine.models.plans.nodes import Node

_BRANCHES = 16


def by_interval(
    spell: ExpressionBuilder, column: Column, cuts: Sequence[Value], results: Sequence[Node], missing: Node
) -> Node:
    """The result for the first cut that the value does not exceed, or else the last result."""

    def search(start: int, stop: int) -> Node:
        if stop - start == 1:
            return results[start]
        size = math.ceil((stop - start) / _BRANCHES)
        *firsts, last = range(start, stop, size)
        branches = [(spell.at_most(column, cuts[at + size - 1]), search(at, at + size)) for at in firsts]
        return nodes.case(branches, search(last, stop))

    return nodes.case([(spell.missing(column), missing)], search(0, len(results)))
