import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import opgrad
from opgrad.numpy import _ufuncs
from opgrad.utils import dlpack, draw_graph

# Each runs on a 3 by 3 array and on a tensor of it. `c` is always an array.
CALLS = """
c * x; c @ x; c.astype("f") @ x; np.float64(2) * x; c - x; c / x; np.float64(2) ** x
np.subtract(1, x); np.maximum(x, 0.5); np.add.reduce(x); np.add.accumulate(x)
np.multiply.outer(c, x); np.sum(x); np.sum(x, 0, keepdims=True); np.sum(x, axis=())
np.sum(x[0, 0]); np.prod(x, (0, 1)); np.mean(x, -1); np.nansum(x); np.nanmean(x, 0)
np.max(x, 1); np.min(x); np.ptp(x, 0); np.var(x); np.std(x, axis=0, ddof=1); np.median(x[:2])
np.cumsum(x); np.cumprod(x, 1); np.sort(x, axis=None); np.diff(x, 2, 0); np.trapezoid(x, dx=0.1)
np.trapezoid(x, x[0]); np.clip(x, 0.4, 0.6); np.round(x, 1); np.clip(x, None, c); np.real(x)
np.imag(x * 1j); np.angle(x + 1j); np.sinc(x); np.nan_to_num(x); np.where(c > 0.5, x, 0)
np.copy(x); np.zeros_like(x) + x; np.reshape(x, -1); np.ravel(x); np.transpose(x[None])
np.swapaxes(x, 0, 1); np.moveaxis(x[None], 0, 2); np.squeeze(x[None], 0)
np.expand_dims(x, (0, -1)); np.broadcast_to(x, (2, 3, 3)); np.atleast_2d(x[0])
np.split(x, [1])[1]; np.array_split(x, 2, 1)[0]; np.flip(x); np.roll(x, 1)
np.roll(x, 1, (0, 1)); np.tile(x, 2); np.repeat(x, 2); np.repeat(x, [1, 0, 2], 1)
np.take(x, [4, -1]); np.take(x, 1, 1); np.diag(x, 1); np.diagonal(x); np.trace(np.stack([x, c]))
np.tril(x); np.triu(x, 1); np.dot(c, x); np.dot(2, x); np.dot(x, np.stack([x, c]))
np.vdot(x, c); np.inner(x, c); np.outer(x, c); np.kron(x, c); np.cross(x, c[0])
np.tensordot(x, c); np.tensordot(x, c, (0, 1)); np.einsum("ij,jk", x, c)
np.concatenate([x, c], None); np.concatenate([x, c], axis=1); np.hstack([x[0], 1])
np.vstack([x, c]); np.column_stack([x[0], c]); np.add(x[0], [x[1, 0], 1, 2])
np.linalg.solve(np.stack([x, c, x]), c); np.linalg.solve(x, c[0]); np.linalg.norm(x)
np.linalg.norm(x, 1, 0); np.linalg.matrix_power(x, 2); np.linalg.pinv(x[:2]); np.linalg.inv(x)
np.linalg.det(x); np.linalg.slogdet(x)[1]; np.linalg.qr(x).R; np.linalg.cholesky(x @ x.T)
np.linalg.eigh(x + x.T)[0]; np.linalg.eigvalsh(x + x.T); np.linalg.svd(x).S
np.fft.rfft(x, 4, 0); np.fft.ifft(x); np.fft.fft2(x); np.fft.irfftn(x); np.fft.fftshift(x)
scipy.special.erf(x); scipy.special.gammaln(x); scipy.special.xlogy(c, x)
"""


@pytest.mark.parametrize("call", CALLS.strip().replace("\n", "; ").split("; "))
def test_numpy_calls_keep_their_meaning_and_their_derivative(call, rng):
    point, other, direction = rng.uniform(0.1, 0.9, (3, 3, 3)) + 2 * np.eye(3)

    def function(x):
        return eval(call, {"np": np, "scipy": scipy, "x": x, "c": other})

    value, tangent = opgrad.func.jvp(function, (opgrad.tensor(point),), (opgrad.tensor(direction),))
    np.testing.assert_allclose(value.numpy(), function(point), atol=1e-12, strict=True)
    slope = (function(point + 1e-7 * direction) - function(point - 1e-7 * direction)) / 2e-7
    np.testing.assert_allclose(tangent.numpy(), slope, atol=1e-5, rtol=1e-5)
    assert function(opgrad.tensor(point, requires_grad=True)).requires_grad


