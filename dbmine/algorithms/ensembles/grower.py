"""Grow one tree on a sample of gradients, for boosting and for forests, on either backend."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dbmine.algorithms.ensembles.split_finder import GROWTH, NODE, advance, search_room
from dbmine.backends.gradients import (
    N_CODES,
    CodedTree,
    Draw,
    FloatArray,
    GradientRows,
    IntArray,
    Records,
    Wave,
)
from dbmine.backends.memory.gradient_histograms import run_wave
from dbmine.engines.interrupts import stop_if_interrupted
from dbmine.engines.jit import kernel

_CELLS_PER_CALL = 20_000_000
_WAVE_BYTES = 2**20
"""Histograms that are searched once and not kept should stay in the processor's cache until then."""


@dataclass(frozen=True)
class TreeRules:
    """Sums of hessians are in the loss's own units: for squared error, in rows."""

    max_leaves: int
    max_depth: int | None = None
    min_samples_leaf: int = 1
    l2: float = 0.0
    min_hessian: float = 0.0
    category_smoothing: float = 0.0
    node_features: int | None = None
    """How many features each node draws to choose among. By default it has all of the tree's."""
    batched: bool = False
    """Split the best leaves several at a time, and not strictly best first. It takes far fewer waves."""


@dataclass(frozen=True)
class GrownTree:
    coded: CodedTree
    gain: FloatArray
    """Shape (n_splits,)."""
    cover: FloatArray
    """The sum of the hessians, shape (n_nodes,)."""

    def cut_back(self, n_splits: int) -> "GrownTree":
        """The tree as it was after its first splits."""
        coded, splits, nodes = self.coded, slice(n_splits), slice(2 * n_splits + 1)
        smaller = CodedTree(
            coded.parent[splits], coded.feature[splits], coded.goes_right[splits], coded.values[nodes]
        )
        return GrownTree(smaller, self.gain[splits], self.cover[nodes])

    def with_values(self, values: FloatArray) -> "GrownTree":
        return replace(self, coded=replace(self.coded, values=values))


@kernel
def _grow_held(
    sample: Any,
    tree: Any,
    room: Any,
    wave: Any,
    features: Records,
    usable: IntArray,
    built: IntArray,
    kept: IntArray,
) -> bool:
    """Run waves until the tree is complete. True if it stops short, to let Python see an interrupt.

    numba keeps this with the kernels that it calls, and compiles it again only if this file has changed.
    """
    (splits, routes, waiting, columns), spans, cells = wave, sample[4], 0
    first: Any = np.int64(0)  # a literal would have run_wave compiled once more
    while cells < _CELLS_PER_CALL:
        n_splits, n_nodes = advance(tree, room, wave, features, usable, built, kept)
        if not n_nodes:
            return False
        nodes, width = waiting[:n_nodes], columns.shape[1]
        run_wave(
            sample,
            splits[:n_splits],
            routes[:n_splits],
            nodes,
            columns[:n_nodes],
            built[:n_nodes],
            first,
            width,
        )
        for node in nodes:
            cells += (spans[node, 1] - spans[node, 0] + N_CODES) * width
    return True


