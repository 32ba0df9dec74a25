"""Modules that take their shapes from their first input."""

from __future__ import annotations

from typing import Any

from opgrad_modules.module import Module
from opgrad_modules.uninitialised import is_lazy
from opgrad_runtime.base.state import GradMode

__all__ = ["LazyModuleMixin"]
__dir__ = __all__.copy


class LazyModuleMixin(Module):
    """List it first among a module's bases, and write `initialize_parameters`.

    After that has run, the module's class is `cls_to_become`, unless this is None.
    """

    cls_to_become: type[Module] | None = None
    _awaits_input = True

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialise the parameters and buffers, given the arguments of the first call."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        """Whether a parameter or a buffer of its own still awaits its shape."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._awaits_input:
            return super().__call__(*args, **kwargs)
        with GradMode(False):
            self.initialize_parameters(*args, **kwargs)
        if self.has_uninitialized_params():
            raise RuntimeError(f"{type(self).__name__} left some of its tensors uninitialised")
        self._awaits_input = False
        if self.cls_to_become is not None:
            self.__class__ = self.cls_to_become  # type: ignore[assignment]
        return Module.__call__(self, *args, **kwargs)
