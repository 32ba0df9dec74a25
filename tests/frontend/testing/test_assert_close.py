import numpy as np
import pytest

import opgrad
from opgrad import nan, tensor
from opgrad.testing import assert_close


@pytest.mark.parametrize(
    ("actual", "expected", "options"),
    [
        (tensor([1.0]), tensor([1.000001]), {}),
        (tensor([1.0], requires_grad=True), tensor([1.05]), {"rtol": 0.1, "atol": 0}),
        (tensor([nan, opgrad.inf]), tensor([nan, opgrad.inf]), {"equal_nan": True}),
        (tensor([1]), tensor([1.0]), {"check_dtype": False}),
        ({"a": [1, tensor(2j)], "b": None}, {"a": (1.0, tensor(2j)), "b": None}, {}),
        (np.ones(2), np.ones(2), {}),
        (opgrad.ones(2, device="meta"), opgrad.zeros(2, device="meta"), {}),
    ],
)
def test_close(actual, expected, options):
    assert assert_close(actual, expected, **options) is None


@pytest.mark.parametrize(
    ("actual", "expected", "options", "message"),
    [
        (tensor([1.0, 2.0]), tensor([1.0, 2.001]), {}, r"1 of 2 .* at \(1,\)"),
        (1.0, 1.000001, {}, "not close"),
        (tensor([nan]), tensor([nan]), {}, "nan"),
        (tensor([2**60]), tensor([2**60 + 1]), {}, "not close"),
        (tensor([1]), tensor([1.0]), {}, "dtype"),
        (tensor([1]), tensor(1), {}, "shape"),
        (opgrad.ones(2, device="meta"), opgrad.ones(2), {}, "device"),
        (opgrad.eye(2).to_sparse(), opgrad.eye(2), {}, "layout"),
        (opgrad.eye(2).T, opgrad.eye(2), {"check_stride": True}, "strides"),
        ([1, 2], [1], {}, "length"),
        ({"a": 1}, {"b": 1}, {}, "keys"),
        ({"a": [0, 1]}, {"a": [0, 2]}, {}, r"\['a'\]\[1\]"),
        (1, 2, {"msg": "mine"}, "^mine$"),
        (1, 2, {"msg": lambda text: f"mine: {text}"}, "mine: 1 of 1"),
    ],
)
def test_not_close(actual, expected, options, message):
    with pytest.raises(AssertionError, match=message):
        assert_close(actual, expected, **options)


def test_misuse_is_not_a_failed_comparison():
    with pytest.raises(ValueError, match="both"):
        assert_close(1, 1, rtol=0.1)
    with pytest.raises(TypeError, match="Tensor with float"):
        assert_close(tensor(1.0), 1.0)
