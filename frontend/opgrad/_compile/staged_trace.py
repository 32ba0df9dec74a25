"""A trace for calls inside a transform. The function becomes a region for the levels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from opgrad._compile.base_trace import BaseTrace, Outputs, held_objects, snapshot
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.recorder import users_line
from opgrad._compile.capture.rehearsal import rehearse
from opgrad._compile.capture.watcher import Watcher
from opgrad._compile.graph.ir import Body
from opgrad._compile.graph.staging import Stager, Unstageable
from opgrad._compile.lower.executable import Executable
from opgrad._compile.regions.calls import Function
from opgrad._trees import map_leaves
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.tensor.overrides import disabled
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
        with disabled():  # an array of opgrad.numpy counts as a plain tensor
            return self._region.run(inputs)

    @property
    def source(self) -> str:
        return Executable(self._region.body).source


class _Staging(NamedTuple):
    body: Body
    captured: list[Tensor]
    outputs: Outputs
    places: dict[int, int]  # for each output, its position among the inputs and then the results


class StagedTrace(BaseTrace):
    """The function is called for real, which gives the result and the guards, and shows whether it
    has effects. Only if it has none is it called again, to be staged.
    """

    def __init__(
        self, function: Any, args: Any, kwargs: Any, tensors: Sequence[Tensor], varying: set[int]
    ) -> None:
        reach = Reach(function, args, kwargs, tensors)
        observer = _Observer(reach)
        with Tracing(observer):
            self.result = observer.run(lambda: function(*args, **kwargs))
        self.changed_state = not reach.close() or reach.filled_a_cache
        self.failure, self.may_suppress = observer.failure, observer.may_suppress
        staging = relaxed = None
        if not (self.failure or self.changed_state):
            start = functools.partial(_start, function, reach)
            try:
                staging, relaxed = rehearse(reach, varying, start) or (None, None)
                staging = staging or _stage(function, reach, [], args, kwargs)[1]
            except (Unstageable, Exception) as error:
                self.failure = f"inside a transform, {error}", *users_line()
        guards, names = self._guards(reach, relaxed, staging.body.calls if staging else [])
        for tensor in reach.tensors:
            outline = guards.constant(outline_of(tensor))
            guards.require(f"{guards.constant(outline_of)}({names[id(tensor)]}) == {outline}")
        if staging is None:
            self._complete(guards, [], None)
            return
        self._outputs, self._places = staging.outputs, staging.places
        self.program = _Program(Function(staging.body))
        for key in relaxed.arrays if relaxed else ():
            names[key] = f"{guards.constant(snapshot)}({names[key]})"
        self._complete(guards, [names[id(each)] for each in staging.captured], staging.body)

    def finish(self, inputs: list[Tensor], results: list[Tensor]) -> Any:
        tensors = inputs + results
        return self._outputs.filled({n: tensors[index] for n, index in self._places.items()})


def _start(function: Any, reach: Reach) -> Any:
    admitted: list[Tensor] = []
    return admitted.append, functools.partial(_stage, function, reach, admitted)


def _stage(
    function: Any, reach: Reach, admitted: list[Tensor], args: Any, kwargs: Any
) -> tuple[Body, _Staging]:
    """`admitted` comes to hold the tensors of the symbols."""
    tensors, stager, found = reach.arguments, Stager(), list[Any]()
    stager.keeps_checks = True

    def flat(*inputs: Tensor) -> list[Tensor]:
        stand_ins = {
            id(real): getattr(real, "_from_leaf", lambda same: same)(each)  # for opgrad.numpy
            for real, each in zip(tensors, inputs, strict=True)
        }
        given = map_leaves(lambda leaf: stand_ins.get(id(leaf), leaf), (args, kwargs))
        outputs, made = Outputs.of(function(*given[0], **given[1]))
        if not outputs.are_lasting:
            raise Unstageable("it returns an object that is not a tensor or a number")
        stager.adopted([*made.values()])
        if any(x is each and x._number is None for x in made.values() for each in admitted):
            raise Unstageable("it returns a tensor from from_numpy")
        passed = [*map(id, (*inputs, *stager.captured))]
        results = [*{id(x): x for x in made.values() if id(x) not in passed}.values()]
        bases = {id(base_of(each)) for each in results}
        if len(bases) < len(results) or not all(map(stager.has_made, results)):
            raise Unstageable("it returns a tensor that shares its memory with another")
        order = [*passed, *map(id, results)]
        found.extend([outputs, {n: order.index(id(each)) for n, each in made.items()}])
        return results

    body = stager.stage(flat, [each._data for each in tensors])
    if not {*map(id, stager.captured)} <= {*map(id, (*tensors, *reach.tensors, *admitted))}:
        raise Unstageable("it uses a tensor from a place that cannot be checked")
    if admitted and held_objects(body.calls):
        raise Unstageable("an operator is given an object, which may hold a symbol")
    return body, _Staging(body, stager.captured, *found)
