import numpy as np
import pytest

import opgrad
from opgrad.autograd import Function, detect_anomaly, forward_ad
from opgrad.func import hessian, jacrev, vmap
from opgrad.utils.checkpoint import checkpoint
from opgrad_runtime.base.state import state

from ...closed_forms import leaf


def fails_in_forward(x, fail):
    with opgrad.no_grad():
        fail()


def fails_in_hook(x, fail):
    y = x * 2
    y.register_hook(fail)
    return y.sum()


def fails_in_backward(x, fail):
    methods = {"forward": staticmethod(lambda ctx, x: x * 2), "backward": staticmethod(fail)}
    return type("Failing", (Function,), methods).apply(x).sum()


def in_dual_level(f, x):
    with detect_anomaly(), forward_ad.dual_level():
        f(forward_ad.make_dual(x, x)).backward(create_graph=True)


@pytest.mark.parametrize("recording", [True, False])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("fault", [fails_in_forward, fails_in_hook, fails_in_backward])
@pytest.mark.parametrize(
    "run",
    [
        opgrad.enable_grad()(lambda f, x: f(x).backward()),
        opgrad.enable_grad()(lambda f, x: checkpoint(f, x).backward()),
        opgrad.enable_grad()(in_dual_level),
        lambda f, x: vmap(hessian(f), randomness="same")(x),
        lambda f, x: jacrev(lambda x: f(x) * x)(x),
    ],
)
def test_an_interruption_leaves_modes_and_levels_as_they_were(run, fault, error, recording):
    def fail(*_):
        raise error

    x, numpy_errors = leaf([1.0, 2.0]), np.geterr()
    with opgrad.set_grad_enabled(recording):
        with pytest.raises(error):
            run(lambda x: fault(x, fail), x)
        assert opgrad.is_grad_enabled() == recording
    assert (state.observers, state.formula_float, np.geterr()) == ((), None, numpy_errors)
    assert not opgrad.is_anomaly_enabled()
    with pytest.raises(RuntimeError, match="dual_level"):
        forward_ad.make_dual(x, x)
    (x * x).sum().backward()
    assert x.grad.tolist() == [2, 4]


def test_an_impossible_allocation_is_an_error():
    huge = leaf([1.0]).expand(2**28, 2**28)
    for allocate in (lambda: opgrad.zeros(2**28, 2**28), lambda: huge * 2, huge.clone):
        with pytest.raises((MemoryError, RuntimeError), match=r"(?i)allocate|memory"):
            allocate()
    assert opgrad.is_grad_enabled()
