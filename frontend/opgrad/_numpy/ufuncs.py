"""The ufuncs of NumPy and `scipy.special`, as operators."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

import opgrad
from opgrad._numpy.operands import as_operands, on_arrays, promoted
from opgrad_runtime.autograd.writes import write_out
from opgrad_runtime.tensor import promotion
from opgrad_runtime.tensor.tensor import Tensor

# Python's operators take a number on either side as it is.
_OPERATORS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_KEEP_INTEGERS = {np.add, np.subtract, np.multiply, np.floor_divide, np.remainder, np.power}
_SAME_NAME = """absolute arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor ceil copysign cos cosh deg2rad exp exp2 expm1 float_power floor fmax fmin fmod gcd
    hypot isfinite isinf isnan lcm log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not
    logical_or logical_xor matmul maximum minimum negative positive rad2deg signbit sin sinh sqrt
    square tan tanh trunc"""
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(opgrad, name) for name in _SAME_NAME.split()},
    np.conjugate: opgrad.conj,
    np.degrees: opgrad.rad2deg,
    np.fabs: opgrad.abs,
    np.invert: opgrad.bitwise_not,
    np.left_shift: opgrad.bitwise_left_shift,
    np.radians: opgrad.deg2rad,
    np.reciprocal: lambda x: x.reciprocal().to(x.dtype),
    np.right_shift: opgrad.bitwise_right_shift,
    np.rint: opgrad.round,
    np.sign: lambda x: opgrad.where(x.isnan(), x, x.sgn()),
    np.vecdot: opgrad.linalg.vecdot,
}
_SPECIAL = """betainc entr erf erfc erfcx erfinv expit gammainc gammaincc gammaln i0 i0e i1 i1e iv
    jv kv log_ndtr logit ndtr ndtri psi xlog1py xlogy yv"""
_FOLDS: dict[tuple[Any, str], Any] = {
    (np.add, "reduce"): np.sum,
    (np.multiply, "reduce"): np.prod,
    (np.maximum, "reduce"): np.max,
    (np.minimum, "reduce"): np.min,
    (np.add, "accumulate"): np.cumsum,
    (np.multiply, "accumulate"): np.cumprod,
}


def call(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    outs = options.get("out", ())
    for value in (*inputs, *outs):
        if hasattr(value, "__array_ufunc__") and not isinstance(value, Tensor | np.ndarray):
            return NotImplemented
    if (ufunc, method) in _FOLDS and not outs and isinstance(inputs[0], Tensor):
        return _FOLDS[ufunc, method](inputs[0], **{"axis": 0, **options})
    served = options.keys() <= {"out"} and all(isinstance(out, Tensor) for out in outs)
    function = _OPERATORS.get(ufunc) or _FUNCTIONS.get(ufunc) or _special(ufunc)
    if function is None or not served or method not in ("__call__", "outer"):
        if method == "at" and isinstance(inputs[0], Tensor):  # it ignores the read-only flag
            raise TypeError(f"{ufunc.__name__}.at cannot write to a tensor; see index_put_")
        return on_arrays(ufunc.__name__, getattr(ufunc, method), inputs, options)
    operands = as_operands(inputs)
    numbers_only = not any(isinstance(operand, Tensor) for operand in operands)
    if method == "outer" or ufunc not in _OPERATORS or numbers_only or _may_wrap(ufunc, operands):
        operands = promoted(*operands)
    if method == "outer":
        operands[0] = operands[0][(..., *[None] * operands[1].ndim)]
    result = function(*operands)
    return write_out(ufunc.__name__, outs[0], result) if outs else result


def _may_wrap(ufunc: Any, operands: list[Any]) -> bool:
    """Whether the operator would wrap an integer that does not fit, which NumPy refuses."""
    has_integer = ufunc in _KEEP_INTEGERS and any(type(each) is int for each in operands)
    return has_integer and promotion.result_type(operands).kind in "ui"


def _special(ufunc: Any) -> Any:
    name = ufunc.__name__
    if name in _SPECIAL.split() and getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return getattr(opgrad.special, name)
    return None
