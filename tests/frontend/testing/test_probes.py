"""Mistakes that ordinary samples do not show, and right formulas that only look like them."""

import re
import sys

import pytest

from opgrad.testing import check_ops
from opgrad.testing._checking import check_operator
from opgrad.testing._records import Catalogue
from opgrad_cli.main import main

KERNELS = """\
import ctypes

import numpy as np
import scipy.integrate
import scipy.optimize

RTOL = 1e-6
GAINS = {"none": 1.0, "double": 2.0}


def gained(x, gain):
    return GAINS[gain] * x


def product(x, g):
    return x * g


def careless(x, g):
    "Reads `g` as a C routine would."
    memory = np.frombuffer(ctypes.string_at(g.ctypes.data, g.nbytes), g.dtype)
    return x * memory.reshape(g.shape)


@np.vectorize
def logistic(rate):
    solution = scipy.integrate.solve_ivp(lambda t, y: rate * y * (1 - y), (0, 3), [0.2], rtol=RTOL)
    return solution.y[0, -1]


def cube_root(x, accuracy):
    roots = [scipy.optimize.bisect(lambda y: y**3 + y - a, -9, 9, (), accuracy) for a in x.flat]
    return np.reshape(roots, x.shape)
"""
POINTWISE = "family: pointwise, kernel"
VECTOR = "shape: (3) -> (3), kernel"

