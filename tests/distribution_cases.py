"""The distributions, transforms and divergences under test, for any library with these names."""

import numpy as np
from scipy import stats

A, B, LOC, P = (
    np.array([0.7, 3.0]),
    np.array([1.5, 5.5]),
    np.array([-0.4, 1.2]),
    np.array([0.2, 0.7]),
)
N, BIG = np.array([6.0, 6.0]), np.array([9.5, 12.0])
VECTOR, WEIGHTS = np.array([0.3, -1.0, 0.8]), np.array([0.2, 0.5, 0.3])
ROWS = np.array([WEIGHTS, [0.6, 0.1, 0.3]])
FACTOR = np.array([[1.2, 0, 0], [0.4, 0.8, 0], [-0.5, 0.3, 1.0]])
COVARIANCE, THIN = FACTOR @ FACTOR.T, FACTOR[:, :2]
LOGITS = np.log(P / (1 - P))


def symmetric(matrix):
    return (matrix + matrix.mT) / 2


# A function of the module and the parameters, or a class's name; the parameters; SciPy's twin.
CASES = {
    "Bernoulli": (None, [P], stats.bernoulli(P)),
    "Bernoulli-logits": (lambda d, t: d.Bernoulli(logits=t), [LOGITS], stats.bernoulli(P)),
    "Beta": (None, [A, B], stats.beta(A, B)),
    "Binomial": (lambda d, p: d.Binomial(6, p), [P], stats.binom(N, P)),
    "Binomial-logits": (lambda d, t: d.Binomial(6, logits=t), [LOGITS], stats.binom(N, P)),
    "Categorical": (None, [ROWS * 3], None),
    "Categorical-logits": (lambda d, t: d.Categorical(logits=t), [ROWS], None),
    "Cauchy": (None, [LOC, B], stats.cauchy(LOC, B)),
    "Chi2": (None, [B], stats.chi2(B)),
    "ContinuousBernoulli": (
        None,
        [np.array([0.1, 0.45])],
        stats.truncexpon(np.log([9, 11 / 9]), 0, 1 / np.log([9, 11 / 9])),
    ),
    "ContinuousBernoulli-logits": (
        lambda d, t: d.ContinuousBernoulli(logits=t),
        [np.array([0.3, 11.0, -12.0])],
        None,
    ),
    "Dirichlet": (None, [WEIGHTS * 4], stats.dirichlet(WEIGHTS * 4)),
    "Exponential": (None, [B], stats.expon(scale=1 / B)),
    "FisherSnedecor": (None, [B, 2 * BIG], stats.f(B, 2 * BIG)),
    "Gamma": (None, [A, B], stats.gamma(A, scale=1 / B)),
    "GeneralizedPareto": (
        None,
        [LOC, B, np.array([-0.3, 0.1])],
        stats.genpareto([-0.3, 0.1], LOC, B),
    ),
    "Geometric": (None, [P], stats.geom(P, loc=-1)),
    "Geometric-logits": (lambda d, t: d.Geometric(logits=t), [LOGITS], stats.geom(P, loc=-1)),
    "Gumbel": (None, [LOC, B], stats.gumbel_r(LOC, B)),
    "HalfCauchy": (None, [B], stats.halfcauchy(scale=B)),
    "HalfNormal": (None, [B], stats.halfnorm(scale=B)),
    "Independent": (
        lambda d, m, s: d.Independent(d.Normal(m, s), 1),
        [LOC, B],
        stats.multivariate_normal(LOC, B**2),
    ),
    "InverseGamma": (None, [BIG, B], stats.invgamma(BIG, scale=B)),
    "Kumaraswamy": (None, [B, A + 1], None),
    "Kumaraswamy-beta": (lambda d, b: d.Kumaraswamy(1.0, b), [B], stats.beta(1, B)),
    "LKJCholesky": (lambda d, c: d.LKJCholesky(4, c), [B], None),
    "Laplace": (None, [LOC, B], stats.laplace(LOC, B)),
    "LogNormal": (None, [LOC, P], stats.lognorm(P, scale=np.exp(LOC))),
    "LogisticNormal": (None, [ROWS - 0.5, WEIGHTS], None),
    "LowRankMultivariateNormal": (
        None,
        [VECTOR, THIN, WEIGHTS],
        stats.multivariate_normal(VECTOR, THIN @ THIN.T + np.diag(WEIGHTS)),
    ),
    "LowRankMultivariateNormal-batch": (
        None,
        [ROWS, np.stack([THIN, 2 * THIN])[:, None], ROWS],
        None,
    ),
    "MixtureSameFamily": (
        lambda d, w, m: d.MixtureSameFamily(d.Categorical(w), d.Normal(m, 0.5)),
        [ROWS, ROWS * 5],
        None,
    ),
    "MixtureSameFamily-vectors": (
        lambda d, w, c: d.MixtureSameFamily(d.Categorical(w), d.Dirichlet(c)),
        [P, ROWS * 9],
        None,
    ),
    "Multinomial": (lambda d, p: d.Multinomial(5, p), [WEIGHTS], stats.multinomial(5, WEIGHTS)),
    "Multinomial-many": (lambda d, t: d.Multinomial(60, logits=t), [ROWS], None),
    "MultivariateNormal": (
        lambda d, m, c: d.MultivariateNormal(m, symmetric(c)),
        [VECTOR, COVARIANCE],
        stats.multivariate_normal(VECTOR, COVARIANCE),
    ),
    "MultivariateNormal-precision": (
        lambda d, m, c: d.MultivariateNormal(m, precision_matrix=symmetric(c)),
        [VECTOR, COVARIANCE],
        stats.multivariate_normal(VECTOR, np.linalg.inv(COVARIANCE)),
    ),
    "MultivariateNormal-batch": (
        lambda d, m, f: d.MultivariateNormal(m, scale_tril=f.tril()),
        [ROWS, np.stack([FACTOR, 2 * FACTOR])[:, None]],
        None,
    ),
    "NegativeBinomial": (None, [B, P], stats.nbinom(B, 1 - P)),
    "Normal": (None, [LOC, B], stats.norm(LOC, B)),
    "OneHotCategorical": (None, [WEIGHTS], stats.multinomial(1, WEIGHTS)),
    "OneHotCategoricalStraightThrough": (None, [ROWS], None),
    "Pareto": (None, [B, BIG], stats.pareto(BIG, scale=B)),
    "Poisson": (None, [B], stats.poisson(B)),
    "RelaxedBernoulli": (lambda d, t, p: d.RelaxedBernoulli(t, p), [np.array(1.5), P], None),
    "RelaxedOneHotCategorical": (None, [np.array(1.5), ROWS], None),
    "StudentT": (None, [BIG, LOC, B], stats.t(BIG, LOC, B)),
    "TransformedDistribution": (
        lambda d, r, s: d.TransformedDistribution(d.Exponential(r), d.AffineTransform(1.0, -s)),
        [np.array(2.0), B],
        stats.weibull_max(1, 1, B / 2),
    ),
    "Uniform": (None, [LOC, B], stats.uniform(LOC, B - LOC)),
    "Uniform-inside": (None, [P / 3, P], None),
    "Uniform-far": (None, [BIG, 2 * BIG], None),
    "VonMises": (None, [LOC, B], None),
    "Weibull": (None, [A, B], stats.weibull_min(B, scale=A)),
    "Wishart": (
        lambda d, n, c: d.Wishart(n, symmetric(c)),
        [np.array(5.5), COVARIANCE],
        stats.wishart(5.5, COVARIANCE),
    ),
}


