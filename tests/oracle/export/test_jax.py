"""Exported operators inside JAX programs."""

import importlib
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.interop import to_jax

jax = pytest.importorskip("jax")
jnp = jax.numpy
X = np.array([0.1, 0.2, 0.3])


@pytest.fixture(autouse=True)
def _double():
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", False)


@pytest.fixture
def lib(own):
    return importlib.import_module("exported_ops.jax")


def model(lib, eye):
    def f(x):
        radius, angle = lib.polar(
            lib.solve(3 * eye + x[:, None] * x, x), lib.lambertw(x), scale=2.0
        )
        return lib.garch(x, radius * angle)

    return f


@pytest.mark.parametrize("order", [1, 2])
def test_every_nesting_of_the_two_modes_under_jit(lib, own, order):
    right = model(own, opgrad.tensor(np.eye(3)))
    for _ in range(order):
        right = opgrad.func.jacfwd(right)
    right = right(opgrad.tensor(X)).numpy()
    for transforms in itertools.product([jax.jacfwd, jax.jacrev], repeat=order):
        f = model(lib, np.eye(3))
        for transform in transforms:
            f = transform(f)
        assert_allclose(jax.jit(f)(X), right, rtol=1e-8, err_msg=str(transforms))


def looped(sin):
    def f(x):
        step = jax.checkpoint(lambda c, _: (jax.lax.cond(c[0] > 0, sin, lambda c: c * c, c), None))
        return jax.lax.scan(step, x, None, length=2)[0].sum()

    return f


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: jax.grad(lambda x: jax.vmap(f)(x).sum()),
        lambda f: jax.vmap(jax.hessian(f)),
        lambda f: lambda x: jax.linear_transpose(jax.vmap(jax.linearize(f, x[0])[1]), x)(x[:, 0]),
    ],
)
def test_control_flow_and_transposes(transform):
    x = np.stack([X, -X])
    found, right = (transform(looped(sin))(x) for sin in (to_jax(opgrad.sin), jnp.sin))
    assert_allclose(found, right, atol=1e-14)


@pytest.mark.parametrize("jit", [jax.jit, lambda f: f], ids=["jit", "eager"])
def test_vmap_is_one_call_and_backward_runs_no_kernel(lib, calls, jit):
    x = np.linspace(0.1, 2, 20).reshape(4, 5)
    w = np.asarray(lib.lambertw(x))
    for way in [
        jax.grad(lambda x: lib.lambertw(x).sum()),
        jax.vmap(jax.grad(lambda x: lib.lambertw(x).sum()), 1, 1),
        jax.grad(lambda x: jax.vmap(jax.vmap(lib.lambertw), 1)(x).sum()),
        lambda x: jax.jvp(lib.lambertw, (x,), (jnp.ones_like(x),))[1],
    ]:
        calls.clear()
        assert_allclose(jit(way)(x), np.exp(-w) / (1 + w))
        assert [each.size for each in calls] == [20]


def test_the_gradient_of_an_argument_that_a_batch_shares(lib):
    a, b = np.diag([2.0, 3, 4]) + X, np.stack([X, X * X], 1)

    def grads(solve):
        return jax.grad(lambda a, b: (jax.vmap(solve, (None, 1))(a, b) ** 2).sum(), (0, 1))(a, b)

    for found, right in zip(grads(lib.solve), grads(jnp.linalg.solve), strict=True):
        assert_allclose(found, right)


def test_complex_numbers_follow_jaxs_convention():
    def f(xp, z, x):
        return xp.sin(z) * xp.conj(z) * x + xp.abs(z)

    z = X + 1j * X[::-1]
    exported = jax.jit(to_jax(lambda z, x: f(opgrad, z, x)))
    found, right = (jax.vjp(g, z, X)[1](z * z) for g in (exported, lambda z, x: f(jnp, z, x)))
    assert_allclose(found, right)


