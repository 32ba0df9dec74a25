"""NumPy's functions, as operators.

An entry takes NumPy's arguments, with NumPy's names and meaning, the first already a tensor. A call
with any other argument does not match it, nor does one for which it returns NotImplemented.
"""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

import opgrad
from opgrad import fft, linalg
from opgrad._numpy.operands import as_tensor, on_arrays, promoted
from opgrad_runtime.base.dtypes import DTYPES
from opgrad_runtime.tensor.tensor import Tensor

_Entry = Callable[..., Any]


def _dtype(dtype: Any) -> Any:
    return None if dtype is None else DTYPES[np.dtype(dtype)]


def _cast(a: Tensor, dtype: Any) -> Tensor:
    return a if dtype is None else a.to(_dtype(dtype))


def _inexact(a: Tensor) -> Tensor:
    return a if a.is_floating_point() or a.is_complex() else a.double()


def _ints(values: Any) -> tuple[int, ...]:
    return tuple(np.atleast_1d(values).tolist())


def _axes(a: Tensor, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _reduce(function: _Entry, a: Tensor, axis: Any, keepdims: bool) -> Any:
    """`function` over the axes, merged into the last one, so that none or several can be named."""
    axes = _axes(a, axis)
    kept = [dim for dim in range(a.ndim) if dim not in axes]
    count = math.prod(a.shape[dim] for dim in axes)
    result = function(a.permute((*kept, *axes)).reshape(*(a.shape[dim] for dim in kept), count))
    if not keepdims:
        return result
    return result.reshape([1 if dim in axes else length for dim, length in enumerate(a.shape)])


def _reduction(function: _Entry) -> _Entry:
    return lambda a, axis=None, *, keepdims=False: _reduce(function, a, axis, keepdims)


def _typed_reduction(function: _Entry) -> _Entry:
    return lambda a, axis=None, dtype=None, *, keepdims=False: _cast(
        _reduce(function, _cast(a, dtype), axis, keepdims), dtype
    )


def _moment(function: _Entry) -> _Entry:
    return lambda a, axis=None, *, ddof=0, keepdims=False: _reduce(
        lambda x: function(_inexact(x), -1, correction=ddof), a, axis, keepdims
    )


def _along(function: _Entry, a: Tensor, axis: int | None) -> Any:
    return function(a.reshape(-1), 0) if axis is None else function(a, axis)


def _scan(function: _Entry) -> _Entry:
    return lambda a, axis=None, dtype=None: _cast(_along(function, _cast(a, dtype), axis), dtype)


def _binary(function: _Entry) -> _Entry:
    return lambda a, b: function(*promoted(a, b))


def _dot(a: Tensor, b: Tensor) -> Tensor:
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else opgrad.tensordot(a, b, ([a.ndim - 1], [b.ndim - 2]))


def _solve(a: Tensor, b: Tensor) -> Tensor:
    # For NumPy only a `b` of one dimension is a vector.
    return linalg.solve(_inexact(a), _inexact(b[None] if 1 < b.ndim < a.ndim else b))


def _squeeze(a: Tensor, axis: Any = None) -> Tensor:
    if axis is None:
        return a.squeeze()
    if any(a.shape[dim] != 1 for dim in _axes(a, axis)):
        raise ValueError(f"squeeze: axis {axis} of shape {tuple(a.shape)} does not have length 1")
    return a.reshape([n for dim, n in enumerate(a.shape) if dim not in _axes(a, axis)])


def _expand_dims(a: Tensor, axis: Any) -> Tensor:
    for dim in sorted(normalize_axis_tuple(axis, a.ndim + np.size(axis))):
        a = a.unsqueeze(dim)
    return a


def _split(a: Tensor, indices_or_sections: Any, axis: int = 0, *, even: bool) -> list[Tensor]:
    if np.ndim(indices_or_sections):
        return list(a.tensor_split(_ints(indices_or_sections), axis))
    if even and a.shape[axis] % indices_or_sections:
        raise ValueError(f"split: {a.shape[axis]} does not divide by {indices_or_sections}")
    return list(a.tensor_split(indices_or_sections, axis))


def _take(a: Tensor, indices: Any, axis: int | None = None) -> Any:
    def pick(x: Tensor, dim: int) -> Tensor:
        index = as_tensor(indices)
        index = index if index.is_floating_point() else index.long()  # a mask means 0 and 1 here
        return x[(*[slice(None)] * normalize_axis_index(dim, x.ndim), index)].clone()

    return _along(pick, a, axis)


def _clip(
    a: Tensor, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    a = a if low is None else opgrad.clamp_min(*promoted(a, low))
    return a if high is None else opgrad.clamp_max(*promoted(a, high))


def _trapezoid(y: Tensor, x: Any = None, dx: float = 1.0, axis: int = -1) -> Tensor:
    if x is None:
        return opgrad.trapezoid(_inexact(y), dim=axis) * dx
    values, points = promoted(_inexact(y), x)
    return opgrad.trapezoid(values, points, dim=axis)


def _fourier(function: _Entry) -> _Entry:
    return lambda a, n=None, axis=-1, norm=None: function(_inexact(a), n, axis, norm)


def _fourier_n(function: _Entry, default: Any) -> _Entry:
    return lambda a, s=None, axes=default, norm=None: function(_inexact(a), s, axes, norm)


def _on_matrices(function: _Entry) -> _Entry:
    return lambda a: function(_inexact(a))


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Tensor:
    first, second = promoted(a, b)
    dims = axes if isinstance(axes, int | np.integer) else [list(_ints(each)) for each in axes]
    return opgrad.tensordot(first, second, dims)


_np: Any = np  # mypy would take minutes to find a common type for the keys below
_ON_A_TENSOR: dict[Any, _Entry] = {
    _np.sum: _typed_reduction(lambda x: x.sum(-1)),
    _np.nansum: _typed_reduction(lambda x: x.nansum(-1)),
    _np.prod: _typed_reduction(lambda x: x.prod(-1)),
    _np.mean: _typed_reduction(lambda x: _inexact(x).mean(-1)),
    _np.nanmean: _typed_reduction(lambda x: _inexact(x).nanmean(-1)),
    **dict.fromkeys([_np.max, _np.amax], _reduction(lambda x: x.amax(-1))),
    **dict.fromkeys([_np.min, _np.amin], _reduction(lambda x: x.amin(-1))),
    _np.ptp: _reduction(lambda x: x.amax(-1) - x.amin(-1)),
    _np.median: _reduction(lambda x: _inexact(x).quantile(0.5, -1)),
    _np.all: _reduction(lambda x: x.bool().all(-1)),
    _np.any: _reduction(lambda x: x.bool().any(-1)),
    _np.var: _moment(opgrad.var),
    _np.std: _moment(opgrad.std),
    _np.cumsum: _scan(opgrad.cumsum),
    _np.cumprod: _scan(opgrad.cumprod),
    _np.sort: lambda a, axis=-1: _along(opgrad.sort, a, axis).values,
    _np.diff: lambda a, n=1, axis=-1: a.diff(n, axis),
    _np.trapezoid: _trapezoid,
    # Elements
    _np.clip: _clip,
    **dict.fromkeys([_np.round, _np.around], lambda a, decimals=0: a.round(decimals=decimals)),
    _np.real: lambda a: a.real,
    _np.imag: lambda a: a.imag if a.is_complex() else opgrad.zeros_like(a),
    _np.angle: lambda a: a.angle(),
    _np.sinc: lambda a: _inexact(a).sinc(),
    _np.nan_to_num: lambda a, *, nan=0.0, posinf=None, neginf=None: a.nan_to_num(
        nan, posinf, neginf
    ),
    _np.where: lambda condition, x, y: opgrad.where(condition.bool(), *promoted(x, y)),
    _np.copy: lambda a: a.clone(),
    _np.zeros_like: lambda a, dtype=None: opgrad.zeros_like(a, dtype=_dtype(dtype)),
    _np.ones_like: lambda a, dtype=None: opgrad.ones_like(a, dtype=_dtype(dtype)),
    _np.empty_like: lambda a, dtype=None: opgrad.empty_like(a, dtype=_dtype(dtype)),
    # Shapes
    _np.shape: lambda a: tuple(a.shape),
    _np.ndim: lambda a: a.ndim,
    _np.size: lambda a, axis=None: math.prod(a.shape[dim] for dim in _axes(a, axis)),
    _np.reshape: lambda a, shape: a.reshape(_ints(shape)),
    _np.ravel: lambda a: a.ravel(),
    _np.transpose: lambda a, axes=None: a.permute(
        _axes(a, None)[::-1] if axes is None else _ints(axes)
    ),
    _np.swapaxes: lambda a, axis1, axis2: a.transpose(axis1, axis2),
    _np.moveaxis: lambda a, source, destination: a.movedim(_ints(source), _ints(destination)),
    _np.squeeze: _squeeze,
    _np.expand_dims: _expand_dims,
    _np.broadcast_to: lambda a, shape: a.expand(_ints(shape)),
    _np.atleast_1d: lambda a: opgrad.atleast_1d(a),
    _np.atleast_2d: lambda a: opgrad.atleast_2d(a),
    _np.split: lambda a, indices_or_sections, axis=0: _split(
        a, indices_or_sections, axis, even=True
    ),
    _np.array_split: lambda a, indices_or_sections, axis=0: _split(
        a, indices_or_sections, axis, even=False
    ),
    _np.flip: lambda a, axis=None: a.flip(_axes(a, axis)),
    _np.roll: lambda a, shift, axis=None: (
        a.roll(sum(_ints(shift)))
        if axis is None
        else a.roll(*map(_ints, np.broadcast_arrays(shift, axis)))
    ),
    _np.tile: lambda a, reps: a.tile(_ints(reps)),
    _np.repeat: lambda a, repeats, axis=None: a.repeat_interleave(as_tensor(repeats), axis),
    _np.take: _take,
    _np.diag: lambda a, k=0: a.diag(k),
    _np.diagonal: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2),
    _np.trace: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2).sum(-1),
    _np.tril: lambda a, k=0: a.tril(k),
    _np.triu: lambda a, k=0: a.triu(k),
    # Linear algebra
    _np.dot: _binary(_dot),
    _np.vdot: _binary(lambda a, b: opgrad.vdot(a.ravel(), b.ravel())),
    _np.inner: _binary(opgrad.inner),
    _np.outer: _binary(lambda a, b: opgrad.outer(a.ravel(), b.ravel())),
    _np.kron: _binary(opgrad.kron),
    _np.cross: _binary(lambda a, b: linalg.cross(*opgrad.broadcast_tensors(a, b))),
    _np.tensordot: _tensordot,
    _np.linalg.solve: _binary(_solve),
    _np.linalg.norm: lambda a, ord=None, axis=None, keepdims=False: linalg.norm(
        _inexact(a), ord, axis, keepdims
    ),
    _np.linalg.matrix_power: lambda a, n: linalg.matrix_power(a, n),
    _np.linalg.pinv: lambda a, rcond=1e-15: linalg.pinv(_inexact(a), rtol=rcond),
    _np.linalg.eigh: lambda a, UPLO="L": linalg.eigh(_inexact(a), UPLO),
    _np.linalg.eigvalsh: lambda a, UPLO="L": linalg.eigvalsh(_inexact(a), UPLO),
    _np.linalg.svd: lambda a, full_matrices=True, compute_uv=True: (
        linalg.svd(_inexact(a), full_matrices) if compute_uv else linalg.svdvals(_inexact(a))
    ),
    **{
        getattr(np.linalg, name): _on_matrices(getattr(linalg, name))
        for name in ("cholesky", "det", "inv", "qr", "slogdet", "svdvals")
    },
    **{getattr(np.fft, n): _fourier(getattr(fft, n)) for n in ("fft", "ifft", "rfft", "irfft")},
    **{
        getattr(np.fft, name + rank): _fourier_n(getattr(fft, name + rank), axes)
        for name in ("fft", "ifft", "rfft", "irfft")
        for rank, axes in (("2", (-2, -1)), ("n", None))
    },
    _np.fft.fftshift: lambda a, axes=None: fft.fftshift(a, _axes(a, axes)),
    _np.fft.ifftshift: lambda a, axes=None: fft.ifftshift(a, _axes(a, axes)),
}

