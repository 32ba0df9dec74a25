"""What all levels share: a lifetime, a tag, and tensors that wrap those of the level below."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from opgrad_runtime.autograd.tape import Tape
from opgrad_runtime.base.backends import WRAPPED, DispatchTag
from opgrad_runtime.base.interrupts import Exit
from opgrad_runtime.base.roles import roles
from opgrad_runtime.base.state import state
from opgrad_runtime.tensor.overrides import plain_types
from opgrad_runtime.tensor.tensor import Tensor, new
from opgrad_runtime.tensor.unwrapping import adopt, base_of, current, outdate_views
from opgrad_runtime.tensor.views import twin

if TYPE_CHECKING:
    from opgrad_runtime.autograd.custom import CustomCall
    from opgrad_runtime.operators.operator import Operator


class Level:
    """One transform in progress, as a context manager. The newest sees an operator first."""

    name = ""
    size = 0  # of the batch, for a level that has one
    # Quick tier: `apply` for an operator with a `bare_kernel`. It gives None if it does not apply.
    quick_apply: Any = None

    def __init__(self) -> None:
        self.tag = DispatchTag(WRAPPED, self)
        self.depth = -self.tag.born
        self.finished = False
        self._inputs: list[weakref.ref[Tensor]] = []
        self._outer: dict[str, Any] = {}  # the thread's state that `__enter__` replaces

    def __enter__(self) -> Self:
        return self

    @Exit
    def __exit__(self) -> Iterable[Callable[[], object]]:
        restore = partial(vars(state).update, self._outer)
        return restore, partial(setattr, self, "finished", True), self._release

    def _release(self) -> None:
        self._inputs.clear()
        del self.tag  # it refers back to this level, and no cycle may be left

    def wrap(self, inner: Tensor) -> Tensor:
        tensor = new(Tensor)
        tensor._data, tensor._tag, tensor._node = inner._data, self.tag, None
        tensor._inner = inner
        return tensor

    def admit(self, inner: Tensor) -> Tensor:
        """Wrap an input of the transform."""
        # Rules call operators on `inner`, and a subclass's `__torch_function__` must not see those
        # calls.
        tensor = self.wrap(inner if type(inner) in plain_types else roles.alias(inner))
        self._inputs.append(weakref.ref(tensor))
        return tensor

    def owns(self, value: Any) -> bool:
        if not isinstance(value, Tensor):
            return False
        is_current = value._tag.key == WRAPPED and value._tag.level is self and not self.finished
        return is_current or current(value)._tag.level is self

    def lower(self, value: Any) -> Any:
        """The tensor below, if `value` is one of this level's, and else `value`."""
        return value._inner if self.owns(value) else value

    def below(self, args: Sequence[Any]) -> list[Any]:
        """Up-to-date arguments, with this level's tensors unwrapped."""
        found: list[Any] = []
        for arg in args:
            if isinstance(arg, Tensor):
                found.append(arg._inner if arg._tag.level is self else arg)
            else:
                found.append(self.below(arg) if type(arg) is list else arg)
        return found

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        """Call `op`. A view must come back wrapped, so that it has the level of its base."""
        raise NotImplementedError

    def apply_custom(self, call: CustomCall, args: Sequence[Tensor]) -> list[Tensor]:
        """Serve a call that brings its own derivatives, by `call.run` on the level below."""
        raise NotImplementedError(f"{call.name} cannot run inside {self.name}")

    def lift(self, base: Tensor) -> None:
        """Make a lower tensor one of this level's, in place, because it is about to be written."""
        inputs = [tensor for each in self._inputs if (tensor := each()) is not None]
        if any(base is base_of(each._inner) for each in inputs):
            raise RuntimeError(
                f"{self.name}: cannot write to the tensor behind an input, as through a closure; "
                "write to the input itself, or to a clone"
            )
        adopt(base, self.wrap(self.storage_for(base)))
        outdate_views(base)

    def storage_for(self, base: Tensor) -> Tensor:
        """The tensor that `base` will wrap after `lift`."""
        return twin(base)

    def write(self, base: Tensor, value: Tensor) -> None:
        """Assign `value`, of this level or a lower one, to one of this level's tensors."""
        raise NotImplementedError

    def detach(self, tensor: Tensor) -> Tensor:
        return tensor._inner.detach()

    def read(self, tensor: Tensor) -> Tensor:
        """The tensor below, for Python to read its elements."""
        return tensor._inner

    def release(self, tensor: Tensor) -> Tensor:
        """The lower tensor that replaces one of this level after the level has ended."""
        return tensor._inner

    def tape(self, create_graph: bool) -> Tape:
        """The tape for a backward pass that starts from this level's tensors."""
        raise RuntimeError(
            f"backward() and autograd.grad() cannot run inside {self.name}; use func.grad"
        )
