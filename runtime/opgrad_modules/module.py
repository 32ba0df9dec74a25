"""The base class of layers and models."""

from __future__ import annotations

import functools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Mapping, MutableMapping
from typing import Any, Self, TypeAlias

from opgrad_modules.hooks import GLOBAL_HOOKS, Hook, call_with_hooks, register
from opgrad_modules.parameter import zero_gradients
from opgrad_modules.registry import Registry
from opgrad_modules.states import (
    ASSIGN,
    IncompatibleKeys,
    Loader,
    collect,
    collect_own,
    overrides,
)
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import NAMED, DType
from opgrad_runtime.base.graph import RemovableHandle
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor

Function: TypeAlias = Callable[..., Any]


class Module(Registry):
    """A function with state. Subclasses assign their parameters and children, and define `forward`.

    One that defines `get_extra_state()` and `set_extra_state(state)` has that in its state too.
    """

    training: bool
    forward: Function
    _optional_state: tuple[str, ...] = ()  # what a state may lack, even when loading is strict

    def __init__(self) -> None:
        super().__init__()
        self.training = True

    def forward(self, *args: Any, **kwargs: Any) -> Any:  # type: ignore[no-redef]
        """The computation, which a subclass defines. Call the module, so that its hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define `forward`")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._hooks or GLOBAL_HOOKS:
            return call_with_hooks(self, args, kwargs)
        return self.forward(*args, **kwargs)

    # Hooks

    def register_forward_pre_hook(
        self, hook: Function, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs])` before `forward`. It may return other arguments."""
        return register(self._hooks, Hook("forward_pre", hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Function,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, args[, kwargs], output)` after `forward`. It may return an output.

        With `always_call` it also runs if `forward` raises.
        """
        return register(self._hooks, Hook("forward", hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` during backward. It may return another `grad_output`."""
        return register(self._hooks, Hook("backward_pre", hook), prepend)

    def register_full_backward_hook(self, hook: Function, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)`. It may return another `grad_input`."""
        return register(self._hooks, Hook("backward", hook), prepend)

    register_backward_hook = register_full_backward_hook

    def register_state_dict_pre_hook(self, hook: Function) -> RemovableHandle:
        """Call `hook(module, prefix, keep_vars)` before this module's state is collected."""
        return register(self._hooks, Hook("state_dict_pre", hook))

    def register_state_dict_post_hook(self, hook: Function) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, metadata)`, which may edit the collected state."""
        return register(self._hooks, Hook("state_dict_post", hook))

    def register_load_state_dict_pre_hook(self, hook: Function) -> RemovableHandle:
        """Call `hook(module, state_dict, prefix, metadata, strict, missing, unexpected, errors)`.

        It may edit the dict, which is a copy of the one being loaded, and the three lists.
        """
        return register(self._hooks, Hook("load_pre", hook))

    def _register_load_state_dict_pre_hook(
        self, hook: Function, with_module: bool = False
    ) -> RemovableHandle:
        function = hook if with_module else functools.partial(_without_first, hook)
        return self.register_load_state_dict_pre_hook(function)

    def register_load_state_dict_post_hook(self, hook: Function) -> RemovableHandle:
        """Call `hook(module, incompatible_keys)` after loading. Keys it removes are excused."""
        return register(self._hooks, Hook("load_post", hook))

    # State

    def state_dict(
        self,
        *,
        destination: dict[str, Any] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Any]:
        """Parameters and persistent buffers by dotted name, on the module's own memory."""
        destination = OrderedDict() if destination is None else destination
        collect(self, destination, prefix, keep_vars)
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy a state in, or with `assign` take its tensors. If it raises, nothing has changed.

        With `strict`, the state must have all of this module's keys and no others.
        """
        return Loader(state_dict, strict, assign).load(self)

    # Subclasses written for PyTorch extend these two, to change their own part of a state.

    def _save_to_state_dict(
        self, destination: MutableMapping[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        collect_own(self, destination, prefix, keep_vars)

    def _load_from_state_dict(
        self,
        state_dict: Mapping[str, Any],
        prefix: str,
        local_metadata: Mapping[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        loader = Loader(state_dict, strict, local_metadata.get(ASSIGN, False))
        loader.load_own(self, prefix)
        missing_keys += loader.keys.missing_keys
        error_msgs += loader.errors

    def train(self, mode: bool = True) -> Self:
        """Set `training` here and in all descendants."""
        if not isinstance(mode, bool):
            raise ValueError(f"the training mode must be True or False, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call `fn` on every descendant, children first, and on this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad` on every parameter, to freeze or unfreeze the module."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the parameters' gradients, or else fill them with zeros."""
        zero_gradients(self.parameters(), set_to_none)

    # Conversion

    def to(
        self,
        device: Any = None,
        dtype: Any = None,
        non_blocking: bool = False,
        *,
        memory_format: Any = None,
    ) -> Self:
        """Move to a device, cast the floating and complex tensors to a dtype, or both, in place.

        A tensor stands for its device and dtype. Parameters stay the same objects. The last two
        arguments change nothing.
        """
        device, dtype = _destination(device, dtype)
        if dtype is not None and not (dtype.is_floating_point or dtype.is_complex):
            raise TypeError(f"a module can be cast to a floating or complex dtype, not {dtype}")

        def convert(tensor: Tensor) -> Tensor:
            casts = dtype is not None and (tensor.is_floating_point() or tensor.is_complex())
            return tensor.to(device or tensor.device, dtype if casts else tensor.dtype)

        return self._apply(convert)

    def to_empty(self, *, device: Device | str | None, recurse: bool = True) -> Self:
        """Give every tensor new, unfilled memory on `device`."""
        return self._apply(lambda tensor: tensor.new_empty(tensor.shape, device=device), recurse)

    def cpu(self) -> Self:
        """Move the parameters and buffers to the CPU, in place."""
        return self.to("cpu")

    def cuda(self, device: int | Device | str | None = None) -> Self:
        """Move the parameters and buffers to the GPU, in place."""
        return self.to("cuda" if device is None else device)

    def type(self, dst_type: Any) -> Self:
        """Cast every parameter and buffer, integers too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def half(self) -> Self:
        """Cast the floating parameters and buffers to float16, in place."""
        return self._floats_to(NAMED["float16"])

    def float(self) -> Self:
        """Cast the floating parameters and buffers to float32, in place."""
        return self._floats_to(NAMED["float32"])

    def double(self) -> Self:
        """Cast the floating parameters and buffers to float64, in place."""
        return self._floats_to(NAMED["float64"])

    def bfloat16(self) -> Self:
        """Refused: there is no such dtype."""
        return self._apply(Tensor.bfloat16)

    def share_memory(self) -> Self:
        """Refused: another process always gets a copy."""
        return self._apply(Tensor.share_memory_)

    def _floats_to(self, dtype: DType) -> Self:
        return self._apply(
            lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor
        )

    def _apply(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        plain: list[Module] = [self]
        custom: list[Module] = []  # these convert more than their parameters and buffers
        seen = set(plain)
        for module in plain if recurse else ():  # the list grows as children are found
            for child in [each for each in module.children() if each not in seen]:
                seen.add(child)
                (custom if overrides(child, "_apply") else plain).append(child)
        # Everything is converted before anything is replaced, so a failure leaves the module whole.
        with GradMode(False):
            parameters = [
                (each, convert(each), None if each.grad is None else convert(each.grad))
                for each in {each: None for module in plain for each in module.parameters(False)}
            ]
            buffers = {
                id(each): convert(each) for module in plain for each in module.buffers(False)
            }
        for parameter, data, _ in parameters:
            if parameter.requires_grad and not (data.is_floating_point() or data.is_complex()):
                raise RuntimeError(f"a parameter that requires grad cannot be {data.dtype}")
        for parameter, data, grad in parameters:
            if data is not parameter:
                parameter.data = data
                parameter.grad = grad
        for module in plain:
            module._buffers.update({k: buffers.get(id(v)) for k, v in module._buffers.items()})
        for module in custom:
            module._apply(convert)
        return self

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What `repr` shows besides the children."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        children = self._child_lines()
        inside = "\n".join([*self.extra_repr().splitlines(), *children])
        if children or "\n" in inside:
            inside = f"\n{textwrap.indent(inside, '  ')}\n"
        return f"{self._get_name()}({inside})"


def _without_first(hook: Function, _: Module, *args: Any) -> Any:
    return hook(*args)


def _destination(device: Any, dtype: Any) -> tuple[Device | str | None, DType | None]:
    if isinstance(device, Tensor):
        return device.device, device.dtype
    if isinstance(device, DType):
        return None, device
    if dtype is not None and not isinstance(dtype, DType):
        raise TypeError(f"expected a dtype, got {dtype!r}")
    return f"cuda:{device}" if isinstance(device, int) else device, dtype
