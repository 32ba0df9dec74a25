"""Exported operators inside PyTorch programs."""

import importlib
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.interop import to_torch

torch = pytest.importorskip("torch")
assert_close = torch.testing.assert_close


@pytest.fixture
def lib(own):
    return importlib.import_module("exported_ops.torch")


def leaf(*values):
    return torch.tensor(values, dtype=torch.float64, requires_grad=True)


def model(lib, xp):
    def f(x):
        a = 3 * xp.eye(3, dtype=x.dtype) + x[:, None] * x.flip(0)
        radius, angle = lib.polar(lib.solve(a, x), lib.lambertw(x), scale=2.0)
        return lib.garch(x, radius * angle)

    return f


@pytest.mark.parametrize("order", [1, 2, 3])
def test_every_nesting_of_the_two_modes(lib, own, order):
    x = np.array([0.1, 0.2, 0.3])
    right = model(own, opgrad)
    for _ in range(order):
        right = opgrad.func.jacfwd(right)
    right = right(opgrad.tensor(x)).numpy()
    for transforms in itertools.product([torch.func.jacfwd, torch.func.jacrev], repeat=order):
        f = model(lib, torch)
        for transform in transforms:
            f = transform(f)
        assert_allclose(f(torch.tensor(x)).numpy(), right, rtol=1e-8, err_msg=str(transforms))


def test_nested_jvp_and_linearize():
    x = leaf(0.5, 2.0).detach()
    sin, one = to_torch(opgrad.sin), torch.ones_like(x)

    def slope(f):
        return lambda x: torch.func.jvp(f, (x,), (one,))[1]

    assert_close(slope(slope(slope(sin)))(x), -x.cos())
    assert_close(torch.func.linearize(sin, x)[1](3 * one), 3 * x.cos())


def test_pytorchs_checks_with_batched_gradients(lib):
    f, x = model(lib, torch), leaf(0.1, 0.2, 0.3)
    options = {"check_batched_grad": True}
    assert torch.autograd.gradcheck(
        f, x, check_forward_ad=True, check_batched_forward_grad=True, **options
    )
    assert torch.autograd.gradgradcheck(f, x, check_fwd_over_rev=True, **options)


def test_vmap_is_one_call_and_backward_runs_no_kernel(lib, calls):
    x = torch.rand(4, 5, dtype=torch.float64, requires_grad=True)
    func, right = torch.func, None
    ways = [
        lambda: torch.autograd.grad(lib.lambertw(x).sum(), x)[0],
        lambda: func.grad(lambda x: lib.lambertw(x).sum())(x),
        lambda: func.vmap(func.grad(lambda x: lib.lambertw(x).sum()), 1, 1)(x),
        lambda: func.grad(lambda x: func.vmap(func.vmap(lib.lambertw), 1)(x).sum())(x),
        lambda: func.jacrev(lib.lambertw)(x).sum((0, 1)),
        lambda: func.jvp(lib.lambertw, (x,), (torch.ones_like(x),))[1],
    ]
    for way in ways:
        calls.clear()
        found = way()
        right = found if right is None else right
        assert_close(found, right)
        assert [each.size for each in calls] == [20]


def test_backward_reuses_a_prepared_value_and_can_run_twice(lib, calls):
    a, b = leaf([3.0, 1.0], [0.5, 2.0]), leaf(1.0, 2.0)
    total = lib.solve(a, b).sum()
    first = torch.autograd.grad(total, (a, b), retain_graph=True)
    assert len(calls) == 1
    assert_close(first, torch.autograd.grad(torch.linalg.solve(a, b).sum(), (a, b)))
    assert_close(first, torch.autograd.grad(total, (a, b)))


@pytest.mark.parametrize("backend", ["aot_eager", "eager"])
def test_compile_has_no_graph_break(lib, backend):
    def f(x, scale):
        found = lib.polar(x, lib.lambertw(x), None, scale=scale, unit="deg")
        return (found.radius * found.angle).sum() + lib.garch(x[:3], x)

    torch.compiler.reset()
    compiled = torch.compile(f, backend=backend, fullgraph=True)
    for size, scale in [(3, 1.0), (4, 2.0), (5, 3.0), (5, 4.0)]:
        x = torch.rand(size, dtype=torch.float64, requires_grad=True)
        assert_close(compiled(x, scale), f(x, scale))
        assert_close(*[torch.autograd.grad(each(x, scale), x) for each in (compiled, f)])


def test_compile_of_a_transform(lib):
    f = torch.func.vmap(torch.func.grad(lambda x: lib.lambertw(x).sum()))
    x = torch.rand(2, 3)
    assert_close(torch.compile(f, backend="aot_eager", fullgraph=True)(x), f(x))


