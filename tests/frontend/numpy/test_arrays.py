"""How arrays of `opgrad.numpy` meet tensors, transforms, NumPy and what is not served."""

import copy
import io
import pickle
import subprocess
import sys

import numpy
import pytest

import opgrad
import opgrad.numpy as np
from opgrad import func


def test_every_tensor_takes_negative_steps_copy_and_astype():
    x = opgrad.tensor([1.0, 2.0, 3.0], requires_grad=True)
    (x[::-1] * opgrad.tensor([1.0, 10.0, 100.0])).sum().backward()
    assert x.grad.tolist() == [100, 10, 1]
    y = x.copy()
    y[::-2] = opgrad.tensor([7.0, 8.0])
    assert (y.tolist(), x.tolist(), y.requires_grad) == ([8, 2, 7], [1, 2, 3], True)
    assert [x.astype(each).dtype for each in (float, "i4", opgrad.half)] == [
        *(opgrad.float64, opgrad.int32, opgrad.float16)
    ]
    assert x.astype("f") is not x and x.astype("f", copy=False) is x


def test_scalars_do_not_change_but_views_and_arrays_do():
    a = np.arange(4.0)
    element, total, part, box = a[0], a.sum(), a[1:], np.array(1.0)
    others = [element, total, part, box]
    for each in others:
        each += 10
    a[0] = 5
    assert [each.tolist() for each in others] == [0, 6, [11, 12, 13], 11]
    assert a.tolist() == [5, 11, 12, 13]
    assert {*np.array([1, 1, 2])} == {1, 2}


def test_results_do_not_share_memory_with_arguments():
    a = np.ones(2)
    for made in (+a, a.conj(), np.clip(a, None, None), np.concatenate([a]), a.astype(float)):
        made[0] = 5
    assert a.tolist() == [1, 1]
    source = numpy.ones(2)
    np.array(source)[0], np.asarray(source)[1] = 5, 6
    assert source.tolist() == [1, 6]
    assert np.asarray(a) is a


def test_a_write_reaches_views_and_spares_what_backward_needs():
    x = opgrad.tensor([1.0, 2.0], requires_grad=True)
    a = np.exp(x)
    head, before = a[:1], (a * a).sum()
    a[...] = 3 * x
    assert head.tolist() == [3]
    (before + head.sum()).backward()
    numpy.testing.assert_allclose(x.grad, 2 * numpy.exp([2, 4]) + [3, 0], rtol=1e-6)


def test_transforms_give_and_take_arrays():
    def variance(p):
        return p["x"].var()

    x, slope = np.array([1.0, 3.0]), [-1, 1]
    results = [
        func.grad(variance)({"x": x})["x"],
        func.jacrev(variance)({"x": x})["x"],
        func.jacfwd(variance)({"x": x})["x"],
        func.vjp(variance, {"x": x})[1](np.array(1.0))[0]["x"],
        func.vmap(lambda t: func.jvp(variance, ({"x": x},), ({"x": t},))[1])(np.eye(2)),
        func.grad(lambda x: (x.sum(), x - 2), has_aux=True)(x)[1],
        opgrad.autograd.functional.jacobian(lambda x: x.var(), x),
        opgrad.autograd.functional.jacobian(
            lambda x: x.var(), x, vectorize=True, strategy="forward-mode"
        ),
    ]
    assert [each.tolist() for each in results] == [slope] * len(results)
    assert all(type(each) is np.ndarray for each in results[:6])
    compiled = opgrad.compile(lambda x: opgrad.special.erf(x) * 0 + x, fullgraph=True)
    assert [compiled(x).var().item() for _ in range(3)] == [1, 1, 1]


def scanned(x):
    last, ys = opgrad.scan(lambda c, row: (c * c.var() + row.var(), c.repeat(2)), x, np.outer(x, x))
    return last.var() + ys.var()


def looped(x):
    return opgrad.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, y * y.var()), (0, x))[1].var()


def branched(x):
    return opgrad.cond(x.sum() > 0, lambda y: y * y.var(), lambda y: -y, (x,)).var()


@pytest.mark.parametrize(("f", "value"), [(scanned, 2.25), (looped, 1), (branched, 1)])
def test_control_flow_keeps_numpys_methods_when_it_is_staged(f, value):
    x, compiled = np.array([1.0, 3.0]), opgrad.compile(f, fullgraph=True)
    assert [each.item() for each in (f(x), func.vmap(f)(x[None]), compiled(x), compiled(x))] == [
        value
    ] * 4
    compiled(leaf := x.copy().requires_grad_()).backward()
    numpy.testing.assert_allclose(leaf.grad, func.grad(f)(x))


def test_solvers_and_checks_pass_arrays_on():
    target = opgrad.tensor(4.0, dtype=float, requires_grad=True)
    found = opgrad.optimize.root(lambda x: np.r_[x.var() - target, x[0]], np.array([0.0, 1.0]))
    found[1].backward()
    assert [found[1].item(), target.grad.item()] == pytest.approx([4, 0.5])
    point = np.array([1.0, 3.0]).requires_grad_()
    assert opgrad.autograd.gradcheck(lambda x: x.var(), point, check_forward_ad=True)


