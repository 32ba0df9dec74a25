"""Reductions that NumPy lacks, or computes too narrowly."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast, pointwise, sums, sums_loops
from opgrad_runtime.arrays.policy import TRANSPOSED_MAX_ROW
from opgrad_runtime.base.dtypes import FLOAT16
from opgrad_runtime.base.patterns import reduced_shape
from opgrad_runtime.kernels.indexing import gathering
from opgrad_runtime.kernels.reductions import scans_loops
from opgrad_runtime.kernels.shape import shapes

_maximum: Any = np.maximum.reduce
_FEW = 24  # elements, up to which Python's arithmetic is quicker than several calls of NumPy


def widened(array: Any) -> Any:
    """float16 as float32, in which sums of many terms neither stall nor overflow."""
    return array.astype("float32") if array.dtype is FLOAT16 else array


def extreme(xp: Any, array: Any, dim: int, keepdim: bool, largest: bool) -> tuple[Any, Any]:
    """The extreme along `dim`, and where it first occurs."""
    indices = (array.argmax if largest else array.argmin)(dim, keepdims=True)
    values = gathering.pick(xp, array, dim, indices)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def mean(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    return sums.total(xp, array, dims, keepdim) / shapes.count(array.shape, dims)


def peak(array: Any, dims: tuple[int, ...]) -> Any:
    """The largest elements over `dims`, which stay at length 1."""
    if type(array) is not np.ndarray:
        return array.max(dims, None, True)
    if (
        dims == (array.ndim - 1,)
        and array.shape[-1] <= TRANSPOSED_MAX_ROW <= array.size // TRANSPOSED_MAX_ROW
    ):
        return _maximum(array.T.copy(), 0, None, None, True).T  # NumPy is slow to start each row
    return _maximum(array, dims, None, None, True)


def _few_terms(array: Any) -> tuple[float, list[float]] | None:
    """For a short real CPU vector with a finite peak: that, and `exp(array - peak)`."""
    is_short = type(array) is np.ndarray and array.ndim == 1 and 0 < array.size <= _FEW
    if not is_short or array.dtype.kind != "f":
        return None
    values = array.tolist()
    top = max(values)
    return (top, [math.exp(each - top) for each in values]) if math.isfinite(top) else None


def logsumexp(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    if few := _few_terms(array):
        found = few[0] + math.log(sum(few[1]))
        return np.array([found] if keepdim else found, array.dtype)
    array = widened(array)
    if not array.size:
        return xp.log(array.sum(dims, None, None, keepdim))
    is_real = array.dtype.kind == "f"
    top = peak(array if is_real else array.real, dims)
    if not is_real:
        top[~xp.isfinite(top)] = 0
    logs = xp.log(sums.total(xp, pointwise.shifted_exp(xp, array, top), dims, keepdim))
    top = top if keepdim else top.squeeze(dims)
    # An infinite peak gives NaN here, and is itself the result.
    return xp.fmax(logs + top, top) if is_real else logs + top


def logsumexp_backward(xp: Any, grad: Any, array: Any, result: Any, dims: tuple[int, ...]) -> Any:
    if few := _few_terms(array):
        scale = grad.item() / sum(few[1])
        return np.array([each * scale for each in few[1]], array.dtype)
    kept = reduced_shape(array.shape, dims, True)
    level = widened(result)
    is_usual = xp is np and level.dtype.kind == "f" and level.size
    if is_usual and level.item(level.argmin()) > -math.inf:
        weights = pointwise.shifted_exp(xp, array, level.reshape(kept))
        total = sums.total(xp, weights, dims, level.shape == kept)
        weights *= (grad / total).reshape(kept)
        return weights
    is_empty = (level == -math.inf).reshape(kept)
    weights = xp.exp(array - xp.where(is_empty, 0, level.reshape(kept)))
    return grad.reshape(kept) * (weights / (sums.total(xp, weights, dims, True) + is_empty)).conj()


def sum_of_numbers(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    """The sum of the elements that are not NaN."""
    found = sums_loops.total(array, dims, keepdim, sums_loops.unless_nan)
    if found is None:
        return sums.total(xp, xp.where(xp.isnan(array), 0, array), dims, keepdim)
    return found


def count_true(xp: Any, mask: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    if xp is np and len(dims) == mask.ndim:  # which is far quicker than a sum
        return np.full(reduced_shape(mask.shape, dims, keepdim), np.count_nonzero(mask), np.int64)
    return mask.sum(dims, "int64", None, keepdim)


def degrees_of_freedom(shape: Sequence[int], dims: Sequence[int], correction: float) -> float:
    return max(math.prod([shape[dim] for dim in dims]) - correction, 0)


def variance(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool, correction: float) -> Any:
    array = widened(array)
    centred = pointwise.arithmetic(operator.sub, array, mean(xp, array, dims, True))
    # The deviations' own mean is the rounding error of the first, which this takes out again.
    centred = pointwise.arithmetic(operator.sub, centred, mean(xp, centred, dims, True))
    total = sums_loops.total(centred, dims, keepdim, sums_loops.square)
    if total is None:
        is_complex = array.dtype.kind == "c"
        squares = centred.real**2 + centred.imag**2 if is_complex else centred * centred
        total = sums.total(xp, squares, dims, keepdim)
    return total / degrees_of_freedom(array.shape, dims, correction)


def deviation(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool, correction: float) -> Any:
    """The standard deviation, which may fit the dtype where the variance does not."""
    squares = variance(xp, array, dims, keepdim, correction)
    limits = xp.finfo(squares.dtype)
    if not array.size or (limits.tiny / limits.eps < squares.min() and squares.max() < math.inf):
        return xp.sqrt(squares)
    largest = abs(array).max(dims, None, True)
    is_usable = (largest > 0) & (largest < math.inf)
    unit = 2 ** xp.floor(xp.log2(xp.where(is_usable, largest, 1)) - 0.5)  # which divides exactly
    unit = xp.maximum(unit, limits.tiny)
    found = unit * xp.sqrt(variance(xp, array / unit, dims, True, correction))
    return found.reshape(squares.shape)


def product(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool) -> Any:
    """The product over dimensions counted from the front. That of float16 is float32."""
    kept = array.ndim - len(dims)
    if (
        fast.worthwhile(array.size, array)
        and array.dtype.char == "f"
        and array.flags.c_contiguous
        and sorted(dims) == list(range(kept, array.ndim))
    ):
        products = scans_loops.row_products(array.reshape(math.prod(array.shape[:kept]), -1))
        return products.reshape(reduced_shape(array.shape, dims, keepdim))
    return array.prod(dims, "float32" if array.dtype.char == "e" else array.dtype, None, keepdim)


def product_of_others(xp: Any, array: Any) -> Any:
    """For each element, the product of the others along the last dimension."""
    array = widened(array)
    whole = product(xp, array, (array.ndim - 1,), True)
    size = abs(whole)
    if ((size >= xp.finfo(size.dtype).tiny) & (size < math.inf)).all():
        return whole / array
    if fast.worthwhile(array.size, array):
        return scans_loops.product_of_others(array)
    others = xp.ones_like(array)
    others[..., 1:] = array[..., :-1].cumprod(-1)
    others[..., :-1] *= array[..., :0:-1].cumprod(-1)[..., ::-1]
    return others
