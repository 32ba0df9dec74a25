"""Operators with a formula for one mode only, or with none."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import func
from opgrad.autograd import gradcheck, gradgradcheck

RUNNING = """
- op: running(Tensor x) -> Tensor
  shape: (..., n) -> (..., n)
  dtype: float
  kernel: np.cumsum(np.sin(x), -1)
- op: _tangent(Tensor x, Tensor v) -> Tensor
  shape: (..., n), (..., n) -> (..., n)
  dtype: float
  kernel: np.cumsum(np.cos(x) * v, -1)
- op: _adjoint(Tensor x, Tensor g) -> Tensor
  shape: (..., n), (..., n) -> (..., n)
  dtype: float
  kernel: np.cumsum(g[..., ::-1], -1)[..., ::-1] * np.cos(x)
"""


@pytest.fixture
def running(library):
    def write(entry, opaque="not_implemented"):
        return library(RUNNING, f"running: {entry}\n_tangent: {opaque}\n_adjoint: {opaque}")

    return write


def leaf(*shape, dtype=opgrad.float64):
    rng = np.random.default_rng(shape)
    values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype.is_complex else 0)
    return opgrad.tensor(values, dtype=dtype, requires_grad=True)


def jacobian_at(x):
    return np.tril(np.cos([x.detach().numpy()] * len(x)))


def test_a_forward_formula_alone_gives_every_mode(running):
    f = opgrad.load_ops(running("{forward: 'cumsum(cos(x) * x_t, -1)'}")).running
    assert gradcheck(f, leaf(2, 3), check_forward_ad=True) and gradgradcheck(f, leaf(4))
    assert gradcheck(lambda x: f(x).mul_(2), leaf(3))


@pytest.mark.parametrize(
    ("entry", "opaque"),
    [
        ("{forward: '_tangent(x, x_t)'}", "not_implemented"),
        ("{forward: '_tangent(x, x_t)'}", "non_differentiable"),
        ("finite_differences", "not_implemented"),
    ],
)
def test_an_opaque_tangent_gives_first_derivatives(running, entry, opaque):
    f, x = opgrad.load_ops(running(entry, opaque)).running, leaf(4).detach()
    assert gradcheck(f, leaf(2, 3), check_forward_ad=True)
    compiled = opgrad.compile(func.jacrev(f), fullgraph=True)
    for scale in (1, 2, 3):
        for jacobian in (func.jacrev(f), func.jacfwd(f), compiled):
            assert_allclose(jacobian(x * scale).numpy(), jacobian_at(x * scale), atol=1e-8)
    assert_allclose(func.vmap(func.jacrev(f))(opgrad.stack([x, -x]))[1], jacobian_at(x), atol=1e-8)
    if opaque == "not_implemented":
        for outer in (func.jacrev, func.jacfwd):
            with pytest.raises(NotImplementedError):
                outer(func.jacrev(f))(x)


@pytest.mark.parametrize(
    ("forward", "opaque"),
    [("", "not_implemented"), ("", "non_differentiable"), (", forward: not_implemented",) * 2],
)
def test_an_opaque_adjoint_has_reverse_mode_only(running, forward, opaque):
    entry = f"{{backward: {{x: '_adjoint(x, grad)'}}{forward}}}"
    f = opgrad.load_ops(running(entry, opaque.split()[-1])).running
    jac = opgrad.optim.for_scipy(lambda x: f(x).repeat(2))[1]
    assert_allclose(jac(np.zeros(3)), np.tile(np.tril(np.ones((3, 3))), (2, 1)))
    with pytest.raises(NotImplementedError):
        func.jacfwd(f)(leaf(3))


@pytest.mark.parametrize(
    ("entry", "modes"),
    [
        ("{forward: 'cumsum(cos(x) * x_t, -1)'}", "reverse, forward, second"),
        ("{forward: '_tangent(x, x_t)'}", "reverse, forward, vmap"),
        ("finite_differences", "reverse, forward, vmap"),
        ("{backward: {x: '_adjoint(x, grad)'}}", "reverse mode only"),
        ("{backward: {x: '_adjoint(x, grad)'}, forward: not_implemented}", "reverse mode only"),
        ("{forward: '_tangent(x, x_t)', backward: {x: not_implemented}}", "forward mode only"),
        ("{forward: 1000 * x_t, backward: {x: not_implemented}}", None),
        ("{forward: 1000 * x_t}", None),
        ("{forward: x}", None),
        ("{backward: {x: '2 * _adjoint(x, grad)'}}", None),
    ],
)
def test_check_says_which_modes_there_are(running, command, entry, modes):
    status, output = command("check", running(entry), "--op", "running", "--no-compiled")
    assert status == (modes is None), output
    assert modes is None or modes in output


OTHERS = """
- op: solve(Tensor a, Tensor b) -> Tensor
  shape: (n, n), (n) -> (n)
  kernel: np.linalg.solve(a, b)
- op: running(Tensor x) -> Tensor
  shape: (n) -> (n)
  complex: true
  kernel: np.cumsum(x) * (1j if x.dtype.kind == "c" else 1)
