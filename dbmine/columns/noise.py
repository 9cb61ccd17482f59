"""Rounding noise, such as 0.3 beside 0.1 + 0.2, which scaling would blow up into a feature."""

import math
import struct

ONLY_ROUNDING = "a constant: its values differ only by rounding"
"""The reason in the role of such a column."""
_DOUBLE_NOISE, _FLOAT_NOISE = 2.0**-45, 2.0**-22
"""Relative to the values: about a hundred roundings of a DOUBLE, and two of a FLOAT."""
_RESIDUE = 1e-9


def constant_within_rounding(low: float, high: float, single: bool = False) -> float | None:
    """The one value that a column with this range stands for, if its ends differ by rounding alone."""
    reach = max(abs(low), abs(high))
    if low == high or not reach < 1e38 or (low % 1 == 0 and high % 1 == 0):  # whole numbers are exact
        return None
    if reach < _RESIDUE and _few_bits(low) and _few_bits(high):
        return 0.0  # all that is left of a subtraction, as of 0.1 + 0.2 - 0.3
    if high - low > reach * 1e-6 + 1e-44:
        return None
    tidy, other = sorted((low, high), key=lambda end: len(repr(end)))
    once_single = other != 0 and _as_single(tidy) == other and float(f"{other:.7g}") == tidy
    return tidy if once_single or high - low <= reach * (_FLOAT_NOISE if single else _DOUBLE_NOISE) else None


def _few_bits(value: float) -> bool:
    fraction, exponent = math.frexp(value)
    return (fraction * 2**10).is_integer() and exponent > -80


def _as_single(value: float) -> float:
    rounded: float = struct.unpack("f", struct.pack("f", value))[0]
    return rounded
