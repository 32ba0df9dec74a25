import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opgrad
from opgrad_runtime.arrays import copies


def test_clone_and_flip_keep_the_order_of_the_axes_in_memory(rng, forced):
    array = rng.random((3, 4, 5)).transpose(1, 2, 0)
    x = opgrad.from_numpy(array)
    for found, expected in [(x.clone(), array), (x.flip(0, 2), array[::-1, :, ::-1])]:
        np.testing.assert_array_equal(found.numpy(), expected)
        assert found.stride() == x.stride()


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
