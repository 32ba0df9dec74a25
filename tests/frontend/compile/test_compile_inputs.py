"""Floats and NumPy arrays that change become inputs, and the results stay those of eager mode."""

import collections
import dataclasses
import math
import threading
from fractions import Fraction
from math import sqrt

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgrad
import opgrad.nn.functional as F
import opgrad.numpy as onp
from opgrad._compile import function as compiler
from opgrad._trees import flatten
from opgrad.func import grad, vmap
from opgrad_runtime.arrays import fast as compiled

pytestmark = pytest.mark.filterwarnings("error:compile")
STEPS = (0.1, 0.3, 0.7, 0.2, 0.9, 1e-3)


@pytest.fixture(autouse=True)
def traces(monkeypatch):
    """An entry for each traced call. Without machine code, results are equal to the last bit."""
    made = []
    for name in ("Trace", "StagedTrace"):
        kind = getattr(compiler, name)
        monkeypatch.setattr(compiler, name, lambda *x, kind=kind: made.append(None) or kind(*x))
    with compiled.disabled():
        yield made


def same(ours, expected):
    for a, b in zip(flatten(ours)[0], flatten(expected)[0], strict=True):
        assert type(a) is type(b)
        if isinstance(a, opgrad.Tensor):
            assert a.dtype == b.dtype
            assert_array_equal(a.numpy(force=True), b.numpy(force=True), strict=True)
        else:
            assert repr(a) == repr(b)


def ramp(dtype=opgrad.float32):
    return opgrad.tensor([1, 2, 3], dtype=dtype)


def filled(x, h):
    x = x.clone()
    x[0] = h
    return x.mul_(h)


def clock(x, h):
    t = 0.0
    for _ in range(3):
        x, t = x + h * (x * t).sin(), t + h
    return x, t


FOLLOWED = {
    "product": lambda x, h: x * h,
    "python": lambda x, h: (h / 2) * x + (-h) - h**2 * x + 1 / h + abs(h - 5) + 2**h,
    "comparison": lambda x, h: opgrad.where(x > h, x, h).clamp(max=2 + h),
    "alpha": lambda x, h: opgrad.add(x * 1.0, x, alpha=h),
    "full": lambda x, h: opgrad.full((2, 3), h) + opgrad.full_like(x * 1.0, h),
    "distribution": lambda x, h: opgrad.distributions.Normal(0.0, h).log_prob(x * 1.0),
    "math": lambda x, h: x * math.exp(-h) + sqrt(h) * math.pi,
    "numpy": lambda x, h: np.sqrt(h) * x + x * np.float32(2) * h,
    "steady branch": lambda x, h: x * h if h > 0 and isinstance(h, float) else x,
    "steady integer": lambda x, h: x[int(h)] * max(h, 1e-9),
    "matrix": lambda x, h: opgrad.tensor([[1, h], [0, h * h]]) * x[0] + opgrad.tensor(h),
    "complex": lambda x, h: x * (1j * h),
    "filled": lambda x, h: filled(x * 1.0, h),
    "returned": clock,
    "scan": lambda x, h: opgrad.scan(lambda c, r: (c + h / 2 * r, c * sqrt(h)), h, x * 1.0),
    "while": lambda x, h: opgrad.while_loop(lambda c: c.sum() < 9, lambda c: c + h + 1, [x * 1.0]),
    "cond": lambda x, h: opgrad.cond(x[0] > 2 * h, lambda: x * h, lambda: x - h),
    "inner grad": lambda x, h: grad(lambda y: (y * y * h).sum())(x * 1.0),
    "array": lambda x, h: h * onp.sin(onp.asarray(x * 1.0) * h) + onp.maximum(x * 1.0, h),
}


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64, opgrad.int64])
@pytest.mark.parametrize("function", FOLLOWED.values(), ids=FOLLOWED)
def test_a_new_float_needs_no_new_trace(function, dtype, traces):
    fast, x = opgrad.compile(function, fullgraph=True), ramp(dtype)
    for h in STEPS:
        same(fast(x, h), function(x, h))
    assert len(traces) == 2


def guarded(x, h):
    try:
        scale = 1 / (h - 0.3)
    except ZeroDivisionError:
        scale = 0.0
    return x * scale


