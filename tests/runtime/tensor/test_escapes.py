"""A derivative that leaves the graph through Python or NumPy is kept, or its loss is refused."""

import cmath
import math
import warnings

import numpy as np
import pytest

import opgrad
from opgrad import func
from opgrad.autograd import forward_ad


def leaf(*values):
    return opgrad.tensor(values, dtype=opgrad.float64, requires_grad=True)


def stored(x):
    out = np.zeros(1)
    out[0] = x[0]
    return x.sum() * out[0]


def integrated(x):
    from scipy.integrate import quad

    return x.sum() * quad(lambda t: x[0] * t, 0, 1)[0]


def through_a_local_name(x):
    from math import sin

    return x.sum() * sin(x[0] if len(x) else 0)


def filled(x):
    out = np.zeros(2)
    out.fill(x[0])
    return x.sum() * out[0]


IMPLICIT = [
    stored,
    integrated,
    through_a_local_name,
    filled,
    lambda x: x.sum() * math.sin(x[0]),
    lambda x: x.sum() * cmath.exp(x[0]).real,
    lambda x: x.sum() * math.fsum(x),
    lambda x: x.sum() * np.float64(x[0]),
    lambda x: x.sum() * np.array([x[0], x[1]]).sum(),
    lambda x: x.sum() * np.fromiter(x, np.float64).sum(),
]


def in_a_dual_level(f, x):
    with forward_ad.dual_level():
        return f(forward_ad.make_dual(x, x))


TRANSFORMS = {
    "grad": lambda f, x: func.grad(f)(x),
    "jvp": lambda f, x: func.jvp(f, (x,), (x,)),
    "dual level": in_a_dual_level,
    "for_scipy": lambda f, x: opgrad.optim.for_scipy(f).jac(x.numpy()),
}
MODES = {**TRANSFORMS, "tape": lambda f, x: f(x.requires_grad_())}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("f", IMPLICIT)
def test_an_implicit_conversion_is_refused(mode, f):
    with pytest.raises((RuntimeError, ValueError)) as caught:
        MODES[mode](f, leaf(2, 3).detach())
    # NumPy puts an error of its own in front of ours when a store fails.
    assert "detach()" in f"{caught.value} {caught.value.__cause__}"


@pytest.mark.parametrize("mode", TRANSFORMS)
@pytest.mark.parametrize("convert", [lambda x: float(x), opgrad.tensor, lambda x: x.new_tensor(x)])
def test_a_transform_takes_only_item_and_detach_as_explicit(mode, convert):
    with pytest.raises(RuntimeError, match=r"detach\(\)"):
        TRANSFORMS[mode](lambda x: x.sum() * convert(x[0]), leaf(2, 3).detach())


def test_a_transform_lets_constants_and_explicit_numbers_out():
    def f(x):
        assert not math.isnan(x[0]) and "%.0f" % x[0] == "2"  # noqa: UP031
        return x.sum() * x[0].item() * math.sqrt(x[1].detach()) * float(opgrad.ones(())) * int(x[0])

    assert func.grad(f)(leaf(2, 9).detach()).tolist() == [12, 12]


@pytest.mark.filterwarnings("error")
def test_a_loss_can_be_logged():
    loss, log = leaf(1, 1).sum(), {}
    for _ in range(50):  # until Python has specialised the instructions
        log["loss"] = float(
            loss if log else loss * 1,
        )
        assert math.isfinite(loss)
    assert (log["loss"], f"{loss:.1f}", "%.1f" % loss) == (2, "2.0", "2.0")  # noqa: UP031
    with opgrad.no_grad():
        assert math.sqrt(loss) == 2**0.5


def test_a_conversion_that_may_be_a_log_warns_once():
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        for _ in range(3):
            total = math.fsum(map(float, leaf(1, 2)))
    assert total == 3
    assert [(each.filename, "item()" in str(each.message)) for each in warned] == [(__file__, True)]


def test_a_new_leaf_from_a_differentiated_tensor_warns():
    with pytest.warns(UserWarning, match="clone"):
        assert not opgrad.tensor(leaf(1)).requires_grad


