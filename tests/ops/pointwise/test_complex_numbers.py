import math

import opgrad

from ...closed_forms import const

inf, nan = math.inf, math.nan


def test_complex_keeps_infinite_parts_apart():
    assert opgrad.complex(const(1.0), const(inf)).item() == complex(1, inf)
