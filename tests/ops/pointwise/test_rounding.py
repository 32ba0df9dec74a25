import math

import opgrad

from ...closed_forms import check_digits, const

inf, nan = math.inf, math.nan


def test_rounding_to_decimals_does_not_overflow():
    check_digits(opgrad.round(const([1e308, 0.125, inf]), decimals=2), [1e308, 0.12, inf])
