import numpy as np
import pytest

import opgrad

from ...closed_forms import check, const, leaf


def test_permute_with_negative_dims_is_inverted_in_backward():
    """Negative dims are wrapped before the permutation is inverted."""
    x = leaf(np.zeros((2, 3, 4)))
    upstream = np.arange(24.0).reshape(3, 4, 2)
    x.permute(1, -1, 0).backward(const(upstream))
    check(x.grad, np.einsum("jki->ijk", upstream))


def test_overlapping_windows_refuse_a_write():
    x = opgrad.zeros(5)
    with pytest.raises(RuntimeError, match="read-only"):
        x.unfold(0, 3, 1).add_(1)
    assert not x.any()


def test_a_write_through_separate_windows_reaches_the_base_and_its_gradient():
    x = opgrad.ones(5, requires_grad=True)
    y = x.clone()
    y.unfold(0, 2, 3).mul_(3)
    y.sum().backward()
    assert y.tolist() == x.grad.tolist() == [3, 3, 1, 3, 3]


def test_a_view_with_another_dtype_shares_memory():
    x = opgrad.zeros(2)
    x.view(opgrad.int32)[0] = 0x3F800000
    assert x.tolist() == [1, 0]


@pytest.mark.parametrize(
    "copy", [lambda x: x.repeat(1), lambda x: x.roll(0), lambda x: x.repeat_interleave(1)]
)
def test_a_copy_that_changes_nothing_has_its_own_memory(copy):
    x = opgrad.zeros(3)
    copy(x).add_(1)
    assert not x.any()


def test_broadcast_shapes():
    assert opgrad.broadcast_shapes((2, 1), 3, ()) == (2, 3)
    assert opgrad.broadcast_shapes((2, 3)) == (2, 3)
    with pytest.raises(RuntimeError, match="do not broadcast"):
        opgrad.broadcast_shapes((2,), (3,))


def test_one_window_may_have_any_step():
    assert opgrad.arange(3).unfold(0, 2, 2**62).tolist() == [[0, 1]]
