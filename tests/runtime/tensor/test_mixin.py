import copy
import pickle

import numpy as np
import pytest

import opgrad


class Tagged(opgrad.Tensor):
    pass


def test_printing():
    assert repr(opgrad.tensor([1.0, 2.5])) == "tensor([1.0000, 2.5000])"
    assert repr(opgrad.tensor([[1, 20], [3, 4]])) == "tensor([[ 1, 20],\n        [ 3,  4]])"
    leaf = opgrad.ones(2, dtype=opgrad.float64, requires_grad=True)
    assert str(leaf) == "tensor([1., 1.], dtype=opgrad.float64, requires_grad=True)"
    assert "grad_fn=<" in str(leaf * 2)
    assert repr(opgrad.ones(2, 3, device="meta")) == "tensor(..., device='meta', size=(2, 3))"
    assert "nnz=2, layout=opgrad.sparse_coo" in repr(opgrad.eye(2).to_sparse())
    assert f"{leaf.sum():.2f} {opgrad.tensor(3)}" == "2.00 3"
    with pytest.raises(TypeError, match="one readable element"):
        format(leaf, ".2f")


def test_print_options():
    opgrad.set_printoptions(precision=1, threshold=3, edgeitems=1)
    try:
        assert repr(opgrad.arange(5) / 2 + 1.5) == "tensor([1.5,  ..., 3.5])"
    finally:
        opgrad.set_printoptions(profile="default")


def test_printing_inside_transforms():
    seen, x = [], opgrad.ones(2)
    opgrad.vmap(lambda x: seen.append(f"{x}") or x)(x)
    opgrad.func.jvp(lambda x: seen.append(repr(x)) or x, (x,), (2 * x,))
    assert seen[0] == "vmap(tensor([1., 1.]), size=())"
    assert "tangent=tensor([2., 2.])" in seen[1]


def test_data_shares_memory_and_can_be_replaced():
    weight, seen = opgrad.ones(2, requires_grad=True), []
    weight.register_hook(seen.append)
    weight.data -= 0.5
    assert weight.tolist() == [0.5, 0.5]
    weight.data = opgrad.tensor([1.0, 2.0, 3.0], dtype=opgrad.float64)
    (weight * weight).sum().backward()
    assert weight.grad.tolist() == seen[0].tolist() == [2, 4, 6]
    with pytest.raises(RuntimeError, match="cannot hold"):
        weight.data = opgrad.arange(3)


def test_a_write_through_data_cannot_corrupt_a_gradient():
    weight = opgrad.ones(2, requires_grad=True)
    loss = (weight * weight).sum()
    weight.data.mul_(3)
    with pytest.raises(RuntimeError):
        loss.backward()


def test_legacy_constructors():
    assert opgrad.Tensor(2, 3).shape == opgrad.Tensor(opgrad.Size([2, 3])).shape == (2, 3)
    assert opgrad.Tensor().shape == (0,)
    assert opgrad.Tensor([1, 2]).dtype is opgrad.float32
    labels = opgrad.LongTensor([1, 2])
    assert isinstance(labels, opgrad.LongTensor)
    assert not isinstance(labels, opgrad.FloatTensor)
    assert labels.type() == "opgrad.LongTensor"
    for target in (opgrad.DoubleTensor, opgrad.float64, "torch.DoubleTensor"):
        assert labels.type(target).dtype is opgrad.float64
    assert labels.new_tensor([3.0]).dtype is labels.new(2).dtype is opgrad.int64
    with pytest.raises(TypeError, match="sizes or one sequence"):
        opgrad.Tensor(1.5)


def test_size_and_memory():
    x = opgrad.zeros(2, 3, 4)
    assert x.shape[1:].numel() == 12
    assert (x.shape + (2,)).numel() == ((2,) + x.shape).numel() == 48  # noqa: RUF005
    assert x.mT.stride() == (12, 1, 4)
    assert (x[1].storage_offset(), x[1].data_ptr() - x.data_ptr()) == (12, 48)
    assert (x.element_size(), x.nelement(), x.layout) == (4, 24, opgrad.strided)
    assert x[None].movedim(-1, 1).is_contiguous(opgrad.channels_last)
    assert not x[None].is_contiguous(opgrad.channels_last)
    assert 0 in x
    assert 1 not in x
    assert reversed(opgrad.arange(3)).tolist() == [2, 1, 0]


def test_dtypes():
    assert opgrad.finfo().eps == 2**-23
    assert opgrad.iinfo(opgrad.int8).min == -128
    assert opgrad.result_type(opgrad.arange(2), 1.5) is opgrad.float32
    assert opgrad.promote_types(opgrad.int64, opgrad.float16) is opgrad.float16
    assert not opgrad.can_cast(opgrad.float32, opgrad.int64)
    opgrad.set_default_dtype(opgrad.float64)
    try:
        made = [opgrad.tensor(1.0), opgrad.randn(1), opgrad.Tensor(1), opgrad.arange(2) / 2]
    finally:
        opgrad.set_default_dtype(opgrad.float32)
    assert {each.dtype for each in made} == {opgrad.float64}


def test_asarray_copies_only_when_it_must():
    array = np.ones(2)
    assert np.shares_memory(opgrad.asarray(array).numpy(), array)
    assert not np.shares_memory(opgrad.asarray(array, copy=True).numpy(), array)
    with pytest.raises(ValueError, match="needs a copy"):
        opgrad.asarray(array, dtype=opgrad.float32, copy=False)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_whole_and_independent(duplicate):
    x = Tagged([1.0, 2.0]).requires_grad_()
    x.note = ["kept"]
    (x * x).sum().backward()
    y, again = duplicate([x, x])
    assert y is again
    assert (type(y), y.note, y.grad.tolist()) == (Tagged, ["kept"], [2, 4])
    y.data.zero_()
    y.sum().backward()
    assert (x.tolist(), x.grad.tolist(), y.grad.tolist()) == ([1, 2], [2, 4], [3, 5])
    assert duplicate(opgrad.eye(2).to_sparse()).to_dense().tolist() == [[1, 0], [0, 1]]
    assert duplicate(opgrad.ones(2, device="meta")).is_meta


def test_copies_keep_shared_memory_and_never_drop_derivatives():
    base = opgrad.zeros(2, 3)
    whole, column = copy.deepcopy([base, base[:, 1]])
    column += 1
    assert (whole.sum(), base.sum()) == (2, 0)
    assert copy.copy(base).data_ptr() == base.data_ptr()
    with pytest.raises(RuntimeError, match="history"):
        copy.deepcopy(opgrad.ones(1, requires_grad=True) * 2)
    with pytest.raises(RuntimeError, match="inside a transform"):
        opgrad.func.jvp(copy.deepcopy, (base,), (base,))
