import opgrad

from ...closed_forms import check_digits, const


def test_ldexp_reaches_beyond_the_largest_power_of_two():
    check_digits(opgrad.ldexp(const([2.0**-1000]), opgrad.tensor([2000])), [2.0**1000])


def test_frexp_splits_exactly():
    mantissa, exponent = opgrad.frexp(const([0.0, -6.0, 0.5]))
    assert (mantissa.tolist(), exponent.tolist()) == ([0, -0.75, 0.5], [0, 3, 0])


def test_nextafter_moves_one_step():
    assert opgrad.nextafter(const([1.0, 0.0]), const([2.0, -1.0])).tolist() == [
        1 + 2**-52,
        -5e-324,
    ]
