"""An operator under `opgrad.compile`, against the same call run eagerly."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad.testing._arrays import arrays
from opgrad.testing._calls import Call, Fault
from opgrad.testing._slices import gradients_of, output_weights
from opgrad_runtime.arrays import fast


def check_traced(call: Call) -> bool:
    """Compare values and gradients. Returns whether the call can be compiled."""
    if call.has_sparse or call.record.writes or not call.inputs or call.is_random:
        return False
    record, weights = call.record, output_weights(call)
    expected, expected_gradients = call.outputs, gradients_of(call, weights)
    compiled = opgrad.compile(record.function, fullgraph=True)

    def replayed(*args: Any, **kwargs: Any) -> Any:
        compiled(*args, **kwargs)  # the call that is traced runs eagerly
        return compiled(*args, **kwargs)

    try:
        with fast.forced():
            outputs, gradients = call.run(None, replayed), gradients_of(call, weights, replayed)
    except RuntimeError as error:
        if "cannot be traced" not in str(error):
            raise
        return False
    origin = record.declaration.origin
    if cause := call.mismatch(outputs, expected):
        raise Fault(origin, f"under opgrad.compile, the value differs: {cause}")
    if cause := call.differ(arrays(gradients), expected_gradients, 0.4):
        raise Fault(origin, f"under opgrad.compile, the gradients differ: {cause}")
    return True
