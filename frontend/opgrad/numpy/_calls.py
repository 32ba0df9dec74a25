"""A call of one of NumPy's functions: from its arguments to the table, and back to arrays."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy import _entries, _ufuncs
from opgrad.numpy._array import as_array, as_array_view, ndarray
from opgrad.numpy._fallback import on_arrays
from opgrad.numpy._keys import write_out
from opgrad.numpy._memory import mapped, mark_saved, plain_value, plain_view, saved_value
from opgrad.numpy._operands import UnsupportedError, as_tensor, rules
from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.base.state import state
from opgrad_runtime.kernels.linalg.solvers import LinAlgError
from opgrad_runtime.tensor.captures import items_in
from opgrad_runtime.tensor.tensor import Tensor


def computed(
    compute: Callable[..., Any],
    args: Any,
    options: dict[str, Any],
    *,
    saves: bool = True,
    scalars: bool = True,
) -> Any:
    """`compute` on plain tensors. Its results share memory with nothing."""
    operands = [each for each in items_in((args, options)) if isinstance(each, Tensor)]
    saves = saves and state.recording and not rules.of_opgrad
    saves = saves and any(each.requires_grad for each in operands)
    read = saved_value if saves else plain_value
    result = compute(*mapped(read, args), **{k: mapped(read, v) for k, v in options.items()})
    taken = {id(each._data) for each in operands}

    def finished(made: Tensor) -> Tensor:
        if made._view is not None or id(made._data) in taken or made._number is not None:
            made = made.clone()
        taken.add(id(made._data))
        if rules.of_opgrad:
            return made
        array = as_array(made, may_be_scalar=scalars)
        if saves:
            mark_saved(array)
        return array

    return mapped(finished, result)


def serve(entry: Any, original: Any, args: Any, options: dict[str, Any]) -> Any:
    """Call an entry of the table. `original` is the function of NumPy's that it stands for."""
    options = dict(options)
    out = options.pop("out", None)
    if out is not None and not isinstance(out, Tensor):
        raise UnsupportedError("an `out` that is not a tensor")

    def run(*args: Any, **options: Any) -> Any:
        return _entries.run(entry, _entries.bound(entry, original, args, options))

    if entry in _entries.WRITERS or entry in _entries.CALLERS:
        result = run(*args, **options)
    elif entry in _entries.VIEWS:
        result = _viewed(run, args, options)
    else:
        try:
            result = computed(run, args, options, scalars=entry not in _entries.MAKERS)
        except LinAlgError as error:
            if rules.of_opgrad:
                raise
            raise np.linalg.LinAlgError(str(error)) from None
    if out is not None and result.shape != out.shape:
        raise ValueError(f"{entry.__name__}: `out` must have shape {tuple(result.shape)}")
    return result if out is None else write_out(entry.__name__, out, result)


def _viewed(compute: Callable[..., Any], args: Any, options: dict[str, Any]) -> Any:
    sources: dict[int, Tensor] = {}

    def opened(tensor: Tensor) -> Tensor:
        view = plain_view(tensor)
        sources[id(view)] = tensor
        views.append(view)
        return view

    def closed(made: Tensor) -> Tensor:
        source = sources.get(id(made))
        if source is None:
            return made if rules.of_opgrad else as_array(made, may_be_scalar=False)
        if type(source) is ndarray or rules.of_opgrad:
            return source
        return as_array_view(source)

    views: list[Tensor] = []  # alive, so that their ids stay theirs
    result = compute(*mapped(opened, args), **{k: mapped(opened, v) for k, v in options.items()})
    return mapped(closed, result)


def serve_ufunc(ufunc: Any, method: str, inputs: Any, options: dict[str, Any]) -> Any:
    if method == "at" and isinstance(inputs[0], Tensor):  # NumPy's ignores the read-only flag
        return _ufuncs.at(ufunc, *inputs)
    if method == "at" or _ufuncs.operator_for(ufunc) is None:
        raise UnsupportedError("a NumPy array to write to" * (method == "at"))
    options = dict(options)
    outs = options.pop("out", None)
    outs = () if outs is None else outs if isinstance(outs, tuple) else (outs,)
    if method == "__call__" and len(inputs) > ufunc.nin:
        inputs, outs = inputs[: ufunc.nin], inputs[ufunc.nin :]
    if not all(isinstance(out, Tensor) for out in outs):
        raise UnsupportedError("an `out` that is not a tensor")
    casting = options.pop("casting", "same_kind") if outs else None
    if unknown := options.keys() - _UFUNC_OPTIONS[method]:
        raise UnsupportedError(", ".join(f"`{name}`" for name in sorted(unknown)))
    saves = ufunc not in _ufuncs.SAVE_NOTHING or bool(options)
    compute = functools.partial(_ufuncs.METHODS[method], ufunc)
    result = computed(compute, inputs, options, saves=saves)
    if not outs:
        return result
    mask = options.get("where", True) if method == "__call__" else True
    for out, value in zip(outs, result if ufunc.nout > 1 else (result,), strict=True):
        if mask is not True:
            value = computed(_blended, (mask, value, out), {})
        write_out(ufunc.__name__, out, value, casting)
    return outs if ufunc.nout > 1 else outs[0]


_UFUNC_OPTIONS = {
    "__call__": {"dtype", "where", "axis"},
    "outer": {"dtype"},
    "reduce": {"axis", "dtype", "keepdims", "initial", "where"},
    "accumulate": {"axis", "dtype"},
    "reduceat": {"axis", "dtype"},
}


def _blended(mask: Any, new: Tensor, old: Tensor) -> Tensor:
    return opgrad.where(as_tensor(mask, bool), new, old)


def by_numpy(name: str, function: Any, args: Any, options: Any, reason: str = "") -> Any:
    """Leave a call to NumPy, and make arrays of what it gives."""
    return adopted(on_arrays(name, function, args, options, reason, shares=False))


def adopted(value: Any) -> Any:
    """`value`, with copies in place of NumPy's arrays of numbers."""
    if type(value) is np.ndarray and value.dtype in DTYPES:
        return as_array(opgrad.tensor(value), may_be_scalar=False)
    if type(value) in (tuple, list) or (isinstance(value, tuple) and hasattr(value, "_make")):
        return getattr(value, "_make", type(value))(map(adopted, value))
    return value
