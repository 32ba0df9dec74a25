"""Parameters and buffers whose shape is not yet known."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeGuard

from opgrad_modules.parameter import Buffer, Parameter
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor, new, wrap
from opgrad_runtime.tensor.unwrapping import adopt


class Uninitialised(Tensor, plain=True):
    """Has a dtype, a device and `requires_grad`, which an empty tensor keeps for it.

    It has no payload, so whatever would read its shape or its elements raises.
    """

    __slots__ = ()
    _becomes: ClassVar[type[Tensor]]
    _blank: Tensor

    @classmethod
    def _like(cls, blank: Tensor) -> Self:
        made = new(cls)
        made._clear(blank)
        return made

    def _clear(self, blank: Tensor) -> None:
        self._blank, self._tag, self._node = blank, wrap(0.0)._tag, None

    @property
    def _data(self) -> Any:
        raise ValueError(
            f"an {type(self).__name__} has no shape or elements yet; "
            "call its module on an example, or load a state into it"
        )

    def materialize(
        self, shape: Sequence[builtins.int], device: Any = None, dtype: DType | None = None
    ) -> None:
        """Become an ordinary tensor of zeros, while staying the same object."""
        untraceable("it gives a lazy module its shapes")
        blank = self._blank
        zeros = blank.new_zeros(shape, device=device, dtype=dtype)
        del self._blank
        self.__class__ = self._becomes  # type: ignore[assignment]
        adopt(self, zeros)
        self._aliased = True
        self.requires_grad_(blank.requires_grad)

    @property
    def dtype(self) -> DType:
        return self._blank.dtype

    @property
    def device(self) -> Device:
        return self._blank.device

    @property
    def requires_grad(self) -> builtins.bool:
        return self._blank.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        self.requires_grad_(wanted)

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        self._blank.requires_grad_(requires_grad)
        return self

    # What a module needs to convert it, list it in a state, and copy it.

    @property
    def data(self) -> Tensor:
        return self

    @data.setter
    def data(self, value: Tensor) -> None:
        if not is_lazy(value):
            raise ValueError("call materialize() before giving an uninitialised tensor elements")
        self._blank.data = value._blank

    def to(self, *args: Any, **kwargs: Any) -> Any:
        return self._like(self._blank.detach().to(*args, **kwargs))

    def detach(self) -> Tensor:
        return self

    def __deepcopy__(self, memo: dict[builtins.int, Any]) -> Self:
        return self._like(self._blank.__deepcopy__(memo))

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self._like, (self._blank,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


class UninitializedParameter(Uninitialised, Parameter):
    """A `Parameter` that `materialize` will give a shape."""

    __slots__ = ()
    _becomes = Parameter

    def __new__(
        cls, requires_grad: builtins.bool = True, device: Any = None, dtype: DType | None = None
    ) -> Self:
        return cls._like(Tensor().to(device, dtype).requires_grad_(requires_grad))

    def __init__(
        self, requires_grad: builtins.bool = True, device: Any = None, dtype: DType | None = None
    ) -> None:
        pass


class UninitializedBuffer(Uninitialised, Buffer):
    """A `Buffer` that `materialize` will give a shape."""

    __slots__ = ()
    _becomes = Buffer

    def __new__(
        cls,
        requires_grad: builtins.bool = False,
        device: Any = None,
        dtype: DType | None = None,
        persistent: builtins.bool = True,
    ) -> Self:
        made = cls._like(Tensor().to(device, dtype).requires_grad_(requires_grad))
        made.persistent = persistent
        return made

    def __init__(
        self,
        requires_grad: builtins.bool = False,
        device: Any = None,
        dtype: DType | None = None,
        persistent: builtins.bool = True,
    ) -> None:
        pass


def is_lazy(param: Any) -> TypeGuard[Uninitialised]:
    """Whether this is a parameter or a buffer that still awaits its shape."""
    return isinstance(param, Uninitialised)


def restore(tensor: Any, kind: type[Uninitialised], blank: Tensor) -> None:
    """Undo `materialize`."""
    tensor.__class__ = kind
    tensor._clear(blank)
