"""Which way each row goes at its node's split: by nested CASEs for a few splits, and by look-ups for any.

An engine sets up buffers for every branch of a CASE, and so runs one of thousands very slowly.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import msgspec
import numpy as np

from dbmine.backends.splits import UNDECIDED, SplitTable
from dbmine.columns.counting.codes import Ints, bisection, doubles
from dbmine.columns.counting.counts import Flags, Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.columns.counting.segments import Segments
from dbmine.engines.fragments import Sql, alias, join, literal, name, sql, type_name

NODE = name("node")


class Fork(NamedTuple):
    """A split with two outcomes. Each is written once, so it can be a whole subtree."""

    test: Sql
    met: int
    unmet: int


Forks: TypeAlias = Mapping[int, Fork]
"""By node."""


@dataclass(frozen=True)
class Routing:
    """A level's splits, with what the column `node` holds for each, which is at most `n_ids`.

    `children` has the next node of every branch of each node's own split, and `defaults` that of its
    undecided rows.
    """

    inputs: Sequence[Input]
    splits: SplitTable
    ids: Ints
    n_ids: int

    def forks(self, children: Ints, defaults: Ints) -> Forks | None:
        """None unless all the splits are forks."""
        splits, (has_sides, is_sparse) = self.splits, self._kinds
        if len(defaults) < len(splits) or (splits.n_branches != 2).any() or is_sparse.any():
            return None
        if not ((pairs := children.reshape(-1, 2)) == defaults[:, None]).any(axis=1).all():
            return None
        ways, found = self._ways(children, splits.children.starts, defaults), {}
        for at, own in enumerate(np.split(ways, self._outcomes.starts[1:])):
            input = self.inputs[splits.feature[at]]
            if has_sides[at]:
                found[self.ids.item(at)] = _at_cut(
                    input, input.numbers(self._cuts[[at]]).item(), *own.tolist()
                )
            else:
                found[self.ids.item(at)] = Fork(flag(own == pairs[at, 0], input.key), *pairs[at].tolist())
        return found

    def next_node(self, children: Ints, defaults: Ints, nowhere: int) -> tuple[list[Sql], Sql]:
        """Further columns for the rows, and from those their next node. A surrogate is a further try."""
        by_node = Segments.of_lengths(np.diff(self.splits.own, append=len(self.splits)))
        columns, tries = [], []
        for nth in range(by_node.lengths.max()):
            node = by_node.index[asked := np.flatnonzero(by_node.offsets == nth)]
            undecided = np.where(by_node.lengths == nth + 1, defaults, UNDECIDED)
            own = replace(self, splits=self.splits.take(asked), ids=self.ids[asked])
            ways = own._ways(children, self.splits.children.starts[node], undecided[node])
            more, outcome = own.outcome(nth, compact=True)
            start = own._by_node(1 + own._outcomes.starts)
            columns += more
            tries.append(lookup(np.append(nowhere, ways), sql("{a} + {b}", a=start, b=outcome)))
        earlier = [sql("nullif({node}, {none})", node=node, none=UNDECIDED) for node in tries[:-1]]
        return columns, sql("coalesce({tries})", tries=[*earlier, tries[-1]]) if earlier else tries[0]

    def outcome(self, nth: int = 0, compact: bool = False) -> tuple[list[Sql], Sql]:
        """Further columns for the rows, and from those the side of a single cut (1 or 2), or else the code.

        It is 0 for a missing value, and in a node that does not split. If `compact`, a few of very many
        categories are numbered from 1, and all the others follow as one.
        """
        splits, (has_sides, is_sparse) = self.splits, self._kinds
        listed, real = is_sparse & compact, np.array([input.real for input in self.inputs])[splits.feature]
        kind = np.where(listed, -1 - np.arange(len(splits)), 2 * splits.feature + has_sides)
        _, firsts, question = np.unique(kind, return_index=True, return_inverse=True)
        answers = []
        for at in firsts.tolist():
            answer = (input := self.inputs[splits.feature[at]]).key
            if has_sides[at]:
                answer = sql(
                    "CASE WHEN {key} > {cut} THEN 2 WHEN {present} THEN 1 ELSE 0 END",
                    key=input.key,
                    cut=name(f"{'real' if input.real else 'whole'}_cut{nth}"),
                    present=sql("{key} IS NOT NULL" if input.exact else "{key} > 0", key=input.key),
                )
            elif listed[at]:
                keys = splits.key[splits.routes.starts[at] : splits.routes.lasts[at]].tolist()
                answer = mapping(input.key, {key: n for n, key in enumerate([0, *keys])}, len(keys) + 1)
            answers.append(answer)
        cuts = self._cuts * has_sides
        columns: dict[str, Numbers] = {f"question{nth}": question + 1}
        columns |= {f"real_cut{nth}": doubles(cuts * real), f"whole_cut{nth}": cuts * ~real}
        return (
            [alias(self._by_node(entries), column) for column, entries in columns.items()],
            bisection(name(f"question{nth}"), range(len(answers)), [0, *answers]),
        )

    @cached_property
    def _of_inputs(self) -> tuple[Flags, Flags, Ints]:
        """For each split: whether its input is categorical, whether it is exact, and its number of codes."""
        each = np.array([(i.categorical, i.exact, i.size) for i in self.inputs])[self.splits.feature].T
        return each[0] > 0, each[1] > 0, each[2]

    @cached_property
    def _kinds(self) -> tuple[Flags, Flags]:
        """The splits that have two sides, and those that list few of many categories. Others go by code."""
        (categorical, _, size), n_keys = self._of_inputs, self.splits.n_keys
        return ~categorical & (n_keys <= 1), categorical & (size > 64 * (n_keys + 1))

    @cached_property
    def _cuts(self) -> Ints:
        """Each first key. A split on whether there is a value sends both sides one way, wherever it cuts."""
        return np.where(
            self.splits.n_keys > 0, self.splits.key[self.splits.routes.starts], ~self._of_inputs[1]
        )

    @cached_property
    def _outcomes(self) -> Segments:
        """A run for each split, of its compact outcomes."""
        has_sides, is_sparse = self._kinds
        return Segments.of_lengths(
            np.select([has_sides, is_sparse], [3, self.splits.n_keys + 2], self._of_inputs[2])
        )

    def _ways(self, children: Ints, first_child: Ints, undecided: Ints) -> Ints:
        """The next node for each of the `_outcomes`."""
        splits, routes, split, outcome = (
            self.splits,
            self.splits.routes,
            self._outcomes.index,
            self._outcomes.offsets,
        )
        listed, wanted = routes.index << 32 | splits.key.clip(0, 2**31), split << 32 | outcome
        route, last = np.searchsorted(listed, wanted), routes.lasts[split]
        route = np.where(self._of_inputs[0][split] & (listed[route] != wanted), last, route)
        in_turn = np.minimum(routes.starts[split] + outcome - 1, last)
        route = np.where(np.logical_or(*self._kinds)[split], in_turn, route)
        branch = np.where(outcome == 0, splits.missing[split], splits.branch[route])
        return np.where(branch == UNDECIDED, undecided[split], children[first_child[split] + branch])

    def _by_node(self, entries: Numbers) -> Sql:
        every = np.zeros(self.n_ids + 1, entries.dtype)
        every[self.ids] = entries
        return lookup(every, NODE)


def nested(path: Sequence[Forks], nowhere: int) -> Sql:
    """A row's node below some levels, from its `node` above them."""

    def below(depth: int, node: int) -> Sql | int:
        whens = []  # one CASE of several tests is quicker than a CASE in each ELSE
        while depth < len(path) and (fork := path[depth].get(node)):
            depth, node = depth + 1, fork.unmet
            whens.append(sql("WHEN {test} THEN {met}", test=fork.test, met=below(depth, fork.met)))
        last = node if depth == len(path) else nowhere
        return sql("CASE {whens} ELSE {last} END", whens=join(" ", whens), last=last) if whens else last

    return mapping(NODE, {node: below(0, node) for node in path[0]}, nowhere)


