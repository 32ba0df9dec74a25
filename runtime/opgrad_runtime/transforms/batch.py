"""The level behind `func.vmap`: the tensor below has one more dimension, in front."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Self

from opgrad_runtime.arrays.coo import Coo
from opgrad_runtime.autograd.writes import assign
from opgrad_runtime.base.backends import Shape, Spec, start_epoch
from opgrad_runtime.base.dtypes import ArrayDType
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, observed_by, state
from opgrad_runtime.tensor.tensor import Tensor, new, tensors_in
from opgrad_runtime.tensor.unwrapping import bottom, layers
from opgrad_runtime.tensor.views import twin
from opgrad_runtime.transforms import batching, quick
from opgrad_runtime.transforms.level import Level

if TYPE_CHECKING:
    from opgrad_runtime.autograd.custom import CustomCall
    from opgrad_runtime.operators.operator import Operator


class _SparseSpec(Spec):
    """A sample of a sparse tensor. Its type sends calls to the operators' `sparse` code."""


_SPARSE = frozenset((Coo, _SparseSpec))


@functools.lru_cache(maxsize=1024)
def _sample(shape: Shape, dtype: ArrayDType, is_sparse: bool) -> Spec:
    return (_SparseSpec if is_sparse else Spec)(shape[1:], dtype)


class BatchLevel(Level):
    name = "vmap"
    quick_apply = quick.apply_batched

    def __init__(self, size: int, randomness: str = "error") -> None:
        super().__init__()
        self.size, self.randomness = size, randomness

    def __enter__(self) -> Self:
        start_epoch()
        self._outer["observers"] = state.observers
        state.observers += (self,)
        return self

    def wrap(self, inner: Tensor) -> Tensor:
        tensor, data = new(Tensor), inner._data
        tensor._data = _sample(data.shape, data.dtype, type(data) in _SPARSE)
        tensor._tag, tensor._node, tensor._inner = self.tag, None, inner
        return tensor

    def stacked(self, value: Any) -> Any:
        """The tensor below, or an unbatched one expanded along a new batch dimension.

        Lists go item by item.
        """
        if type(value) is list:
            return [*map(self.stacked, value)]
        if not isinstance(value, Tensor):
            return value
        if self.owns(value):
            return value._inner
        return roles.expand(value, (self.size, *value._data.shape))

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        if op.random and self in state.observers:
            return self._draw(op, args, shape, dtype)
        try:
            result = op.batch(self, op, args, shape) if op.batch else NotImplemented
        except Exception as error:
            raise op.blame(error) from error.__cause__
        if result is NotImplemented:
            result = (op.over_samples or batching.loop)(self, op, args, shape, dtype)
        if isinstance(result, Tensor):
            return self.wrap(result) if shape is None else self._checked(op, result, shape)
        shapes = shape or [None] * len(result)
        return op.pack([self._checked(op, *pair) for pair in zip(result, shapes, strict=True)])

    def _checked(self, op: Operator, result: Tensor, shape: Any) -> Tensor:
        tensor = self.wrap(result)
        if shape is not None and (
            tensor._data.shape != shape or result._data.shape[:1] != (self.size,)
        ):
            raise op.refusal(
                f"batching {self.size} results of shape {shape} gave {result._data.shape}"
            )
        return tensor

    def _draw(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        if self.randomness == "error":
            raise op.refusal("it is random, so vmap needs randomness='different' or 'same'")
        if self.randomness == "same" and any(map(self.owns, tensors_in(args))):
            raise op.refusal("randomness='same' cannot draw once from parameters that are batched")
        with self.unobserved():
            return (
                op.call(*args) if self.randomness == "same" else self.apply(op, args, shape, dtype)
            )

    def unobserved(self) -> AbstractContextManager[None]:
        """A block in which only the levels below see random operators."""
        return observed_by(tuple(level for level in state.observers if level.depth < self.depth))

    def apply_custom(self, call: CustomCall, args: Sequence[Tensor]) -> list[Tensor]:
        return call.batch(self, args)

    def storage_for(self, base: Tensor) -> Tensor:
        # Lifting moves the tensor to new memory, so any other alias would miss later writes.
        if bottom(base)._tag.born > self.tag.born:
            raise RuntimeError("vmap: cannot write batched values into a tensor made outside it")
        if any(layer._aliased or layer._view for layer in layers(base)):
            raise RuntimeError(
                "vmap: cannot write batched values into an unbatched tensor that shares its "
                "memory, as after detach(); clone it first"
            )
        with GradMode(True):
            if not self.size:
                return roles.clone(self.stacked(twin(base)))
            return roles.stack([twin(base)] * self.size)  # this keeps the order of the strides

    def write(self, base: Tensor, value: Tensor) -> None:
        assign(base._inner, self.stacked(value))

    def detach(self, tensor: Tensor) -> Tensor:
        return self.wrap(tensor._inner.detach())

    def read(self, tensor: Tensor) -> Tensor:
        raise RuntimeError(
            "vmap: a batched tensor has one value per sample, so Python cannot read or branch "
            "on it; use `where`"
        )

    def release(self, tensor: Tensor) -> Tensor:
        raise RuntimeError("this batched tensor has escaped from vmap; return it from the function")
