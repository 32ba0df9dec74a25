"""Operators with a path of their own for large input, against their plain one."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad_runtime.arrays import fast


def both(call):
    with fast.disabled():
        expected = call().numpy()
    return call().numpy(), expected


@pytest.mark.parametrize("name", ["nansum", "nanmean", "amax", "amin", "norm", "count_nonzero"])
def test_reductions_of_any_layout(name, rng, forced):
    source = rng.normal(size=(19, 9, 21)).astype(np.float32)
    source[rng.random(source.shape) < 0.1] = 0
    source[rng.random(source.shape) < 0.002] = np.nan
    for array in (source, source.transpose(2, 0, 1), source[:, 1:, ::2]):
        for dims in (d for n in (1, 2, 3) for d in itertools.combinations(range(3), n)):
            x = opgrad.from_numpy(array)
            found, expected = both(lambda x=x, dims=dims: getattr(opgrad, name)(x, dim=dims))
            assert_allclose(found, expected, rtol=1e-5, atol=1e-5, strict=True)
    if name in ("nansum", "nanmean", "norm"):
        assert {"sums.rows", "sums.columns"} <= set(forced)


@pytest.mark.parametrize("size", [1e30, 1e-30])
def test_norms_and_products_survive_extreme_elements(size, forced):
    assert opgrad.full((400,), size).norm().item() == pytest.approx(20 * size, rel=1e-6, abs=0)
    factors = opgrad.tensor([size, 1 / size] * 2048)
    assert factors.prod().item() == pytest.approx(1, rel=1e-3)


@pytest.mark.parametrize("dtype", [None, opgrad.float64, opgrad.int64])
def test_ranges_are_the_same_to_the_bit(dtype, forced):
    calls = [
        lambda: opgrad.arange(2**53, 2**53 + 300, 3, dtype=dtype),
        lambda: opgrad.arange(-7.3, 400, 1.7, dtype=dtype),
        *(lambda n=n: opgrad.linspace(-3.3, 71, n, dtype=dtype) for n in (1, 2, 100, 101)),
    ]
    for call in calls:
        assert_array_equal(*both(call), strict=True)
    assert "ranges.ramp" in forced


@pytest.mark.parametrize("name", ["hann", "blackman", "bartlett"])
def test_windows(name, forced):
    window = getattr(opgrad.signal.windows, name)
    assert_allclose(*both(lambda: window(301, dtype=opgrad.float64)), atol=1e-15, strict=True)
    assert {"plus_cosine", "triangle"} & set(forced)


@pytest.mark.parametrize("length", [1, 2, 3, 64, 65, 5000])
def test_a_seed_gives_the_same_permutation_and_later_draws(length, seed, forced):
    def draws():
        generator = opgrad.Generator().manual_seed(seed)
        order = opgrad.randperm(length, generator=generator)
        return opgrad.cat([order, opgrad.randint(1000, (5,), generator=generator)])

    assert_array_equal(*both(draws), strict=True)
    assert ("randperm" in forced) == (length > 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("beyond", [(0, 0), (1, 0), (0, 1)])
def test_ldexp_at_the_ends_of_the_exponents(beyond, dtype, rng, forced):
    info = np.finfo(dtype)
    exponent = np.arange(info.minexp - beyond[0], info.maxexp + beyond[1])
    x = opgrad.tensor(rng.normal(size=len(exponent)).astype(dtype))
    assert_array_equal(*both(lambda: opgrad.ldexp(x, opgrad.tensor(exponent))), strict=True)


@pytest.mark.parametrize("norm", ["backward", "forward", "ortho"])
@pytest.mark.parametrize("name", ["fft", "ifft"])
def test_the_whole_spectrum_of_a_real_signal(name, norm, rng, forced):
    signal = rng.normal(size=(1, 2, 7, 8))
    for dim in range(4):
        found = getattr(opgrad.fft, name)(opgrad.tensor(signal), dim=dim, norm=norm).numpy()
        assert_allclose(
            found, getattr(np.fft, name)(signal, None, dim, norm), 0, 1e-13, strict=True
        )


def test_ldexp_with_exponents_beyond_int32(forced):
    x = opgrad.tensor([5e-324, 1e308, 3.0, 3.0, 0.0], dtype=opgrad.float64)
    exponent = opgrad.tensor([2097, -2097, 2**40, -(2**40), 2**40])
    assert_array_equal(*both(lambda: opgrad.ldexp(x, exponent)), strict=True)


@pytest.mark.parametrize("dtype", [opgrad.float16, opgrad.float64, opgrad.int16, opgrad.bool])
def test_casts(dtype, forced):
    x = opgrad.randn(40, 30) * 9
    assert_array_equal(*both(lambda: x.to(dtype)), strict=True)


GRADIENTS = {
    "logit backward": lambda x: opgrad.logit(x / 20, 0.1),
    "gated backward": opgrad.nn.functional.glu,
    "special.erfcx": opgrad.special.log_ndtr,
    "float16": opgrad.Tensor.half,
}


@pytest.mark.parametrize("loop", GRADIENTS)
def test_gradients(loop, forced):
    x = opgrad.linspace(-30, 10, 400, requires_grad=True)
    y = GRADIENTS[loop](x)
    found, expected = both(lambda: opgrad.autograd.grad(y, x, opgrad.ones_like(y), True)[0])
    assert_allclose(found, expected, rtol=1e-5, atol=1e-5, strict=True)
    assert loop in forced


@pytest.mark.parametrize("size", [70_001, 600_001])
@pytest.mark.parametrize("name", ["multiply", "bitwise_xor", "less", "gcd"])
def test_ufuncs_without_a_loop(name, size, rng):
    left, right = rng.integers(-99, 99, (2, size))
    for other in (right, np.array(6)):
        found = getattr(opgrad, name)(opgrad.from_numpy(left), opgrad.from_numpy(other))
        assert_array_equal(found.numpy(), getattr(np, name)(left, other), strict=True)
