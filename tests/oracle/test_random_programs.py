"""PyTorch gives the same values and gradients on the random programs."""

import pytest
from numpy.testing import assert_allclose

import opgrad

from ..random_programs.checking import is_overwritten
from ..random_programs.drawing import draw_program

torch = pytest.importorskip("torch")
COUNT = 100


def value_and_gradient(program, xp):
    """The gradient is None if backward needs a value that was overwritten."""
    x = xp.tensor(program.x, requires_grad=True)
    value = program.function(xp)(x)
    try:
        value.backward()
    except RuntimeError as error:
        if not is_overwritten(error):
            raise
        return value.item(), None
    return value.item(), x.grad.numpy()


@pytest.mark.parametrize("batch", range(10))
def test_pytorch_agrees(seed, batch):
    first, compared = (seed * 10 + batch) * COUNT, 0
    for number in range(first, first + COUNT):
        program = draw_program(number)
        value, gradient = value_and_gradient(program, opgrad)
        try:
            expected_value, expected_gradient = value_and_gradient(program, torch)
        except RuntimeError:
            continue  # it refuses more writes through views than opgrad does
        context = f"seed {number}:\n{program.source}"
        assert_allclose(value, expected_value, 1e-9, 1e-9, err_msg=context)
        if expected_gradient is not None:
            assert gradient is not None, f"only opgrad needs an overwritten value; {context}"
            assert_allclose(gradient, expected_gradient, 1e-8, 1e-8, err_msg=context)
            compared += 1
    assert compared > 0.5 * COUNT
