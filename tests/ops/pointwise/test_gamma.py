import math

import pytest
import scipy.integrate
import scipy.special

import opgrad
from opgrad import special
from opgrad.func import grad

from ...closed_forms import check_digits, const

inf, nan = math.inf, math.nan


def test_trigamma_on_both_sides_of_its_poles():
    points = [-7.3, -0.5, 1e-3, 0.5, 3.0, 1e6]
    check_digits(opgrad.polygamma(1, const(points)), scipy.special.polygamma(1, points))


@pytest.mark.parametrize(
    ("a", "x"),
    [(0.01, 1e-8), (0.01, 3.0), (0.5, 1.4), (2.0, 3.1), (3.0, 200.0), (500.0, 480.0), (50.0, 1.0)],
)
def test_incomplete_gamma_is_differentiable_in_its_shape(a, x):
    def integrand(u):
        return (u - scipy.special.digamma(a)) * math.exp(a * u - math.exp(u) - math.lgamma(a))

    limits = (-inf, math.log(x)) if x < a else (math.log(x) + 10, math.log(x))
    expected, _ = scipy.integrate.quad(integrand, *limits, epsabs=0, epsrel=1e-11)
    check_digits(grad(opgrad.igamma)(const(a), const(x)), expected, rtol=1e-9)


def test_zeta_is_differentiable_in_its_exponent():
    check_digits(grad(special.zeta)(const(2.0), const(1.0)), -0.9375482543158438)
