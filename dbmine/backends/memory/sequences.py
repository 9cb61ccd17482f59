"""Count sequences by scanning what follows each end of a pattern (PrefixSpan, Pei et al. 2001)."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dbmine.arrays import Ints, locate, run_starts, slices
from dbmine.backends.sequences import Events, Extensions, Patterns, SequenceCounter
from dbmine.engines.base import Engine
from dbmine.engines.fragments import sql
from dbmine.engines.jit import kernel

EVENT_BYTES = 80
"""For an event, while it is loaded, and then with the id-lists of two levels."""
_TASK = 1 << 15
"""The fewest ends that are worth handing to a thread."""
_AHEAD = 256
SEQUENCE, LATER, REACH = range(3)


class Timeline(NamedTuple):
    """The distinct events, by sequence, time and code. Before each sequence is one at which nothing ends."""

    codes: Ints
    """int32, shape (n_events,)."""
    links: Ints
    """int32, shape (n_events, 3): its SEQUENCE, the first LATER event, and the first out of REACH."""
    n_codes: int


class IdLists(NamedTuple):
    """Pattern `patterns[i]` can end at the events `ends[offsets[i] : offsets[i + 1]]`."""

    patterns: Ints
    offsets: Ints
    ends: Ints


class ScanCounter(SequenceCounter):
    """Holds the id-lists of the deepest level that fits the budget. Deeper ones are made from those."""

    def __init__(self, engine: Engine, events: Events) -> None:
        query = "SELECT sequence, moment, code FROM {rows} AS events ORDER BY sequence, moment, code"
        sequence, moment, code = engine.arrays(sql(query, rows=events.rows)).values()
        starts, gap = np.flatnonzero(run_starts(sequence)), events.max_gap
        del sequence
        codes, links, roots = link_events(
            np.append(starts, len(code)), moment, code, -1 if gap is None else gap
        )
        self._timeline, self._resources = Timeline(codes, links, events.n_codes), engine.resources
        self._root = IdLists(np.zeros(1, dtype=np.int64), np.array([0, len(roots)]), roots)
        self._held: tuple[Patterns | None, IdLists] = None, self._root
        self._longest = int(np.diff(roots, append=len(codes)).max(initial=0))
        self._most_ends = max(self._resources.rows_within(16), len(codes))

    def fork(self) -> Self:
        return copy(self)

    def count_items(self) -> Extensions:
        return self._count(self._root, np.zeros(1, dtype=int), np.ones(1, dtype=int), self._timeline.n_codes)

    def count_extensions(self, level: Patterns, live: Ints, needed: Ints, most: int) -> Iterator[Extensions]:
        for wanted, lists in self._id_lists(level, live):
            ends = level.nodes.ends[wanted]
            room = np.minimum(2 * self._timeline.n_codes, ends * self._longest)  # for a pattern's extensions

            def count(
                task: slice, wanted: Ints = wanted, lists: IdLists = lists, room: Ints = room
            ) -> Extensions:
                return self._count(lists, wanted[task], needed[level.group[wanted[task]]], room[task].sum())

            parts = slices(room, min(self._resources.batch_rows(8), most // 2))
            yield from self._resources.map(
                count, (task for part in parts for task in self._tasks(ends, part))
            )

    def _tasks(self, work: Ints, part: slice) -> Iterator[slice]:
        for task in slices(work[part], max(_TASK, int(work[part].sum()) // (8 * self._resources.threads))):
            yield slice(part.start + task.start, part.start + task.stop)

    def _count(self, lists: IdLists, patterns: Ints, needed: Ints, room: int) -> Extensions:
        found = np.empty((room, 4), dtype=np.int64)
        size = count_steps(self._timeline, lists, locate(lists.patterns, patterns), needed, found)
        return Extensions(*found[:size].T.copy())

    def _id_lists(self, level: Patterns | None, wanted: Ints) -> Iterator[tuple[Ints, IdLists]]:
        """Batches of the wanted patterns, each with id-lists that include theirs."""
        if level is None or level is self._held[0]:
            yield wanted, self._root if level is None else self._held[1]
            return
        parent = level.nodes.parent[wanted] * (level.size > 1)
        for parents, above in self._id_lists(level.previous, np.unique(parent)):
            own = np.flatnonzero((parent >= parents[0]) & (parent <= parents[-1]))
            for batch in slices(level.nodes.ends[wanted[own]], self._most_ends):
                lists = self._project(level, wanted[own[batch]], above, parent[own[batch]])
                if len(lists.patterns) == len(wanted):
                    self._held = level, lists
                yield lists.patterns, lists

    def _project(self, level: Patterns, patterns: Ints, above: IdLists, parent: Ints) -> IdLists:
        offsets = np.append(0, np.cumsum(level.nodes.ends[patterns]))
        ends, steps = np.empty(offsets[-1], dtype=np.int32), level.nodes.step[patterns]
        families = np.append(np.flatnonzero(run_starts(parent)), len(parent))
        rows = locate(above.patterns, parent[families[:-1]])

        def fill(task: slice) -> None:
            bounds = families[task.start : task.stop + 1]
            fill_id_lists(self._timeline, above, rows[task], bounds, steps, offsets, ends)

        list(self._resources.map(fill, self._tasks(np.diff(above.offsets)[rows], slice(0, len(rows)))))
        return IdLists(patterns, offsets, ends)


@kernel
def link_events(starts: Ints, moment: NDArray[Any], code: Ints, max_gap: float) -> tuple[Ints, Ints, Ints]:
    """A timeline's codes and links, and each sequence's opening event. A negative gap is no limit."""
    most, n_sequences = len(code) + len(starts), len(starts) - 1
    codes, links, roots = (
        np.zeros(most, np.int32),
        np.empty((most, 3), np.int32),
        np.empty(n_sequences, np.int32),
    )
    times, size = np.empty(most, moment.dtype), 0
    for sequence in range(n_sequences):
        root = roots[sequence] = size
        size += 1
        for at in range(starts[sequence], starts[sequence + 1]):
            if size == root + 1 or moment[at] != times[size - 1] or code[at] != codes[size - 1]:
                times[size], codes[size] = moment[at], code[at]
                size += 1
        links[root, SEQUENCE], links[root, LATER], links[root, REACH] = sequence, root + 1, size
        later = reach = root + 1
        for event in range(root + 1, size):
            while later < size and times[later] <= times[event]:
                later += 1
            reach = max(reach, later)
            while reach < size and (max_gap < 0 or times[reach] - times[event] <= max_gap):
                reach += 1
            links[event, SEQUENCE], links[event, LATER], links[event, REACH] = sequence, later, reach
    return codes[:size], links[:size], roots


@kernel
def read_ahead(timeline: Timeline, ends: Ints, ahead: Ints) -> None:
    """Copy the first ends' links, and touch their codes. In one tight loop, the cache misses overlap."""
    for at in range(min(len(ends), len(ahead))):
        for link in range(3):
            ahead[at, link] = timeline.links[ends[at], link]
        ahead[at, 3] = timeline.codes[ends[at]] + timeline.codes[min(ends[at] + 12, len(timeline.codes) - 1)]


