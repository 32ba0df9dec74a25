"""Making a module's tensor a function of others, computed whenever it is read."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, TypeVar

from opgrad.nn._containers import ModuleDict, ModuleList
from opgrad_modules.module import Module
from opgrad_modules.parameter import Parameter
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor, describe

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]
__dir__ = __all__.copy

_Module = TypeVar("_Module", bound=Module)


class ParametrizationList(ModuleList):
    """The functions that give one tensor, and what they start from.

    That is `original`, or `original0`, `original1` and so on if the first function's
    `right_inverse` returns several tensors.
    """

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("a ParametrizationList needs at least one module")
        super().__init__(modules)
        self.unsafe = unsafe
        start = self._inverted(original.detach(), if_possible=True)
        self.is_tensor = isinstance(start, Tensor)
        parts = [start] if self.is_tensor else list(start)
        self.ntensors = len(parts)
        if self.is_tensor and start.dtype != original.dtype:
            raise ValueError(f"right_inverse turned {describe(original)} into {describe(start)}")
        if not unsafe:
            _check_alike("a parametrization", self._applied(parts), original)
        if self.is_tensor:  # it stays the same object, which an optimiser may hold
            original.data = start
            parts = [original]
        elif isinstance(original, Parameter):
            parts = [Parameter(part, original.requires_grad) for part in parts]
        for name, part in zip(self._names(), parts, strict=True):
            _register(self, name, part)

    def forward(self) -> Tensor:
        return self._applied(self._originals())

    def right_inverse(self, value: Tensor) -> None:
        """Overwrite the originals, so that the functions give `value`."""
        start = self._inverted(value.detach(), if_possible=False)
        parts, originals = [start] if isinstance(start, Tensor) else start, self._originals()
        if len(parts) != len(originals):
            raise ValueError(f"right_inverse gave {len(parts)} tensors, not {len(originals)}")
        for part, original in zip(parts, originals, strict=True):
            _check_alike("right_inverse", part, original)
        with GradMode(False):
            for part, original in zip(parts, originals, strict=True):
                original.copy_(part)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{n}" for n in range(self.ntensors)]

    def _originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names()]

    def _applied(self, parts: Sequence[Tensor]) -> Tensor:
        for function in self:
            parts = [function(*parts)]
        return parts[0]

    def _inverted(self, value: Any, if_possible: bool) -> Any:
        skipped = (NotImplementedError,) if if_possible else ()
        for function in reversed(list(self)):
            if hasattr(function, "right_inverse"):
                with GradMode(False), contextlib.suppress(*skipped):
                    value = function.right_inverse(value)
            elif not if_possible:
                raise RuntimeError(f"{type(function).__name__} has no right_inverse to assign by")
        parts = value if isinstance(value, Sequence) else [value]
        if not all(isinstance(part, Tensor) for part in parts):
            raise ValueError("right_inverse must return a tensor or a sequence of tensors")
        return value


def _check_alike(who: str, found: Any, expected: Tensor) -> None:
    if not isinstance(found, Tensor):
        raise ValueError(f"{who} must return a tensor, not {type(found).__name__}")
    if (found.shape, found.dtype) != (expected.shape, expected.dtype):
        raise ValueError(f"{who} gave {describe(found)} in place of {describe(expected)}")


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """In this block, each parametrized tensor is computed only the first time that it is read."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


class _Parametrized(Module):
    """Joins the bases of a module's class while the module has parametrizations."""

    _plain: ClassVar[type[Module]]

    def __getattr__(self, name: str) -> Any:
        if not is_parametrized(self, name):
            inherited = getattr(super(), "__getattr__", super().__getattribute__)
            return inherited(name)
        functions, values = self.parametrizations[name], _cache.values
        if values is None:
            return functions()
        if functions not in values:
            values[functions] = functions()
        return values[functions]

    def __setattr__(self, name: str, value: Any) -> None:
        if not is_parametrized(self, name):
            super().__setattr__(name, value)
        elif isinstance(value, Parameter) or not isinstance(value, Tensor):
            raise TypeError(f"`{name}` is parametrized, so only a plain tensor can be assigned")
        else:
            self.parametrizations[name].right_inverse(value)

    def _register(self, kind: str, name: str, value: Any, replace: bool = False) -> None:
        if is_parametrized(self, name):
            raise KeyError(f"`{name}` is parametrized; remove its parametrizations first")
        super()._register(kind, name, value, replace)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unfilled, (self._plain,), self.__getstate__()


@functools.cache
def _parametrized_class(plain: type) -> type[Module]:
    return type(f"Parametrized{plain.__name__}", (_Parametrized, plain), {"_plain": plain})


def _unfilled(plain: type) -> Module:
    """Pickles name this function."""
    return object.__new__(_parametrized_class(plain))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the tensor of that name is, or else any of the module's own."""
    if not isinstance(module, _Parametrized):
        return False
    return tensor_name is None or tensor_name in vars(module).get("parametrizations", {})


def type_before_parametrizations(module: Module) -> type[Module]:
    """The class that the module was built as."""
    return module._plain if isinstance(module, _Parametrized) else type(module)


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """Make a parameter or a buffer read as `parametrization` of what it read as before.

    If that has a `right_inverse`, the tensor keeps its value where it can, and can be assigned to.
    Unless `unsafe`, the function is called once, and must keep the shape and the dtype.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        functions = module.parametrizations[tensor_name]
        if not unsafe:
            before = functions()
            _check_alike("a parametrization", parametrization(before), before)
        functions.append(parametrization)
        functions.unsafe |= unsafe
        return module
    original = {**module._parameters, **module._buffers}.get(tensor_name)
    if original is None:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer `{tensor_name}`")
    if not is_parametrized(module) and hasattr(module, "parametrizations"):
        raise KeyError(f"{type(module).__name__} already has an attribute `parametrizations`")
    functions = ParametrizationList([parametrization], original, unsafe)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
        plain: type = type(module)
        module.__class__ = _parametrized_class(plain)  # type: ignore[assignment]
    delattr(module, tensor_name)
    module.parametrizations[tensor_name] = functions
    return module


def remove_parametrizations(
    module: _Module, tensor_name: str, leave_parametrized: bool = True
) -> _Module:
    """Make the tensor an ordinary one again, with its present value or else the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"`{tensor_name}` of {type(module).__name__} is not parametrized")
    functions = module.parametrizations[tensor_name]
    if not functions.is_tensor:
        if not leave_parametrized:
            raise ValueError(f"`{tensor_name}` has several originals, so none can take its place")
        originals, tensor = functions._originals(), functions().detach()
        if isinstance(originals[0], Parameter):
            tensor = Parameter(tensor, any(each.requires_grad for each in originals))
    else:
        tensor = functions.original
        if leave_parametrized:
            tensor.data = functions().detach().contiguous()
    del module.parametrizations[tensor_name]
    if not module.parametrizations:
        module.__class__ = type_before_parametrizations(module)  # type: ignore[assignment]
        del module.parametrizations
    _register(module, tensor_name, tensor)
    return module
