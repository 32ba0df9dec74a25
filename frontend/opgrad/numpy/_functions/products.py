"""Products of arrays."""

from __future__ import annotations

import operator
import string
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy._entries import maker
from opgrad.numpy._functions import reductions
from opgrad.numpy._operands import (
    cast,
    ints,
    kind,
    promoted,
    promoted_arrays,
)
from opgrad_runtime.tensor.tensor import Tensor


def dot(a: Tensor, b: Tensor) -> Tensor:
    a, b = promoted(a, b)
    if kind(a) == "b":
        return dot(a.long(), b.long()).bool()
    if not a.ndim or not b.ndim:
        return a * b
    return a @ b if b.ndim <= 2 else opgrad.tensordot(a, b, ([a.ndim - 1], [b.ndim - 2]))


def vdot(a: Tensor, b: Tensor, /) -> Tensor:
    return opgrad.vdot(*promoted(a.ravel(), b.ravel()))


def inner(a: Tensor, b: Tensor, /) -> Tensor:
    return opgrad.inner(*promoted(a, b))


def outer(a: Tensor, b: Tensor) -> Tensor:
    return opgrad.outer(*promoted(a.ravel(), b.ravel()))


def kron(a: Tensor, b: Tensor) -> Tensor:
    return opgrad.kron(*promoted(a, b))


def cross(
    a: Tensor, b: Tensor, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Tensor:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = promoted(a.movedim(axisa, -1), b.movedim(axisb, -1))
    if not {a.shape[-1], b.shape[-1]} <= {2, 3}:
        raise ValueError(f"cross: the vectors have {a.shape[-1]} and {b.shape[-1]} elements")
    if a.shape[-1] == b.shape[-1] == 2:
        return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    a, b = (x if x.shape[-1] == 3 else opgrad.constant_pad_nd(x, (0, 1)) for x in (a, b))
    return opgrad.linalg.cross(*opgrad.broadcast_tensors(a, b)).movedim(-1, axisc)


@maker
def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    dims: Any = [list(ints(each)) for each in axes] if np.iterable(axes) else operator.index(axes)
    a, b = promoted(a, b)
    return opgrad.tensordot(a, b, dims)


def einsum(*operands: Any, optimize: Any = False, dtype: Any = None) -> Tensor:
    if isinstance(operands[0], str):
        equation, arrays = operands[0], operands[1:]
    else:  # arrays and lists of numbers in turn
        letters, paired = string.ascii_uppercase + string.ascii_lowercase, len(operands) // 2 * 2
        terms = [
            "".join("..." if i is ... else letters[i] for i in term)
            for term in (*operands[1:paired:2], *operands[paired:])
        ]
        arrays = operands[:paired:2]
        equation = "->".join([",".join(terms[: len(arrays)]), *terms[len(arrays) :]])
    factors = [cast(each, dtype) for each in promoted_arrays(*arrays)]
    return opgrad.einsum(equation, *factors).to(factors[0].dtype)


def trace(a: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Tensor:
    return reductions.sum(a.diagonal(offset, axis1, axis2), -1, dtype)