# These take their first argument as it comes.
_ON_OTHERS: dict[Any, _Entry] = {
    _np.concatenate: lambda arrays, axis=0: (
        opgrad.cat([a.ravel() for a in promoted(*arrays)])
        if axis is None
        else opgrad.cat(promoted(*arrays), axis)
    ),
    _np.stack: lambda arrays, axis=0: opgrad.stack(promoted(*arrays), axis),
    _np.hstack: lambda arrays: opgrad.hstack(promoted(*arrays)),
    _np.vstack: lambda arrays: opgrad.vstack(promoted(*arrays)),
    _np.column_stack: lambda arrays: opgrad.column_stack(promoted(*arrays)),
    _np.einsum: lambda subscripts, *operands, optimize=False: (
        opgrad.einsum(subscripts, *promoted(*operands))
        if isinstance(subscripts, str)
        else NotImplemented
    ),
}

# Their results are indices, truths or types, which have no derivative to lose.
_CONSTANT = {
    _np.allclose,
    _np.argmax,
    _np.argmin,
    _np.argsort,
    _np.argwhere,
    _np.array_equal,
    _np.count_nonzero,
    _np.flatnonzero,
    _np.isclose,
    _np.iscomplexobj,
    _np.isrealobj,
    _np.nonzero,
    _np.result_type,
    _np.searchsorted,
}
_signature = functools.cache(inspect.signature)


def call(function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
    if not all(issubclass(kind, Tensor | np.ndarray) for kind in types):
        return NotImplemented
    entry = _ON_A_TENSOR.get(function) or _ON_OTHERS.get(function)
    given = {
        k: value for k, value in options.items() if value is not None or k not in ("out", "dtype")
    }
    if entry is not None and args and _accepts(entry, args, given):
        first = args[0] if function in _ON_OTHERS else as_tensor(args[0])
        if (result := entry(first, *args[1:], **given)) is not NotImplemented:
            return result
    name = f"{function.__module__}.{function.__name__}"
    constant = function in _CONSTANT or (function is np.where and len(args) == 1)
    # Not `function`, which would dispatch here again for tensors in an unusual container.
    plain = getattr(function, "_implementation", function)
    return on_arrays(name, plain, args, options, constant=constant)


def _accepts(entry: _Entry, args: Any, options: dict[str, Any]) -> bool:
    try:
        _signature(entry).bind(*args, **options)
    except TypeError:
        return False
    return True
