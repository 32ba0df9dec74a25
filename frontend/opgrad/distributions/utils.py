"""Helpers for writing distributions."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeAlias, TypeVar, overload

import opgrad
from opgrad import Tensor

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]
__dir__ = __all__.copy

Shape: TypeAlias = Sequence[int]
Owner = TypeVar("Owner", contravariant=True)
Value = TypeVar("Value")

EULER = euler_constant = 0.5772156649015329
HALF_LOG_TAU = math.log(math.tau) / 2


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the device and floating dtype of the first tensor."""
    tensors = [
        each for each in values if hasattr(each, "__torch_function__") or isinstance(each, Tensor)
    ]
    if len(tensors) + sum(isinstance(each, numbers.Real) for each in values) != len(values):
        kinds = ", ".join(type(each).__name__ for each in values)
        raise ValueError(f"parameters must be tensors or numbers, got {kinds}")
    first = next((each for each in values if isinstance(each, Tensor)), None)
    device = None if first is None else first.device
    dtype = (
        first.dtype
        if first is not None and first.is_floating_point()
        else opgrad.get_default_dtype()
    )
    converted: list[Any] = [
        opgrad.full((), each * 1.0, dtype=dtype, device=device)
        if isinstance(each, numbers.Real)
        else each
        for each in values
    ]
    return tuple(opgrad.broadcast_tensors(*converted))


def _standard_normal(shape: Shape, dtype: opgrad.dtype, device: opgrad.device) -> Tensor:
    return opgrad.randn(shape, dtype=dtype, device=device)


def _open_uniform(shape: Shape, like: Tensor) -> Tensor:
    """Uniform draws that are neither 0 nor 1, where quantiles are infinite."""
    draws = opgrad.rand(shape, dtype=like.dtype, device=like.device)
    return draws.clamp(min=opgrad.finfo(like.dtype).eps / 4)


def _sum_rightmost(value: Tensor, dim: int) -> Tensor:
    return value.sum(tuple(range(-dim, 0))) if dim else value


def _weighted(weight: Tensor, value: Tensor) -> Tensor:
    """`weight * value`, in which zero times infinity is zero."""
    return weight * opgrad.where((weight == 0) & value.isinf(), 0, value)


def _xlogy(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(y)`, which is 0 with finite derivatives where both are 0."""
    return x * opgrad.where((x == 0) & (y == 0), 1, y).log()


def _ratio_or_infinity(top: Tensor, bottom: Tensor) -> Tensor:
    """A moment that diverges unless `bottom` is positive."""
    return opgrad.where(bottom > 0, top / opgrad.where(bottom > 0, bottom, 1), math.inf)


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return a.lgamma() + b.lgamma() - (a + b).lgamma()


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The coefficients start with the constant."""
    total = opgrad.full_like(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    """Probabilities from log-odds, or from unnormalised logarithms along the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep probabilities the dtype's epsilon away from 0 and 1."""
    eps = opgrad.finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    """The log-odds, or else the logarithms, of `clamp_probs(probs)`."""
    probs = clamp_probs(probs)
    return probs.log() - (-probs).log1p() if is_binary else probs.log()


class lazy_property(Generic[Owner, Value]):
    """A property that is computed once, with gradients on since later readers may want them."""

    def __init__(self, wrapped: Callable[[Owner], Value]) -> None:
        self.wrapped, self.__doc__ = wrapped, wrapped.__doc__

    @overload
    def __get__(self, instance: None, obj_type: Any = None) -> Self: ...
    @overload
    def __get__(self, instance: Owner, obj_type: Any = None) -> Value: ...
    def __get__(self, instance: Any, obj_type: Any = None) -> Any:
        if instance is None:
            return self
        with opgrad.enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def _lower_places(size: int, diag: int, device: opgrad.device) -> Tensor:
    """The row-major positions of the entries on and below a diagonal."""
    rows, columns = opgrad.tril_indices(size, size, diag, device=device)
    return rows * size + columns


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The entries of square matrices on and below the diagonal `diag`, row by row."""
    size = mat.shape[-1]
    if not -size <= diag < size:
        raise ValueError(f"diag must lie between {-size} and {size - 1}, got {diag}")
    return mat.flatten(-2).index_select(-1, _lower_places(size, diag, mat.device))


def _triangle_size(count: int, diag: int) -> int:
    """The size of a square matrix that has `count` entries on and below the diagonal `diag`."""
    above = max(diag, 0)
    full = count + above * (above + 1)
    side = (math.isqrt(8 * full + 1) - 1) // 2
    if side * (side + 1) // 2 != full or side - diag <= above:
        raise ValueError(f"{count} entries do not fill a matrix up to the diagonal {diag}")
    return side - diag


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The inverse of `tril_matrix_to_vec`, with zeros above the diagonal `diag`."""
    size = _triangle_size(vec.shape[-1], diag)
    flat = vec.new_zeros((*vec.shape[:-1], size * size))
    return flat.index_copy(-1, _lower_places(size, diag, vec.device), vec).unflatten(
        -1, (size, size)
    )