# The name, its arguments, its fields, its entry, and a mistake: the text, what replaces it and
# the complaint.
CASES = [
    ("gain", "Tensor x, float beta=1.0", f"{POINTWISE}: np.tanh(beta * x)",
     "partials: {x: beta * (1 - result * result)}", "beta * ", "", "with beta=0.6"),
    ("shifted", "Tensor x, float? shift=None", f"{POINTWISE}: np.sin(x + (shift or 0))",
     "partials: {x: cos(x + (shift or 0))}", " + (shift or 0)", "", "with shift=0.7"),
    ("power", "Tensor x, int n=2", f"{POINTWISE}: x**n",
     "partials: {x: n * x ** (n - 1)}", "n * x ** (n - 1)", "2 * x", "with n=3"),
    ("signed", "Tensor x, bool down=False, float by=1.0", f"{POINTWISE}: -by * x if down else x",
     "partials: {x: -by if down else 1}", "-by", "-1", "with down=True, by=1.7"),
    ("worded", 'Tensor x, str gain="none"', f"{VECTOR}: 'kernels.gained(x, gain)'",
     "backward: {x: 'worded(grad, gain)'}", ", gain", "", "with gain='double'"),
    ("faint", "Tensor x", f"{POINTWISE}: 1e-20 * np.sin(x)",
     "partials: {x: 1e-20 * cos(x)}", "1e-20", "1.01e-20", "is wrong"),
    ("nano", "Tensor x", f"domain: {{x: [1.0e-9, 5.0e-9]}}, {POINTWISE}: np.sin(1e9 * x)",
     "partials: {x: 1e9 * cos(1e9 * x)}", "1e9 * cos", "1.01e9 * cos", "is wrong"),
    ("giga", "Tensor x", f"domain: {{x: [1.0e+12, 5.0e+12]}}, {POINTWISE}: np.log(x)",
     "partials: {x: 1 / x}", "1 /", "1.01 /", "is wrong"),
    ("offset", "Tensor x", f"{POINTWISE}: 1e10 + np.sin(x)",
     "partials: {x: cos(x)}", "cos", "1.1 * cos", "is wrong"),
    ("dwarfed", "Tensor x", "shape: (2) -> (), kernel: '1e8 * x[0] + np.sin(x[1])'",
     "backward: {x: 'stack([1e8 * grad, grad * cos(x[1])])'}", "cos", "sin", "in element (1,)"),
    ("uneven", "Tensor x", "shape: (2) -> (2), kernel: 'np.array([1e13 * x[0], np.sin(x[1])])'",
     "backward: {x: 'grad * stack([1e13 + 0 * x[0], cos(x[1])])'}", "cos", "sin", "element (1,)"),
    ("capped", "Tensor x", f"{POINTWISE}: 'np.clip(x, 0, 6)'",
     "partials: {x: 'where((x > 0) & (x < 6), 1, 0)'}", " & (x < 6)", "", "is wrong"),
    ("huber", "Tensor x", "shape: (n) -> (), kernel: 'scipy.special.huber(20, x).sum()'",
     "backward: {x: 'grad * clamp(x, -20, 20)'}", "clamp(x, -20, 20)", "x", "large elements"),
    ("soft", "Tensor x", f"{POINTWISE}: 'np.logaddexp(x, 0)'",
     "partials: {x: sigmoid(x)}", "sigmoid(x)", "exp(x) / (1 + exp(x))", "nan in float32"),
    ("softmax", "Tensor x", "shape: (n) -> (), domain: {x: [100, 200]}, "
     "kernel: scipy.special.logsumexp(x)", "backward: {x: grad * exp(x - result)}",
     "exp(x - result)", "exp(x) / exp(x).sum()", "nan in float32"),
    ("length", "Tensor x", f"domain: {{x: [1.0e+20, 1.0e+21]}}, {POINTWISE}: 'np.hypot(x, 1)'",
     "partials: {x: x / result}", "result", "sqrt(x * x + 1)", "0 in float32"),
    ("swell", "Tensor x", f"domain: {{x: [0, 3]}}, {POINTWISE}: x**1.5",
     "partials: {x: 1.5 * sqrt(x)}", "sqrt(x)", "result / x", "with `x` at 0"),
    ("swells", "Tensor x", "domain: {x: [-1, 1]}, shape: (n) -> (), kernel: np.sum((1 - x)**2.5)",
     "backward: {x: -2.5 * grad * (1 - x)**1.5}", "**1.5", "**2.5 / (1 - x)", "with `x` at 1"),
    ("lambert", "Tensor x", f"domain: {{x: [-0.3, 5]}}, {POINTWISE}: "
     "scipy.special.lambertw(x).real",
     "partials: {x: exp(-result) / (1 + result)}", "exp(-result)", "result / x", "with `x` at 0"),
    ("square", "Tensor x", f"{VECTOR}: x * x",
     "backward: {x: '2 * _product(x, grad)'}, forward: 2 * x * x_t",
     "_product", "_careless", "the cotangent is strided"),
    ("squares", "Tensor x", f"{VECTOR}: x * x",
     "backward: {x: 2 * x * grad}, forward: '2 * _product(x, x_t)'",
     "_product", "_careless", "the tangent is strided"),
    ("grown", "Tensor x", "domain: {x: [0.1, 2]}, shape: () -> (), kernel: kernels.logistic(x)",
     "backward: {x: 3 * grad * result * (1 - result)}", "3 *", "3.1 *", "is wrong"),
    ("bisected", "Tensor x", f"tolerance: 1.0e-6, {POINTWISE}: 'kernels.cube_root(x, 1e-6)'",
     "partials: {x: 1 / (3 * result**2 + 1)}", "3 *", "2 *", "is wrong"),
]  # fmt: skip
OTHERS = """\
  - {op: '_product(Tensor x, Tensor g) -> Tensor', shape: '(n), (n) -> (n)', kernel: x * g}
  - op: _careless(Tensor x, Tensor g) -> Tensor
    shape: (n), (n) -> (n)
    kernel: kernels.careless(x, g)
  - {op: 'regrown(Tensor x) -> Tensor', composite: grown(x) ** 2, samples: ['t(low=0.5)']}
  - {op: 'root(Tensor x) -> Tensor', family: pointwise, dtype: float, domain: {x: [0, 4]},
     kernel: np.sqrt(x)}
  - {op: 'tail(Tensor x) -> Tensor', family: pointwise, dtype: float,
     kernel: 1 + scipy.special.erf(x)}
  - {op: 'versine(Tensor x) -> Tensor', family: pointwise, dtype: float, kernel: 1 - np.cos(x)}
  - op: through(Tensor x, bool hard=False) -> Tensor
    composite: x + (x.round() - x).detach() if hard else x
    samples: ["t(3), const(False)"]
"""
OTHER_ENTRIES = """\
_product: not_implemented
_careless: not_implemented
root: {partials: {x: 0.5 / result}}
tail: {partials: {x: 2 / sqrt(pi) * exp(-x * x)}}
versine: {partials: {x: sin(x)}}
"""


def write(folder, ops, entries):
    imports = "[kernels, scipy.special, scipy.linalg]"
    (folder / "kernels.py").write_text(KERNELS)
    (folder / "ops.yaml").write_text(f"package: probed\nimports: {imports}\nops:\n{ops}")
    (folder / "derivatives.yaml").write_text(entries)
    return folder


def library(folder, cases):
    ops = [f"  - {{op: '{c[0]}({c[1]}) -> Tensor', dtype: float, {c[2]}}}\n" for c in cases]
    entries = [f"{c[0]}: {{{c[3]}}}\n" for c in cases]
    return write(folder, "".join(ops) + OTHERS, "".join(entries) + OTHER_ENTRIES)


def test_right_formulas_pass(tmp_path, seed):
    check_ops(library(tmp_path, CASES), seed=seed, compiled=False)


@pytest.fixture(scope="module")
def mistaken(tmp_path_factory):
    assert all(case[3].count(case[4]) == 1 for case in CASES)
    cases = [(*case[:3], case[3].replace(case[4], case[5])) for case in CASES]
    return library(tmp_path_factory.mktemp("mistaken"), cases)


