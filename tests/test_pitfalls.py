"""Faults that users of automatic differentiation have run into, with closed-form values."""

import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad.autograd import forward_ad
from opgrad.nn import functional as F


def const(data, dtype=None):
    return opgrad.tensor(data, dtype=opgrad.float64 if dtype is None else dtype)


def leaf(data, dtype=None):
    return opgrad.tensor(data, dtype=opgrad.float64 if dtype is None else dtype, requires_grad=True)


def check(tensor, expected, rtol=1e-10, atol=1e-12):
    """Compare shape and values; NaN never counts as a match."""
    actual, expected = tensor.detach().numpy(), np.asarray(expected)
    assert_array_equal(actual.shape, expected.shape)
    assert_allclose(actual, expected, rtol=rtol, atol=atol, equal_nan=False)


def derivative(f):
    """Forward-mode derivative of a function of one 0-d tensor."""
    return lambda t: opgrad.func.jvp(f, (t,), (opgrad.ones_like(t),))[1]


# Shapes and indices


def test_broadcast_gradient_is_summed_back_to_each_operand():
    """A gradient is summed over both the added and the stretched axes of its operand."""
    a = np.array([1.0, -2.0, 0.5, 3.0, 4.0, -1.0]).reshape(2, 1, 3)
    b = np.array([[2.0], [-3.0], [0.25], [5.0]])
    upstream = np.arange(24.0).reshape(2, 4, 3) - 7
    x, y = leaf(a), leaf(b)
    (x * y).backward(const(upstream))
    check(x.grad, (upstream * b).sum(axis=1, keepdims=True))
    check(y.grad, (upstream * a).sum(axis=(0, 2)).reshape(4, 1))


def test_indexing_accumulates_over_repeated_indices():
    """An element read several times, however its index is spelt, gets the sum of the gradients."""
    x = leaf([5.0, 6.0, 7.0, 8.0])
    x[opgrad.tensor([3, 1, -1, 1, 3])].backward(const([1.0, 2.0, 4.0, 8.0, 16.0]))
    check(x.grad, [0.0, 10.0, 0.0, 21.0])


def test_broadcasting_against_an_empty_axis_gives_zero_gradient():
    """An axis stretched from length 1 to length 0 is summed back to length 1, giving zeros."""
    scale, rows = leaf([[2.0, -1.0, 4.0]]), leaf(np.zeros((0, 3)))
    total = (rows * scale).sum()
    total.backward()
    check(total, 0.0)
    check(scale.grad, [[0.0, 0.0, 0.0]])
    check(rows.grad, np.zeros((0, 3)))


def test_sort_of_a_zero_dim_tensor_is_the_identity():
    """A 0-d tensor accepts dim 0 or -1, and both the result and the gradient stay 0-d."""
    for dim in (0, -1):
        x = leaf(-4.5)
        values, indices = opgrad.sort(x, dim=dim)
        (values * 3).backward()
        check(values, -4.5)
        check(indices, 0)
        check(x.grad, 3.0)


def test_permute_with_negative_dims_is_inverted_in_backward():
    """Negative dims are wrapped before the permutation is inverted."""
    x = leaf(np.zeros((2, 3, 4)))
    upstream = np.arange(24.0).reshape(3, 4, 2)
    x.permute(1, -1, 0).backward(const(upstream))
    check(x.grad, np.einsum("jki->ijk", upstream))


def test_log_softmax_backward_with_strided_input_and_upstream():
    """Memory layout of the input and of the incoming gradient does not change the result."""
    data = np.array([[0.5, -1.0], [2.0, 0.25], [-0.75, 1.5]])
    wide = np.arange(12.0).reshape(2, 6) ** 2
    x = leaf(data)
    F.log_softmax(x.t(), dim=1).backward(const(wide)[:, 1::2])
    upstream = wide[:, 1::2]
    p = np.exp(data.T) / np.exp(data.T).sum(axis=1, keepdims=True)
    check(x.grad, (upstream - p * upstream.sum(axis=1, keepdims=True)).T)


