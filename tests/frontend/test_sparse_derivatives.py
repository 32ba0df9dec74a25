"""Sparse Jacobians and Hessians, chunks of dense ones, and SciPy's sparse matrices."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import opgrad
from opgrad import func
from opgrad.testing import assert_close


def point(n, dtype=opgrad.float64):
    return opgrad.tensor(np.random.default_rng(n).uniform(0.5, 2, n), dtype=dtype)


def rosenbrock(x):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


FUNCTIONS = {
    "banded": lambda x: x[2:] * x[1:-1].sin() - x[:-2] ** 2,
    "arrow": lambda x: opgrad.cat([(x**2).sum()[None], x[0] * x[1:].exp()]),
    "wide": lambda x: (x**2).reshape(2, -1).sum(1),
    "grid": lambda x: x.reshape(2, -1) * x.reshape(2, -1).roll(1, 1),
    "rows in other units": lambda x: x * x.roll(1) * opgrad.logspace(-20, 20, len(x)),
}


@pytest.mark.parametrize("chunk_size", [None, 1, 2])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_sparse_jacobian_equals_the_dense_one(name, chunk_size):
    f, x = FUNCTIONS[name], point(12)
    dense = func.jacrev(f)(x).reshape(-1, 12)
    for pattern in (dense != 0, dense.to_sparse(), scipy.sparse.csc_matrix(dense.numpy())):
        found = func.sparse_jacobian(f, pattern, chunk_size=chunk_size)(x)
        assert isinstance(found, scipy.sparse.csr_array)
        assert_allclose(found.toarray(), dense.numpy(), rtol=1e-14)


@pytest.mark.parametrize("dtype", [opgrad.float32, opgrad.float64])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_missing_entry_raises(name, dtype):
    f, x = FUNCTIONS[name], point(8, dtype)
    full = func.jacrev(f)(x).reshape(-1, 8).numpy() != 0
    for entry in np.argwhere(full):
        pattern = full.copy()
        pattern[tuple(entry)] = False
        with pytest.raises(ValueError, match="misses a nonzero"):
            func.sparse_jacobian(f, pattern)(x)
    with pytest.raises(ValueError, match="misses a nonzero"):
        func.sparse_jacobian(f, full * 0)(x)


def test_cancellation_is_no_missing_entry():
    x = point(50)
    found = func.sparse_jacobian(lambda x: x.sin() ** 2 + x.cos() ** 2, np.eye(50))(x)
    assert abs(found).max() < 1e-15
    found = func.sparse_jacobian(lambda x: opgrad.fft.irfft(opgrad.fft.rfft(x)), np.eye(50))(x)
    assert_allclose(found.diagonal(), 1)


def test_a_hessian_takes_a_few_passes_even_with_a_full_row():
    calls = []

    def f(x, weight):
        calls.append(None)
        return rosenbrock(x) + weight * x[0] * (x**2).sum()

    x = point(200)
    dense = func.hessian(f)(x, 2.0).numpy()
    calls.clear()
    found = func.sparse_hessian(f, np.tril(dense), chunk_size=1)(x, 2.0)
    assert_allclose(found.toarray(), dense, rtol=1e-12)
    assert len(calls) < 10


def test_an_operator_with_reverse_mode_only():
    class Square(opgrad.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, grad):
            return 2 * ctx.saved_tensors[0] * grad

        @staticmethod
        def jvp(ctx, tangent):
            raise NotImplementedError

    x = point(4)
    assert_allclose(func.sparse_jacobian(Square.apply, np.eye(4))(x).diagonal(), 2 * x.numpy())


def test_bad_use_is_refused():
    with pytest.raises(ValueError, match=r"must have shape \(3, 3\)"):
        func.sparse_jacobian(opgrad.sin, np.eye(2))(point(3))
    with pytest.raises(ValueError, match="must be square"):
        func.sparse_hessian(rosenbrock, np.ones((2, 3)))
    with pytest.raises(RuntimeError, match=r"cannot pass through func\.grad"):
        func.grad(lambda a: func.sparse_jacobian(lambda x: a * x, np.eye(2))(point(2)))(point(2))


@pytest.mark.parametrize("chunk_size", [1, 3, 100])
def test_chunks_change_no_jacobian(chunk_size):
    def f(x, y):
        return {"a": x.outer(y).sin(), "b": x.sum()}, y * 2

    inputs = point(4), point(3)
    whole = func.jacfwd(f, (0, 1), True)(*inputs)
    assert_close(func.jacfwd(f, (0, 1), True, chunk_size=chunk_size)(*inputs), whole)
    batch = point(10).reshape(2, 5)
    chunked = func.vmap(func.hessian(rosenbrock, chunk_size=chunk_size))(batch)
    assert_close(chunked, func.vmap(func.hessian(rosenbrock))(batch))
    noisy = func.jacfwd(
        lambda x: x.sum() * opgrad.rand(()), randomness="same", chunk_size=chunk_size
    )
    assert len(set(noisy(point(5)).tolist())) == 1


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia", "lil", "dok", "bsr"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex128, np.int32, bool])
def test_scipy_matrices_go_there_and_back(layout, dtype):
    dense = np.array([[0, 2, 0, 0], [3, 0, 1, 0], [0, 0, 0, 0]]).astype(dtype)
    for kind in (scipy.sparse.coo_array, scipy.sparse.coo_matrix):
        made = opgrad.as_tensor(kind(dense).asformat(layout))
        assert made.is_sparse and made.is_coalesced()
        assert_array_equal(made.to_dense().numpy(), dense, strict=True)
        assert_array_equal(opgrad.sparse.to_scipy(made).toarray(), dense, strict=True)


def test_conversions_copy_sum_duplicates_and_keep_derivatives():
    matrix = scipy.sparse.coo_array(([1.0, 2.0], ([0, 0], [1, 1])), shape=(2, 2))
    made = opgrad.tensor(matrix, dtype=opgrad.float32, requires_grad=True)
    matrix.data[:] = 0
    assert made.dtype == opgrad.float32 and made.to_dense().tolist() == [[0, 3], [0, 0]]
    with pytest.raises(RuntimeError, match="detach"):
        opgrad.sparse.to_scipy(made)
    assert opgrad.sparse.to_scipy(opgrad.eye(2)).nnz == 2
    assert opgrad.tensor(scipy.sparse.csr_array((2, 3))).to_dense().tolist() == [[0] * 3] * 2
