import opgrad

from ...closed_forms import check, const, leaf


def test_tied_maxima_share_the_gradient_equally():
    """amax splits the gradient evenly among ties, so that the shares add up to the whole."""
    x = leaf([[4.0, 1.0, 4.0, 4.0], [0.0, 9.0, 2.0, 9.0]])
    opgrad.amax(x, dim=1).backward(const([6.0, 1.0]))
    check(x.grad, [[2.0, 0.0, 2.0, 2.0], [0.0, 0.5, 0.0, 0.5]])
