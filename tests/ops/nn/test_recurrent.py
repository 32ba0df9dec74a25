"""The operator for a whole LSTM agrees with a cell that is stepped by hand, in every mode."""

import contextlib

import numpy as np
import pytest

import opgrad as og
from opgrad import func, nn
from opgrad_runtime.arrays import fast


def both_ways(rng, batch, size, dtype):
    layer, cell = nn.LSTM(3, size, dtype=dtype), nn.LSTMCell(3, size, dtype=dtype)
    names = [name for name, _ in cell.named_parameters()]

    def whole(inputs, hidden, memory, *weights):
        given = {f"{name}_l0": each for name, each in zip(names, weights, strict=True)}
        output, state = func.functional_call(layer, given, (inputs, (hidden[None], memory[None])))
        return og.cat([output, *state]).sin()

    def stepped(inputs, hidden, memory, *weights):
        given, outputs = dict(zip(names, weights, strict=True)), []
        for row in inputs:
            hidden, memory = func.functional_call(cell, given, (row, (hidden, memory)))
            outputs.append(hidden)
        return og.stack([*outputs, hidden, memory]).sin()

    shapes = [(4, batch, 3), (batch, size), (batch, size), *(w.shape for w in cell.parameters())]
    args = [og.tensor(rng.normal(0, 0.3, shape), dtype=dtype) for shape in shapes]
    return whole, stepped, tuple(args)


def gradients(function, args, create_graph=False):
    leaves = [each.clone().requires_grad_() for each in args]
    result = function(*leaves)
    return leaves, (result, *og.autograd.grad(result.sum(), leaves, create_graph=create_graph))


def assert_agree(found, expected, tolerance=1e-11):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one.detach().numpy(), other.detach().numpy(), *[tolerance] * 2)


@pytest.mark.parametrize("loops", [False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(og.float64, 1e-11), (og.float32, 1e-4)])
@pytest.mark.parametrize(("batch", "size"), [(1, 1), (13, 5), (7, 70), (16, 40), (6, 9)])
def test_values_and_gradients(rng, loops, dtype, tolerance, batch, size):
    if loops:
        pytest.importorskip("llvmlite")
    whole, stepped, args = both_ways(rng, batch, size, dtype)
    before = fast.runs["lstm_backward"]
    with fast.forced() if loops else contextlib.nullcontext():
        found = gradients(whole, args)[1]
    assert not loops or fast.runs["lstm_backward"] > before
    assert_agree(found, gradients(stepped, args)[1], tolerance)


def second_order(function, args):
    leaves, found = gradients(function, args, True)
    return og.autograd.grad(sum((each * each).sum() for each in found), leaves)


def forward_mode(function, args):
    return func.jvp(function, args, tuple(each.cos() for each in args))


def batched_gradients(function, args):
    gradient = func.grad(lambda *given: function(*given).sum(), tuple(range(len(args))))
    return func.vmap(gradient)(*(og.stack([each, each.cos()]) for each in args))


def hessian(function, args):
    return [func.hessian(lambda hidden: function(args[0], hidden, *args[2:]).sum())(args[1])]


@pytest.mark.parametrize("mode", [second_order, forward_mode, batched_gradients, hessian])
def test_other_modes(rng, mode):
    whole, stepped, args = both_ways(rng, 2, 3, og.float64)
    assert_agree(mode(whole, args), mode(stepped, args))
