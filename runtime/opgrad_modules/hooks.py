"""Calling a module that has hooks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from opgrad_runtime.base.graph import Edges, Node, RemovableHandle, Rule, make_shared, result_node
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import GradMode, state
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.tensor.unwrapping import current

if TYPE_CHECKING:
    from opgrad_modules.module import Module
    from opgrad_runtime.autograd.tape import Tape

Gradients = tuple[Tensor | None, ...]


@dataclass(frozen=True)
class Hook:
    event: str
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


GLOBAL_HOOKS: dict[int, Hook] = {}


def register(hooks: dict[int, Hook], hook: Hook, prepend: bool = False) -> RemovableHandle:
    if not callable(hook.function):
        raise TypeError(f"a hook must be callable, not {type(hook.function).__name__}")
    handle = RemovableHandle(hooks, hook)
    if prepend:
        for key in list(hooks)[:-1]:
            hooks[key] = hooks.pop(key)
    return handle


def hooks_for(module: Module, event: str) -> list[Hook]:
    return [
        hook for hook in (*GLOBAL_HOOKS.values(), *module._hooks.values()) if hook.event == event
    ]


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    waiting, result = hooks_for(module, "forward"), None
    try:
        for hook in hooks_for(module, "forward_pre"):
            args, kwargs = _before(hook, module, args, kwargs)
        backward = _BackwardHooks(module)
        args = backward.watch_inputs(args)
        result = module.forward(*args, **kwargs)
        while waiting:
            result = _after(waiting.pop(0), module, args, kwargs, result)
        return backward.watch_outputs(result)
    except Exception:
        for hook in waiting:
            if hook.always_call:
                _after(hook, module, args, kwargs, result)
        raise


def _before(hook: Hook, module: Module, args: Any, kwargs: Any) -> tuple[Any, Any]:
    changed = hook(module, args, kwargs) if hook.with_kwargs else hook(module, args)
    if changed is None:
        return args, kwargs
    if not hook.with_kwargs:
        return changed if isinstance(changed, tuple) else (changed,), kwargs
    if not isinstance(changed, tuple) or len(changed) != 2:
        raise RuntimeError("a forward pre-hook with kwargs must return None or (args, kwargs)")
    return changed


def _after(hook: Hook, module: Module, args: Any, kwargs: Any, result: Any) -> Any:
    changed = hook(module, args, kwargs, result) if hook.with_kwargs else hook(module, args, result)
    return result if changed is None else changed


class _BackwardHooks:
    """The backward hooks of one call."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.before, self.after = hooks_for(module, "backward_pre"), hooks_for(module, "backward")
        self.active = state.recording and bool(self.before or self.after)
        self.grad_output: Gradients | None = None
        self.input_count, self.inputs_recorded = 0, False

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not self.active or not self.after:
            return args
        watched = _watched(args, self._at_inputs)
        self.input_count, self.inputs_recorded = len(args), watched is not args
        return watched

    def watch_outputs(self, result: Any) -> Any:
        if not self.active:
            return result
        if isinstance(result, Tensor):
            return _watched((result,), self._at_outputs)[0]
        if not isinstance(result, tuple):
            raise TypeError(
                "a module with backward hooks must return a tensor or a tuple, "
                f"not {type(result).__name__}"
            )
        return getattr(result, "_make", tuple)(_watched(result, self._at_outputs))

    def _at_outputs(self, grads: Gradients) -> Gradients:
        for hook in self.before:
            grads = _replaced(grads, hook(self.module, grads))
        self.grad_output = grads
        if not self.inputs_recorded:
            self._at_inputs((None,) * self.input_count)
        return grads

    def _at_inputs(self, grads: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is not None:  # a second-order pass can come in past the outputs
            for hook in self.after:
                grads = _replaced(grads, hook(self.module, grads, grad_output))
        return grads


def _replaced(grads: Gradients, changed: Sequence[Tensor | None] | None) -> Gradients:
    if changed is None:
        return grads
    if not isinstance(changed, tuple | list) or len(changed) != len(grads):
        raise RuntimeError(f"a backward hook must return None or a tuple of {len(grads)} gradients")
    return tuple(changed)


class _HookRule(Rule):
    """A node that calls a hook with several gradients at once, and passes them on."""

    name = "ModuleBackwardHook"

    def __init__(self, function: Callable[[Gradients], Gradients], places: list[int], count: int):
        self.function, self.places, self.count = function, places, count

    def on_tensors(self, node: Node, grad: Any, edges: Edges, tape: Tape) -> Sequence[Any]:
        # Other edges may hold the same memory, and a hook may write.
        arrived = {self.places[position]: roles.clone(each) for position, each in grad.items()}
        grads = self.function(tuple(map(arrived.get, range(self.count))))
        return [grads[place] for place in self.places]

    def fit(self, node: Node, position: int, grad: Any) -> Any:
        shape, dtype, _ = node.shape[position]
        raise RuntimeError(
            f"a backward hook must keep a gradient's shape {shape} and dtype {dtype}"
        )


def _watched(
    values: tuple[Any, ...], function: Callable[[Gradients], Gradients]
) -> tuple[Any, ...]:
    """`values` with copies of the recorded tensors, whose gradients go through `function`."""
    tensors = {i: v for i, v in enumerate(values) if isinstance(v, Tensor) and v.requires_grad}
    if not tensors:
        return values
    if any(current(tensor)._tag.level is not None for tensor in tensors.values()):
        raise NotImplementedError("a module's backward hooks cannot run inside a transform")
    with GradMode(False):
        copies = [roles.clone(tensor)._data for tensor in tensors.values()]
    rule = _HookRule(function, list(tensors), len(values))
    shared = make_shared(rule, [tensor._node for tensor in tensors.values()], (), copies)
    results = list(values)
    for position, place in enumerate(tensors):
        results[place] = wrap(copies[position], result_node(shared, position))
    return tuple(results)
