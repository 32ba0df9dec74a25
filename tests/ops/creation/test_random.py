"""Distributions, seeding, and randomness under vmap."""

import copy
import math
import pickle

import numpy as np
import pytest
from scipy import stats

import opgrad
import opgrad.nn.functional as F
from opgrad.func import vmap

COUNT = 20_000
UNLIKELY = 1e-6  # the chance that one right distribution fails for a given seed
WEIGHTS = [1.0, 0.0, 3.0, 4.0, 2.0, 0.0]


def blank(dtype=opgrad.float32):
    return opgrad.zeros(COUNT, dtype=dtype)


def proportional_to(weights):
    return stats.rv_discrete(values=(range(len(weights)), np.divide(weights, sum(weights))))


def rows():
    return opgrad.tensor(WEIGHTS).expand(COUNT, -1)


CONTINUOUS = {
    "rand": (lambda: opgrad.rand(COUNT), stats.uniform()),
    "rand complex": (lambda: opgrad.rand(COUNT, dtype=opgrad.complex64).imag, stats.uniform()),
    "rand_like": (lambda: opgrad.rand_like(blank(opgrad.float64)), stats.uniform()),
    "randn": (lambda: opgrad.randn(COUNT), stats.norm()),
    "randn complex": (
        lambda: opgrad.randn(COUNT, dtype=opgrad.complex128).real,
        stats.norm(0, math.sqrt(0.5)),
    ),
    "randn_like": (lambda: opgrad.randn_like(blank()), stats.norm()),
    "normal": (lambda: opgrad.normal(blank() + 1, 3.0), stats.norm(1, 3)),
    "normal by std": (lambda: opgrad.normal(1.0, blank() + 3), stats.norm(1, 3)),
    "normal by size": (lambda: opgrad.normal(1.0, 3.0, (COUNT,)), stats.norm(1, 3)),
    "uniform_": (lambda: blank().uniform_(-1, 3), stats.uniform(-1, 4)),
    "normal_": (lambda: blank().normal_(1, 3), stats.norm(1, 3)),
    "log_normal_": (lambda: blank().log_normal_(1, 0.5), stats.lognorm(0.5, scale=math.e)),
    "exponential_": (lambda: blank().exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: blank().cauchy_(1, 3), stats.cauchy(1, 3)),
    "rrelu": (lambda: -F.rrelu(blank() - 1, 0.25, 0.75, True), stats.uniform(0.25, 0.5)),
}
DISCRETE = {
    "randint": (lambda: opgrad.randint(-2, 3, (COUNT,)), stats.randint(-2, 3)),
    "randint_like": (lambda: opgrad.randint_like(blank(), 4), stats.randint(0, 4)),
    "random_": (lambda: blank().random_(3, 7), stats.randint(3, 7)),
    "random_ to the limit": (lambda: blank(opgrad.int8).random_(), stats.randint(0, 128)),
    "bernoulli": (lambda: opgrad.bernoulli(blank() + 0.3), stats.bernoulli(0.3)),
    "bernoulli_": (lambda: blank(opgrad.bool).bernoulli_(0.3), stats.bernoulli(0.3)),
    "bernoulli_ each": (lambda: blank().bernoulli_(blank() + 0.3), stats.bernoulli(0.3)),
    "geometric_": (lambda: blank().geometric_(0.3), stats.geom(0.3)),
    "poisson": (lambda: opgrad.poisson(blank() + 2.5), stats.poisson(2.5)),
    "binomial": (lambda: opgrad.binomial(blank() + 6, blank() + 0.3), stats.binom(6, 0.3)),
    "randperm": (
        lambda: vmap(lambda _: opgrad.randperm(5)[1], randomness="different")(blank()),
        stats.randint(0, 5),
    ),
    "multinomial": (lambda: rows()[0].multinomial(COUNT, True), proportional_to(WEIGHTS)),
    "multinomial by rows": (lambda: rows().multinomial(1)[:, 0], proportional_to(WEIGHTS)),
    "multinomial, no replacement": (lambda: rows().multinomial(3)[:, 0], proportional_to(WEIGHTS)),
    "gumbel_softmax": (
        lambda: F.gumbel_softmax(rows().log(), hard=True).argmax(1),
        proportional_to(WEIGHTS),
    ),
    "dropout": (lambda: F.dropout(blank() + 0.25, 0.75), stats.bernoulli(0.25)),
}
DRAWS = {name: draw for name, (draw, _) in (CONTINUOUS | DISCRETE).items()}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name):
    draw, distribution = CONTINUOUS[name]
    assert stats.kstest(draw().numpy(), distribution.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    draw, distribution = DISCRETE[name]
    values, counts = np.unique(draw().double().numpy(), return_counts=True)
    assert (distribution.pmf(values) > 0).all()
    bound = math.sqrt(math.log(2 / UNLIKELY) / (2 * COUNT))  # Dvoretzky, Kiefer and Wolfowitz
    assert abs(counts.cumsum() / COUNT - distribution.cdf(values)).max() < bound


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_repeats_the_draws_and_the_stream_moves_on(name, seed):
    first, second = DRAWS[name]().tolist(), DRAWS[name]().tolist()
    opgrad.manual_seed(seed)
    assert DRAWS[name]().tolist() == first != second


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1000, 1001)])
def test_rounding_never_reaches_the_open_end(low, high):
    draws = blank(opgrad.float16).uniform_(low, high).numpy()
    assert low <= draws.min() <= draws.max() < high


