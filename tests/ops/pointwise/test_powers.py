import opgrad

from ...closed_forms import check, check_digits, const, leaf


def test_polynomial_written_with_pow_is_differentiable_at_zero():
    """x**0 is constant, so a polynomial's slope at 0 is its linear coefficient."""
    x = leaf(0.0)
    value = (const([7.0, -3.0, 2.0, 5.0]) * x ** opgrad.arange(4)).sum()
    value.backward()
    check(value, 7.0)
    check(x.grad, -3.0)


def test_float_power_keeps_the_digits_of_a_python_exponent():
    check_digits(opgrad.float_power(opgrad.tensor([3.0]), 0.1), [3**0.1], rtol=1e-15)
