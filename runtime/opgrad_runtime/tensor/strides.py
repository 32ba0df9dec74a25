"""Views that are given by strides."""

from __future__ import annotations

from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import base_of, current


def stretch(tensor: Tensor, offset: int | None, length: int) -> Tensor:
    """A view of `length` neighbours in the memory of `tensor`, from `offset` or from its first.

    It is taken from a contiguous tensor, since kernels choose the layouts of the others.
    """
    untraceable("as_strided depends on the layout of memory")
    own = tensor.storage_offset()
    start = own if offset is None else offset
    if length == 1 and start == own and tensor.numel():
        return tensor[(*(0,) * tensor.ndim, None)]
    base = base_of(current(tensor))
    sources = [tensor, base if tensor.requires_grad else base.detach()]
    sources = [each for each in sources if each.is_contiguous() and each.dtype is tensor.dtype]
    if not sources:
        raise RuntimeError("the tensor or its base must be contiguous; call contiguous() first")
    for source in sources:
        first = start - source.storage_offset()
        if not length or 0 <= first <= source.numel() - length:
            return source.reshape(-1)[max(first, 0) :][:length]
    raise RuntimeError(f"{length} elements from offset {start} do not lie within the tensor")


def strided(tensor: Tensor, size: Shape, stride: Shape, offset: int | None) -> Tensor:
    """Cut windows from a stretch of memory, along the dimension of the largest stride first."""
    if 0 in size:
        return stretch(tensor, offset, 0).reshape(size)
    length = 1 + sum((count - 1) * step for count, step in zip(size, stride, strict=True))
    view = stretch(tensor, offset, length)
    order = sorted(range(len(size)), key=lambda dim: -stride[dim])
    for dim in order:
        length -= (size[dim] - 1) * stride[dim]
        view = view.unfold(-1, length, stride[dim]) if stride[dim] else view.unsqueeze(-2)
    return view[..., 0].permute([order.index(dim) for dim in range(len(size))]).expand(size)
