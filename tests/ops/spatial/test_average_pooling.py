import opgrad
from opgrad.nn import functional as F


def test_averages_at_the_edge_and_of_integers():
    x = opgrad.tensor([[2.0, 4, 6, 8]])
    opgrad.testing.assert_close(F.avg_pool1d(x, 3, 2, 1, True), opgrad.tensor([[2.0, 6, 4]]))
    opgrad.testing.assert_close(F.avg_pool1d(x, 3, 2, 1, True, False), opgrad.tensor([[3.0, 6, 8]]))
    assert F.avg_pool1d(opgrad.tensor([[-1, -2, 2**60, 3]]), 2).tolist() == [[-1, 2**59 + 1]]


def test_a_window_of_zeros_has_a_norm_with_a_zero_gradient():
    x = opgrad.tensor([[0.0, 0, 3, 4]], requires_grad=True)
    F.lp_pool1d(x, 2, 2).sum().backward()
    opgrad.testing.assert_close(x.grad, opgrad.tensor([[0, 0, 0.6, 0.8]]))
