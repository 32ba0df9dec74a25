import pytest

import opgrad
from opgrad.autograd import forward_ad

from ...closed_forms import check, const, derivative


@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 2), (6,), (), (1, 2, 3)])
def test_a_tangent_of_another_size_is_refused_even_if_it_would_broadcast(shape):
    with forward_ad.dual_level(), pytest.raises(RuntimeError) as raised:
        forward_ad.make_dual(opgrad.ones(2, 3), opgrad.ones(shape))
    assert "2, 3" in str(raised.value)
    with pytest.raises(RuntimeError):
        opgrad.func.jvp(opgrad.sin, (opgrad.ones(2, 3),), (opgrad.ones(shape),))


def test_a_tangent_has_the_size_of_a_broadcast_result():
    with forward_ad.dual_level():
        row = forward_ad.make_dual(opgrad.zeros(3), opgrad.tensor([1.0, 2.0, 3.0]))
        check(forward_ad.unpack_dual(row + opgrad.zeros(2, 3)).tangent, [[1.0, 2.0, 3.0]] * 2)


def test_nested_forward_mode_keeps_the_perturbations_apart():
    """An inner derivative treats a variable captured from the outer one as a constant."""

    def outer(x):  # the inner derivative is 2 x y + 0 = 10 x, so outer = 10 x^2
        return x * derivative(lambda y: x * y * y + opgrad.sin(x))(const(5.0))

    check(outer(const(3.0)), 90.0)
    check(derivative(outer)(const(3.0)), 60.0)
