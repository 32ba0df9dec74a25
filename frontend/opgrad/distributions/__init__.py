"""Probability distributions, with PyTorch's names. See docs/distributions.md."""

from opgrad.distributions import _kl_between, _kl_within  # noqa: F401 (they register rules)
from opgrad.distributions import constraints as constraints
from opgrad.distributions import transforms as transforms
from opgrad.distributions import utils as utils
from opgrad.distributions.bernoulli import Bernoulli
from opgrad.distributions.beta import Beta
from opgrad.distributions.binomial import Binomial
from opgrad.distributions.categorical import Categorical
from opgrad.distributions.cauchy import Cauchy
from opgrad.distributions.chi2 import Chi2
from opgrad.distributions.constraint_registry import biject_to, transform_to
from opgrad.distributions.continuous_bernoulli import ContinuousBernoulli
from opgrad.distributions.dirichlet import Dirichlet
from opgrad.distributions.distribution import Distribution
from opgrad.distributions.exp_family import ExponentialFamily
from opgrad.distributions.exponential import Exponential
from opgrad.distributions.fishersnedecor import FisherSnedecor
from opgrad.distributions.gamma import Gamma
from opgrad.distributions.generalized_pareto import GeneralizedPareto
from opgrad.distributions.geometric import Geometric
from opgrad.distributions.gumbel import Gumbel
from opgrad.distributions.half_cauchy import HalfCauchy
from opgrad.distributions.half_normal import HalfNormal
from opgrad.distributions.independent import Independent
from opgrad.distributions.inverse_gamma import InverseGamma
from opgrad.distributions.kl import kl_divergence, register_kl
from opgrad.distributions.kumaraswamy import Kumaraswamy
from opgrad.distributions.laplace import Laplace
from opgrad.distributions.lkj_cholesky import LKJCholesky
from opgrad.distributions.log_normal import LogNormal
from opgrad.distributions.logistic_normal import LogisticNormal
from opgrad.distributions.lowrank_multivariate_normal import LowRankMultivariateNormal
from opgrad.distributions.mixture_same_family import MixtureSameFamily
from opgrad.distributions.multinomial import Multinomial
from opgrad.distributions.multivariate_normal import MultivariateNormal
from opgrad.distributions.negative_binomial import NegativeBinomial
from opgrad.distributions.normal import Normal
from opgrad.distributions.one_hot_categorical import (
    OneHotCategorical,
    OneHotCategoricalStraightThrough,
)
from opgrad.distributions.pareto import Pareto
from opgrad.distributions.poisson import Poisson
from opgrad.distributions.relaxed_bernoulli import RelaxedBernoulli
from opgrad.distributions.relaxed_categorical import RelaxedOneHotCategorical
from opgrad.distributions.studentT import StudentT
from opgrad.distributions.transformed_distribution import TransformedDistribution
from opgrad.distributions.transforms import (
    AbsTransform,
    AffineTransform,
    CatTransform,
    ComposeTransform,
    CorrCholeskyTransform,
    CumulativeDistributionTransform,
    ExpTransform,
    IndependentTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    PowerTransform,
    ReshapeTransform,
    SigmoidTransform,
    SoftmaxTransform,
    SoftplusTransform,
    StackTransform,
    StickBreakingTransform,
    TanhTransform,
    Transform,
    identity_transform,
)
from opgrad.distributions.uniform import Uniform
from opgrad.distributions.von_mises import VonMises
from opgrad.distributions.weibull import Weibull
from opgrad.distributions.wishart import Wishart

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "Bernoulli",
    "Beta",
    "Binomial",
    "CatTransform",
    "Categorical",
    "Cauchy",
    "Chi2",
    "ComposeTransform",
    "ContinuousBernoulli",
    "CorrCholeskyTransform",
    "CumulativeDistributionTransform",
    "Dirichlet",
    "Distribution",
    "ExpTransform",
    "Exponential",
    "ExponentialFamily",
    "FisherSnedecor",
    "Gamma",
    "GeneralizedPareto",
    "Geometric",
    "Gumbel",
    "HalfCauchy",
    "HalfNormal",
    "Independent",
    "IndependentTransform",
    "InverseGamma",
    "Kumaraswamy",
    "LKJCholesky",
    "Laplace",
    "LogNormal",
    "LogisticNormal",
    "LowRankMultivariateNormal",
    "LowerCholeskyTransform",
    "MixtureSameFamily",
    "Multinomial",
    "MultivariateNormal",
    "NegativeBinomial",
    "Normal",
    "OneHotCategorical",
    "OneHotCategoricalStraightThrough",
    "Pareto",
    "Poisson",
    "PositiveDefiniteTransform",
    "PowerTransform",
    "RelaxedBernoulli",
    "RelaxedOneHotCategorical",
    "ReshapeTransform",
    "SigmoidTransform",
    "SoftmaxTransform",
    "SoftplusTransform",
    "StackTransform",
    "StickBreakingTransform",
    "StudentT",
    "TanhTransform",
    "Transform",
    "TransformedDistribution",
    "Uniform",
    "VonMises",
    "Weibull",
    "Wishart",
    "biject_to",
    "identity_transform",
    "kl_divergence",
    "register_kl",
    "transform_to",
]
__dir__ = __all__.copy
