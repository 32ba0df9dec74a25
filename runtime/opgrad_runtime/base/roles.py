"""The few operators that the runtime calls. A declaration's `role` field hands each one over."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from opgrad_runtime.tensor.tensor import Tensor

_Role: TypeAlias = Callable[..., "Tensor"]


class Roles:
    add: _Role  # (tensor, tensor)
    alias: _Role  # (tensor): a view of the whole
    cast: _Role  # (tensor, DType)
    clone: _Role  # (tensor)
    complex_from_pairs: _Role  # (tensor)
    conjugate: _Role  # (tensor)
    differences: _Role  # (tensors and tangents, what differences them, size, DType)
    detach: _Role  # (tensor): a view of the whole, without derivatives
    expand: _Role  # (tensor, shape)
    full: _Role  # (shape, number, DType, Device)
    narrow: _Role  # (tensor, DType): a cast of integers that refuses to wrap
    pairs_from_complex: _Role  # (tensor)
    put: _Role  # (tensor, flat positions, values)
    reshape: _Role  # (tensor, shape)
    run_loops: _Role  # (tensors, LoopCall, DType)
    slice: _Role  # (tensor, basic index)
    sparse: _Role  # (indices, values, shape, whether they are coalesced)
    stack: _Role  # (tensors, dim=0)
    sum: _Role  # (tensor, dims, keepdim)
    take: _Role  # (tensor, flat positions)
    transfer: _Role  # (tensor, Device)


roles = Roles()
