"""The functions that kernels may call give what NumPy's do, and have the right derivatives."""

import numpy as np
import pytest
from loop_harness import BACKENDS, Compiled

# `x` and `y` have 5 elements, `a` is 3 by 3, `b` is 3 by 2, `t` is 2 by 3 by 2, and `n` is 2.
CALLS = """
    x * math.factorial(n + 3) / math.comb(7, n) + math.comb(n, 5) + math.prod(y) + math.dist(x, y)
    np.diag(x, n) + np.diag(y, -2) + np.diag(b, -1).sum() + np.trace(b) + a.diagonal(7).sum()
    np.diff(b, axis=0) * np.diff(b)[1:] + np.append(x, b).cumprod()[7] + np.cumsum(x > 0)[n]
    np.cross(a[0], a[:, 1]) @ np.outer(a[2], x)
    np.var(t, 1, ddof=1) + t.std() + np.count_nonzero(b > 0, axis=0)
    np.linalg.norm(b) + np.linalg.norm(b, axis=1) + np.linalg.norm(x, 3) * np.linalg.norm(y, np.inf)
    scipy.special.logsumexp(800 * t, axis=(0, 2)) + scipy.special.logsumexp(b, 1, keepdims=True)
    x * b.argmax() + np.argmin(x) + np.argsort(x) + np.sort(y)
    x * np.searchsorted(np.sort(x), y) + np.searchsorted(np.arange(4), n, side="right")
    np.interp(2 * x, np.sort(y), x) + np.interp(0.1, np.sort(x), y)
    np.polyval(x, b) + np.polyval(x, y[0]) + np.trapezoid(x, y) + np.trapezoid(x, dx=0.5)
    np.linalg.solve(a, b).T @ np.linalg.solve(a.T, b[:, 0])
    np.linalg.inv(a) * np.linalg.det(a)
    np.linalg.slogdet(a)[0] * np.linalg.slogdet(a)[1] + np.linalg.cholesky(a @ a.T + np.eye(3))
    np.concatenate((a, b, b > 0), axis=-1) + np.hstack((x, 1.0, y[:1]))
    np.vstack((a, b.T, x[:3]))[1:] + np.column_stack((x, y, x)) + np.hstack((b, b))[0, 3]
    np.stack((b, 2 * b), axis=1) + np.stack([b[0] * i for i in range(n)], -1)
    np.flip(t) + np.flip(t, 1) + t.transpose(2, 1, 0) + np.transpose(t, (0, 1, 2)).swapaxes(0, 2)
    b.T.ravel() * np.ascontiguousarray(b.T).reshape(-1) + np.expand_dims(x, 1)
    t.sum((0, -1)) * t.max(axis=2, keepdims=True) + t.mean(keepdims=True) + t.prod((0, 1))[0]
    x[x > 0].sum() + a[a > 0].prod() + b[a[0] > -9, 1]
    t[:, b > 0].sum() + a[np.where(a > 0)].sum()
    x[np.flatnonzero(y > 0)].sum() + x[[True, False, True, False, False]]
    np.arange(x[0], x[0] + 1, 0.3) + np.linspace(x[0], y[0], 4, endpoint=False) + np.arange(3.5)
    sum(a[i, j] * i for i in range(3) if i for j in range(i) if j != 1) + sum(row for row in b)
    max(i * j for i, j in zip(x, y)) + min([i for i in x if i > -9]) + math.prod(i for i in y)
    x * any(i > 0 for i in x) + y * all(i > -9 for i in x) + sum(range(n + 2)) + any(x > 0)
    np.array([[i * x for i in row] for row in b]) + np.array([x for x in y]) + x
    np.array([x[i] * y[i] for i in range(3)] + [1.0] * 2) + tuple(i for i in (x, y))[1]
    x * sum(value * i * (j + 1) for (i, j), value in np.ndenumerate(b)) + b.flat[3]
    sum(p.sum() * k for k, p in enumerate((x, a, t))) + sum(g(x[0]) for g in (np.sin, abs))
    np.pad(b, 1, constant_values=0.5) + np.pad(b, ((2, 0), (0, 2)), "edge") + np.pad(b, 1, "wrap")
    np.pad(x, (1, n)) + np.convolve(x, y[:4]) + np.inner(x, y) + np.vdot(x, y)
    np.convolve(x, y[:4], "same") + np.convolve(y[:2], x, "same") + np.convolve(x, y, "valid")
    np.meshgrid(x[:2], y)[0] * np.meshgrid(x[:2], y)[1] + np.meshgrid(x, y[:2], indexing="ij")[0]
    np.tril(b, -1) + 2 * np.triu(t.swapaxes(0, 2)) + (np.fill_diagonal(b, x[0]) is None) * b
    x * np.isclose(x, y, 1.0) + np.allclose(x, x + 1e-9) + math.isclose(x[0], y[0], abs_tol=0.5)
    x.clip(min=0.0) + np.clip(y, max=x) + x[slice(n)].sum()
    x * isinstance(n, int) + isinstance(x[0], (int, tuple)) + isinstance(x, np.ndarray)
""".strip().splitlines()


