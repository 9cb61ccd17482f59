"""Turn a solution into a model: original units, each segment's traits, and the dendrogram."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dbmine.algorithms.clusters.lloyd import Solution, best_centroids
from dbmine.algorithms.clusters.model import Clustering
from dbmine.algorithms.clusters.space import Category, Space
from dbmine.algorithms.clusters.stored import Center, Merge, Mismatch, Scale, Segment, Trait, Trial
from dbmine.backends.clusters import TIE, Centroids, ClusterSums
from dbmine.backends.memory.clusters import Points
from dbmine.call import Call
from dbmine.columns.types import Value
from dbmine.models.fitted import About

_TRAITS = 30


def clustering(
    call: Call,
    space: Space,
    found: Solution,
    trials: list[Trial],
    silhouette: float | None,
    labels: tuple[str, ...],
) -> Clustering:
    """The chosen trial gets the model's own cost and share, and keeps the silhouette that chose it."""
    sums, overall, (k,) = found.sums, found.sums.overall(), found.centroids.shape
    own = Trial(k, float(overall.cost[0]), silhouette, float(sums.weight.min() / overall.weight[0]), True)
    by_k = {trial.k: trial for trial in trials}
    by_k[k] = replace(by_k.get(k, own), cost=own.cost, smallest_share=own.smallest_share)
    segments = [
        Segment(
            size=round(sums.rows[at]),
            weight=float(sums.weight[at]),
            cost=float(sums.cost[at]),
            center=_center(space, found.centroids[at]),
            traits=_traits(space, sums[at], overall[0]),
        )
        for at in range(k)
    ]
    return Clustering(
        About.of(call, space.training),
        scales=tuple(map(Scale, space.origins.tolist(), space.factors.tolist())),
        mismatches=tuple(_mismatch(category, space.chi_square) for category in space.categories),
        gamma=space.gamma if space.numbers and space.categories else None,
        segments=tuple(segments),
        overall=_center(space, best_centroids(overall, space.matching)[0]),
        merges=tuple(_merges(space, found)),
        trials=tuple(by_k[each] for each in sorted(by_k)),
        iterations=found.iterations,
        silhouette=silhouette,
        labels=labels,
    )


def _center(space: Space, centroid: Centroids) -> Center:
    modes = [_value(category, code) for category, code in zip(space.categories, centroid.modes, strict=True)]
    return Center(tuple((centroid.means / space.factors + space.origins).tolist()), tuple(modes))


def _value(category: Category, code: int) -> Value | None:
    return category.coding.values[code - 1] if 0 < code <= len(category.coding.values) else None


def _mismatch(category: Category, chi_square: bool) -> Mismatch:
    seen = np.flatnonzero(category.frequencies).tolist() if chi_square else []
    return Mismatch(
        category.cost, tuple((_value(category, at), float(category.frequencies[at])) for at in seen)
    )


def _traits(space: Space, own: ClusterSums, overall: ClusterSums) -> tuple[Trait, ...]:
    """What sets a cluster apart most, in standard deviations of a number or of a category's flag."""
    traits = []
    for at, (number, origin) in enumerate(zip(space.numbers, space.origins.tolist(), strict=True)):
        if own.present[at]:
            here, usual = (float(s.sums[at] / s.present[at]) / number.factor for s in (own, overall))
            effect = (here - usual) / number.deviation if number.deviation else 0.0
            traits.append(Trait(number.feature.name, None, here + origin, usual + origin, effect))
    for category, start in zip(space.categories, space.matching.starts, strict=True):
        codes = slice(start, start + category.coding.size)
        shares, usuals = (s.counts[codes] / s.weight for s in (own, overall))
        code = int(np.round(shares - usuals + 1e-6 * shares, 12).argmax())
        here, usual = float(shares[code]), float(usuals[code])
        effect = (here - usual) / (usual * (1 - usual)) ** 0.5 if 0 < usual < 1 - 1e-12 else 0.0
        traits.append(Trait(category.coding.feature.name, _value(category, code), here, usual, effect))
    return tuple(sorted(traits, key=lambda trait: -round(abs(trait.effect), 9))[:_TRAITS])


def _merges(space: Space, found: Solution) -> Iterator[Merge]:
    """Ward's linkage, by the recurrence of Lance and Williams. In k-means, a height is the rise in cost."""
    centroids, weights = found.centroids, found.sums.weight.copy()
    terms = np.vstack(
        [centroids.means.T, np.zeros((2, len(weights)))]
    )  # exact distances need only the numbers
    as_points = Points(terms, [], centroids.modes.T, weights, space.matching)
    rises = as_points.distances(centroids, exact=True) / (1 / weights + 1 / weights[:, None])
    np.fill_diagonal(rises, np.inf)
    nodes = list(range(1, len(weights) + 1))
    for node in range(len(weights) + 1, 2 * len(weights)):
        a, b = sorted(divmod(int(np.argmax(rises <= rises.min() * TIE)), len(weights)))
        height = float(rises[a, b])
        yield Merge(nodes[a], nodes[b], height)
        total = weights + weights[a] + weights[b]
        parts = (weights + weights[a]) / total * rises[a] + (weights + weights[b]) / total * rises[b]
        rises[a] = rises[:, a] = parts - weights / total * height
        rises[b] = rises[:, b] = np.inf
        weights[a], nodes[a] = weights[a] + weights[b], node
