"""SciPy looks here for the functions of `scipy.special`, before it turns to NumPy's arrays."""

from __future__ import annotations

import functools
from typing import Any

import opgrad
from opgrad.numpy._calls import computed
from opgrad.numpy._operands import inexact, promoted
from opgrad.numpy._ufuncs import SPECIAL


def _call(function: Any, /, *args: Any) -> Any:
    return computed(lambda *values: function(*map(inexact, promoted(*values))), args, {})


def __getattr__(name: str) -> Any:
    function = getattr(opgrad.special, SPECIAL[name], None) if name in SPECIAL else None
    if function is None:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return functools.partial(_call, function)
