"""Sums over dimensions. NumPy's own are slow over short rows, and lose digits over outer ones."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from opgrad_runtime.arrays import blocks, sums_loops
from opgrad_runtime.arrays.policy import (
    FLOATS,
    SEQUENTIAL_TERMS,
    SHORT_ROW,
    SUM_AS_PRODUCT_FLOAT64,
    SUM_AS_PRODUCT_ROW,
    SUM_AS_PRODUCT_SIZE,
    WHOLE_SUM_IN_NUMPY,
    limits,
)
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.dtypes import FLOAT16, FLOAT32, FLOAT64
from opgrad_runtime.base.patterns import reduced_shape, stretched_dims

Array: TypeAlias = np.ndarray[Any, Any]
# By dtype, how many terms may be added one after another before their sum loses digits.
_MOST_TERMS = {"e": 2, "f": SEQUENTIAL_TERMS, "F": SEQUENTIAL_TERMS}


def may_drift(dtype: Any, terms: int) -> bool:
    """Whether adding so many terms one after another needs a wider accumulator."""
    return terms > _MOST_TERMS.get(dtype.char, terms)


def total(xp: Any, array: Any, dims: tuple[int, ...], keepdim: bool = False) -> Any:
    """The sum over dimensions counted from the front. That of float16 is float32."""
    size, dtype = array.size, array.dtype
    if (
        xp is np
        and SUM_AS_PRODUCT_SIZE < size < SUM_AS_PRODUCT_FLOAT64 * limits.large
        and dtype is FLOAT64
        and array.flags.c_contiguous
        and (product := _as_product(array.shape, dims, keepdim, dtype, True))
    ):
        return product(array)
    if size >= limits.large:
        is_whole = xp is np and dtype in FLOATS and len(dims) == array.ndim
        if is_whole and size < WHOLE_SUM_IN_NUMPY * limits.large and array.flags.c_contiguous:
            return np.add.reduce(array, None, None, None, keepdim)  # type: ignore[call-overload]
        if (found := sums_loops.total(array, dims, keepdim)) is not None:
            return found
    elif xp is np and (product := _as_product(array.shape, dims, keepdim, dtype)):
        return product(array)
    if xp is not np or dtype not in FLOATS:
        return array.sum(dims, FLOAT32 if dtype is FLOAT16 else dtype, None, keepdim)
    if size > SEQUENTIAL_TERMS and dtype is FLOAT32 and _drifts(array, dims):
        return array.sum(dims, np.float64, None, keepdim).astype(dtype)
    if size >= limits.large and not array.flags.c_contiguous:
        return blocks.reduce(np.add, array, dims, keepdim)
    return np.add.reduce(array, dims, None, None, keepdim)  # type: ignore[call-overload]


def summed_to(array: Any, shape: Shape) -> Any:
    """The sum of a CPU array over the dimensions along which `shape` broadcasts to it."""
    if array.size < limits.large and (product := _product_to(array.shape, shape, array.dtype)):
        return product(array)
    return total(np, array, stretched_dims(shape, array.ndim)).reshape(shape)


@functools.lru_cache(maxsize=1024)
def _product_to(shape: Shape, target: Shape, dtype: Any) -> Callable[[Array], Any] | None:
    dims = stretched_dims(target, len(shape))
    for keepdim in (False, True):
        if reduced_shape(shape, dims, keepdim) == target:
            return _as_product(shape, dims, keepdim, dtype)
    return None


@functools.lru_cache(maxsize=1024)
def _as_product(
    shape: Shape, dims: tuple[int, ...], keepdim: bool, dtype: Any, any_width: bool = False
) -> Callable[[Array], Any] | None:
    """A small sum as a product with ones. NumPy is slow to start a sum, and each row of one."""
    rank, count, size = len(shape), len(dims), math.prod(shape)
    is_leading = sorted(dims) == list(range(count))
    if size > SEQUENTIAL_TERMS and (product := _down_short_rows(shape, dims, keepdim, dtype)):
        return product
    if not (is_leading or sorted(dims) == list(range(rank - count, rank))):
        return None
    cut = count if is_leading else rank - count
    matrix = math.prod(shape[:cut]), math.prod(shape[cut:])
    terms, result = matrix[not is_leading], reduced_shape(shape, dims, keepdim)
    is_quicker = any_width or size <= SUM_AS_PRODUCT_SIZE or matrix[1] <= SUM_AS_PRODUCT_ROW
    if not (is_quicker and size and 1 < terms <= SEQUENTIAL_TERMS and dtype in FLOATS):
        return None
    ones = np.ones(terms, dtype)
    if count == 1 and rank <= 2 and is_leading:
        return (ones[None] if keepdim else ones).dot
    if count == 1 and rank == 2:
        return operator.methodcaller("dot", ones[:, None] if keepdim else ones)

    def reshaped(array: Array) -> Array:
        rows = array.reshape(matrix)
        found: Array = ones.dot(rows) if is_leading else rows.dot(ones)
        found.resize(result, refcheck=False)  # unlike `reshape`, it makes no view
        return found

    return reshaped


def _down_short_rows(
    shape: Shape, dims: tuple[int, ...], keepdim: bool, dtype: Any
) -> Callable[[Array], Any] | None:
    """A sum of many short rows, or of several stacks of them, as a product with ones."""
    if not dims or dtype not in FLOATS or sorted(dims) != list(range(min(dims), max(dims) + 1)):
        return None
    first, end = min(dims), max(dims) + 1
    count, terms, columns = map(math.prod, (shape[:first], shape[first:end], shape[end:]))
    is_long = terms > SEQUENTIAL_TERMS
    if not (1 < columns <= SUM_AS_PRODUCT_ROW and (is_long or (first and terms >= SHORT_ROW))):
        return None
    wide, result = FLOAT64 if is_long else dtype, reduced_shape(shape, dims, keepdim)

    def product(array: Array) -> Array:
        found, stacks = np.empty(result, wide), array.reshape(count, terms, columns)
        np.matmul(np.ones(terms, wide), stacks, found.reshape(count, columns))
        return found.astype(dtype, copy=False)

    return product


def along(array: Any, dim: Any, keepdim: Any, dtype: Any) -> Any:
    """`total` for a formula on arrays, whose `dim` is as it was written."""
    dims = (dim,) if type(dim) is int else dim
    is_usual = dtype is None and type(array) is np.ndarray and type(dims) is tuple
    if is_usual and dims and min(dims) >= 0 and array.ndim and array.dtype in FLOATS:
        return total(np, array, dims, keepdim)
    axes = None if dims is None else tuple(dims) or None
    return np.add.reduce(array, axes, dtype, keepdims=keepdim)


def _drifts(array: Array, dims: tuple[int, ...]) -> bool:
    """Whether NumPy's sum would lose digits: it adds pairwise only in its innermost loop."""
    terms, step = math.prod([array.shape[axis] for axis in dims]), array.itemsize
    if terms <= SEQUENTIAL_TERMS:
        return False
    for axis in sorted(dims, key=array.strides.__getitem__):
        if array.strides[axis] == step:
            terms, step = terms // array.shape[axis], step * array.shape[axis]
    return terms > SEQUENTIAL_TERMS
