"""Levels that watch an exported function from below its transforms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from opgrad._trees import map_leaves
from opgrad_runtime.base.backends import Shape, Spec
from opgrad_runtime.operators.operator import Operator
from opgrad_runtime.tensor.tensor import Tensor, wrap
from opgrad_runtime.transforms.level import Level


class _Deterministic(Level):
    """Sees random operators, as an observer."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0  # below every other level

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        raise RuntimeError(
            f"{op.name} is random, and an exported function may be run again or not at all; "
            "draw the numbers outside and pass them in"
        )


NO_RANDOMNESS = (_Deterministic(),)


class Shapes(Level):
    """Runs each call on `meta`. Its tensors look like the CPU's, so they mix with constants."""

    def stand_in(self, shape: Shape, dtype: Any) -> Tensor:
        return self.wrap(wrap(np.empty(shape, dtype)))  # memory that is never touched

    def _stand_ins(self, result: Any) -> Any:
        return map_leaves(
            lambda x: self.stand_in(x._data.shape, x._data.dtype) if isinstance(x, Tensor) else x,
            result,
        )

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        return self._stand_ins(op.call(*map(_on_meta, args)))

    def apply_custom(self, call: Any, args: Sequence[Tensor]) -> list[Tensor]:
        return self._stand_ins(call.run([*map(_on_meta, args)]))  # type: ignore[no-any-return]

    def write(self, base: Tensor, value: Tensor) -> None:
        """A write changes no shape."""

    def detach(self, tensor: Tensor) -> Tensor:
        return self.stand_in(tensor._data.shape, tensor._data.dtype)

    def read(self, tensor: Tensor) -> Tensor:
        raise RuntimeError(
            "an exported function cannot read a tensor's elements while it is traced; "
            "use `where` or `cond`, or move that code into an operator's kernel"
        )


def _on_meta(arg: Any) -> Any:
    if type(arg) is list:
        return [_on_meta(each) for each in arg]
    # A 0-d constant may stand for a Python number, and mixes with any device as it is.
    if isinstance(arg, Tensor) and (arg._data.ndim or arg._tag.level):
        return wrap(Spec(arg._data.shape, arg._data.dtype))
    return arg


class _Several(BaseException):
    """Ends a probe. It passes the handlers of the function that is probed."""


class _Probe(Level):
    """Lets one call through."""

    op: Operator | None = None

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        if self.op is not None or op.is_view:
            raise _Several
        self.op, result = op, op.call(*self.below(args))
        several = not isinstance(result, Tensor)
        self.results = [self.wrap(each) for each in (result if several else [result])]
        return op.pack(self.results) if several else self.results[0]

    def _stop(self, *_: Any, **__: Any) -> NoReturn:
        raise _Several

    apply_custom = lift = write = detach = read = _stop


def sole_operator(
    function: Callable[[list[Tensor]], list[Tensor]], inputs: Sequence[Tensor]
) -> Operator | None:
    """The operator, if `function` makes one call on its inputs and returns just its results."""
    try:
        with _Probe() as probe:
            outputs = function([probe.admit(each) for each in inputs])
    except (_Several, Exception):  # a real run reports what is wrong, if anything is
        return None
    is_sole = probe.op is not None and [*map(id, outputs)] == [*map(id, probe.results)]
    return probe.op if is_sole else None


class Answered(Level):
    """Gives results that are already known for the first call of `op`, in place of its kernel."""

    def __init__(self, op: Operator, results: Sequence[Tensor]) -> None:
        super().__init__()
        self._op: Operator | None = op
        self._results = list(results)

    def apply(self, op: Operator, args: Sequence[Any], shape: Any, dtype: Any) -> Any:
        if op is self._op:
            self._op = None
            return op.pack(self._results) if len(op.schema.results) > 1 else self._results[0]
        result = op.call(*self.below(args))
        return self.wrap(result) if op.is_view else result

    def apply_custom(self, call: Any, args: Sequence[Tensor]) -> list[Tensor]:
        return call.run(self.below(args))  # type: ignore[no-any-return]
