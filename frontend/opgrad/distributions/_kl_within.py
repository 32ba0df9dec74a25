"""KL divergences between members of one family."""

from __future__ import annotations

import math
from typing import Any

import opgrad
from opgrad import Tensor
from opgrad.distributions._chances import Categories, Chances
from opgrad.distributions._folded import Folded
from opgrad.distributions.bernoulli import Bernoulli
from opgrad.distributions.beta import Beta
from opgrad.distributions.binomial import Binomial
from opgrad.distributions.categorical import Categorical
from opgrad.distributions.cauchy import Cauchy
from opgrad.distributions.dirichlet import Dirichlet
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.geometric import Geometric
from opgrad.distributions.half_cauchy import HalfCauchy
from opgrad.distributions.half_normal import HalfNormal
from opgrad.distributions.independent import Independent
from opgrad.distributions.kl import kl_divergence, register_kl
from opgrad.distributions.laplace import Laplace
from opgrad.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from opgrad.distributions.multivariate_normal import MultivariateNormal
from opgrad.distributions.normal import Normal
from opgrad.distributions.one_hot_categorical import OneHotCategorical
from opgrad.distributions.poisson import Poisson
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.utils import _sum_rightmost, _weighted, _xlogy
from opgrad.nn import functional


def _excess(ratio: Tensor) -> Tensor:
    return ratio - 1 - ratio.log()


def _relative_entropy(p: Tensor, log_p: Tensor, log_q: Tensor, impossible: Tensor) -> Tensor:
    """`p * log(p / q)`. `impossible` marks where q is 0, which a clamped `log_q` does not show."""
    finite = p * opgrad.where((p == 0) | impossible, 0, log_p - log_q)
    return opgrad.where(impossible & (p > 0), math.inf, finite)


def _is_impossible(q: Chances, outcome: bool = True) -> Tensor:
    if q._is_logits:
        return q.logits == (-math.inf if outcome else math.inf)
    return q.probs == (0 if outcome else 1)


@register_kl(Bernoulli, Bernoulli)
def _one_trial(p: Chances, q: Chances) -> Tensor:
    success = _relative_entropy(
        p.probs, functional.logsigmoid(p.logits), functional.logsigmoid(q.logits), _is_impossible(q)
    )
    failure = _relative_entropy(
        p._complement,
        functional.logsigmoid(-p.logits),
        functional.logsigmoid(-q.logits),
        _is_impossible(q, False),
    )
    return success + failure


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError(
            "the KL divergence to a Binomial with more trials has no closed form"
        )
    return opgrad.where(
        p.total_count > q.total_count, math.inf, _weighted(p.total_count, _one_trial(p, q))
    )


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return _one_trial(p, q) / p.probs


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categories, q: Categories) -> Tensor:
    return _relative_entropy(p.probs, p.logits, q.logits, _is_impossible(q)).sum(-1)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return _xlogy(p.rate, p.rate) - _xlogy(p.rate, q.rate) + q.rate - p.rate


@register_kl(Normal, Normal)
def _normal(p: Normal, q: Normal) -> Tensor:
    return (_excess((p.scale / q.scale).square()) + ((p.loc - q.loc) / q.scale).square()) / 2


@register_kl(Cauchy, Cauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (
        ((p.scale - q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)
    ).log1p()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return _excess(p.scale / q.scale) + (gap + p.scale * (-gap / p.scale).expm1()) / q.scale


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    return _excess(q.rate / p.rate)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    return (
        q._log_beta() - p._log_beta() + ((p.concentration - q.concentration) * p._mean_log).sum(-1)
    )


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    return _dirichlet(p._dirichlet, q._dirichlet)


def _check_events(p: Distribution, q: Distribution) -> None:
    if p.event_shape != q.event_shape:
        raise ValueError(
            f"the event shapes {tuple(p.event_shape)} and {tuple(q.event_shape)} differ"
        )


@register_kl(MultivariateNormal, MultivariateNormal)
@register_kl(MultivariateNormal, LowRankMultivariateNormal)
@register_kl(LowRankMultivariateNormal, MultivariateNormal)
@register_kl(LowRankMultivariateNormal, LowRankMultivariateNormal)
def _multivariate_normal(p: Any, q: Any) -> Tensor:
    _check_events(p, q)
    low_rank = isinstance(p, LowRankMultivariateNormal)
    # The trace of q's precision times p's covariance, column by column of p's factor.
    factor = p._unbroadcasted_cov_factor if low_rank else p._unbroadcasted_scale_tril
    factor = factor[(None,) * max(len(q.batch_shape) + 2 - factor.ndim, 0)]
    trace: Tensor = q._mahalanobis(factor.movedim(-1, 0)).sum(0)
    if low_rank and isinstance(q, LowRankMultivariateNormal):
        trace = trace + (p.cov_diag * (1 / q.cov_diag - q._correction.square().sum(-2))).sum(-1)
    elif low_rank:
        trace = trace + (p.cov_diag * q.precision_matrix.diagonal(0, -2, -1)).sum(-1)
    spread: Tensor = trace + q._mahalanobis(p.loc - q.loc) - p.event_shape[0]
    log_ratio: Tensor = q._log_volume() - p._log_volume()
    return spread / 2 + log_ratio


@register_kl(HalfNormal, HalfNormal)
@register_kl(HalfCauchy, HalfCauchy)
def _folded(p: Folded, q: Folded) -> Tensor:
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if (
        p.event_shape != q.event_shape
        or p.transforms != q.transforms
        or not all(each.bijective for each in p.transforms)
    ):
        raise NotImplementedError(
            "the KL divergence of transformed distributions needs the same bijections in both"
        )
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(Independent, Independent)
def _independent(p: Independent[Any], q: Independent[Any]) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("the two Independent reinterpret different numbers of dimensions")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(ExponentialFamily, ExponentialFamily)
def _bregman(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError(
            f"no KL divergence is registered from {type(p).__name__} to {type(q).__name__}"
        )
    _check_events(p, q)
    return q._log_normalizer(*q._natural_params) - p._tangent_plane(q._natural_params)
