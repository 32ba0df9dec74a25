"""The transforms of `opgrad.func`, against closed forms."""

import collections
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.func import (
    functional_call,
    grad,
    grad_and_value,
    hessian,
    jacfwd,
    jacrev,
    jvp,
    stack_module_state,
    vjp,
    vmap,
)

Pair = collections.namedtuple("Pair", "left right")
JACOBIANS = [jacrev, jacfwd, lambda *args, **kwargs: jacrev(*args, **kwargs, chunk_size=4)]


def const(data):
    return opgrad.tensor(data, dtype=opgrad.float64)


def check(tensor, expected):
    assert tuple(tensor.shape) == np.shape(expected)
    assert_allclose(tensor.detach().numpy(), expected, rtol=1e-10, atol=1e-12, equal_nan=False)


def test_grad_follows_containers_and_argnums():
    def f(tree, label, z, *, scale):
        return scale * tree["pair"].left * tree["list"][0] * z, {"label": label, "twice": z * 2}

    tree = {"pair": Pair(const(2.0), const([1.0, 1.0])), "list": [const(3.0)]}
    transform = grad_and_value(f, argnums=(-1, 0), has_aux=True)
    (dz, dtree), (value, aux) = transform(tree, "name", const(5.0), scale=10)
    check(dz, 60.0)
    check(dtree["pair"].left, 150.0)
    check(dtree["pair"].right, [0.0, 0.0])
    check(dtree["list"][0], 100.0)
    check(value, 300.0)
    check(aux["twice"], 10.0)
    assert aux["label"] == "name"
    assert not (value.requires_grad or aux["twice"].requires_grad)


def test_grad_keeps_apart_one_tensor_given_twice_or_captured():
    x = const(3.0)
    first, second = grad(lambda a, b: a * b * b * x, argnums=(0, 1))(x, x)
    check(first, 27.0)
    check(second, 54.0)


def test_grad_mixes_with_backward_and_no_grad():
    weight = const(2.0).requires_grad_()
    slope = grad(lambda x: (weight * x) ** 2)
    slope(const(3.0)).backward()
    check(weight.grad, 24.0)
    with opgrad.no_grad():
        found = slope(const(3.0))
    check(found, 24.0)
    assert not found.requires_grad
    check(grad(lambda x: x * opgrad.no_grad()(opgrad.exp)(x))(const(1.0)), np.e)


def test_vjp_can_be_called_again_and_is_differentiable():
    out, pull = vjp(lambda x, y: {"a": x * y, "b": x.sum()}, const([1.0, 2.0]), const(3.0))
    check(out["a"], [3.0, 6.0])
    for _ in range(2):
        dx, dy = pull({"b": const(10.0), "a": const([1.0, -1.0])})
        check(dx, [13.0, 7.0])
        check(dy, -1.0)
    check(grad(lambda c: pull({"a": c, "b": const(0.0)})[1])(const([0.0, 0.0])), [1.0, 2.0])


def test_jvp_matches_dicts_by_key_and_gives_zeros_for_constants():
    primals = {"a": const(2.0), "b": const(5.0)}
    tangents = {"b": const(0.0), "a": const(1.0)}
    _, pushed, aux = jvp(
        lambda p: ([p["a"] * p["b"], const([1.0])], p["a"]), (primals,), (tangents,), has_aux=True
    )
    check(pushed[0], 5.0)
    check(pushed[1], [0.0])
    check(aux, 2.0)


@pytest.mark.parametrize("chunk_size", [None, 1, 2, 9])
def test_vmap_dims_and_chunks(rng, chunk_size):
    a, b, c = rng.normal(size=(2, 5)), rng.normal(size=2), rng.normal(size=(5, 2))

    def f(tree, c, *, shift):
        return {"sum": tree[0] + tree[1] * c + shift, "same": tree[1], "fixed": tree[1] * 2}

    dims = {"sum": -1, "same": 0, "fixed": None}
    out = vmap(f, ([1, None], 0), dims, chunk_size=chunk_size)(
        [const(a), const(b)], const(c), shift=1
    )
    check(out["sum"], a + (b * c).T + 1)
    check(out["same"], np.tile(b, (5, 1)))
    check(out["fixed"], b * 2)


