import opgrad

from ...closed_forms import leaf


def test_gradcheck_catches_a_wrong_formula():
    class Wrong(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return grad * 2.01

    assert not opgrad.autograd.gradcheck(Wrong.apply, (leaf([1.0, 2.0]),), raise_exception=False)
