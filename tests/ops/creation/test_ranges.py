import opgrad
from opgrad.func import grad

from ...closed_forms import check_digits, const


def test_linspace_hits_both_ends_and_differentiates_them():
    assert opgrad.linspace(0.1, 0.7, 7, dtype=opgrad.float64)[[0, -1]].tolist() == [0.1, 0.7]
    check_digits(grad(lambda end: opgrad.linspace(0, end, 5).sum())(const(3.0)), 2.5)
