"""Collecting a module's state, and loading it whole or not at all."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, NamedTuple

from opgrad_modules.hooks import hooks_for
from opgrad_modules.parameter import Parameter
from opgrad_modules.uninitialised import is_lazy, restore
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor

if TYPE_CHECKING:
    from opgrad_modules.module import Module

_EXTRA = "_extra_state"
ASSIGN = "assign_to_params_buffers"  # in the metadata that hooks get


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"<missing {self.missing_keys}, unexpected {self.unexpected_keys}>"


def _saved_tensors(module: Module) -> dict[str, Tensor]:
    members = {**module._parameters, **module._buffers}
    left_out = module._non_persistent_buffers_set
    return {name: t for name, t in members.items() if t is not None and name not in left_out}


def _holder(module: Module, name: str) -> dict[str, Any]:
    return module._parameters if name in module._parameters else module._buffers


def _put_back(tensor: Tensor, before: Tensor) -> None:
    if tensor.shape == before.shape:
        tensor.copy_(before)
    else:  # a module that loads itself may resize its tensors to fit
        tensor.data = before


def collect(module: Module, into: MutableMapping[str, Any], prefix: str, keep_vars: bool) -> None:
    for hook in hooks_for(module, "state_dict_pre"):
        hook(module, prefix, keep_vars)
    module._save_to_state_dict(into, prefix, keep_vars)
    for name, child in module._modules.items():
        if child is not None:
            child.state_dict(destination=into, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    for hook in hooks_for(module, "state_dict_post"):
        hook(module, into, prefix, {})


def collect_own(
    module: Module, into: MutableMapping[str, Any], prefix: str, keep_vars: bool
) -> None:
    for name, tensor in _saved_tensors(module).items():
        into[prefix + name] = tensor if keep_vars else tensor.detach()
    if hasattr(type(module), "get_extra_state"):
        into[prefix + _EXTRA] = module.get_extra_state()


def overrides(module: Module, method: str) -> bool:
    return sum(method in vars(kind) for kind in type(module).__mro__) > 1


class Loader:
    """Loads a state. It checks first, and can undo each write in case a hook fails later."""

    def __init__(self, state: Mapping[str, Any], strict: bool, assign: bool) -> None:
        if not isinstance(state, Mapping):
            raise TypeError(f"load_state_dict takes a dict, not {type(state).__name__}")
        self.state, self.strict, self.assign = dict(state), strict, assign
        self.keys = IncompatibleKeys([], [])
        self.errors: list[str] = []
        self.expected: set[str] = set()
        self.tensors: list[tuple[Module, str, Tensor]] = []
        self.extras: list[tuple[Module, Any]] = []
        self.afterwards: list[tuple[Module, Callable[..., Any]]] = []
        self.undo = ExitStack()

    def load(self, root: Module) -> IncompatibleKeys:
        with GradMode(False), self.undo:
            self._plan(root, "")
            self.keys.unexpected_keys.extend(key for key in self.state if key not in self.expected)
            if self.errors or not self.afterwards:  # else a hook may yet excuse some keys
                self._raise_if_wrong(root)
            self._write_all()
            for module, hook in self.afterwards:
                hook(module, self.keys)
            self._raise_if_wrong(root)
            self.undo.pop_all()
        return self.keys

    def load_own(self, module: Module, prefix: str) -> None:
        """Write what fits of this module's own state, and leave the complaints to the caller."""
        with GradMode(False):
            self._plan_own(module, prefix)
            self._write_all()

    def _plan(self, module: Module, prefix: str) -> None:
        arguments = self.state, prefix, {ASSIGN: self.assign}, self.strict, *self.keys, self.errors
        for hook in hooks_for(module, "load_pre"):
            hook(module, *arguments)
        if overrides(module, "_load_from_state_dict"):  # which may read what it has just loaded
            self._remember(module, prefix)
            module._load_from_state_dict(*arguments)
        else:
            self._plan_own(module, prefix)
        for name, child in module._modules.items():
            if child is not None:
                self._plan(child, f"{prefix}{name}.")
        self.afterwards += [(module, hook) for hook in hooks_for(module, "load_post")]

    def _plan_own(self, module: Module, prefix: str) -> None:
        for name, tensor in _saved_tensors(module).items():
            if self._has(prefix + name, required=name not in module._optional_state):
                self._plan_tensor(module, name, tensor, prefix + name)
        if hasattr(type(module), "set_extra_state") and self._has(prefix + _EXTRA):
            self.extras.append((module, self.state[prefix + _EXTRA]))

    def _remember(self, module: Module, prefix: str) -> None:
        """Expect the keys of a module that loads itself, and prepare to undo its writes."""
        for name in _saved_tensors(module):
            self.expected.add(prefix + name)
            self._remember_tensor(module, name)
        if hasattr(type(module), "set_extra_state"):
            self.expected.add(prefix + _EXTRA)
            self._remember_extra(module)

    def _remember_tensor(self, module: Module, name: str) -> None:
        members = _holder(module, name)
        own = members[name]
        self.undo.callback(members.__setitem__, name, own)
        if is_lazy(own):
            self.undo.callback(restore, own, type(own), own._blank)
        elif not self.assign:
            self.undo.callback(_put_back, own, own.clone())

    def _remember_extra(self, module: Module) -> None:
        if hasattr(type(module), "get_extra_state"):
            self.undo.callback(module.set_extra_state, copy.deepcopy(module.get_extra_state()))

    def _has(self, key: str, required: bool = True) -> bool:
        self.expected.add(key)
        if required and key not in self.state:
            self.keys.missing_keys.append(key)
        return key in self.state

    def _plan_tensor(self, module: Module, name: str, own: Tensor, key: str) -> None:
        value = self.state[key]
        if not isinstance(value, Tensor):
            self.errors.append(f"{key} must be a tensor, not {type(value).__name__}")
        elif is_lazy(value):
            if not is_lazy(own):
                self.errors.append(f"{key} is uninitialised in the state")
        elif not is_lazy(own) and value.shape != own.shape:
            self.errors.append(
                f"size mismatch for {key}: got {tuple(value.shape)}, expected {tuple(own.shape)}"
            )
        elif not self.assign:
            # A copy, since the value may be a view of another tensor that is about to be written.
            self.tensors.append((module, name, value.to(own.device, own.dtype, copy=True)))
        elif name in module._buffers or (
            isinstance(value, Parameter) and value.requires_grad == own.requires_grad
        ):
            self.tensors.append((module, name, value))
        else:
            self.tensors.append((module, name, Parameter(value, own.requires_grad)))

    def _write_all(self) -> None:
        self.tensors.reverse()
        while self.tensors:  # each new value is freed as the old one is kept
            module, name, value = self.tensors.pop()
            self._remember_tensor(module, name)
            members = _holder(module, name)
            if self.assign:
                members[name] = value
                continue
            if is_lazy(members[name]):
                members[name].materialize(value.shape)
            members[name].copy_(value)
        for module, extra in self.extras:
            self._remember_extra(module)
            module.set_extra_state(extra)

    def _raise_if_wrong(self, root: Module) -> None:
        kinds = zip(("Missing", "Unexpected"), self.keys, strict=True)
        wrong = [f"{kind} keys: {keys}" for kind, keys in kinds if keys and self.strict]
        if problems := wrong + self.errors:
            heading = f"the state does not fit {type(root).__name__}, which is unchanged:"
            raise RuntimeError("\n  ".join([heading, *problems]))
