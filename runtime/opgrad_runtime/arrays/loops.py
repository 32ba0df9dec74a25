"""Functions that the loop compiler turns into machine code when they are first called."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, overload

from opgrad_runtime.arrays.policy import runs
from opgrad_runtime.base.lazy import import_whole


class Loop:
    """A function of `start`, `stop` and further arguments. It may call plain functions."""

    def __init__(self, function: Any, name: str | None, **options: bool) -> None:
        self._function, self._options = function, options
        topic = function.__module__.rpartition(".")[2]
        self.name = name or f"{topic}.{function.__name__.lstrip('_')}"

    @functools.cached_property
    def built_in(self) -> Any:
        return import_whole("opgrad_loops.built_in").BuiltIn(self._function, **self._options)

    def __call__(self, start: int, stop: int, *args: Any) -> None:
        runs[self.name] += 1
        self.built_in.run(start, stop, args)


@overload
def loop(function: Callable[..., None], /) -> Loop: ...
@overload
def loop(
    *,
    name: str | None = None,
    reassociate: bool = False,
    contract: bool = True,
    vectorise: bool = True,
) -> Callable[[Any], Loop]: ...
def loop(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    reassociate: bool = False,
    contract: bool = True,
    vectorise: bool = True,
) -> Any:
    """Compile a function on first call.

    `reassociate` lets running sums be reordered, to vectorise. Without `contract`, a product is
    rounded before it is added, as in NumPy. A loop that spells out its own vectors compiles much
    sooner without `vectorise`.
    """
    make = functools.partial(
        Loop, name=name, reassociate=reassociate, contract=contract, vectorise=vectorise
    )
    return make if function is None else make(function)
