"""Ways to multiply a gradient of the log loss by the inverse of its Hessian, exact or nearly."""

import itertools
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeAlias

import numpy as np

from dbmine.algorithms.learners.blocks import Block
from dbmine.algorithms.learners.encoding import Floats
from dbmine.algorithms.learners.losses import cross_entropy
from dbmine.algorithms.learners.regression.least_squares import about_means
from dbmine.algorithms.learners.regression.sums import Sums
from dbmine.engines.resources import Resources

Inverse: TypeAlias = Callable[[Floats], Floats]


def from_blocks(
    resources: Resources, blocks: Iterable[Block], weights: Floats, l2: float, share: float
) -> Inverse:
    """The whole Hessian across several classes, on a sample that is a `share` of the rows."""
    width = weights.shape[1]

    def curvature(block: Block) -> Floats:
        rooted = block.matrix() * np.sqrt(block.w)
        chances = cross_entropy(block.scores(weights), block.y)[1]
        spread = (chances[:, None] * rooted).reshape(weights.size, -1)
        hessian: Floats = -(spread @ spread.T)
        for at, own in enumerate(np.split(spread @ rooted.T, len(weights))):
            hessian[at * width : (at + 1) * width, at * width : (at + 1) * width] += own
        return hessian

    inverse = np.linalg.inv(sum(resources.map(curvature, blocks), l2 * np.eye(weights.size))) * share
    return lambda gradient: (inverse @ gradient.ravel()).reshape(weights.shape)


def from_sums(sums: Sums, l2: float) -> Inverse:
    """Centring the inputs parts the intercepts, which have no penalty, from the other weights."""
    weight, means, inputs = about_means(sums.gram)
    count = len(sums.mixing)
    # Raising every class's score alike changes nothing, so that direction has no curvature of its own.
    mixing = sums.mixing / weight + (1 / count**2 if count > 1 else 0) + 1e-12 * np.eye(count)
    solve = _exact_solver(inputs, l2) if count == 1 else _kronecker_solver(mixing, inputs, l2)

    def inverse(gradient: Floats) -> Floats:
        slopes = solve(gradient[:, 1:] - np.outer(gradient[:, 0], means))
        return np.column_stack([np.linalg.solve(mixing, gradient[:, 0]) / weight - slopes @ means, slopes])

    return inverse


def _exact_solver(inputs: Floats, l2: float) -> Inverse:
    """An inverse costs three solutions, so it is made only for a Hessian that serves again."""
    hessian, uses = inputs + l2 * np.eye(len(inputs)), itertools.count()
    inverse = cache(lambda: np.linalg.inv(hessian))
    return lambda gradient: gradient @ inverse() if next(uses) else np.linalg.solve(hessian, gradient.T).T


def _kronecker_solver(mixing: Floats, inputs: Floats, l2: float) -> Inverse:
    (by_class, left), (by_input, right) = np.linalg.eigh(mixing), np.linalg.eigh(inputs)
    sizes = np.maximum(np.outer(by_class, by_input), 0) + l2
    return lambda gradient: left @ (left.T @ gradient @ right / sizes) @ right.T


def corrected(inverse: Inverse, history: Iterable[tuple[Floats, Floats]], gradient: Floats) -> Floats:
    """The two-loop recursion of L-BFGS (Nocedal, 1980), over pairs of a move and the gradient's change."""
    shares = []
    for moved, turned in reversed(pairs := list(history)):
        shares.append(np.vdot(moved, gradient) / np.vdot(moved, turned))
        gradient = gradient - shares[-1] * turned
    step = inverse(gradient)
    for (moved, turned), share in zip(pairs, reversed(shares), strict=True):
        step = step + (share - np.vdot(turned, step) / np.vdot(moved, turned)) * moved
    return step
