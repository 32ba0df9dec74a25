import math

import pytest

import opgrad
from opgrad import special
from opgrad.func import grad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, const, derivative

inf, nan = math.inf, math.nan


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
        (lambda x: opgrad.logaddexp(x, const(2.0)), 2.0, 0.5, 0.25),
        (lambda x: opgrad.logaddexp(x, const(-inf)), 2.0, 1, 0),
        (lambda x: opgrad.atan2(x, const(1e100)), 1e100, 0.5e-100, -0.5e-200),
        (lambda x: opgrad.xlogy(0, x), 0.0, 0, 0),
        (lambda x: special.chebyshev_polynomial_t(x, 4), 1.0, 16, 80),
    ],
)
@pytest.mark.parametrize("derive", [grad, derivative])
def test_derivatives_hold_in_the_tails_and_at_removable_singularities(
    derive, function, point, first, second
):
    check_digits(derive(function)(const(point)), first)
    check_digits(derive(derive(function))(const(point)), second)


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
        (lambda x: opgrad.fmax(x, const(1.0)), [1.0, nan], [1, 0]),
        (opgrad.nan_to_num, [1.0, nan, inf], [1, 0, 0]),
    ],
)
def test_conventions_at_kinks(function, points, slopes):
    x = const(points).requires_grad_()
    function(x).sum().backward()
    check_digits(x.grad, slopes)
    check_digits(derivative(function)(const(points)), slopes)
