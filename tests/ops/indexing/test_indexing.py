import opgrad

from ...closed_forms import check, const, leaf


def test_indexing_accumulates_over_repeated_indices():
    """An element read several times, however its index is spelt, gets the sum of the gradients."""
    x = leaf([5.0, 6.0, 7.0, 8.0])
    x[opgrad.tensor([3, 1, -1, 1, 3])].backward(const([1.0, 2.0, 4.0, 8.0, 16.0]))
    check(x.grad, [0.0, 10.0, 0.0, 21.0])