def test_integers_lists_dtypes_and_shapes_that_depend_on_values():
    def f(xp, x, index):
        values, order = xp.sort(xp.cat([x, x * x]).gather(0, index))
        return {"big": values[values > 1], "order": order, "sum": x.sum(dtype=xp.float32), "n": 3}

    x, index = leaf(2.0, 0.5, 3.0), torch.tensor([5, 1, 0])
    found, right = to_torch(lambda *args: f(opgrad, *args))(x, index), f(torch, x, index)
    assert_close(found, right)
    assert_close(*[torch.autograd.grad(each["big"].sum(), x) for each in (found, right)])
    assert_close(to_torch(opgrad.cat)([x, x], dim=0), torch.cat([x, x]))
    assert to_torch(opgrad.sum)(x, dtype=torch.float32).dtype == torch.float32


def test_complex_numbers_and_lazy_conjugates():
    z = torch.tensor([1 + 2j, 0.5 - 1j], dtype=torch.complex128, requires_grad=True)
    sin = to_torch(opgrad.sin)
    assert_close(sin(z.conj()), z.conj().sin())
    assert torch.autograd.gradcheck(lambda z: sin(z.conj()).conj(), z, check_forward_ad=True)


EXPONENTIALS = {
    "operator": lambda lib: to_torch(opgrad.exp),
    "function": lambda lib: to_torch(lambda x: (x + 0).exp()),
    "batched": lambda lib: torch.func.vmap(to_torch(opgrad.exp)),
    "forward only": lambda lib: lib.special.forward_only,
    "reverse only": lambda lib: lib.special.reverse_only,
    "black box": lambda lib: lib.special.black_box,
}


@pytest.mark.parametrize("kind", EXPONENTIALS)
@pytest.mark.parametrize("written", ["input", "result"])
def test_a_write_gives_the_right_gradient_or_an_error(lib, kind, written):
    def gradient(exp):
        x = leaf(0.5, 1.0)
        given = x * 1
        result = exp(given)
        (given if written == "input" else result).mul_(2)
        return torch.autograd.grad(result.sum(), x)[0]

    exp = EXPONENTIALS[kind](lib)
    right = leaf(0.5, 1.0).exp() * (1 if written == "input" else 2)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda saved: saved):
        assert_close(gradient(exp), right)
    try:
        assert_close(gradient(exp), right)
    except RuntimeError as error:
        assert "modified by an inplace operation" in str(error)


def test_inputs_are_shared_and_read_only_and_results_are_not_aliases(lib, calls):
    x = torch.ones(3)
    lib.lambertw(x)
    assert np.shares_memory(calls[0], x.numpy())
    with pytest.raises((RuntimeError, ValueError), match="read-only"):
        to_torch(lambda x: x.mul_(2))(x)
    captured = opgrad.ones(3)
    for each in to_torch(lambda x: (x, x.flip(0), captured))(x):
        each.zero_()
    assert x.tolist() == captured.tolist() == [1, 1, 1]


def test_what_cannot_be_served_is_named(lib):
    with pytest.raises(TypeError, match=r"lambertw.*bfloat16"):
        lib.lambertw(torch.ones(2, dtype=torch.bfloat16))
    with pytest.raises(NotImplementedError, match="sparse_coo"):
        lib.lambertw(torch.ones(2).to_sparse())
    with torch._subclasses.FakeTensorMode(), pytest.raises(NotImplementedError, match="cuda"):
        lib.lambertw(torch.ones(2, device="cuda"))
    with pytest.raises(RuntimeError, match="random"):
        to_torch(opgrad.nn.functional.dropout)(torch.ones(2))
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jacfwd(lib.special.reverse_only)(torch.ones(2))
    with pytest.raises(RuntimeError, match="Functionalize"):
        torch.func.functionalize(lib.lambertw)(torch.ones(2))
    assert lib.lambertw(torch.ones(2, device="meta")).is_meta


def test_constants_inside_transforms(lib):
    x, constant = torch.tensor([0.5, 2.0]), torch.tensor([1.0, 3.0], requires_grad=True)
    right = lib.lambertw(constant)
    assert_close(torch.func.grad(lambda x: (x * lib.lambertw(constant)).sum())(x), right)
    assert_close(torch.func.vmap(lambda x: x * lib.lambertw(constant))(x), x[:, None] * right)
    through = torch.func.grad(lambda x: (x * lib.lambertw(constant)).sum())(x)
    assert_close(*[torch.autograd.grad(each.sum(), constant) for each in (through, right)])


def test_a_captured_parameter_does_not_lose_its_gradient_silently():
    weight = leaf(3.0)
    scaled = to_torch(lambda x: x * opgrad.from_numpy(np.asarray(weight)))
    with pytest.raises(RuntimeError, match="requires grad"):
        scaled(leaf(1.0))
