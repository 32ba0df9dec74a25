"""KL divergences as cross-entropy less entropy, where p's moments give the mean of q's log_prob."""

from __future__ import annotations

import functools
import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions.bernoulli import Bernoulli
from opgrad.distributions.beta import Beta
from opgrad.distributions.binomial import Binomial
from opgrad.distributions.continuous_bernoulli import ContinuousBernoulli, _log_integral
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.gamma import Gamma
from opgrad.distributions.gumbel import Gumbel
from opgrad.distributions.kl import Rule, register_kl
from opgrad.distributions.laplace import Laplace
from opgrad.distributions.normal import Normal
from opgrad.distributions.pareto import Pareto
from opgrad.distributions.poisson import Poisson
from opgrad.distributions.uniform import Uniform
from opgrad.distributions.utils import EULER, HALF_LOG_TAU, _log_beta, _xlogy


def _bounds(each: Distribution) -> tuple[Any, Any]:
    support = each.support
    return getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)


def _mean_log(p: Any) -> Tensor:
    """The mean of log(x)."""
    if isinstance(p, Beta):
        return p._dirichlet._mean_log[..., 0]
    if isinstance(p, Gamma):
        return p.concentration.digamma() - p.rate.log()
    if isinstance(p, Exponential):
        return -EULER - p.rate.log()
    if isinstance(p, Pareto):
        return p.scale.log() + 1 / p.alpha
    return _mean_log_between(p.low, p.high)


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (_xlogy(high, high.abs()) - _xlogy(low, low.abs())) / (high - low) - 1


def _log_mean_decay(p: Any, rate: Tensor) -> Tensor:
    """The logarithm of the mean of exp(-rate * x)."""
    if isinstance(p, Normal):
        return (rate * p.scale).square() / 2 - rate * p.loc
    if isinstance(p, Gumbel):
        return (1 + rate * p.scale).lgamma() - rate * p.loc
    if isinstance(p, Uniform):
        return _log_integral(-rate * (p.high - p.low)) - rate * p.low
    return -opgrad.log1p(rate / p.rate) * (p.concentration if isinstance(p, Gamma) else 1)


def _to_normal(p: Distribution, q: Normal) -> Tensor:
    return (
        (p.variance + (p.mean - q.loc).square()) / (2 * q.variance) + q.scale.log() + HALF_LOG_TAU
    )


def _to_exponential(p: Distribution, q: Exponential) -> Tensor:
    return q.rate * p.mean - q.rate.log()


def _to_gamma(p: Distribution, q: Gamma) -> Tensor:
    a = q.concentration
    return a.lgamma() - a * q.rate.log() + q.rate * p.mean - (a - 1) * _mean_log(p)


def _to_gumbel(p: Distribution, q: Gumbel) -> Tensor:
    return (
        q.scale.log()
        + (p.mean - q.loc) / q.scale
        + (q.loc / q.scale + _log_mean_decay(p, 1 / q.scale)).exp()
    )


def _to_uniform(p: Distribution, q: Uniform) -> Tensor:
    return q.entropy()


def _to_continuous_bernoulli(p: Distribution, q: ContinuousBernoulli) -> Tensor:
    return _log_integral(q.logits) - q.logits * p.mean


def _to_beta(p: Uniform, q: Beta) -> Tensor:
    a, b = q.concentration1, q.concentration0
    return (
        _log_beta(a, b)
        - (a - 1) * _mean_log(p)
        - (b - 1) * _mean_log_between(1 - p.high, 1 - p.low)
    )


def _to_pareto(p: Distribution, q: Pareto) -> Tensor:
    return (q.alpha + 1) * _mean_log(p) - q.alpha.log() - q.alpha * q.scale.log()


def _to_laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / p.scale
    distance = math.sqrt(2 / math.pi) * (-z.square() / 2).exp() + z * (z / math.sqrt(2)).erf()
    return (2 * q.scale).log() + distance * p.scale / q.scale


def _to_poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - _xlogy(p.probs, q.rate)


def _divergence(cross_entropy: Rule, p: Distribution, q: Distribution) -> Tensor:
    result = cross_entropy(p, q) - p.entropy()
    (low, high), (start, end) = _bounds(p), _bounds(q)
    outside = (low < start) | (high > end)
    return opgrad.where(outside, math.inf, result) if isinstance(outside, Tensor) else result


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return p.mean.new_full(opgrad.broadcast_shapes(p.batch_shape, q.batch_shape), math.inf)


_UNIT, _HALF_LINE, _LINE = (
    (Beta, ContinuousBernoulli),
    (Exponential, Gamma),
    (Gumbel, Laplace, Normal),
)
# For each q: its cross-entropy, the p for which that holds, and the p that leave its support.
_TABLE: dict[type, tuple[Any, tuple[type, ...], tuple[type, ...]]] = {
    Normal: (_to_normal, (*_UNIT, *_HALF_LINE, Gumbel, Laplace, Pareto, Uniform), ()),
    Exponential: (_to_exponential, (*_UNIT, Gamma, Pareto, Uniform), _LINE),
    Gamma: (_to_gamma, (Beta, *_HALF_LINE, Pareto, Uniform), _LINE),
    Gumbel: (_to_gumbel, (*_HALF_LINE, Gumbel, Normal, Uniform), ()),
    Uniform: (_to_uniform, (*_UNIT, Uniform), (*_HALF_LINE, *_LINE, Pareto)),
    ContinuousBernoulli: (
        _to_continuous_bernoulli,
        (*_UNIT, Uniform),
        (*_HALF_LINE, *_LINE, Pareto),
    ),
    Beta: (_to_beta, (Uniform,), (*_HALF_LINE, *_LINE, Pareto)),
    Pareto: (_to_pareto, (Pareto, Uniform), (*_UNIT, *_HALF_LINE, *_LINE)),
    Laplace: (_to_laplace, (Normal,), ()),
    Poisson: (_to_poisson, (Bernoulli,), ()),
    Bernoulli: (None, (), (Poisson,)),
    Binomial: (None, (), (Poisson,)),
}
for _q, (_cross_entropy, _inside, _outside) in _TABLE.items():
    for _p in _inside:
        register_kl(_p, _q)(functools.partial(_divergence, _cross_entropy))
    for _p in _outside:
        register_kl(_p, _q)(_infinite)
