"""Normalisation of rows (the last dimension) and of channels (dimension 1)."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from opgrad_runtime.arrays import fast, sums
from opgrad_runtime.arrays.iteration import SHORTEST_ROW
from opgrad_runtime.arrays.policy import NORM_AS_PRODUCT_ROW, SEQUENTIAL_TERMS, VECTORISED_PLANE
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.kernels.nn import normalisation_column_loops, normalisation_loops
from opgrad_runtime.kernels.reductions import norms

_GROUP_PASSES = 8  # that NumPy makes, so that a loop pays that much sooner


def _channel_loops(input: Any) -> Any:
    return (
        normalisation_column_loops if input[0, 0].size < VECTORISED_PLANE else normalisation_loops
    )


def outside_channels(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank))


def _along_channels(values: Any, rank: int) -> Any:
    return values.reshape(len(values), *(1,) * (rank - 2))


def _row_means(xp: Any, rows: Any, weights: Any = None) -> Any:
    """The mean of each row, or of its products with `weights`. BLAS is quicker than NumPy's sum."""
    length = rows.shape[-1]
    if xp is np and NORM_AS_PRODUCT_ROW <= length <= SEQUENTIAL_TERMS:
        weights = np.ones(length, rows.dtype) if weights is None else weights
        return np.vecdot(rows, weights)[..., None] / length
    terms = rows if weights is None else rows * weights
    return sums.total(xp, terms, (rows.ndim - 1,), True) / length


def _channel_sums(xp: Any, array: Any) -> Any:
    """Across samples in float64, because NumPy adds them one after another."""
    planes = sums.total(xp, array, tuple(range(2, array.ndim))) if array.ndim > 2 else array
    return planes.sum(0, "float64").astype(array.dtype)


def _standardised_rows(xp: Any, input: Any, eps: float, centre: bool) -> tuple[Any, Any]:
    """The standardised rows, and the factor that each was scaled by."""
    rows, length = input, input.shape[-1]
    if length > SEQUENTIAL_TERMS:
        rows = xp.ascontiguousarray(rows)
    if centre:
        rows = rows - _row_means(xp, rows)
        rows -= _row_means(xp, rows)  # what rounding left of a large mean
    factor = (_row_means(xp, rows, rows) + eps) ** -0.5
    if xp is np and np.count_nonzero(factor) < factor.size:  # the squares overflowed
        spread = norms.vector_norm(xp, rows, 2, (rows.ndim - 1,), True) / length**0.5
        factor = np.where(factor == 0, 1 / spread, factor)
    return xp.multiply(rows, factor, out=rows if centre else None), factor


def layer_norm(xp: Any, input: Any, weight: Any, bias: Any, eps: float, centre: bool) -> Any:
    if fast.worthwhile(input.size, input):
        return normalisation_loops.layer_norm(input, weight, bias, eps, centre)
    result, _ = _standardised_rows(xp, input, eps, centre)
    if weight is not None:
        result *= weight
    if bias is not None:
        result += bias
    return result


def layer_norm_backward(
    xp: Any, grad: Any, input: Any, weight: Any, eps: float, centre: bool
) -> Any:
    """The gradients of the input, the weight and the bias."""
    if fast.worthwhile(input.size, grad, input):
        return normalisation_loops.layer_norm_backward(grad, input, weight, eps, centre)
    unit, factor = _standardised_rows(xp, input, eps, centre)
    leading = tuple(range(input.ndim - 1))
    product = grad * unit
    weight_grad, bias_grad = sums.total(xp, product, leading), sums.total(xp, grad, leading)
    if weight is not None:
        grad = grad * weight
        product *= weight
    unit *= _row_means(xp, product)
    if centre:
        unit += _row_means(xp, grad)
    result = xp.subtract(grad, unit, unit)
    result *= factor
    return result, weight_grad, bias_grad


def _channel_means(array: Any) -> Any:
    """In float64, because NumPy adds along outer dimensions one term after another."""
    count = array.size // array.shape[1] if array.size else 0
    return array.sum(outside_channels(array.ndim), "float64", None, True) / count


