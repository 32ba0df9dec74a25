"""What a call's arguments must share with a traced call's, before its guards are asked."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opgrad._compile.capture.guards import Check, Guards, is_value, metadata_of
from opgrad._compile.staged_trace import outline_of
from opgrad._trees import Structure, flatten
from opgrad_runtime.base.state import settings, state
from opgrad_runtime.tensor.tensor import Tensor

_EXACT = (bool, int, str, type(None))  # two of these that are equal cannot be told apart


def modes_in_force() -> tuple[Any, ...]:
    """What a function's operators read, besides their arguments."""
    return state.recording, settings.default_float, state.default_device


def signature(args: Any, kwargs: Any) -> tuple[Any, list[Tensor]]:
    """A key for the traces that may serve this call, or None; and the call's distinct tensors."""
    leaves, layout = args, None
    if kwargs or not all(isinstance(arg, Tensor) for arg in args):
        leaves, structure = flatten((args, kwargs))
        layout = _frozen(structure)
    key: list[Any] = [*modes_in_force(), layout, not state.observers]
    tensors: list[Tensor] = []
    seen: dict[int, int] = {}
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            exact = leaf if type(leaf) in _EXACT else _is_fixed(leaf) and repr(leaf)
            key.append((type(leaf), exact))
        elif id(leaf) in seen:
            key.append(seen[id(leaf)])
        elif (metadata := metadata_of(leaf) or outline_of(leaf)) is None:
            return None, tensors
        else:
            seen[id(leaf)] = len(tensors)
            tensors.append(leaf)
            key.append(metadata)
    return tuple(key), tensors


def _is_fixed(leaf: Any) -> bool:
    """Whether the key has its value. The guards look into floats and any other objects."""
    return not isinstance(leaf, float | np.floating) and is_value(leaf)


def _frozen(structure: Structure) -> Any:
    if structure is None:
        return None
    build, keys, children = structure
    return getattr(build, "func", build), keys, *map(_frozen, children)


def no_match(args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> None:
    return None


def matcher(args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> Check:
    """Straight-line code that gives the tensors of a call with the same key as this one.

    It takes only plain tensors, and leaves any other call to `signature`.
    """
    guards, names = Guards(), dict[int, str]()
    if state.observers or not all(map(metadata_of, tensors)):
        return no_match
    modes = guards.constant(state)
    guards.require(f"{modes}.recording is {state.recording} and not {modes}.observers")
    guards.require_same(f"{guards.constant(settings)}.default_float", settings.default_float)
    guards.require_same(f"{modes}.default_device", state.default_device)

    def match(name: str, thing: Any) -> None:
        if name not in ("args", "kwargs"):
            guards.require_same(f"type({name})", type(thing))
        if id(thing) in names:
            guards.require_alias(name, names[id(thing)])
        elif isinstance(thing, Tensor):
            names[id(thing)] = name
            guards.require_metadata(name, metadata_of(thing))
        elif flatten(thing)[1] is None:
            if _is_fixed(thing):
                guards.require_equal(name, thing)
        elif not thing:
            guards.require(f"not {name}")
        else:
            if isinstance(thing, dict):
                guards.require(f"[*{name}] == {guards.constant([*thing])}")
                name, thing = f"{name}.values()", thing.values()
            for pair in zip(guards.unpack(name, len(thing)), thing, strict=True):
                match(*pair)

    match("args", args)
    match("kwargs", kwargs)
    guards.require_distinct([*names.values()])
    return guards.build(names[id(each)] for each in tensors)
