"""scan, cond and while_loop give what Python's loops and branches do, in every mode."""

import functools
import itertools
import subprocess
import sys

import numpy as np
import pytest
from derived_harness import load

import opgrad
from opgrad import cond, func, nn, scan, while_loop
from opgrad.testing import assert_close
from opgrad_runtime.arrays import policy

from .flow_programs import BASIC, OTHERS, WEIGHT, XS, ByHand, kalman, recurrent

DIRECTION = opgrad.tensor(np.array([[0.3, 0.7], [-0.4, 0.1]]))
strictly = functools.partial(opgrad.compile, fullgraph=True)
eager_and_compiled = pytest.mark.parametrize("wrap", [lambda f: f, strictly], ids=["eager", "fast"])


def double(values):
    return opgrad.tensor(np.array(values, float))


def taped(f):
    def slope(w):
        w = w if w.requires_grad else w.clone().requires_grad_()
        return (opgrad.autograd.grad(f(w), w)[0] * DIRECTION).sum()

    return slope


def taped_twice(f):
    return taped(lambda w: (opgrad.autograd.grad(f(w), w, create_graph=True)[0] * DIRECTION).sum())


# Each takes a function from a matrix to a number, and gives another.
TRANSFORMS = {
    "grad": lambda f: lambda w: (func.grad(f)(w) * DIRECTION).sum(),
    "jvp": lambda f: lambda w: func.jvp(f, (w,), (DIRECTION,))[1],
    "vmap": lambda f: lambda w: func.vmap(f)(opgrad.stack([w, -1.5 * w])) @ DIRECTION[0],
    "compile": strictly,
    "tape": taped,
    "tapes": taped_twice,
}
BY_HAND = TRANSFORMS | {
    "vmap": lambda f: lambda w: opgrad.stack([f(w), f(-1.5 * w)]) @ DIRECTION[0],
    "compile": lambda f: f,
}


def check(program, nesting, weight=WEIGHT, **tolerances):
    """The outermost transform is named first. The third call takes other branches and steps."""
    ours, expected = functools.partial(program, opgrad), functools.partial(program, ByHand)
    for name in reversed(nesting.split()):
        ours, expected = TRANSFORMS[name](ours), BY_HAND[name](expected)
    for scale in (1, 1, -0.7):
        assert_close(ours(scale * weight), expected(scale * weight), **tolerances)


def nestings(depth):
    return [*map(" ".join, itertools.product(["grad", "jvp", "vmap"], repeat=depth))]


@pytest.mark.parametrize("form", ["{}", "compile {}", "{} compile"])
@pytest.mark.parametrize("nesting", ["", *nestings(1), *nestings(2)])
@pytest.mark.parametrize("program", BASIC)
def test_every_nesting_of_two_transforms(program, nesting, form):
    with policy.disabled():  # the rules are the same with machine code, which takes longer to make
        check(program, form.format(nesting))


@pytest.mark.parametrize(
    "nesting",
    [
        "tapes compile",
        "compile grad grad grad",
        "compile jvp vmap grad",
        "grad jvp compile grad",
        "grad grad grad vmap",
    ],
)
@pytest.mark.parametrize("program", BASIC)
def test_higher_orders(program, nesting):
    with policy.disabled():
        check(program, nesting)


@pytest.mark.parametrize("program", BASIC)
def test_a_batched_second_derivative_in_machine_code(program):
    check(program, "compile vmap jvp grad")


@pytest.mark.parametrize("program", BASIC + OTHERS)
def test_programs_in_machine_code(program):
    check(program, "tape compile")


@pytest.mark.parametrize("nesting", ["compile jvp", "vmap grad", "grad compile"])
@pytest.mark.parametrize("program", OTHERS)
def test_programs_in_other_modes(program, nesting):
    with policy.disabled():
        check(program, nesting)


def test_float32_stays_float32():
    def f(w):
        h, ys = scan(lambda h, x: ((w @ h + 0.1 * x).tanh(), h.sum()), w[0], XS.float())
        [n] = while_loop(lambda n: n < 5, lambda n: (n * 1.5 + h.square().sum(),), (1.0 + w[0, 0],))
        return cond(n > 5.5, lambda: ys.sum() * n, lambda: ys.prod())

    compiled, w = strictly(func.grad_and_value(f)), WEIGHT.float()
    for _ in range(2):
        assert_close(compiled(w), func.grad_and_value(f)(w))
    assert compiled(w)[1].dtype is opgrad.float32


@pytest.mark.parametrize("program", [recurrent, kalman])
def test_it_compiles_without_llvm(program, monkeypatch):
    monkeypatch.setattr(policy, "has_llvm", lambda: False)
    policy.runs.clear()
    check(program, "tape compile")
    assert not policy.runs


