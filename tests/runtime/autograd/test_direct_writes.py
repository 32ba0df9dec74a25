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


IN_PLACE = {
    "add": lambda x, y: ((y,), {"alpha": -0.3}),
    "sub": lambda x, y: ((y,), {"alpha": 2}),
    "addcmul": lambda x, y: ((y, x), {"value": 0.5}),
    "addcdiv": lambda x, y: ((x, y), {"value": -2}),
    "lerp": lambda x, y: ((y, 0.25), {}),
    "clamp": lambda x, y: ((None, y), {}),
    "pow": lambda x, y: ((y,), {}),
    "exp": lambda x, y: ((), {}),
    "sigmoid": lambda x, y: ((), {}),
    "sin": lambda x, y: ((), {}),
}


@pytest.mark.parametrize("size", [6, 70_000])
@pytest.mark.parametrize("name", IN_PLACE)
def test_an_update_equals_the_operator_whatever_overlaps(name, size, draw, three_threads):
    start = abs(draw(2 * size + 1)) + 0.5
    first = slice(size)
    pairs = [
        (first, first),
        (first, slice(1, size + 1)),
        (slice(1, size + 1), first),
        (first, slice(size + 1, None)),
        (slice(1, None, 2), first),
        (first, slice(1)),
        (first, 2),
    ]
    for target, other in pairs:
        x, expected = opgrad.tensor(start), start.copy()
        args, options = IN_PLACE[name](x[target], x[other])
        expected[target] = getattr(x[target], name)(*args, **options).numpy()
        getattr(x[target], f"{name}_")(*args, **options)
        assert_allclose(x.numpy(), expected, 0, 8 * np.spacing(abs(expected).max()), strict=True)
        assert x._version == 1


def test_a_refused_update_changes_nothing():
    x, counts = opgrad.ones(3), opgrad.ones(3, dtype=opgrad.int64)
    refused = [
        lambda: x.add_(opgrad.ones(4), alpha=2),
        lambda: x.addcmul_(x, opgrad.ones(2, 3)),
        lambda: x.mul_(1j),
        lambda: counts.add_(0.5),
        lambda: counts.div_(2),
        lambda: counts.exp_(),
        lambda: x.__setitem__(3, 0),
        lambda: x.__setitem__(slice(2), opgrad.zeros(3)),
    ]
    for update in refused:
        with pytest.raises((RuntimeError, IndexError)):
            update()
    assert x.tolist() == counts.tolist() == [1, 1, 1] and x._version == counts._version == 0


def test_a_stored_row_is_noticed_and_may_overlap():
    weight, table = opgrad.ones(2, requires_grad=True), opgrad.arange(6.0).reshape(3, 2)
    loss = (weight * table).sum()
    table[1:] = table[:-1]
    table[opgrad.tensor(0)] = 9
    assert table.tolist() == [[9, 9], [0, 1], [2, 3]]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
