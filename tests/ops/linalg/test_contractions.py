import numpy as np

import opgrad
from opgrad import linalg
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


def test_einsum_keeps_the_dtype_of_integer_operands():
    counts = opgrad.ones(2, 3, dtype=opgrad.int32)
    assert_close(
        opgrad.einsum("ij,kj->k", counts, counts), opgrad.full((2,), 6, dtype=opgrad.int32)
    )


def test_a_vector_crossed_with_itself_is_exactly_zero(rng, forced):
    vectors = opgrad.tensor(rng.normal(size=(50, 3)))
    assert not opgrad.linalg.cross(vectors, vectors).any()
    assert forced["contractions_cross.cross"]
