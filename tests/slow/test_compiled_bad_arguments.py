"""Compiled loops check no bounds, so a spoilt call must end just as it does on NumPy."""

import pytest

import opgrad
from opgrad.testing._calls import flatten
from opgrad_runtime.arrays import fast

from ..bad_arguments import bad_calls, catalogue

pytest.importorskip("llvmlite")
# Pointwise loops see only arrays that have been broadcast to one shape.
NAMES = [
    name
    for name, records in catalogue().records.items()
    if records[0].declaration.family != "pointwise" and "empty" not in name
]


def outcome(call):
    try:
        return [each for each in flatten(call()) if isinstance(each, opgrad.Tensor)]
    except Exception:
        return None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_loops_refuse_what_numpy_refuses_and_agree_on_the_rest(name, seed):
    for description, call in bad_calls(name, seed, samples=2):
        with fast.disabled():
            expected = outcome(call)
        with fast.forced():
            got = outcome(call)
        assert (got is None) == (expected is None), description
        for ours, twin in zip(got or (), expected or (), strict=True):
            opgrad.testing.assert_close(ours, twin, equal_nan=True, msg=description)