- op: >-
    pair(Tensor x, Tensor? y, Tensor[] zs, float k=2)
    -> (Tensor first, Tensor count, Tensor second)
  shape: x.shape, (), ()
  dtype: {inputs: float, count: int64}
  complex: true
  kernel: np.sin(x) * (k if y is None else y), len(zs), sum((z * z.conj()).sum() for z in zs)
- op: power(Tensor x, Tensor p) -> Tensor
  family: pointwise
  kernel: np.exp(x) ** p
"""
FORWARD = """
solve: {forward: "solve(a, b_t - a_t @ result)"}
running: {forward: linear}
pair:
  forward:
    first: cos(x) * x_t * k if y is None else cos(x) * x_t * y + sin(x) * y_t
    second: builtins.sum((z * conj(t) + conj(z) * t).sum() for z, t in zip(zs, zs_t))
power: {forward: result * p * x_t, backward: {p: non_differentiable}}
"""
NAMES = ("solve", "running", "pair", "power")


@pytest.mark.parametrize("entries", [FORWARD, "\n".join(f"{n}: finite_differences" for n in NAMES)])
def test_any_signature_is_served(library, entries):
    mine = opgrad.load_ops(library(OTHERS, entries))
    cases = [
        (lambda a, b: mine.solve(a + 4 * opgrad.eye(2), b), (leaf(2, 2), leaf(2))),
        (lambda x: mine.power(x, leaf(2, 1).detach()), (leaf(3),)),
        (lambda x: mine.pair(x, None, [x, x.detach().new_ones(1)], 3)[::2], (leaf(2),)),
    ]
    for dtype in (opgrad.float64, opgrad.complex128):
        cases += [
            (mine.running, (leaf(3, dtype=dtype),)),
            (
                lambda x, y, z: mine.pair(x, y, [z, x])[::2],
                [leaf(n, dtype=dtype) for n in (2, 1, 3)],
            ),
        ]
    for f, inputs in cases:
        assert gradcheck(f, tuple(inputs), check_forward_ad=True)
        assert entries != FORWARD or gradgradcheck(f, tuple(inputs))


@pytest.mark.parametrize(
    ("kernel", "points", "slope"),
    [
        ("np.log(x)", [1e-30, 1e-9, 0.05, 1, 1e9], lambda x: 1 / x),
        ("np.exp(x) - 1", [0, 1e-300, 1e-17, 1e-9, 1e-3, 30], np.exp),
        ("np.sin(x)", [1e3, 1e6], np.cos),
        ("np.tanh(x * 1e9)", [0, 1e-9, 2e-9], lambda x: 1e9 / np.cosh(x * 1e9) ** 2),
        ("np.where((x < 0) | (x > 1), np.nan, np.exp(x))", [0, 0.5, 1], np.exp),
        ("np.exp(x) if x.min() >= 0 else 1 / 0", [0, 1e-9, 1], np.exp),
        ("x * x + 1", [1e12, 3], lambda x: 2 * x),
    ],
)
def test_finite_differences_find_their_step(library, kernel, points, slope):
    ops = f"- op: f(Tensor x) -> Tensor\n  family: pointwise\n  kernel: {kernel}"
    f = opgrad.load_ops(library(ops, "f: finite_differences")).f
    x = opgrad.tensor(points, dtype=opgrad.float64, requires_grad=True)
    assert_allclose(opgrad.autograd.grad(f(x).sum(), x)[0], slope(np.array(points)), rtol=1e-6)


def test_the_tolerance_sets_the_step(library):
    ops = "- op: f(Tensor x) -> Tensor\n  family: pointwise\n  tolerance: 1e-6\n"
    f = opgrad.load_ops(library(ops + "  kernel: np.exp(x).round(6)", "f: finite_differences")).f
    x = opgrad.linspace(0, 2, 9, dtype=opgrad.float64)
    assert_allclose(func.grad(lambda x: f(x).sum())(x), x.exp(), rtol=1e-3)


@pytest.mark.parametrize(
    ("helper", "is_refused"),
    [
        ("def f(x, g): return g * np.cos(x)", True),
        ("def f(x, g): return h(g[::-1]) * x\ndef h(v): return np.cumsum(v)", True),
        ("def f(x, g): return g.ctypes.data", True),
        ("from numpy import multiply as f", True),
        ("def f(x, g): return g * x * np.sqrt(len(x)) / np.prod(x.shape)", False),
        ("def f(x, g):\n    x = x.detach().numpy()\n    return g * np.cos(x)", False),
    ],
)
def test_a_numpy_helper_in_a_formula_is_refused(library, command, helper, is_refused):
    ops = "- op: f(Tensor x) -> Tensor\n  kernel: x"
    folder = library(ops, "f: {backward: {x: 'k.f(x, grad)'}}", "imports: [k]")
    (folder / "k.py").write_text(f"import numpy as np\n{helper}")
    status, output = command("gen", folder)
    assert status == is_refused == ("`k.f` does not take tensors" in output), output
