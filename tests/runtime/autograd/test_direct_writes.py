"""Writes that skip the temporary, the broadcast or the positions give what the others give."""

import operator
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad

UPDATES = [operator.iadd, operator.isub, operator.imul, operator.itruediv]


@pytest.mark.parametrize("size", [7, 200_000])
@pytest.mark.parametrize("update", UPDATES)
def test_arithmetic_in_place_matches_numpy(update, size):
    want = np.linspace(1, 2, size)
    got, other = opgrad.tensor(want), want[::-1].copy()
    for operand in (opgrad.tensor(other), opgrad.tensor(np.array(0.3)), 3, 0.7):
        assert update(got, operand) is got
        update(want, np.asarray(operand))
    update(got[1:], got[:-1])
    update(want[1:], want[:-1].copy())
    assert_array_equal(got.numpy(), want)
    assert got._version == 5


def test_arithmetic_in_place_makes_no_temporary():
    x, y = opgrad.ones(1_234_567), opgrad.ones(1_234_567)
    opgrad.ones(2).add_(1)
    tracemalloc.start()
    try:
        x.add_(y).mul_(2).sub_(y)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()
    assert (x == 3).all()


def test_a_direct_write_is_noticed_or_refused():
    x, factor = opgrad.ones(3, requires_grad=True), opgrad.ones(3)
    y = (x * factor).sum()
    factor += 1
    with pytest.raises(RuntimeError, match=r"in.place|writ"):
        y.backward()
    with pytest.raises(RuntimeError, match="leaf"):
        x.add_(1)
    with pytest.raises(RuntimeError, match="share memory"):
        opgrad.ones(1).expand(3).add_(1)
    with pytest.raises(RuntimeError, match="does not fit"):
        opgrad.ones(1).add_(factor)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("key", [1, (1, 2), (..., 0), (slice(None, None, -2), None), ...])
def test_gradients_of_a_write_to_a_slice(key, create_graph):
    weights = np.arange(1.0, 13).reshape(3, 4)
    x = opgrad.ones(3, 4, dtype=opgrad.float64, requires_grad=True)
    value = opgrad.full(weights[key].shape, 2.0, dtype=x.dtype, requires_grad=True)
    y = x * 1
    y[key] = value
    loss = (y * y * opgrad.tensor(weights)).sum()
    by_x, by_value = opgrad.autograd.grad(loss, (x, value), create_graph=create_graph)
    rest = 2 * weights
    rest[key] = 0
    assert_allclose(by_x.detach().numpy(), rest)
    assert_allclose(by_value.detach().numpy(), 4 * weights[key])
    if create_graph:
        assert_allclose(opgrad.autograd.grad(by_value.sum(), value)[0].numpy(), 2 * weights[key])
