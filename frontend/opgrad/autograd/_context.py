"""What `forward` leaves for the derivatives of an `autograd.Function`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opgrad._trees import extract_tensors, flatten
from opgrad_runtime.tensor import Tensor


class FunctionCtx:
    """The `ctx` of a `Function`. Any other attribute set on it reaches the derivatives too."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_constant",
        "_dirty",
        "_for_forward",
        "_materialize",
        "_saved",
        "needs_input_grad",
    )

    def __init__(self, needs_input_grad: tuple[bool, ...] = ()) -> None:
        self.needs_input_grad = needs_input_grad
        self._saved: tuple[Tensor | None, ...] = ()
        self._for_forward: tuple[Tensor | None, ...] | None = None
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"forward set no attribute {name!r} on the context")

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The tensors of `save_for_backward` or, in `jvp`, of `save_for_forward`."""
        return self._saved

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`. Only inputs and outputs allow higher derivatives."""
        self._saved = _checked("save_for_backward", tensors, Tensor | None)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`."""
        self._for_forward = _checked("save_for_forward", tensors, Tensor | None)

    def mark_dirty(self, *tensors: Tensor) -> None:
        """Declare inputs that `forward` overwrites. It must return them."""
        self._dirty += _checked("mark_dirty", tensors, Tensor)

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        """Declare outputs, or saved intermediate values, to be constant."""
        self._constant += _checked("mark_non_differentiable", tensors, Tensor)

    def set_materialize_grads(self, value: bool) -> None:
        """With False, absent gradients and tangents arrive as None, and not as zeros."""
        self._materialize = value


def _checked(name: str, values: tuple[Any, ...], kind: Any) -> tuple[Any, ...]:
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{name} takes tensors, not {type(value).__name__}")
    return values


class Stash:
    """A context with positions among the call's values where it had tensors.

    `locate` gives each tensor's position, or the tensor itself if it is to be held as it is.
    """

    def __init__(
        self, ctx: FunctionCtx, saved: Sequence[Any], locate: Callable[[Tensor], int | Tensor]
    ) -> None:
        tensors, self._fill = extract_tensors((saved, dict(vars(ctx))))
        self._places = [locate(each) for each in tensors]
        self.positions = {place for place in self._places if isinstance(place, int)}
        self.materialize = ctx._materialize

    def contents(self) -> list[Any]:
        return flatten(self._fill(self._places))[0]

    def restore(
        self, values: Mapping[int, Tensor] | Sequence[Tensor], needs: tuple[bool, ...]
    ) -> FunctionCtx:
        ctx = FunctionCtx(needs)
        tensors = [values[place] if isinstance(place, int) else place for place in self._places]
        ctx._saved, attributes = self._fill(tensors)
        vars(ctx).update(attributes)
        return ctx

    def matches(self, other: Stash) -> bool:
        mine, theirs = self.contents(), other.contents()
        return len(mine) == len(theirs) and all(map(_same, mine, theirs))


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second) or isinstance(first, Tensor):
        return False
    return bool(np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second)
