"""Derivatives that the generator derives from a kernel's own loops."""

import textwrap

import numpy as np
import pytest
from derived_harness import leaves, use_plain_python
from numpy.testing import assert_allclose

import opgrad
import opgrad.testing
from opgrad import func
from opgrad_cli.main import main

KERNELS = '''
import math

import numpy as np


def tridiagonal(lower, diagonal, upper, right):
    """Overwrites its work arrays, and runs backwards."""
    n = len(right)
    d, x = diagonal + 5, right.copy()
    for i in range(1, n):
        factor = lower[i] / d[i - 1]
        d[i] -= factor * upper[i - 1]
        x[i] -= factor * x[i - 1]
    x[n - 1] /= d[n - 1]
    for i in reversed(range(n - 1)):
        x[i] = (x[i] - upper[i] * x[i + 1]) / d[i]
    return x


def scale(row, factor):
    for j in range(row.size):
        row[j] *= factor


def running_rows(a, gain):
    """Writes through views, in a helper, and gives two results."""
    out, product = a.copy(), 1.0
    for i in range(1, a.shape[0]):
        row = out[i]
        scale(row, math.tanh(out[i - 1, 0]))
        row[1:] += gain * row[:-1]
        product *= np.dot(row, a[i - 1])
    return out, product


def first_crossing(heights):
    for i in range(len(heights) - 1):
        if heights[i + 1] < heights[i]:
            continue
        if heights[i] < 0 <= heights[i + 1]:
            return i + heights[i] / (heights[i] - heights[i + 1])
    return 0.0


def deposit(positions, weights, cells):
    """An index that comes from a value."""
    grid = np.zeros(cells + 1)
    for p, w in zip(positions, weights):
        cell = int(math.floor(p))
        grid[cell] += w * (cell + 1 - p) ** 2
        grid[cell + 1] += w * (p - cell) ** 2
    return grid


def guarded_root(x):
    unused = math.sqrt(abs(x))
    return unused if x > 1 else x * x
'''

OPS = """
package: derived_ops
imports: [kernels, math]
ops:
  - op: tridiagonal(Tensor lower, Tensor diagonal, Tensor upper, Tensor right) -> Tensor
    shape: (n), (n), (n), (n) -> (n)
    dtype: float
    samples: ["t(4), t(4), t(4), t(4)"]
    kernel: kernels.tridiagonal(lower, diagonal, upper, right)
  - op: running_rows(Tensor a, float gain=0.5) -> (Tensor rows, Tensor product)
    shape: (n, m) -> (n, m), ()
    dtype: float
    kernel: kernels.running_rows(a, gain)
  - op: first_crossing(Tensor heights) -> Tensor
    shape: (n) -> ()
    dtype: float
    samples: ["tensor([1.0, -0.5, 0.7, 2.0])"]
    kernel: kernels.first_crossing(heights)
  - op: deposit(Tensor positions, Tensor weights, int cells=4) -> Tensor
    shape: (n), (n) -> (cells + 1)
    dtype: float
    domain: {positions: [0, 4]}
    kernel: kernels.deposit(positions, weights, cells)
  - op: guarded_root(Tensor x) -> Tensor
    family: pointwise
    dtype: float
    kernel: kernels.guarded_root(x)
  - op: series(Tensor x, Tensor order) -> Tensor
    family: pointwise
    dtype: float
    domain: {order: [0.5, 3]}
    kernel: |
      term = total = 1 / math.gamma(order + 1)
      k = 0
      while True:
          k += 1
          term *= x * x / (4 * k * (k + order))
          total += term
          if term < 1e-18 * total and k > 8:
              break
      return total
"""
NAMES = ["tridiagonal", "running_rows", "first_crossing", "deposit", "guarded_root", "series"]


def write(folder, kernels=KERNELS, package="derived_ops"):
    (folder / "kernels.py").write_text(kernels)
    (folder / "ops.yaml").write_text(OPS.replace("derived_ops", package))
    (folder / "derivatives.yaml").write_text("".join(f"{name}: derived\n" for name in NAMES))
    return folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("derived"))


@pytest.fixture(scope="module")
def ops(folder):
    return opgrad.load_ops(folder)


