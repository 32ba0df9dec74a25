import pytest

import opgrad
from opgrad.nn import functional as F

from ...closed_forms import check_digits, leaf


@pytest.mark.parametrize(
    ("loss", "target"), [(F.multi_margin_loss, 0), (F.multilabel_margin_loss, [0, -1, 0])]
)
def test_a_class_exactly_on_the_margin_is_not_pushed(loss, target):
    x = leaf([2.0, 1.0, 1.5])
    value = loss(x, opgrad.tensor(target))
    check_digits(value, 0.5 / 3)
    check_digits(opgrad.autograd.grad(value, x)[0], [-1 / 3, 0, 1 / 3])
