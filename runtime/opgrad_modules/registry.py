"""The part of a module that keeps its members and walks the tree of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from opgrad_modules.hooks import Hook
from opgrad_modules.members import Members
from opgrad_modules.parameter import Buffer, Parameter
from opgrad_runtime.base.schema import did_you_mean
from opgrad_runtime.tensor.journal import note_buffer
from opgrad_runtime.tensor.tensor import Tensor

if TYPE_CHECKING:
    from opgrad_modules.module import Module

_KINDS = ("_parameters", "_buffers", "_modules")


class Registry:
    _parameters: Members
    _buffers: Members
    _modules: Members
    _non_persistent_buffers_set: set[str]
    _hooks: dict[int, Hook]

    def __init__(self) -> None:
        vars(self).update({kind: Members(self) for kind in _KINDS})
        vars(self).update(_non_persistent_buffers_set=set(), _hooks={})
        super().__init__()

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _KINDS:
            entries, members = dict(value), getattr(self, name)
            members.clear()
            members.update(entries)
            return
        kind = self._kind_of(name)
        if isinstance(value, Parameter) or kind == "_parameters":
            self._register("_parameters", name, value, replace=True)
        elif isinstance(value, Registry) or kind == "_modules":
            self._register("_modules", name, value, replace=True)
        elif isinstance(value, Buffer) or kind == "_buffers":
            self._register("_buffers", name, value, replace=True)
            if isinstance(value, Buffer):
                self.register_buffer(name, value, value.persistent)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if kind := self._kind_of(name):
            del getattr(self, kind)[name]
            self._non_persistent_buffers_set.discard(name)
        else:
            super().__delattr__(name)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if not self._kind_of(name)}
        return state | {kind: dict(state[kind]) for kind in _KINDS}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({kind: Members(self, state[kind]) for kind in _KINDS})
        self._non_persistent_buffers_set = set(self._non_persistent_buffers_set)

    def _kind_of(self, name: str) -> str | None:
        return next((kind for kind in _KINDS if name in vars(self).get(kind, ())), None)

    def _register(self, kind: str, name: str, value: Any, replace: bool = False) -> None:
        if kind not in vars(self):
            raise AttributeError(f"call super().__init__() before setting `{name}`")
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"a member's name cannot be empty or contain a dot, got {name!r}")
        expected = {"_parameters": Parameter, "_buffers": Tensor, "_modules": Registry}[kind]
        if value is not None and not isinstance(value, expected):
            wanted = "Module" if expected is Registry else expected.__name__
            raise TypeError(f"`{name}` must be a {wanted} or None, not {type(value).__name__}")
        members = getattr(self, kind)
        if name not in members:
            if hasattr(type(self), name) or (name in vars(self) and not replace):
                raise KeyError(f"{type(self).__name__} already has an attribute `{name}`")
            if name in vars(self):
                Registry.__delattr__(self, name)
        elif kind == "_buffers":
            note_buffer(self, name)
        members[name] = value

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter. None reserves the name."""
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that moves with the module and, if `persistent`, is in its state."""
        self._register("_buffers", name, tensor)
        left_out = self._non_persistent_buffers_set
        (left_out.discard if persistent else left_out.add)(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child."""
        self._register("_modules", name, module)

    register_module = add_module

    def _member(self, kind: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        members = getattr(self.get_submodule(path), kind)
        if members.get(name) is None and (kind != "_buffers" or name not in members):
            hint = did_you_mean(name, members.keys() - {name})
            raise AttributeError(f"`{target}` is not a {kind[1:-1]} of {type(self).__name__}{hint}")
        return members[name]

    def get_submodule(self, target: str) -> Module:
        """The descendant with a dotted name; the empty name is this module."""
        return cast("Module", self._member("_modules", target) if target else self)

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put `module` at a dotted name, which with `strict` must already hold one."""
        if strict:
            self.get_submodule(target)
        path, _, name = target.rpartition(".")
        self.get_submodule(path).add_module(name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with a dotted name."""
        return cast(Parameter, self._member("_parameters", target))

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with a dotted name."""
        return cast(Tensor, self._member("_buffers", target))

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and its descendants, parents first, leaving out those in `memo`."""
        memo, module = set() if memo is None else memo, cast("Module", self)
        if module not in memo:
            if remove_duplicate:
                memo.add(module)
            yield prefix, module
            for name, child in self._modules.items():
                if child is not None:
                    path = f"{prefix}.{name}" if prefix else name
                    yield from child.named_modules(memo, path, remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and its descendants, each once, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """As `children`, in pairs of a name and a module."""
        return self._named("_modules", "", recurse=False, remove_duplicate=True)

    def children(self) -> Iterator[Module]:
        """The direct children, each once."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """As `parameters`, in pairs of a dotted name and a tensor."""
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters, each once. With `recurse`, those of all descendants too."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """As `buffers`, in pairs of a dotted name and a tensor."""
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers, each once. With `recurse`, those of all descendants too."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _named(
        self, kind: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, owner in owners:
            for name, member in list(getattr(owner, kind).items()):
                if member is not None and not (remove_duplicate and id(member) in seen):
                    seen.add(id(member))
                    yield f"{path}.{name}" if path else name, member