def test_every_ufunc_agrees_with_numpy(rng):
    special = [getattr(scipy.special, name) for name in _ufuncs.SPECIAL]
    for ufunc in [*_ufuncs.UFUNCS, *special]:
        arrays = rng.normal(size=(ufunc.nin, 4, 4))
        if ufunc is np.ldexp:
            arrays = [arrays[0], rng.integers(-9, 9, 4)]
        elif not any(types.startswith("d") for types in ufunc.types):
            arrays = rng.integers(0, 9, arrays.shape)
        with np.errstate(all="ignore"):
            expected = ufunc(*arrays)
        got = np.asarray(ufunc(*map(opgrad.tensor, arrays)))
        np.testing.assert_allclose(got, expected, rtol=1e-9, err_msg=ufunc.__name__, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        np.asarray,
        np.spacing,
        np.sort_complex,
        np.from_dlpack,
        lambda x: np.array([x[0], x[1]]),
        lambda x: np.quantile(x, 0.3, method="hazen"),
        lambda x: np.sin(x, where=True, out=np.zeros(2)),
        lambda x: np.ones(2).__iadd__(x),
    ],
)
def test_what_numpy_alone_can_do_never_drops_a_derivative(call):
    x = opgrad.tensor([1.0, 8.0])
    np.testing.assert_array_equal(call(x), call(x.numpy()))
    with pytest.raises((TypeError, RuntimeError, BufferError), match="derivatives"):
        opgrad.func.jvp(call, (x,), (x,))
    with pytest.raises((TypeError, RuntimeError, BufferError), match="derivatives"):
        call(x.requires_grad_())


def test_numbers_do_not_widen_and_numpy_cannot_write_unseen():
    x = opgrad.ones(2)
    assert (np.float64(2) * x).dtype is opgrad.float32
    assert np.add(x, 1, out=x) is x
    assert (x.tolist(), x._version) == ([2, 2], 1)
    with pytest.raises(ValueError, match="read-only"):
        np.spacing(np.ones(2), out=x)
    assert np.allclose(x.requires_grad_(), 2)


def test_dlpack_shares_memory_both_ways():
    x = opgrad.zeros(2, 3)
    np.from_dlpack(x.T)[2, 1] = 5
    assert x[1, 2] == 5
    for source in (x, x.numpy(), dlpack.to_dlpack(x)):
        assert opgrad.from_dlpack(source).data_ptr() == x.data_ptr()


def test_for_scipy_matches_the_closed_forms(rng):
    calls = []

    def rosenbrock(x, scale):
        calls.append(x)
        return scale * np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)

    fun, jac, hessp = opgrad.optim.for_scipy(rosenbrock)
    x, p = rng.normal(size=(2, 4))
    for _ in range(2):
        np.testing.assert_allclose(fun(x, 2), 2 * scipy.optimize.rosen(x))
        np.testing.assert_allclose(jac(x, 2), 2 * scipy.optimize.rosen_der(x))
        np.testing.assert_allclose(hessp(x, p, 2), 2 * scipy.optimize.rosen_hess_prod(x, p))
        x += 1  # SciPy reuses its arrays
        np.testing.assert_allclose(jac(x, 3), 3 * scipy.optimize.rosen_der(x))
    calls.clear()
    value, slope = opgrad.optim.for_scipy(rosenbrock).fun_and_jac(x, 1)
    np.testing.assert_allclose([value, *slope], [fun(x, 1), *scipy.optimize.rosen_der(x)])
    assert len(calls) == 2


def test_for_scipy_sees_changed_arguments_and_captured_state():
    x, data, scale = np.zeros(1), np.ones(1), 1
    fun, jac, hessp = opgrad.optim.for_scipy(lambda x, data: scale * ((x - data) ** 2).sum())
    assert (fun(x, data), jac(x, data), hessp(x, x + 1, data)) == (1, -2, 2)
    data[:] = 5
    assert jac(x, data) == -10
    scale = 3
    assert (jac(x, data), hessp(x, x + 1, data)) == (-30, 6)


def test_for_scipy_serves_least_squares():
    times = np.linspace(0, 1, 5)
    fun, jac, _ = opgrad.optim.for_scipy(lambda x: x[0] * np.exp(x[1] * times) - 2 * np.exp(-times))
    np.testing.assert_allclose(scipy.optimize.least_squares(fun, [1, 0], jac).x, [2, -1], atol=1e-6)
    with pytest.raises(RuntimeError, match="no gradient"):
        opgrad.optim.for_scipy(lambda x: x.detach().sum()).fun(times)


def test_the_ode_example_recovers_its_rates(seed):
    example = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "fit_ode.py"))
    fitted = example["fit"](steps=20, noise=0.002, seed=seed)
    np.testing.assert_allclose(fitted, example["TRUE_RATES"], rtol=0.02)


def test_drawing():
    x = opgrad.ones(2, requires_grad=True)
    y = x * x
    text = draw_graph(y, {'a "leaf"': x})
    assert f'n0 [label="{y.grad_fn.name()}\\nfloat32[2]"' in text
    assert 'n1 [label="a \\"leaf\\"\\nfloat32[2]"' in text
    assert text.count("n1 -> n0") == 2
    assert draw_graph(opgrad.linalg.qr(x.diag())).count("->") >= 3


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_notebook_gets_a_picture():
    drawing = draw_graph(opgrad.ones(2, requires_grad=True).sin())
    assert "<svg" in drawing._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"]