# In-place operations, views and aliasing


def test_overwriting_a_saved_output_never_gives_a_silent_wrong_gradient():
    """After a write to a value that backward needs, backward raises or is still right."""
    data = np.array([0.3, -0.8, 1.1])
    x = leaf(data)
    y = opgrad.tanh(x)
    y[1:].mul_(5.0)
    try:
        y.sum().backward()
    except RuntimeError:
        return
    check(x.grad, np.array([1.0, 5.0, 5.0]) / np.cosh(data) ** 2)


def test_in_place_writes_to_a_transposed_view_update_the_base_tangent():
    """A view and its base share one tangent through every later in-place write."""
    start = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])
    factor = np.array([[2.0, -1.0], [0.5, 3.0], [-2.0, 1.5]])
    direction = np.array([[1.0, 10.0], [2.0, 20.0], [3.0, 30.0]])
    base = const(start)
    view = base.t()
    with forward_ad.dual_level():
        view.mul_(forward_ad.make_dual(const(factor), const(direction)))
        view.mul_(-3.0)
        primal, tangent = forward_ad.unpack_dual(base)
        check(primal, -3 * start * factor.T)
        check(tangent, -3 * start * direction.T)


def test_leaves_never_share_a_grad_buffer():
    """Accumulating into one leaf's .grad leaves every other leaf's .grad unchanged."""
    a, b = leaf([1.0, 2.0, 3.0, 4.0]), leaf([5.0, 6.0, 7.0, 8.0])
    ((a.view(2, 2) + b.view(2, 2)) * const([[1.0, 2.0], [3.0, 4.0]])).sum().backward()
    (a * 10).sum().backward()
    check(a.grad, [11.0, 12.0, 13.0, 14.0])
    check(b.grad, [1.0, 2.0, 3.0, 4.0])


# Normalisation


def test_batch_norm_in_eval_mode_treats_the_statistics_as_constants():
    """With training=False, batch norm is a fixed affine map of each channel."""
    data = np.array([[1.0, -2.0], [4.0, 0.5], [-3.0, 6.0]])
    upstream = np.array([[1.0, 2.0], [-0.5, 3.0], [4.0, -1.0]])
    mean, var, gain = np.array([0.5, -1.0]), np.array([3.5, 8.5]), np.array([1.5, -2.0])
    x, weight, bias = leaf(data), leaf(gain), leaf([0.1, 0.2])
    out = F.batch_norm(x, const(mean), const(var), weight, bias, training=False, eps=0.5)
    out.backward(const(upstream))
    std = np.array([2.0, 3.0])
    check(x.grad, upstream * gain / std)
    check(weight.grad, (upstream * (data - mean) / std).sum(axis=0))
    check(bias.grad, upstream.sum(axis=0))


# Singular points


def test_norm_of_a_zero_row_has_zero_gradient():
    """The 2-norm takes its smallest subgradient, 0, at the origin; other rows are unaffected."""
    x = leaf([[0.0, 0.0], [5.0, -12.0]])
    opgrad.linalg.norm(x, dim=1).sum().backward()
    check(x.grad, [[0.0, 0.0], [5 / 13, -12 / 13]])


def test_polynomial_written_with_pow_is_differentiable_at_zero():
    """x**0 is constant, so a polynomial's slope at 0 is its linear coefficient."""
    x = leaf(0.0)
    value = (const([7.0, -3.0, 2.0, 5.0]) * x ** opgrad.arange(4)).sum()
    value.backward()
    check(value, 7.0)
    check(x.grad, -3.0)


