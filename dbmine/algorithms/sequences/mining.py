"""From a source and the options that `sequences` and `sequence_rules` share to frequent patterns."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dbmine.algorithms.rules.baskets import Groups, read_baskets
from dbmine.algorithms.rules.coding import Codes, code_items, coded_lines
from dbmine.algorithms.rules.extent import ANY_SIZE, Nouns, advice, tighten
from dbmine.algorithms.rules.thresholds import Limit, Quota, Threshold
from dbmine.algorithms.sequences.closed import closed, worth_growing
from dbmine.algorithms.sequences.counting import CheapestCounter
from dbmine.algorithms.sequences.gaps import gap_of, moment_of
from dbmine.algorithms.sequences.growth import Growth
from dbmine.algorithms.sequences.request import SequenceRequest
from dbmine.arrays import Flags, Ints, Lists
from dbmine.backends.sequences import Events, Patterns
from dbmine.call import Call
from dbmine.engines.fragments import sql


@dataclass(frozen=True)
class Tree:
    """The patterns that were counted. Arrays of shape (n_nodes,) number them across the levels."""

    groups: Groups
    codes: Codes
    levels: list[Patterns]
    wanted: list[Flags]
    """By level, the patterns of the result."""

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum([0, *map(len, self.levels)])

    @cached_property
    def count(self) -> Ints:
        return np.concatenate([level.nodes.count for level in self.levels])

    @cached_property
    def group(self) -> Ints:
        return np.concatenate([level.group for level in self.levels])

    @cached_property
    def steps(self) -> Lists:
        return Lists.of_rows([level.steps for level in self.levels])


def mine(call: Call, request: SequenceRequest, *, for_rules: bool = False) -> Tree:
    """Find the patterns asked for. Rules need the count of every part, so nothing is pruned for them."""
    engine, layout, gap = call.engine, request.layout, gap_of(call, request.clock, request.max_gap)
    baskets = read_baskets(call, layout, layout.item_type)
    sizes, limit = baskets.groups.baskets, pattern_limit(request, for_rules)
    codes = code_items(engine, baskets, request.floors(sizes), request.item_limit, rarest_first=False)
    columns = sql("lines.basket AS sequence, {x} AS moment", x=moment_of(request.clock, sql("lines.moment")))
    events = Events(coded_lines(engine, baskets, codes, columns), len(codes.items), gap)
    counter = CheapestCounter(call, events, int(codes.lines.sum()), int(sizes.sum()))
    # Under a gap, what makes a pattern not closed may be longer by any number of items.
    condensed, gaps = request.kind == "closed", gap is not None

    def search(max_size: Ints, quota: Quota | None) -> tuple[Tree, Threshold, Ints]:
        reach = np.full_like(max_size, ANY_SIZE) if condensed and gaps else max_size + condensed
        prunes = condensed and not for_rules and reach.min() >= ANY_SIZE
        threshold = Threshold(request.floors(sizes), reach, quota)
        with call.progress("counting") as step:
            prune = partial(worth_growing, gaps=gaps) if prunes else None
            levels = Growth(engine, counter, threshold, limit, step, prune).search(codes.items.group)
        wanted = [threshold.met(level.group, level.nodes.count) for level in levels]
        wanted = closed(levels, wanted, complete=not (gaps or prunes)) if condensed else wanted
        wanted = [
            kept & (level.size <= max_size[level.group]) for level, kept in zip(levels, wanted, strict=True)
        ]
        tree = Tree(baskets.groups, codes, levels, wanted)
        return tree, threshold, tree.group[np.concatenate(wanted)]

    nouns = Nouns("sequences", "pattern", "sequence")
    return request.search(call, search, sizes, nouns, folds=condensed and not for_rules)


def pattern_limit(request: SequenceRequest, for_rules: bool = False) -> Limit:
    plain = request.kind == "all" and not for_rules
    exact = plain and request.support_given and not request.ranked
    unbounded = request.kind == "closed" and request.max_gap is not None
    ways = advice(
        request.more_support,
        'set max_size with kind "all"' if unbounded else tighten("max_size", request.max_size),
        "set max_gap" if request.max_gap is None else "lower max_gap",
        'set kind to "closed"' if plain else "",
    )
    return Limit(request.max_results if exact else request.most_searched, "frequent patterns", ways)
