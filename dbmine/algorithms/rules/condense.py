"""Read all, closed or maximal itemsets out of the prefix tree."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.rules.extent import Kind
from dbmine.algorithms.rules.lattice import Lattice
from dbmine.algorithms.rules.thresholds import Threshold
from dbmine.arrays import Flags, Ints, Lists, locate, row_keys


@dataclass(frozen=True)
class Itemsets:
    """Itemsets of one size."""

    items: Ints
    count: Ints
    node: Ints
    """Where each is in the tree, numbered across levels."""

    @property
    def size(self) -> int:
        return int(self.items.shape[1])

    def take(self, kept: Flags) -> "Itemsets":
        return self if kept.all() else Itemsets(self.items[kept], self.count[kept], self.node[kept])


def read_itemsets(lattice: Lattice, threshold: Threshold, kind: Kind, max_size: Ints) -> list[Itemsets]:
    """The frequent itemsets of a kind, by size. Unless all are wanted, the tree must go one size further."""
    found = [
        itemsets.take(threshold.met(lattice.items.group.take(itemsets.items[:, 0]), itemsets.count))
        for itemsets in _with_folded_items(lattice)
    ]
    if kind != "all":
        paths = lattice.paths()
        larger = {itemsets.size - 1: itemsets for itemsets in found}
        found = [
            each.take(~_absorbed(paths, len(lattice.items), each, larger[each.size], kind))
            if each.size in larger
            else each
            for each in found
        ]
    found = [each.take(each.size <= max_size[lattice.items.group].take(each.items[:, 0])) for each in found]
    return [each for each in found if len(each.count)]


def _with_folded_items(lattice: Lattice) -> Iterator[Itemsets]:
    """Complete each node with the perfect extensions of itself and of its prefixes."""
    starts = lattice.starts
    if not lattice.folded:
        for level, start in zip(lattice.levels, starts, strict=False):
            yield Itemsets(level.items, level.count, start + np.arange(len(level)))
        return
    nodes, items = [], []
    inherited = Lists.of_lengths(np.zeros(len(lattice.baskets), dtype=int), np.empty(0, dtype=np.int32))
    for level, start in zip(lattice.levels, starts, strict=False):
        parts = [inherited.join(level.parent), (np.arange(len(level)), level.last)]
        if folded := lattice.folded.get(level.size):
            parts.append((folded.owners, folded.values))
        owners, values = (np.concatenate(column) for column in zip(*parts, strict=True))
        inherited = Lists.of_pairs(owners, values, len(level))
        nodes.append(start + owners)
        items.append(values)
    whole = Lists.of_pairs(np.concatenate(nodes), np.concatenate(items), starts[-1])
    counts = lattice.counts()
    for chosen, rows in whole.by_length():
        yield Itemsets(np.sort(rows, axis=1), counts[chosen], chosen)


def _absorbed(paths: Lists, items: int, itemsets: Itemsets, larger: Itemsets, kind: Kind) -> Flags:
    """Flag the itemsets that are a larger one less an item of its path, with the same count if closed.

    That finds them all. Of the items that could be added to an itemset, take the last in the tree's
    order: the node that stands for their union has no folded item beyond it, and has it on its path.
    """
    keys = row_keys(itemsets.items, items)
    order = np.argsort(keys, kind="stable")
    keys, absorbed = keys[order], np.zeros(len(order), dtype=bool)
    for owners, path in paths.take(larger.node).by_length():
        rows = larger.items[owners]
        for removed in path.T:
            found = locate(keys, row_keys(rows[rows != removed[:, None]].reshape(-1, itemsets.size), items))
            smaller, count = order[found[found >= 0]], larger.count[owners][found >= 0]
            absorbed[smaller if kind == "maximal" else smaller[itemsets.count[smaller] == count]] = True
    return absorbed
