"""Sparse tensors."""

from typing import Any

import numpy as np

from opgrad import _compat
from opgrad_ops.sparse import *  # noqa: F403
from opgrad_ops.sparse import __all__ as _operators
from opgrad_runtime.tensor.tensor import Tensor

__all__ = ["to_scipy"]
__all__ += _operators
__dir__ = __all__.copy


def to_scipy(input: Tensor) -> Any:
    """A copy of a matrix, sparse or dense, as a `scipy.sparse.csr_array`.

    `tensor` and `as_tensor` go the other way. A tensor with derivatives must be detached first.
    """
    import scipy.sparse

    if not isinstance(input, Tensor):
        raise TypeError(f"to_scipy: expected a tensor, got {type(input).__name__}")
    if input.ndim != 2:
        raise ValueError(f"to_scipy: expected a matrix, got shape {tuple(input.shape)}")
    is_hybrid = input.is_sparse and input.dense_dim()
    entries = (input.to_dense() if is_hybrid else input.cpu()).to_sparse().coalesce()
    values, indices = np.array(entries.values()), np.array(entries.indices())
    return scipy.sparse.csr_array((values, tuple(indices)), tuple(input.shape))


__getattr__ = _compat.getattr_of(__name__)
