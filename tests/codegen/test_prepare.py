"""The field `prepare`: a value that a call shares with the calls in its own formulas."""

import gc
import threading
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad import func
from opgrad.autograd import gradcheck, gradgradcheck
from opgrad.utils.checkpoint import checkpoint

KERNELS = """
import time
import weakref
import numpy as np

made, alive = [], weakref.WeakSet()

class Factors:
    def __init__(self, a, size):
        self.inverse, self.busy = np.linalg.inv(a), False
        made.append(size)
        alive.add(self)

    def solve(self, b, transposed):
        assert not self.busy
        self.busy = True
        time.sleep(0)
        found = np.einsum("...ji,...j" if transposed else "...ij,...j", self.inverse, b)
        self.busy = False
        return found
"""
OPS = """
- op: solve(Tensor a, Tensor b) -> Tensor
  shape: (..., n, n), (..., n) -> (..., n)
  dtype: float
  samples: ["invertible(3), t(3)"]
  prepare: {lu: "k.Factors(a, b.shape[-1])"}
  kernel: lu.solve(b, False)
- op: _adjoint(Tensor rhs, Tensor matrix) -> Tensor
  shape: (..., n), (..., n, n) -> (..., n)
  dtype: float
  prepare: {factors: "k.Factors(matrix, rhs.shape[-1])"}
  kernel: factors.solve(rhs, True)
- op: inverse(Tensor a) -> Tensor
  shape: (n, n) -> (n, n)
  dtype: float
  samples: ["invertible(3)"]
  prepare:
    twice: 2 * a
    kept: np.linalg.inv(twice / 2)
  kernel: kept
- op: scaled(Tensor x, Tensor y) -> Tensor
  family: pointwise
  dtype: float
  prepare: {factor: np.exp(y)}
  kernel: x * factor
"""
DERIVATIVES = """
solve:
  backward:
    let: s = _adjoint(grad, a)
    a: -s[..., None] * result[..., None, :]
    b: s
_adjoint:
  backward:
    let: s = solve(matrix, grad)
    matrix: -result[..., None] * s[..., None, :]
    rhs: s
inverse:
  backward: {a: -inverse(a).mT @ grad @ inverse(a).mT}
scaled:
  partials: {x: "scaled(1, y)", y: result}
"""


@pytest.fixture
def mine(library):
    folder = library(OPS, DERIVATIVES, "imports: [k]")
    (folder / "k.py").write_text(KERNELS)
    return opgrad.load_ops(folder)


def system():
    rng = np.random.default_rng(0)
    return opgrad.tensor(rng.normal(size=(3, 3)) + 4 * np.eye(3)), opgrad.tensor(rng.normal(size=3))


def backward(f, *inputs, order=1):
    leaves = [each.clone().requires_grad_() for each in inputs]
    value = f(*leaves)
    for step in range(order):
        value = opgrad.autograd.grad(value.square().sum(), leaves, create_graph=step < order - 1)[0]
    return value


MODES = {
    "backward": backward,
    "third order": lambda f, a, b: backward(f, a, b, order=3),
    "jacrev": lambda f, a, b: func.jacrev(f)(a, b),
    "jacfwd": lambda f, a, b: func.jacfwd(f)(a, b),
    "hessian": lambda f, a, b: func.hessian(f)(a, b),
    "forward twice": lambda f, a, b: func.jacfwd(func.jacfwd(f))(a, b),
    "vmap": lambda f, a, b: func.vmap(f, (None, 0))(a, a),
    "jacrev in vmap": lambda f, a, b: func.vmap(func.jacrev(f), (0, None))(a.expand(2, 3, 3), b),
    "backward of vmap": lambda f, a, b: backward(func.vmap(f, (None, 0)), a, a),
}


def test_one_factorisation_serves_every_mode(mine):
    for name, mode in MODES.items():
        mine._source.k.made.clear()
        found = mode(mine.solve, *system())
        assert len(mine._source.k.made) == 1, name
        assert_allclose(found.numpy(), mode(opgrad.linalg.solve, *system()).numpy(), atol=1e-14)


