import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad_runtime.arrays import copies, fast, sums


@pytest.mark.parametrize("shape", [(5, 1, 7, 3), (18, 6, 17), (3, 9, 1100)])
def test_sums_over_any_dimensions_of_any_order(shape, rng, forced):
    axes = range(len(shape))
    for order in itertools.permutations(axes):
        array = rng.normal(size=shape).astype(np.float32).transpose(order)
        for dims in (d for n in axes for d in itertools.combinations(axes, n + 1)):
            for keepdim in (False, True):
                expected = array.sum(dims, np.float64, keepdims=keepdim).astype(np.float32)
                found = sums.total(np, array, dims, keepdim)
                assert_allclose(found, expected, rtol=1e-6, atol=2e-5, strict=True)
    assert {"sums.rows", "sums.columns"} <= set(forced)


@pytest.mark.parametrize("mode", [fast.forced, fast.disabled])
def test_float32_sums_over_an_outer_dimension_do_not_drift(mode):
    rows, bias = opgrad.full((500_000, 2), 0.1), opgrad.zeros(2, requires_grad=True)
    with mode():
        (rows + bias).backward(rows)
        for total in (rows.sum(0), rows.mean(0) * 500_000, bias.grad):
            assert_allclose(total.numpy(), 50_000, rtol=3e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_copies_of_any_order(dtype, rng, forced):
    source = (100 * rng.normal(size=(3, 1, 37, 70))).astype(dtype)
    for array in (source, source[:, :, ::2, 1:], np.broadcast_to(source, (3, 2, 37, 70))):
        for order in itertools.permutations(range(4)):
            found = copies.copy(array.transpose(order))
            assert found.flags.c_contiguous and not np.shares_memory(found, source)
            assert_array_equal(found, array.transpose(order), strict=True)
    assert ("copies.transpose" in forced) == (dtype is np.float32)


def test_assigning_from_overlapping_memory(forced):
    array = np.arange(100.0)
    copies.assign(array[10:], array[:90])
    assert_array_equal(array[10:], np.arange(90.0))


def test_reshape_is_a_view_exactly_when_it_can_be(forced):
    x = opgrad.arange(24.0).reshape(4, 6)
    x.T.reshape(24).zero_()
    x.T.reshape(2, 3, 4)[0].zero_()
    assert x[1].tolist() == [0, 0, 0, 9, 10, 11]
