"""Arrays from NumPy, pickles and other libraries, as tensors and as operands."""

import copy
import pickle

import numpy as np
import pytest

import opgrad
from opgrad.utils.dlpack import to_dlpack


def unpickled(value):
    return pickle.loads(pickle.dumps(value))


WAYS_IN = {
    "list": lambda a: opgrad.tensor([a, a]),
    "list of scalars": lambda a: opgrad.tensor(list(a)),
    "unpickled": lambda a: opgrad.tensor(unpickled(a)),
    "from_numpy": lambda a: opgrad.from_numpy(unpickled(a)),
    "as_tensor": lambda a: opgrad.as_tensor(unpickled(a)),
    "pickled tensor": lambda a: unpickled(opgrad.tensor(a)),
    "pickled sparse": lambda a: unpickled(opgrad.tensor(a).to_sparse()),
    "copied": lambda a: copy.deepcopy(opgrad.from_numpy(unpickled(a))),
    "dlpack": lambda a: opgrad.from_dlpack(unpickled(a).__dlpack__()),
    "operand": lambda a: opgrad.flatten(unpickled(a)),
    **{
        f"big-endian {way.__name__}": lambda a, way=way: way(a.astype(a.dtype.newbyteorder(">")))
        for way in (opgrad.tensor, opgrad.as_tensor, opgrad.asarray, opgrad.clone)
    },
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("name", ["float16", "float64", "int64"])
def test_every_way_in_gives_the_one_object_for_a_dtype(way, name):
    made = WAYS_IN[way](np.full(2, 3, name))
    assert made._data.dtype is np.dtype(name)
    assert made.sum().item() == 3 * made.numel()


def test_float16_from_a_list_of_arrays_is_summed_like_any_other():
    row = np.ones(100_000, np.float16)
    assert opgrad.tensor([row, row]).mean().item() == 1


def test_a_wider_numpy_operand_keeps_its_value():
    pixels, half = opgrad.tensor([200], dtype=opgrad.uint8), opgrad.tensor([0.5]).half()
    for wide in (np.array(300), np.int64(300)):
        assert np.multiply(pixels, wide).tolist() == (wide * pixels).tolist() == [60000]
        assert np.maximum(pixels, wide).tolist() == [300]
        assert np.less(pixels, wide).all()
    assert (pixels * np.array(300)).tolist() == [60000]
    assert np.multiply(half, np.array(1e5)).tolist() == [5e4]
    assert np.divide(pixels, 400).tolist() == [0.5]
    with pytest.raises(OverflowError):
        np.multiply(pixels, 300)


def test_a_tensor_from_dlpack_can_be_written():
    x, array = opgrad.zeros(2, 3), np.zeros(2)
    opgrad.from_dlpack(to_dlpack(x[:, 1:].T)).add_(1)
    opgrad.from_dlpack(array.__dlpack__()).add_(1)
    assert (x.tolist(), array.tolist()) == ([[0, 1, 1]] * 2, [1, 1])


def test_backward_notices_a_write_after_a_round_trip_through_dlpack():
    x = opgrad.ones(3)
    loss = (opgrad.ones(3, requires_grad=True) * x).sum()
    opgrad.from_dlpack(to_dlpack(x[1:])).add_(1)
    with pytest.raises(RuntimeError, match="modified"):
        loss.backward()


class Tensor:
    """Another library's tensor, on read-only memory."""

    __module__ = "other.tensors"
    array = np.broadcast_to(np.ones(1), 1)

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_read_only_memory_stays_read_only_through_dlpack():
    with pytest.raises(RuntimeError, match="read-only"):
        opgrad.from_dlpack(Tensor()).add_(1)


@pytest.mark.parametrize(
    "call",
    [
        opgrad.sin,
        opgrad.max,
        lambda other: opgrad.cat([other]),
        lambda other: opgrad.ones(1).add(other),
        lambda other: opgrad.ones(1)[other],
        lambda other: opgrad.ones(1) * other,
    ],
)
def test_another_librarys_tensor_is_named_as_such(call):
    with pytest.raises((TypeError, IndexError), match=r"other\.Tensor.*from_dlpack"):
        call(Tensor())
