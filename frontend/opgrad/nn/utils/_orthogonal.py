"""Matrices with orthonormal columns, as functions of unconstrained ones."""

from __future__ import annotations

import opgrad
from opgrad_modules.module import Module
from opgrad_ops import linalg
from opgrad_runtime.tensor.tensor import Tensor

MAPS = ("matrix_exp", "cayley", "householder")


class Orthogonal(Module):
    """With `base`, the map gives only the rotation away from that square matrix."""

    def __init__(self, weight: Tensor, kind: str, has_base: bool) -> None:
        super().__init__()
        self.shape, self.orthogonal_map, self.has_base = weight.shape, kind, has_base
        self.register_buffer("base", None)

    def forward(self, free: Tensor) -> Tensor:
        tall = self._upright(free)
        if self.orthogonal_map == "householder":
            columns = _from_reflectors(tall)
        else:
            rows, count = tall.shape[-2:]
            lower = opgrad.nn.functional.pad(tall.tril(), (0, rows - count))
            skew = lower - lower.mH
            if self.orthogonal_map == "matrix_exp":
                square = linalg.matrix_exp(skew)
            else:
                square = linalg.solve(_identity(skew) - skew / 2, _identity(skew) + skew / 2)
            columns = square[..., :count]
        return self._upright(self.base @ columns if self.has_base else columns)

    def right_inverse(self, value: Tensor) -> Tensor:
        """What gives `value`, after Gram-Schmidt if that is not orthogonal."""
        if value.shape != self.shape:
            raise ValueError(f"expected the shape {tuple(self.shape)}, got {tuple(value.shape)}")
        tall = self._upright(value)
        if not self.has_base:
            if self.orthogonal_map != "householder":
                raise NotImplementedError(
                    f"{self.orthogonal_map} needs use_trivialization to assign"
                )
            return self._upright(_to_reflectors(tall))
        rows, count = tall.shape[-2:]
        filling = tall.new_empty(*tall.shape[:-1], rows - count).normal_()
        q, r = linalg.qr(opgrad.cat([tall, filling], -1))
        phases = r.diagonal(0, -2, -1).sgn()
        self.base = q * opgrad.where(phases == 0, 1, phases).unsqueeze(-2)
        return -_identity(value)  # which every map takes to the identity

    def _upright(self, matrix: Tensor) -> Tensor:
        return matrix.mT if self.shape[-2] < self.shape[-1] else matrix


def _identity(like: Tensor) -> Tensor:
    zeros = opgrad.zeros_like(like)
    zeros.diagonal(0, -2, -1).fill_(1)
    return zeros


def _signs(values: Tensor) -> Tensor:
    return opgrad.where(values < 0, -1, 1).to(values.dtype)


def _from_reflectors(tall: Tensor) -> Tensor:
    """The reflectors lie below the diagonal, which holds the sign of each column."""
    below = tall.tril(-1)
    product = linalg.householder_product(below, 2 / (1 + below.square().sum(-2)))
    return product * _signs(tall.diagonal(0, -2, -1)).unsqueeze(-2)


def _to_reflectors(tall: Tensor) -> Tensor:
    rest, found = tall.clone(), opgrad.zeros_like(tall)
    for j in range(tall.size(-1)):
        block = rest[..., j:, j:]
        column, sign = block[..., :1], _signs(block[..., :1, :1])
        pivot = column[..., :1, :] + sign * linalg.vector_norm(column, dim=-2, keepdim=True)
        reflector = column / opgrad.where(pivot == 0, 1, pivot)
        reflector[..., 0, 0] = 1
        block -= 2 * reflector * (reflector.mT @ block) / (reflector.mT @ reflector)
        found[..., j:, j : j + 1] = opgrad.cat([-sign, reflector[..., 1:, :]], -2)
    return found
