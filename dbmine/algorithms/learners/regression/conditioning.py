"""Least squares for inputs that are nearly collinear, such as two timestamps a minute apart over ten years.

Sums of products hold only half of the digits that part such inputs. So each nearly dependent input is
replaced, row by row, with what the others leave of it, and the products are summed again.
"""

import numpy as np

from dbmine.algorithms.learners.encoding import Encoding, Floats

_WEAK = 1e-9
"""The share of an input's variance, left by the others, below which a single pass is too coarse."""
_NEGLIGIBLE = 1e-13


def residual_basis(scatter: Floats) -> Floats | None:
    """The matrix (n, n) that takes inputs to such residuals, from their products about the means, if any."""
    varied = np.flatnonzero(scatter.diagonal() > _NEGLIGIBLE * scatter.diagonal().max(initial=0))
    scale = np.sqrt(scatter.diagonal()[varied])
    correlation = scatter[np.ix_(varied, varied)] / np.outer(scale, scale)
    if len(varied) < 2 or np.linalg.eigvalsh(correlation)[0] > _WEAK:
        return None
    from scipy.linalg.lapack import dpstrf

    _, pivots, rank, _ = dpstrf(correlation, tol=_WEAK * len(varied))
    strong, weak = pivots[:rank] - 1, pivots[rank:] - 1
    slopes = np.linalg.solve(correlation[np.ix_(strong, strong)], correlation[np.ix_(strong, weak)]).T
    slopes[np.abs(slopes) < _WEAK] = 0  # any slopes give the same model, and few give short SQL
    basis = np.eye(len(scatter))
    basis[np.ix_(varied[weak], varied[strong])] = -slopes * scale[weak, None] / scale[strong]
    return basis


def square_root(scatter: Floats, with_y: Floats, scale: Floats) -> tuple[Floats, Floats]:
    """R (rank, n) and q (rank,) with R'R = scatter and R'q = with_y. `scale` (n,) is each input's length."""
    sizes, axes = np.linalg.eigh(scatter / np.outer(scale, scale))
    real = sizes > _NEGLIGIBLE * len(sizes) ** 0.5 * sizes.max(initial=1)
    roots, axes = np.sqrt(sizes[real]), axes[:, real]
    return (axes * roots).T * scale, (with_y / scale) @ axes / roots


def rounding(encoding: Encoding) -> Floats:
    """How far each encoded input after the constant may be off by rounding alone, shape (width - 1,)."""
    noise = np.full(encoding.width - 1, 1e-12)
    for at, number in enumerate(encoding.numbers):
        precision = 2.0**-23 if number.column.type == "FLOAT" else 2.0**-50
        noise[at] += precision * (1 + abs(number.mean) / number.scale)
    return noise
