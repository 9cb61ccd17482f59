"""Find a network's arcs by hill climbing, with restarts from changes to the best network so far."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from dbmine.algorithms.bayes.networks.graph import (
    Arc,
    Constraints,
    Graph,
    arcs,
    distant_ancestors,
    matrix,
    toggled,
)
from dbmine.algorithms.bayes.networks.scores import Families
from dbmine.columns.counting.bins import Floats

_ROUNDING = 1e-11


@dataclass(frozen=True)
class HillClimb:
    families: Families
    constraints: Constraints
    tick: Callable[[], object]

    def score(self, graph: Graph) -> float:
        return sum(self.families(child, parents).score for child, parents in enumerate(graph))

    def climb(self, graph: Graph, tabu: NDArray[np.bool_] | None = None) -> Graph:
        """Add, drop or reverse the arc that gains most, until none gains. A `tabu` pair is left alone."""
        slack = self._slack(graph)
        while True:
            gains = self._moves(graph)
            if tabu is not None:
                gains[:, tabu] = -np.inf
            if (best := gains.max()) <= slack:
                return graph
            reverse, parent, child = np.unravel_index(np.argmax(gains >= best - slack), gains.shape)
            graph = _moved(graph, (int(parent), int(child)), bool(reverse))
            self.tick()

    def restart(self, best: Graph, times: int, seed: int) -> Graph:
        """A climb often points a group of arcs the wrong way, and no single move can turn them.

        So turn the arcs at one node by force, let the rest of the network adapt, and climb again.
        """
        rng = random.Random(seed)
        waiting: list[int] = []
        for _ in range(times):
            waiting = waiting or sorted({n for arc in arcs(best) for n in arc}, key=lambda _: rng.random())
            if not waiting:
                break
            perturbed, turned = self._perturbed(best, waiting.pop(), rng)
            found = self.climb(
                self.climb(perturbed, matrix(len(best), turned + [arc[::-1] for arc in turned]))
            )
            if self.score(found) >= self.score(best) - self._slack(best):
                best = found
        return best

    def _perturbed(self, graph: Graph, node: int, rng: random.Random) -> tuple[Graph, list[Arc]]:
        """Reverse the arcs into a node, or else those out of it, and drop any that cannot be reversed."""
        sides = [[arc for arc in arcs(graph) if arc[end] == node] for end in (0, 1)]
        side = sides[rng.random() < 0.5] or sides[0] or sides[1]
        turned = [arc for arc in side if arc not in self.constraints.required]
        for arc in turned:
            graph = toggled(graph, *arc)
        for parent, child in turned:
            if self._moves(graph)[0, child, parent] > -np.inf:
                graph = toggled(graph, child, parent)
        return graph, turned

    def _moves(self, graph: Graph) -> Floats:
        """The gain from adding or dropping each arc, and from reversing it, (2, n_parents, n_children)."""
        gains = np.array([self.families(child, parents).gains for child, parents in enumerate(graph)]).T
        present, distant = matrix(len(graph), arcs(graph)), distant_ancestors(graph)
        full = present.sum(axis=0) >= self.constraints.max_parents
        gains[self._fixed | (full & ~present) | distant.T] = -np.inf
        reversals = np.where(present, gains + gains.T, -np.inf)
        gains[present.T] = -np.inf
        return np.stack([gains, reversals])

    def _slack(self, graph: Graph) -> float:
        """Equivalent networks differ only by rounding, which must decide nothing."""
        rows = self.families(0, graph[0]).counts.sum()
        return float(_ROUNDING * rows * len(graph))

    @cached_property
    def _fixed(self) -> NDArray[np.bool_]:
        return matrix(len(self.families.sizes), [*self.constraints.required, *self.constraints.forbidden])


def _moved(graph: Graph, arc: Arc, reverse: bool) -> Graph:
    graph = toggled(graph, *arc)
    return toggled(graph, *arc[::-1]) if reverse else graph
