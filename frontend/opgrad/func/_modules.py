"""Modules as functions of their parameters and buffers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from opgrad_ops import stack
from opgrad_runtime.tensor.tensor import Tensor

_Slot: TypeAlias = tuple[dict[str, Any], str]  # the dict that holds an entry, and its key there


def functional_call(
    module: Any,
    parameter_and_buffer_dicts: Mapping[str, Tensor] | Sequence[Mapping[str, Tensor]],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors in place of its parameters and buffers of those names.

    With `tie_weights`, a tensor that the module holds under several names is replaced under all.
    With `strict`, every parameter and buffer must be given, and nothing else. An entry that the
    module assigns during the call is stored in the dict that it came from.
    """
    given = parameter_and_buffer_dicts
    sources = _by_name([given] if isinstance(given, Mapping) else given)
    values = {name: source[name] for name, source in sources.items()}
    slots = dict(_slots(module, ("_parameters", "_buffers")))
    if tie_weights:
        _tie(values, slots)
    if strict:
        missing = [
            name for name, (d, k) in slots.items() if name not in values and d[k] is not None
        ]
        unknown = [name for name in values if name not in slots]
        if missing or unknown:
            raise RuntimeError(f"functional_call: missing {missing}, unexpected {unknown}")
    swaps = [(name, *(slots.get(name) or _attribute(module, name))) for name in values]
    absent = object()
    originals = [holder.get(key, absent) for _, holder, key in swaps]
    try:
        for name, holder, key in swaps:
            holder[key] = values[name]
        placed = [holder[key] for _, holder, key in swaps]
        positional = () if args is None else args if isinstance(args, tuple) else (args,)
        result = module(*positional, **(kwargs or {}))
        for (name, holder, key), before in zip(swaps, placed, strict=True):
            if holder.get(key, before) is not before and isinstance(sources.get(name), dict):
                sources[name][name] = holder[key]
        return result
    finally:
        for (_, holder, key), original in zip(swaps, originals, strict=True):
            holder[key] = original
            if original is absent:
                del holder[key]


def stack_module_state(models: Sequence[Any]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, stacked for `vmap` of `functional_call`.

    The stacked parameters are new leaves.
    """
    if not models:
        raise RuntimeError("stack_module_state: there are no models")
    if len({(type(model), getattr(model, "training", None)) for model in models}) > 1:
        raise RuntimeError("stack_module_state: the models differ in class or in training mode")
    return _stacked(models, "_parameters"), _stacked(models, "_buffers")


def _stacked(models: Sequence[Any], kind: str) -> dict[str, Tensor]:
    states = []
    for model in models:
        first_names: dict[Tensor, str] = {}
        for name, (holder, key) in _slots(model, (kind,)):
            if holder[key] is not None:
                first_names.setdefault(holder[key], name)
        states.append({name: tensor for tensor, name in first_names.items()})
    if any(state.keys() != states[0].keys() for state in states):
        raise RuntimeError(f"stack_module_state: the models have different {kind[1:]}")
    stacked = {}
    for name in states[0]:
        trained = {state[name].requires_grad for state in states}
        if len(trained) > 1:
            raise RuntimeError(f"stack_module_state: `{name}` requires grad in only some models")
        stacked[name] = stack([state[name].detach() for state in states]).requires_grad_(*trained)
    return stacked


def _slots(module: Any, kinds: tuple[str, ...], prefix: str = "") -> Iterator[tuple[str, _Slot]]:
    for kind in kinds:
        holder = getattr(module, kind)
        for key in holder:
            yield prefix + key, (holder, key)
    for key, child in module._modules.items():
        if child is not None:
            yield from _slots(child, kinds, f"{prefix}{key}.")


def _attribute(module: Any, name: str) -> _Slot:
    """The slot of a name that is neither a parameter nor a buffer."""
    *path, key = name.split(".")
    for step in path:
        module = module._modules.get(step)
        if module is None:
            raise AttributeError(f"functional_call: there is no submodule `{step}`, for `{name}`")
    return vars(module), key


def _by_name(sources: Any) -> dict[str, Any]:
    """The dict that gives each name."""
    if not isinstance(sources, list | tuple) or not all(isinstance(s, Mapping) for s in sources):
        raise ValueError("functional_call: the tensors must come in a dict, or a sequence of dicts")
    found = {}
    for source in sources:
        for name, value in source.items():
            if name in found:
                raise ValueError(f"functional_call: `{name}` is in more than one dict")
            if value is not None and not isinstance(value, Tensor):
                raise TypeError(f"functional_call: `{name}` is a {type(value).__name__}")
            found[name] = source
    return found


def _tie(values: dict[str, Any], slots: dict[str, _Slot]) -> None:
    groups: dict[Tensor, list[str]] = {}
    for name, (holder, key) in slots.items():
        if holder[key] is not None:
            groups.setdefault(holder[key], []).append(name)
    for names in groups.values():
        given = [values[name] for name in names if name in values]
        if any(each is not given[0] for each in given):
            raise ValueError(
                f"functional_call: {names} are tied but get different tensors; "
                "tie_weights=False allows that"
            )
        if given:
            values.update(dict.fromkeys(names, given[0]))
