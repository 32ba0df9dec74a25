"""Functions whose derivatives are written by hand."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from opgrad.autograd._context import FunctionCtx
from opgrad.autograd._function_call import FunctionCall
from opgrad_runtime.base.state import GradMode

__all__ = ["Function", "FunctionCtx", "once_differentiable"]
__dir__ = __all__.copy


class Function:
    """Subclass this, define static methods, and call `apply`.

    `forward(ctx, *args)` computes the outputs. Or `forward(*args)` does, and
    `setup_context(ctx, inputs, output)` fills the context. The rest is optional:

    - `backward(ctx, *grads)`, or `vjp`, gives a gradient or None for each argument.
    - `jvp(ctx, *tangents)` gives a tangent for each output. Without it, `backward` is transposed.
    - `vmap(info, in_dims, *args)` gives `(output, out_dims)`. Without it `vmap` loops, unless
      `generate_vmap_rule` says that the other methods can run on batched tensors.
    """

    generate_vmap_rule = False
    forward: Callable[..., Any]
    setup_context: Callable[..., Any]
    backward: Callable[..., Any]
    vjp: Callable[..., Any]
    jvp: Callable[..., Any]
    vmap: Callable[..., Any]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(f"call {type(self).__name__}.apply(...), and not an instance")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and attach the derivatives to its outputs."""
        if not hasattr(cls, "forward"):
            raise NotImplementedError(f"{cls.__name__} has no forward")
        if hasattr(cls, "backward") and hasattr(cls, "vjp"):
            raise RuntimeError(f"{cls.__name__} has both backward and vjp, which are one method")
        if cls.generate_vmap_rule and hasattr(cls, "vmap"):
            raise RuntimeError(f"{cls.__name__} has both vmap and generate_vmap_rule=True")
        if hasattr(cls, "setup_context"):
            bound = inspect.signature(cls.forward).bind(*args, **kwargs)
            bound.apply_defaults()
            args, kwargs = bound.args, bound.kwargs
        if kwargs:
            raise TypeError(f"{cls.__name__}.apply takes {', '.join(kwargs)} only by position")
        return FunctionCall(cls, args).apply()


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a `backward` that cannot be differentiated, so that trying to is an error."""

    @functools.wraps(backward)
    def unrecorded(*args: Any) -> Any:
        with GradMode(False):
            return backward(*args)

    vars(unrecorded)["_differentiable"] = False
    return unrecorded