@pytest.mark.parametrize("call", [each.strip() for each in CALLS])
def test_a_call_means_what_it_does_in_python(call, rng):
    arrays = [rng.normal(size=shape) for shape in (5, 5, (3, 3), (3, 2), (2, 3, 2))]
    kernel = Compiled(f"def f(x, y, a, b, t, n):\n    return {call}", *arrays, 2)
    kernel.check(rng, backends=BACKENDS[:1])


@pytest.mark.parametrize("a", [np.zeros((2, 2)), np.array([[0.0, 1, 2], [0, 3, 5], [0, 7, 4]])])
def test_a_singular_matrix_has_the_derivatives_of_its_determinant(a, rng):
    Compiled("def f(a): return np.linalg.det(a)", a).check(rng, order=2, backends=BACKENDS[:1])


@pytest.mark.parametrize("call", ["np.linalg.norm(x)", "np.linalg.norm(x, 3)", "x.std()"])
def test_a_norm_has_no_slope_at_zero(call):
    kernel = Compiled(f"def f(x): return {call}", np.zeros(3))
    assert kernel.gradients(np.ones(()), BACKENDS[0])[0].tolist() == [0, 0, 0]


@pytest.mark.parametrize(
    "call",
    [
        "np.argsort(x)[2:]",
        "np.argmax(x) + 10 * np.argmin(x)",
        "np.searchsorted(np.sort(x), x)",
        "np.interp(x, np.arange(2), np.arange(2))",
        "scipy.special.logsumexp(np.array([-np.inf, x[2]]))",
        "np.linalg.slogdet(np.zeros((2, 2)))",
    ],
)
def test_infinity_and_nan(call):
    kernel = Compiled(f"def f(x): return {call}", np.array([1, np.nan, -np.inf, 0.5, np.inf]))
    np.testing.assert_array_equal(kernel.value(BACKENDS[0]), kernel.expected())


def test_a_vectorised_function(rng):
    text = "g = np.vectorize(lambda p, q: p if p > q else 0, [float])\ndef f(x, a): return g(x, a)"
    Compiled(text, rng.normal(size=3), rng.normal(size=(2, 1))).check(rng, backends=BACKENDS[:1])


def test_a_diagonal_is_a_view(rng):
    text = "def f(a):\n    d = np.diag(a)\n    a *= a\n    return d"
    Compiled(text, rng.normal(size=(2, 3))).check(rng, backends=BACKENDS[:1])


@pytest.mark.parametrize("n", range(5))
def test_a_loop_over_items_of_different_kinds_may_jump(n, rng):
    text = """
    def f(x, a, n):
        total = 0.0
        for k, part in enumerate((x, a, x[0])):
            if k == n:
                continue
            total += np.sum(part**2)
            if n == 3 and k == 1:
                break
            if n == 4:
                return -total
        else:
            total *= 3
        return total + k
    """
    Compiled(text, rng.normal(size=2), rng.normal(size=(2, 2)), n).check(rng, backends=BACKENDS[:1])


def test_a_named_tuple_is_carried_through_a_loop(rng):
    text = """
    from collections import namedtuple
    Pair = namedtuple("Pair", "a b", defaults=[2.0])
    def f(x):
        pair = Pair(x[0])
        for item in x:
            pair = Pair(b=pair.a, a=pair.b * item)
        return pair.a * pair[1]
    """
    Compiled(text, rng.normal(size=3)).check(rng, backends=BACKENDS[:1])