OTHERS = {
    "caught": guarded,
    "branch": lambda x, h: x * h if h > 0.25 else x - h,
    "count": lambda x, h: sum([x * h for _ in range(int(h * 5))], x),
    "format": lambda x, h: (x * len(f"{h}") * h, f"{h:.2f}"),
    "float": lambda x, h: x * float(h) + h,
    "option": lambda x, h: F.leaky_relu(-x, h) * h,
    "exponent": lambda x, h: x**h,
    "type": lambda x, h: x * h if type(h) is float else x,
    "key": lambda x, h: x * {0.1: 1, 0.3: 2}.get(h, 3) * h,
    "fraction": lambda x, h: x * (Fraction(h).numerator % 7),
    "array": lambda x, h: x * opgrad.tensor(np.array([h, 1, 2 * h])),
    "root": lambda x, h: x * (h - 0.25) ** 0.5,
    "half": lambda x, h: x.half() * (h * 1e-5) * 1e4,
    "integers": lambda x, h: x.long().masked_fill(x > 1, h * 10),
}


@pytest.mark.parametrize("function", OTHERS.values(), ids=OTHERS)
def test_any_other_use_of_a_float_stays_right(function):
    fast = opgrad.compile(function, fullgraph=True)
    for h in STEPS * 2:
        same(fast(ramp(), h), function(ramp(), h))


def test_special_floats_and_other_types_are_told_apart():
    def function(x, h):
        return 1 / (x * h), 1 / (h - 5)

    fast = opgrad.compile(function, fullgraph=True)
    for h in (0.1, 0.2, 0.0, -0.0, math.inf, math.nan, 1e300, 2, np.float64(3), np.float64(4)):
        same(fast(ramp(), h), function(ramp(), h))
    with pytest.raises(ZeroDivisionError):
        fast(ramp(), 5.0)


def test_one_pinned_float_leaves_another_an_input(traces):
    fast = opgrad.compile(lambda x, p, h: x**p * h)
    for p in (2.0, 3.0):
        for h in STEPS:
            same(fast(ramp(), p, h=h), ramp() ** p * h)
    assert len(traces) == 3


def test_floats_that_were_one_object_may_part():
    fast = opgrad.compile(lambda x, a, b: x * a + b)
    for a, b in [(h, h) for h in STEPS] + [(0.5, h) for h in STEPS]:
        same(fast(ramp(), a, b), ramp() * a + b)


@dataclasses.dataclass(slots=True)
class Slotted:
    h: float


class Layer(opgrad.nn.Module):
    h = 0.0

    def forward(self, x):
        return opgrad.scan(lambda c, r: (c + r * self.h, None), x[0], x)[0]


Pair = collections.namedtuple("Pair", "h other")
HOLDERS = {
    "global": ("", "h = {}", "x * h"),
    "dict": ("d = {}", "d['h'] = {}", "x * d['h']"),
    "list": ("d = [0, 1.5]", "d[0] = {}", "x * d[0] + d[1]"),
    "tuple": ("", "d = (1, ({}, 2.0))", "x * d[1][0]"),
    "named tuple": ("", "d = Pair({}, 'a')", "x * d.h"),
    "slots": ("", "d = Slotted({})", "x * d.h"),
    "module": ("d = Layer()", "d.h = {}", "d(x)"),
    "class": ("class D: pass", "D.h = {}", "x * D.h"),
    "closure": ("make = lambda h: lambda x: x * h", "d = make({})", "d(x)"),
}


@pytest.mark.parametrize(("start", "change", "body"), HOLDERS.values(), ids=HOLDERS)
def test_a_captured_float_becomes_an_input(start, change, body, traces):
    scope = {"__name__": "program", "Pair": Pair, "Slotted": Slotted, "Layer": Layer}
    exec(f"{start}\nf = lambda x: {body}", scope)
    fast = opgrad.compile(scope["f"], fullgraph=True)
    for h in STEPS:
        exec(change.format(h), scope)
        same(fast(ramp()), scope["f"](ramp()))
    assert len(traces) == 2


