"""Programs for NumPy, SciPy or the array API give their numbers and derivatives."""

import os
import subprocess
import sys
from pathlib import Path

import numpy
import pytest
from numpy.testing import assert_allclose

import opgrad
import opgrad.numpy

SOURCE = Path(__file__).with_name("programs.py").read_text()
THEIRS, OURS = {}, {}
exec(SOURCE, THEIRS)
exec(SOURCE.replace("import numpy as np", "import opgrad.numpy as np"), OURS)
NAMES = [name for name, value in THEIRS.items() if callable(value)]
POINT = numpy.array([0.7, 1.3, 0.4, 2.1])
BRANCHING = {"elimination", "conjugate_gradients", "clustering"}
DRAWING = {"kalman_filter", "classifier"}


def slopes(function, point):
    return [(function(point + h) - function(point - h)) / 2e-6 for h in 1e-6 * numpy.eye(4)]


@pytest.mark.parametrize("name", NAMES)
def test_a_changed_import_gives_derivatives(name):
    ours, theirs, point = OURS[name], THEIRS[name], opgrad.numpy.array(POINT)
    expected = slopes(theirs, POINT)
    gradient, value = opgrad.func.grad_and_value(ours)(point)
    assert_allclose(value.item(), theirs(POINT), rtol=1e-12)
    assert_allclose(gradient.numpy(), expected, rtol=1e-5, atol=1e-7)
    assert_allclose(opgrad.func.jacfwd(ours)(point).numpy(), expected, rtol=1e-5, atol=1e-7)
    curvature = slopes(lambda p: opgrad.func.grad(ours)(opgrad.numpy.array(p)).numpy(), POINT)
    assert_allclose(opgrad.func.hessian(ours)(point).numpy(), curvature, rtol=1e-4, atol=1e-6)
    ours(point.requires_grad_()).backward()
    assert_allclose(point.grad.numpy(), expected, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("name", sorted(set(NAMES) - BRANCHING))
def test_it_is_batched_and_compiled(name):
    ours, theirs, points = OURS[name], THEIRS[name], numpy.array([POINT, POINT, POINT * 1.1])
    expected = [slopes(theirs, each) for each in points]
    batched = opgrad.vmap(opgrad.func.grad(ours))(opgrad.numpy.array(points))
    assert_allclose(batched.numpy(), expected, rtol=1e-5, atol=1e-7)
    compiled = opgrad.compile(ours, fullgraph=True)
    if name in DRAWING:
        with pytest.raises(RuntimeError, match=r"numpy\.random"):
            compiled(opgrad.numpy.array(POINT))
        return
    for each, slope in zip(points, expected, strict=True):
        point = opgrad.numpy.array(each).requires_grad_()
        compiled(point).backward()
        assert_allclose(point.grad.numpy(), slope, rtol=1e-5, atol=1e-7)


def test_libraries_on_the_array_api_are_differentiated():
    script = Path(__file__).with_name("array_api_programs.py")  # SciPy reads the variable on import
    environment = os.environ | {"SCIPY_ARRAY_API": "1"}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[-3000:]
