"""Lloyd's iteration: from each cluster's sums, move its centroid to its members' means and modes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dbmine.backends.clusters import TIE, Centroids, ClusterSums, Ints, Matching
from dbmine.backends.memory.clusters import Points
from dbmine.errors import Error


class TooFewRows(Error):
    """Every row is at no distance from some centroid, so another cluster would be empty."""

    def __init__(self, k: int) -> None:
        super().__init__(
            f"k is {k}, but fewer clusters already fit every row exactly: the other rows differ only where "
            "a number is missing, or by too little to measure. Lower k."
        )


@dataclass(frozen=True)
class Solution:
    centroids: Centroids
    sums: ClusterSums
    """Of exactly these centroids."""
    iterations: int
    converged: bool


def lloyd(
    add_up: Callable[[Centroids], ClusterSums],
    centroids: Centroids,
    sample: Points,
    tolerance: Callable[[int], float],
    max_iter: int,
    renumber: bool,
) -> Solution:
    """Iterate from one set of centroids. The `tolerance` may depend on how many moves have been made."""
    moves, (k,) = 0, centroids.shape
    for _ in range(2 * max_iter + 2 * k + 50):
        sums = add_up(centroids)
        if not sums.weight.all():
            centroids = relocate_empty(sample, centroids, sums.weight == 0)
            continue
        order = _by_size(centroids, sums) if renumber else np.arange(k)
        # A tied row goes to the lowest number, so renumbering changes the sizes. Each round favours the
        # largest clusters more, so this ends.
        stale = sums.tied.any() and (np.diff(order) < 0).any()
        centroids, sums = centroids[order], sums[order]
        moved = best_centroids(sums, sample.matching)
        converged = bool(has_converged(sums, centroids, moved, tolerance(moves)))
        if not converged and moves < max_iter:
            centroids, moves = moved, moves + 1
        elif not stale:
            return Solution(centroids, sums, moves, converged)
    raise TooFewRows(k)  # only rounding tells two of the centroids apart


def best_centroids(sums: ClusterSums, matching: Matching) -> Centroids:
    """The centroids that cost least for these clusters. A number that no member has stays at the origin."""
    means = np.divide(sums.sums, sums.present, np.zeros_like(sums.sums), where=sums.present > 0)
    if not matching.halves:
        return Centroids(means, np.zeros((*sums.weight.shape, 0), np.intp))
    # With y as the mode, the members x != y cost the sum of half(x) + half(y). Apart from a constant, that
    # is half(y) * (members - 2 * members with y): least for the commonest y only if the halves are equal.
    weight = sums.weight[..., None]
    costs = matching.by_level * (weight - 2 * sums.counts)
    least = np.minimum.reduceat(costs, matching.starts, axis=-1).repeat(matching.sizes, axis=-1)
    best = costs <= least + (TIE - 1) * matching.by_level * weight
    # Among equals, the first category wins, and NULL comes last.
    starts, sizes = matching.starts.repeat(matching.sizes), matching.sizes.repeat(matching.sizes)
    rank = (np.arange(len(starts)) - starts - 1) % sizes
    first = np.minimum.reduceat(np.where(best, rank, sizes), matching.starts, axis=-1)
    return Centroids(means, (first + 1) % matching.sizes)


def has_converged(sums: ClusterSums, old: Centroids, new: Centroids, tolerance: float) -> Any:
    """For each start, whether no mode changes and the means lower the cost by at most a share of it."""
    shift = np.abs(new.means - old.means)
    shift *= shift > 4e-16 * np.abs(old.means)  # a move in the last bits is the rounding of a sum
    gain = (sums.present * shift**2).sum(axis=(-2, -1))
    return (gain <= tolerance * sums.cost.sum(axis=-1)) & (new.modes == old.modes).all(axis=(-2, -1))


def relocate_empty(points: Points, centroids: Centroids, empty: NDArray[np.bool_]) -> Centroids:
    """Move the centroid of each empty cluster to the row that is worst served, which lowers the cost."""
    centroids, (_, least) = centroids.copy(), points.nearest(centroids[~empty], exact=True)
    for at in np.flatnonzero(empty):
        row = np.argmax(least * TIE >= least.max(), keepdims=True)
        if not least[row] > 0:
            raise TooFewRows(len(empty))
        centroids[at] = points.at(row)[0]
        least = np.minimum(least, points.distances(points.at(row), exact=True)[0])
    return centroids


def _by_size(centroids: Centroids, sums: ClusterSums) -> Ints:
    """The largest first, and equal ones in the order of their centroids."""
    shares = np.round(sums.weight / sums.weight.sum(), 12)
    return np.lexsort([*centroids.modes.T[::-1], *centroids.means.T[::-1].round(9), -shares])
