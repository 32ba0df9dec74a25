"""The routes that only larger matrices take."""

import numpy as np
import pytest
import threadpoolctl

import opgrad as og
from opgrad import func, linalg


def system(rng, size=64):
    matrix = rng.permutation(rng.normal(size=(size, size)) + 30 * np.eye(size))
    return og.tensor(matrix), og.tensor(rng.normal(size=(size, 2)))


def assert_agree(found, expected):
    np.testing.assert_allclose(found.detach().numpy(), expected.detach().numpy(), atol=1e-11)


def test_solving_with_kept_factors_agrees_with_the_inverse_in_every_mode(rng):
    args, tangents = system(rng), system(rng)

    def results(solve):
        gradient = func.grad(lambda a, b: solve(a, b).sin().sum(), (0, 1))
        leaves = [each.clone().requires_grad_() for each in args]
        stacked = [og.stack(pair) for pair in zip(args, tangents, strict=True)]
        return (
            *og.autograd.grad(solve(*leaves).sin().sum(), leaves),
            *func.jvp(solve, args, tangents),
            *func.jvp(gradient, args, tangents)[1],
            *func.grad(lambda a, b: gradient(a, b)[0].sin().sum(), (0, 1))(*args),
            *func.vmap(gradient)(*stacked),
            *func.vmap(gradient, (None, 0))(args[0], stacked[1]),
            *og.autograd.grad(func.vmap(solve, (None, 0))(leaves[0], stacked[1]).sum(), leaves[0]),
        )

    pairs = zip(results(linalg.solve), results(lambda a, b: linalg.inv(a) @ b), strict=True)
    for found, expected in pairs:
        assert_agree(found, expected)


def test_a_large_singular_system_raises():
    with pytest.raises(linalg.LinAlgError, match="singular"):
        linalg.solve(og.ones(64, 64), og.ones(64))


@pytest.mark.parametrize("shape", [(20, 20), (30, 20), (20, 30)])
@pytest.mark.parametrize("rank", [20, 19])
@pytest.mark.parametrize("phase", [0, 1j])
def test_least_squares_finds_the_rank(rng, shape, rank, phase):
    left = rng.normal(size=(shape[0], rank)) + phase * rng.normal(size=(shape[0], rank))
    matrix = left @ rng.normal(size=(rank, shape[1]))
    sides = rng.normal(size=(shape[0], 2)).astype(matrix.dtype)
    found = linalg.lstsq(og.tensor(matrix), og.tensor(sides), 1e-11)
    assert found.rank.item() == rank
    expected = np.linalg.lstsq(matrix, sides, 1e-11)[0]
    np.testing.assert_allclose(found.solution.numpy(), expected, atol=1e-7 * abs(expected).max())


def test_blas_gets_its_threads_back_even_after_an_error():
    linalg.inv(og.eye(64))
    with threadpoolctl.threadpool_limits(2, user_api="blas"):
        before = threadpoolctl.threadpool_info()
        with pytest.raises(linalg.LinAlgError):
            linalg.inv(og.ones(64, 64))
        assert threadpoolctl.threadpool_info() == before


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_lapack_in_the_matrices_own_precision(rng, batch, dtype):
    noise = rng.normal(size=(2, *batch, 64, 64)) / 30
    matrix = np.eye(64) + (noise[0] + 1j * noise[1] if dtype == "complex64" else noise[0])
    matrix = matrix[..., rng.permutation(64), :].astype(dtype)
    square = matrix @ matrix.conj().swapaxes(-2, -1)
    kept, a, lower = matrix.copy(), og.from_numpy(matrix), og.from_numpy(np.tril(square))
    (basis, factor), (values, vectors) = linalg.qr(a[..., :64]), linalg.eigh(lower)
    for found, expected in [
        (linalg.inv(a), np.linalg.inv(matrix)),
        (linalg.solve(a, a.mT), np.linalg.solve(matrix, matrix.swapaxes(-2, -1))),
        (linalg.det(a), np.linalg.det(matrix)),
        *zip(linalg.slogdet(a), np.linalg.slogdet(matrix), strict=True),
        (linalg.cholesky(lower), np.linalg.cholesky(square)),
        (linalg.eigvalsh(lower.mH, "U"), np.linalg.eigvalsh(square)),
        (vectors * values[..., None, :] @ vectors.mH, square),
        (basis @ factor.triu(), matrix),
    ]:
        assert found.is_contiguous()
        tolerance = 200 * np.finfo(dtype).eps
        np.testing.assert_allclose(found.numpy(), expected, tolerance, tolerance, strict=True)
    np.testing.assert_array_equal(matrix, kept)


def test_a_large_singular_matrix_leaves_the_rest_of_its_batch_alone():
    matrices = og.stack([2 * og.eye(64), og.eye(64)])
    matrices[1, 9, 9] = 0
    for found, info in linalg.inv_ex(matrices), linalg.solve_ex(matrices, og.eye(64)[None]):
        assert info.tolist() == [0, 10]
        assert og.equal(found[0], og.eye(64) / 2)
        assert found[1].isnan().all()
    assert linalg.det(matrices).tolist() == [2.0**64, 0]
    assert linalg.cholesky_ex(matrices).info.tolist() == [0, 10]


def test_repeated_eigenvalues_of_a_large_float32_matrix_stay_together(rng):
    basis, values = np.linalg.qr(rng.normal(size=(256, 256)))[0], np.linspace(-1, 1, 128).repeat(2)
    found = linalg.eigh(og.tensor(basis * values @ basis.T, dtype=og.float32))[0].numpy()
    assert (found[1::2] - found[::2]).max() <= 2 * np.finfo("float32").eps


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex128"])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("upper", "unit"), [(False, False), (True, False), (True, True)])
def test_a_triangular_solve_shared_out_by_columns(rng, upper, unit, order, dtype, three_threads):
    phase = 1 + 2j if dtype == "complex128" else 1
    matrix = np.asarray(rng.normal(size=(200, 200)) * phase / 200 + 2 * np.eye(200), dtype, order)
    sides = og.tensor(rng.normal(size=(173, 200)).astype(dtype)).T
    found = linalg.solve_triangular(og.from_numpy(matrix), sides, upper=upper, unitriangular=unit)
    read = np.triu(matrix) if upper else np.tril(matrix)
    if unit:
        np.fill_diagonal(read, 1)
    np.testing.assert_allclose(read @ found.numpy(), sides.numpy(), atol=100 * np.finfo(dtype).eps)