def test_drawing_without_replacement_never_repeats():
    assert (np.sort(rows().multinomial(4).numpy()) == [0, 2, 3, 4]).all()
    assert sorted(opgrad.randperm(50).tolist()) == list(range(50))
    with pytest.raises(RuntimeError, match="5 weights above zero"):
        rows().multinomial(5)


def test_a_refused_draw_leaves_the_tensor_alone():
    x = opgrad.ones(3)
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        x.bernoulli_(opgrad.tensor([0.5, 0.5, math.nan]))
    assert x.tolist() == [1, 1, 1]


def test_a_generator_is_a_stream_of_its_own(seed):
    generator = opgrad.Generator().manual_seed(seed)
    own = opgrad.randn(4, generator=generator).tolist()
    assert opgrad.randn(4).tolist() == own
    assert generator.initial_seed() == seed


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        opgrad.Generator.clone_state,
        lambda generator: pickle.loads(pickle.dumps(generator)),
        lambda generator: opgrad.Generator().set_state(generator.get_state()),
    ],
)
def test_a_copy_of_a_generator_goes_on_from_the_same_place(duplicate, seed):
    generator = opgrad.Generator().manual_seed(seed)
    opgrad.rand(3, generator=generator)  # an odd count leaves 32 bits over
    twin = duplicate(generator)
    assert opgrad.rand(5, generator=twin).tolist() == opgrad.rand(5, generator=generator).tolist()
    assert twin.initial_seed() == seed


def test_the_default_state_is_restored_and_survives_a_bad_one():
    state, expected = opgrad.get_rng_state(), opgrad.rand(3).tolist()
    opgrad.set_rng_state(state)
    with pytest.raises(TypeError, match="uint8"):
        opgrad.set_rng_state(state.float())
    with pytest.raises(RuntimeError, match="bytes"):
        opgrad.set_rng_state(state[1:])
    with pytest.raises(RuntimeError, match="not a generator's state"):
        opgrad.set_rng_state(opgrad.zeros_like(state))
    assert opgrad.rand(3).tolist() == expected


PER_SAMPLE = {
    "randn": lambda x: opgrad.randn(64),
    "rand_like": opgrad.rand_like,
    "randint": lambda x: opgrad.randint(9, (64,)),
    "randperm": lambda x: opgrad.randperm(64),
    "normal": lambda x: opgrad.normal(x, x),
    "bernoulli": opgrad.bernoulli,
    "poisson": lambda x: opgrad.poisson(opgrad.ones(64)),
    "multinomial": lambda x: x.multinomial(30),
    "exponential_": lambda x: x.clone().exponential_(),
    "uniform_ on a new tensor": lambda x: opgrad.empty(64).uniform_(),
    "dropout": F.dropout,
}


