"""The tensor: a payload, a graph node and a dispatch tag. Its operator methods are generated."""

from __future__ import annotations

import builtins
import functools
import math
import sys
import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self, overload

import numpy as np

import opgrad_runtime.arrays.backends  # noqa: F401 (it completes CPU and CUDA)
from opgrad_runtime.base.backends import CPU, CUDA, PAYLOADS, SPARSE_CPU, Device, DispatchTag
from opgrad_runtime.base.dtypes import DTYPES, DType
from opgrad_runtime.base.graph import Hook, Node, RemovableHandle, add_hook, make_leaf
from opgrad_runtime.base.layouts import CHANNELS_LAST_RANKS
from opgrad_runtime.base.memory import version_of
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.captures import check_reached
from opgrad_runtime.tensor.escapes import check_number, has_derivatives
from opgrad_runtime.tensor.overrides import declare_plain
from opgrad_runtime.tensor.unwrapping import (
    backend,
    base_of,
    bottom,
    current,
    elements,
    layers,
    leave_base,
    outdate_views,
    redefine,
    taped,
)

if TYPE_CHECKING:
    from opgrad_runtime.methods.mixin import TensorMixin
    from opgrad_runtime.tensor.views import View
else:

    class TensorMixin:
        """Holds the place of the class in `methods.mixin`, which lies in a higher layer."""

        __slots__ = ()


new = object.__new__


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)

    def __getitem__(self, key: Any) -> Any:
        found = tuple.__getitem__(self, key)
        return Size(found) if type(key) is slice else found

    def __add__(self, other: Any) -> Size:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __radd__(self, other: Any) -> Size:
        return Size((*other, *self)) if isinstance(other, tuple) else NotImplemented

    def __mul__(self, times: Any) -> Size:
        return Size(tuple(self) * times)

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"opgrad.Size({list(self)})"


