"""`autograd.detect_anomaly`."""

import pytest

import opgrad
from opgrad.autograd import Function, detect_anomaly, set_detect_anomaly
from opgrad.func import grad, vmap
from opgrad_runtime.operators.operator import OPERATORS


def faulty(x):
    root = x.sqrt()  # the culprit
    return (root * 0).sum()


@pytest.mark.parametrize(
    "differentiate",
    [lambda x: faulty(x.requires_grad_()).backward(), grad(faulty), vmap(grad(faulty))],
)
def test_a_nan_points_at_its_forward_line(differentiate):
    with detect_anomaly(), pytest.raises(RuntimeError, match=r"SqrtBackward.*nan") as raised:
        differentiate(opgrad.tensor([0.0, 1.0]))
    assert str(raised.value).endswith("# the culprit")
    with detect_anomaly(check_nan=False):
        differentiate(opgrad.tensor([0.0, 1.0]))


def test_an_error_in_backward_shows_its_forward_line():
    class Broken(Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, g: 1 / 0)

    with detect_anomaly():
        out = Broken.apply(opgrad.ones((), requires_grad=True))  # made here
    with pytest.raises(ZeroDivisionError) as raised:
        out.backward()
    assert "# made here" in raised.value.__notes__[0]


def test_an_overwritten_value_shows_its_forward_line():
    with detect_anomaly():
        out = opgrad.ones((), requires_grad=True).exp()  # saved here
        out += 1
    with pytest.raises(RuntimeError, match="inplace") as raised:
        out.backward()
    assert "# saved here" in raised.value.__notes__[0]


def test_the_mode_nests_and_leaves_the_fast_path_as_it_was():
    before = {op: op.detour for op in OPERATORS.values()}
    with detect_anomaly(), detect_anomaly():
        with set_detect_anomaly(False):
            assert not opgrad.is_anomaly_enabled()
        assert opgrad.is_anomaly_enabled()
    assert not opgrad.is_anomaly_enabled()
    assert before == {op: op.detour for op in before}
