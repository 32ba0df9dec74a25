"""The error bounds that docs/compiled-kernels.md states, and the edges."""

import numpy as np
import pytest
import scipy.special

from opgrad_loops.backends.llvm import elementary
from opgrad_runtime.arrays import fast

pytest.importorskip("llvmlite")
mpmath = pytest.importorskip("mpmath")

# name: bound in ulps, the function in float64, the function at any precision
FUNCTIONS = {
    "exp": (1.5, np.exp, mpmath.exp),
    "exp2": (1.5, np.exp2, lambda x: 2**x),
    "gaussian": (1.5, lambda x: np.exp(-x * x), lambda x: mpmath.exp(-x * x)),
    "log": (1.5, np.log, mpmath.log),
    "log1p": (1.5, np.log1p, mpmath.log1p),
    "log2": (2, np.log2, lambda x: mpmath.log(x, 2)),
    "log10": (2, np.log10, mpmath.log10),
    "cosh": (2, np.cosh, mpmath.cosh),
    "sinh": (3, np.sinh, mpmath.sinh),
    "expm1": (2.5, np.expm1, mpmath.expm1),
    "erf": (2.5, scipy.special.erf, mpmath.erf),
    "tanh": (3.5, np.tanh, mpmath.tanh),
    "sigmoid": (3.5, scipy.special.expit, lambda x: 1 / (1 + mpmath.exp(-x))),
    "arctan": (2.5, np.arctan, mpmath.atan),
    "arcsin": (3, np.arcsin, mpmath.asin),
    "arccos": (3, np.arccos, mpmath.acos),
    "arcsinh": (2.5, np.arcsinh, mpmath.asinh),
    "arccosh": (3, np.arccosh, mpmath.acosh),
    "arctanh": (2.5, np.arctanh, mpmath.atanh),
    "erfc": (6, scipy.special.erfc, mpmath.erfc),
}
ANGULAR = {
    "sin": (2.5, np.sin, mpmath.sin),
    "cos": (2.5, np.cos, mpmath.cos),
    "tan": (4, np.tan, mpmath.tan),
}


@fast.loop(reassociate=True)  # which must not reach the function's own arithmetic
def each(start, stop, function, x, out):
    for i in range(start, stop):
        out[i] = function(x[i])


def apply(name, x):
    out = np.empty_like(x)
    each(0, len(x), getattr(elementary, name), x, out)
    return out


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32_error(name, rng):
    bound, reference, _ = FUNCTIONS[name]
    any_bits = rng.integers(0, 2**32, 500_000, np.uint32).view(np.float32)
    x = np.concatenate([any_bits, *(rng.uniform(-n, n, 200_000) for n in (1, 11, 105))], dtype="f4")
    with np.errstate(all="ignore"):
        exact = reference(x.astype(np.float64))
        rounded, found = exact.astype(np.float32), apply(name, x)
        finite = np.isfinite(rounded)
        ulps = abs(found - exact)[finite] / np.spacing(abs(rounded[finite]))
    np.testing.assert_array_equal(found[~finite], rounded[~finite])
    assert ulps.max() <= bound


@pytest.mark.parametrize("name", FUNCTIONS)
def test_float64_error(name, rng):
    bound, reference, precise = FUNCTIONS[name]
    decades = 300 if name.startswith(("log", "arc")) else 2
    spread = rng.choice([-1, 1], 400) * 10 ** rng.uniform(-320, decades, 400)
    x = np.concatenate([spread, *(rng.uniform(-n, n, 400) for n in (1, 4, 28, 750))])
    with np.errstate(all="ignore"):
        x = x[np.isfinite(reference(x))]
    with mpmath.workdps(40):
        for point, found in zip(x, apply(name, x), strict=True):
            exact = precise(mpmath.mpf(point))
            assert abs(found - exact) / np.spacing(abs(float(exact))) <= bound, point


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_edges(name, dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 1, 2, info.max, np.inf, np.nan]
    x = np.array([*sizes, *(-float(size) for size in sizes)], dtype)
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[name][1](x.astype(np.float64)).astype(dtype)
    found = apply(name, x)
    np.testing.assert_allclose(found, expected, rtol=6 * info.eps)
    np.testing.assert_array_equal(np.signbit(found[found == 0]), np.signbit(expected[found == 0]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ANGULAR)
def test_angles(name, dtype, rng):
    bound, reference, precise = ANGULAR[name]
    near_zeros = rng.integers(1, 2**25, 500) * (np.pi / 2)
    spread = [rng.uniform(-n, n, 500) for n in (1, 10, elementary.LARGEST_ANGLE)]
    x = np.concatenate([near_zeros, *spread], dtype=dtype)
    with mpmath.workdps(60):
        for point, found in zip(x.tolist(), apply(name, x).tolist(), strict=True):
            exact = precise(point)
            assert abs(found - exact) <= bound * float(np.spacing(dtype(abs(exact)))), point
    zeros = np.array([0.0, -0.0], dtype)
    assert apply(name, zeros).tobytes() == reference(zeros).tobytes()
    assert np.isnan(apply(name, np.array([np.nan, np.inf, -np.inf, 1e9], dtype))).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_logarithms_of_powers_of_their_base_are_whole(dtype):
    for name, base, most in (("log2", 2, 127), ("log10", 10, 10 if dtype is np.float32 else 22)):
        x = np.array([float(base**n) for n in range(most + 1)], dtype)
        assert apply(name, x).tolist() == list(range(most + 1))
