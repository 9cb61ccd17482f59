"""Score batches of rows with the kernel that training routes them by. It adds what the SQL adds."""

from __future__ import annotations

import math
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from dbmine.algorithms.ensembles.tree_sum import TreeSum
from dbmine.backends.gradients import N_CODES, CodedTree, FloatArray, IntArray
from dbmine.backends.memory.margins import BLOCK, Routes, add_trees, bin_rows, padded
from dbmine.columns.types import Value
from dbmine.models.trees.tree import Tree

_BAND = N_CODES - 2
"""The cuts that one code can tell apart. A term with more, as imports have, gets a code for each band."""


@dataclass(frozen=True)
class Predictor:
    cuts: FloatArray
    """Shape (n_bands, N_CODES). A category's code is 2 more than its place."""
    term: IntArray
    """Shape (n_bands,)."""
    routes: Routes

    @classmethod
    def of(cls, ensemble: TreeSum) -> Predictor | None:
        """None if some split needs more than one code, as may happen in an imported model."""
        cuts = [
            np.arange(len(keys) + 1) - 0.5 if term.kind == "category" else np.array(keys, np.float64)
            for term, keys in zip(ensemble.terms, ensemble.keys, strict=True)
        ]
        bands = [np.split(own, range(_BAND, len(own), _BAND)) for own in cuts]
        straddles = (
            len(own) > 1 and term.kind == "category" for term, own in zip(ensemble.terms, bands, strict=True)
        )
        if any(straddles) or max(map(len, ensemble.trees)) > 2**16:
            return None
        term = np.arange(len(bands)).repeat([*map(len, bands)])
        first = np.searchsorted(term, range(len(bands))).tolist()
        places = [{key: place for place, key in enumerate(keys, 1)} for keys in ensemble.keys]
        trees = (_coded(tree, places, first) for tree in ensemble.trees)
        routes = Routes.of(trees, len(ensemble.base), np.float64)
        return cls(np.array([padded(band) for own in bands for band in own]), term, routes)

    @property
    def key(self) -> str:
        return sha256(b"".join(array.tobytes() for array in (self.cuts, self.term, *self.routes))).hexdigest()

    def sums(self, terms: FloatArray) -> FloatArray:
        """From shape (n_rows, n_terms), with NaN for NULL, to each output's sum of leaves."""
        if len(self.term) == terms.shape[1]:
            return self._sums(terms)
        blocks = np.split(terms, range(BLOCK, len(terms), BLOCK))
        return np.concatenate([self._sums(block.take(self.term, axis=1)) for block in blocks])

    def _sums(self, terms: FloatArray) -> FloatArray:
        """From shape (n_rows, n_bands)."""
        n_blocks, n_outputs = math.ceil(len(terms) / BLOCK), len(self.routes.values)
        codes, sums = (
            np.zeros((n_blocks, len(self.cuts), BLOCK), np.uint8),
            np.zeros((n_blocks, n_outputs, BLOCK)),
        )
        bin_rows(terms, self.cuts, codes)
        add_trees(codes, sums, *self.routes)
        return sums.transpose(0, 2, 1).reshape(-1, n_outputs)[: len(terms)]


def _coded(tree: Tree, places: list[dict[Value, int]], first: list[int]) -> CodedTree:
    """Its nodes are numbered anew, in the order of their parents. `first` is each term's first band."""
    splits = tree.splits
    order = np.argsort(tree.parent, kind="stable")
    goes_right, start = np.empty((len(splits.node), N_CODES), np.bool_), 0
    bands = [first[feature] for feature in splits.feature]
    for k, (feature, size, right) in enumerate(zip(splits.feature, splits.n_keys, goes_right, strict=True)):
        keys, branches = splits.keys[start : start + size], splits.branches[start + k : start + k + size + 1]
        right[:] = branches[-1]
        if splits.categorical[k]:
            right[[places[feature][key] + 2 for key in keys]] = branches[:-1]
            right[:2] = splits.missing[k]
        else:
            if keys:
                band, below = divmod(places[feature][keys[0]] - 1, _BAND)
                right[: below + 2] = branches[0]
                bands[k] = first[feature] + band
            right[0] = splits.missing[k]
        start += size
    parents = np.argsort(order)[np.array(splits.node, np.int64)]
    values = np.reshape(tree.value, (len(tree), -1))[order]
    return CodedTree(parents, np.array(bands, np.int64), goes_right, values)
