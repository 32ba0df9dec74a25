"""Each call of the table, against NumPy: values, dtypes, shapes and derivatives, in every mode."""

import re
from operator import itemgetter
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.numpy
from opgrad.numpy._functions import TABLE

_RNG = numpy.random.default_rng(3)
X, C = _RNG.uniform(0.1, 0.9, (2, 3, 3)) + 2 * numpy.eye(3)
V = _RNG.uniform(0.1, 0.9, 5)
DX, DV = _RNG.normal(size=(3, 3)), _RNG.normal(size=5)
GAPS = [[0, numpy.nan, 0], [0, 0, 0], [0, 0, numpy.nan]]
STATIC, DYNAMIC, WRITES, DYNAMIC_WRITES = (
    "; ".join(section.splitlines()[1:]).split("; ")
    for section in Path(__file__).with_name("calls.txt").read_text().split("\n\n")[1:]
)
ALL = STATIC + WRITES + DYNAMIC + DYNAMIC_WRITES


def function_of(call, np):
    """It gives a flat list of the call's results."""
    body = (
        f"a = x.copy(); {call}; return a" if call in WRITES + DYNAMIC_WRITES else f"return {call}"
    )
    make = np.array
    scope = {"np": np, "c": make(C), "i": make([2, 0, 2]), "gaps": make(GAPS)}
    exec(f"def function(x, v): {body}", scope)
    function = scope["function"]
    return lambda x, v: flat(function(x, v))


def flat(result):
    if isinstance(result, tuple | list):
        return [leaf for each in result for leaf in flat(each)]
    return [result]


def assert_same(got, expected):
    assert len(got) == len(expected)
    for ours, theirs in zip(got, expected, strict=True):
        assert isinstance(ours, opgrad.numpy.ndarray) or not isinstance(theirs, numpy.ndarray)
        ours = ours.detach().numpy() if isinstance(ours, opgrad.Tensor) else ours
        tolerance = 1e-6 if numpy.asarray(theirs).dtype == "f" else 1e-10
        assert_allclose(ours, theirs, rtol=tolerance, atol=1e-12, strict=True)


def total(np, results):
    """One number that depends on every float64 or complex128 element."""
    parts = [np.nan_to_num(each) for each in results if getattr(each, "dtype", 0) in ("d", "D")]
    weights = [np.cos(np.arange(each.size)).reshape(each.shape) for each in parts]
    return sum(np.sum(w * (p.real + 2 * p.imag)) for w, p in zip(weights, parts, strict=True))


@pytest.mark.parametrize("call", ALL)
def test_values_and_derivatives(call):
    np = opgrad.numpy
    ours, theirs = function_of(call, np), function_of(call, numpy)
    point = np.array(X), np.array(V)
    assert_same(ours(*point), theirs(X, V))

    def loss(x, v):
        return total(np, ours(x, v)) + 0 * x[0, 0]

    ends = [total(numpy, theirs(X + h * DX, V + h * DV)) for h in (1e-6, -1e-6)]
    slope = pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-5, abs=1e-6)
    assert opgrad.func.jvp(loss, point, (np.array(DX), np.array(DV)))[1].item() == slope
    dx, dv = opgrad.func.grad(loss, (0, 1))(*point)
    assert (np.vdot(dx, DX) + dv @ DV).item() == slope
    leaves = [each.requires_grad_() for each in point]
    dx, dv = opgrad.autograd.grad(loss(*leaves) + 0 * leaves[1][0], leaves)
    assert (np.vdot(dx, DX) + dv.numpy() @ DV).item() == slope


@pytest.mark.parametrize("calls", [(STATIC + WRITES)[k::16] for k in range(16)], ids=itemgetter(0))
def test_vmap_and_compile(calls):
    np = opgrad.numpy
    functions = [function_of(call, np) for call in calls]

    def ours(x, v):
        return [np.asarray(each) for function in functions for each in function(x, v)]

    def theirs(x, v):
        return [each for call in calls for each in function_of(call, numpy)(x, v)]

    points = (X, V), (X + DX / 20, V + DV / 20)
    expected = [theirs(*point) for point in points]
    batch = opgrad.vmap(ours)(*(np.array(each) for each in zip(*points, strict=True)))
    assert_same(batch, [numpy.array(each) for each in zip(*expected, strict=True)])
    compiled = opgrad.compile(ours, fullgraph=True)
    for k in (0, 0, 1):
        assert_same(compiled(*map(np.array, points[k])), expected[k])


def test_the_table_of_calls_covers_the_table_of_functions():
    used = set(re.findall(r"\w+", " ".join(ALL)))
    alike = {"amin", "around", "asanyarray", "empty", "empty_like", "from_dlpack"}
    assert {function.__name__ for function in TABLE} - used == alike