@pytest.mark.parametrize(("name", "complaint"), [(case[0], case[-1]) for case in CASES])
def test_a_hidden_mistake_is_caught(mistaken, seed, name, complaint):
    with pytest.raises(AssertionError, match=re.escape(complaint)) as failure:
        check_ops(mistaken, op=name, seed=seed, compiled=False)
    assert f"derivatives.yaml:{[case[0] for case in CASES].index(name) + 1}:" in str(failure.value)


UNCOVERED = """\
  - {op: 'factor(Tensor a) -> Tensor', shape: '(n, n) -> (n, n)', dtype: float,
     kernel: 'scipy.linalg.cholesky(a - 9 * np.eye(len(a)))'}
  - {op: 'far(Tensor x) -> Tensor', family: pointwise, dtype: float, kernel: np.sqrt(x - 500)}
  - {op: 'opaque(Tensor x, int n) -> Tensor', shape: x.shape, kernel: x * n}
  - op: odd(Tensor x, int n=1) -> Tensor
    family: pointwise
    check: {n % 2 == 1: n must be odd}
    kernel: x * n
"""
UNCOVERED_ENTRIES = """\
factor: {backward: {a: grad}}
far: {partials: {x: 0.5 / result}}
opaque: not_implemented
odd: {partials: {x: n}}
"""


def test_what_the_kernel_refuses_is_not_covered_and_no_failure(tmp_path, capsys):
    write(tmp_path, UNCOVERED, UNCOVERED_ENTRIES)
    assert main(["check", str(tmp_path), "--no-compiled"]) == 0
    printed = capsys.readouterr().out
    assert re.search(r"factor +not covered\n +not covered: .*positive definite", printed)
    assert re.search(r"far +not covered\n +not covered: .*nothing finite", printed)
    assert re.search(r"odd +ok.*\n +not covered: with n=2, .*must be odd", printed)
    assert "1 passed, 3 not covered, 0 failed" in printed
    with pytest.warns(UserWarning, match="far is not covered"):
        check_ops(tmp_path, op="far", compiled=False)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("-> (n, n)',", "-> (n, n)', samples: ['t(3, 3)'],", "positive definite"),
        ("np.eye(len(a))", "a.eye", "AttributeError"),
    ],
)
def test_a_written_sample_or_a_broken_kernel_is_not_excused(tmp_path, old, new, complaint):
    write(tmp_path, UNCOVERED.replace(old, new), UNCOVERED_ENTRIES)
    with pytest.raises(AssertionError, match=complaint):
        check_ops(tmp_path, op="factor", compiled=False)


RUNNING = """\
  - {op: 'running(Tensor x) -> Tensor', shape: (n) -> (n), dtype: float,
     kernel: np.cumsum(np.sin(x))}
  - {op: '_adjoint(Tensor x, Tensor g) -> Tensor', shape: '(n), (n) -> (n)', dtype: float,
     kernel: 'np.cumsum(g[::-1])[::-1] * np.cos(x)'}
"""


@pytest.mark.parametrize(
    ("entry", "remark"),
    [
        ("{backward: {x: '_adjoint(x, SCALE * grad)'}}", "reverse mode only"),
        ("{backward: {x: '_adjoint(x, SCALE * grad)'}, forward: not_implemented}", "mode only"),
        ("{forward: 'cumsum(SCALE * cos(x) * x_t, 0)'}", "reverse, forward, second"),
        (
            "{forward: 'cumsum(SCALE * cos(x) * x_t, 0)', backward: {x: not_implemented}}",
            "forward mode only",
        ),
    ],
)
def test_half_a_derivative_is_checked_as_far_as_it_goes(tmp_path, capsys, entry, remark):
    for scale, status, expected in (("1", 0, remark), ("1.01", 1, "is wrong")):
        entries = f"running: {entry.replace('SCALE', scale)}\n_adjoint: not_implemented\n"
        write(tmp_path, RUNNING, entries)
        assert main(["check", str(tmp_path), "--no-compiled"]) == status
        assert expected in capsys.readouterr().out


def test_finite_differences_pass(tmp_path, seed):
    write(tmp_path, RUNNING, "running: finite_differences\n_adjoint: not_implemented\n")
    check_ops(tmp_path, seed=seed, compiled=False)


def test_a_derived_kernel_is_compared_with_plain_python(tmp_path, monkeypatch):
    ops = "  - {op: 'f(Tensor x) -> Tensor', family: pointwise, dtype: float, kernel: kernels.f(x)}"
    write(tmp_path, ops, "f: derived")
    (tmp_path / "kernels.py").write_text("def f(x):\n    return x * x if x > 0 else -x\n")
    catalogue = Catalogue(tmp_path)
    assert "plain Python" in check_operator(catalogue, "f").features
    # The operator is compiled by now, so this changes only what Python computes.
    monkeypatch.setattr(sys.modules["probed._source.kernels"], "f", abs)
    assert "as plain Python" in check_operator(catalogue, "f").failures[0]
