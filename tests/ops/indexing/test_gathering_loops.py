"""The compiled loops for selecting and adding at indices, and their twins, against NumPy."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad.nn import functional
from opgrad_runtime.arrays import fast

LAYOUTS = [((7,), 0), ((7, 5), 0), ((4, 7), 1), ((2, 7, 5), 1)]


@contextlib.contextmanager
def three_threads():
    before = opgrad.get_num_threads()
    opgrad.set_num_threads(3)
    try:
        yield
    finally:
        opgrad.set_num_threads(before)


@pytest.fixture(params=["loop", "twin"])
def ran(request):
    """Runs a test on one path, and gives a check that the named loops ran on that path only."""
    is_loop = request.param == "loop"
    if is_loop:
        pytest.importorskip("llvmlite")
    before = fast.runs.copy()

    def check(*names):
        for name in (f"gathering_loops.{name}" for name in names):
            assert (fast.runs[name] > before[name]) == is_loop

    with three_threads(), fast.forced() if is_loop else fast.disabled():
        yield check


def leaf(array):
    return opgrad.tensor(array, requires_grad=True)


@pytest.mark.parametrize("count", [3, 4000])
@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_index_select_and_index_add(ran, rng, shape, dim, count):
    data, index = rng.normal(size=shape), rng.integers(0, 7, count)
    key = (*[slice(None)] * dim, index)
    slices = rng.normal(size=data[key].shape)
    totals = np.zeros(shape)
    np.add.at(totals, key, slices)

    x = leaf(data)
    picked = x.index_select(dim, opgrad.tensor(index, dtype=opgrad.int32))
    picked.backward(opgrad.tensor(slices))
    added = x.detach().index_add(dim, opgrad.tensor(index), opgrad.tensor(slices))

    assert_array_equal(picked.detach().numpy(), data[key])
    assert_allclose(x.grad.numpy(), totals, atol=1e-10)
    assert_allclose(added.numpy(), data + totals, atol=1e-10)
    ran("select_slices", "add_slices")


@pytest.mark.parametrize(("shape", "dim"), LAYOUTS)
def test_gather_and_its_gradient(ran, rng, shape, dim):
    data = rng.normal(size=shape)
    index = rng.integers(0, 7, (*shape[:dim], 11, *shape[dim + 1 :]))
    upstream, totals = rng.normal(size=index.shape), np.zeros(shape)
    places = list(np.indices(index.shape))
    places[dim] = index
    np.add.at(totals, tuple(places), upstream)

    x = leaf(data)
    picked = x.gather(dim, opgrad.tensor(index))
    picked.backward(opgrad.tensor(upstream))

    assert_array_equal(picked.detach().numpy(), data[tuple(places)])
    assert_allclose(x.grad.numpy(), totals, atol=1e-12)
    ran("gather", "scatter")


@pytest.mark.parametrize("shape", [(6, 5), (6, 5, 4)])
def test_indexing_with_many_negative_and_broadcast_indices(ran, rng, shape):
    data, key = rng.normal(size=shape), (rng.integers(-6, 6, (1100, 1)), rng.integers(-5, 5, 2))
    upstream, totals = rng.normal(size=data[key].shape), np.zeros(shape)
    np.add.at(totals, key, upstream)

    x = leaf(data)
    picked = x[key]
    picked.backward(opgrad.tensor(upstream))

    assert_array_equal(picked.detach().numpy(), data[key])
    assert_allclose(x.grad.numpy(), totals, atol=1e-10)
    ran("select_slices", "add_slices")


def test_embedding_bag_sums_rows_in_both_directions(ran, rng):
    table, index = rng.normal(size=(5, 3)), rng.integers(0, 5, (4, 30))
    counts, upstream = np.eye(5)[index].sum(1), rng.normal(size=(4, 3))

    weight = leaf(table)
    sums = functional.embedding_bag(opgrad.tensor(index), weight, mode="sum")
    sums.backward(opgrad.tensor(upstream))

    assert_allclose(sums.detach().numpy(), counts @ table, atol=1e-12)
    assert_allclose(weight.grad.numpy(), counts.T @ upstream, atol=1e-12)
    ran("add_slices")


@pytest.mark.parametrize("wrong", [4, -5, 2**40, -(2**63)])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, index: x.index_select(0, index),
        lambda x, index: x.index_add_(0, index, opgrad.ones(len(index), 2)),
        lambda x, index: x.gather(0, index[:, None].expand(-1, 2)),
        lambda x, index: x.scatter_add_(0, index[:, None].expand(-1, 2), opgrad.ones(1101, 2)),
        lambda x, index: x[index],
        lambda x, index: x.index_put_([index], opgrad.ones(2), accumulate=True),
        lambda x, index: functional.embedding_bag(index[None], x),
    ],
)
def test_an_index_out_of_range_is_refused_before_any_write(ran, call, wrong):
    x = opgrad.zeros(4, 2)
    with pytest.raises(IndexError, match=f"holds {wrong}, which is out of range for a size of 4"):
        call(x, opgrad.tensor([1] * 1100 + [wrong]))
    assert not x.any()
