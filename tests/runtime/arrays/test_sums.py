import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_runtime.arrays import fast, sums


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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "shape", [(5000, 3), (40, 50, 3), (2, 1500, 2), (9, 10, 8, 2), (150, 150, 3)]
)
def test_mid_sized_sums_of_short_rows(shape, dtype, rng):
    axes, whole = range(len(shape)), rng.uniform(size=shape).astype(dtype)
    for array in (whole, np.asfortranarray(whole), np.broadcast_to(whole[:1], shape)):
        for dims in (d for n in axes for d in itertools.combinations(axes, n + 1)):
            for keepdim in (False, True):
                expected = array.sum(dims, np.longdouble, keepdims=keepdim).astype(dtype)
                found = sums.total(np, array, dims, keepdim)
                assert_allclose(found, expected, rtol=1000 * np.finfo(dtype).eps, strict=True)
