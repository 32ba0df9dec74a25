"""The multivariate normal distribution with a covariance of low rank plus a diagonal."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._covariance import _half_log_det, _identity_like, _whitened
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.multivariate_normal import _batch_mv
from opgrad.distributions.utils import HALF_LOG_TAU, Shape, _standard_normal, lazy_property

__all__ = ["LowRankMultivariateNormal"]
__dir__ = __all__.copy


class LowRankMultivariateNormal(Distribution):
    """The Gaussian with covariance `cov_factor @ cov_factor.mT + diag(cov_diag)`.

    Draws, densities and the entropy take time linear in the length of an event.
    """

    arg_constraints: Any = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support: Any = constraints.real_vector
    has_rsample = True
    _batched = ("loc", "cov_factor", "cov_diag")
    _shared = ("_unbroadcasted_cov_factor", "_unbroadcasted_cov_diag", "_capacitance_tril")

    def __init__(
        self, loc: Tensor, cov_factor: Tensor, cov_diag: Tensor, validate_args: bool | None = None
    ) -> None:
        events = loc.shape[-1:]
        if not events or cov_factor.shape[-2:-1] != events or cov_diag.shape[-1:] != events:
            shapes = ", ".join(str(tuple(each.shape)) for each in (loc, cov_factor, cov_diag))
            raise ValueError(f"expected shapes (..., n), (..., n, rank) and (..., n), got {shapes}")
        batch = opgrad.broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        super().__init__(batch, events, validate_args)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        inner = self._projection @ cov_factor
        self._capacitance_tril = opgrad.linalg.cholesky(inner + _identity_like(inner))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.cov_factor.square().sum(-1) + self.cov_diag

    @property
    def _projection(self) -> Tensor:
        return self._unbroadcasted_cov_factor.mT / self._unbroadcasted_cov_diag.unsqueeze(-2)

    @property
    def _correction(self) -> Tensor:
        """By Woodbury's identity, the precision is `diag(1 / cov_diag) - A.mT @ A` for this A."""
        return _whitened(self._capacitance_tril, self._projection)

    @property
    def _size(self) -> int:
        return int(self._event_shape[0])

    def _covariance(self) -> Tensor:
        factor = self._unbroadcasted_cov_factor
        return factor @ factor.mT + self._unbroadcasted_cov_diag.diag_embed()

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._covariance().expand(*self._batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return opgrad.linalg.cholesky(self._covariance()).expand(*self._batch_shape, -1, -1)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        correction = self._correction
        return (1 / self.cov_diag).diag_embed() - correction.mT @ correction

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        shape, like = self._extended_shape(sample_shape), (self.loc.dtype, self.loc.device)
        factors = _standard_normal((*shape[:-1], self.cov_factor.shape[-1]), *like)
        noise = self._unbroadcasted_cov_diag.sqrt() * _standard_normal(shape, *like)
        return self.loc + _batch_mv(self._unbroadcasted_cov_factor, factors) + noise

    def _log_volume(self) -> Tensor:
        diagonal = (0.5 * self._unbroadcasted_cov_diag.log() + HALF_LOG_TAU).sum(-1)
        return _half_log_det(self._capacitance_tril) + diagonal

    def _mahalanobis(self, vectors: Tensor) -> Tensor:
        diagonal = (vectors.square() / self._unbroadcasted_cov_diag).sum(-1)
        return diagonal - _batch_mv(self._correction, vectors).square().sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        return -0.5 * self._mahalanobis(self._checked(value) - self.loc) - self._log_volume()

    def entropy(self) -> Tensor:
        return (self._log_volume() + self._size / 2).expand(self._batch_shape)
