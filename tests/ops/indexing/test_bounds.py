"""An index out of range is named, and reaches no memory, on the compiled path or off it."""

import re

import numpy as np
import pytest

import opgrad
from opgrad.nn import functional
from opgrad_runtime.arrays import fast


@pytest.fixture(params=[fast.forced, fast.disabled], autouse=True)
def path(request):
    with request.param():
        yield


@pytest.mark.parametrize("wrong", [10, -10, 2**62])
@pytest.mark.parametrize(
    ("code", "operator", "argument", "size"),
    [
        ("x[i]", "indexing", "key", 3),
        ("x[:, i]", "indexing", "key", 4),
        ("x[:, i] = 1", "indexed assignment: in index_put", "indices", 4),
        ("x.index_put([i], x, True)", "index_put", "indices", 3),
        ("x.take(2 * i.clamp(max=2**61))", "take", "index", 12),
        ("x.put(2 * i.clamp(max=2**61), x[:, 0])", "put", "index", 12),
        ("x.index_select(1, i)", "index_select", "index", 4),
        ("x.index_add(0, i, x)", "index_add", "index", 3),
        ("x.index_copy(0, i, x)", "index_copy", "index", 3),
        ("x.index_fill(1, i, 2)", "index_fill", "index", 4),
        ("x.index_reduce(0, i, x, 'amax')", "index_reduce", "index", 3),
        ("x.gather(1, i[:, None])", "gather", "index", 4),
        ("x.gather(0, grid)", "gather", "index", 3),
        ("x.take_along_dim(grid, 1)", "take_along_dim", "indices", 4),
        ("x.scatter(1, grid, x)", "scatter", "index", 4),
        ("x.scatter_add(0, grid, x)", "scatter_add", "index", 3),
        ("x.scatter_reduce(0, i[:, None].expand(3, 4), x, 'prod')", "scatter_reduce", "index", 3),
        ("F.embedding(i, x)", "embedding", "input", 3),
        ("F.embedding_bag(grid, x)", "embedding_bag", "input", 3),
        ("F.one_hot(i, 5)", "one_hot", "tensor", 5),
        ("F.max_unpool1d(x, grid, 2)", "max_unpool1d", "indices", 8),
        ("F.nll_loss(x, i)", "nll_loss", "target", 4),
        ("F.cross_entropy(x, i)", "cross_entropy", "target", 4),
        ("F.multi_margin_loss(x, i)", "multi_margin_loss", "target", 4),
        ("F.multilabel_margin_loss(x, grid)", "multilabel_margin_loss", "target", 4),
        ("F.ctc_loss(x[:, None], i[None], [3], [3])", "ctc_loss", "targets", 4),
    ],
)
def test_the_error_names_the_operator_argument_index_and_size(
    code, operator, argument, size, wrong
):
    index = opgrad.tensor([1, wrong, 2])
    names = {
        "x": opgrad.ones(3, 4),
        "i": index,
        "grid": index[:, None].repeat(1, 4),
        "F": functional,
    }
    shown = 2 * min(wrong, 2**61) if size == 12 else wrong
    message = f"{operator}: `{argument}` holds {shown}, which is out of range for a size of {size}"
    with pytest.raises(IndexError, match=re.escape(message)) as caught:
        exec(code, names)
    assert isinstance(caught.value, RuntimeError)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize(
    "call",
    [
        lambda x, dim, index: (x.gather(dim, index), index),
        lambda x, dim, index: (x.scatter(dim, index, x), index),
        lambda x, dim, index: x.cummax(dim),
        lambda x, dim, index: functional.max_pool1d(x, 2, return_indices=True),
    ],
)
def test_indices_changed_through_numpy_are_refused_by_the_backward_pass(call, dim):
    x = opgrad.ones(4, 4, requires_grad=True)
    result, indices = call(x, dim, opgrad.from_numpy(np.zeros((4, 4), np.int64)))
    indices.numpy()[..., -1] = 2**40
    with pytest.raises(IndexError, match=f"holds {2**40}"):
        result.sum().backward()
