"""The three levels, as transforms of functions of tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opgrad_runtime.levels.batch import BatchLevel
from opgrad_runtime.levels.gradient import GradLevel
from opgrad_runtime.levels.tangent import TangentLevel
from opgrad_runtime.tensor import Tensor, zeros_like


def _each(function: Callable[[Tensor], Tensor], outputs: Any) -> Any:
    return function(outputs) if isinstance(outputs, Tensor) else tuple(map(function, outputs))


def grad(func: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def gradient(first: Tensor, *rest: Any) -> Tensor:
        with GradLevel() as level:
            watched = level.watch(first)
            leaf, output = watched._node, func(watched, *rest)
            root = level.node_of(output)
        [found] = level.pull_back([root], [zeros_like(output) + 1], [leaf], retain_graph=False)
        return zeros_like(first) if found is None else found

    return gradient


def jvp(func: Callable[..., Any], primals: tuple[Tensor, ...], tangents: tuple[Tensor, ...]) -> Any:
    with TangentLevel() as level:
        outputs = func(*map(level.make_dual, primals, tangents))

        def tangent(output: Tensor) -> Tensor:
            found = level.unpack(output)[1]
            return zeros_like(output) if found is None else found

        return _each(lambda output: level.unpack(output)[0], outputs), _each(tangent, outputs)


def vmap(func: Callable[..., Any], randomness: str = "error") -> Callable[..., Any]:
    def mapped(*args: Tensor) -> Any:
        with BatchLevel(len(args[0]), randomness) as level:
            return _each(level.stacked, func(*map(level.admit, args)))

    return mapped
