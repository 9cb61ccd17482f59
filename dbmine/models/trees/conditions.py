"""What the path to a node requires of each column, with the bounds merged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from dbmine.columns.types import Column, Value
from dbmine.models.trees.tree import Split, Tree


@dataclass(frozen=True, slots=True)
class Condition:
    """A set of values of one column. By default, all of them."""

    above: Value | None = None
    up_to: Value | None = None
    among: tuple[Value, ...] | None = None
    """The categories met in training that belong."""
    outside: tuple[Value, ...] | None = None
    """If categories that were not met belong too: those that do not."""
    values: bool = True
    """False if only a missing value can belong."""
    missing: bool = True
    met_missing: bool = False

    def narrowed(self, further: Condition) -> Condition:
        """With a split further down, whose thresholds lie within the bounds so far."""
        among, outside = further.among, further.outside
        if among is None:
            among, outside = self.among, self.outside
        elif self.among is not None and outside is not None:
            # Categories that the lower node did not meet follow its default, even if met above.
            gone = set(outside)
            among = tuple(value for value in self.among if value not in gone)
            outside = None if self.outside is None else tuple(dict.fromkeys([*self.outside, *outside]))
        return Condition(
            self.above if further.above is None else further.above,
            self.up_to if further.up_to is None else further.up_to,
            among,
            outside,
            self.values and further.values,
            self.missing and further.missing,
            self.met_missing or further.met_missing,
        )

    def text(self, column: Column, most: int | None = None) -> str:
        """For people. It has at `most` so many categories, and NULL only if training met it."""
        if not self.values:
            return f"{column.name} IS NULL"
        if self.among is not None:
            listed, is_, in_ = (self.among, "=", "in") if self.among else (self.outside or (), "<>", "not in")
            shown = [column.show(value) for value in listed[:most]]
            shown += [f"and {rest:,} more"] if (rest := len(listed) - len(shown)) else []
            values = f"{is_} {shown[0]}" if len(shown) == 1 else f"{in_} {{{', '.join(shown)}}}"
            text = f"{column.name} {values}"
        elif self.up_to is not None:
            start = "" if self.above is None else f"{column.show(self.above)} < "
            text = f"{start}{column.name} <= {column.show(self.up_to)}"
        elif self.above is not None:
            text = f"{column.name} > {column.show(self.above)}"
        else:
            return f"{column.name} IS NOT NULL"
        return f"{text} or NULL" if self.met_missing and self.missing else text


Path: TypeAlias = dict[int, Condition]
"""By column, in the order in which they first split."""


def branch(split: Split, child: int) -> Condition:
    """What a split requires of the rows that it sends to a child. A child's intervals are neighbours."""
    return _branch(split, child, [at for at, to in enumerate(split.branches) if to == child])


def branches(split: Split, n_branches: int) -> list[Condition]:
    """`branch` for every child of a node, in one pass over what may be thousands of categories."""
    outcomes: list[list[int]] = [[] for _ in range(n_branches)]
    for at, child in enumerate(split.branches):
        outcomes[child].append(at)
    return [_branch(split, child, mine) for child, mine in enumerate(outcomes)]


def _branch(split: Split, child: int, mine: Sequence[int]) -> Condition:
    above = up_to = among = outside = None
    if mine and split.categories is None:
        above = split.thresholds[mine[0] - 1] if mine[0] else None
        up_to = split.thresholds[mine[-1]] if mine[-1] < len(split.thresholds) else None
    elif split.categories and (mine or split.other == child):
        theirs = (value for value, to in zip(split.categories, split.branches, strict=True) if to != child)
        among = tuple([split.categories[at] for at in mine])
        outside = tuple(theirs) if split.other == child else None
    values = bool(mine) or split.other == child
    return Condition(above, up_to, among, outside, values, split.missing == child, split.met_missing)


def leaf_paths(tree: Tree) -> Iterator[tuple[int, Path]]:
    """Each leaf's position and path, in order. Surrogates play no part."""
    pending: list[tuple[int, Path]] = [(0, {})]
    while pending:
        position, path = pending.pop()
        if not (children := tree.children[position]):
            yield position, path
            continue
        split = tree.splits_at[position][0]
        so_far = path.get(split.feature, Condition())
        for child, further in zip(reversed(children), reversed(branches(split, len(children))), strict=True):
            pending.append((child, {**path, split.feature: so_far.narrowed(further)}))