@pytest.fixture(scope="module")
def spring(tmp_path_factory):
    ops = """
    - op: spring(Tensor x, Tensor k) -> Tensor
      shape: (n), (n) -> (n)
      kernel: springs.force(x, k)
    """
    kernel = """
    import numpy as np

    def force(x, k):
        out = np.zeros_like(x)
        for i in range(len(x)):
            out[i] = k[i] * np.sin(x[i - 1] - x[i])
        return out
    """
    return load(tmp_path_factory.mktemp("springs"), ops, {"springs.py": kernel}).spring


@pytest.mark.parametrize("nesting", ["tape compile", "compile jvp grad", "vmap grad compile"])
def test_a_derived_operator_in_loops(spring, nesting):
    def program(flow, w):
        h = flow.scan(lambda h, x: (h + x * spring(h, w[0]), None), w[1], XS)[0]
        step = lambda t, h: (t + 1, h + 0.3 * spring(h, w[1]))  # noqa: E731
        return flow.while_loop(lambda t, h: t < 2.1, step, (w[0, 0], h))[1].prod()

    check(program, nesting)


def test_a_module_in_a_body_is_trained():
    cell = nn.GRUCell(2, 3, dtype=opgrad.float64)

    def loss(flow):
        step = lambda h, x: (cell(x[None], h), h.sum())  # noqa: E731
        return flow.scan(step, XS.new_zeros(1, 3), XS)[1].square().sum()

    compiled, optimiser = strictly(lambda: loss(opgrad)), opgrad.optim.SGD(cell.parameters(), 0.1)
    for _ in range(3):
        optimiser.zero_grad()
        compiled().backward()
        expected = opgrad.autograd.grad(loss(ByHand), [*cell.parameters()])
        assert_close([each.grad for each in cell.parameters()], expected)
        optimiser.step()


@eager_and_compiled
def test_containers_and_numbers(wrap):
    def f(xs):
        def step(carry, x):
            total = carry[0] + x["a"] * x["b"][0]
            return (total, carry[1] + 1), {"total": total, "none": None}

        return scan(step, (0.0, 0), {"a": xs[:, 0], "b": [xs[:, 1]]})

    f, sums = wrap(f), XS.prod(1).cumsum(0)
    for _ in range(2):
        (total, count), ys = f(XS)
        assert_close([total, ys["total"], count.item()], [sums[-1], sums, 6])
        assert ys["none"] is None


@eager_and_compiled
def test_a_loop_of_no_steps_gives_its_start(wrap):
    def f(x):
        last, ys = scan(lambda c, row: (c + row, c * 2), x, XS[:0])
        return while_loop(lambda x: x.sum() > 9, lambda x: (x.sqrt(),), (last,))[0], ys

    f = wrap(f)
    for _ in range(2):
        last, ys = f(x := WEIGHT[0].clone().requires_grad_())
        assert_close([last, opgrad.autograd.grad(last.sum(), x)[0]], [x, opgrad.ones_like(x)])
        assert ys.shape == (0, 2)


def test_a_long_scan_is_not_unrolled():
    f = strictly(lambda x: scan(lambda c, _: (c.sin(), None), x, None, length=50_000)[0].sum())
    expected = functools.reduce(lambda x, _: np.sin(x), range(50_000), 1.0)
    assert_close([f(double([1])).item() for _ in range(2)], [expected] * 2)
    assert len(f.source(double([1]))) < 5000


@eager_and_compiled
def test_the_branch_that_a_sample_does_not_take_cannot_raise(wrap):
    def f(a, index):
        root = cond(a[0, 0] > 0, opgrad.linalg.cholesky, opgrad.neg, (a,))
        return root.sum() + cond(index < 6, lambda: XS[index, 0], lambda: a[1, 1])

    ours, a = wrap(func.vmap(func.grad(f))), WEIGHT @ WEIGHT.T
    for signs, indices in (([1, -1], [9, 2]), ([-1, 1], [1, 7]), ([-1, -1], [8, 8])):
        batch, indices = double(signs)[:, None, None] * a, opgrad.tensor(indices)
        assert_close(ours(batch, indices), opgrad.stack([*map(func.grad(f), batch, indices)]))


@pytest.mark.parametrize("nesting", ["tape compile", "vmap grad", "compile grad grad"])
def test_a_residual_that_only_ends_the_loop_adds_no_nan(nesting):
    def settle(flow, w):
        def step(x, _):
            following = opgrad.maximum(x / 2, w.square())
            return following, (following - x).square().sum().sqrt()

        return flow.while_loop(lambda _, miss: miss > 0, step, (w + 9, w.sum() + 9))[0].prod()

    check(settle, nesting)


def test_an_error_in_a_late_step_is_raised():
    f = strictly(lambda xs: scan(lambda c, a: (c + opgrad.linalg.cholesky(a), None), WEIGHT, xs)[0])
    matrices = double([np.eye(2)] * 4)
    for _ in range(2):
        f(matrices)
    matrices[3] *= -1
    with pytest.raises(opgrad.linalg.LinAlgError):
        f(matrices)


def test_a_compiled_loop_that_cannot_end_raises():
    f = strictly(lambda x: while_loop(lambda x: x > 0.5, lambda x: (x.sqrt(),), (x,))[0])
    for _ in range(2):
        assert f(double(0.25)).item() == 0.25
    with pytest.raises(RuntimeError, match="never end"):
        f(double(4))


