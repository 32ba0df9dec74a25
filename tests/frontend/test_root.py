"""`optimize.root`, against roots whose closed forms the operators can differentiate."""

import itertools

import pytest

import opgrad
from opgrad import func
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.optimize import root
from opgrad.testing import assert_close


def double(data, **options):
    return opgrad.tensor(data, dtype=opgrad.float64, **options)


def cube_root(a):
    return root(lambda x: x**3 - a, opgrad.ones_like(a))


def test_a_root_has_the_derivatives_of_what_its_function_captures():
    def solve(a):
        return root(lambda x: x**3 + a * x - 2, double([3.0]))

    a = double(1.0, requires_grad=True)
    solve(a).sum().backward()
    assert [solve(a).item(), a.grad.item()] == pytest.approx([1, -0.25], rel=1e-14)
    assert gradcheck(solve, a, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(solve, a)


@pytest.mark.parametrize("modes", list(itertools.product([func.jacfwd, func.jacrev], repeat=3)))
def test_third_derivatives_in_every_mix_of_modes(modes):
    f = cube_root
    for mode in modes:
        f = mode(f)
    assert f(double(8.0)).item() == pytest.approx(10 / 27 * 8 ** (-8 / 3), rel=1e-11)


def test_the_plain_tape_reaches_any_order():
    a = double(8.0, requires_grad=True)
    got, expected = cube_root(a), a ** (1 / 3)
    for _ in range(5):
        got, expected = (opgrad.autograd.grad(y, a, create_graph=True)[0] for y in (got, expected))
        assert_close(got, expected, rtol=1e-10, atol=0)


def test_vmap_meta_and_compile():
    a = double([[1.0, 8.0], [27.0, 1e-6]])
    assert_close(func.vmap(func.vmap(cube_root))(a), a ** (1 / 3))
    slopes = a ** (-2 / 3) / 3
    assert_close(func.vmap(func.grad(lambda a: cube_root(a).sum()))(a), slopes)
    assert_close(func.grad(lambda a: func.vmap(cube_root)(a).sum())(a), slopes)
    assert_close(func.jvp(func.vmap(cube_root), (a,), (opgrad.ones_like(a),))[1], slopes)
    signs = func.vmap(lambda x0: root(lambda x: x * x - 4, x0))(double([-1.0, 1.0]))
    assert_close(signs, double([-2.0, 2.0]))
    with pytest.raises(RuntimeError, match="cannot read or branch"):
        func.vmap(lambda a: root(lambda x: x - a if x > 0 else x + a, double(1.0)))(a[0])
    shaped = a.to("meta").requires_grad_()
    assert opgrad.autograd.grad(cube_root(shaped).sum(), shaped)[0].shape == a.shape
    compiled = opgrad.compile(cube_root)
    with pytest.warns(UserWarning):
        for each in (*a, *a):
            assert_close(compiled(each), each ** (1 / 3))


def test_backward_does_not_see_variables_that_changed_since():
    def implicit_euler(rate):
        y, time = double([1.0]), double(0.0)
        for _ in range(3):
            time += 0.5
            y = root(lambda new: new - y + time * (rate * new), y)  # noqa: B023
        return y

    def exact(rate):
        return 1 / ((1 + 0.5 * rate) * (1 + rate) * (1 + 1.5 * rate))[None]

    assert_close(func.hessian(implicit_euler)(double(0.7)), func.hessian(exact)(double(0.7)))
    assert gradgradcheck(implicit_euler, double(0.7, requires_grad=True))


class Cube(opgrad.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, grad):
        return 3 * ctx.saved_tensors[0] ** 2 * grad


def filled(x, a):
    out = opgrad.zeros_like(a)
    out[0] = x[0] ** 3 - a[0]
    out[1] = x[1] ** 3
    out[1:] -= a[1]
    return out


def rescaled(x, a):
    factor = a * 1
    first = x**3 / factor.clone() + 0 * (x + factor)
    factor /= a
    return first - factor


RESIDUALS = {
    "writes": filled,
    "writes to what it captured": rescaled,
    "writes to x": lambda x, a: x.pow_(3).sub_(a),
    "branches": lambda x, a: x**3 - a if x[0] > 1.5 else x**3 - 8,
    "a Function": lambda x, a: Cube.apply(x) - a,
    "a gradient": lambda x, a: func.grad(lambda x: (Cube.apply(x) * x / 4 - a * x).sum())(x),
    "a root": lambda x, a: root(lambda y: y / x - x * x, opgrad.ones_like(x)) - a,
    "lists and masks": lambda x, a: opgrad.stack([x**3, -a]).sum(0)[opgrad.ones(2) > 0],
    "a sparse matrix": lambda x, a: opgrad.eye(2).double().to_sparse() @ x**3 - a,
    "sparse values": lambda x, a: opgrad.sparse_coo_tensor([[0, 1]] * 2, 1 / a) @ x**3 - 1,
}


@pytest.mark.parametrize("name", RESIDUALS)
def test_what_the_function_may_do(name):
    def total(a):
        return root(lambda x: RESIDUALS[name](x, a), double([1.0, 1.0])).sum()

    a = double([8.0, 3.0], requires_grad=True)
    (slope,) = opgrad.autograd.grad(total(a), a, create_graph=True)
    assert_close(slope, a ** (-2 / 3) / 3)
    assert_close(opgrad.autograd.grad(slope.sum(), a)[0], -2 / 9 * a ** (-5 / 3))


def test_a_module_gets_gradients():
    opgrad.manual_seed(0)
    layer, x = opgrad.nn.Linear(3, 3), opgrad.zeros(2, 3)
    found = root(lambda x: layer(x).tanh() / 2 - x, x)
    for _ in range(40):
        x = layer(x).tanh() / 2
    got, expected = (opgrad.autograd.grad(y.sum(), [*layer.parameters()]) for y in (found, x))
    assert_close(got, expected)


@pytest.mark.parametrize("method", ["hybr", "lm", "broyden1"])
@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
def test_no_root_is_an_error(method, dtype):
    for f in (
        lambda x: x**2 + 1,
        lambda x: 1e-20 * (x**2 + 1),
        lambda x: x.sin() + 2,
        lambda x: opgrad.stack([x[0] - 1e12, x[1] ** 2 + 1]),
        lambda x: (-x).sqrt(),
    ):
        options = {"maxiter": 20} if method == "broyden1" else None
        with pytest.raises(RuntimeError, match="did not converge"):
            root(f, opgrad.ones(2, dtype=dtype), method=method, options=options)


@pytest.mark.parametrize("units", [1e-20, 1.0, 1e12])
def test_units_do_not_matter(units):
    expected = double([units, 2.0])
    assert_close(
        root(lambda x: x**2 - expected**2, double([max(3 * units, 1), 1.0])),
        expected,
        rtol=1e-12,
        atol=0,
    )


def test_a_root_at_zero():
    for f in (lambda x: x * x, lambda x: x**3, lambda x: (x + 0.1).exp() - 1.1051709180756475):
        assert abs(root(f, double(1.0)).item()) < 1e-15


def test_bad_functions_are_refused():
    with pytest.raises(ValueError, match="1 equations in 2 unknowns"):
        root(lambda x: x.sum(), opgrad.ones(2))
    with pytest.raises(TypeError, match="must return a tensor"):
        root(lambda x: 1.0, opgrad.ones(1))
    with pytest.raises(TypeError, match="must be real"):
        root(lambda x: x - 1j, opgrad.ones(1))
