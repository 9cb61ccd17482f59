"""The level-wise search for frequent patterns. Each is grown from its prefix, which holds under any gap."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dbmine.algorithms.rules.limits import MAX_RESULTS
from dbmine.algorithms.rules.thresholds import Limit, Threshold
from dbmine.arrays import Flags, Ints
from dbmine.backends.sequences import Extensions, Patterns, SequenceCounter
from dbmine.engines.base import Engine

_WORTH_ESTIMATING = 50_000
"""Patterns expected in the next level. An explosion passes this long before it is costly."""
_SAMPLE = 256
_MARGIN = 10
"""How many times an estimate must exceed the limit. Anything less is left to be counted."""


@dataclass(frozen=True)
class Growth:
    engine: Engine
    counter: SequenceCounter
    threshold: Threshold
    limit: Limit
    progress: Callable[[], object]
    worth_growing: Callable[[Patterns], Flags] | None = None
    """Flags the patterns of a new level that may begin a wanted one. It replaces the usual pruning."""

    def search(self, group: Ints) -> list[Patterns]:
        """The frequent patterns by size, given each code's group. Some may miss a threshold that rose."""
        threshold, items = self.threshold, Extensions.gather([self.counter.count_items()])
        items = Extensions(group[items.step], items.step, items.count, items.ends)
        items = items.take(threshold.met(items.parent, items.count))
        threshold.offer(1, items.parent, items.count)
        levels = [Patterns.of_items(items.take(threshold.met(items.parent, items.count)), len(group))]
        self.limit.check(len(levels[0]))
        estimate_at = _WORTH_ESTIMATING if threshold.quota is None and self.worth_growing is None else np.inf
        while len(live := self._live(top := levels[-1])):
            if top.previous and (expected := len(top) ** 2 / len(top.previous)) > estimate_at:
                self._refuse_explosion(top, live)
                estimate_at = 10 * expected
            if not len(found := self._frequent_extensions(levels, live)):
                break
            levels.append(top.extended(found))
        return levels

    def _live(self, top: Patterns) -> Ints:
        self.threshold.end_level(top.size)
        live = top.nodes.count >= self.threshold.needed[top.group]
        return np.flatnonzero(live & (self.worth_growing or _suffix_grew)(top))

    def _frequent_extensions(self, levels: list[Patterns], live: Ints) -> Extensions:
        top, threshold, most = levels[-1], self.threshold, max(self.limit.most, MAX_RESULTS)
        parts: list[Extensions] = []
        so_far = sum(int(threshold.met(level.group, level.nodes.count).sum()) for level in levels)
        for found in self.counter.count_extensions(top, live, threshold.needed, most):
            if len(found) > most:
                if not parts and threshold.preview(top.size + 1, top.group[found.parent], found.count):
                    return self._frequent_extensions(levels, live)
                self.limit.check(len(found))
            found = found.take(threshold.met(top.group[found.parent], found.count))
            threshold.offer(top.size + 1, top.group[found.parent], found.count)
            parts.append(found)
            if threshold.quota:
                parts = [
                    Extensions.gather([p.take(threshold.met(top.group[p.parent], p.count)) for p in parts])
                ]
            self.limit.check(so_far + sum(map(len, parts)))
            self.progress()
        return Extensions.gather(parts)

    def _refuse_explosion(self, level: Patterns, live: Ints) -> None:
        """Estimate the size of the tree by growing a sample of each level (Knuth 1975)."""
        counter, random = self.counter.fork(), np.random.default_rng(0)
        most, weight, total = max(self.limit.most, MAX_RESULTS), 1.0, 0.0
        with self.engine.scope():
            while len(live) and level.size < self.threshold.max_size.min():
                sample = np.sort(random.choice(live, min(len(live), _SAMPLE), replace=False))
                weight *= len(live) / len(sample)
                found = Extensions.gather(
                    [*counter.count_extensions(level, sample, self.threshold.needed, most)]
                )
                if (total := total + weight * len(found)) > _MARGIN * most:
                    self.limit.check(total)
                level, live = level.extended(found), np.arange(len(found))


def _suffix_grew(level: Patterns) -> Flags:
    """GSP's pruning: a pattern can grow only if it did without its first item. That holds under any gap."""
    if level.previous is None:
        return np.ones(len(level), dtype=bool)
    suffixes = level.steps[:, 1:].copy()
    suffixes[:, 0] %= level.n_codes
    return np.isin(level.previous.find(suffixes), level.nodes.parent)