def test_vmap_takes_an_empty_batch():
    assert opgrad.vmap(grad(lambda x: x.sin().sum()))(opgrad.ones(0, 3)).shape == (0, 3)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_jacobian_blocks_by_output_then_input(rng, jacobian):
    m, v = rng.normal(size=(2, 3)), rng.normal(size=3)
    found, aux = jacobian(lambda m, v: ({"y": m @ v, "z": v.sin()}, v * 2), (0, 1), has_aux=True)(
        const(m), const(v)
    )
    check(found["y"][0], np.einsum("ij,k->ijk", np.eye(2), v))
    check(found["y"][1], m)
    check(found["z"][0], np.zeros((3, 2, 3)))
    check(found["z"][1], np.diag(np.cos(v)))
    check(aux, v * 2)


@pytest.mark.parametrize("jacobian", JACOBIANS)
def test_jacobians_of_scalars_and_empty_tensors(jacobian):
    check(jacobian(lambda x: x * x)(const(3.0)), 6.0)
    check(jacobian(lambda x: x[:0])(const([1.0, 2.0])), np.zeros((0, 2)))
    check(jacobian(lambda x: x.sum() + const([1.0, 2.0]))(const([])), np.zeros((2, 0)))


@pytest.mark.parametrize("jacobian", [jacrev, jacfwd])
def test_a_jacobian_runs_the_function_and_its_backward_once(jacobian):
    calls = []

    def f(x):
        y = x * 2
        calls.append("forward")
        if y.requires_grad:
            y.register_hook(lambda _: calls.append("backward"))
        return y.sin()

    jacobian(f)(opgrad.ones(7))
    assert calls == (["forward", "backward"] if jacobian is jacrev else ["forward"])


@pytest.mark.parametrize("order", list(itertools.product([jacrev, jacfwd], repeat=3)))
def test_third_derivatives_in_every_order_under_vmap(rng, order):
    x = rng.normal(size=(2, 3))
    f = lambda x: (x**4).sum()  # noqa: E731
    for transform in order:
        f = transform(f)
    check(vmap(f)(const(x)), np.einsum("bi,ij,ik->bijk", 24 * x, np.eye(3), np.eye(3)))


def test_hessian_of_two_arguments():
    found = hessian(lambda x, y: (x * x).sum() * y, (0, 1))(const([1.0, 2.0]), const(3.0))
    check(found[0][0], 6 * np.eye(2))
    check(found[0][1], [2.0, 4.0])
    check(found[1][0], [2.0, 4.0])
    check(found[1][1], 0.0)