def test_opgrads_own_functions_take_arrays_and_give_tensors():
    x = np.ones((3, 2), np.float32)
    layer = opgrad.nn.Linear(2, 1)
    assert type(layer(x)) is type(opgrad.sin(x)) is opgrad.Tensor
    assert type(opgrad.tensor(x)) is type(opgrad.as_tensor(x)) is opgrad.Tensor
    assert type(x.detach()) is type(opgrad.ones(2) * x) is type(numpy.sin(x)) is np.ndarray
    assert opgrad.zeros(1, dtype=x.dtype).dtype is opgrad.float32
    w = np.array([1.0, 2.0]).requires_grad_()
    optimiser = opgrad.optim.Adam([w], lr=0.5)
    (w**2).sum().backward()
    optimiser.step()
    numpy.testing.assert_allclose(w.detach(), [0.5, 1.5])
    with opgrad.no_grad():
        w -= w.grad / 4
    numpy.testing.assert_allclose(w.detach(), [0, 0.5], atol=1e-7)
    assert w.is_leaf and w.requires_grad


def test_a_function_may_use_arrays():
    class Cube(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return np.power(x, 3)

        @staticmethod
        def backward(ctx, grad):
            return 3 * np.square(ctx.saved_tensors[0]) * grad

    assert opgrad.autograd.gradcheck(Cube.apply, np.array([1.0, 2.0]).requires_grad_())


def test_arrays_are_shown_copied_and_saved():
    a, theirs = np.arange(3.0), numpy.arange(3.0)
    assert (repr(a), str(a), f"{a[1]:.2f} {a[1]}") == (repr(theirs), str(theirs), "1.00 1.0")
    assert (a.dtype == float, a.dtype == opgrad.float64, a.dtype.kind) == (True, True, "f")
    for each in (copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
        each += 1
        assert (type(each), each.tolist(), a[0]) == (np.ndarray, [1, 2, 3], 0)
    opgrad.save({"a": a}, file := io.BytesIO())
    assert opgrad.load(io.BytesIO(file.getvalue()))["a"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, x: m.sort_complex(x), "sort_complex"),
        (lambda m, x: m.spacing(x), "spacing"),
        (lambda m, x: m.quantile(x, 0.3, method="hazen"), "quantile.*method='hazen'"),
        (lambda m, x: m.polyfit(x, x, 1, full=True)[0], "polyfit.*`full`"),
        (lambda m, x: m.ravel(x, "K"), "ravel.*order='K'"),
        (lambda m, x: m.sin(x, order="F"), "sin.*`order`"),
        (lambda m, x: m.polynomial.legendre.legder(x), "legder"),
        (lambda m, x: m.random.default_rng(0).normal(x), "normal"),
    ],
)
def test_what_is_not_served_names_itself_if_it_would_lose_a_derivative(call, message):
    x = np.array([2.0, 1.0])
    assert call(np, x).tolist() == call(numpy, numpy.array([2.0, 1.0])).tolist()
    with pytest.raises(TypeError, match=message):
        call(np, x.requires_grad_())


def test_mistakes_raise_as_in_numpy():
    with pytest.raises(TypeError, match="does not fit int64"):
        np.arange(3).__iadd__(0.5)
    with pytest.raises(ValueError, match="negative"):
        np.arange(3) ** -np.arange(3)
    with pytest.raises(ValueError, match="increase"):
        np.histogram([1, 2], [3, 1])
    with pytest.raises(ValueError, match="order"):
        np.digitize(1, [1, 3, 2])
    with pytest.raises(ZeroDivisionError):
        np.average([1, 2], weights=[1, -1])
    with pytest.raises(OverflowError):
        np.ones(1, np.uint8) + 300
    with pytest.raises(ValueError, match="ragged"):
        np.array([np.ones(2), np.ones(3)])
    with pytest.raises(np.linalg.LinAlgError):
        np.linalg.cholesky(-np.eye(2))
    with pytest.raises(AttributeError, match="no_such_name"):
        np.no_such_name  # noqa: B018


def test_the_array_api_departs_from_numpy_where_the_standard_does():
    xp = opgrad.ones(1).__array_namespace__(api_version="2023.12")
    x = xp.asarray([1, 2, 1], dtype=xp.int8)
    assert xp.argsort(x, descending=True).tolist() == [1, 0, 2]
    assert xp.clip(x, max=xp.asarray(1)).dtype == xp.int8 == opgrad.int8
    assert xp.linalg.eigvals(xp.eye(2)).dtype == xp.complex128
    with pytest.raises(ValueError, match="2020"):
        x.__array_namespace__(api_version="2020.12")


def test_numpys_other_ways_to_import_work():
    scope = {}
    exec("from opgrad.numpy import *; from opgrad.numpy.polynomial.legendre import legval", scope)
    assert scope["sum"] is np.sum and scope["legval"] is np.polynomial.legendre.legval


def test_importing_opgrad_loads_neither():
    code = "import sys, opgrad; assert not {'opgrad.numpy', 'opgrad.array_api'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", code], check=True)
