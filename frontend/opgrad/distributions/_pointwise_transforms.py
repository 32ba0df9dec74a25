"""Transforms of each number by itself."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._transform import Transform, _widened
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.utils import Shape, _sum_rightmost, _xlogy, broadcast_all
from opgrad.nn import functional


def _inside_unit_interval(y: Tensor) -> Tensor:
    limits = opgrad.finfo(y.dtype)
    return y.clamp(limits.tiny, 1 - limits.eps)


class _Increasing(Transform):
    domain: Any = constraints.real
    bijective = True
    sign: Any = 1


class ExpTransform(_Increasing):
    """`exp(x)`."""

    codomain = constraints.positive
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class SigmoidTransform(_Increasing):
    """`sigmoid(x)`, kept off 0 and 1."""

    codomain = constraints.unit_interval
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return _inside_unit_interval(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        return _inside_unit_interval(y).logit()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.logsigmoid(x) + functional.logsigmoid(-x)


class SoftplusTransform(_Increasing):
    """`log(1 + exp(x))`."""

    codomain = constraints.positive
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return -functional.logsigmoid(-x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-(-y).expm1()).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return functional.logsigmoid(x)


class TanhTransform(_Increasing):
    """`tanh(x)`. Results round to 1 or -1, whose inverse is infinite, so use `cache_size=1`."""

    codomain = constraints.interval(-1.0, 1.0)
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return math.log(4) + functional.logsigmoid(2 * x) + functional.logsigmoid(-2 * x)


class AbsTransform(Transform):
    """`abs(x)`."""

    domain, codomain = constraints.real, constraints.positive
    _settings = ()

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class PowerTransform(Transform):
    """`x ** exponent`."""

    domain = codomain = constraints.positive
    bijective = True
    _settings = ("exponent",)

    def __init__(self, exponent: Tensor | float, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    @property
    def sign(self) -> Any:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.exponent.abs().log() + _xlogy(self.exponent - 1, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return opgrad.broadcast_shapes(shape, self.exponent.shape)

    inverse_shape = forward_shape


class AffineTransform(Transform):
    """`loc + scale * x`, on events of `event_dim` dimensions."""

    bijective = True
    _settings = ("loc", "scale", "_event_dim")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, event_dim: int = 0, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        self.loc, self.scale, self._event_dim = loc, scale, event_dim

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Any:
        """All events, on both sides."""
        return _widened(constraints.real, self._event_dim)

    codomain = domain

    @property
    def sign(self) -> Any:
        scale = self.scale
        return scale.sign() if isinstance(scale, Tensor) else int(scale > 0) - int(scale < 0)

    def _call(self, x: Tensor) -> Tensor:
        return x * self.scale + self.loc

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self.loc) / self.scale

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        scale = self.scale if isinstance(self.scale, Tensor) else broadcast_all(x, self.scale)[1]
        return _sum_rightmost(
            scale.abs().log().expand(self.forward_shape(x.shape)), self._event_dim
        )

    def forward_shape(self, shape: Shape) -> Shape:
        return opgrad.broadcast_shapes(
            shape, *(getattr(each, "shape", ()) for each in (self.loc, self.scale))
        )

    inverse_shape = forward_shape


class CumulativeDistributionTransform(Transform):
    """A distribution's `cdf`, as in copulas."""

    codomain = constraints.unit_interval
    bijective = True
    sign: Any = 1
    _settings = ("distribution",)

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution

    @property
    def domain(self) -> Any:
        """The set of inputs."""
        return self.distribution.support

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)

    def forward_shape(self, shape: Shape) -> Shape:
        return opgrad.broadcast_shapes(shape, self.distribution.batch_shape)

    inverse_shape = forward_shape
