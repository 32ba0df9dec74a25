import contextlib
import copy
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import opgrad
from opgrad import distributions as d
from opgrad import func, tensor
from opgrad.distributions import constraints

from ..distribution_cases import (
    CASES,
    TRANSFORMS,
    build,
    constructor,
    pairs,
    parameters,
    transform_and_input,
)

DRAWS = 4000


@pytest.fixture(autouse=True)
def seeded():
    opgrad.manual_seed(0)


def values(x):
    return x.detach().numpy()


def assert_mean(draws, expected, note=""):
    """Within five standard errors."""
    error = abs(values(draws.double().mean(0) - expected))
    assert (error <= 5 * values(draws.double().std(0)) / math.sqrt(len(draws)) + 1e-9).all(), note


def test_it_loads_on_first_use():
    code = "import sys, opgrad; assert 'opgrad.distributions' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_distribution_has_a_case():
    kinds = {name for name in d.__all__ if isinstance(getattr(d, name), type)}
    missing = {name for name in kinds if issubclass(getattr(d, name), d.Distribution)} - set(CASES)
    assert missing == {"Distribution", "ExponentialFamily"}


@pytest.mark.parametrize("name", [name for name in CASES if CASES[name][2]])
def test_against_scipy(name):
    ours, twin = build(opgrad, name), CASES[name][2]
    x = ours.sample((5,))
    density = getattr(twin, "logpmf", None) or twin.logpdf
    expected = [density(each) for each in values(x)]
    assert_allclose(values(ours.log_prob(x)), expected, rtol=1e-9)
    with contextlib.suppress(NotImplementedError):
        assert_allclose(values(ours.entropy()), twin.entropy(), rtol=1e-7)
    if ours.event_shape:
        return
    with contextlib.suppress(NotImplementedError):
        assert_allclose(values(ours.cdf(x)), twin.cdf(values(x)), rtol=1e-9)
        assert_allclose(values(ours.icdf(ours.cdf(x))), values(x), rtol=1e-7)
    if "Cauchy" not in name and name != "TransformedDistribution":
        assert_allclose([values(ours.mean), values(ours.variance)], twin.stats("mv"), rtol=1e-9)


@pytest.mark.parametrize("name", CASES)
def test_draws_follow_the_density(name):
    given = parameters(opgrad, name)
    each = build(opgrad, name, *given)
    x = each.sample((DRAWS,))
    assert x.shape == (DRAWS, *each.batch_shape, *each.event_shape)
    assert not x.requires_grad
    with contextlib.suppress(NotImplementedError):
        assert_mean(-each.log_prob(x), each.entropy())
    with contextlib.suppress(NotImplementedError):
        if each.variance.isfinite().all() and name != "VonMises":
            assert_mean(x, each.mean)
            assert_mean((x - each.mean).square(), each.variance)
    if not name.startswith(("Uniform", "Pareto", "GeneralizedPareto")):  # whose supports move
        directions = tuple(opgrad.randn_like(value) for value in given)
        _, score = func.jvp(
            lambda *p: build(opgrad, name, *p).log_prob(x), tuple(given), directions
        )
        assert_mean(score, 0)


@pytest.mark.parametrize("name", CASES)
def test_reparameterised_derivatives_are_unbiased(name):
    given = tuple(parameters(opgrad, name))
    each = build(opgrad, name, *given)
    if not each.has_rsample:
        with pytest.raises(NotImplementedError):
            each.rsample()
        return
    directions = tuple(opgrad.randn_like(value) for value in given)

    def along(function):
        return func.jvp(lambda *p: function(build(opgrad, name, *p)), given, directions)

    x, slopes = along(lambda each: each.rsample((DRAWS,)))
    if name.startswith(("Uniform", "Pareto", "GeneralizedPareto", "OneHot")):
        assert_mean(slopes, along(lambda each: each.mean)[1])
    else:  # the score function gives another estimate of the derivative of the mean of sin(x)
        score = along(lambda each: each.log_prob(x.detach()))[1]
        score = score.reshape(*score.shape, *[1] * len(each.event_shape))
        assert_mean(x.cos() * slopes - (x.sin() - x.sin().mean(0)) * score, 0)


@pytest.mark.parametrize("inversion", [False, True])
def test_both_ways_of_drawing_give_the_gamma_distribution(inversion):
    for a in (0.1, 4.0):
        draws = opgrad.standard_gamma(opgrad.full((DRAWS,), a), inversion=inversion)
        assert stats.kstest(values(draws), stats.gamma(a).cdf).pvalue > 1e-3


