"""Rules from frequent itemsets (ap-genrules of Agrawal and Srikant 1994), and their measures."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from math import comb

import numpy as np

from dbmine.algorithms.rules.condense import Itemsets
from dbmine.algorithms.rules.lattice import Lattice
from dbmine.arrays import Flags, Floats, Ints, ranges, slices

MEASURES = ("support", "confidence", "lift", "leverage", "conviction")


@dataclass(frozen=True)
class Rules:
    """Rules as three itemsets each, numbered across the levels of the tree."""

    antecedent: Ints
    consequent: Ints
    union: Ints

    def __len__(self) -> int:
        return len(self.union)

    def take(self, kept: Ints | Flags) -> "Rules":
        return Rules(self.antecedent[kept], self.consequent[kept], self.union[kept])

    @staticmethod
    def gather(parts: list["Rules"]) -> "Rules":
        nothing = np.empty(0, dtype=np.int64)
        return Rules(
            *(np.concatenate([nothing, *(getattr(p, f.name) for p in parts)]) for f in fields(Rules))
        )


class Measures:
    """Each is one division of exact integers, so that it compares exactly with a threshold."""

    def __init__(self, lattice: Lattice) -> None:
        self.counts, self.groups = lattice.counts(), lattice.groups()
        self._baskets = lattice.baskets[self.groups]

    def support(self, rules: Rules) -> Floats:
        return _ratio(self.counts[rules.union], self._baskets[rules.union])

    def confidence(self, rules: Rules) -> Floats:
        return _ratio(self.counts[rules.union], self.counts[rules.antecedent])

    def lift(self, rules: Rules) -> Floats:
        both, left, right, baskets = self._table(rules)
        return _ratio(both * baskets, left * right)

    def leverage(self, rules: Rules) -> Floats:
        both, left, right, baskets = self._table(rules)
        return _ratio(both * baskets - left * right, baskets * baskets)

    def conviction(self, rules: Rules) -> Floats:
        """Infinite for a rule that never fails."""
        both, left, right, baskets = self._table(rules)
        return _ratio(left * (baskets - right), baskets * (left - both))

    def _table(self, rules: Rules) -> tuple[Ints, Ints, Ints, Ints]:
        counts = self.counts
        return (
            counts[rules.union],
            counts[rules.antecedent],
            counts[rules.consequent],
            self._baskets[rules.union],
        )


def _ratio(above: Ints, below: Ints) -> Floats:
    ratio = np.full(len(above), np.inf)
    np.divide(above, below, out=ratio, where=below > 0)
    return ratio


@dataclass(frozen=True)
class Derivation:
    min_confidence: float
    max_consequent: int
    batch: int

    def rules(self, lattice: Lattice, found: list[Itemsets]) -> Iterator[Rules]:
        """Give the confident rules of the itemsets, in batches of bounded size."""
        for itemsets in found:
            size = itemsets.size
            unions = itemsets.node - lattice.starts[size - 1]
            step = max(1, self.batch // (size if self.max_consequent == 1 else 2**size))
            for start in range(0, len(unions), step):
                yield from self._grow_consequents(lattice, size, unions[start : start + step])

    def _grow_consequents(self, lattice: Lattice, size: int, union: Ints) -> Iterator[Rules]:
        """Move items one at a time, in order, to the consequent. Confidence can only fall."""
        level, starts = lattice.level(size), lattice.starts
        antecedent, consequent, position = union, level.group[union], np.zeros_like(union)
        for moved in range(1, min(size - 1, self.max_consequent) + 1):
            left = size - moved
            rule, position = _next_removals(position, left + 1)
            union, antecedent = union[rule], lattice.subsets(left + 1)[antecedent[rule], position]
            confident = level.count[union] / lattice.level(left).count[antecedent] >= self.min_confidence
            rule, position, union, antecedent = (x[confident] for x in (rule, position, union, antecedent))
            if not len(union):
                return
            consequent = lattice.level(moved).find(consequent[rule], level.items[union, position + moved - 1])
            yield Rules(
                starts[left - 1] + antecedent, starts[moved - 1] + consequent, starts[size - 1] + union
            )


def _next_removals(position: Ints, size: int) -> tuple[Ints, Ints]:
    """Pair each itemset with every position from its last removal on, so no subset is met twice."""
    return np.repeat(np.arange(len(position)), size - position), ranges(position, size - position)


def redundant(lattice: Lattice, rules: Rules, batch: int) -> Flags:
    """Flag the rules whose consequent follows as confidently from a part of their antecedent."""
    starts, flags = lattice.starts, np.zeros(len(rules), dtype=bool)
    lefts, sizes = (np.searchsorted(starts, side, side="right") for side in (rules.antecedent, rules.union))
    shapes = lefts * len(starts) + sizes
    for shape in np.unique(shapes).tolist():
        left, size = divmod(shape, len(starts))
        same = np.flatnonzero(shapes == shape)
        for part in slices(np.full(len(same), comb(left, left // 2)), batch):
            alike = rules.take(same[part])
            antecedent, union = alike.antecedent - starts[left - 1], alike.union - starts[size - 1]
            flags[same[part]] = _has_simpler(lattice, left, size, antecedent, union)
    return flags


def _has_simpler(lattice: Lattice, left: int, size: int, antecedent: Ints, union: Ints) -> Flags:
    """Try ever smaller parts of each antecedent, until one is as confident."""
    confidence = lattice.level(size).count[union] / lattice.level(left).count[antecedent]
    found = np.zeros(len(union), dtype=bool)
    rule, position = np.arange(len(union)), np.zeros_like(union)
    while left > 1 and len(rule):
        earlier, position = _next_removals(position, left)
        rule, antecedent, union = rule[earlier], antecedent[earlier], union[earlier]
        removed = lattice.level(left).items[antecedent, position]
        in_union = (lattice.level(size).items[union] < removed[:, None]).sum(axis=1)
        antecedent, union = (
            lattice.subsets(left)[antecedent, position],
            lattice.subsets(size)[union, in_union],
        )
        left, size = left - 1, size - 1
        simpler = lattice.level(size).count[union] / lattice.level(left).count[antecedent]
        found[rule[simpler >= confidence[rule]]] = True
        rule, position, antecedent, union = (x[~found[rule]] for x in (rule, position, antecedent, union))
    return found
