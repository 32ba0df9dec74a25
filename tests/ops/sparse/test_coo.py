"""Sparse tensors give the values and derivatives of the dense tensors that they stand for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgrad
from opgrad.func import jvp, vmap

INDICES = opgrad.tensor([[1, 0, 1, 2, 0], [2, 0, 2, 1, 3]])  # one position is repeated


def sparse(values):
    return opgrad.sparse_coo_tensor(INDICES, values, (3, 4))


def dense(values):
    return opgrad.zeros(3, 4, dtype=values.dtype).index_put(list(INDICES), values, accumulate=True)


def first_row(matrix):
    return matrix.sum(0, keepdim=True)


PROGRAMS = {
    "add": lambda s, d: s + s * d,
    "add dense": lambda s, d: d - s,
    "add broadcast": lambda s, d: s + first_row(s),
    "scale": lambda s, d: -(2 * s) / 3,
    "multiply by a row": lambda s, d: d[0] * s,
    "multiply into a batch": lambda s, d: s * opgrad.stack([d, d * d]),
    "stretch the sparse one": lambda s, d: first_row(s) * d,
    "multiply sparse": lambda s, d: first_row(s) * s,
    "pointwise": lambda s, d: (s.sin() ** 2).tanh().abs(),
    "inverse functions": lambda s, d: (s.tanh().asin().atan() / 2).atanh().asinh().erf().erfinv(),
    "more that keep zeros": lambda s, d: s.tanh().tan().sinh().relu().expm1().log1p(),
    "rounding": lambda s, d: (
        s * (s.floor() + s.ceil() + s.round() + s.trunc() + s.sign() + s.frac())
    ),
    "whole quotients": lambda s, d: s * (s // 0.3 + s.div(0.4, rounding_mode="trunc")),
    "linear": lambda s, d: opgrad.nn.functional.linear(s, d, d[:, 0]),
    "updates": lambda s, d: opgrad.addmm(opgrad.addmv(d[:, 0], s, d[0]), s, d.T),
    "transpose": lambda s, d: s.t() * d.T,
    "sum": lambda s, d: (s * d).sum(),
    "sum rows": lambda s, d: (s * s).sum(1),
    "product": lambda s, d: s @ d.T,
    "product from the right": lambda s, d: d.T @ s,
    "product with a vector": lambda s, d: s @ d[0],
    "product with a batch": lambda s, d: s @ opgrad.stack([d.T, d.T.sin()]),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_values_and_derivatives_match_dense(name, rng):
    values, matrix = opgrad.tensor(rng.normal(size=5)), opgrad.tensor(rng.normal(size=(3, 4)))
    tangents = values.cos(), matrix.cos()

    def measure(build):
        def program(values, matrix):
            return PROGRAMS[name](build(values), matrix).to_dense()

        leaves = [each.clone().requires_grad_() for each in (values, matrix)]
        loss = program(*leaves).sin().sum()
        first = opgrad.autograd.grad(loss, leaves, create_graph=True, materialize_grads=True)
        size = sum((each * each).sum() for each in first)
        second = opgrad.autograd.grad(size, leaves, materialize_grads=True)
        return *jvp(program, (values, matrix), tangents), *first, *second

    for ours, expected in zip(measure(sparse), measure(dense), strict=True):
        assert ours.shape == expected.shape
        assert_allclose(ours.detach().numpy(), expected.detach().numpy(), atol=1e-10)


@pytest.mark.parametrize(
    ("masked", "expected"), [(True, [[0, 2], [3, 0]]), (False, [[1, 2], [3, 4]])]
)
def test_a_gradient_flows_through_to_sparse_and_back(masked, expected):
    x = opgrad.tensor([[0.0, 5.0], [-7.0, 0.0]], requires_grad=True)
    converted = x.to_sparse()
    assert converted.is_sparse
    assert converted.values().tolist() == [5, -7]
    converted.to_dense(masked_grad=masked).backward(opgrad.tensor([[1.0, 2.0], [3.0, 4.0]]))
    assert x.grad.tolist() == expected


def test_duplicates_add_up_and_each_gets_its_cells_gradient():
    values = opgrad.tensor([1.0, -2.0, 3.0], requires_grad=True)
    s = opgrad.sparse_coo_tensor([[1, 0, 1], [2, 0, 2]], values, (2, 3))
    assert (s.detach() ** 2).to_dense().tolist() == [[4, 0, 0], [0, 0, 16]]
    assert s.coalesce().indices().tolist() == [[0, 1], [0, 2]]
    for entries in (s.to_dense(), s.coalesce().values()):
        (grad,) = opgrad.autograd.grad((entries**2).sum(), values, retain_graph=True)
        assert grad.tolist() == [8, -4, 8]
    with pytest.raises(RuntimeError, match="coalesce"):
        s.values()


def test_a_sparse_leaf_gets_a_sparse_gradient_on_its_own_pattern():
    s = opgrad.eye(2).to_sparse().requires_grad_()
    for _ in range(2):
        (s @ opgrad.tensor([[1.0], [2.0]])).sum().backward()
    assert s.grad.is_sparse
    assert s.grad.to_dense().tolist() == [[2, 0], [0, 4]]


def test_rows_may_be_dense():
    s = opgrad.sparse_coo_tensor([[2, 0, 2]], [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    assert (s.sparse_dim(), s.dense_dim(), s.shape) == (1, 1, (3, 2))
    assert (s * opgrad.tensor([1.0, 10.0])).sum(1).to_dense().tolist() == [43, 0, 86]


@pytest.mark.parametrize("index", [-1, 2])
def test_indices_are_validated(index):
    with pytest.raises(RuntimeError, match=f"sparse_coo_tensor: the index {index} is outside"):
        opgrad.sparse_coo_tensor([[0, index]], [1.0, 2.0], (2,))


def test_what_sparse_tensors_cannot_do_is_named():
    s = opgrad.eye(2).to_sparse()
    with pytest.raises(NotImplementedError, match=r"opgrad::cos .* SparseCPU"):
        s.cos()
    with pytest.raises(RuntimeError, match="read-only"):
        s.values().mul_(2)
    with pytest.raises(NotImplementedError, match="vmap cannot batch a sparse tensor"):
        vmap(lambda x: x.to_sparse().values())(opgrad.ones(2, 2).tril())
    assert vmap(lambda x: s @ x)(opgrad.ones(3, 2)).shape == (3, 2)


def test_a_huge_matrix_is_never_made_dense(rng):
    size, entries = 1_000_000, 100_000
    indices = rng.integers(0, size, (2, entries))
    values, x = opgrad.ones(entries, requires_grad=True), opgrad.ones(size, requires_grad=True)
    (opgrad.sparse_coo_tensor(indices, values, (size, size)) @ x).sum().backward()
    assert_allclose(x.grad.numpy(), np.bincount(indices[1], minlength=size))
    assert_allclose(values.grad.numpy(), 1)


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x.to_sparse().to_dense(),
        lambda x: x.to_sparse(1).values(),
        lambda x: x.to_sparse().indices(),
        lambda x: x.to_sparse() @ x.T,
        lambda x: (x.to_sparse().t() * 2 + x.T.to_sparse()).sum(0).to_dense(),
        lambda x: opgrad.sparse_coo_tensor([[1, 0, 1]], x[0], (4,)).coalesce().values(),
    ],
)
def test_vmap_batches_sparse_tensors(f):
    masks = opgrad.tensor([[[1, 0, 1], [0, 1, 0]], [[0, 0, 1], [1, 1, 0]]])
    x = opgrad.arange(1.0, 13).reshape(2, 2, 3) * masks
    expected = opgrad.stack([f(each) for each in x])
    assert vmap(f)(x).tolist() == expected.tolist()
    assert vmap(vmap(f))(x.expand(3, 2, 2, 3))[2].tolist() == expected.tolist()
