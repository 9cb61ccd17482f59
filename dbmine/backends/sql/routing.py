"""Which way each row goes at its node's split: by nested CASEs for a few splits, and by look-ups for any.

An engine sets up buffers for every branch of a CASE, and so runs one of thousands very slowly.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dbmine.backends.splits import UNDECIDED, SplitTable
from dbmine.columns.counting.codes import Ints, bisection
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


class Routing(NamedTuple):
    """A level's splits, with what the column `node` holds for each, which is at most `n_ids`."""

    inputs: Sequence[Input]
    splits: SplitTable
    ids: Ints
    n_ids: int

    def forks(self, children: Sequence[Ints], defaults: Ints) -> Forks | None:
        """From the next node of each split's branches and that of its undecided rows, if all are forks."""
        found = {}
        if len(children) < len(self.splits):
            return None
        for at, (targets, default) in enumerate(zip(children, defaults.tolist(), strict=True)):
            input, keys = self._question(at)
            if len(targets) != 2 or default not in targets or _is_sparse(input, keys):
                return None
            ways = self._ways(at, targets, default)
            if _has_sides(input, keys):
                found[self.ids.item(at)] = _at_cut(input, keys, *ways.tolist())
            else:
                found[self.ids.item(at)] = Fork(flag(ways == targets[0], input.key), *targets.tolist())
        return found

    def next_node(self, children: Sequence[Ints], defaults: Ints, nowhere: int) -> tuple[list[Sql], Sql]:
        """Further columns for the rows, and from those their next node. A surrogate is a further try."""
        by_node = Segments.of_lengths(np.diff(self.splits.own, append=len(self.splits)))
        columns, tries = [], []
        for nth in range(by_node.lengths.max()):
            asked = np.flatnonzero(by_node.offsets == nth)
            undecided = np.where(by_node.lengths == nth + 1, defaults, UNDECIDED)
            ways = [
                self._ways(at, children[node], undecided[node])
                for at, node in zip(asked.tolist(), by_node.index[asked].tolist(), strict=True)
            ]
            own = self._replace(splits=self.splits.take(asked), ids=self.ids[asked])
            more, outcome = own.outcome(nth, compact=True)
            start = own._by_node(1 + Segments.of_lengths(np.array([*map(len, ways)])).starts)
            columns += more
            tries.append(lookup(np.concatenate([[nowhere], *ways]), sql("{a} + {b}", a=start, b=outcome)))
        earlier = [sql("nullif({node}, {none})", node=node, none=UNDECIDED) for node in tries[:-1]]
        return columns, sql("coalesce({tries})", tries=[*earlier, tries[-1]]) if earlier else tries[0]

    def outcome(self, nth: int = 0, compact: bool = False) -> tuple[list[Sql], Sql]:
        """Further columns for the rows, and from those the side of a single cut (1 or 2), or else the code.

        It is 0 for a missing value, and in a node that does not split. If `compact`, a few of very many
        categories are numbered from 1, and all the others follow as one.
        """
        cuts = {kind: np.zeros(len(self.ids), kind) for kind in ("float64", "int64")}
        numbers: dict[Sql, int] = {}
        question = np.empty(len(self.ids), np.int64)
        for at in range(len(self.ids)):
            input, keys = self._question(at)
            answer = input.key
            if _has_sides(input, keys):
                cut = _cut(input, keys)
                cuts[cut.dtype.name][at] = cut[0]
                answer = sql(
                    "CASE WHEN {key} > {cut} THEN 2 WHEN {present} THEN 1 ELSE 0 END",
                    key=input.key,
                    cut=name(f"cut{nth}_{cut.dtype.name}"),
                    present=sql("{key} IS NOT NULL" if input.exact else "{key} > 0", key=input.key),
                )
            elif compact and _is_sparse(input, keys):
                answer = mapping(input.key, {k: n for n, k in enumerate([0, *keys.tolist()])}, len(keys) + 1)
            question[at] = numbers.setdefault(answer, len(numbers) + 1)
        columns = {f"question{nth}": question} | {f"cut{nth}_{kind}": own for kind, own in cuts.items()}
        return (
            [alias(self._by_node(entries), column) for column, entries in columns.items()],
            bisection(name(f"question{nth}"), range(len(numbers)), [0, *numbers]),
        )

    def _question(self, at: int) -> tuple[Input, Ints]:
        return self.inputs[self.splits.feature[at]], self.splits.key[self._routes(at)][:-1]

    def _routes(self, at: int) -> slice:
        return slice(self.splits.routes.starts[at], self.splits.routes.lasts[at] + 1)

    def _ways(self, at: int, targets: Ints, undecided: int) -> Ints:
        """The next node for each compact `outcome` of a split."""
        (input, keys), to = self._question(at), np.append(targets, undecided)
        ways = to[self.splits.branch[self._routes(at)]]
        if _has_sides(input, keys):
            ways = ways[[0, -1]]
        elif not input.categorical:
            ways = ways[np.searchsorted(keys, np.arange(1, input.size))]
        elif not _is_sparse(input, keys):
            listed, ways = ways[:-1], np.full(input.size - 1, ways[-1])
            ways[keys - 1] = listed
        return np.append(to[self.splits.missing[at]], ways)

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
    text = ",".join(map(repr, entries.tolist())).replace("inf", "Infinity")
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


def _has_sides(input: Input, keys: Ints) -> bool:
    """Any other split is on codes."""
    return not input.categorical and len(keys) <= 1


def _is_sparse(input: Input, keys: Ints) -> bool:
    """Whether a test for each category that is listed is shorter than an entry for every code."""
    return input.categorical and input.size > 64 * (len(keys) + 1)


def _cut(input: Input, keys: Ints) -> Numbers:
    """Shape (1,). A split on whether there is a value sends both sides one way, and so may cut anywhere."""
    return input.numbers(keys if len(keys) else np.ones(1, np.int64) * (not input.exact))


def _at_cut(input: Input, keys: Ints, missing: int, low: int, high: int) -> Fork:
    """By the comparison that missing values fail."""
    cut = _cut(input, keys).item()
    if low == high:
        return Fork(sql("{key} IS NULL" if input.exact else "{key} = 0", key=input.key), missing, low)
    if missing == low:
        return Fork(sql("{key} > {cut}", key=input.key, cut=cut), high, low)
    test = "{key} <= {cut}" if input.exact else "{key} BETWEEN 1 AND {cut}"
    return Fork(sql(test, key=input.key, cut=cut), low, high)
