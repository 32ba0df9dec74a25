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
from opgrad._compile.graph.staging import Stager, Unstageable, staged
from opgrad._compile.lower.executable import Executable
from opgrad._compile.regions.calls import Function
from opgrad._trees import map_leaves
from opgrad_runtime.base.backends import CPU
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.base.tracing import Tracing
from opgrad_runtime.tensor.overrides import disabled
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import backend, base_of, replay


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
    """Random numbers are drawn before the region, as its derivatives run the body again."""

    def __init__(self, region: Function, draws: Body | None) -> None:
        self._region, self._draws = region, draws

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        drawn = [] if self._draws is None else self._draws([])
        with disabled():  # an array of opgrad.numpy counts as a plain tensor
            return self._region.run([*inputs, *drawn])

    @property
    def source(self) -> str:
        return Executable(self._region.body).source


class _Staging(NamedTuple):
    body: Body
    captured: list[Tensor]
    outputs: Outputs
    # For each output: a position among the inputs and then the results, and its view of that.
    places: dict[int, tuple[int, Any]]
    draws: Body | None  # it gives the last inputs of `body`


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
        self.program = _Program(Function(staging.body), staging.draws)
        for key in relaxed.arrays if relaxed else ():
            names[key] = f"{guards.constant(snapshot)}({names[key]})"
        self._complete(guards, [names[id(each)] for each in staging.captured], staging.body)

    def finish(self, inputs: list[Tensor], results: list[Tensor]) -> Any:
        made, tensors = {}, inputs + results
        for position, (index, view) in self._places.items():
            made[position] = tensors[index]
            if view is not None:
                with GradMode(view[2]), disabled():
                    made[position] = replay(view, tensors[index])
        return self._outputs.filled(made)


def _start(function: Any, reach: Reach) -> Any:
    admitted: list[Tensor] = []
    return admitted.append, functools.partial(_stage, function, reach, admitted)


def _stage(
    function: Any, reach: Reach, admitted: list[Tensor], args: Any, kwargs: Any
) -> tuple[Body, _Staging]:
    """`admitted` comes to hold the tensors of the symbols."""
    tensors, stager, found = reach.arguments, Stager(may_draw=True), list[Any]()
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
        made = dict(zip(made, stager.adopted([*made.values()]), strict=True))
        passed = {id(x): n for n, x in enumerate([*inputs, *stager.adopted(stager.captured)])}
        borrowed = stager.adopted([x for x in stager.captured if any(x is y for y in admitted)])
        bases = [base_of(each) for each in made.values()]
        results, places = list[Tensor](), {}
        for (position, tensor), base in zip(made.items(), bases, strict=True):
            if position not in outputs.numbers and any(base is each for each in borrowed):
                raise Unstageable("it returns a tensor from from_numpy")
            is_shared = id(base) in passed or sum(base is each for each in bases) > 1
            start, view = (base, tensor._view) if is_shared else (tensor, None)
            if id(start) not in passed:
                passed[id(start)] = len(passed)
                results.append(start)
            places[position] = passed[id(start)], view and (None, *view[1:])
        found.extend([outputs, places])
        return results

    body = stager.stage(flat, [each._data for each in tensors])
    if not {*map(id, stager.captured)} <= {*map(id, (*tensors, *reach.tensors, *admitted))}:
        raise Unstageable("it uses a tensor from a place that cannot be checked")
    if admitted and held_objects(body.calls):
        raise Unstageable("an operator is given an object, which may hold a symbol")
    outputs, places = found
    draws = Body([], drawn) if (drawn := stager.graph.draws) else None
    if draws is not None:
        if any(each.constant is None for call in draws.calls for each in call.operands):
            raise Unstageable("it draws random numbers whose distribution depends on a tensor")
        rest = Body([*body.inputs, *drawn], body.outputs, body.checks)
        body = staged(lambda *given: rest(given), rest.inputs)
    return body, _Staging(body, stager.captured, outputs, places, draws)
