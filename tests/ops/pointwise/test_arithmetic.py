import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgrad

from ...closed_forms import check, const, leaf


def test_broadcast_gradient_is_summed_back_to_each_operand():
    """A gradient is summed over both the added and the stretched axes of its operand."""
    a = np.array([1.0, -2.0, 0.5, 3.0, 4.0, -1.0]).reshape(2, 1, 3)
    b = np.array([[2.0], [-3.0], [0.25], [5.0]])
    upstream = np.arange(24.0).reshape(2, 4, 3) - 7
    x, y = leaf(a), leaf(b)
    (x * y).backward(const(upstream))
    check(x.grad, (upstream * b).sum(axis=1, keepdims=True))
    check(y.grad, (upstream * a).sum(axis=(0, 2)).reshape(4, 1))


def test_broadcasting_against_an_empty_axis_gives_zero_gradient():
    """An axis stretched from length 1 to length 0 is summed back to length 1, giving zeros."""
    scale, rows = leaf([[2.0, -1.0, 4.0]]), leaf(np.zeros((0, 3)))
    total = (rows * scale).sum()
    total.backward()
    check(total, 0.0)
    check(scale.grad, [[0.0, 0.0, 0.0]])
    check(rows.grad, np.zeros((0, 3)))


def test_python_scalar_does_not_widen_a_zero_dim_tangent():
    """A tangent has the dtype of its primal, and Python scalars do not promote float32."""
    x, direction = const(1.5, opgrad.float32), const(2.0, opgrad.float32)
    value, tangent = opgrad.func.jvp(lambda t: t * 0.25 + 3.0, (x,), (direction,))
    check(value, 3.375)
    check(tangent, 0.5)
    assert value.dtype == opgrad.float32
    assert tangent.dtype == opgrad.float32


@pytest.mark.parametrize("name", ["add", "sub", "mul", "true_divide"])
@pytest.mark.parametrize("shapes", [((40, 1, 2), (3, 2)), ((9, 1), (2,)), ((2, 1), (1, 30))])
def test_operands_that_both_stretch_give_a_row_major_result(rng, name, shapes):
    first, second = (rng.uniform(1, 2, shape).astype("float32") for shape in shapes)
    result = getattr(opgrad, name)(opgrad.from_numpy(first), opgrad.from_numpy(second))
    expected = getattr(np, {"sub": "subtract", "mul": "multiply"}.get(name, name))(first, second)
    assert_array_equal(result.numpy(), expected, strict=True)
    assert result.is_contiguous()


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