@pytest.mark.parametrize("concentration", [0.05, 1.0, 7.0, 3000.0])
def test_gamma_draws_have_the_derivatives_of_their_quantile(concentration):
    def draw(a):
        opgrad.manual_seed(1)
        return opgrad.standard_gamma(a.expand(6))

    a, step = tensor(concentration, dtype=opgrad.float64), concentration * 2e-4
    levels = stats.gamma.cdf(values(draw(a)), concentration)
    low, middle, high = (stats.gamma.ppf(levels, concentration + k * step) for k in (-1, 0, 1))
    for first in (func.jacrev(draw), func.jacfwd(draw, randomness="same")):
        assert_allclose(values(first(a)), (high - low) / (2 * step), rtol=1e-4)
        second = func.jacrev(first)(a)
        assert_allclose(values(second), (high - 2 * middle + low) / step**2, rtol=1e-3, atol=1e-10)


def test_small_concentrations_neither_underflow_nor_bias_draws():
    a = tensor([1e-3, 3e-3], requires_grad=True)
    beta = d.Beta(*a)
    x = beta.rsample((DRAWS,))
    assert_mean(x, 0.25)
    assert_mean((x - 0.25).square(), beta.variance)
    assert beta.log_prob(x).isfinite().all()
    assert opgrad.autograd.grad(d.Gamma(a, 1.0).rsample((99,)).sum(), a)[0].isfinite().all()


def test_nearly_singular_wishart_draws_lie_in_the_support():
    wishart = d.Wishart(2.1, opgrad.eye(3))
    assert wishart.log_prob(wishart.sample((500,))).isfinite().all()