class Grower:
    """Holds the room that one tree after another is grown in."""

    def __init__(
        self,
        rows: GradientRows,
        features: Records,
        rules: TreeRules,
        n_usable: int,
        n_channels: int,
        memory: int,
    ) -> None:
        self.features, self.rules = features, rules
        n_leaves, n_nodes = rules.max_leaves, 4 * rules.max_leaves
        shape = (min(rules.node_features or n_usable, n_usable), int(features["n_bins"].max()), n_channels)
        size = 8 * int(np.prod(shape))
        self._subtracts = shape[0] == n_usable and 3 * n_leaves * size < memory
        room = _WAVE_BYTES if rows.concurrent and not self._subtracts else memory // 3
        n_waiting = max(2, min(n_leaves + 1, room // size))
        self.sample = rows.sample(n_nodes)
        self._growth, self._nodes = np.zeros(1, GROWTH), np.zeros(n_nodes, NODE)
        self._sums = np.zeros((n_nodes, 2, n_channels), np.int64)
        self._goes_right = np.zeros((n_nodes, N_CODES), np.bool_)
        self._accepted = np.zeros(n_leaves, np.int64)
        self._open, self._room = np.zeros(n_nodes, np.int64), search_room(n_channels)
        self._wave = (
            np.zeros((n_waiting, 3), np.int64),
            np.zeros((n_waiting, N_CODES), np.bool_),
            np.zeros(n_waiting, np.int64),
            np.zeros((n_waiting, shape[0]), np.int64),
        )
        self._built = np.empty((n_waiting, *shape), np.int64)
        self._kept = np.empty((n_nodes // 2 + 1 if self._subtracts else 1, *shape), np.int64)

    def grow(self, draw: Draw, usable: IntArray, max_leaves: int) -> GrownTree:
        """The tree for the sample that was last drawn, with a Newton step in each node."""
        stop_if_interrupted()
        self._start(draw, max_leaves)
        tree = (self._growth, self._nodes, self._sums, self._goes_right, self._open, self._accepted)
        splits, routes, waiting, columns = self._wave
        if held := self.sample.unshared(columns.shape[1]):
            # A wave then costs nothing of itself, so none need split a node in case that is wanted.
            narrow = tuple(array[:2] for array in self._wave)
            while _grow_held(held, tree, self._room, narrow, self.features, usable, self._built, self._kept):
                stop_if_interrupted()
            return self._finished(draw)
        while True:
            n_splits, n_nodes = advance(
                tree, self._room, self._wave, self.features, usable, self._built, self._kept
            )
            if not n_nodes:
                return self._finished(draw)
            wave = Wave(splits[:n_splits], routes[:n_splits], waiting[:n_nodes], columns[:n_nodes])
            self.sample.histograms(wave, self._built[:n_nodes])

    def _start(self, draw: Draw, max_leaves: int) -> None:
        rules, per_hessian = self.rules, draw.hessian_scale
        self._growth[0] = (
            *(max_leaves, rules.max_depth or max_leaves, draw.counted, self._subtracts, rules.batched),
            min(rules.min_samples_leaf if draw.counted else 1 + int(rules.min_hessian * per_hessian), 2**30),
            max(rules.l2 * per_hessian, 1e-9),
            rules.category_smoothing * per_hessian,
            per_hessian / draw.gradient_scale,
            *(1, 1, 0, 0, 0, 0),
        )
        self._nodes[0] = (0, 0, 0, 0, 0, 0, draw.salt, 0.0, -np.inf, np.inf)

    def _finished(self, draw: Draw) -> GrownTree:
        """Number the accepted nodes in the order of their splits."""
        parents = self._accepted[: self._growth[0]["n_splits"]]
        split = self._nodes[parents]
        kept = np.zeros(2 * len(parents) + 1, np.int64)
        kept[1::2], kept[2::2] = split["left"], split["left"] + 1
        number = np.empty(len(self._nodes), np.int64)
        number[kept] = np.arange(len(kept))
        if draw.n_channels - draw.counted < len(draw.channel):
            sums = self._summed_outputs(kept, number[parents])
        else:
            sums = self._sums[kept, 0, : len(draw.channel)]
        gradients, hessians = (sums >> 32) / draw.gradient_scale, (sums & (2**32 - 1)) / draw.hessian_scale
        bounds = self._nodes[kept, None]
        steps = np.minimum(
            np.maximum(-gradients / (hessians + (self.rules.l2 or 1e-300)), bounds["low"]), bounds["high"]
        )
        coded = CodedTree(number[parents], split["feature"].copy(), self._goes_right[parents], steps)
        return GrownTree(
            coded, split["gain"] * (draw.hessian_scale / draw.gradient_scale**2), hessians.sum(axis=1)
        )

    def _summed_outputs(self, kept: IntArray, parents: IntArray) -> IntArray:
        is_leaf = np.ones(len(kept), np.bool_)
        is_leaf[parents] = False
        leaves = self.sample.sums(kept[is_leaf])
        sums = np.empty((len(kept), leaves.shape[1]), np.int64)
        sums[is_leaf] = leaves
        for k, parent in reversed(list(enumerate(parents.tolist()))):
            sums[parent] = sums[2 * k + 1] + sums[2 * k + 2]
        return sums
