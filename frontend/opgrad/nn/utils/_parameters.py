"""Treating many parameters as one vector. `foreach` is accepted and changes nothing."""

from __future__ import annotations

from collections.abc import Iterable

import opgrad
from opgrad import Tensor, no_grad
from opgrad_ops.linalg import vector_norm


def _listed(tensors: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    return [each.grad for each in _listed(parameters) if each.grad is not None]


def get_total_norm(
    tensors: Tensor | Iterable[Tensor],
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """The norm of all the tensors' elements together."""
    order = float(norm_type)
    with no_grad():
        values = [t.coalesce().values() if t.is_sparse else t for t in _listed(tensors)]
        norms = [vector_norm(each, order) for each in values if each.numel()]
    if not norms:
        return opgrad.tensor(0.0)
    stacked = opgrad.stack([norm.to(norms[0].device) for norm in norms])
    total = vector_norm(stacked, order) if order else stacked.sum()
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the total norm is {total.item()}, which is non-finite")
    return total


def clip_grads_with_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    total_norm: Tensor,
    foreach: bool | None = None,
) -> None:
    """Scale the gradients, whose norm is `total_norm`, so that it is at most `max_norm`."""
    if max_norm < 0:
        raise ValueError(f"max_norm cannot be negative, got {max_norm}")
    with no_grad():
        factor = (max_norm / (total_norm + 1e-6)).clamp(max=1.0)
        for parameter in _listed(parameters):
            if (grad := parameter.grad) is not None and grad.is_sparse:
                parameter.grad = grad * factor.item()
            elif grad is not None:
                grad.mul_(factor.to(grad.device))


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their joint norm is at most `max_norm`. Returns the old norm."""
    parameters = _listed(parameters)
    total = get_total_norm(_gradients(parameters), norm_type, error_if_nonfinite)
    clip_grads_with_norm_(parameters, max_norm, total)
    return total


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Move each element of the gradients into [-clip_value, clip_value]."""
    if clip_value < 0:
        raise ValueError(f"clip_value cannot be negative, got {clip_value}")
    with no_grad():
        for grad in _gradients(parameters):
            grad.clamp_(-clip_value, clip_value)


def parameters_to_vector(parameters: Iterable[Tensor]) -> Tensor:
    """All the parameters' elements, one after another."""
    return opgrad.cat([each.reshape(-1) for each in parameters])


def vector_to_parameters(vec: Tensor, parameters: Iterable[Tensor]) -> None:
    """Copy the elements of `vec` into the parameters, in the order of `parameters_to_vector`."""
    if not isinstance(vec, Tensor):
        raise TypeError(f"expected a tensor, not {type(vec).__name__}")
    parameters = list(parameters)
    sizes = [each.numel() for each in parameters]
    if vec.shape != (sum(sizes),):
        raise RuntimeError(f"expected a vector of {sum(sizes)}, got shape {tuple(vec.shape)}")
    with no_grad():
        for parameter, piece in zip(parameters, vec.split(sizes), strict=True):
            parameter.copy_(piece.reshape(parameter.shape))
