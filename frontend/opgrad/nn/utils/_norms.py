"""The mathematics of weight and spectral normalisation, which come in two forms each."""

from __future__ import annotations

import opgrad
from opgrad.nn._convolution import _TransposedConvolution
from opgrad_modules.module import Module
from opgrad_ops.linalg import vector_norm
from opgrad_ops.nn.functional import normalize
from opgrad_runtime.tensor.tensor import Tensor


def weight_of(module: Module, name: str) -> Tensor:
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer `{name}`")
    return weight


def lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 and None mean the whole tensor."""
    if dim is None or dim == -1:
        return vector_norm(weight)
    shape = [1] * weight.ndim
    shape[dim] = weight.size(dim)
    return vector_norm(as_matrix(weight, dim), dim=1).reshape(shape)


def rescaled(length: Tensor, direction: Tensor, dim: int | None) -> Tensor:
    return direction * (length / lengths(direction, dim))


def output_dim(module: Module, dim: int | None) -> int:
    return int(isinstance(module, _TransposedConvolution)) if dim is None else dim


def as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.size(dim), -1)


def first_vectors(matrix: Tensor, iterations: int, eps: float) -> tuple[Tensor, Tensor]:
    """Random unit vectors on the left and on the right, for the power method to start from."""
    if iterations < 1:
        raise ValueError(f"n_power_iterations must be positive, got {iterations}")
    left, right = (opgrad.randn(n, dtype=matrix.dtype, device=matrix.device) for n in matrix.shape)
    return normalize(left, dim=0, eps=eps), normalize(right, dim=0, eps=eps)


def iterate(matrix: Tensor, left: Tensor, right: Tensor, iterations: int, eps: float) -> None:
    """Move the vectors towards the first singular pair, in place and starting from `right`."""
    matrix = matrix.detach()
    for _ in range(iterations):
        left.copy_(normalize(matrix @ right, dim=0, eps=eps))
        right.copy_(normalize(matrix.mH @ left, dim=0, eps=eps))


def gain(matrix: Tensor, left: Tensor, right: Tensor) -> Tensor:
    # Copies, since a second call may move the vectors before the first one's backward pass.
    return opgrad.vdot(left.clone(), matrix @ right.clone())
