"""The kernels of kernels.txt mean what they do in Python, and have the right derivatives."""

import math
from pathlib import Path

import numpy as np
import pytest
from loop_harness import BACKENDS, Compiled

from opgrad_loops.parse.errors import KernelError

PARAGRAPHS = Path(__file__).with_name("kernels.txt").read_text().split("\n\n")[1:]
KERNELS = dict(paragraph.split(": ", 1) for paragraph in PARAGRAPHS)


@pytest.mark.parametrize("fixed", [False, True], ids=["any size", "fixed size"])
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, fixed, seed):
    rng, (arguments, code) = np.random.default_rng(seed), KERNELS[name].split("\n", 1)
    args = eval(f"({arguments},)", {"np": np, "f": lambda *s: np.array(rng.uniform(0.5, 1.5, s))})
    Compiled(code, *args, fixed=fixed).check(rng, order=1 if fixed else 2)


def kernel(body, *args):
    """The body's first line is the file's third."""
    lines = "".join(f"    {line}\n" for line in body.split("\n"))
    return Compiled(f"def f(x, n):\n{lines}    return 0.0\n", *(args or (np.ones(3), 5)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        ("x[n]", IndexError, "index 5 is out of range for axis 0 of length 3"),
        ("x[-n]", IndexError, "index -5 "),
        ("for i in range(n): x[i] = 1.0", IndexError, "index 3 "),
        ("for i in range(n): x[2 - 2 * i] += 1.0", IndexError, "index -4 "),
        ("return x[np.array([0, n])].sum()", IndexError, "index 5 "),
        ("(1.0, 2.0)[n]", IndexError, "a tuple of length 2"),
        ("x + np.ones(n)", ValueError, r"the shapes \(3,\) and \(5,\) do not broadcast"),
        ("x[:] = np.ones(n)", ValueError, r"shape \(5,\) cannot be stored in \(3,\)"),
        ("x @ np.ones(n)", ValueError, "inner lengths"),
        ("np.zeros(-n)", ValueError, "a length is -5"),
        ("x.reshape(n, -1)", ValueError, "3 elements do not fit"),
        ("np.ones((n, n)).T.reshape(-1)", ValueError, "only a contiguous array"),
        ("x[np.ones(n) > 0]", IndexError, "a mask of length 5 does not fit axis 0 of length 3"),
        ("np.linalg.solve(np.outer(x, x), x)", np.linalg.LinAlgError, "singular"),
        ("np.linalg.cholesky(-np.diag(x))", np.linalg.LinAlgError, "not positive definite"),
        ("np.vstack((x, np.ones(n)))", ValueError, "cannot be joined"),
        ("np.array([x[:i] for i in range(n)])", ValueError, r"shapes \(0,\) and \(1,\)"),
        ("max(i for i in x if i > n)", ValueError, "nothing to choose from"),
        ("np.int32(n * 2**30)", OverflowError, "is no int32"),
        ("a, b = x", ValueError, "3 values cannot be unpacked into 2"),
        ("x[:0].max()", ValueError, "no maximum"),
        ("n // (n - 5)", ZeroDivisionError, "divided by zero"),
        ("n ** (n * 10)", OverflowError, "64 bits"),
        ("(n * 10**17) * 1000", OverflowError, "64 bits"),
        ("n ** -n", ValueError, "make the base a float"),
        ("int(x[0] * math.nan)", ValueError, "NaN"),
        ("int(x[0] * 1e30)", OverflowError, "64 bits"),
        ("assert n < 2", AssertionError, "n < 2"),
        (
            "if n: raise KeyError(f'{n} {{}} of {x[0]}, {x.shape}')",
            KeyError,
            r"5 {} of 1.0, \(3,\)",
        ),
    ],
)
def test_a_failure_at_run_time_names_its_line(body, error, message, backend):
    compiled = kernel(body)
    for run in (compiled.value, lambda b: compiled.gradients(np.ones(()), b)):
        with pytest.raises(error, match=rf"{message}.*\(at kernel.py:3\)"):
            run(backend)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("print(x)", "`print` is not in the language"),
        ("np.random.rand()", "`np.random.rand` is not in the language"),
        ("np.fft.fft(x)", "`np.fft.fft` is not in the language of derived kernels"),
        ("x.sort()", r"`.sort` of a 1-d array"),
        ("missing(x)", "`missing` is not defined"),
        ("np.sinn(x)", "has no attribute `sinn`"),
        ("[i for i in x] + [1.0]", "unless it is given straight to np.array"),
        ("np.array([i for i in x if i])", "only in sum, min, max, any and all"),
        ("np.array([f(i, n) for i in x])", "cannot call itself"),
        ("zip(i for i in x)", "a generator, unless"),
        ("[].append(1.0)", "fill an array in place of a list"),
        ("np.linalg.solve(x)", "`solve` cannot be called like this"),
        ("with x: pass", "`with` is not"),
        ("import os", "`import` inside a function"),
        ("x[0] * 1j", "complex numbers"),
        ("f(x, n)", "cannot call itself"),
        ("x[x[0]]", "must be an integer, and is a float"),
        ("x[x]", "an index array must hold integers"),
        ("x[0, 0]", "too many indices"),
        ("if x: pass", "neither true nor false"),
        ("np.zeros(n, np.uint8)", "uint8 is not in the language"),
        ("np.zeros(n, order='F')", "have the order 'C'"),
        ("np.zeros(n, like=x)", "cannot be called like this"),
        ("y = np.arange(n); y += 0.5", "cannot hold the result"),
        ("y = [1.0]; y[0] = 2.0", "only an array can be written to"),
        ("y = x if n else 1.0", "a 1-d array of float64 on one path and a float on another"),
        ("y += 1", "`y` is read before it is assigned"),
        ("2**70 * x", "64 bits"),
    ],
)
def test_what_is_outside_the_language_is_refused(body, message):
    with pytest.raises((KernelError, OverflowError), match=rf"{message}.*\(at kernel.py:3\)"):
        kernel(body).value()


