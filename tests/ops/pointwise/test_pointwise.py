"""Tails, ties and special values of pointwise operators and activations, against closed forms."""

import gc
import math
import operator
import weakref

import numpy as np
import pytest
import scipy.integrate
import scipy.special

import opgrad
import opgrad.nn.functional as F
from opgrad import special
from opgrad.func import grad, jvp

inf, nan = math.inf, math.nan


def double(data):
    return opgrad.tensor(data, dtype=opgrad.float64)


def check(actual, expected, rtol=1e-12):
    np.testing.assert_allclose(actual.detach().numpy(), expected, rtol=rtol)


def slope(function):
    return lambda x: jvp(function, (x,), (opgrad.ones_like(x),))[1]


@pytest.mark.parametrize(
    ("function", "point", "first", "second"),
    [
        (F.elu, -60.0, math.exp(-60), math.exp(-60)),
        (F.elu, 1e4, 1, 0),
        (F.selu, 1e4, 1.0507009873554805, 0),
        (F.celu, 1e4, 1, 0),
        (F.softplus, -60.0, math.exp(-60), math.exp(-60)),
        (lambda x: F.softplus(x, threshold=1e9), 60.0, 1, math.exp(-60)),
        (lambda x: F.softplus(x, threshold=1e9), 1e4, 1, 0),
        (F.logsigmoid, 60.0, math.exp(-60), -math.exp(-60)),
        (F.logsigmoid, -1e4, 1, 0),
        (F.silu, -1e4, 0, 0),
        (F.silu, 60.0, 1, -58 * math.exp(-60)),
        (F.mish, 1e4, 1, 0),
        (F.mish, -60.0, -59 * math.exp(-60), -58 * math.exp(-60)),
        (F.gelu, 1e4, 1, 0),
        (lambda x: F.gelu(x, approximate="tanh"), -1e200, 0, 0),
        (F.softsign, 1e20, 1e-40, -2e-60),
        (F.tanhshrink, 1e-20, 1e-40, 2e-20),
        (special.expit, 60.0, math.exp(-60), -math.exp(-60)),
        (opgrad.expm1, -60.0, math.exp(-60), math.exp(-60)),
        (opgrad.asinh, 1e200, 1e-200, 0),
        (opgrad.sinc, 0.0, 0, -(math.pi**2) / 3),
        (opgrad.sinc, 1e-9, -(math.pi**2) / 3 * 1e-9, -(math.pi**2) / 3),
        (special.i1, 0.0, 0.5, 0),
        (special.bessel_j0, 0.0, 0, -0.5),
        (special.erfcx, 1e8, -1e-16 / math.sqrt(math.pi), 2e-24 / math.sqrt(math.pi)),
        (special.log_ndtr, -1e8, 1e8, -1),
        (special.log_ndtr, 1e4, 0, 0),
        (lambda x: opgrad.logaddexp(x, double(2.0)), 2.0, 0.5, 0.25),
        (lambda x: opgrad.logaddexp(x, double(-inf)), 2.0, 1, 0),
        (lambda x: opgrad.atan2(x, double(1e100)), 1e100, 0.5e-100, -0.5e-200),
        (lambda x: opgrad.xlogy(0, x), 0.0, 0, 0),
        (lambda x: special.chebyshev_polynomial_t(x, 4), 1.0, 16, 80),
    ],
)
@pytest.mark.parametrize("derive", [grad, slope])
def test_derivatives_hold_in_the_tails_and_at_removable_singularities(
    derive, function, point, first, second
):
    check(derive(function)(double(point)), first)
    check(derive(derive(function))(double(point)), second)


@pytest.mark.parametrize(
    ("function", "points", "slopes"),
    [
        (F.relu, [0.0], [0]),
        (lambda x: F.leaky_relu(x, 0.25), [0.0], [0.25]),
        (lambda x: F.elu(x, 0.5), [0.0], [0.5]),
        (F.hardtanh, [-1.0, 1.0], [0, 0]),
        (F.hardswish, [-3.0, 3.0], [0, 1]),
        (lambda x: x.clamp_min(1), [1.0], [1]),
        (lambda x: opgrad.hypot(x, x), [0.0], [0]),
        (lambda x: opgrad.fmax(x, double(1.0)), [1.0, nan], [1, 0]),
        (opgrad.nan_to_num, [1.0, nan, inf], [1, 0, 0]),
    ],
)
def test_conventions_at_kinks(function, points, slopes):
    x = double(points).requires_grad_()
    function(x).sum().backward()
    check(x.grad, slopes)
    check(slope(function)(double(points)), slopes)


def test_impossible_terms_of_a_log_space_sum_get_no_gradient():
    x = double([-inf, -inf, 0.0]).requires_grad_()
    opgrad.logaddexp(opgrad.logaddexp(x[0], x[1]), x[2]).backward()
    check(x.grad, [0, 0, 1])


