"""`backward`, printing, copying, subclassing and the other methods that are not operators."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from opgrad_runtime.base import layouts
from opgrad_runtime.base.lazy import LazyModule
from opgrad_runtime.base.memory import address
from opgrad_runtime.methods import interop, printing, tensor_types
from opgrad_runtime.tensor import creation, overrides
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import taped

if TYPE_CHECKING:
    import numpy as np

    from opgrad_ops._methods import TensorMethods
    from opgrad_runtime.autograd import reverse
    from opgrad_runtime.methods import copying, storage, subclasses
else:
    TensorMethods = object
    # These load on first use, to keep `import opgrad` short.
    reverse = LazyModule(globals(), "reverse", "opgrad_runtime.autograd.reverse")
    copying = LazyModule(globals(), "copying", "opgrad_runtime.methods.copying")
    storage = LazyModule(globals(), "storage", "opgrad_runtime.methods.storage")
    subclasses = LazyModule(globals(), "subclasses", "opgrad_runtime.methods.subclasses")


_Kind = TypeVar("_Kind")


class TensorMixin(TensorMethods):
    __slots__ = ()

    def __new__(cls, *args: Any, device: Any = None) -> Self:
        return copying.of_class(cls, tensor_types.construct(args, None, device))

    def __init_subclass__(cls, plain: builtins.bool = False, **options: Any) -> None:
        """Operators treat a `plain` subclass, such as `Parameter`, and its heirs as `Tensor`.

        Any other subclass has its calls go through `__torch_function__`.
        """
        super().__init_subclass__(**options)
        bases = [each for each in cls.__bases__ if issubclass(each, TensorMixin)]
        inherits_plainness = all(
            each in overrides.plain_types and TensorMixin not in each.__bases__ for each in bases
        )
        has_handler = any(
            "__torch_function__" in vars(each) for each in cls.__mro__ if each is not TensorMixin
        )
        if plain or (inherits_plainness and not has_handler):
            overrides.declare_plain(cls)
        else:
            subclasses.enrol(cls)  # type: ignore[arg-type]

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Call `func`, and give the tensors that it returns this class. Subclasses may override."""
        return subclasses.run_default(cls, func, types, args, kwargs)

    def as_subclass(self: Any, cls: builtins.type[_Kind]) -> _Kind:
        """An instance of `cls` on the same memory, through which derivatives flow."""
        return subclasses.as_subclass(self, cls)

    @staticmethod
    def _make_subclass(cls: Any, data: Tensor, require_grad: builtins.bool = False) -> Any:
        """A leaf of `cls` on the memory of `data`. Subclasses written for PyTorch call this."""
        with overrides.disabled():
            return copying.of_class(cls, data.detach()).requires_grad_(require_grad)

    def backward(
        self: Any,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the `grad` of every leaf behind it, or of `inputs`."""
        reverse.backward([self], [gradient], retain_graph, create_graph, inputs)

    def new(self: Any, *args: Any, device: Any = None) -> Tensor:
        """As `Tensor(...)`, with this tensor's dtype and device."""
        return tensor_types.construct(args, self.dtype, device or self.device)

    def new_tensor(
        self: Any,
        data: Any,
        *,
        dtype: Any = None,
        device: Any = None,
        requires_grad: builtins.bool = False,
    ) -> Tensor:
        """A copy of `data`, by default with this tensor's dtype and device."""
        return creation.tensor(data, dtype or self.dtype, device or self.device, requires_grad)

    def type(self: Any, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """The name of the tensor's type, or the tensor cast to a dtype, a type or its name."""
        return tensor_types.type_name(self) if dtype is None else tensor_types.cast(self, dtype)

    @property
    def data(self: Any) -> Tensor:
        """As `detach()`. Assigning to it replaces the elements, and keeps `requires_grad`."""
        detached: Tensor = self.detach()
        detached._is_data = True
        return detached

    @data.setter
    def data(self: Any, value: Tensor) -> None:
        copying.replace_elements(self, value)

    @property
    def retains_grad(self: Any) -> builtins.bool:
        """Whether `retain_grad` was called on this tensor, which is not a leaf."""
        return taped(self)._retainer is not None

    def is_nonzero(self: Any) -> builtins.bool:
        """The truth of the only element."""
        return builtins.bool(self)

    # Size and place

    def nelement(self: Any) -> builtins.int:
        """The number of elements."""
        return builtins.int(self.numel())

    def ndimension(self: Any) -> builtins.int:
        """The number of dimensions."""
        return builtins.int(self.ndim)

    def element_size(self: Any) -> builtins.int:
        """The bytes in one element."""
        return builtins.int(self.dtype.itemsize)

    @property
    def itemsize(self) -> builtins.int:
        """The bytes in one element."""
        return self.element_size()

    @property
    def nbytes(self) -> builtins.int:
        """The number of elements times the bytes in one."""
        return self.nelement() * self.element_size()

    def is_signed(self: Any) -> builtins.bool:
        """Whether the dtype has negative values."""
        return builtins.bool(self.dtype.is_signed)

    def stride(self: Any, dim: builtins.int | None = None) -> Any:
        """The elements between neighbours along each dimension, or along `dim`."""
        if dim is None:
            return interop.strides(self)
        self.size(dim)
        return interop.strides(self)[dim]

    def storage_offset(self: Any) -> builtins.int:
        """The elements between the start of the memory and this tensor's first."""
        return interop.offset(self)

    def storage(self: Any) -> Any:
        """The block of memory, which tells its `size()` in elements and its `data_ptr()`."""
        return storage.Storage(self, self.itemsize)

    def untyped_storage(self: Any) -> Any:
        """As `storage`, with the size in bytes."""
        return storage.Storage(self, 1)

    def resize_(self: Any, *size: Any, memory_format: Any = None) -> Any:
        """Take another shape, keeping the first elements in order. Any further ones are zeros."""
        shape = size[0] if len(size) == 1 and isinstance(size[0], Sequence) else size
        storage.resize(self, [operator.index(each) for each in shape])
        return self

    def resize_as_(self: Any, the_template: Tensor, *, memory_format: Any = None) -> Any:
        """`resize_` to the shape of `the_template`."""
        return self.resize_(the_template.shape)

    def share_memory_(self) -> NoReturn:
        """Refused: another process always gets a copy."""
        raise NotImplementedError("opgrad cannot share a tensor's memory between processes")

    def is_shared(self) -> builtins.bool:
        """False: another process always gets a copy."""
        return False

    def bfloat16(self) -> NoReturn:
        """Refused: there is no such dtype."""
        raise NotImplementedError("opgrad has no bfloat16 tensors; use another dtype")

    def data_ptr(self: Any) -> builtins.int:
        """The address of the first element."""
        return address(interop.dense_payload(self))

    @property
    def layout(self: Any) -> layouts.Layout:
        """`strided` or `sparse_coo`."""
        return layouts.sparse_coo if self.is_sparse else layouts.strided

    @property
    def is_cpu(self: Any) -> builtins.bool:
        """Whether the tensor is on the CPU."""
        return builtins.bool(self.device.type == "cpu")

    @property
    def is_meta(self: Any) -> builtins.bool:
        """Whether the tensor is on the meta device, and so has no elements."""
        return builtins.bool(self.device.type == "meta")

    @property
    def is_mps(self) -> builtins.bool:
        """False: there is no such kind of tensor."""
        return False

    is_xpu = is_xla = is_nested = is_quantized = is_sparse_csr = is_mps

    def get_device(self: Any) -> builtins.int:
        """The GPU's index, or -1."""
        return (self.device.index or 0) if self.is_cuda else -1

    def is_pinned(self) -> builtins.bool:
        """False: memory is never pinned."""
        return False

    def pin_memory(self) -> Self:
        """The tensor itself: memory is never pinned."""
        return self

    # Python's protocols

    def __repr__(self: Any) -> str:
        return printing.text_of(self)

    def __format__(self: Any, spec: str) -> str:
        return printing.formatted(self, spec)

    def __contains__(self: Any, element: Any) -> builtins.bool:
        return builtins.bool(self.eq(element).any())

    def __reversed__(self: Any) -> Any:
        return self.flip(0) if self.ndim else self

    def __copy__(self: Any) -> Any:
        return copying.shallow(self)

    def __deepcopy__(self: Any, memo: dict[builtins.int, Any]) -> Any:
        return copying.deep(self, memo)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        return copying.reduce(self)

    def __array__(
        self: Any, dtype: Any = None, copy: builtins.bool | None = None
    ) -> np.ndarray[Any, Any]:
        return interop.as_array(self, dtype, copy)

    def __dlpack__(
        self: Any,
        *,
        stream: Any = None,
        max_version: Any = None,
        dl_device: Any = None,
        copy: Any = None,
    ) -> Any:
        given = {"stream": stream, "max_version": max_version, "dl_device": dl_device, "copy": copy}
        return interop.to_capsule(self, {k: v for k, v in given.items() if v is not None})

    def __dlpack_device__(self: Any) -> Any:
        return interop.dense_payload(self).__dlpack_device__()


def install() -> None:
    """Make `TensorMixin` the base of `Tensor`."""
    Tensor.__bases__ = (TensorMixin,)
