"""Closed patterns: those that are part of no longer pattern with the same count."""

from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from operator import and_

import numpy as np

from dbmine.arrays import Flags, Ints, pair_keys, run_starts
from dbmine.backends.sequences import Patterns


def worth_growing(level: Patterns, *, gaps: bool) -> Flags:
    """Flag the patterns that may begin a closed one (CloSpan, Yan et al. 2003).

    If a longer pattern ends at just the events that a shorter one does, whatever is added to the shorter
    can be added to the longer, and is not closed. Ends that are a subset, and as many, are the same.
    """
    if (previous := level.previous) is None:
        return np.ones(len(level), dtype=bool)
    shadowed, tied = np.zeros(len(previous), dtype=bool), level.steps >= level.n_codes
    for position in range(level.size - 1):
        longer, shorter = _without(level, previous, position)
        same = level.nodes.ends[longer] == previous.nodes.ends[shorter]
        if gaps and position:  # without a whole step in the middle, the rest may be too far apart
            same &= tied[longer, position] | tied[longer, position + 1]
        shadowed[shorter[same]] = True
    return np.asarray(~shadowed[level.nodes.parent])


def closed(levels: list[Patterns], frequent: list[Flags], *, complete: bool) -> list[Flags]:
    """Flag the closed ones among each level's frequent patterns.

    The tree is `complete` if it holds every pattern between two that it holds. Then one more item tells.
    """
    flags = [each.copy() for each in frequent]
    for previous, level, kept in zip(levels, levels[1:], flags, strict=False):
        for position in range(level.size):
            longer, shorter = _without(level, previous, position)
            kept[shorter[level.nodes.count[longer] == previous.nodes.count[shorter]]] = False
    if not complete:
        for alike in _of_equal_count(levels, flags):
            patterns = [levels[size - 1].steps[at].tolist() for size, at in alike]
            for size, at in (alike[place] for place in _contained(patterns, levels[0].n_codes)):
                flags[size - 1][at] = False
    return flags


def _without(level: Patterns, previous: Patterns, position: int) -> tuple[Ints, Ints]:
    """Pair patterns with the one in the tree that lacks their item at a position."""
    steps = np.delete(level.steps, position, axis=1)
    if position < level.size - 1:  # the next item takes over as the first of its time
        steps[level.steps[:, position] < level.n_codes, position] %= level.n_codes
    found = previous.find(steps)
    return np.flatnonzero(found >= 0), found[found >= 0]


def _of_equal_count(levels: list[Patterns], flags: list[Flags]) -> Iterator[list[list[int]]]:
    """The size and place of the flagged patterns of each group and count, largest first, if sizes differ."""
    parts = [
        np.stack([pair_keys(level.group[at], level.nodes.count[at]), np.full(len(at), level.size), at])
        for level, at in zip(levels, map(np.flatnonzero, flags), strict=True)
    ]
    rows = np.hstack(parts[::-1]).T
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    for alike in np.split(rows[:, 1:], np.flatnonzero(run_starts(rows[:, 0]))[1:]):
        if len(alike) and alike[0, 0] > alike[-1, 0]:
            yield alike.tolist()


def _contained(patterns: list[list[int]], n_codes: int) -> Iterator[int]:
    """The places of those patterns, given largest first, that are part of an earlier one."""
    # For two items in order, or for -1 and one item, a bit for each kept pattern that has them.
    holders: dict[tuple[int, int], int] = defaultdict(int)
    kept: list[list[set[int]]] = []
    for place, steps in enumerate(patterns):
        codes, elements = [step % n_codes for step in steps], _elements(steps, n_codes)
        suspects = reduce(and_, (holders[pair] for pair in zip([-1, *codes], codes, strict=False)))
        while suspects and not _is_part(elements, kept[last := suspects.bit_length() - 1]):
            suspects ^= 1 << last
        if suspects:
            yield place
            continue
        for pair in {(first, second) for at, second in enumerate(codes) for first in (-1, *codes[:at])}:
            holders[pair] |= 1 << len(kept)
        kept.append(elements)


def _elements(steps: list[int], n_codes: int) -> list[set[int]]:
    elements: list[set[int]] = []
    for step in steps:
        if step < n_codes:
            elements.append(set())
        elements[-1].add(step % n_codes)
    return elements


def _is_part(part: list[set[int]], whole: list[set[int]]) -> bool:
    rest = iter(whole)
    return all(any(element <= other for other in rest) for element in part)