def test_no_symbol_is_left_in_the_state():
    state = Slotted(0.0), {"last": 0.0}

    def function(x):
        state[1]["last"] = state[0].h * 2
        return x * math.sin(state[0].h)

    fast = opgrad.compile(function)
    for h in STEPS:
        state[0].h, state[1]["last"] = h, h * 2
        same(fast(ramp()), ramp() * math.sin(h))
        assert state[0].h is h
        assert type(state[1]["last"]) is float
    state[0].h = 4.0
    fast(ramp())
    assert state[1] == {"last": 8.0}
    assert globals()["math"] is __import__("math")


def test_writes_and_draws_happen_once(traces):
    def step(x, h):
        return x.add_(opgrad.randn(3), alpha=sqrt(h)) * h

    def run(function):
        opgrad.manual_seed(0)
        x = ramp()
        return [function(x, h) for h in STEPS], x

    same(run(opgrad.compile(step, fullgraph=True)), run(step))
    assert len(traces) == 2


def test_gradients_follow_the_float_of_their_own_call():
    fast, x = opgrad.compile(lambda x, h: (x * h).sin().sum()), ramp().requires_grad_()
    for h, loss in [(h, fast(x, h)) for h in STEPS]:
        same(opgrad.autograd.grad(loss, x), opgrad.autograd.grad((x * h).sin().sum(), x))


@pytest.mark.parametrize("transform", [grad, lambda f: vmap(f, (0, None))])
def test_a_float_is_an_input_inside_a_transform(transform, traces):
    def function(x, h):
        return (x * sqrt(h[0] / 2)).sin().sum()

    fast = opgrad.compile(function, fullgraph=True)
    for h in STEPS:
        same(transform(fast)(ramp(), [h]), transform(function)(ramp(), [h]))
    assert len(traces) == 2


def test_threads_may_share_a_function():
    fast, wrong = opgrad.compile(lambda x, h: x * h), []

    def work(scale):
        wrong.extend(h for h in STEPS if not fast(ramp(), h * scale).equal(ramp() * (h * scale)))

    threads = [threading.Thread(target=work, args=(n,)) for n in range(1, 4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert not wrong


ARRAYS = {
    "operand": lambda x, a: x * a + a * x,
    "converted": lambda x, a: opgrad.tensor(a, dtype=x.dtype) @ x + opgrad.from_numpy(a).sum(),
    "numpy": lambda x, a: x * np.exp(a - a.mean())[::-1].astype(np.float32) * a[0] / len(a),
    "index": lambda x, a: x[np.argsort(a)] * a.shape[0],
    "rows": lambda x, a: sum(x * each for each in a),
    "array": lambda x, a: onp.asarray(x) * a + onp.sum(onp.asarray(a)),
    "scan": lambda x, a: opgrad.scan(lambda c, r: (c * r, c), x.double(), opgrad.as_tensor(a)),
}


@pytest.mark.parametrize("function", ARRAYS.values(), ids=ARRAYS)
def test_a_new_array_needs_no_new_trace(function, rng, traces):
    fast = opgrad.compile(function, fullgraph=True)
    for a in rng.normal(size=(4, 3)):
        same(fast(ramp(), a), function(ramp(), a))
    assert len(traces) == 1


def scaled(x, a):
    b = a * 2
    b[0] = 1
    b += a
    return x * b


@pytest.mark.parametrize(
    "function",
    [scaled, lambda x, a: x * a.tolist()[0], lambda x, a: x[: len(a[a > 0])] * np.asarray(a)[0]],
)
def test_any_other_use_of_an_array_stays_right(function, rng):
    fast = opgrad.compile(function, fullgraph=True)
    for a in rng.normal(size=(5, 3)):
        same(fast(ramp(), a), function(ramp(), a))


def test_a_reused_buffer_does_not_change_an_earlier_gradient():
    fast, x = opgrad.compile(lambda x, a: (x * a).sum()), ramp(opgrad.float64).requires_grad_()
    buffer, losses = np.zeros(3), []
    for n in range(4):
        buffer[:] = n
        losses.append(fast(x, buffer))
    assert [opgrad.autograd.grad(each, x)[0][0].item() for each in losses] == [0, 1, 2, 3]
