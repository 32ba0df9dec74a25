"""The ufuncs of NumPy and `scipy.special`, and their methods, as operators on plain tensors."""

from __future__ import annotations

import functools
import itertools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._functions import reductions
from opgrad.numpy._keys import assign, plain_key
from opgrad.numpy._memory import mapped, saved_value
from opgrad.numpy._operands import (
    UnsupportedError,
    as_operands,
    as_tensor,
    axis_of,
    cast,
    ints,
    kind,
    promoted,
    refuse,
    rules,
    typed,
)
from opgrad_runtime.tensor import promotion
from opgrad_runtime.tensor.tensor import Tensor


def _cbrt(x: Tensor) -> Tensor:
    root = x.abs().pow(1 / 3).copysign(x.detach())
    error = ((root - x / root.square()) / 3).detach()  # a Newton step, so that cubes come out exact
    return root - opgrad.where(error.isfinite(), error, 0)


def _power(x: Any, y: Any) -> Any:
    if isinstance(y, Tensor) and kind(y) == "i" and not rules.of_opgrad:
        refuse((y < 0).any(), "power: integers cannot have negative integer powers")
    return x**y


def _keeping_integers(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    return lambda x: function(x) if kind(x) in "fc" else x


def _rint(x: Tensor) -> Tensor:
    return opgrad.complex(x.real.round(), x.imag.round()) if x.is_complex() else x.round()


_np: Any = np  # mypy would take minutes to find a common type for the keys below
_COMPARISONS: dict[Any, Callable[..., Any]] = {
    _np.equal: operator.eq,
    _np.not_equal: operator.ne,
    _np.less: operator.lt,
    _np.less_equal: operator.le,
    _np.greater: operator.gt,
    _np.greater_equal: operator.ge,
}
# Python's operators take a number on either side as it is.
_OPERATORS: dict[Any, Callable[..., Any]] = {
    **_COMPARISONS,
    _np.add: operator.add,
    _np.subtract: operator.sub,
    _np.multiply: operator.mul,
    _np.divide: operator.truediv,
    _np.floor_divide: operator.floordiv,
    _np.remainder: operator.mod,
    _np.power: _power,
}
_SAME_NAME = """arccos arccosh arcsin arcsinh arctan arctan2 arctanh bitwise_and bitwise_or
    bitwise_xor copysign cos cosh deg2rad exp exp2 expm1 float_power fmax fmin fmod frexp gcd hypot
    isfinite isinf isnan lcm ldexp log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not
    logical_or logical_xor maximum minimum negative nextafter positive rad2deg signbit sin
    sinh sqrt square tan tanh"""


def _operator(name: str) -> Callable[..., Any]:
    return lambda *operands: getattr(opgrad, name)(*operands)  # a topic loads on first use


UFUNCS: dict[Any, Callable[..., Any]] = {
    **_OPERATORS,
    **{getattr(np, name): _operator(name) for name in _SAME_NAME.split()},
    **{getattr(np, n): _keeping_integers(_operator(n)) for n in ("ceil", "floor", "trunc")},
    _np.absolute: lambda x: x if kind(x) in "bu" else x.abs(),
    _np.cbrt: _cbrt,
    _np.conjugate: _operator("conj"),
    _np.degrees: _operator("rad2deg"),
    _np.divmod: lambda x, y: (x // y, x % y),
    _np.fabs: _operator("abs"),
    _np.heaviside: lambda x, y: opgrad.where(x == 0, y, opgrad.where(x.isnan(), x, x > 0)),
    _np.invert: _operator("bitwise_not"),
    _np.left_shift: _operator("bitwise_left_shift"),
    _np.matmul: lambda x, y: (x.long() @ y.long()).bool() if kind(x) == "b" else x @ y,
    _np.modf: lambda x: (opgrad.where(x.isinf(), 0, x.frac()).copysign(x.detach()), x.trunc()),
    _np.radians: _operator("deg2rad"),
    _np.reciprocal: lambda x: x.reciprocal().to(x.dtype),
    _np.right_shift: _operator("bitwise_right_shift"),
    _np.rint: _rint,
    _np.sign: lambda x: opgrad.where(x.isnan(), x, x.sgn()),
    _np.vecdot: lambda x, y: (x.conj()[..., None, :] @ y[..., None])[..., 0, 0],
}
if hasattr(np, "matvec"):  # since NumPy 2.2
    UFUNCS[_np.matvec] = lambda x, y: (x @ y[..., None])[..., 0]
    UFUNCS[_np.vecmat] = lambda x, y: (x.conj()[..., None, :] @ y)[..., 0, :]

# Their derivatives read no operand, so an array may be overwritten after them.
SAVE_NOTHING = {*_COMPARISONS, _np.add, _np.subtract, _np.negative}

_SPECIAL_NAMES = """entr erf erfc erfcx erfinv expit gammainc gammaincc gammaln i0 i0e i1 i1e
    log_ndtr logit ndtr ndtri psi xlog1py xlogy betainc iv jv kv yv"""
SPECIAL = {
    **{name: name for name in _SPECIAL_NAMES.split()},
    **{name: f"bessel_{name}" for name in ("j0", "j1", "y0", "y1")},
    **{name: f"modified_bessel_{name}" for name in ("k0", "k1")},
    **{f"{name}e": f"scaled_modified_bessel_{name}" for name in ("k0", "k1")},
}
_REDUCTIONS: dict[Any, Callable[..., Any]] = {
    _np.add: reductions.sum,
    _np.multiply: reductions.prod,
    _np.maximum: reductions.max,
    _np.minimum: reductions.min,
    _np.logical_and: reductions.all,
    _np.logical_or: reductions.any,
}
_SCANS: dict[Any, Callable[..., Any]] = {
    _np.add: reductions.cumsum,
    _np.multiply: reductions.cumprod,
    _np.maximum: lambda a, axis, dtype: cast(a, dtype).cummax(axis).values,
    _np.minimum: lambda a, axis, dtype: cast(a, dtype).cummin(axis).values,
}


def operator_for(ufunc: Any) -> Any:
    """What computes `ufunc` on tensors, or None."""
    if ufunc in UFUNCS:
        return UFUNCS[ufunc]
    name = ufunc.__name__
    if name in SPECIAL and getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return getattr(opgrad.special, SPECIAL[name], None)
    return None


@functools.cache
def _loop(ufunc: Any, types: tuple[Any, ...], dtype: Any) -> tuple[Any, ...]:
    signature = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    return ufunc.resolve_dtypes((*types, *[None] * ufunc.nout), **signature)  # type: ignore[no-any-return]


def _type_of(operand: Any) -> Any:
    if isinstance(operand, Tensor):
        return operand._data.dtype
    return np.dtype(bool) if operand.__class__ is bool else operand.__class__


def call(ufunc: Any, *inputs: Any, dtype: Any = None, where: Any = True, axis: Any = None) -> Any:
    if len(inputs) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__} takes {ufunc.nin} arrays, got {len(inputs)}")
    function, operands = operator_for(ufunc), as_operands(inputs)
    if axis is not None:
        if ufunc is not np.vecdot:
            raise UnsupportedError("`axis`")
        operands = [each.movedim(axis, -1) for each in operands]
    if where is not True:  # elements that are left out must not give NaN derivatives
        mask = as_tensor(where, bool)
        operands = [opgrad.where(mask, x, True) if isinstance(x, Tensor) else x for x in operands]
    if rules.of_opgrad and dtype is None:
        return function(*_promoted_by_opgrad(ufunc, operands))
    wanted = None if dtype is None else np.dtype(dtype)
    loop = _loop(ufunc, tuple(map(_type_of, operands)), wanted)
    if ufunc in _COMPARISONS and type(operands[1]) is int and loop[1].kind in "ui":
        return function(typed(operands[0], loop[0]), operands[1])  # the integer need not fit
    result = function(*map(typed, operands, loop))
    if ufunc.nout > 1:
        return tuple(map(cast, result, loop[ufunc.nin :]))
    return result if result._data.dtype == loop[-1] else cast(result, loop[-1])


def _promoted_by_opgrad(ufunc: Any, operands: list[Any]) -> Sequence[Any]:
    if ufunc is np.ldexp:
        return [*map(as_tensor, operands)]
    if ufunc not in _OPERATORS or not any(isinstance(each, Tensor) for each in operands):
        return promoted(*operands)
    # The operator would wrap an integer that does not fit, which NumPy refuses.
    may_wrap = ufunc not in _COMPARISONS and ufunc is not np.divide and int in map(type, operands)
    is_integer = may_wrap and promotion.result_type(operands).kind in "ui"
    return promoted(*operands) if is_integer else operands


def outer(ufunc: Any, a: Any, b: Any, /, *, dtype: Any = None) -> Any:
    first, second = promoted(a, b) if rules.of_opgrad else (as_tensor(a), as_tensor(b))
    return call(ufunc, first[(..., *[None] * second.ndim)], second, dtype=dtype)


def reduce(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None, **options: Any) -> Any:
    a = as_tensor(array, dtype)
    if ufunc in _REDUCTIONS:
        return cast(_REDUCTIONS[ufunc](a, axis, **options), dtype)
    keepdims = options.pop("keepdims", False)
    if options or not isinstance(axis, int):
        raise UnsupportedError(", ".join(f"`{name}`" for name in options) or f"axis={axis}")
    if not a.shape[axis_of(a, axis)]:
        raise UnsupportedError("an empty axis")
    if ufunc is np.logaddexp and kind(a) == "f":
        return a.logsumexp(axis, keepdims)
    result = functools.reduce(functools.partial(call, ufunc), a.unbind(axis))
    return result.unsqueeze(axis) if keepdims else result


def accumulate(ufunc: Any, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    a = as_tensor(array, dtype)
    if ufunc in _SCANS:
        return _SCANS[ufunc](a, axis, dtype)
    steps = itertools.accumulate(a.unbind(axis), functools.partial(call, ufunc))
    return opgrad.stack(promoted(*steps), axis) if a.shape[axis] else a


def reduceat(ufunc: Any, array: Any, indices: Any, axis: int = 0, dtype: Any = None) -> Any:
    a, starts = as_tensor(array).movedim(axis, 0), ints(indices)
    if not all(0 <= start < len(a) for start in starts):
        raise IndexError(f"reduceat: {starts} are not all positions along {len(a)} elements")
    spans = zip(starts, (*starts[1:], len(a)), strict=True)
    parts = [reduce(ufunc, a[start : max(stop, start + 1)], 0, dtype) for start, stop in spans]
    return opgrad.stack(parts, axis)


def at(ufunc: Any, a: Tensor, indices: Any, b: Any = None, /) -> None:
    """It takes its arguments as they came, since it writes to one."""
    before = saved_value(a).reshape(a.numel())
    places = opgrad.arange(a.numel(), device=a.device).reshape(a.shape)[plain_key(indices, a.ndim)]
    if b is None or ufunc not in _SCATTERS:
        raise TypeError(f"{ufunc.__name__}.at cannot write to a tensor; see index_put_")
    before, values = promoted(before, mapped(saved_value, b))
    values = (-values if ufunc is np.subtract else values).expand(places.shape)
    after = before.scatter_reduce(0, places.ravel(), values.ravel(), _SCATTERS[ufunc])
    assign(a, ..., after.reshape(a.shape))


_SCATTERS = {
    _np.add: "sum",
    _np.subtract: "sum",
    _np.multiply: "prod",
    _np.maximum: "amax",
    _np.minimum: "amin",
}
METHODS: dict[str, Callable[..., Any]] = {
    "__call__": call,
    "outer": outer,
    "reduce": reduce,
    "accumulate": accumulate,
    "reduceat": reduceat,
}
