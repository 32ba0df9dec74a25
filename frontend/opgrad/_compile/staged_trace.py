"""A trace for calls inside a transform. The function becomes a region for the levels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opgrad._compile.capture.guards import SIMPLE, Check
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.recorder import users_line
from opgrad._compile.capture.watcher import Watcher
from opgrad._compile.graph.staging import Stager, Unstageable
from opgrad._compile.lower.executable import Executable
from opgrad._compile.regions.calls import Function
from opgrad._trees import flatten, map_leaves, unflatten
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import backend, base_of


def outline_of(tensor: Tensor) -> tuple[Any, ...] | None:
    """What a staged trace depends on, for a tensor on any level; None unless it is dense."""
    if backend(tensor) is not CPU:
        return None
    return tensor._data.shape, tensor._data.dtype, tensor.requires_grad, type(tensor)


class _Observer(Watcher):
    """Watches the Python code of a real call, and leaves its operators alone."""

    def _record(self, op: Any, args: Any, shape: Any, dtype: Any, run: Callable[..., Any]) -> Any:
        with Tracing(None):
            return run(args)

    def _ignore(self, *_: Any, **__: Any) -> None:
        pass

    write = detached = made = read = _ignore


class _Program:
    def __init__(self, region: Function) -> None:
        self._region = region

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return self._region.run(inputs)

    @property
    def source(self) -> str:
        return Executable(self._region.body).source


class StagedTrace:
    """It has the interface of `Trace`.

    The function is called for real, which gives the result and the guards, and shows whether it has
    effects. Only if it has none is it called again, to be staged.
    """

    has_served = meets_a_transform = False

    def __init__(self, function: Any, args: Any, kwargs: Any, tensors: Sequence[Tensor]) -> None:
        reach = Reach(function, args, kwargs, tensors)
        observer = _Observer(reach)
        with Tracing(observer):
            self.result = observer.run(lambda: function(*args, **kwargs))
        reach.pin(object)
        check, unchanged = reach.checks()
        self._check: Check | None = check
        found = unchanged(args, kwargs, tensors)
        is_same = found is not None and [*map(id, found)] == [*map(id, reach.tensors)]
        self.changed_state = not is_same or reach.filled_a_cache
        self.failure, self.may_suppress = observer.failure, observer.may_suppress
        self.guarded_objects, self._outlines = reach.objects, [*map(outline_of, reach.tensors)]
        self._captured: list[int] = []
        if not (self.failure or self.changed_state):
            try:
                self._stage(function, (args, kwargs), tensors, reach.tensors)
            except (Unstageable, Exception) as error:
                self.failure = f"inside a transform, {error}", *users_line()

    def _stage(
        self, function: Any, given: Any, tensors: Sequence[Tensor], reached: Sequence[Tensor]
    ) -> None:
        def flat(*inputs: Tensor) -> list[Tensor]:
            stand_ins = dict(zip(map(id, tensors), inputs, strict=True))
            args, kwargs = map_leaves(lambda leaf: stand_ins.get(id(leaf), leaf), given)
            leaves, self._structure = flatten(function(*args, **kwargs))
            if not all(isinstance(each, (Tensor, *SIMPLE)) for each in leaves):
                raise Unstageable("it returns an object that is not a tensor or a number")
            self._others = [each if isinstance(each, SIMPLE) else Tensor for each in leaves]
            outputs = [each for each in leaves if isinstance(each, Tensor)]
            bases = [id(base_of(each)) for each in (*outputs, *inputs)]
            if len(set(bases)) < len(bases) or not all(map(stager.has_made, outputs)):
                raise Unstageable("it returns a tensor that shares its memory with another")
            return outputs

        stager = Stager()
        body = stager.stage(flat, [each._data for each in tensors])
        positions = {id(each): n for n, each in enumerate((*tensors, *reached))}
        if not positions.keys() >= set(map(id, stager.captured)):
            raise Unstageable("it uses a tensor from a place that cannot be checked")
        self._captured = [positions[id(each)] for each in stager.captured]
        self.program = _Program(Function(body))

    def refuse(self, failure: tuple[str, str, int]) -> None:
        self.failure, self._check = failure, None

    def inputs(self, args: Any, kwargs: Any, tensors: list[Tensor]) -> list[Tensor] | None:
        if self._check is None:
            return tensors
        found = self._check(args, kwargs, tensors)
        if found is None or [*map(outline_of, found)] != self._outlines:
            return None
        return [*tensors, *map((tensors + found).__getitem__, self._captured)]

    def writes_to_shared_memory(self, inputs: Sequence[Tensor]) -> bool:
        return False

    def finish(self, inputs: list[Tensor], results: list[Tensor]) -> Any:
        made = iter(results)
        return unflatten(self._structure, [next(made) if x is Tensor else x for x in self._others])
