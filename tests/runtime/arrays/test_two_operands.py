import numpy as np
import pytest

import opgrad
from opgrad_runtime.arrays import fast

pytest.importorskip("llvmlite")


def operands(rng, dtype, any_quotient):
    info = np.finfo(dtype)
    sizes = [0, 0.1, 1, 3, 6, np.nan]
    if any_quotient:
        sizes += [info.smallest_subnormal, info.tiny, info.max, np.inf]
    edges = np.array(np.meshgrid(*[[*sizes, *(-float(size) for size in sizes)]] * 2)).reshape(2, -1)
    scale = 2.0 ** rng.integers(info.minexp - 10, info.maxexp - 22, 20_000)
    y = (rng.uniform(1, 2, 20_000) * rng.choice([-1, 1], 20_000) * scale).astype(dtype)
    whole = rng.integers(-(2**20), 2**20, 20_000) >> rng.integers(0, 21, 20_000)
    x = y * (whole + rng.choice([0, 0.5, 0.3], 20_000))
    return np.concatenate([edges, [x, y], [[2, -2], [np.inf, np.inf]]], axis=1, dtype=dtype)


def fused(name, x, y):
    before = fast.runs[name]
    with fast.forced():
        found = getattr(opgrad, name)(opgrad.tensor(x), opgrad.tensor(y)).numpy()
    assert fast.runs[name] == before + 1
    return found


@pytest.mark.parametrize("any_quotient", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide", "nextafter"])
def test_exactly_as_numpy(name, dtype, any_quotient, rng):
    x, y = operands(rng, dtype, any_quotient)
    with np.errstate(all="ignore"):
        found, expected = fused(name, x, y), getattr(np, name)(x, y)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["hypot", "logaddexp2"])
def test_nearly_as_numpy(name, dtype, rng):
    x, y = operands(rng, dtype, any_quotient=True)
    with np.errstate(all="ignore"):
        found, expected = fused(name, x, y), getattr(np, name)(x, y)
        finite = np.isfinite(expected)
        # logaddexp2 ends with a sum, which may cancel.
        unit = np.spacing(abs(expected)) if name == "hypot" else 2 * np.spacing(abs(expected) + 1)
        assert not (abs(found - expected) > 1.5 * unit)[finite].any()
    assert np.isfinite(found[finite]).all()
    np.testing.assert_array_equal(found[~finite], expected[~finite])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_angle_of_a_point(dtype, rng):
    nearby = rng.normal(size=(2, 20_000))
    y, x = np.concatenate([operands(rng, dtype, any_quotient=True), nearby], 1, dtype=dtype)
    with np.errstate(all="ignore"):
        found, exact = fused("atan2", y, x), np.arctan2(y.astype(np.longdouble), x)
        assert not (abs(found - exact) > 2.5 * np.spacing(abs(found))).any()
    known = ~np.isnan(exact)
    np.testing.assert_array_equal(~np.isnan(found), known)
    np.testing.assert_array_equal(np.signbit(found[known]), np.signbit(exact[known]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers_are_within_an_ulp(dtype, rng):
    mpmath, info = pytest.importorskip("mpmath"), np.finfo(dtype)
    anywhere = 2 ** rng.uniform(info.minexp - 20, info.maxexp - 1, 1000)
    x = np.concatenate([anywhere, rng.uniform(0.5, 2, 2000), rng.normal(1, 1e-3, 500)], dtype=dtype)
    x = x[x != 1]
    y = (rng.uniform(info.minexp - 20, info.maxexp - 1, len(x)) / np.log2(x)).astype(dtype)
    with mpmath.workdps(40):
        for *pair, found in np.stack([x, y, fused("pow", x, y)], 1).tolist():
            exact = mpmath.power(*pair)
            assert abs(found - exact) <= float(np.spacing(dtype(exact))), pair


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_powers_and_edges(dtype):
    info = np.finfo(dtype)
    whole = [(x, y, x**y) for x in range(-200, 200) for y in range(54)]
    x, y, expected = np.array([row for row in whole if abs(row[2]) < 2**info.nmant], dtype).T
    np.testing.assert_array_equal(fused("pow", x, y), expected)

    sizes = [
        0,
        info.smallest_subnormal,
        0.5,
        1,
        2,
        3,
        2.0**info.nmant + 1,
        info.max,
        np.inf,
        np.nan,
    ]
    x, y = np.array(np.meshgrid(*[[*sizes, *(-float(s) for s in sizes)]] * 2), dtype).reshape(2, -1)
    with np.errstate(all="ignore"):
        found, expected = fused("pow", x, y), np.power(x, y)
    np.testing.assert_allclose(found, expected, rtol=2 * info.eps)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))
