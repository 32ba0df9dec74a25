"""PyTorch's collectives, which write the result of a functional one into their arguments.

Such a write is differentiated like any other. A leaf is simply overwritten, as by an optimiser.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import opgrad
from opgrad.distributed import functional
from opgrad.distributed._group import Work, communicator, finished, get_rank, get_world_size, meet
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor, describe


class ReduceOp(enum.StrEnum):
    """How the ranks' elements are combined."""

    SUM = "sum"
    AVG = "avg"
    PRODUCT = "product"
    MIN = "min"
    MAX = "max"
    BAND = "band"
    BOR = "bor"
    BXOR = "bxor"


def _store(targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    # `copy_` would broadcast and cast.
    for target, value in zip(targets, values, strict=True):
        if (target.shape, target.dtype) != (value.shape, value.dtype):
            raise RuntimeError(f"the result, {describe(value)}, does not fit {describe(target)}")
    for target, value in zip(targets, values, strict=True):
        with GradMode(state.recording and not (target.is_leaf and target.requires_grad)):
            target.copy_(value)


def _check_count(tensors: Sequence[Tensor], group: None) -> None:
    if len(tensors) != (size := get_world_size(group)):
        raise RuntimeError(f"the list must have a tensor for each of {size} ranks: {len(tensors)}")


def _check_rank(rank: int, group: None) -> None:
    if not 0 <= rank < (size := get_world_size(group)):
        raise ValueError(f"there is no rank {rank} among {size}")


def _joined_shapes(piece: Tensor, size: int) -> list[tuple[int, ...]]:
    """Those of `size` such pieces, stacked or concatenated."""
    stacked = (size, *piece.shape)
    return [stacked, (size * piece.shape[0], *piece.shape[1:])] if piece.ndim else [stacked]


def _check_joined(whole: Tensor, piece: Tensor, group: None) -> None:
    if whole.shape not in _joined_shapes(piece, size := get_world_size(group)):
        raise RuntimeError(f"{describe(whole)} is not {size} of {describe(piece)}, end to end")


def all_reduce(
    tensor: Tensor, op: str = ReduceOp.SUM, group: None = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor` with those of all ranks, combined."""
    communicator(group)
    _store([tensor], [functional.all_reduce(tensor, op)])
    return finished(async_op)


def reduce(
    tensor: Tensor, dst: int, op: str = ReduceOp.SUM, group: None = None, async_op: bool = False
) -> Work | None:
    """As `all_reduce`, but only the tensor of rank `dst` changes."""
    _check_rank(dst, group)
    meet(f"reduce to rank {dst}", group)
    total = functional.all_reduce(tensor, op)
    # Every rank keeps the collective in its graph, so that all meet in the backward pass.
    _store([tensor], [opgrad.where(opgrad.tensor(get_rank() == dst), total, tensor)])
    return finished(async_op)


def broadcast(tensor: Tensor, src: int, group: None = None, async_op: bool = False) -> Work | None:
    """Replace `tensor` with that of rank `src`."""
    communicator(group)
    _store([tensor], [functional.broadcast(tensor, src)])
    return finished(async_op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Write the `tensor` of each rank `r` into `tensor_list[r]`."""
    _check_count(tensor_list, group)
    _store(tensor_list, functional.all_gather(tensor).unbind())
    return finished(async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: None = None, async_op: bool = False
) -> Work | None:
    """Write the ranks' inputs, stacked or concatenated as its shape says, into `output_tensor`."""
    _check_joined(output_tensor, input_tensor, group)
    _store([output_tensor], [functional.all_gather(input_tensor).reshape(output_tensor.shape)])
    return finished(async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: str = ReduceOp.SUM,
    group: None = None,
    async_op: bool = False,
) -> Work | None:
    """On each rank `r`, write `input_list[r]`, combined over all ranks, into `output`."""
    _check_count(input_list, group)
    _store([output], [functional.reduce_scatter(opgrad.stack(input_list), op)])
    return finished(async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: str = ReduceOp.SUM,
    group: None = None,
    async_op: bool = False,
) -> Work | None:
    """As `reduce_scatter`, with the list stacked or concatenated."""
    _check_joined(input, output, group)
    pieces = input.reshape(get_world_size(), *output.shape)
    _store([output], [functional.reduce_scatter(pieces, op)])
    return finished(async_op)


def all_gather_object(object_list: list[Any], obj: Any, group: None = None) -> None:
    """Fill `object_list` with each rank's `obj`. They travel by pickle, so trust every rank."""
    object_list[:] = meet("all_gather_object", group).allgather(obj)


def broadcast_object_list(object_list: list[Any], src: int = 0, group: None = None) -> None:
    """Fill `object_list` with that of rank `src`. It travels by pickle, so trust that rank."""
    _check_rank(src, group)
    call = f"broadcast_object_list from rank {src}"
    object_list[:] = meet(call, group).bcast(object_list, root=src)
