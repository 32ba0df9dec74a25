"""PyTorch's older or rarer spellings of what opgrad's operators do."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

import numpy as np

import opgrad
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Tensor

_Solved = namedtuple("_Solved", ["solution", "cloned_coefficient"])


def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector on the memory of `buffer`."""
    array = np.frombuffer(buffer, dtype.dtype, count, offset)
    return opgrad.from_numpy(array).requires_grad_(requires_grad)


def triangular_solve(
    input: Tensor,
    A: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
) -> Any:
    """`linalg.solve_triangular` with the right-hand side first, and a copy of `A`."""
    solution = opgrad.linalg.solve_triangular(
        A.mT if transpose else A, input, upper=upper != transpose, unitriangular=unitriangular
    )
    return _Solved(solution, A.expand(*solution.shape[:-2], *A.shape[-2:]).clone())


def qr(input: Tensor, some: bool = True) -> Any:
    """`linalg.qr`, reduced if `some`."""
    return opgrad.linalg.qr(input, "reduced" if some else "complete")


def chain_matmul(*matrices: Tensor) -> Tensor:
    """`linalg.multi_dot` of the arguments."""
    return matrices[0].clone() if len(matrices) == 1 else opgrad.linalg.multi_dot(matrices)


def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`interpolate` from the nearest element."""
    return opgrad.nn.functional.interpolate(input, size, scale_factor, "nearest")


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`interpolate` bilinearly, with the corners aligned."""
    return opgrad.nn.functional.interpolate(input, size, scale_factor, "bilinear", True)


def skip_init(module_cls: Any, *args: Any, device: Any = "cpu", **kwargs: Any) -> Any:
    """A module whose tensors have not been initialised."""
    return module_cls(*args, device="meta", **kwargs).to_empty(device=device)