ONES = opgrad.ones(2, 3)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: grad(opgrad.sin)(ONES), RuntimeError, "real scalar"),
        (lambda: grad(lambda x: (x.sum(), x))(ONES), RuntimeError, "has_aux"),
        (lambda: grad(opgrad.sum, has_aux=True)(ONES), RuntimeError, "output, aux"),
        (lambda: grad(opgrad.sum)(ONES.long()), RuntimeError, "int64"),
        (lambda: grad(opgrad.sum)(2.0), ValueError, "float"),
        (lambda: grad(opgrad.sum, 1)(ONES), RuntimeError, "argnums"),
        (lambda: grad(opgrad.sum, (0, -1))(ONES), RuntimeError, "each once"),
        (lambda: vjp(opgrad.sin, ONES)[1](ONES[0]), RuntimeError, r"\(3,\).*\(2, 3\)"),
        (lambda: vjp(opgrad.sin, ONES)[1]((ONES,)), RuntimeError, "laid out"),
        (lambda: jvp(opgrad.sin, ONES, ONES), RuntimeError, "tuple"),
        (lambda: jvp(opgrad.sin, (ONES,), (ONES, ONES)), RuntimeError, "laid out"),
        (lambda: jvp(lambda x: ONES, (ONES,), (ONES,), strict=True), RuntimeError, "strict"),
        (lambda: jacfwd(opgrad.sin)(ONES.cfloat()), RuntimeError, "real"),
        (lambda: jacrev(lambda x: x * 1j)(ONES), RuntimeError, "real"),
        (lambda: vmap(opgrad.add, (0, 1))(ONES, ONES), ValueError, r"\[2, 3\]"),
        (lambda: vmap(opgrad.add, (0,))(ONES, ONES), ValueError, "does not fit"),
        (lambda: vmap(opgrad.add)(ONES, 1), ValueError, "None in in_dims"),
        (lambda: vmap(opgrad.sin, None)(ONES), ValueError, "no positional tensor"),
        (lambda: vmap(opgrad.sin, 2)(ONES), ValueError, "in_dims has 2"),
        (lambda: vmap(opgrad.sin, 0, 2)(ONES), IndexError, "out_dims has 2"),
        (lambda: vmap(opgrad.sin, 0, None)(ONES), ValueError, "differs between samples"),
        (lambda: vmap(opgrad.sin, chunk_size=0), ValueError, "chunk_size"),
        (lambda: vmap(opgrad.sin, randomness="any"), RuntimeError, "randomness"),
        (lambda: vmap(lambda x: x * x.sum().item())(ONES), RuntimeError, "cannot read"),
        (lambda: vmap(lambda x: x if x.sum() > 0 else -x)(ONES), RuntimeError, "cannot read"),
        (lambda: vmap(lambda x: x.requires_grad_())(ONES), RuntimeError, "use func.grad"),
        (lambda: vmap(lambda x: ONES[0].add_(x))(ONES + 1), RuntimeError, "made outside"),
    ],
)
def test_bad_calls_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_a_batched_tensor_that_escapes_raises_and_others_unwrap():
    kept = []

    def f(x):
        kept.append((x * 2)[1:])
        return x.sum()

    vmap(f)(ONES)
    for use in (lambda t: t + 1, lambda t: t.tolist(), lambda t: ONES.clone().copy_(t[:1])):
        with pytest.raises(RuntimeError, match="escaped"):
            use(kept[0])
    grad(f)(const([1.0, 2.0]))
    jvp(f, (const([1.0, 2.0]),), (const([1.0, 2.0]),))
    for each in kept[1:]:
        assert not each.requires_grad
        check(each + 1, [5.0])


class Scale:
    """All that `functional_call` asks of a module."""

    def __init__(self, weight, inner=None):
        self._parameters, self._buffers = {"weight": weight, "bias": None}, {"calls": const(0.0)}
        self._modules = {"inner": inner}

    def __call__(self, x):
        self._buffers["calls"] = self._buffers["calls"] + 1
        inner = self._modules["inner"]
        return self._parameters["weight"] * (x if inner is None else inner(x))


def test_functional_call_ties_weights_and_restores_the_module():
    weight, x = const(2.0).requires_grad_(), const(1.0)
    model = Scale(weight, Scale(weight))
    check(grad(lambda p: functional_call(model, p, x))({"weight": const(5.0)})["weight"], 10.0)
    check(functional_call(model, {"weight": const(5.0)}, x, tie_weights=False), 10.0)
    with pytest.raises(ValueError, match="tied"):
        functional_call(model, {"weight": const(5.0), "inner.weight": const(6.0)}, x)
    with pytest.raises(RuntimeError, match=r"missing.*calls.*unexpected.*other"):
        functional_call(model, {"weight": x, "other": x}, x, strict=True)
    with pytest.raises(TypeError):
        functional_call(model, {"weight": x, "other": x}, (x, x))
    assert model._parameters["weight"] is model._modules["inner"]._parameters["weight"] is weight
    assert not hasattr(model, "other")


def test_functional_call_hands_back_what_the_module_assigns():
    model, buffers = Scale(const(2.0)), {"calls": const(7.0)}
    functional_call(model, ({"weight": const(1.0)}, buffers), const(1.0))
    check(buffers["calls"], 8.0)
    check(model._buffers["calls"], 0.0)


def test_stacked_modules_run_as_an_ensemble():
    models = [Scale(const(value).requires_grad_()) for value in (2.0, 3.0)]
    parameters, buffers = stack_module_state(models)
    out = vmap(lambda *state: functional_call(models[0], state, const(5.0)))(parameters, buffers)
    check(out, [10.0, 15.0])
    out.sum().backward()
    check(parameters["weight"].grad, [5.0, 5.0])