@pytest.mark.parametrize(
    "make", [opgrad.tensor, opgrad.as_tensor, opgrad.asarray, opgrad.Tensor, leaf().new_tensor]
)
def test_a_tensor_of_tensors_keeps_their_derivatives(make):
    def f(x):
        return x[0] * make([[x[0], 1], (np.float32(2), 2 * x[1:])]).sum()

    x = leaf(1, 2)
    f(x).backward()
    assert x.grad.tolist() == func.grad(f)(x).tolist() == func.jacfwd(f)(x).tolist() == [9, 2]
    assert func.vmap(f)(opgrad.stack([x, 2 * x])).tolist() == [8, 26]


def test_a_new_leaf_of_differentiated_tensors_is_refused():
    with pytest.raises(RuntimeError, match="detach"):
        opgrad.tensor([*leaf(1, 2)], requires_grad=True)


REUSES = {
    "right": lambda w, a: w * a,
    "left": lambda w, a: a * w,
    "matmul": lambda w, a: a @ w,
    "ufunc": lambda w, a: np.hypot(w, a),
    "function": lambda w, a: np.dot(a, w),
    "einsum": lambda w, a: opgrad.einsum("i,i", w, w) * np.einsum("i,i", a, w),
    "in place": lambda w, a: w.clone().mul_(a),
    "loss": lambda w, a: opgrad.nn.functional.mse_loss(w, a),
    "linear": lambda w, a: opgrad.nn.functional.linear(a, w[None]),
}
INDEX_REUSES = {
    "key": lambda w, i: w[i],
    "gather": lambda w, i: w.gather(0, i),
    "take": lambda w, i: np.take(w, i),
    "embedding": lambda w, i: opgrad.nn.functional.embedding(i, w[:, None]),
    "put": lambda w, i: w.index_put((i,), opgrad.zeros(()).double()),
}
MASK_REUSES = {
    "mask": lambda w, m: w[m],
    "where": lambda w, m: opgrad.where(m, w, 0),
    "np.where": lambda w, m: np.where(m, w, 0),
    "masked_fill": lambda w, m: w.masked_fill(m, 0),
}


@pytest.mark.parametrize(
    ("use", "values"),
    [
        pytest.param(use, values, id=name)
        for uses, values in (
            (REUSES, [3.0, 5.0]),
            (INDEX_REUSES, [1, 1]),
            (MASK_REUSES, [True, False]),
        )
        for name, use in uses.items()
    ],
)
def test_an_array_may_be_reused_before_backward(use, values):
    def gradient(reused):
        w, array = leaf(1, 2), np.array(values)
        loss = use(w, array).sum()
        if reused:
            array[:] = 0
        return opgrad.autograd.grad(loss, w)[0].tolist()

    assert gradient(reused=True) == gradient(reused=False)


@pytest.fixture(scope="module")
def applied(tmp_path_factory):
    """An operator whose kernel gives `g(x)`, where `g` is declared to be linear."""
    folder = tmp_path_factory.mktemp("any") / "lib_applied"
    folder.mkdir()
    (folder / "ops.yaml").write_text(
        "package: lib_applied\nimports: [calls]\nops:\n"
        "  - {op: 'f(Tensor x, Any g) -> Tensor', family: pointwise, kernel: 'calls.run(x, g)'}\n"
    )
    (folder / "derivatives.yaml").write_text("f: {partials: {x: result / x}}")
    (folder / "calls.py").write_text(
        "import opgrad\n\ndef run(x, g):\n    with opgrad.no_grad():\n"
        "        return g(opgrad.tensor(x)).numpy() if callable(g) else x * g[0].item()\n"
    )
    return opgrad.load_ops(folder).f


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "reach",
    [
        lambda a: lambda x: a * x,
        lambda a: lambda x: x * float(a),
        lambda a: lambda x: x * a.numpy(),
        lambda a: a.mul,
        lambda a: [a],
    ],
)
def test_a_kernel_may_not_reach_a_differentiated_tensor(applied, mode, reach):
    with pytest.raises(RuntimeError, match="through `g`"):
        MODES[mode](lambda a: applied(opgrad.ones(()), reach(a)) + a, leaf(3).detach().sum())


def test_a_kernel_may_reach_constants_and_differentiate_its_own_tensors(applied):
    x, a = leaf(2), leaf(3)
    applied(x, lambda x: a.detach() * func.grad(lambda y: (y * y).sum())(x)).backward()
    assert x.grad.tolist() == [6]
    with opgrad.no_grad():
        assert applied(x, a.mul).tolist() == [6]
