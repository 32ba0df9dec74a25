"""The compiled matrix product, at every kind of edge and stride."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad_runtime.arrays import fast

product_loops = pytest.importorskip(
    "opgrad_runtime.kernels.linalg.products_loops", exc_type=ImportError
)

LAYOUTS = [
    lambda a: a,
    lambda a: a.mT.copy().mT,
    lambda a: np.repeat(a, 2, -1)[..., ::2],
    lambda a: a[..., ::-1, :].copy()[..., ::-1, :],
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_it_matches_numpy(rng, dtype):
    for _ in range(60):
        m, k, n = (int(rng.integers(1, rng.choice([8, 70, 600]))) for _ in range(3))
        batches = [((), ()), ((3,), ()), ((2, 1), (5,))][rng.integers(3) * (m * n < 5000)]
        left, right = (
            LAYOUTS[rng.integers(4)](rng.normal(size=batch + shape).astype(dtype))
            for batch, shape in zip(batches, [(m, k), (k, n)], strict=True)
        )
        bias = rng.normal(size=n).astype(dtype) if rng.random() < 0.5 else None
        with fast.forced():
            found = product_loops.matmul(left, right, bias, work=100)
        expected = left.astype(float) @ right + (0 if bias is None else bias)
        assert_allclose(found, expected, atol=np.finfo(dtype).eps * 8 * (k + 1))


def test_padding_does_not_spread_nan():
    left, right = opgrad.ones(70, 130), opgrad.ones(130, 70)
    left[69, 0], right[0, 69] = opgrad.inf, opgrad.nan
    product = left @ right
    assert (product[:69, :69] == 130).all()
    assert product[69, :69].isinf().all()
    assert product[:, 69].isnan().all()


def test_a_long_product_keeps_its_digits():
    left, right = np.full((6, 50_000), 0.1, "float32"), np.ones((50_000, 64), "float32")
    with fast.forced():
        found = product_loops.matmul(left, right, None, work=100)
    assert_allclose(found, 5000, rtol=2e-5)
