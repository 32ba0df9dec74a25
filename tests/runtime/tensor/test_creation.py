import collections

import numpy as np
import pytest

import opgrad
from opgrad import nn


def test_tensors_in_a_sequence_count_as_numbers():
    assert opgrad.tensor([opgrad.ones(1), opgrad.zeros(1, 1), 2]).tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match=r"opgrad\.stack"):
        opgrad.tensor([opgrad.ones(2), opgrad.ones(2)])


def test_any_sequence_is_read_as_a_list_is():
    assert opgrad.tensor(collections.deque([1.0, 2.0])).dtype is opgrad.float32
    with pytest.raises(TypeError, match="from str"):
        opgrad.tensor("12")


def test_pythons_types_stand_for_dtypes():
    dtypes = [opgrad.tensor([1], dtype=kind).dtype for kind in (bool, int, float)]
    assert dtypes == [opgrad.bool, opgrad.int64, opgrad.float64]
    with pytest.raises(TypeError, match="expected a dtype"):
        opgrad.tensor([1], dtype=np.float32)


def test_older_spellings():
    x = opgrad.ones(2)
    variable = opgrad.autograd.Variable(x, requires_grad=True)
    assert variable.requires_grad and not x.requires_grad
    assert isinstance(x, opgrad.autograd.Variable)
    assert opgrad.FloatTensor(size=(2, 1)).shape == (2, 1)
    assert nn.Linear(1, 1).type(opgrad.DoubleTensor).weight.dtype is opgrad.float64
