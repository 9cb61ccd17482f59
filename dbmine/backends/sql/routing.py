"""A level's splits as one CASE expression, which gives each row's next node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from dbmine.backends.splits import UNDECIDED, SplitTable
from dbmine.columns.counting.codes import Ints, bisection
from dbmine.columns.counting.counts import Flags, Numbers
from dbmine.columns.counting.inputs import Input
from dbmine.engines.fragments import Sql, literal, name, sql, type_name

NODE = name("node")


class Fork(NamedTuple):
    """A split with two outcomes. Each is written once, so it can be a whole subtree."""

    test: Sql
    met: int
    unmet: int


Routes: TypeAlias = Mapping[int, Fork | Sql]
"""For each node that splits, the next node of its rows."""


def routes_of(
    inputs: Sequence[Input], splits: SplitTable, children: Sequence[Ints], defaults: Ints
) -> list[Fork | Sql]:
    """For each node that splits, from the next node of each of its branches and that of undecided rows."""
    found: list[Fork | Sql] = []
    runs, own = splits.routes, splits.own.tolist()
    for first, stop, targets, default in zip(
        own, [*own[1:], len(splits)], children, defaults.tolist(), strict=True
    ):
        tries = []
        for at in range(first, stop):
            input, routes = inputs[splits.feature[at]], slice(runs.starts[at], runs.lasts[at] + 1)
            to = np.append(targets, default if at == stop - 1 else UNDECIDED)
            keys, ways, missing = (
                splits.key[routes][:-1],
                to[splits.branch[routes]],
                to.item(splits.missing[at]),
            )
            tries.append(_next_node(input, keys, ways, missing))
        asked = [sql("nullif({node}, {none})", node=node, none=UNDECIDED) for node in tries[:-1]]
        node = sql("coalesce({tries})", tries=[*asked, tries[-1]]) if asked else tries[0]
        if len(targets) != 2 or default not in targets:
            found.append(node)
        elif not asked and input.categorical and _is_dense(input, keys):
            found.append(
                Fork(flag(_by_code(input, keys, ways, missing) == targets[0], input.key), *targets.tolist())
            )
        elif not asked and not input.categorical and len(keys) == 1:
            found.append(_at_cut(input, input.numbers(keys).item(), ways.item(0), ways.item(1), missing))
        else:
            found.append(Fork(sql("{node} = {first}", node=node, first=targets.item(0)), *targets.tolist()))
    return found


def nested(path: Sequence[Routes], nowhere: int) -> Sql:
    """A row's node below some levels, from its `node` above them. All but the last have only forks."""

    def below(depth: int, node: int) -> Sql | int:
        if depth == len(path):
            return node
        if not isinstance(route := path[depth].get(node, nowhere), Fork):
            return route
        met, unmet = below(depth + 1, route.met), below(depth + 1, route.unmet)
        return sql("CASE WHEN {test} THEN {met} ELSE {unmet} END", test=route.test, met=met, unmet=unmet)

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
    return sql(
        "CAST(string_split({entries}, ',') AS {type}[])[CAST({position} AS INTEGER) + 1]",
        entries=literal(text),
        type=type_name("DOUBLE" if entries.dtype.kind == "f" else "INTEGER"),
        position=position,
    )


def flag(flags: Flags, position: Sql) -> Sql:
    """`flags[position]`."""
    bits = literal((flags.view(np.uint8) + ord("0")).tobytes().decode())
    return sql("get_bit(CAST({bits} AS BIT), CAST({position} AS INTEGER)) = 1", bits=bits, position=position)


def _at_cut(input: Input, cut: float, low: int, high: int, missing: int) -> Fork:
    """By the comparison that missing values fail."""
    if missing == low:
        return Fork(sql("{key} > {cut}", key=input.key, cut=cut), high, low)
    test = "{key} <= {cut}" if input.exact else "{key} BETWEEN 1 AND {cut}"
    return Fork(sql(test, key=input.key, cut=cut), low, high)


def _next_node(input: Input, keys: Ints, ways: Ints, missing: int) -> Sql:
    """`ways` has the next node for each cut or category, and then for the rest."""
    if input.exact:
        present = bisection(input.key, input.numbers(keys).tolist(), ways.tolist())
        return sql(
            "CASE WHEN {x} IS NULL THEN {none} ELSE {some} END", x=input.key, none=missing, some=present
        )
    if not input.categorical:
        return bisection(input.key, [0, *keys.tolist()], [missing, *ways.tolist()])
    if len(keys) < 4 or not _is_dense(input, keys):
        return mapping(
            input.key, dict(zip([0, *keys.tolist()], [missing, *ways.tolist()], strict=False)), ways.item(-1)
        )
    return lookup(_by_code(input, keys, ways, missing), input.key)


def _is_dense(input: Input, keys: Ints) -> bool:
    """Whether an entry for every code is shorter than a test for each that is listed."""
    return input.size <= 64 * len(keys)


def _by_code(input: Input, keys: Ints, ways: Ints, missing: int) -> Ints:
    table = np.full(input.size, ways[-1])
    table[0], table[keys] = missing, ways[:-1]
    return table