@kernel
def count_steps(timeline: Timeline, lists: IdLists, rows: Ints, needed: Ints, found: Ints) -> int:
    """Write (pattern, step, count, ends) to `found` for each step with the needed count. Gives how many."""
    codes, n_codes, ahead = timeline.codes, timeline.n_codes, np.empty((_AHEAD, 4), np.int32)
    counts, ends = np.zeros(2 * n_codes, np.int32), np.zeros(2 * n_codes, np.int32)
    last_sequence, seen = np.full(2 * n_codes, -1, np.int32), np.empty(2 * n_codes + 1, np.int32)
    size = 0
    for task in range(len(rows)):
        row, n_seen, scanned = rows[task], 0, 0
        own = lists.ends[lists.offsets[row] : lists.offsets[row + 1]]
        for at in range(len(own)):
            slot = at % _AHEAD
            if slot == 0:
                read_ahead(timeline, own[at:], ahead)
            sequence, later, reach = ahead[slot, SEQUENCE], ahead[slot, LATER], ahead[slot, REACH]
            # Events of the same time, and then the later ones that no earlier end has reached.
            for start, stop, offset in ((own[at] + 1, later, n_codes), (max(later, scanned), reach, 0)):
                for event in range(start, stop):
                    step = np.uint32(codes[np.uint32(event)] + offset)
                    seen[np.uint32(n_seen)] = step
                    n_seen += ends[step] == 0
                    ends[step] += 1
                    counts[step] += last_sequence[step] != sequence
                    last_sequence[step] = sequence
            scanned = reach
        for met in seen[:n_seen]:
            if counts[met] >= needed[task]:
                found[size, 0], found[size, 1] = lists.patterns[row], met
                found[size, 2], found[size, 3] = counts[met], ends[met]
                size += 1
            counts[met], ends[met], last_sequence[met] = 0, 0, -1
    return size


@kernel
def fill_id_lists(
    timeline: Timeline, above: IdLists, rows: Ints, families: Ints, steps: Ints, offsets: Ints, ends: Ints
) -> None:
    """Fill `ends` for the children `families[i] : families[i + 1]` of each parent `rows[i]`."""
    codes, n_codes, ahead = timeline.codes, timeline.n_codes, np.empty((_AHEAD, 4), np.int32)
    cursor = np.full(2 * n_codes, -1, np.int64)
    for family in range(len(rows)):
        row, scanned = rows[family], 0
        for child in range(families[family], families[family + 1]):
            cursor[steps[child]] = offsets[child]
        own = above.ends[above.offsets[row] : above.offsets[row + 1]]
        for at in range(len(own)):
            slot = at % _AHEAD
            if slot == 0:
                read_ahead(timeline, own[at:], ahead)
            later, reach = ahead[slot, LATER], ahead[slot, REACH]
            for start, stop, offset in ((own[at] + 1, later, n_codes), (max(later, scanned), reach, 0)):
                for event in range(start, stop):
                    step = np.uint32(codes[np.uint32(event)] + offset)
                    if cursor[step] >= 0:
                        ends[cursor[step]] = event
                        cursor[step] += 1
            scanned = reach
        for child in range(families[family], families[family + 1]):
            cursor[steps[child]] = -1