class Tensor(TensorMixin):
    """A multi-dimensional array that can be differentiated."""

    __slots__ = ("__dict__", "__weakref__", "_data", "_inner", "_node", "_tag")
    # The payload. A level's tensor has one only for its shape and dtype.
    _data: Any
    _tag: DispatchTag
    _node: Node | None
    _inner: Tensor  # only of a level's tensor: the tensor one level down
    # Seldom used fields have a class-level default, so that making a tensor costs three stores.
    _tangent: Tensor | None = None
    _view: View | None = None
    _siblings: DispatchTag | None = None  # of a base: the tag shared by its views
    _positions: Tensor | None = None  # of a base: its elements' flat positions
    _aliased = False  # whether something that is not a view may share the memory
    _is_data = False  # whether it is another tensor's `data`, whose writes are noted by place
    _redefined = 0  # when its shape or history last changed in place, which no version counts
    _number: Any = None  # of a Python number that promotion made a tensor: its value
    _is_constant = False  # whether a tracer may take its elements as fixed
    _grad: Tensor | None = None
    _retainer: RemovableHandle | None = None

    @property
    def shape(self) -> Size:
        """The length of each dimension."""
        return Size(self._data.shape)

    @property
    def ndim(self) -> builtins.int:
        """The number of dimensions."""
        rank: int = self._data.ndim
        return rank

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return DTYPES[self._data.dtype]

    @property
    def device(self) -> Device:
        """Where the elements live."""
        return backend(self).device

    @property
    def is_cuda(self) -> builtins.bool:
        """Whether the tensor is on the GPU."""
        return backend(self) is CUDA

    def cuda(
        self,
        device: Device | str | builtins.int | None = None,
        non_blocking: builtins.bool = False,
        memory_format: Any = None,
    ) -> Tensor:
        """The tensor on the GPU, which `device` may name. Derivatives flow across the copy."""
        target = CUDA.named(device)
        return self if self.is_cuda else roles.transfer(self, target)

    @property
    def is_sparse(self) -> builtins.bool:
        """Whether the layout is sparse COO."""
        return self._tag.key != 0 and backend(self) is SPARSE_CPU

    def sparse_dim(self) -> builtins.int:
        """How many leading dimensions are sparse."""
        entries = bottom(self)._data  # under `vmap`, with a sparse dimension for each batch
        return len(entries.indices) - entries.ndim + self.ndim if self.is_sparse else 0

    def dense_dim(self) -> builtins.int:
        """How many trailing dimensions are dense."""
        return self.ndim - self.sparse_dim()

    def is_coalesced(self) -> builtins.bool:
        """Whether a sparse tensor's entries are known to be sorted and distinct."""
        if not self.is_sparse:
            raise RuntimeError(f"expected a sparse tensor, got {describe(self)}")
        return bool(bottom(self)._data.coalesced)

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: builtins.int) -> builtins.int: ...
    def size(self, dim: builtins.int | None = None) -> Size | builtins.int:
        """The shape, or its length along `dim`."""
        if dim is None:
            return self.shape
        if not -self.ndim <= dim < self.ndim:
            raise IndexError(f"size: dim {dim} is out of range for {self.ndim} dimensions")
        length: int = self._data.shape[dim]
        return length

    def dim(self) -> builtins.int:
        """The number of dimensions."""
        return self.ndim

    def numel(self) -> builtins.int:
        """The number of elements."""
        return math.prod(self._data.shape)

    def is_floating_point(self) -> builtins.bool:
        """Whether the elements are real floating-point numbers."""
        return self.dtype.is_floating_point

    def is_complex(self) -> builtins.bool:
        """Whether the elements are complex."""
        return self._data.dtype.kind == "c"  # type: ignore[no-any-return]

    def is_contiguous(self, memory_format: Any = None) -> builtins.bool:
        """Whether the rows lie one after another in memory."""
        if memory_format in CHANNELS_LAST_RANKS:
            rank = CHANNELS_LAST_RANKS[memory_format]
            return self.ndim == rank and self.movedim(1, -1).is_contiguous()
        data = bottom(self)._data
        return not hasattr(data, "flags") or bool(data.flags.c_contiguous)

    def __len__(self) -> builtins.int:
        if not self._data.ndim:
            raise TypeError("a 0-d tensor has no length")
        length: int = self._data.shape[0]
        return length

    def __iter__(self) -> Iterator[Tensor]:
        return (roles.slice(self, row_key(row)) for row in range(len(self)))

    __hash__ = object.__hash__

    # Reading elements

    def numpy(self, *, force: builtins.bool = False) -> np.ndarray[Any, Any]:
        """An array on the same memory. With `force`, detach and copy to the host as needed."""
        if not force:
            check_reached((self,))
            if has_derivatives(self):
                raise RuntimeError("numpy() would lose this tensor's derivatives; detach() first")
            if backend(self) is not CPU:
                raise TypeError(f"numpy() needs a dense CPU tensor, not {backend(self).name}")
        untraceable("it calls numpy()")
        base_of(self)._aliased = True
        return elements(self).view()

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return elements(self).tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self._data.size != 1:
            raise RuntimeError(f"a tensor with {self._data.size} elements is not one number")
        return elements(self).item()

    def __bool__(self) -> builtins.bool:
        return bool(self.item())

    def __int__(self) -> builtins.int:
        return int(self.item())

    def __float__(self) -> builtins.float:
        return float(_as_number(self))

    def __complex__(self) -> complex:
        return complex(_as_number(self))

    def __index__(self) -> builtins.int:
        if self._data.dtype.kind not in "bui" or self._data.size != 1:
            raise TypeError("only an integer tensor of one element can be an index")
        return int(self.item())

    # Differentiation

    @property
    def requires_grad(self) -> builtins.bool:
        """Whether operators on this tensor are recorded for backward."""
        return taped(self)._node is not None

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Start or stop recording the operators applied to this leaf."""
        holder = taped(self)
        if requires_grad == (holder._node is not None):
            return self
        if not self.is_leaf:
            raise RuntimeError("only a leaf can stop requiring grad; use detach() for others")
        if self._data.dtype.kind not in "fc":
            raise RuntimeError(f"only floating and complex tensors require grad, not {self.dtype}")
        if holder._data.shape != self._data.shape:
            raise RuntimeError("a batched tensor cannot change requires_grad; use func.grad")
        for layer in layers(self):
            leave_base(layer)
            outdate_views(layer)
            if layer is holder:
                break
        holder._node = make_leaf(holder) if requires_grad else None
        return self

    @property
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded operator made this tensor."""
        return self.grad_fn is None

    @property
    def grad_fn(self) -> Node | None:
        """The graph node that made this tensor, or None for a leaf."""
        node = taped(self)._node
        return node if node is not None and node.edges else None

    @property
    def grad(self) -> Tensor | None:
        """The gradient that backward passes have added up, or None. It can be assigned."""
        untraceable("it uses `grad`")
        return taped(self)._grad if self._tag.key else self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        untraceable("it sets `grad`")
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f"grad must be a tensor or None, not {type(grad).__name__}")
            if (grad.shape, grad.dtype, grad.device) != (self.shape, self.dtype, self.device):
                raise RuntimeError(f"{describe(grad)} cannot be the grad of {describe(self)}")
        (taped(self) if self._tag.key else self)._grad = grad

    @property
    def _version(self) -> builtins.int:
        return version_of(bottom(self)._data)

    def detach(self) -> Tensor:
        """A tensor on the same memory that is constant to every derivative."""
        level = current(self)._tag.level
        if level is not None:
            return level.detach(self)
        alias = wrap(self._data.view() if type(self._data) is np.ndarray else self._data)
        alias._aliased = base_of(self)._aliased = True
        if state.tracer is not None:
            state.tracer.detached(alias, self)
        return alias

    def detach_(self) -> Self:
        """Cut this tensor from its history."""
        if self._view is not None:
            raise RuntimeError("a view cannot be detached in place; use detach()")
        redefine(self, self.detach())
        outdate_views(self)
        return self

    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook` with this tensor's gradient; what it returns, unless None, replaces it."""
        node = taped(self)._node
        if node is None:
            raise RuntimeError("a tensor that does not require grad has no gradient to hook")
        untraceable("it registers a hook")
        handle = add_hook(node, hook)
        if (retainer := taped(self)._retainer) is not None:
            retainer._run_last()  # `grad` is what the hooks leave
        return handle

    def retain_grad(self) -> None:
        """Fill `grad` during backward, although this is not a leaf."""
        holder = taped(self)
        if holder._retainer is not None or (self.is_leaf and self.requires_grad):
            return
        reference = weakref.ref(holder)

        def keep(grad: Tensor) -> None:
            if (tensor := reference()) is not None:
                earlier = tensor._grad
                tensor._grad = roles.clone(grad) if earlier is None else roles.add(earlier, grad)

        holder._retainer = self.register_hook(keep)


# CPython reserves room in every instance for the attributes that the first ones get. Any other
# needs a dict of its own, which would add a tenth to the cost of a view or a dual.
_first = new(Tensor)
_first._view = _first._siblings = _first._tangent = None
del _first
declare_plain(Tensor)


def _as_number(tensor: Tensor) -> Any:
    """`item()` for `__float__` and `__complex__`, which `math.sin` and its like call implicitly."""
    number = Tensor.item(tensor)
    if tensor._node is not None or tensor._tag.key:
        check_reached((tensor,))
        if has_derivatives(tensor):
            check_number(tensor, sys._getframe(2))
    return number


@functools.lru_cache(maxsize=1024)
def row_key(position: int) -> tuple[Any, ...]:
    """A basic index. Nodes keep it, and each new tuple would hasten the cycle collector."""
    return position, ...


def wrap(payload: Any, node: Node | None = None) -> Tensor:
    """A tensor on `payload`, which may also be the scalar that NumPy gives for 0-d results."""
    owner = PAYLOADS.get(type(payload))
    if owner is None:
        owner, payload = CPU, np.asarray(payload)
    tensor = new(Tensor)
    tensor._data, tensor._tag, tensor._node = payload, owner.tag, node
    return tensor


_is_tensor = Tensor.__instancecheck__


def describe(tensor: Tensor) -> str:
    return f"a {tensor.dtype.name} tensor of shape {tensor._data.shape} on {tensor.device}"


def tensors_in(values: Sequence[Any]) -> list[Tensor]:
    """The tensors among an operator's arguments. Tensors come in lists, and numbers in tuples."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif type(value) is list:
            found += filter(_is_tensor, value)
    return found


def zeros_like(tensor: Tensor) -> Tensor:
    return roles.full(tensor._data.shape, 0, tensor.dtype, tensor.device)