@pytest.mark.parametrize("name", PER_SAMPLE)
def test_vmap_applies_its_randomness(name):
    batch, draw = opgrad.full((2, 64), 0.5), PER_SAMPLE[name]
    first, second = vmap(draw, randomness="same")(batch).tolist()
    assert first == second
    first, second = vmap(draw, randomness="different")(batch).tolist()
    assert first != second
    with pytest.raises(RuntimeError, match="randomness"):
        vmap(draw)(batch)


def test_each_level_of_vmap_has_its_own_randomness():
    inner = vmap(opgrad.rand_like, randomness="same")
    draws = vmap(inner, randomness="different")(opgrad.zeros(2, 2, 8)).tolist()
    assert draws[0][0] == draws[0][1] != draws[1][0] == draws[1][1]


@pytest.mark.parametrize("inplace", [False, True])
def test_the_gradient_of_dropout_follows_its_mask(inplace):
    x = opgrad.ones(100, requires_grad=True)
    result = F.dropout(x * 1, 0.5, inplace=inplace)
    result.sum().backward()
    assert x.grad.tolist() == result.tolist()
    assert set(result.tolist()) == {0, 2}


def test_dropout_in_place_writes_nothing_outside_training():
    x = opgrad.zeros(2, requires_grad=True)
    F.dropout(x.exp(), training=False, inplace=True).sum().backward()
    assert x.grad.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("dropout", "shape", "leading"),
    [
        (F.dropout1d, (8, 8, 3), 2),
        (F.dropout1d, (64, 3), 1),
        (F.dropout2d, (8, 8, 2, 3), 2),
        (F.dropout3d, (8, 8, 2, 2, 2), 2),
        (F.dropout3d, (64, 2, 2, 2), 1),
        (F.feature_alpha_dropout, (8, 8, 3), 2),
    ],
)
def test_channel_dropouts_take_whole_channels(dropout, shape, leading):
    channels = dropout(opgrad.ones(shape), 0.5, True).flatten(leading).numpy()
    assert (channels == channels[..., :1]).all()
    for axis in range(leading):
        assert np.ptp(channels, axis).any()


def test_alpha_dropout_keeps_mean_and_variance():
    result = F.alpha_dropout(opgrad.randn(10 * COUNT), 0.3, training=True).numpy()
    assert (result.mean(), result.var()) == pytest.approx((0, 1), abs=0.02)


def test_hard_gumbel_softmax_has_the_gradient_of_the_soft_one(seed):
    def gradient(hard):
        opgrad.manual_seed(seed)
        first = opgrad.func.grad(lambda x: F.gumbel_softmax(x, hard=hard)[0])
        return first(opgrad.zeros(3)).tolist()

    assert gradient(True) == gradient(False) != [0, 0, 0]


def test_a_fork_leaves_the_random_stream_where_it_was():
    with opgrad.random.fork_rng():
        inside = opgrad.rand(3)
    assert opgrad.rand(3).equal(inside)


def test_normals_that_share_their_bits_are_independent():
    count = 2**15
    draws = opgrad.randn(41 * count + 1).numpy()
    first, second = draws[:-1].reshape(-1, 2, count // 2).swapaxes(0, 1).reshape(2, -1)
    assert stats.kstest(first**2 + second**2, stats.chi2(2).cdf).pvalue > UNLIKELY
    assert stats.kstest(first / second, stats.cauchy().cdf).pvalue > UNLIKELY
    tails = stats.binomtest(int((abs(draws) > 4).sum()), draws.size, 2 * stats.norm.sf(4))
    assert tails.pvalue > UNLIKELY and 0 < abs(draws[-1]) < 7
