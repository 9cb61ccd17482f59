"""A column that is constant but for rounding is a constant, to every kind of model."""

import pytest

from dbmine.columns.noise import constant_within_rounding


@pytest.mark.parametrize(
    ("low", "high", "constant"),
    [
        (0.3, 0.1 + 0.2, 0.3),
        (sum([0.1] * 100), 10.0, 10.0),
        (0.0, 0.1 + 0.2 - 0.3, 0.0),
        (9.989999771118164, 9.99, 9.99),
        (1e-17, 3e-17, None),
        (1.7e15, 1.7e15 + 1, None),
        (1e9, 1e9 + 0.001, None),
        (0.0, 0.5, None),
        (float("-inf"), 1.5, None),
    ],
)
def test_what_is_rounding(low, high, constant):
    assert constant_within_rounding(low, high) == constant
