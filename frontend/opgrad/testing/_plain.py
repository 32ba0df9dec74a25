"""A `derived` operator's value against its kernel, run as the Python that it is."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from opgrad.testing._calls import Call, Fault
from opgrad.testing._records import Record
from opgrad.testing._values import computed_by
from opgrad_codegen.parse.model import SOURCE_FOLDER


def check_plain_python(call: Call) -> bool:
    """Whether it was compared. Python may refuse what compiled code does, as `math.sqrt(-1)`."""
    record, code = call.record, call.record.declaration.cpu_kernel
    if not record.is_derived or code is None:
        return False
    try:
        kernel = record.on_arrays(code)
        if record.declaration.family == "pointwise":  # it is written for one element
            kernel = np.vectorize(kernel)
        with _undecorated(record):
            expected = computed_by(kernel, call, [each.array for each in call.inputs])
    except Exception:
        return False
    if cause := call.mismatch(call.outputs, expected):
        raise Fault(code.origin, f"the value differs from the kernel's as plain Python: {cause}")
    return True


@contextlib.contextmanager
def _undecorated(record: Record) -> Iterator[None]:
    """Take Numba's decorators off the functions beside the YAML, so that none is compiled."""
    prefix = f"{record.catalogue.package.__name__}.{SOURCE_FOLDER}."
    decorated: list[tuple[Any, str, Any]] = [
        (module, name, value)
        for key, module in list(sys.modules.items())
        if key.startswith(prefix)
        for name, value in vars(module).items()
        if callable(value) and hasattr(value, "py_func")
    ]
    try:
        for module, name, value in decorated:
            setattr(module, name, value.py_func)
        yield
    finally:
        for module, name, value in decorated:
            setattr(module, name, value)
