"""What `forward` leaves for the derivatives of an `autograd.Function`."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from opgrad._trees import flatten, map_leaves
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import current

_Values = Mapping[int, Tensor] | Sequence[Tensor]


class FunctionCtx:
    """The `ctx` of a `Function`. One object serves `forward` and all its derivatives."""

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_constant",
        "_dirty",
        "_fetch",
        "_for_forward",
        "_lock",
        "_materialize",
        "_saved",
        "needs_input_grad",
    )

    def __init__(self, needs_input_grad: tuple[bool, ...] = ()) -> None:
        self.needs_input_grad = needs_input_grad
        # None between `forward` and a derivative, while the graph holds them.
        self._saved: tuple[Tensor | None, ...] | None = ()
        self._fetch: Callable[[], tuple[Any, ...] | None] = _nothing
        self._lock = threading.RLock()  # passes on several threads may share a graph
        self._for_forward: tuple[Tensor | None, ...] | None = None
        self._dirty: tuple[Tensor, ...] = ()
        self._constant: tuple[Tensor, ...] = ()
        self._materialize = True

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"forward set no attribute {name!r} on the context")

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """The tensors of `save_for_backward` or, in `jvp`, of `save_for_forward`."""
        found = self._fetch() if self._saved is None else self._saved
        if found is None:
            raise RuntimeError("no graph holds the saved tensors of this context")
        return found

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


def _nothing() -> None:
    return None


def _checked(name: str, values: tuple[Any, ...], kind: Any) -> tuple[Any, ...]:
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{name} takes tensors, not {type(value).__name__}")
    return values


def hand_over(ctx: FunctionCtx) -> None:
    """Leave the saved tensors to the graph, which checks and releases them."""
    ctx._saved = ctx._for_forward = None
    ctx._dirty = ctx._constant = ()


def avoid_cycles(ctx: FunctionCtx, aliases: Mapping[int, Tensor]) -> None:
    """Replace overwritten inputs, by id, among the attributes: their history will hold `ctx`."""
    for name, value in vars(ctx).items():
        if any(id(leaf) in aliases for leaf in flatten(value)[0]):
            vars(ctx)[name] = map_leaves(lambda leaf: aliases.get(id(leaf), leaf), value)


class Stash:
    """Where the tensors of a context lie among the call's values, which differ from level to level.

    `locate` gives each tensor's position, or the tensor itself if it is to be held as it is.
    """

    def __init__(
        self, ctx: FunctionCtx, saved: Sequence[Any], locate: Callable[[Tensor], int | Tensor]
    ) -> None:
        self.ctx = ctx
        self._saved = [None if each is None else locate(each) for each in saved]
        self._originals: dict[int, weakref.ref[Tensor]] = {}
        self._attributes: list[tuple[weakref.ref[Tensor], int]] = []
        for each, place in zip(saved, self._saved, strict=True):
            if isinstance(place, int):
                self._originals[place] = weakref.ref(each)
        for each in flatten(vars(ctx))[0]:
            if isinstance(each, Tensor) and isinstance(place := locate(each), int):
                self._attributes.append((weakref.ref(each), place))
                self._originals.setdefault(place, weakref.ref(each))
        self.positions = self._originals.keys()

    def contents(self) -> list[Any]:
        places = {id(each()): place for each, place in self._attributes if each() is not None}
        return self._saved + [places.get(id(leaf), leaf) for leaf in flatten(vars(self.ctx))[0]]

    def saved_tensors(self, values: _Values) -> tuple[Any, ...]:
        return tuple(self._value(values, x) if isinstance(x, int) else x for x in self._saved)

    def _value(self, values: _Values, position: int) -> Tensor:
        """The user's own tensor, with its class and `grad`, if it still holds the saved value."""
        value, original = values[position], self._originals[position]()
        if original is None or original._tag.level or value._tag.level:
            return value
        is_same = current(original)._data is value._data and original._node is value._node
        return original if is_same else value

    def call(
        self, method: Callable[..., Any], given: Sequence[Any], values: _Values, needs: Any
    ) -> Any:
        """`method(ctx, *given)`, with `values` in the places of the context's tensors meanwhile."""
        ctx = self.ctx
        pairs = [
            (original, value)
            for each, position in self._attributes
            if (original := each()) is not None
            and (value := self._value(values, position)) is not original
        ]
        with ctx._lock:
            outer = ctx._saved, ctx.needs_input_grad
            try:
                ctx._saved, ctx.needs_input_grad = self.saved_tensors(values), needs
                if pairs:
                    _swapped(vars(ctx), {id(original): value for original, value in pairs})
                return method(ctx, *given)
            finally:
                ctx._saved, ctx.needs_input_grad = outer
                if pairs:
                    _swapped(vars(ctx), {id(value): original for original, value in pairs})

    def matches(self, other: Stash) -> bool:
        mine, theirs = self.contents(), other.contents()
        return len(mine) == len(theirs) and all(map(_same, mine, theirs))


def _swapped(tree: Any, tensors: Mapping[int, Tensor]) -> Any:
    """`tree` with other tensors. Lists and dicts may be shared, so they change in place."""
    if isinstance(tree, list | dict):
        for key, item in list(tree.items() if isinstance(tree, dict) else enumerate(tree)):
            if (new := _swapped(item, tensors)) is not item:
                tree[key] = new
    elif isinstance(tree, tuple):
        items = [_swapped(item, tensors) for item in tree]
        if any(new is not item for new, item in zip(items, tree, strict=True)):
            return getattr(tree, "_make", tuple)(items)
    return tensors.get(id(tree), tree)


def _same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    if type(first) is not type(second) or isinstance(first, Tensor):
        return False
    return bool(np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second)
