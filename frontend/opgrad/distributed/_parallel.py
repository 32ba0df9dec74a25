"""A module whose gradients are averaged over the ranks."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import opgrad
from opgrad._trees import extract_tensors
from opgrad.distributed import functional
from opgrad.distributed._group import communicator, meet
from opgrad_modules.module import Module
from opgrad_runtime.autograd.reverse import after_backward
from opgrad_runtime.base.graph import RemovableHandle
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, describe

_MOST_NAMED = 10


class DistributedDataParallel(Module):
    """Runs `module`, and at the end of `backward()` averages its gradients over the ranks.

    Every rank starts from the parameters and buffers of rank 0, and with `broadcast_buffers` takes
    its buffers again after each training step. Gradients travel in buckets of `bucket_cap_mb`.
    Unused parameters always work, so the last three arguments have no effect.
    """

    module: Module

    def __init__(
        self,
        module: Module,
        device_ids: None = None,
        *,
        broadcast_buffers: bool = True,
        process_group: None = None,
        bucket_cap_mb: float = 25,
        find_unused_parameters: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
    ) -> None:
        super().__init__()
        communicator(process_group)
        if device_ids is not None:
            raise ValueError("collectives run on the CPU, so `device_ids` must be None")
        if not bucket_cap_mb > 0:
            raise ValueError(f"bucket_cap_mb must be positive, got {bucket_cap_mb}")
        self.module, self.broadcast_buffers = module, broadcast_buffers
        self._bucket_bytes = bucket_cap_mb * 2**20
        self._syncs, self._buffers_drifted = True, False
        self._watching: list[RemovableHandle] = []
        weakref.finalize(self, _remove, self._watching)
        _check_alike(module)
        self._take_from_first([*module.parameters(), *module.buffers()])

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of a forward pass in here stay on their rank, to be averaged with the next."""
        outer, self._syncs = self._syncs, False
        try:
            yield
        finally:
            self._syncs = outer

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        untraceable("it calls DistributedDataParallel; compile the module inside it instead")
        if self.broadcast_buffers and self._buffers_drifted:
            self._take_from_first(list(self.module.buffers()))
        self._buffers_drifted = trains = self._syncs and state.recording
        if state.recording:
            _remove(self._watching)
        outputs = self.module(*args, **kwargs)
        if trains:
            self._watch(extract_tensors(outputs)[0])
        return outputs

    def _watch(self, outputs: Sequence[Tensor]) -> None:
        """Average after any pass through `outputs`, or the next that reaches a parameter."""
        owner = weakref.ref(self)

        def reached(grad: Tensor) -> None:
            if (alive := owner()) is not None:
                after_backward(alive._average_gradients)

        for output in outputs:
            if not output.is_leaf:
                output.register_hook(reached)
        trained = (each for each in self.module.parameters() if each.requires_grad)
        self._watching += [each.register_hook(reached) for each in trained]

    def _average_gradients(self) -> None:
        _remove(self._watching)
        parameters = list(self.module.parameters())
        meet("averaging gradients", None)
        users = functional.all_reduce(opgrad.tensor([int(p.grad is not None) for p in parameters]))
        used = [each for each, count in zip(parameters, users.tolist(), strict=True) if count]
        with GradMode(True):  # for `create_graph`
            grads = [opgrad.zeros_like(each) if each.grad is None else each.grad for each in used]
            grads = [each.to_dense() if each.is_sparse else each for each in grads]
            for i, mean in self._exchanged(grads, lambda flat: functional.all_reduce(flat, "avg")):
                used[i].grad = mean if mean.requires_grad else mean.detach()

    def _take_from_first(self, tensors: Sequence[Tensor]) -> None:
        with GradMode(False):
            for i, value in self._exchanged(tensors, functional.broadcast):
                if not opgrad.equal(tensors[i], value):  # a graph may have saved it
                    tensors[i].copy_(value)

    def _exchanged(
        self, tensors: Sequence[Tensor], collective: Callable[[Tensor], Tensor]
    ) -> Iterator[tuple[int, Tensor]]:
        """The position and the result of each tensor, from one collective for each bucket."""
        for bucket in _buckets(tensors, self._bucket_bytes):
            flat = collective(opgrad.cat([tensors[i].reshape(-1) for i in bucket]))
            pieces = flat.split([tensors[i].numel() for i in bucket])
            for i, piece in zip(bucket, pieces, strict=True):
                yield i, piece.reshape(tensors[i].shape)


def _remove(handles: list[RemovableHandle]) -> None:
    while handles:
        handles.pop().remove()


def _buckets(tensors: Sequence[Tensor], capacity: float) -> Iterator[list[int]]:
    """Positions, in runs of one dtype and at most `capacity` bytes. A larger tensor goes alone."""
    for dtype in dict.fromkeys(each.dtype for each in tensors):
        bucket: list[int] = []
        filled = 0
        for position, tensor in enumerate(tensors):
            if tensor.dtype is not dtype:
                continue
            if bucket and filled + tensor._data.nbytes > capacity:
                yield bucket
                bucket, filled = [], 0
            bucket.append(position)
            filled += tensor._data.nbytes
        yield bucket


def _check_alike(module: Module) -> None:
    """Raises on every rank, naming the tensors in which any differs from rank 0."""
    own = {name: describe(each) for name, each in module.named_buffers()}
    for name, each in module.named_parameters():
        own[name] = describe(each) + ("" if each.requires_grad else ", frozen")
    first, *others = meet("DistributedDataParallel()", None).allgather(own)
    problems = []
    for rank, other in enumerate(others, 1):
        problems += [
            f"`{name}` is {first.get(name, 'absent')} on rank 0 "
            f"but {other.get(name, 'absent')} on rank {rank}"
            for name in first | other
            if first.get(name) != other.get(name)
        ]
        if first == other and list(first) != list(other):
            problems.append(f"ranks 0 and {rank} registered their tensors in different orders")
    if len(problems) > _MOST_NAMED:
        problems[_MOST_NAMED:] = [f"and {len(problems) - _MOST_NAMED} more"]
    if problems:
        raise RuntimeError("\n  ".join(["the ranks have different modules:", *problems]))
