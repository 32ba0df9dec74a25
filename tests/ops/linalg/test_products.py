import math

import numpy as np
import pytest

import opgrad
from opgrad import linalg
from opgrad.func import grad, vmap
from opgrad.nn import functional
from opgrad.testing import assert_close


def test_einsum_matches_numpy_on_random_equations(rng):
    for _ in range(200):
        lengths = dict(zip("abcdE", rng.integers(0, 4, 5), strict=True))
        terms = [
            "".join(rng.choice(list(lengths), rng.integers(4))) for _ in range(rng.integers(1, 5))
        ]
        arrays = [rng.normal(size=[2, *[lengths[letter] for letter in term]]) for term in terms]
        arrays[0] = arrays[0][:1]
        equation = ",".join(f"...{term}" for term in terms)
        if rng.random() < 0.5:
            used = sorted(set("".join(terms)))
            equation += "->" + "".join(rng.permutation(used)[: rng.integers(4)]) + "..."
        found = opgrad.einsum(equation, *map(opgrad.tensor, arrays))
        np.testing.assert_allclose(
            found.numpy(), np.einsum(equation, *arrays), atol=1e-10, strict=True
        )


def test_einsum_takes_lists_of_subscripts(rng):
    a, b = opgrad.tensor(rng.normal(size=(2, 3, 4))), opgrad.tensor(rng.normal(size=(4, 5)))
    assert_close(opgrad.einsum(a, [..., 0, 1], b, [1, 30], [..., 30, 0]), (a @ b).mT)
    assert_close(opgrad.einsum(b, [1, 0]), b.T)


def test_einsum_avoids_the_outer_product_of_unrelated_operands():
    long = opgrad.ones(10**6, dtype=opgrad.float64)
    assert opgrad.einsum("i,j,i,j", long, long, long, long).item() == 1e12


def test_multi_dot_avoids_the_large_intermediate():
    column = opgrad.ones(10**6, 1, dtype=opgrad.float64)
    assert_close(linalg.multi_dot([column, column.T, column]), column * 1e6)


def test_a_beta_of_zero_hides_nans_and_gives_a_zero_gradient():
    ignored = opgrad.full((2, 2), math.nan, requires_grad=True)
    found = opgrad.addmm(ignored, opgrad.eye(2), opgrad.eye(2), beta=0)
    found.sum().backward()
    assert_close(found, opgrad.eye(2))
    assert_close(ignored.grad, opgrad.zeros(2, 2))


def test_the_weight_gradient_of_linear_is_contiguous():
    weight = opgrad.ones(2, 4, requires_grad=True)
    (found,) = opgrad.autograd.grad(functional.linear(opgrad.ones(3, 4), weight).sum(), weight)
    assert found.is_contiguous()


@pytest.mark.parametrize("order", [2, 1, 3, 1.5, 0.5, -1, math.inf])
def test_a_norm_is_flat_at_the_origin_to_second_order(order):
    slope = grad(lambda x: linalg.vector_norm(x, order))
    origin = opgrad.zeros(3)
    assert_close(slope(origin), origin)
    assert_close(grad(lambda x: slope(x).sum())(origin), origin)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_a_norm_survives_squares_out_of_range(scale):
    rows = opgrad.tensor([[3 * scale, 4 * scale], [0, 0], [3, 4]])
    assert_close(rows.norm(dim=1), opgrad.tensor([5 * scale, 0, 5]), atol=0, rtol=1e-6)
    assert_close(vmap(grad(opgrad.norm))(rows), opgrad.tensor([[0.6, 0.8], [0, 0], [0.6, 0.8]]))


def test_einsum_keeps_the_dtype_of_integer_operands():
    counts = opgrad.ones(2, 3, dtype=opgrad.int32)
    assert_close(
        opgrad.einsum("ij,kj->k", counts, counts), opgrad.full((2,), 6, dtype=opgrad.int32)
    )
