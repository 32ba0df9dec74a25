"""Subclasses and other objects that take calls over with `__torch_function__`."""

import contextlib
import copy

import pytest

import opgrad
from opgrad import Tensor, func, nn
from opgrad.autograd import forward_ad
from opgrad.testing._calls import Call

from ...bad_arguments import catalogue

F = nn.functional


class Tagged(Tensor):
    pass


class Duck:
    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        return func, types, args, kwargs


class Echo(Duck, Tensor):
    pass


class Logged(Tensor):
    calls = []  # noqa: RUF012

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        cls.calls.append(func)
        return super().__torch_function__(func, types, args, kwargs)


X = opgrad.ones(2, 2)
IT = object()  # stands for the overriding argument
CALLS = [
    (opgrad.sin, (IT,), {}),
    (opgrad.sin, (X,), {"out": IT}),
    (opgrad.mul, (IT, 2), {}),
    (opgrad.mul, (2.0, IT), {}),
    (opgrad.add, (X, IT), {"alpha": 2}),
    (opgrad.maximum, (X, IT), {}),
    (opgrad.max, (IT, 0), {"keepdim": True}),
    (opgrad.mean, (IT,), {"dim": 1}),
    (opgrad.cat, ([X, IT],), {"dim": 1}),
    (opgrad.stack, ([IT, X],), {}),
    (opgrad.where, (X > 0, X, IT), {}),
    (opgrad.clamp, (X, IT), {}),
    (opgrad.einsum, ("ij,jk", X, IT), {}),
    (opgrad.zeros_like, (IT,), {"dtype": opgrad.float64}),
    (opgrad.linalg.solve, (X, IT), {}),
    (F.linear, (X, X, IT), {}),
    (F.relu, (IT,), {"inplace": True}),
    (F.conv2d, (IT, X), {"groups": 2}),
    (F.cross_entropy, (X, IT), {"reduction": "sum"}),
    (Tensor.view, (IT, 1, 4), {}),
    (Tensor.mul_, (X, IT), {}),
    (Tensor.__getitem__, (X, IT), {}),
    (Tensor.__setitem__, (X, 0, IT), {}),
]


