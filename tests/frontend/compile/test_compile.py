"""Compiled functions give what eager ones do, or say why they run eagerly."""

import contextlib
import random
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.nn.functional as F
from opgrad._compile import function as compiler
from opgrad._compile.trace import Trace
from opgrad.func import grad, grad_and_value, hessian, jvp, vmap
from opgrad_runtime.arrays import fast as compiled

pytestmark = pytest.mark.filterwarnings("error:compile")


@pytest.fixture
def draw(rng):
    def draw(*shape, grad=False, dtype=opgrad.float64):
        return opgrad.tensor(rng.normal(size=shape), dtype=dtype, requires_grad=grad)

    return draw


def same(ours, expected, tolerance=1e-9):
    for a, b in zip(ours, expected, strict=True):
        assert (a.shape, a.dtype, a.requires_grad) == (b.shape, b.dtype, b.requires_grad)
        assert_allclose(a.numpy(force=True), b.numpy(force=True), rtol=tolerance, atol=tolerance)


@pytest.fixture
def traces(monkeypatch):
    """An entry for each call that is traced. Any other that ran Python would warn, and so fail."""
    made = []
    monkeypatch.setattr(compiler, "Trace", lambda *args: made.append(None) or Trace(*args))
    return made


STEPS = [
    lambda t, u: t * u.mean() + 0.5,
    lambda t, u: (t - u.sum()).tanh(),
    lambda t, u: t[..., None] * u.flatten()[:2],
    lambda t, u: opgrad.where(t > 0.1, t.sin(), u.amax()),
    lambda t, u: opgrad.stack([t, t * t]).sum(0) / 4,
    lambda t, u: t.float() * 2,
    lambda t, u: (t > 0).long() * t.double(),
    lambda t, u: t.detach().clone() * t,
    lambda t, u: t @ t.mT / 4 if t.ndim == 2 else t.softmax(-1),
    lambda t, u: t[[0, 0]] if t.ndim else opgrad.full((2,), 3.0) + t,
    lambda t, u: t.transpose(0, -1),
    lambda t, u: t[1:] if t.ndim and len(t) > 1 else t[None],
    lambda t, u: t[0] if t.ndim else t.reshape(1),
    lambda t, u: t.mul_(u.clone().cos().mean()),
    lambda t, u: t.add_(u.sum() / 8),
    lambda t, u: t.copy_(u.mean()),
    lambda t, u: t.zero_(),
]


def random_program(key):
    choose = random.Random(key)
    plan = [(choose.randrange(len(STEPS)), *choose.choices(range(4 + n), k=2)) for n in range(12)]

    def program(x, y, buffer):
        pool = [x * 1, y * 1, buffer, opgrad.tensor([1.0, 2.0]).double()]
        for step, first, second in plan:
            # Steps read clones, or a later write would spoil what eager mode saved.
            target = pool[first].clone() if step < 10 else pool[first]
            result = STEPS[step](target, pool[second].clone())
            pool.append(result.clone() if step < 10 else result)
        return sum(each.sum() for each in pool) + x.sum() * y.sum(), *pool[-3:]

    return program


@pytest.mark.parametrize("number", range(120))
def test_random_programs_match_eager_mode(number, seed, draw, traces):
    program = random_program(f"{seed} {number}")
    fast = opgrad.compile(program)
    # Native code takes a second to compile, so most programs test the straight-line code.
    with compiled.disabled() if number >= 8 else contextlib.nullcontext():
        for _ in range(3):
            x, y, start = draw(3, 2, grad=True), draw(2, grad=True), draw(2, 3)
            found = []
            for function in (fast, program):
                buffer = start.clone()
                outputs = function(x, y, buffer)
                found.append([*outputs, buffer, *opgrad.autograd.grad(outputs[0], (x, y))])
            same(*found, tolerance=1e-4)
    assert len(traces) == 1


def test_large_pointwise_runs_are_fused(draw):
    pytest.importorskip("llvmlite")

    def gate(x, row):
        return (x.sigmoid() * row.tanh() + x.relu()).mul(x.sum(1, keepdim=True).cos())

    fast, inputs = opgrad.compile(gate), (draw(200, 100, grad=True), draw(100, grad=True))
    for _ in range(2):
        same(*[opgrad.autograd.grad(f(*inputs).square().sum(), inputs) for f in (fast, gate)])
    assert "loops_" in fast.source(*inputs)


def test_dead_repeated_and_constant_work_is_dropped(draw):
    def wasteful(x):
        x.cos()
        return x.sin() + x.sin() * opgrad.arange(3.0).exp()

    fast, x = opgrad.compile(wasteful), draw(3)
    fast(x)
    source = fast.source(x)
    assert (source.count("sin_"), source.count("cos_"), source.count("exp_")) == (1, 0, 0)


def test_any_change_of_signature_traces_again_into_a_bounded_cache(draw, traces):
    fast = opgrad.compile(lambda x, scale=1: x * scale)
    cases = [
        (draw(2),),
        (draw(3),),
        (draw(3).float(),),
        (draw(3, grad=True),),
        (draw(3), 2),
        (draw(3), 2.0),
    ]
    for args in cases * 2:
        same([fast(*args)], [args[0] * (args[1] if args[1:] else 1)])
    with opgrad.no_grad():
        assert not fast(*cases[3]).requires_grad
    assert len(traces) == len(cases) + 1
    for scale in range(100, 140):
        fast(draw(2), scale)
    fast(*cases[0])
    assert len(traces) == len(cases) + 42


