"""Drop the rules that a more general rule already predicts (Srikant and Agrawal 1995, section 2.1)."""

from collections.abc import Iterator

import numpy as np

from dbmine.algorithms.rules.derive import Measures, Rules
from dbmine.algorithms.rules.lattice import Hierarchy, Lattice
from dbmine.arrays import Flags, Floats, Ints, Lists, locate, pair_keys, slices

_ROUNDING = 1e-12


def interesting(
    lattice: Lattice, hierarchy: Hierarchy, rules: Rules, min_interest: float, batch: int
) -> Flags:
    """Flag each rule whose support or confidence is `min_interest` times what is expected of it.

    The expectation comes from its closest interesting ancestors, and must be beaten for each.
    Ancestors have fewer ancestors of their own, so deciding in that order decides them first.
    """
    family = _Family(lattice, hierarchy, rules)
    kept = np.ones(len(rules), dtype=bool)
    above = np.empty((2, 0), dtype=np.int64)
    for generation in family.generations():
        ancestors_of = Lists.of_pairs(above[0], above[1], len(rules))
        links = [above]
        for rule, ancestor in family.ancestors(generation, kept, batch):
            via, remote = ancestors_of.join(ancestor)
            close = ~np.isin(pair_keys(rule, ancestor), pair_keys(rule[via], remote))
            surprise = family.surprise(rule[close], ancestor[close])
            kept[rule[close][surprise < min_interest * (1 - _ROUNDING)]] = False
            links.append(np.stack([rule, ancestor])[:, kept[rule]])
        above = np.concatenate(links, axis=1)
    return kept


class _Family:
    """Finds the rules that differ from a rule only by having ancestors in place of its items."""

    def __init__(self, lattice: Lattice, hierarchy: Hierarchy, rules: Rules) -> None:
        self._lattice, self._rules, self._paths = lattice, rules, lattice.paths()
        self._measures = Measures(lattice)
        self._general = _items_and_their_ancestors(lattice, hierarchy)
        self._log_product = self._paths.totals(np.log(lattice.level(1).count))
        self._ways = np.exp(self._paths.totals(np.log(self._general.lengths))).round().astype(np.int64)
        keys = pair_keys(rules.antecedent, rules.consequent)
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    def generations(self) -> Iterator[Ints]:
        depth = self._paths.totals(self._general.lengths - 1)[self._rules.union]
        return (np.flatnonzero(depth == each) for each in np.unique(depth[depth > 0]))

    def ancestors(self, chosen: Ints, kept: Flags, most: int) -> Iterator[tuple[Ints, Ints]]:
        """Pair each chosen rule with its kept ancestors, in batches of whole rules."""
        rules = self._rules
        on_left, on_right = (np.zeros(len(self._ways), dtype=bool) for _ in range(2))
        on_left[rules.antecedent[kept]] = on_right[rules.consequent[kept]] = True
        for part in slices(self._ways[rules.union[chosen]], most):
            batch = chosen[part]
            lefts = self._generalisations(rules.antecedent[batch], on_left)
            pair, right = self._generalisations(rules.consequent[batch], on_right).join(lefts.owners)
            found = locate(self._keys, pair_keys(lefts.values[pair], right))
            rule, ancestor = batch[lefts.owners[pair]][found >= 0], self._order[found[found >= 0]]
            wanted = kept[ancestor] & (ancestor != rule)
            yield rule[wanted], ancestor[wanted]

    def surprise(self, rule: Ints, ancestor: Ints) -> Floats:
        """The greater ratio of support and of confidence to what the ancestor leads one to expect."""
        own, general, measures = self._rules.take(rule), self._rules.take(ancestor), self._measures
        share = np.exp(self._log_product[own.union] - self._log_product[general.union])
        right_share = np.exp(self._log_product[own.consequent] - self._log_product[general.consequent])
        by_support = measures.support(own) / (measures.support(general) * share)
        by_confidence = measures.confidence(own) / (measures.confidence(general) * right_share)
        return np.asarray(np.maximum(by_support, by_confidence))

    def _generalisations(self, itemsets: Ints, wanted: Flags) -> Lists:
        """For each itemset, the wanted ones that replace any of its items, or none, by ancestors."""
        distinct, inverse = np.unique(itemsets, return_inverse=True)
        owners, general = [], []
        for owner, rows in self._paths.take(distinct).by_length():
            for position in range(rows.shape[1]):
                row, item = self._general.join(rows[:, position])
                owner, rows = owner[row], rows[row]
                rows[:, position] = item
            found = self._lattice.find(np.sort(rows, axis=1))
            owners.append(owner[found >= 0])
            general.append(self._lattice.starts[rows.shape[1] - 1] + found[found >= 0])
        owner, found = np.concatenate(owners), np.concatenate(general)
        return Lists.of_pairs(owner[wanted[found]], found[wanted[found]], len(distinct)).take(inverse)


def _items_and_their_ancestors(lattice: Lattice, hierarchy: Hierarchy) -> Lists:
    items, own = lattice.items, np.arange(len(lattice.items))
    keys = pair_keys(items.group, items.label)
    order = np.argsort(keys)
    item, label = hierarchy.ancestors.join(items.label)
    ancestor = order[locate(keys[order], pair_keys(items.group[item], label))]
    return Lists.of_pairs(np.concatenate([own, item]), np.concatenate([own, ancestor]), len(items))