def _centred_channels(input: Any) -> Any:
    """The centred input, and each channel's mean and variance."""
    rough = _channel_means(input).astype(input.dtype)
    centred = input - rough
    rest = _channel_means(centred)  # what rounding left of a large mean
    centred -= rest.astype(input.dtype)
    variance = _channel_means(centred * centred)
    if type(input) is np.ndarray and np.count_nonzero(variance == np.inf):
        variance = _channel_means(centred.astype("float64") ** 2)
    return centred, rough + rest, variance


def batch_norm(xp: Any, input: Any, weight: Any, bias: Any, eps: float) -> Any:
    """The result, and each channel's mean and variance."""
    if fast.worthwhile(input.size, input):
        return _channel_loops(input).batch_norm(input, weight, bias, eps)
    result, mean, variance = _centred_channels(input)
    scale = (variance + eps) ** -0.5
    if weight is not None:
        scale *= _along_channels(weight, input.ndim)
    result *= scale.astype(result.dtype)
    if bias is not None:
        result += _along_channels(bias, input.ndim)
    return result, mean.ravel(), variance.ravel()


def batch_norm_backward(xp: Any, grad: Any, input: Any, weight: Any, eps: float) -> Any:
    """The gradients of the input, the weight and the bias."""
    if fast.worthwhile(input.size, grad, input):
        return _channel_loops(input).batch_norm_backward(grad, input, weight, eps)
    result, _, variance = _centred_channels(input)
    count, dtype = input.size // input.shape[1], result.dtype
    factor = (variance + eps) ** -0.5
    level, slope = _channel_means(grad), _channel_means(grad * result) * factor
    result *= (slope * factor).astype(dtype)
    result += level.astype(dtype)
    xp.subtract(grad, result, result)
    scale = factor if weight is None else factor * _along_channels(weight, input.ndim)
    result *= scale.astype(dtype)
    return result, (slope.ravel() * count).astype(dtype), (level.ravel() * count).astype(dtype)


def grouped(shape: Shape, groups: int) -> Shape:
    return shape[0], groups, math.prod(shape[1:]) // groups


def _has_long_planes(input: Any) -> bool:
    return math.prod(input.shape[2:]) >= SHORTEST_ROW


def group_norm(xp: Any, input: Any, weight: Any, bias: Any, groups: int, eps: float) -> Any:
    if fast.worthwhile(_GROUP_PASSES * input.size, input) and _has_long_planes(input):
        return normalisation_loops.group_norm(input, weight, bias, groups, eps)
    rows = input.reshape(grouped(input.shape, groups))
    result = layer_norm(xp, rows, None, None, eps, True).reshape(input.shape)
    if weight is not None:
        result *= _along_channels(weight, input.ndim)
    if bias is not None:
        result += _along_channels(bias, input.ndim)
    return result


def group_norm_backward(
    xp: Any, grad: Any, input: Any, weight: Any, groups: int, eps: float
) -> Any:
    """The gradients of the input, the weight and the bias."""
    if fast.worthwhile(_GROUP_PASSES * input.size, grad, input) and _has_long_planes(input):
        return normalisation_loops.group_norm_backward(grad, input, weight, groups, eps)
    rows = input.reshape(grouped(input.shape, groups))
    weighted = grad if weight is None else grad * _along_channels(weight, input.ndim)
    through = layer_norm_backward(xp, weighted.reshape(rows.shape), rows, None, eps, True)[0]
    product = grad * layer_norm(xp, rows, None, None, eps, True).reshape(input.shape)
    return through.reshape(input.shape), _channel_sums(xp, product), _channel_sums(xp, grad)


def channel_affine(xp: Any, input: Any, centre: Any, scale: Any, shift: Any) -> Any:
    if fast.worthwhile(input.size, input):
        return _channel_loops(input).channel_affine(input, centre, scale, shift)
    result = input - _along_channels(centre, input.ndim)
    result *= _along_channels(scale, input.ndim)
    if shift is not None:
        result += _along_channels(shift, input.ndim)
    return result


def channel_affine_backward(xp: Any, grad: Any, input: Any, centre: Any, scale: Any) -> Any:
    """The gradients of the input, the scale and the shift."""
    if fast.worthwhile(input.size, grad, input):
        return _channel_loops(input).channel_affine_backward(grad, input, centre, scale)
    product = input - _along_channels(centre, input.ndim)
    product *= grad
    by_scale, by_shift = _channel_sums(xp, product), _channel_sums(xp, grad)
    return xp.multiply(grad, _along_channels(scale, input.ndim), product), by_scale, by_shift
