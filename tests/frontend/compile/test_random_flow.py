"""Random programs with control flow give eager mode's values, and most are machine code."""

import re

import pytest

import opgrad
from opgrad.func import grad, vmap
from opgrad.testing import assert_close
from opgrad_runtime.arrays import policy

from ...random_programs.checking import leaf, pushed
from ...random_programs.flow import draw_flow


def with_gradient(f, x):
    value = f(x := leaf(x))
    return value, opgrad.autograd.grad(value, x)[0]


def compiled_and_checked(program):
    f, x = program.function(opgrad), opgrad.tensor(program.x)
    compiled = opgrad.compile(f, fullgraph=True)
    for point in (x, -0.6 * x):
        ours, expected = with_gradient(compiled, point), with_gradient(f, point)
        assert_close(ours, expected, msg=lambda problem: f"{problem}\n{program.source}")
    return compiled


@pytest.mark.parametrize("number", range(24))
def test_every_mode_agrees_with_eager_mode(number, seed):
    program = draw_flow(1000 * seed + number)
    f, x, v = program.function(opgrad), opgrad.tensor(program.x), opgrad.tensor(program.direction)
    with policy.disabled():  # machine code takes long to make, and has the next test
        compiled, points = compiled_and_checked(program), opgrad.stack([x, -0.6 * x])
        slopes = opgrad.stack([with_gradient(f, each)[1] for each in points])
        if number % 2:
            assert_close(vmap(grad(f))(points), slopes)
        else:
            assert_close([pushed(compiled, v)(x) for _ in range(2)], [(slopes[0] * v).sum()] * 2)


def test_nine_programs_in_ten_are_machine_code_throughout():
    pytest.importorskip("llvmlite")
    others = {}
    for number in range(20):
        program = draw_flow(number, is_plain=True)
        source = compiled_and_checked(program).source(leaf(opgrad.tensor(program.x)))
        assert "loops_" in source
        # A kernel, or a region that loops in Python, gives its results to values of the graph.
        if called := re.findall(r"v\d+\]? = (?:asarray\()?(\w+)_\d+\(", source):
            others[number] = set(called)
    assert len(others) <= 2, others
