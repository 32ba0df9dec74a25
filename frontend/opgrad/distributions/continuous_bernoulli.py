"""The continuous Bernoulli distribution."""

from __future__ import annotations

from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions import constraints
from opgrad.distributions._chances import Chances
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.utils import Shape, _open_uniform, _polynomial

__all__ = ["ContinuousBernoulli"]
__dir__ = __all__.copy

# B_2k / (2k)! for k from 1, with the Bernoulli numbers B: the series of the mean in the logit.
_SERIES = (
    1 / 12,
    -1 / 720,
    1 / 30240,
    -1 / 1209600,
    1 / 47900160,
    -691 / 1307674368000,
    1 / 74724249600,
)


def _near_and_far(logits: Tensor, limit: float = 0.5) -> tuple[Tensor, Tensor, Tensor]:
    """Where a series replaces the closed form, which cancels near 0, and safe input for each."""
    is_near = logits.abs() < limit
    return is_near, opgrad.where(is_near, logits, 0), opgrad.where(is_near, 1, logits)


def _log_integral(logits: Tensor) -> Tensor:
    """The logarithm of the integral of `exp(logits * x)` from 0 to 1."""
    is_near, near, far = _near_and_far(logits)
    even = _polynomial(near.square(), [0, *(c / (2 * k) for k, c in enumerate(_SERIES, 1))])
    return opgrad.where(
        is_near, near / 2 + even, far.relu() + (-(-far.abs()).expm1() / far.abs()).log()
    )


class ContinuousBernoulli(Chances, ExponentialFamily):
    """A density on [0, 1] in proportion to `exp(logits * x)`.

    Its formulas are accurate around `probs=0.5` whatever `lims` says.
    """

    support: Any = constraints.unit_interval
    has_rsample = True
    _mean_carrier_measure = 0
    _batched, _shared = ("probs", "logits"), ("_is_logits",)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        self._init_binary(probs, logits, validate_args)

    @property
    def mean(self) -> Tensor:
        is_near, near, far = _near_and_far(self.logits)
        lower = 1 / far.abs() + (-far.abs()).exp() / (-far.abs()).expm1()
        return opgrad.where(
            is_near,
            0.5 + near * _polynomial(near.square(), _SERIES),
            opgrad.where(far < 0, lower, 1 - lower),
        )

    @property
    def variance(self) -> Tensor:
        is_near, near, far = _near_and_far(self.logits)
        series = _polynomial(near.square(), [c * (2 * k + 1) for k, c in enumerate(_SERIES)])
        return opgrad.where(
            is_near, series, far**-2 - (-far.abs()).exp() / (-far.abs()).expm1().square()
        )

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(_open_uniform(self._extended_shape(sample_shape), self.logits))

    def log_prob(self, value: Tensor) -> Tensor:
        return self.logits * self._checked(value) - _log_integral(self.logits)

    def cdf(self, value: Tensor) -> Tensor:
        value = self._checked(value).clamp(0, 1)
        return value * (_log_integral(self.logits * value) - _log_integral(self.logits)).exp()

    def icdf(self, value: Tensor) -> Tensor:
        # The quantile is log(1 - u + u * exp(t)) / t, whose series has the cumulants of a coin.
        u, t = value, self.logits
        is_near, near, far = _near_and_far(t, 0.01)
        spread, skew = u * (1 - u), 1 - 2 * u
        later = skew / 6 + near * ((1 - 6 * spread) / 24 + near * skew * (1 - 12 * spread) / 120)
        series = u + near * spread * (0.5 + near * later)
        is_steep = far.abs() > 10
        mild, steep = opgrad.where(is_steep, 1, far), opgrad.where(is_steep, far, 1)
        scaled = (1 - u) * (-steep.relu()).exp() + u * (-(-steep).relu()).exp()
        closed = opgrad.where(
            is_steep, (steep.relu() + scaled.log()) / steep, (u * mild.expm1()).log1p() / mild
        )
        return opgrad.where(is_near, series, closed).clamp(0, 1)

    def entropy(self) -> Tensor:
        return _log_integral(self.logits) - self.logits * self.mean

    @property
    def _natural_params(self) -> tuple[Tensor, ...]:
        return (self.logits,)

    def _log_normalizer(self, *natural_params: Any) -> Tensor:
        return _log_integral(*natural_params)