@pytest.mark.parametrize(
    "entry", ["{forward: 'solve(a, b_t - a_t @ result)'}", "finite_differences"]
)
def test_a_derived_reverse_mode_reuses_the_value(library, entry):
    folder = library(OPS[: OPS.index("- op: _adjoint")], f"solve: {entry}", "imports: [k]")
    (folder / "k.py").write_text(KERNELS)
    mine, (a, b) = opgrad.load_ops(folder), system()
    assert_allclose(func.jacrev(mine.solve, 1)(a, b), np.linalg.inv(a.numpy()), rtol=1e-7)
    assert len(mine._source.k.made) == 1


def test_compiled_code_factorises_once_for_each_matrix(mine):
    def twice(solve):
        return lambda a, b: solve(a * 2, solve(a, b))

    f, made = twice(mine.solve), mine._source.k.made
    compiled = opgrad.compile(f, fullgraph=True)
    runs = {
        lambda a, b: backward(compiled, a, b): MODES["backward"],
        lambda a, b: backward(compiled, a, b, order=3): MODES["third order"],
        opgrad.compile(func.jacrev(f), fullgraph=True): MODES["jacrev"],
    }
    for run, mode in runs.items():
        for scale in (1, 2, 3):
            made.clear()
            a, b = system()
            found = run(a * scale, b)
        assert len(made) == 2
        assert_allclose(found.numpy(), mode(twice(opgrad.linalg.solve), a * 3, b).numpy())


def test_nothing_is_shared_between_calls_nor_stale_after_a_write(mine):
    array, b = np.eye(2), opgrad.ones(2, dtype=opgrad.float64, requires_grad=True)
    a = opgrad.from_numpy(array)
    results = [mine.solve(a, b), mine.solve(a, b)]
    assert len(mine._source.k.made) == 2
    array *= 2  # which no version counts
    assert opgrad.autograd.grad(results[0].sum(), b)[0].tolist() == [0.5, 0.5]
    for f in (mine.solve, opgrad.compile(mine.solve)):
        for scale in (1, 2, 4, 8):
            array[:] = scale * np.eye(2)
            assert f(a, b).tolist() == [1 / scale] * 2


def test_a_value_lives_no_longer_than_its_graph(mine):
    alive, (a, b) = mine._source.k.alive, system()
    gc.disable()
    try:
        kept = mine.solve(a, b)
        assert not alive
        kept = mine.solve(a, b.requires_grad_())
        assert len(alive) == 1
        kept.sum().backward()
        assert not alive
        node = weakref.ref(mine.solve(a, b).grad_fn)
        assert node() is None and not alive
        kept = checkpoint(mine.solve, a, b)
        assert not alive
        kept.sum().backward()
    finally:
        gc.enable()


def test_threads_take_turns_with_a_value(mine):
    a, b = system()
    result, found = mine.solve(a, b.requires_grad_()).sum(), []

    def work():
        found.extend(opgrad.autograd.grad(result, b, retain_graph=True)[0] for _ in range(50))

    threads = [threading.Thread(target=work) for _ in range(4)]
    for method in (threading.Thread.start, threading.Thread.join):
        list(map(method, threads))
    assert len(mine._source.k.made) == 1
    assert_allclose(opgrad.stack(found).numpy(), [np.linalg.inv(a.numpy()).sum(0)] * 200)


def test_a_write_to_a_result_does_not_reach_the_value(mine):
    a = system()[0].requires_grad_()
    assert gradcheck(lambda a: mine.inverse(a).mul_(3), a) and gradgradcheck(mine.inverse, a)


def test_check_passes(mine, command, tmp_path):
    status, output = command("check", tmp_path / "mine", "--no-compiled")
    assert status == 0, output


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("prepare: {x: x + 1}\n  kernel: x", "the name `x` is taken"),
        ("prepare: {a b: x + 1}\n  kernel: x", "cannot name a value"),
        ("prepare: {p: q, q: x}\n  kernel: p", "unknown name `q`"),
        ("prepare: {p: x}\n  composite: x", "needs a `kernel`"),
        ("tolerance: 2\n  kernel: x", "between 0 and 1"),
    ],
)
def test_mistakes_are_located(library, command, lines, cause):
    folder = library(f"- op: f(Tensor x) -> Tensor\n  {lines}", "f: non_differentiable")
    status, output = command("gen", folder)
    assert status == 1 and "ops.yaml:5" in output and cause in output, output
