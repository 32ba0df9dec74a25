"""A Python loop under `compile` becomes a scan: the values of eager mode, from code of one size."""

import random

import numpy as np
import pytest

import opgrad
from opgrad import func
from opgrad.testing import assert_close
from opgrad_runtime.arrays import policy


def chain(x, w, xs):
    for _ in xs:
        x = (x * w + w).tanh()
    return x.sum()


def forced(x, w, xs):
    path, total = [], 0
    for i in range(len(xs)):
        x = x + 0.1 * (w * x + i * 0.1).sin() * xs[i] * w.exp() - 0.1 * x[0].tanh()
        path.append(x)
        total = total + x.sum()
    return (opgrad.stack(path, 1) * xs.T).sum() + total


def two_steps_back(x, w, xs):
    before = w * 2
    for row in xs:
        before, x = x, (0.5 * x - 0.3 * before * w + row).sin()
    return (x * before).sum()


def windows(x, w, xs):
    total = 0
    for i in range(2, len(xs)):
        total = total + (xs[i, 0] - xs[i - 2 : i, 1] @ w - x[0] * xs.T[1, -i]) ** 2
    return total


def one_loop_after_another(x, w, xs):
    path = []
    for row in xs:
        path.append(x := (x * w + row).sin())
    for row in xs:
        x = (x * xs[0] + row).sin()
    for each in reversed(path):
        x = x.cos() * each + w
    return x.sum() + opgrad.cat(path).square().sum()


def alternating(x, w, xs):
    y, v = x * 2, w.cos()
    for _ in xs:
        x, y = (x * w).cos(), (y * v).cos()
    return (x * y).sum()


def nested(x, w, xs):
    for row in xs:
        for k in range(20):
            x = (x * w + k).sin()
        x = x + row
    return x.sum()


def branching(x, w, xs):
    for row in xs:
        x = opgrad.cond(row[0] > 0, lambda x: (x * w).sin(), lambda x: x / 2 + w, (x + row,))
    return x.sum()


def filling(x, w, xs):
    path = xs.new_zeros(xs.shape)
    for i, row in enumerate(xs):
        path[i] = x = (x * w + row).tanh()
    return (path * xs).sum()


def reading_what_it_wrote(x, w, xs):
    path = xs.clone()
    path[0] = x
    for i in range(1, len(xs)):
        path[i, 0] = (path[i - 1].clone() @ w).sin() + path[i, 0]
        path[i, 1] += (path[i - 1, 0] + path[i, 0]).cos()
    return path.square().sum()


def partly_detached(x, w, xs):
    for row in xs:
        with opgrad.no_grad():
            scale = (x * w).cos()
        x = (x * scale + row.detach() * w + row).sin()
    return x.sum()


def without_machine_code(x, w, xs):
    for row in xs:
        x = (opgrad.fft.fft(x * w).real + row).sin() / 2
    return x.sum()


LOOPS = [
    chain,
    forced,
    two_steps_back,
    windows,
    one_loop_after_another,
    alternating,
    nested,
    branching,
    filling,
    reading_what_it_wrote,
    partly_detached,
    without_machine_code,
]


def arguments(steps, scale=1.0):
    xs = np.sin(np.arange(2.0 * steps) * scale).reshape(steps, 2)
    given = np.array([0.3, -0.2]) * scale, np.array([0.5, 0.7]), xs
    return [opgrad.tensor(each, requires_grad=True) for each in given]


def with_gradients(f, args):
    value = f(*args)
    return value, opgrad.autograd.grad(value, args, materialize_grads=True)


def lines(compiled, args):
    return compiled.source(*args).count("\n")


@pytest.mark.parametrize("f", LOOPS)
def test_a_loop_and_its_backward_pass_have_code_of_one_size(f):
    compiled, sizes = opgrad.compile(f, fullgraph=True), []
    for steps in (40, 80):
        for scale in (1.0, 0.7):
            args = arguments(steps, scale)
            assert_close(with_gradients(compiled, args), with_gradients(f, args))
        sizes.append(lines(compiled, args))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("f", [forced, windows])
def test_both_halves_of_a_traced_gradient_roll(f):
    gradient = func.grad(f, argnums=(0, 1, 2))
    compiled, sizes = opgrad.compile(gradient, fullgraph=True), []
    for steps in (40, 80):
        for scale in (1.0, 0.7):
            args = [each.detach() for each in arguments(steps, scale)]
            assert_close(compiled(*args), gradient(*args))
        sizes.append(lines(compiled, args))
    assert sizes[1] < 1.1 * sizes[0]


