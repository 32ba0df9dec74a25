"""The LKJ distribution."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import Shape, _standard_normal, broadcast_all

__all__ = ["LKJCholesky"]
__dir__ = __all__.copy


class LKJCholesky(Distribution):
    """Cholesky factors of correlation matrices M, weighted by `det(M) ** (concentration - 1)`."""

    arg_constraints: Any = {"concentration": constraints.positive}
    support: Any = constraints.corr_cholesky
    _batched, _shared = ("concentration",), ("dim",)

    def __init__(
        self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"dim must be at least 2, got {dim}")
        self.dim, (self.concentration,) = dim, broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _rows(self) -> tuple[Tensor, Tensor]:
        """Rows are independent: the square of the i-th diagonal entry is Beta(b[i], i / 2)."""
        i = opgrad.arange(
            self.dim, dtype=self.concentration.dtype, device=self.concentration.device
        )
        return i, self.concentration.unsqueeze(-1) + (self.dim - 1 - i) / 2

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape, b = self._extended_shape(sample_shape), self._rows()[1].detach()
        diagonal = (2 * opgrad.standard_gamma(b.expand(shape[:-1]))).sqrt()
        rows = _standard_normal(shape, b.dtype, b.device).tril(-1) + diagonal.diag_embed()
        return rows / rows.square().sum(-1, keepdim=True).sqrt()

    def log_prob(self, value: Tensor) -> Tensor:
        i, b = self._rows()
        log_volumes = i / 2 * math.log(math.pi) + b.lgamma() - (b + i / 2).lgamma()
        return (2 * (b - 1) * self._checked(value).diagonal(0, -2, -1).log() - log_volumes)[
            ..., 1:
        ].sum(-1)