RNG = np.random.default_rng(0)
CALLS = {
    "tridiagonal": RNG.uniform(-1, 1, (4, 5)),
    "running_rows": [RNG.uniform(0.5, 1.5, (3, 4))],
    "first_crossing": [[2.0, -1.0, -0.25, 0.5, 3.0]],
    "deposit": [[0.3, 2.6, 2.2], [1.0, -2.0, 0.5]],
    "guarded_root": [[0.0, 0.5, 4.0]],
    "series": [[[0.4], [1.7]], [0.5, 1.0, 2.5]],
}


@pytest.mark.parametrize("name", NAMES)
def test_every_mode(ops, name):
    op, inputs = getattr(ops, name), leaves(*CALLS[name])
    assert opgrad.autograd.gradcheck(op, inputs, check_forward_ad=True, check_batched_grad=True)
    assert opgrad.autograd.gradgradcheck(op, inputs)


def test_every_mode_without_llvm(tmp_path, monkeypatch):
    use_plain_python(monkeypatch)
    ops = opgrad.load_ops(write(tmp_path, package="plain_python_ops"))
    for name in NAMES:
        test_every_mode(ops, name)
    test_vmap_compile_and_float32(ops)
    test_an_index_out_of_range_raises_and_names_the_line(ops)


def test_values_are_the_plain_functions(ops):
    scope = {}
    exec(KERNELS, scope)
    for name in ("tridiagonal", "first_crossing"):
        arrays = [np.array(each) for each in CALLS[name]]
        got = getattr(ops, name)(*map(opgrad.tensor, arrays))
        assert_allclose(got.numpy(), scope[name](*arrays), rtol=1e-13)


def test_third_order_in_mixed_modes(ops):
    def f(x):
        return ops.series(x, opgrad.tensor(0.5, dtype=x.dtype))

    def same(x):
        return 2 * x.sinh() / (x * np.pi**0.5)

    x = opgrad.tensor(0.8, dtype=opgrad.float64)
    for a, b, c in ((func.grad,) * 3, (func.jacfwd, func.grad, func.jacfwd)):
        assert_allclose(a(b(c(f)))(x).item(), a(b(c(same)))(x).item(), rtol=1e-9)


def test_vmap_compile_and_float32(ops):
    batch = opgrad.tensor(RNG.uniform(-1, 1, (3, 4, 6)), dtype=opgrad.float32)
    gradient = func.grad(lambda rows: ops.tridiagonal(*rows).square().sum())
    expected = opgrad.stack([gradient(rows.double()) for rows in batch]).float()
    compiled = opgrad.compile(func.vmap(gradient), fullgraph=True)
    for _ in range(3):
        opgrad.testing.assert_close(compiled(batch), expected)


def test_a_graph_can_be_walked_twice_and_after_other_calls(ops):
    first, second = leaves(*CALLS["tridiagonal"]), leaves(*RNG.uniform(-1, 1, (4, 9)))
    expected = opgrad.autograd.grad(ops.tridiagonal(*first).sum(), first)
    kept = ops.tridiagonal(*first).sum()
    ops.tridiagonal(*second).sum().backward()
    for _ in range(2):
        opgrad.testing.assert_close(opgrad.autograd.grad(kept, first, retain_graph=True), expected)


def test_an_index_out_of_range_raises_and_names_the_line(ops):
    line = KERNELS[: KERNELS.index("grid[cell] +=")].count("\n") + 1
    with pytest.raises(IndexError, match=rf"kernels\.py:{line}\b"):
        ops.deposit(*leaves([1e6], [1.0]))


def test_check_passes(folder):
    assert main(["check", str(folder), "--op", "first_crossing"]) == 0


@pytest.mark.parametrize(
    "statement", ["x = np.random.rand() * x", "x = unknown(x)", "x = {1: x}[1]", "global unused"]
)
def test_what_is_outside_the_language_is_refused_with_its_line(tmp_path, statement):
    kernels = KERNELS + textwrap.dedent(f"""

        def guarded_root(x):
            {statement}
            return x
    """)
    line = kernels[: kernels.index(statement)].count("\n") + 1
    with pytest.raises(opgrad.library.DeclarationError, match=rf"kernels\.py:{line}\b"):
        opgrad.load_ops(write(tmp_path, kernels, "refused_ops"))


def test_explain_shows_the_programs(folder, capsys):
    assert main(["explain", "running_rows", str(folder)]) == 0
    output = capsys.readouterr().out
    for name in ("value", "forward", "reverse"):
        assert f"\ndef {name}(" in output
    assert "a: float64[n, m], gain: float64" in output