@pytest.mark.parametrize("transform", [func.grad, func.jacfwd])
def test_a_compiled_loop_inside_a_transform(transform):
    compiled, args = opgrad.compile(two_steps_back, fullgraph=True), arguments(30)
    for _ in range(2):
        assert_close(transform(compiled, 1)(*args), transform(two_steps_back, 1)(*args))


def test_random_draws_keep_their_order():
    def diffusion(x, w, xs):
        for _ in xs:
            x = x - 0.1 * w * x + opgrad.randn_like(x) * w + opgrad.rand((), dtype=x.dtype)
        return x.square().sum()

    compiled, args, found = opgrad.compile(diffusion, fullgraph=True), arguments(30), []
    for f in (diffusion, compiled, compiled):
        opgrad.manual_seed(1)
        found.append([with_gradients(f, args), opgrad.rand(1)])
    assert_close(found[2], found[0])


@pytest.mark.parametrize("detached", [False, True])
def test_steps_that_no_gradient_passes_add_no_nan(detached):
    def growth(x):
        path = [x := x * x + 1 for _ in range(60)]
        return path[2].sum(), path[-1].detach() if detached else path[-1]

    compiled = opgrad.compile(growth, fullgraph=True)
    for _ in range(3):
        x = opgrad.tensor([1.0], requires_grad=True)
        early, late = compiled(x)
        early.backward()
        assert (x.grad.item(), late.item()) == (80, np.inf)


def test_a_step_that_differs_is_kept():
    def kicked(x, w, xs):
        for i, row in enumerate(xs):
            x = (x * (w if i != 37 else xs[0]) + (row if i != 20 else x)).sin()
        return x.sum()

    compiled, args = opgrad.compile(kicked, fullgraph=True), arguments(80)
    for _ in range(2):
        assert_close(with_gradients(compiled, args), with_gradients(kicked, args))


TERMS = """
    x | y | w | row | i * 0.01 | i // 7 * 0.1 | xs[i - 1] | xs[-i, 0] | xs[i // 2] | xs[:, 1][i]
    path[-1] | path[-3] | path[i // 2] | x[i % 2] | x.sum() | y.detach() | w.exp()
    out[i - 1].clone() | out[i, 1].clone() | out[0].clone() | out.mean() | (x if i % 3 else y)
"""
STATEMENTS = """
    x = (x * ({}) + ({})).sin() | y = (y - ({})).cos() * ({}) | x, y = y, (x + ({}) * ({})).tanh()
    out[i] = (x * ({}) - ({})).sin() | out[i - 2, 0] += (x * ({}) + ({})).sum().cos()
    y = y if i != 13 else y + ({}) * ({})
"""
RESULTS = """
    path[-1] | opgrad.stack(path[::3]) | opgrad.cat(path[::-1]) | opgrad.stack(path, -1)[0]
    path[11] * path[20] | sum(each.sin() * each for each in path) | out | out[5:9]
"""


def random_loop(key):
    def pick(text, count):
        return choose.choices(text.strip().replace("\n", "|").split("|"), k=count)

    choose = random.Random(key)
    lines = [each.strip().format(*pick(TERMS, 2)) for each in pick(STATEMENTS, 4)]
    source = f"""def f(x, w, xs):
        y, path, out = x * w, [x, w, x], xs * 1
        for i, row in enumerate(xs):
            {"; ".join(lines)}
            path.append(x + y)
        return sum(each.cos().sum() for each in ({", ".join(pick(RESULTS, 2))}))"""
    exec(source, scope := {"opgrad": opgrad})
    return scope["f"]


@pytest.mark.parametrize("number", range(12))
def test_random_loops(number, seed):
    f, args = random_loop(f"{seed} {number}"), arguments(30)
    expected = with_gradients(f, args)
    with policy.disabled():
        if number % 2:
            compiled = opgrad.compile(f, fullgraph=True)
            found = [with_gradients(compiled, args) for _ in range(2)][1]
        else:
            compiled = opgrad.compile(func.grad_and_value(f, (0, 1, 2)), fullgraph=True)
            found = [compiled(*[each.detach() for each in args]) for _ in range(2)][1][::-1]
    assert_close(found, expected)
