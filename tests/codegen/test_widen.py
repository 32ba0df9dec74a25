"""float16 in a user's library."""

import numpy as np
import pytest

import opgrad
from opgrad.func import jvp, vmap

OPS = """
    - op: mean_of_product(Tensor x, Tensor y) -> (Tensor mean, Tensor is_positive)
      widen: true
      composite: ((x * y).sum() / x.numel(), x > 0)
    - op: share(Tensor x, int count) -> Tensor
      shape: (n) -> (n)
      kernel: x.astype(float) / count
    - op: step(Tensor x, Tensor y) -> Tensor
      family: pointwise
      widen: true
      kernel: (x + y * y) - y * y
"""
DERIVATIVES = """
    share: {backward: {x: grad / count}, forward: linear}
    step: {partials: {x: 1, y: 0}}
"""


@pytest.fixture
def mine(library, request):
    return opgrad.load_ops(library(OPS, DERIVATIVES, package=request.node.name))


def test_a_widened_call_rounds_once(mine):
    x = opgrad.full((4,), 200.0, dtype=opgrad.float16, requires_grad=True)
    mean, is_positive = mine.mean_of_product(x, x)
    assert (mean.item(), mean.dtype, is_positive.dtype) == (40_000, opgrad.float16, opgrad.bool)
    assert opgrad.autograd.grad(mean, x)[0].tolist() == [100] * 4
    assert jvp(lambda x: mine.mean_of_product(x, x).mean, (x,), (x / 200,))[1].item() == 400
    assert vmap(mine.mean_of_product)(x[None], x[None]).mean.tolist() == [40_000]
    assert mine.step(x, 300).tolist() == mine.step(x, x + 100).tolist() == [200] * 4


def test_a_wider_argument_still_decides_the_dtype(mine):
    x = opgrad.ones(4)
    assert mine.mean_of_product(x.half(), x).mean.dtype is opgrad.float32
    assert mine.step(x.half(), x).dtype is opgrad.float32


def test_a_formula_divides_by_a_number_beyond_float16(mine):
    x = opgrad.ones(1, dtype=opgrad.float16, requires_grad=True)
    mine.share(x, 100_000).backward(x.detach() * 1000)
    assert x.grad.item() == np.float16(0.01)


def test_widen_needs_a_tensor(library, command):
    status, output = command(
        "gen", library("- {op: f(int n) -> Tensor, widen: true, composite: ones(n)}")
    )
    assert status == 1 and "ops.yaml:4: " in output and "`widen` is for" in output