MEMORY = """
import re, opgrad

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

def growth(wrap, steps, recompute):
    x = opgrad.ones(5000, dtype=opgrad.float64, requires_grad=True)
    step, before = lambda c, _: (c * x, None), peak()
    f = wrap(lambda: opgrad.scan(step, x, None, steps, recompute=recompute)[0].sum())
    for _ in range(2):
        assert (opgrad.autograd.grad(f(), x)[0] == steps + 1).all()
    return (peak() - before) / (8 * len(x))

growth(opgrad.compile, 9, True)  # what is imported and compiled takes memory too
print(growth(lambda f: f, 4900, True), growth(opgrad.compile, 4900, True))
print(growth(opgrad.compile, 4900, False))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_recomputing_keeps_about_the_square_root_of_the_steps():
    found = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, text=True)
    assert found.returncode == 0, found.stderr
    eager, compiled, keeping = map(float, found.stdout.split())
    assert max(eager, compiled) < 5 * 4900**0.5
    assert keeping > 4000


def test_a_body_that_cannot_be_traced_is_recomputed_too():
    calls = []

    def step(h, x):
        calls.append(None)
        return (h * x if x[0] > 0 else h + x).sin(), h.sum()

    def program(flow, w):
        return flow.scan(step, w[0], XS * w[1], recompute=True)[1].prod()

    check(program, "tape")


def printing(h, x):
    print("step")
    return h + x, None


def reading(h, x):
    return (h + x if x[0] > 0 else h * x), None


def drawing(h, x):
    return h + opgrad.randn(2) * x, None


def writing(h, x):
    return h.add_(x), None


@pytest.mark.parametrize("step", [printing, reading, drawing, writing])
@pytest.mark.filterwarnings("ignore:compile")
def test_a_body_that_cannot_be_traced_once_runs_at_each_step(step, capsys):
    def run(f):
        opgrad.manual_seed(0)
        return [f(WEIGHT[0]) for _ in range(3)], capsys.readouterr().out

    ours = run(opgrad.compile(lambda x: scan(step, x.clone(), XS)[0]))
    expected = run(lambda x: ByHand.scan(step, x.clone(), XS)[0])
    assert_close(ours[0], expected[0])
    assert ours[1] == expected[1]


def test_a_body_that_changes_python_state_is_refused_where_it_is_traced():
    seen = []

    def f(x):
        return scan(lambda h, row: (seen.append(1) or h + row, None), x, XS)[0]

    f(WEIGHT[0])
    assert len(seen) == len(XS)
    with pytest.raises(RuntimeError, match="changes Python state"):
        opgrad.compile(f)(WEIGHT[0])


def test_vmap_says_why_it_cannot_branch():
    with pytest.raises(RuntimeError, match=r"cond: vmap must trace.*Python cannot read"):
        func.vmap(lambda x: cond(x > 0, lambda: x * x.item(), lambda: x))(XS[:, 0])


def keep(carry, x):
    return carry, x


BAD = {
    "one length": lambda x: scan(keep, x, (XS, XS[1:])),
    "length must": lambda x: scan(keep, x, XS, length=5),
    "give one length": lambda x: scan(keep, x, None),
    "got .. and -1": lambda x: scan(keep, x, None, length=-1),
    r"got \[\(\)\]": lambda x: scan(keep, x, x[0]),
    "holds a str": lambda x: scan(keep, "start", XS),
    "return the carry and y": lambda x: scan(lambda c, row: c + row, x, XS),
    "carry must keep its shape": lambda x: scan(lambda c, r: (opgrad.cat([c, r]), None), x, XS),
    "float32 of shape": lambda x: scan(lambda c, row: (c + row, None), x.float(), XS),
    "carry must keep its form": lambda x: scan(lambda c, row: ((c, row), None), x, XS),
    "a tuple or a list": lambda x: while_loop(lambda x: x[0] > 0, lambda x: (-x,), x),
    "one element": lambda x: while_loop(lambda x: x > 0, lambda x: (-x,), (x,)),
    "while_loop: the carry": lambda x: while_loop(lambda x: x[0] > 0, lambda x: (x, x), (x,)),
    "cond: the test": lambda x: cond(x > 0, opgrad.sin, opgrad.cos, (x,)),
    "cond: operands": lambda x: cond(x[0] > 0, opgrad.sin, opgrad.cos, x),
}


@eager_and_compiled
@pytest.mark.parametrize("message", BAD)
def test_bad_arguments_are_named(message, wrap):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        wrap(BAD[message])(WEIGHT[0])


@pytest.mark.parametrize("transform", [strictly, func.vmap])
def test_traced_branches_must_agree(transform):
    with pytest.raises(RuntimeError, match="two functions must keep its shape"):
        transform(lambda x: cond(x.sum() > 0, opgrad.sum, opgrad.sin, (x,)))(XS)