def test_cdist_ignores_coincident_points_in_backward():
    """A pair at distance 0 contributes 0 to the gradient, however the distance is computed."""
    for mode in ("donot_use_mm_for_euclid_dist", "use_mm_for_euclid_dist"):
        a, b = leaf([[1.0, 2.0]]), leaf([[1.0, 2.0], [9.0, 17.0]])
        opgrad.cdist(a, b, compute_mode=mode).sum().backward()
        check(a.grad, [[-8 / 17, -15 / 17]])
        check(b.grad, [[0.0, 0.0], [8 / 17, 15 / 17]])


def test_log_space_sum_gives_zero_gradient_to_impossible_terms():
    """Terms equal to -inf get gradient 0 when the total is finite, however the sum is grouped."""
    data = [-np.inf, -np.inf, np.log(3.0), 0.0]
    flat, grouped = leaf(data), leaf(data)
    opgrad.logsumexp(flat, dim=0).backward()
    check(flat.grad, [0.0, 0.0, 0.75, 0.25])
    opgrad.logaddexp(
        opgrad.logaddexp(grouped[0], grouped[1]), opgrad.logaddexp(grouped[2], grouped[3])
    ).backward()
    check(grouped.grad, [0.0, 0.0, 0.75, 0.25])


def test_tied_maxima_share_the_gradient_equally():
    """amax splits the gradient evenly among ties, so that the shares add up to the whole."""
    x = leaf([[4.0, 1.0, 4.0, 4.0], [0.0, 9.0, 2.0, 9.0]])
    opgrad.amax(x, dim=1).backward(const([6.0, 1.0]))
    check(x.grad, [[2.0, 0.0, 2.0, 2.0], [0.0, 0.5, 0.0, 0.5]])


# Dtypes and complex numbers


def test_python_scalar_does_not_widen_a_zero_dim_tangent():
    """A tangent has the dtype of its primal, and Python scalars do not promote float32."""
    x, direction = const(1.5, opgrad.float32), const(2.0, opgrad.float32)
    value, tangent = opgrad.func.jvp(lambda t: t * 0.25 + 3.0, (x,), (direction,))
    check(value, 3.375)
    check(tangent, 0.5)
    assert value.dtype == opgrad.float32
    assert tangent.dtype == opgrad.float32


def test_complex_matmul_backward_uses_the_conjugate_transpose():
    """The gradient of a real loss with respect to z is dL/dRe(z) + i dL/dIm(z)."""
    a = np.array([[1 + 2j, -1j, 0.5], [3 - 1j, 2 + 0.5j, -2 + 1j]])
    b = np.array([[2 - 1j], [1 + 3j], [-0.5j]])
    x, y = leaf(a, opgrad.complex128), leaf(b, opgrad.complex128)
    ((x @ y).abs() ** 2).sum().backward()
    check(x.grad, 2 * (a @ b) @ b.conj().T)
    check(y.grad, 2 * a.conj().T @ (a @ b))


# Second order and nested forward mode


def test_cumprod_is_twice_differentiable_at_a_zero_factor():
    """Running products are polynomials, so a zero factor is an ordinary point."""

    def f(t):  # (2 + t) + (2 + t) t + (2 + t) t (5 - t) = 2 + 13 t + 4 t^2 - t^3
        return opgrad.cumprod(opgrad.stack([2 + t, t, 5 - t]), dim=0).sum()

    t = leaf(0.0)
    f(t).backward()
    check(t.grad, 13.0)
    check(derivative(f)(const(0.0)), 13.0)
    check(derivative(derivative(f))(const(0.0)), 8.0)


def test_layer_norm_second_derivative_in_forward_mode():
    """The mean and the variance depend on the input at every order of differentiation."""

    def f(t):  # mean 4 and variance 2 t^2, so f = 2 t / sqrt(2 t^2 + 1)
        return F.layer_norm(opgrad.stack([4 + 2 * t, 4 - t, 4 - t]), (3,), eps=1.0)[0]

    t = const(2.0)
    check(f(t), 4 / 3)
    check(derivative(f)(t), 2 / 27)
    check(derivative(derivative(f))(t), -8 / 81)


