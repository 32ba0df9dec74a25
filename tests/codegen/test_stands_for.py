"""The formulas that derived kernels get for library functions, against the operators' own."""

import importlib
import math
import subprocess
import sys

import numpy as np
import pytest
import scipy.special

import opgrad
from opgrad_codegen.generate import analyse
from opgrad_codegen.parse.diagnostics import DeclarationError
from opgrad_codegen.specialise.formulas import for_checking
from opgrad_loops import runner
from opgrad_loops.differentiate.forward import forward
from opgrad_loops.form.builder import Builder
from opgrad_loops.form.functions import DECLARED
from opgrad_loops.form.program import FLOAT, ZERO, Program, Region, Value
from opgrad_ops import _formulas
from opgrad_runtime.arrays import policy
from opgrad_runtime.operators.operator import OPERATORS
from opgrad_runtime.tensor.deferred import load_topics

BY_FORMULA = {formula: path for path, formula in _formulas.CATALOGUE.values.items()}
BACKENDS = [runner.interpreted] + [runner.native] * policy.has_llvm()
POINTS = {"numpy.arccosh": [1.7], "scipy.special.zeta": [2.5, 1.3]}


def resolved(path):
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)


def point_for(formula):
    return POINTS.get(BY_FORMULA[formula], [0.6, 0.35][: formula.__code__.co_argcount - 1])


def derivatives(formula, point, order, backend):
    """The value, then the derivatives along a direction of distinct components."""
    b = Builder()
    inputs, output = [Value(Region(FLOAT)) for _ in point], Value(Region(FLOAT))
    found = formula(b.apply, *[b.load(each, ZERO) for each in inputs])
    b.store(output, ZERO, b.cast(found, FLOAT))
    program, args = Program(inputs, [output], b.block), [np.array([x]) for x in point]
    for _ in range(order + 1):
        backend(program)(0, 1, [*args, out := np.zeros(1)], False)
        yield out[0]
        program = forward(program, range(len(point)), _formulas)
        args += [np.array([1.0 + n]) for n in range(len(point))]


def operator_derivatives(formula, point, order):
    stem = formula.__name__.removeprefix("value_")
    [op] = [
        op for op in OPERATORS.values() if op.builtin and op.full_name.replace(".", "_") == stem
    ]
    t = opgrad.zeros((), dtype=opgrad.float64, requires_grad=True)
    y = op.function(*[x + (1.0 + n) * t for n, x in enumerate(point)])
    for _ in range(order + 1):
        yield float(y.detach())
        y = opgrad.autograd.grad(y + 0 * t.exp(), t, create_graph=True)[0]


@pytest.fixture(scope="module", autouse=True)
def _all_topics():
    load_topics()


@pytest.mark.parametrize("path", _formulas.CATALOGUE.values)
def test_the_value_is_that_of_the_function(path):
    function = resolved(path)
    formula = _formulas.value(function)
    assert for_checking().value(function).__code__.co_argcount == formula.__code__.co_argcount
    point = point_for(formula)
    points = (
        [point]
        if path.startswith("math")
        else [point, [-x for x in point], [math.nan] * len(point)]
    )
    for each in points:
        [found] = derivatives(formula, each, 0, runner.interpreted)
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(found, function(*each), rtol=1e-14)


@pytest.mark.parametrize("formula", BY_FORMULA, ids=BY_FORMULA.values())
def test_derivatives_to_third_order(formula):
    point = point_for(formula)
    expected = list(operator_derivatives(formula, point, 3))
    for backend in BACKENDS:
        found = list(derivatives(formula, point, 3, backend))
        np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-13)
    function, step = resolved(BY_FORMULA[formula]), 1e-6 * np.arange(1, len(point) + 1)
    slope = (float(function(*point + step)) - float(function(*point - step))) / 2e-6
    assert found[1] == pytest.approx(slope, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (scipy.special.xlogy, [0.0, 3.0]),
        (np.logaddexp, [1.0, 1.0]),
        (scipy.special.log_expit, [0.0]),
        (scipy.special.expit, [-1000.0]),
        (scipy.special.log_ndtr, [-50.0]),
        (scipy.special.log_ndtr, [0.0]),
        (np.sinc, [0.0]),
        (np.heaviside, [0.0, 0.5]),
    ],
)
def test_points_that_a_kernel_treats_apart(function, point):
    formula = _formulas.value(function)
    expected = list(operator_derivatives(formula, point, 2))
    for backend in BACKENDS:
        found = list(derivatives(formula, point, 2, backend))
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-13)


def test_every_function_of_the_compiler_has_partials():
    assert all(callable(_formulas.partials(name)) for name in DECLARED)


def test_a_users_operator_cannot_stand_for_a_function(library):
    ops = "- {op: f(Tensor x) -> Tensor, composite: x, stands_for: math.sin}"
    with pytest.raises(DeclarationError, match="only a built-in operator"):
        analyse(library(ops))


def test_other_functions_are_unknown():
    assert _formulas.value(np.sort) is for_checking().value(np.sort) is None


@pytest.mark.skipif(not policy.has_llvm(), reason="needs llvmlite")
@pytest.mark.parametrize("function", [math.gamma, math.lgamma, scipy.special.j0, np.logaddexp])
def test_machine_code_does_not_call_back(function, monkeypatch):
    monkeypatch.setattr("opgrad_loops.backends.llvm.native._callback", None)
    formula = _formulas.value(function)
    value, slope = derivatives(formula, point_for(formula), 1, runner.native)
    assert [value, slope] == pytest.approx([*operator_derivatives(formula, point_for(formula), 1)])


def test_scipy_is_not_imported():
    code = "import math, sys, opgrad_ops._formulas as f; f.value(math.gamma); print(*sys.modules)"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "scipy" not in found.stdout.split()