def parameters(lib, name, factor=1.0):
    return [lib.tensor(np.array(each * factor), requires_grad=True) for each in CASES[name][1]]


def constructor(lib, name):
    make, d = CASES[name][0], lib.distributions
    return (lambda *given: make(d, *given)) if make else getattr(d, name.partition("-")[0])


def build(lib, name, *given):
    return constructor(lib, name)(*(given or parameters(lib, name)))


def pairs(lib):
    """Each pair of cases over the same events, by name. The second has slightly other values."""
    ps = {name: build(lib, name) for name in CASES}
    qs = {name: build(lib, name, *parameters(lib, name, 0.9)) for name in CASES}
    for p_name, p in ps.items():
        for q_name, q in qs.items():
            fits = (3,) not in (p.batch_shape, q.batch_shape) or p_name == q_name
            if p.event_shape == q.event_shape and fits:
                yield (p_name, q_name), p, q


# A function of the module and a tensor of two positive numbers; the shape of an event.
TRANSFORMS = {
    "Exp": (lambda d, s: d.ExpTransform(), ()),
    "Sigmoid": (lambda d, s: d.SigmoidTransform(), ()),
    "Softplus": (lambda d, s: d.SoftplusTransform(), ()),
    "Tanh": (lambda d, s: d.TanhTransform(cache_size=1), ()),
    "Power": (lambda d, s: d.PowerTransform(-s[0]), ()),
    "Affine": (lambda d, s: d.AffineTransform(1.0, -s, event_dim=1), (2,)),
    "Cumulative": (lambda d, s: d.CumulativeDistributionTransform(d.Normal(*s)), ()),
    "Inverse": (lambda d, s: d.ExpTransform().inv, ()),
    "Independent": (lambda d, s: d.IndependentTransform(d.ExpTransform(), 2), (2, 3)),
    "Reshape": (lambda d, s: d.ReshapeTransform((2, 3), (6,)), (2, 3)),
    "StickBreaking": (lambda d, s: d.StickBreakingTransform(), (3,)),
    "CorrCholesky": (lambda d, s: d.CorrCholeskyTransform(), (6,)),
    "Compose": (
        lambda d, s: d.ComposeTransform(
            [d.ExpTransform(), d.ReshapeTransform((2, 2), (4,)), d.TanhTransform()]
        ),
        (2, 2),
    ),
    "Cat": (lambda d, s: d.CatTransform([d.ExpTransform(), d.TanhTransform()], -1, [1, 2]), (3,)),
    "Stack": (lambda d, s: d.StackTransform([d.ExpTransform(), d.TanhTransform()], -1), (2,)),
    "Abs": (lambda d, s: d.AbsTransform(), ()),
    "Softmax": (lambda d, s: d.SoftmaxTransform(), (3,)),
    "LowerCholesky": (lambda d, s: d.LowerCholeskyTransform(), (3, 3)),
    "PositiveDefinite": (lambda d, s: d.PositiveDefiniteTransform(), (3, 3)),
}


def transform_and_input(lib, name):
    make, shape = TRANSFORMS[name]
    x = np.random.default_rng(0).uniform(0.1, 0.9, (4, *shape))
    return make(lib.distributions, lib.tensor(B)), lib.tensor(x, requires_grad=True)
