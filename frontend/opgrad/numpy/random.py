"""`numpy.random`, with its state and its numbers. The draws come as arrays of `opgrad.numpy`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from opgrad.numpy._calls import by_numpy
from opgrad_runtime.base.tracing import untraceable
from opgrad_runtime.tensor.tensor import Tensor

__all__ = [*np.random.__all__]


def _method(source: Any, name: str) -> Any:
    member = getattr(source, name)
    if isinstance(member, type) or not callable(member):
        return member
    return functools.partial(_draw, source, name, member)


def _draw(source: Any, name: str, member: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    untraceable(f"it calls numpy.random.{name}")
    if name == "shuffle" and len(args) == 1 and isinstance(args[0], Tensor) and not options:
        args[0][...] = args[0][source.permutation(len(args[0]))]
        return None
    return by_numpy(f"numpy.random.{name}", member, args, options)


class _Source:
    _source: Any

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _method(self._source, name)


class Generator(_Source):
    """As `numpy.random.Generator`."""

    def __init__(self, bit_generator: Any) -> None:
        self._source = np.random.Generator(bit_generator)

    def spawn(self, n_children: int) -> list[Generator]:
        return [Generator(each.bit_generator) for each in self._source.spawn(n_children)]


class RandomState(_Source):
    """As `numpy.random.RandomState`."""

    def __init__(self, seed: Any = None) -> None:
        self._source = np.random.RandomState(seed)


def default_rng(seed: Any = None) -> Generator:
    """As `numpy.random.default_rng`."""
    if isinstance(seed, Generator):
        return seed
    seed = seed.tolist() if isinstance(seed, Tensor) else seed
    return Generator(np.random.default_rng(seed).bit_generator)


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _method(np.random, name)
