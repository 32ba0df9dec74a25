import numpy as np
import pytest
import scipy.special

from opgrad_runtime.arrays import casts, fast
from opgrad_runtime.kernels.pointwise import bessel, gamma, polynomials, special_loops

pytest.importorskip("llvmlite")

TWINS = {
    "erfinv": (special_loops.erfinv, scipy.special.erfinv),
    "erfcx": (special_loops.erfcx, scipy.special.erfcx),
    "lgamma": (special_loops.lgamma, gamma.lgamma),
    "trigamma": (lambda x: special_loops.polygamma(1, x), lambda x: gamma.polygamma(1, x)),
    **{
        f"{kind}{order}": (
            lambda x, kind=kind, order=order: special_loops.bessel(x, kind, order),
            lambda x, kind=kind, order=order: bessel.evaluate(x, kind, order),
        )
        for kind, order in [("I", 0), ("I", 1), ("Ie", 0), ("Ie", 1), ("Ie", 2), ("J", 1)]
    },
}


@pytest.mark.parametrize("name", TWINS)
def test_float32_is_within_two_ulps(name, rng):
    loop, twin = TWINS[name]
    any_bits = rng.integers(0, 2**32, 20_000, np.uint32).view(np.float32)
    edges = np.array([0, 1, 2, 3, np.inf, np.nan, 1 - 2**-24, 1 + 2**-23, 2 - 2**-23, 2 + 2**-22])
    spread = [rng.uniform(-n, n, 20_000) for n in (1, 10, 100)]
    with np.errstate(all="ignore"), fast.forced():
        x = np.concatenate([any_bits, edges, -edges, *spread], dtype="f4")
        found, expected = loop(x), twin(x.astype("f8")).astype("f4")
    np.testing.assert_allclose(found, expected, rtol=2.0**-22, atol=2.0**-148)


@pytest.mark.parametrize("kind", ["T", "U", "V", "W", "H", "He", "P"])
def test_polynomials_agree_with_their_twin(kind, rng):
    x = np.array([*rng.uniform(-1.5, 1.5, 40), 0, 1, -1, 1e300, np.inf, -np.inf, np.nan])
    degree = np.array([-2, -1, -0.5, 0, 1, 1.5, 2, 3, 8, 40, np.inf, np.nan])[:, None]
    with np.errstate(all="ignore"), fast.forced():
        found = special_loops.polynomial(x, degree, kind, 0)
        expected = polynomials.derivative(x, degree, kind, 0)
    is_plain = np.isfinite(x) & (abs(x) < 2)
    np.testing.assert_allclose(found[:, is_plain], expected[:, is_plain], rtol=1e-10, atol=1e-11)
    np.testing.assert_allclose(found[6:], expected[6:], rtol=1e-10, atol=1e-11)


def test_float16_conversions_are_numpys(rng):
    every = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"), fast.forced():
        wide = every.astype(np.float32)
        ties = (wide[1:] + wide[:-1]) / 2
        any_bits = rng.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
        near = [np.nextafter(ties, np.float32(towards)) for towards in (0, np.inf)]
        single = np.concatenate([wide, ties, *near, any_bits, [65519.996, 65520]], dtype="f4")
        for source, dtype in ((every, np.float32), (single, np.float16)):
            found, expected = casts.converted(source, np.dtype(dtype)), source.astype(dtype)
            np.testing.assert_array_equal(found, expected, strict=True)
            np.testing.assert_array_equal(np.signbit(found), np.signbit(expected))
