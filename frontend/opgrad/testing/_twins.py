"""Compiled loops against their NumPy twins."""

from __future__ import annotations

from opgrad.testing._arrays import arrays
from opgrad.testing._calls import Call, Fault
from opgrad.testing._slices import gradients_of, output_weights
from opgrad_runtime.arrays import fast


def check_compiled(call: Call) -> bool:
    """Compare values and gradients. Returns whether any compiled loop ran."""
    record, weights = call.record, output_weights(call)
    with fast.disabled():
        expected, expected_gradients = call.outputs, gradients_of(call, weights)
    before = fast.runs.copy()
    with fast.forced():
        outputs, gradients = call.run(), gradients_of(call, weights)
    loops = ", ".join(fast.runs - before)
    if cause := call.mismatch(outputs, expected):
        raise Fault(record.implementation, f"compiled ({loops}), the value differs: {cause}")
    if cause := call.differ(arrays(gradients), expected_gradients, 0.4):
        origin = record.entry.origin if record.entry else record.implementation
        raise Fault(origin, f"compiled ({loops}), the gradients differ: {cause}")
    return bool(loops)
