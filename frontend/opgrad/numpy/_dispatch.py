"""NumPy's own functions, when they are given tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from opgrad.numpy import _calls, _ufuncs
from opgrad.numpy._fallback import on_arrays
from opgrad.numpy._functions import TABLE
from opgrad.numpy._memory import Array
from opgrad.numpy._operands import UnsupportedError, rules
from opgrad_runtime.base.interrupts import Setting
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.overrides import inert_types
from opgrad_runtime.tensor.tensor import Tensor

# Their results have no derivative to lose, so NumPy itself serves plain tensors.
_CONSTANT_NAMES = """allclose argmax argmin argsort argwhere array_equal count_nonzero flatnonzero
    isclose iscomplexobj isrealobj nonzero result_type searchsorted"""
_CONSTANT = {getattr(np, name) for name in _CONSTANT_NAMES.split()}


def _are_plain(args: Any, options: dict[str, Any]) -> bool:
    return not any(isinstance(each, Array) for each in items_in((args, options)))


def call_function(function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented
    are_plain, reason = _are_plain(args, options), ""
    constant = function in _CONSTANT or (function is np.where and len(args) == 1)
    if function in TABLE and not (constant and are_plain):
        try:
            with Setting(rules, "of_opgrad", are_plain):
                return _calls.serve(TABLE[function], function, args, options)
        except UnsupportedError as error:
            reason = str(error)
    name = f"{function.__module__}.{function.__name__}"
    # Not `function`, which would dispatch here again for tensors in an unusual container.
    plain = getattr(function, "_implementation", function)
    return on_arrays(name, plain, args, options, reason, constant=constant)


def call_ufunc(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    for value in (*inputs, *options.get("out", ())):
        if hasattr(value, "__array_ufunc__") and not isinstance(value, Tensor | np.ndarray):
            return NotImplemented
    # `array * tensor` is common, and needs none of the care that arrays do.
    is_usual = method == "__call__" and not options and ufunc in _ufuncs.UFUNCS
    try:
        if is_usual and all(type(x) in inert_types or isinstance(x, np.generic) for x in inputs):
            with Setting(rules, "of_opgrad", True):
                return _ufuncs.call(ufunc, *inputs)
        with Setting(rules, "of_opgrad", _are_plain(inputs, options)):
            return _calls.serve_ufunc(ufunc, method, inputs, options)
    except UnsupportedError as error:
        reason = str(error)
    return on_arrays(ufunc.__name__, getattr(ufunc, method), inputs, options, reason)
