"""Tell from rough bins where no cut of a feature could pay for being chosen, so that it need not be sorted.

It serves nodes that hold small fractions of many rows: they have many cuts, and little to gain.
"""

import numpy as np

from dbmine.algorithms.trees.splits.search import SplitSearch
from dbmine.backends.partition import RoughBins
from dbmine.columns.counting.counts import Flags, Numbers
from dbmine.engines.jit import kernel


def may_pay(bins: RoughBins, search: SplitSearch) -> Flags:
    """For each node, whether a cut's fall in entropy could exceed the log of the number of allowed cuts."""
    total = bins.weights[:, :, 1:].sum(axis=2)
    least = np.broadcast_to(search.least(total.sum(axis=1)), len(total)).astype(np.float64)
    passes = np.zeros(len(total), np.bool_)
    _screen(*bins, total, least, passes)
    return passes


@kernel
def _screen(
    weights: Numbers,
    rows: Numbers,
    copies: Numbers,
    single: Flags,
    totals: Numbers,
    least: Numbers,
    out: Flags,
) -> None:
    """`totals` has the weight of each class that has a value, and `least` that which a side needs, by node.

    The fall is at most the entropy, and by Jensen's inequality at most `total * log(1 + chi_square / total)`.
    """
    n_nodes, n_classes, n_bins = weights.shape
    surplus = np.empty(n_classes)
    for node in range(n_nodes):
        total, low, high = totals[node].sum(), least[node] - 1e-7, least[node] + 1e-7
        if total < 2 * low:
            continue
        left, most, n_cuts = 0.0, -1.0, 0.0
        surplus[:] = 0
        for bin in range(1, n_bins):
            weight, count = 0.0, 0
            for label in range(n_classes):
                weight, count = weight + weights[node, label, bin], count + rows[node, label, bin]
            squares, before, left = 0.0, left, left + weight
            for label in range(n_classes):
                whole = totals[node, label]
                if whole > 0:
                    share, own = whole / total, weights[node, label, bin]
                    far = max(surplus[label] + own * (1 - share), (weight - own) * share - surplus[label])
                    surplus[label] += own - weight * share
                    far = surplus[label] if single[bin] else far
                    squares += far * far / whole
            first, last = max(left if single[bin] else before, low), min(left, total - low)
            if count and first <= last:
                most = max(most, squares * total / min(first * (total - first), last * (total - last)))
                if min(left, total - left) >= high:
                    n_cuts += np.ceil(count / copies[bin]) if before >= high else 1
        entropy = 0.0
        for whole in totals[node]:
            entropy -= whole * np.log(max(whole / total, 1e-300))
        out[node] = most >= 0 and 1.001 * min(entropy, total * np.log1p(most)) >= np.log(max(n_cuts, 1))
