"""The dispatch table, and operators, kernels and backends added at run time."""

import gc
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import opgrad
from opgrad.func import jvp, vmap
from opgrad.library import Library, dispatch_table, register_backend
from opgrad_runtime.base import backends
from opgrad_runtime.operators.operator import OPERATORS


@pytest.fixture
def define():
    with Library("demo", "DEF") as library:

        def define(schema="scale(Tensor x) -> Tensor", **kernels):
            name = library.define(schema)
            for key, kernel in kernels.items():
                library.impl(name, kernel, key)
            return getattr(opgrad.ops.demo, name.partition(".")[0])

        yield define


def twice(x):
    return x * 2


def sparse_twice(x):
    return (x.to_dense() * 2).to_sparse()


def opaque_twice(x):
    return opgrad.from_numpy(x.detach().numpy() * 2)


def leaf(*values):
    return opgrad.tensor(values, requires_grad=True)


def test_a_composite_kernel_is_differentiated_through(define):
    x = leaf(1.0, -3.0)
    define(CompositeImplicitAutograd=twice)(x).sum().backward()
    assert x.grad.tolist() == [2, 2]


def test_a_backend_kernel_wins_over_a_composite_one(define):
    scale = define(CompositeImplicitAutograd=twice, CPU=lambda x: x * 3)
    assert scale(opgrad.ones(1)).item() == 3
    assert scale(opgrad.ones(2, device="meta")).shape == (2,)


def test_a_missing_kernel_names_the_operator_and_the_backends(define):
    with pytest.raises(NotImplementedError, match=r"demo::scale .* SparseCPU .* CPU"):
        define(CPU=twice)(opgrad.eye(2).to_sparse())


def test_an_ambiguous_entry_dumps_the_operators_state(define):
    scale = define(CompositeImplicitAutograd=twice, SparseCPU=sparse_twice)
    assert scale(opgrad.ones(2)).tolist() == [2, 2]
    with pytest.raises(RuntimeError) as raised:
        scale(opgrad.eye(2).to_sparse())
    table, here = str(dispatch_table("demo::scale")), Path(__file__).name
    for word in ("demo::scale", "AutogradOther", "CompositeImplicitAutograd", here, table):
        assert word in str(raised.value)


def test_a_kernel_for_autograd_other_settles_the_ambiguity(define):
    scale = define(CompositeImplicitAutograd=twice, SparseCPU=twice, AutogradOther=sparse_twice)
    assert scale(opgrad.eye(2).to_sparse()).to_dense().tolist() == [[2, 0], [0, 2]]


class Uniform:
    """A payload in which every element is the same."""

    dtype = np.dtype("float32")

    def __init__(self, value):
        self.value, self.shape, self.ndim, self.size = value, (3,), 1, 3


@pytest.fixture
def _backends_restored():
    """A registered backend would otherwise show in the dispatch tables of later tests."""
    with mock.patch.dict(backends.BACKENDS), mock.patch.dict(backends.PAYLOADS):
        yield
    for operator in OPERATORS.values():
        operator.forget_table()


@pytest.mark.usefixtures("_backends_restored")
@pytest.mark.parametrize("own_key", [False, True])
def test_a_backend_with_its_own_autograd_key_is_not_ambiguous(define, own_key):
    payload = type("Payload", (Uniform,), {})
    added = register_backend(f"Uniform{own_key}", payload, own_autograd_key=own_key)
    kernels = {added.name: lambda x: added.wrap(payload(added.unwrap(x).value * 2))}
    scale, x = define(CompositeImplicitAutograd=twice, **kernels), added.wrap(payload(4))
    if own_key:
        assert added.unwrap(scale(x)).value == 8
        assert dispatch_table("demo::scale").entries["AutogradOther"] == "CompositeImplicitAutograd"
    else:
        with pytest.raises(RuntimeError, match="ambiguous"):
            scale(x)


@pytest.mark.parametrize("key", ["CPU", "CompositeExplicitAutograd"])
def test_an_operator_without_a_derivative_never_yields_a_silent_zero(define, key):
    scale, x = define(**{key: opaque_twice}), leaf(1.0)
    with pytest.raises(RuntimeError, match="demo::scale"):
        (scale(x) + x).sum().backward()
    with pytest.raises(RuntimeError, match="demo::scale"):
        jvp(scale, (x.detach(),), (x.detach(),))
    assert vmap(scale)(opgrad.ones(2, 1)).tolist() == [[2], [2]]


def test_nor_does_one_that_returns_a_list(define):
    halves = define("halves(Tensor x) -> Tensor[]", CPU=lambda x: [x / 2, x / 2])
    assert [each.item() for each in halves(opgrad.ones(1))] == [0.5, 0.5]
    with pytest.raises(RuntimeError, match="demo::halves"):
        halves(leaf(1.0))


def test_an_autograd_kernel_reaches_the_backend_by_calling_its_operator(define):
    def differentiate(x):
        return opgrad.ops.demo.scale(x.detach()) + 2 * (x - x.detach())

    x = leaf(5.0)
    result = define(CPU=opaque_twice, Autograd=differentiate)(x)
    result.backward()
    assert (result.item(), x.grad.item()) == (10, 2)


def test_overloads_keywords_and_defaults(define):
    define("shift(Tensor x, *, float by=1) -> Tensor", CPU=lambda x, *, by: x + by)
    shift = define("shift.both(Tensor x, Tensor y) -> Tensor", CPU=lambda x, y: x + y)
    x = opgrad.ones(())
    assert [shift(x).item(), shift.default(x, by=3).item(), shift(x, x * 6).item()] == [2, 4, 7]
    with pytest.raises(TypeError, match="`by` must be float, got str"):
        shift.default(x, by="three")


def test_an_override_keeps_the_derivative_and_ends_with_its_library():
    library, x = Library("opgrad", "IMPL"), leaf(0.0)
    library.impl("sin", lambda x: x + 7, "CPU")
    result = x.sin()
    result.backward()
    assert (result.item(), x.grad.item()) == (7, 1)
    del library
    gc.collect()
    assert x.sin().item() == 0


def test_overriding_a_composite_does_not_make_it_a_constant():
    with Library("opgrad", "IMPL") as library:
        library.impl("flatten", lambda x, start, end: x.reshape(-1) * 1, "CPU")
        with pytest.raises(RuntimeError, match="opgrad::flatten has no derivative"):
            leaf(1.0).flatten().backward()
    assert opgrad.autograd.grad((y := leaf(1.0)).flatten(), y)[0].item() == 1


def test_mistakes_in_registration_are_named(define):
    define()
    with pytest.raises(RuntimeError, match="already defined"):
        define()
    with pytest.raises(ValueError, match="did you mean `CPU`"):
        define("other(Tensor x) -> Tensor", CPUs=twice)
    with pytest.raises(RuntimeError, match="FRAGMENT"):
        Library("demo", "DEF")
    with pytest.raises(AttributeError, match="did you mean `demo::scale`"):
        _ = opgrad.ops.demo.scales


def test_the_meta_device_infers_shapes_without_memory():
    x = opgrad.ones(10**6, 10**6, device="meta", requires_grad=True)
    result = (x @ x[:, :7]).tanh().sum(0)
    result.sum().backward()
    assert (result.shape, x.grad.shape, x.grad.device.type) == ((7,), x.shape, "meta")
    with pytest.raises(RuntimeError, match="both cpu and meta"):
        opgrad.ones(7) + result