def test_cdist_has_a_second_derivative():
    """The Hessian of the distance r along the unit direction u is (I - u u^T) / r."""
    a, b = leaf([[4.0, 14.0]]), const([[-1.0, 2.0]])
    (slope,) = opgrad.autograd.grad(opgrad.cdist(a, b).sum(), a, create_graph=True)
    check(slope, [[5 / 13, 12 / 13]])
    (row,) = opgrad.autograd.grad(slope[0, 0], a)
    check(row, [[144 / 2197, -60 / 2197]])


def test_nested_forward_mode_keeps_the_perturbations_apart():
    """An inner derivative treats a variable captured from the outer one as a constant."""

    def outer(x):  # the inner derivative is 2 x y + 0 = 10 x, so outer = 10 x^2
        return x * derivative(lambda y: x * y * y + opgrad.sin(x))(const(5.0))

    check(outer(const(3.0)), 90.0)
    check(derivative(outer)(const(3.0)), 60.0)


# Overflow and underflow


def test_softplus_does_not_overflow():
    """Far from 0, softplus is max(x, 0) with slope 0 or 1, for any beta."""
    x = leaf([-300.0, 0.0, 35.0, 300.0], opgrad.float32)
    y = F.softplus(x, beta=4.0)
    y.sum().backward()
    check(y, [0.0, np.log(2.0) / 4, 35.0, 300.0], rtol=1e-6)
    check(x.grad, [0.0, 0.5, 1.0, 1.0], rtol=1e-6)


def test_logcumsumexp_tangent_survives_a_much_larger_later_element():
    """The tangent of each prefix is a softmax-weighted mean over that prefix alone."""
    x = const([-500.0, -500.0 + np.log(3.0), 600.0])
    _, tangent = opgrad.func.jvp(
        lambda v: opgrad.logcumsumexp(v, dim=0), (x,), (const([2.0, 6.0, -1.0]),)
    )
    check(tangent, [2.0, 5.0, -1.0])


# The graph and the grad mode


def test_backward_through_a_very_long_chain():
    """Graph depth is not limited by Python's recursion limit."""
    x = leaf(2.0)
    y = x
    for _ in range(20_000):
        y = y * 1.0001
    y.backward()
    check(x.grad, 1.0001**20_000, rtol=1e-9)


def test_an_output_saved_for_backward_is_freed_without_the_cycle_collector():
    """An operation that keeps its own result for backward forms no reference cycle."""
    x = leaf([0.5, 1.5])
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        for op in (opgrad.exp, opgrad.tanh, opgrad.sigmoid, opgrad.sqrt):
            y = op(x)
            ref = weakref.ref(y)
            del y
            assert ref() is None
    finally:
        if was_enabled:
            gc.enable()


def test_no_grad_affects_only_the_thread_that_entered_it():
    """Grad mode belongs to one thread, and a new thread starts with it enabled."""
    x = leaf([3.0, -1.0])
    results = []
    with opgrad.no_grad():
        worker = threading.Thread(target=lambda: results.append((x * x).sum()))
        worker.start()
        worker.join()
        assert not (x * x).requires_grad
    results[0].backward()
    check(x.grad, [6.0, -2.0])


@pytest.mark.parametrize("name", ["add", "sub", "mul", "true_divide"])
@pytest.mark.parametrize("shapes", [((40, 1, 2), (3, 2)), ((9, 1), (2,)), ((2, 1), (1, 30))])
def test_operands_that_both_stretch_give_a_row_major_result(rng, name, shapes):
    first, second = (rng.uniform(1, 2, shape).astype("float32") for shape in shapes)
    result = getattr(opgrad, name)(opgrad.from_numpy(first), opgrad.from_numpy(second))
    expected = getattr(np, {"sub": "subtract", "mul": "multiply"}.get(name, name))(first, second)
    assert_array_equal(result.numpy(), expected, strict=True)
    assert result.is_contiguous()