@pytest.mark.parametrize("name", CASES)
def test_expand_copy_and_single_precision(name):
    each = build(opgrad, name, *(value.detach().float() for value in parameters(opgrad, name)))
    wide = each.expand((3, *each.batch_shape))
    x = wide.sample((2,))
    assert x.shape == (2, 3, *each.batch_shape, *each.event_shape)
    assert each.sample((0,)).shape[0] == 0
    assert each.log_prob(x).dtype is opgrad.float32
    for other in (wide, copy.deepcopy(each), pickle.loads(pickle.dumps(each))):
        assert type(other) is type(each)
        assert_allclose(values(other.log_prob(x)), values(each.log_prob(x)), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", CASES)
def test_under_vmap_and_grad(name):
    def loss(x, *given):
        return build(opgrad, name, *given).log_prob(x).sum()

    given = [value.detach() for value in parameters(opgrad, name)]
    stacked = [opgrad.stack([value, value]) for value in given]
    x = func.vmap(lambda *p: build(opgrad, name, *p).sample(), randomness="different")(*stacked)
    found = func.vmap(func.grad(loss, 1))(x, *stacked)
    assert_allclose(values(found[1]), values(func.grad(loss, 1)(x[1], *given)), atol=1e-9)


@pytest.mark.parametrize(
    "name", ["Normal", "Beta", "Gamma", "Categorical", "MultivariateNormal", "LogNormal", "Uniform"]
)
def test_under_compile(name):
    make = constructor(opgrad, name)

    def loss(*given):
        each = make(*given)
        return each.log_prob(each.rsample((3,)) if each.has_rsample else each.sample((3,))).sum()

    compiled, given = opgrad.compile(loss, fullgraph=True), parameters(opgrad, name)
    for seed in range(3):
        results = []
        for function in (loss, compiled):
            opgrad.manual_seed(seed)
            result = function(*given)
            results.append([result, *opgrad.autograd.grad(result, given)])
        opgrad.testing.assert_close(*results)


def test_validation():
    def density(scale):
        return d.Normal(0.0, scale).log_prob(scale)

    for function in (density, func.vmap(density), func.jacrev(density), opgrad.compile(density)):
        with pytest.raises(ValueError, match=r"scale of Normal .* GreaterThan\(lower_bound=0.0\)"):
            function(tensor([1.0, -1.0]))
    assert d.Normal(0.0, -1.0, validate_args=False).log_prob(tensor(0.0)).isnan()
    for cause, call in {
        "support of Gamma": lambda: d.Gamma(1.0, 1.0).log_prob(tensor(-1.0)),
        "support of Categorical": lambda: d.Categorical(opgrad.ones(3)).log_prob(tensor(3)),
        "must be a tensor": lambda: d.Normal(0, 1).log_prob(0.5),
        "does not fit": lambda: d.Dirichlet(opgrad.ones(3)).log_prob(opgrad.ones(2) / 2),
        "exactly one": lambda: d.Bernoulli(0.5, 0.0),
        "PositiveDefinite": lambda: d.MultivariateNormal(opgrad.ones(2), -opgrad.eye(2)),
        "tensors or numbers": lambda: d.Normal([0.0], 1),
        "df of Wishart": lambda: d.Wishart(1.0, opgrad.eye(3)),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()


def test_impossible_outcomes():
    logits = tensor([0.0, -math.inf, 1.0], requires_grad=True)
    masked, full = d.Categorical(logits=logits), d.Categorical(opgrad.ones(3))
    total = masked.entropy() + d.kl_divergence(masked, full) + masked.log_prob(tensor(0))
    assert total.item() == pytest.approx(math.log(3) - math.log1p(math.e))
    assert opgrad.autograd.grad(total, logits)[0].isfinite().all()
    assert d.kl_divergence(full, masked) == math.inf
    assert d.kl_divergence(d.Bernoulli(0.0), d.Bernoulli(0.0)) == 0
    assert d.Poisson(0.0).log_prob(tensor(0.0)) == 0
    assert d.NegativeBinomial(0, 0.5).log_prob(tensor([0.0, 1.0])).tolist() == [0, -math.inf]


def test_divergences_are_mean_log_ratios():
    draws, count = {}, 0
    for names, p, q in pairs(opgrad):
        try:
            divergence = d.kl_divergence(p, q)
        except NotImplementedError:
            continue
        count += 1
        assert divergence.shape == opgrad.broadcast_shapes(p.batch_shape, q.batch_shape), names
        key = names[0], divergence.shape
        if key not in draws:
            x = p.expand(divergence.shape).sample((DRAWS,))
            draws[key] = x, p.log_prob(x)
        x, log_p = draws[key]
        inside = q.support.check(x)
        assert divergence[~inside.all(0)].isinf().all(), names
        if divergence.isfinite().all() and names[1] != "Gumbel":  # whose log-ratio has a long tail
            assert_mean(log_p - q.log_prob(x), divergence, names)
    assert count > 100


def test_a_distribution_of_ones_own():
    class Wait(d.ExponentialFamily):
        arg_constraints = {"rate": constraints.positive}  # noqa: RUF012
        _mean_carrier_measure = 0
        _natural_params = property(lambda self: (-self.rate,))

        def __init__(self, rate):
            self.rate = rate
            super().__init__(rate.shape)

        def _log_normalizer(self, x):
            return -(-x).log()

    rate = tensor([0.5, 2.0], requires_grad=True)
    results = []
    for kind in (Wait, d.Exponential):
        total = kind(rate).entropy() + d.kl_divergence(kind(rate), kind(rate[0] ** 2))
        results.append([total, *opgrad.autograd.grad(total.sum(), rate)])
    opgrad.testing.assert_close(*results)
    with pytest.raises(NotImplementedError, match="from Wait to Normal"):
        d.kl_divergence(Wait(rate), d.Normal(0, 1))
    d.register_kl(Wait, d.Normal)(lambda p, q: p.rate)
    assert d.kl_divergence(Wait(rate), d.Normal(0, 1)) is rate


@pytest.mark.parametrize("name", TRANSFORMS)
def test_transforms(name):
    transform, x = transform_and_input(opgrad, name)
    y = transform(x)
    assert transform.codomain.check(y).all()
    assert (transform.forward_shape(x.shape), transform.inverse_shape(y.shape)) == (
        y.shape,
        x.shape,
    )
    assert transform.inv.inv == transform != transform.inv
    assert_allclose(values(transform(transform.inv(y + 0))), values(y), atol=1e-12)
    if transform.bijective:
        jacobian = func.jacrev(transform)(x[0].detach())
        if name == "CorrCholesky":
            jacobian = d.utils.tril_matrix_to_vec(jacobian.movedim(-1, 0), -1)
        square = jacobian.reshape(-1, x[0].numel())[: x[0].numel()]
        found = transform.log_abs_det_jacobian(x, y)[0].sum()
        assert found.item() == pytest.approx(opgrad.linalg.slogdet(square)[1].item())


def test_a_cache_inverts_what_has_saturated():
    squashed = d.TransformedDistribution(d.Normal(30.0, 1.0), d.TanhTransform(cache_size=1))
    assert squashed.log_prob(squashed.sample((3,))).isfinite().all()


def test_registries_reach_their_sets():
    c, x = constraints, opgrad.randn(2, 3, 3, dtype=opgrad.float64)
    shared = [c.real, c.positive, c.less_than(-1.0), c.interval(x[0], x[0] + 1), c.unit_interval]
    shared += [c.simplex, c.corr_cholesky, c.independent(c.greater_than_eq(2), 2)]
    shared += [c.cat([c.positive, c.less_than(0)], -1, [1, 2]), c.stack([c.positive, c.real])]
    for each in shared:
        assert each.check(d.biject_to(each)(x)).all()
    for each in (*shared, c.lower_cholesky, c.positive_definite, c.positive_semidefinite):
        assert each.check(d.transform_to(each)(x)).all()
        assert each is c.real or not each.check(x + 5 * opgrad.randn_like(x)).all()
    with pytest.raises(NotImplementedError, match="Boolean"):
        d.biject_to(c.boolean)


@pytest.mark.parametrize("diag", range(-3, 4))
def test_triangles_as_vectors(diag):
    matrix = opgrad.randn(2, 4, 4)
    vector = d.utils.tril_matrix_to_vec(matrix, diag)
    assert np.array_equal(d.utils.vec_to_tril_matrix(vector, diag), matrix.tril(diag))