@pytest.mark.parametrize(
    "body",
    [
        "if n > 1: part = slice(n - 1, n + 1)\nreturn x[part].sum()",
        "if n > 1: items = range(n - 3)\nreturn sum(x[i] for i in items)",
        "if n > 1: g = (lambda k: lambda t: k * t)(x[0])\nreturn g(x[1])",
    ],
)
def test_what_a_branch_cannot_hand_on_is_refused(body):
    with pytest.raises(KernelError, match=r"made inside a branch.*kernel.py:[34]"):
        kernel(body)


def test_an_array_of_the_module_cannot_be_written():
    with pytest.raises(KernelError, match=r"array of its module.*kernel.py:4"):
        Compiled("TABLE = np.ones(2)\ndef f(x):\n    TABLE[:1] = x\n    return x", np.ones(1))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_variable_that_was_never_assigned_raises(backend):
    with pytest.raises(UnboundLocalError, match=r"`y`.*kernel.py:4"):
        kernel("if n < 0: y = 1.0\nreturn y").value(backend)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "body",
    [
        "root = np.sqrt(x)\nreturn root[1] + x[0]",
        "return np.where(x > 0, np.sqrt(x), x).sum()",
        "y = 1 / x\ny[0] = x[0]\nreturn y[0] + np.sqrt(x[1])",
    ],
)
def test_an_unused_value_adds_nothing(body, backend):
    compiled = kernel(body, np.array([0.0, 4.0]), 0)
    assert compiled.gradients(np.ones(()), backend)[0].tolist() == [1, 0.25]
    assert compiled.tangent([np.ones(2)], backend) == 1.25
    curvature = compiled.gradients(np.ones(()), backend, along=[np.ones(2)])[0]
    assert curvature.tolist() == [0, -1 / 32]


@pytest.mark.parametrize("backend", BACKENDS)
def test_floats_follow_ieee(backend):
    compiled = kernel(
        "return np.array([1 / x[0], math.sqrt(x[0] - 1), math.log(x[0])])[n]", np.zeros(1), 0
    )
    for n, expected in enumerate((math.inf, math.nan, -math.inf)):
        compiled.args = compiled.args[0], n
        np.testing.assert_equal(compiled.value(backend), expected)