def test_captured_tensors_are_read_afresh(draw, traces):
    weight, x = draw(3, grad=True), draw(3)
    fast = opgrad.compile(lambda x: x * weight.exp() + weight.detach())
    fast(x)
    with opgrad.no_grad():
        weight += 1
    same([fast(x)], [x * weight.exp() + weight.detach()])
    weight = draw(3, grad=True)
    fast(x).sum().backward()
    same([weight.grad], [(x * weight.exp()).detach()])
    assert len(traces) == 1


def test_an_argument_that_was_also_captured_or_repeated_is_told_apart(draw):
    weight, other = draw(2), draw(2)
    fast = opgrad.compile(lambda x, y: x * weight - y)
    for x, y in [(weight, weight), (other, other), (weight, other), (other, weight)] * 2:
        same([fast(x, y)], [x * weight - y])


def test_random_operators_draw_as_they_do_eagerly(draw):
    def noisy(x):
        return F.dropout(x * x, 0.5) + opgrad.randn(8)

    x, found = draw(8, grad=True), []
    for function in (opgrad.compile(noisy), noisy):
        opgrad.manual_seed(1)
        outputs = [function(x) for _ in range(3)]
        grads = [
            opgrad.autograd.grad(y.sum(), x, create_graph=n == 2)[0] for n, y in enumerate(outputs)
        ]
        found.append(outputs + grads)
    same(*found)


def test_outputs_alias_what_they_alias_eagerly(draw):
    fast = opgrad.compile(lambda x: (x[1:], x + 1, x + 1, (y := x * 2), y[0], opgrad.ones(1)))
    for _ in range(3):
        x = opgrad.zeros(2)
        outputs = fast(x)
        for each in outputs:
            each += 1
        assert [each.tolist() for each in (x, *outputs)] == [
            [0, 1],
            [1],
            [2, 2],
            [2, 2],
            [2, 1],
            2,
            [2],
        ]


def energy(x):
    return (x[1:] * x[:-1].sin()).square().sum()


def test_higher_orders_go_through_a_compiled_function(draw):
    fast, x = opgrad.compile(energy), draw(4, grad=True)
    fast(x)
    assert "Compiled" in fast(x).grad_fn.name()
    found = []
    for function in (fast, energy):
        (slope,) = opgrad.autograd.grad(function(x), x, create_graph=True)
        found.append([slope, *opgrad.autograd.grad(slope.square().sum(), x)])
    same(*found)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: [grad(energy)(x)],
        lambda x: [grad(lambda y: grad(energy)(y).square().sum())(x)],
        lambda x: [hessian(energy)(x)],
        lambda x: [vmap(grad(energy))(opgrad.stack([x, -x]))],
        lambda x: jvp(energy, (x,), (x,)),
        grad_and_value(energy),
    ],
)
def test_transforms_are_compiled_with_the_function(function, draw, traces):
    fast = opgrad.compile(function, fullgraph=True)
    with compiled.disabled():
        for x in (draw(4), draw(4), draw(4)):
            same(fast(x), function(x))
    assert len(traces) == 1


def test_inside_a_transform_a_compiled_function_gives_the_derivative(draw):
    fast, x = opgrad.compile(lambda x: x.sin().sum()), draw(4)
    fast(x)
    same(
        [grad(fast)(x), jvp(fast, (x,), (x,))[1], vmap(fast)(x)],
        [x.cos(), x.cos() @ x, x.sin()],
    )


def test_an_unused_output_does_not_spoil_a_gradient():
    fast = opgrad.compile(lambda x: (x * 2, x.sqrt()))
    for _ in range(4):
        x = opgrad.zeros(1, requires_grad=True)
        fast(x)[0].backward()
        assert x.grad.item() == 2


class Triple(opgrad.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, grad: grad * 3)


def hooked(x):
    y = x * 2
    y.register_hook(lambda grad: grad * 5)
    return y


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2 if x.sum() > 0 else x * 3,
        lambda x: x[x > 0],
        lambda x: x * x.max().item(),
        lambda x: x * opgrad.from_numpy(np.sin(x.detach().numpy())),
        Triple.apply,
        hooked,
    ],
)
def test_what_cannot_be_traced_runs_eagerly_with_one_warning(function):
    fast = opgrad.compile(function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for values in ([1.0, 2.0], [-4.0, 1.0], [3.0, 0.5]):
            x = opgrad.tensor(values, requires_grad=True)
            same(*[outputs_and_gradient(f, x) for f in (fast, function)])
    assert [f"{__file__}:" in str(each.message) for each in caught] == [True]
    with pytest.raises(RuntimeError, match="cannot be traced"):
        opgrad.compile(function, fullgraph=True)(x)


def outputs_and_gradient(function, x):
    y = function(x)
    return y, *opgrad.autograd.grad(y.sum(), x)


def test_state_kept_in_python_is_updated_once_per_call():
    totals = {"sum": opgrad.zeros(())}

    def accumulate(x):
        totals["sum"] = totals["sum"] + x
        return x * 2

    fast = opgrad.compile(accumulate)
    with pytest.warns(UserWarning, match="Python state"):
        for _ in range(5):
            fast(opgrad.ones(()))
    assert totals["sum"].item() == 5