def test_without_64_bit_mode(lib):
    jax.config.update("jax_enable_x64", False)
    sort, gather = to_jax(opgrad.sort), to_jax(opgrad.gather)

    def f(x):
        found = sort(x, descending=True)
        return (lib.lambertw(gather(x, 0, found.indices))[0] + found.values[1]), found.indices

    grad, indices = jax.jit(jax.grad(f, has_aux=True))(X)
    assert (grad.dtype, indices.dtype, indices.tolist()) == (np.float32, np.int32, [2, 1, 0])
    assert_allclose(grad, [0, 1, 0.6381087], rtol=1e-5)


def test_64_bit_mode_for_a_block(lib):
    x = np.full(100_000, 0.1)  # large, so that JAX calls back on another thread
    right = jax.grad(lambda x: lib.lambertw(x).sum())(x)
    jax.config.update("jax_enable_x64", False)
    with jax.enable_x64(True):
        found = jax.jit(jax.grad(lambda x: lib.lambertw(jnp.exp(jnp.log(x))).sum()))(x)
        assert_allclose(found, right, rtol=1e-13)


@pytest.mark.parametrize("name", ["forward_only", "reverse_only", "black_box"])
def test_operators_with_one_declared_mode_or_none(lib, name):
    grad = jax.jit(jax.grad(lambda x: getattr(lib.special, name)(x).sum()))
    assert_allclose(grad(X), np.exp(X), rtol=1e-6)


def test_errors_come_at_trace_time(lib, calls):
    with pytest.raises(RuntimeError, match="solve"):
        jax.eval_shape(lib.solve, np.eye(2), X)
    with pytest.raises(NotImplementedError, match="nonzero"):
        jax.eval_shape(to_jax(opgrad.nonzero), X)
    with pytest.raises(TypeError, match=r"lambertw.*bfloat16"):
        lib.lambertw(jnp.ones(2, jnp.bfloat16))
    with pytest.raises(RuntimeError, match="random"):
        jax.eval_shape(to_jax(opgrad.rand_like), X)
    assert not calls


def test_a_function_with_constants_writes_and_a_transform_inside():
    weights = opgrad.tensor(np.arange(9.0).reshape(3, 3))

    def f(x):
        out = opgrad.zeros(2, 3, dtype=x.dtype)
        out[0] = weights @ x
        out[1] += opgrad.func.grad(lambda y: (y**3).sum())(x)
        return {"total": opgrad.nn.functional.layer_norm(out, (3,))[:, 0].sum(), "label": "a"}

    assert to_jax(f)(X)["label"] == "a"
    right = opgrad.func.grad(lambda x: f(x)["total"])(opgrad.tensor(X))
    assert_allclose(jax.jit(jax.grad(lambda x: to_jax(f)(x)["total"]))(X), right.numpy())
    with pytest.raises(RuntimeError, match="cannot read"):
        jax.eval_shape(to_jax(lambda x: x if x.sum() > 0 else -x), X)


def test_one_of_several_results_and_python_numbers():
    a, eigh = np.diag([1.0, 2, 4]) + X[:, None] * X, to_jax(opgrad.linalg).eigh
    for part in (lambda found: found[0][0], lambda found: found[1][0, 1] ** 2):
        grads = [jax.grad(lambda a: part(f(a)))(a) for f in (eigh, jnp.linalg.eigh)]  # noqa: B023
        assert_allclose(*grads, atol=1e-14)
    assert_allclose(jax.grad(jax.grad(to_jax(opgrad.sin)))(0.5), -np.sin(0.5))


def test_the_number_of_results_follows_the_shape():
    unbind = to_jax(opgrad.unbind)
    assert [len(jax.jit(lambda x: unbind(x))(X[:n])) for n in (2, 3, 2)] == [2, 3, 2]


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "float16", "complex64", "complex128"])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)], ids=str)
def test_values_cross_unchanged_under_jit(rng, dtype, shape):
    x = np.asarray(rng.uniform(0, 100, shape)).astype(dtype)
    found = jax.jit(to_jax(opgrad.t))(x)
    np.testing.assert_array_equal(found, x.T, strict=True)