@pytest.mark.parametrize("alpha", [1.0, 0.3, 0.0, -1.0])
def test_elu_in_place_has_the_derivatives_of_elu(alpha):
    x = double([-2.0, 0.0, 3.0]).requires_grad_()
    hidden = x * 1
    assert F.elu(hidden, alpha, inplace=True) is hidden
    (first,) = opgrad.autograd.grad(hidden.sum(), x, create_graph=True)
    check(first, [alpha * math.exp(-2), alpha, 1])
    check(opgrad.autograd.grad(first.sum(), x)[0], [alpha * math.exp(-2), alpha, 0])


def test_elu_in_place_saves_no_copy_of_its_input():
    hidden = double([-2.0, 3.0]).requires_grad_() * 1
    F.elu(hidden, inplace=True)
    [saved] = [each for each in hidden._node.saved if isinstance(each, np.ndarray)]
    np.testing.assert_allclose(saved, [math.expm1(-2), 3])


def test_relu_lets_go_of_its_input():
    hidden = double([-2.0, 3.0]).requires_grad_() * 1
    memory, result = weakref.ref(hidden._data), F.relu(hidden)
    del hidden
    gc.collect()
    assert result.requires_grad
    assert memory() is None


@pytest.mark.parametrize(
    ("binary", "in_place"),
    [
        (operator.floordiv, operator.ifloordiv),
        (operator.mod, operator.imod),
        (operator.lshift, operator.ilshift),
        (operator.rshift, operator.irshift),
    ],
)
def test_integer_operators_agree_with_python(binary, in_place):
    left, right = [-7, 7, 2**55 + 1], [2, 3, 5]
    x = opgrad.tensor(left)
    assert binary(-7, opgrad.tensor(right)).tolist() == [binary(-7, each) for each in right]
    assert in_place(x, opgrad.tensor(right)) is x
    assert x.tolist() == list(map(binary, left, right))


def test_truncating_division_of_integers_is_exact():
    quotient = opgrad.div(opgrad.tensor([-7, 2**62 + 3]), 2, rounding_mode="trunc")
    assert quotient.tolist() == [-3, 2**61 + 1]


def test_rounding_to_decimals_does_not_overflow():
    check(opgrad.round(double([1e308, 0.125, inf]), decimals=2), [1e308, 0.12, inf])


def test_ldexp_reaches_beyond_the_largest_power_of_two():
    check(opgrad.ldexp(double([2.0**-1000]), opgrad.tensor([2000])), [2.0**1000])


def test_frexp_splits_exactly():
    mantissa, exponent = opgrad.frexp(double([0.0, -6.0, 0.5]))
    assert (mantissa.tolist(), exponent.tolist()) == ([0, -0.75, 0.5], [0, 3, 0])


def test_nextafter_moves_one_step():
    assert opgrad.nextafter(double([1.0, 0.0]), double([2.0, -1.0])).tolist() == [
        1 + 2**-52,
        -5e-324,
    ]


def test_float_power_keeps_the_digits_of_a_python_exponent():
    check(opgrad.float_power(opgrad.tensor([3.0]), 0.1), [3**0.1], rtol=1e-15)


def test_complex_keeps_infinite_parts_apart():
    assert opgrad.complex(double(1.0), double(inf)).item() == complex(1, inf)


def test_trigamma_on_both_sides_of_its_poles():
    points = [-7.3, -0.5, 1e-3, 0.5, 3.0, 1e6]
    check(opgrad.polygamma(1, double(points)), scipy.special.polygamma(1, points))


@pytest.mark.parametrize(
    ("a", "x"),
    [(0.01, 1e-8), (0.01, 3.0), (0.5, 1.4), (2.0, 3.1), (3.0, 200.0), (500.0, 480.0), (50.0, 1.0)],
)
def test_incomplete_gamma_is_differentiable_in_its_shape(a, x):
    def integrand(u):
        return (u - scipy.special.digamma(a)) * math.exp(a * u - math.exp(u) - math.lgamma(a))

    limits = (-inf, math.log(x)) if x < a else (math.log(x) + 10, math.log(x))
    expected, _ = scipy.integrate.quad(integrand, *limits, epsabs=0, epsrel=1e-11)
    check(grad(opgrad.igamma)(double(a), double(x)), expected, rtol=1e-9)


def test_scaled_bessel_and_airy_functions_have_slopes_far_out():
    # To leading order these fall as 1 / sqrt(x). The recurrence leaves about 5 digits here.
    x = double(1e10)
    check(grad(special.i1e)(x), -0.5e-15 / math.sqrt(2 * math.pi), rtol=1e-4)
    check(grad(special.scaled_modified_bessel_k1)(x), -0.5e-15 * math.sqrt(math.pi / 2), rtol=1e-4)
    check(grad(special.airy_ai)(x), 0)


def test_zeta_is_differentiable_in_its_exponent():
    check(grad(special.zeta)(double(2.0), double(1.0)), -0.9375482543158438)


def test_linspace_hits_both_ends_and_differentiates_them():
    assert opgrad.linspace(0.1, 0.7, 7, dtype=opgrad.float64)[[0, -1]].tolist() == [0.1, 0.7]
    check(grad(lambda end: opgrad.linspace(0, end, 5).sum())(double(3.0)), 2.5)