def placed(value, it):
    if isinstance(value, dict):
        return {name: placed(each, it) for name, each in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(placed(each, it) for each in value)
    return it if value is IT else value


@pytest.mark.parametrize("it", [Duck(), Echo(X)], ids=["duck", "subclass"])
@pytest.mark.parametrize(("function", "args", "kwargs"), CALLS)
def test_a_handler_gets_the_call(it, function, args, kwargs):
    args, kwargs = placed(args, it), placed(kwargs, it)
    assert function(*args, **kwargs) == (function, (type(it),), args, kwargs)


@pytest.mark.parametrize("it", [Duck(), Echo(X)], ids=["duck", "subclass"])
def test_a_handler_gets_pythons_operators(it):
    target = X.clone()
    target += it
    got = [X + it, X - it, X * it, X / it, X @ it, X**it, target]
    expected = ["add", "sub", "mul", "div", "matmul", "pow", "add_"]
    assert [each[0] for each in got] == [getattr(Tensor, name) for name in expected]
    assert all(each[2][1] is it for each in got)


def test_a_subclass_passes_its_methods_arguments_as_given():
    it = Echo(X)
    assert it.softmax(dim=0) == (Tensor.softmax, (Echo,), (it,), {"dim": 0})
    assert [each[0] for each in (2 - it, -it, it[0], it.detach())] == [
        Tensor.__rsub__,
        Tensor.neg,
        Tensor.__getitem__,
        Tensor.detach,
    ]


def test_subclasses_are_asked_before_their_bases_until_one_answers():
    asked = []

    class Base:
        def __torch_function__(self, func, types, args=(), kwargs=None):
            asked.append(type(self))
            return NotImplemented

    class Derived(Base):
        pass

    assert opgrad.cat([Base(), Base(), Duck(), Derived()])[1] == (Derived, Base, Duck)
    assert asked == [Derived, Base]
    with pytest.raises(TypeError, match="sin: __torch_function__ gave NotImplemented in Base"):
        opgrad.sin(Base())


def test_the_default_keeps_the_subclass():
    class Child(Tagged):
        def __mul__(self, other):
            return super().__mul__(other)

    x = Tagged(X)
    results = [x + 1, 1 - x, X * x, x.T, x.data, x[0], *x, x.sum(), x.max(0).values, *x.split(1)]
    results += [x.double(), x.new_zeros(1), F.layer_norm(x, (2,)), nn.Linear(2, 1)(x), X[x > 0]]
    assert {type(each) for each in results} == {Tagged}
    assert type(x + Child(X)) is type(Child(X) * X) is Child
    assert (1 - 3 * x).tolist() == [[-2, -2]] * 2 and x != "text" and x in {x}
    with pytest.raises(TypeError, match="NotImplemented"):
        opgrad.add(x, Logged(X))


def test_parameters_give_plain_tensors_unless_they_have_a_handler():
    class Marked(nn.Parameter):
        pass

    class Loud(Duck, nn.Parameter):
        pass

    assert {type(kind(X).sin() + kind(X)) for kind in (nn.Parameter, nn.Buffer, Marked)} == {Tensor}
    assert (Loud(X) * 2)[0] is Tensor.mul
    assert F.linear(X, Loud(X))[0] is F.linear


def test_a_handler_sees_only_the_programs_own_calls():
    x = Logged(X).clone()
    row = x.reshape(4)
    Logged.calls.clear()
    x.mul_(opgrad.tensor(3.0, requires_grad=True))
    assert row.requires_grad and "3." in repr(row)
    F.normalize(x).max(1)
    copy.deepcopy(Logged(X))
    assert Logged.calls == [Tensor.mul_, F.normalize, Tensor.max]


def test_derivatives_flow_through_subclasses():
    def f(x):
        y = x.as_subclass(Tagged).square()
        y[0] = 0
        return y.sum()

    x = opgrad.tensor([1.0, 2.0], requires_grad=True)
    f(x).backward()
    assert x.grad.tolist() == func.grad(f)(x).tolist() == func.jacfwd(f)(x).tolist() == [0, 4]
    assert func.vmap(func.grad(f))(Tagged(X)).tolist() == [[0, 2]] * 2
    leaves = [
        Tensor._make_subclass(Tagged, X, True),
        opgrad.ones_like(Tagged(X), requires_grad=True),
    ]
    for leaf in leaves:
        (leaf * 3).sum().backward()
        assert (type(leaf), leaf.grad.tolist()) == (Tagged, [[3, 3]] * 2)


@pytest.mark.filterwarnings("ignore:compile")
def test_a_compiled_function_calls_handlers_each_time():
    f = opgrad.compile(lambda x: x.sin())
    f(X)
    Logged.calls.clear()
    assert [type(f(Logged(X))) for _ in range(3)] == [Logged] * 3
    assert Logged.calls == [opgrad.sin] * 3


def first_call(record, seed):
    """The operator's first sample, in a dtype that it takes."""
    for dtype in (opgrad.float64, opgrad.int64, opgrad.complex128):
        call = Call(record, record.samples[0], dtype, seed, "cpu")
        with contextlib.suppress(RuntimeError):
            call.run()
            break
    return call


@pytest.mark.filterwarnings("ignore")
def test_every_operator_hands_each_tensor_over_once(seed):
    wrong = []
    for name, records in catalogue().records.items():
        if name.rpartition(".")[2].startswith("_") and not name.endswith("__"):
            continue
        for record in records:
            call = first_call(record, seed)
            for position, each in enumerate(call.inputs):
                args, kwargs = call.arguments({position: each.tensor.clone().as_subclass(Logged)})
                plain_args, plain_kwargs = call.arguments({})
                opgrad.manual_seed(0)
                expected = record.function(*plain_args, **plain_kwargs)
                opgrad.manual_seed(0)
                Logged.calls.clear()
                got = record.function(*args, **kwargs)
                if [called.__name__ for called in Logged.calls] != [name.rpartition(".")[2]]:
                    wrong.append((name, each.argument, [*Logged.calls]))
                if "empty" not in name:
                    opgrad.testing.assert_close(got, expected, equal_nan=True, msg=name)
    assert not wrong, wrong


class Angle(Tensor):
    """Its sine takes the angle in the unit that the instance names."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        if func in (opgrad.sin, Tensor.sin):
            return (args[0].as_subclass(Tensor) * args[0].unit).sin()
        return super().__torch_function__(func, types, args, kwargs)


def dual_tangent(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, opgrad.ones(2)))).tangent


@pytest.mark.parametrize("f", [opgrad.sin, lambda x: x.sin()])
@pytest.mark.parametrize(
    ("transformed", "order"),
    [
        (lambda f, x: func.vmap(f)(x), 0),
        (lambda f, x: func.vmap(f, -1, chunk_size=1)(x), 0),
        (lambda f, x: func.grad(lambda x: f(x).sum())(x), 1),
        (lambda f, x: func.vmap(func.grad(f))(x), 1),
        (lambda f, x: func.jvp(f, (x,), (opgrad.ones(2),))[1], 1),
        (lambda f, x: func.jacrev(f)(x).diagonal(), 1),
        (lambda f, x: func.jacfwd(f)(x).diagonal(), 1),
        (dual_tangent, 1),
        (lambda f, x: func.hessian(lambda x: f(x).sum())(x).diagonal(), 2),
    ],
)
def test_a_transform_keeps_the_class_and_attributes_of_its_inputs(f, transformed, order):
    angles = opgrad.tensor([30.0, 45.0]).as_subclass(Angle)
    angles.unit = unit = opgrad.pi / 180
    expected = unit**order * (opgrad.tensor([30.0, 45.0]) * unit + order * opgrad.pi / 2).sin()
    assert transformed(f, angles).tolist() == pytest.approx(expected.tolist(), rel=1e-5)
