"""What the two kinds of trace share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opgrad._compile.capture.guards import SIMPLE, Check, Guards, is_value
from opgrad._compile.capture.reach import Reach
from opgrad._compile.capture.rehearsal import Relaxed
from opgrad._compile.capture.symbols import Symbol
from opgrad._compile.capture.trust import package_of
from opgrad._compile.graph.ir import Body, Call, Value
from opgrad._compile.regions.region import Region, calls_within
from opgrad._trees import Structure, flatten_plain, unflatten
from opgrad_runtime.arrays.policy import FUSED_SIZE
from opgrad_runtime.base.backends import Device
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.tensor.tensor import Size, Tensor, wrap

_LASTING = (*SIMPLE, Size, DType, Device)  # outputs that one call can share with the next
# Entering compiled code costs what it saves on so many small operators, and one more for each so
# many guards.
_ENTRY_CALLS, _GUARDS_PER_CALL = 8, 16


class Outputs(NamedTuple):
    """The result of a function without its tensors."""

    structure: Structure
    others: list[Any]
    numbers: dict[int, type]  # the positions and types of the numbers that vary

    @classmethod
    def of(cls, result: Any) -> tuple[Outputs, dict[int, Tensor]]:
        """With the tensors by position. A number that varies is the input that holds it."""
        leaves, structure = flatten_plain(result)
        numbers = {n: x.__class__ for n, x in enumerate(leaves) if isinstance(x, Symbol)}
        for position, kind in numbers.items():
            leaves[position] = leaves[position]._as_tensor(np.dtype(kind))
        others = [None if isinstance(each, Tensor) else each for each in leaves]
        tensors = {n: each for n, each in enumerate(leaves) if isinstance(each, Tensor)}
        return cls(structure, others, numbers), tensors

    @property
    def are_lasting(self) -> bool:
        return all(isinstance(each, _LASTING) for each in self.others)

    def filled(self, tensors: Mapping[int, Tensor]) -> Any:
        leaves = self.others.copy()
        for position, tensor in tensors.items():
            leaves[position] = tensor
        for position, kind in self.numbers.items():
            leaves[position] = kind(leaves[position]._data)
        return unflatten(self.structure, leaves)


class BaseTrace:
    """Unless `failure` is set, it can stand for the function where `inputs` gives a list."""

    inputs: Check  # the arguments' tensors, and then the other inputs of the program
    result: Any  # of the traced call
    failure: tuple[str, str, int] | None
    changed_state: bool
    written: Sequence[int] = ()  # the positions of the inputs that it writes to
    gains = False  # whether its program is worth its guards
    gives_its_result = False  # whether the program's one result is all there is to return
    has_served = meets_a_transform = False

    def refuse(self, failure: tuple[str, str, int]) -> None:
        """Make every call of this signature run eagerly, unless another trace serves it."""
        self.failure, self.gains = failure, False
        self.inputs = lambda args, kwargs, tensors: [*tensors]

    def _guards(
        self, reach: Reach, relaxed: Relaxed | None, calls: Sequence[Call], *, borrows: bool = False
    ) -> tuple[Guards, dict[int, str]]:
        """The guards of the Python state, and by id the names that they have for tensors."""
        guards = reach.guards.without(())
        held = held_objects(calls)
        if not all(isinstance(each, np.ndarray) for each in held):
            reach.pin(object, guards)
        elif held or borrows:
            reach.pin(np.ndarray, guards)
        names = {id(each): reach.name_of(each) for each in (*reach.arguments, *reach.tensors)}
        self.guarded_objects, self.variables = reach.objects, reach.variables
        if relaxed is not None:
            self.variables.relaxed = relaxed.variables
            guards = guards.without(relaxed.variables)
            guards.extend(relaxed.guards)
            names |= relaxed.inputs
        return guards, names

    def _complete(self, guards: Guards, captured: Sequence[str], body: Body | None) -> None:
        self.inputs = guards.build(["*tensors", *captured])
        if body is not None:
            work = [call for call in body.calls if not call.op.is_view]
            self.gains = (
                len(body.calls) >= _ENTRY_CALLS + guards.count // _GUARDS_PER_CALL
                or any(isinstance(call.op, Region) for call in work)
                or sum(call.results[0].size >= FUSED_SIZE for call in work) > 1
            )


def snapshot(tensor: Tensor) -> Tensor:
    """A copy of an input on a NumPy array, which may be written before backward reads it."""
    return wrap(tensor._data.copy("K"))


def held_objects(calls: Sequence[Call]) -> list[Any]:
    """The parts of operators' arguments that can be, or lead to, the program's own objects."""
    return [each for call in calls_within(calls) for each in _objects_in(call.args)]


def _objects_in(arg: Any) -> Iterator[Any]:
    if type(arg) in (list, tuple):
        for item in arg:
            yield from _objects_in(item)
        return
    # A generator is the runtime's.
    is_runtimes = package_of(type(arg).__module__) in ("opgrad_modules", "opgrad_runtime")
    if not (isinstance(arg, Value) or is_value(arg) or is_runtimes):
        yield arg
