"""CART's rule for a rare outcome."""

import numpy as np

from dbmine.algorithms.trees.growing.level import Frontier
from dbmine.algorithms.trees.methods.cart.rule import CartRule
from dbmine.columns.counting.counts import Flags

_FEWEST_EVENTS = 8


class RareOutcomeRule(CartRule):
    def may_split(self, nodes: Frontier) -> Flags:
        """Some cut always sets a handful of events apart, so a node needs more, or a third of them all."""
        row = 1 if self.by_weight else (nodes.roots.weight / nodes.roots.rows)[nodes.root]
        enough = np.minimum(_FEWEST_EVENTS * row, nodes.roots.errors[nodes.root] / 3)
        return super().may_split(nodes) & (nodes.stats.errors >= enough * (1 - 1e-9))  # type: ignore[no-any-return]