def mapping(number: Sql, results: Mapping[int, Sql | int], otherwise: int) -> Sql:
    """The result for a number that is never NULL or negative, by bisection."""
    tops = sorted({top for key in results for top in (key - 1, key) if top >= 0})
    return bisection(number, tops, [*(results.get(top, otherwise) for top in tops), otherwise])


def lookup(entries: Numbers, position: Sql) -> Sql:
    """`entries[position]`. As one text, an array parses far faster than as a list of literals."""
    if (entries == entries[0]).all():
        return literal(entries.item(0))
    if entries.dtype.kind == "f":
        text = ",".join(map(repr, entries.tolist())).replace("inf", "Infinity")
    else:
        text = msgspec.json.encode(entries.tolist())[1:-1].decode()
    whole = "INTEGER" if np.abs(entries.astype(np.float64)).max() < 2**31 else "BIGINT"
    return sql(
        "CAST(string_split({entries}, ',') AS {type}[])[CAST({position} AS INTEGER) + 1]",
        entries=literal(text),
        type=type_name("DOUBLE" if entries.dtype.kind == "f" else whole),
        position=position,
    )


def flag(flags: Flags, position: Sql) -> Sql:
    """`flags[position]`."""
    bits = literal((flags.view(np.uint8) + ord("0")).tobytes().decode())
    return sql("get_bit(CAST({bits} AS BIT), CAST({position} AS INTEGER)) = 1", bits=bits, position=position)


def _at_cut(input: Input, cut: float, missing: int, low: int, high: int) -> Fork:
    """By the comparison that missing values fail."""
    if low == high:
        return Fork(sql("{key} IS NULL" if input.exact else "{key} = 0", key=input.key), missing, low)
    if missing == low:
        return Fork(sql("{key} > {cut}", key=input.key, cut=cut), high, low)
    test = "{key} <= {cut}" if input.exact else "{key} BETWEEN 1 AND {cut}"
    return Fork(sql(test, key=input.key, cut=cut), low, high)
