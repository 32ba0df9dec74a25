"""Functions that Numba compiles when they are first called."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

from opgrad_runtime.arrays.policy import runs
from opgrad_runtime.base.lazy import import_whole


class Loop:
    """A function for Numba, callable from Python and from other loops. `flags` are LLVM's."""

    def __init__(
        self, function: Any, name: str | None, flags: tuple[str, ...], inline: bool = False
    ) -> None:
        self.function, self.flags, self.inline = function, flags, inline
        topic = function.__module__.rpartition(".")[2]
        self.name = name or f"{topic}.{function.__name__.lstrip('_')}"

    @functools.cached_property
    def native(self) -> Any:
        return import_whole("opgrad_runtime.arrays.jit.compiler").dispatcher(self)

    @property
    def _numba_type_(self) -> Any:
        return self.native._numba_type_

    def __call__(self, *args: Any) -> Any:
        runs[self.name] += 1
        return self.native(*args)


@overload
def loop(function: Callable[..., Any], /) -> Loop: ...
@overload
def loop(
    *, name: str | None = None, reassociate: bool = False, contract: bool = True
) -> Callable[[Any], Loop]: ...
def loop(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    reassociate: bool = False,
    contract: bool = True,
) -> Any:
    """Compile a function on first call.

    `reassociate` lets sums be reordered, to vectorise. Without `contract`, a product is rounded
    before it is added, as in NumPy.
    """
    flags = ("contract",) * contract + ("reassoc",) * reassociate
    make = functools.partial(Loop, name=name, flags=flags)
    return make if function is None else make(function)


def inline(function: Callable[..., Any], /) -> Loop:
    """A helper that is always inlined into the loops that call it, so that they vectorise."""
    return Loop(function, None, ("contract",), inline=True)
