"""A derived operator's kernel: from the arguments of a call to a program for their types."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from opgrad_loops import runner
from opgrad_loops.backends import python
from opgrad_loops.form.formulas import Formulas
from opgrad_loops.form.program import BOOL, FLOAT, INT, region_of
from opgrad_loops.kernel import Kernel, Step, Variant
from opgrad_loops.parse.errors import Unreachable
from opgrad_loops.parse.kernel import ArrayType, Signature, parse
from opgrad_loops.parse.sources import Snippet, Sources
from opgrad_runtime.arrays import policy
from opgrad_runtime.base.backends import Shape
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.base.patterns import broadcast_shapes
from opgrad_runtime.base.schema import is_dimension
from opgrad_runtime.derived.calls import LoopCall

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator

_ELEMENTS = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT}
_NUMBERS = {bool: BOOL, int: INT, float: FLOAT}
_MODES: tuple[Literal["forward", "reverse"], ...] = ("forward", "reverse")
_MOST_REMEMBERED = 256


class DerivedKernel:
    """`names` are the operator's arguments, and `sources` has the library's own modules."""

    op: Operator

    def __init__(
        self, names: tuple[str, ...], snippet: Snippet, sources: Sources, formulas: Formulas
    ) -> None:
        self.names, self._sources, self._formulas = names, sources, formulas
        # Now, as a library that is generated again replaces its files under its earlier operators.
        self._function = sources.snippet(snippet, names)
        self.kernels: dict[Signature, Kernel] = {}
        self._calls: dict[Any, LoopCall] = {}

    def __call__(self, xp: Any, *args: Any) -> Any:
        results = self.bind(args).run(_arrays_in(args))
        return results if len(results) > 1 else results[0]

    def bind(self, args: Sequence[Any], shapes: Any = None) -> LoopCall:
        """The call for these payloads. Without the results' `shapes`, they must have elements."""
        key = (*map(_key, args), shapes)
        call = self._calls.get(key)
        if call is None:
            call = self._bound(args, shapes)
            if shapes is not None or not call.kernel.is_dynamic:
                if len(self._calls) >= _MOST_REMEMBERED:
                    self._calls.clear()
                self._calls[key] = call
        return call

    def _bound(self, args: Sequence[Any], shapes: Any) -> LoopCall:
        typing, derivative = _Typing(self.op), self.op.derivative
        assert derivative is not None
        kinds = tuple(typing.of(name, arg) for name, arg in zip(self.names, args, strict=True))
        results = tuple(range(len(self.op.schema.results)))
        live = derivative.results if typing.has_floats else ()
        kernel = self.kernel(Signature(kinds, tuple(FLOAT if n in live else None for n in results)))
        parsed, leading = kernel.parsed, broadcast_shapes(*typing.leading)
        inputs = (*typing.inputs, *parsed.tables, *(typing.lengths[n] for n in parsed.lengths))
        edges = tuple(n for name in derivative.inputs for n in typing.operands[name])
        call = LoopCall(
            self.op.name, kernel, inputs, leading, edges, Variant(results), tuple(typing.shapes), ()
        )
        if shapes is None:
            outputs = _output_shapes(call, _arrays_in(args))
        else:
            outputs = tuple(tuple(shape[len(leading) :]) for shape in shapes)
            if tuple(map(len, outputs)) != parsed.ranks:
                given = ", ".join(map(str, parsed.ranks))
                raise RuntimeError(f"the kernel gives {given} dimensions for the shapes {outputs}")
        return replace(call, inputs=(*inputs, *itertools.chain(*outputs)), outputs=outputs)

    def kernel(self, signature: Signature) -> Kernel:
        if signature not in self.kernels:
            try:
                parsed = parse(self._function, signature, self._sources, self._formulas)
            except Unreachable as end:
                raise end.error from None
            backend = runner.native if policy.has_llvm() else runner.interpreted
            self.kernels[signature] = Kernel(parsed, self._formulas, backend)
        return self.kernels[signature]

    @property
    def strings(self) -> list[str]:
        return self._sources.strings(self._function)

    def listings(self, signature: Signature, results: tuple[int, ...]) -> dict[str, str]:
        """The value and both modes as Python, differentiated by every array of floats."""
        kernel, value = self.kernel(signature), Variant(tuple(range(len(signature.results))))
        inputs = [kernel.parsed.program.inputs[slot] for slot in kernel.slots]
        floats = tuple(n for n, each in enumerate(inputs) if region_of(each).element is FLOAT)
        variants = {"value": value}
        for mode in _MODES:
            variants[mode] = Variant(results).then(Step(mode, floats))
        return {name: python.source(kernel.program(x), name) for name, x in variants.items()}


def sources_beside(topic: str) -> Sources:
    """Those of the generated package that holds this topic's file."""
    return Sources(Path(topic).parents[1] / "_source")


def _arrays_in(args: Sequence[Any]) -> list[Any]:
    found = []
    for arg in args:
        if type(arg) is list:
            found += [each for each in arg if each is not None]
        elif hasattr(arg, "shape"):
            found.append(arg)
    return found


def _key(arg: Any) -> Any:
    if type(arg) is list:
        return tuple(map(_key, arg))
    return (arg.shape, arg.dtype.kind) if hasattr(arg, "shape") else repr(arg)


class _Typing:
    """Finds the arguments' types, and meanwhile what the program must be given."""

    def __init__(self, op: Operator) -> None:
        self._op = op
        self.inputs: list[Any] = []
        self.lengths: dict[str, int] = {}
        self.shapes: list[Shape] = []
        self.leading: list[Shape] = []
        self.has_floats = False
        # For each argument, the positions of its tensors among the operands, with -1 for None.
        self.operands: dict[str, list[int]] = defaultdict(list)

    def of(self, name: str, arg: Any) -> Any:
        parameter = self._op.schema.by_name[name]
        if isinstance(arg, tuple | list):
            return tuple(self.of(name, each) for each in arg)
        if parameter.is_tensor:
            self.operands[name].append(-1 if arg is None else len(self.shapes))
        if isinstance(arg, DType):
            return arg.dtype
        if (
            arg is None
            or isinstance(arg, str)
            or is_dimension(name, self._op.family, self._op.dims)
        ):
            return arg
        if parameter.is_tensor:
            return self._array(name, arg)
        if type(arg) not in _NUMBERS:
            given = type(arg).__name__
            raise TypeError(
                f"a derived kernel takes real numbers and strings, and `{name}` is a {given}"
            )
        if type(arg) is int and not -(2**63) <= arg < 2**63:
            raise OverflowError(f"`{name}` needs more than 64 bits")
        self.inputs.append(arg)
        return _NUMBERS[type(arg)]

    def _array(self, name: str, array: Any) -> ArrayType:
        if array.dtype.kind not in _ELEMENTS or array.dtype == np.uint64:
            raise TypeError(f"a derived kernel does not take {array.dtype}, which `{name}` is")
        pattern, dims = self._op.pattern, list[Any]()
        if pattern is not None:
            dims = [each for each in pattern.arguments[name] if each != "..."]
        elif self._op.family != "pointwise":
            dims = [f"{name}_{len(self.shapes)}_{axis}" for axis in range(len(array.shape))]
        split = len(array.shape) - len(dims)
        self.leading.append(array.shape[:split])
        self.shapes.append(array.shape[split:])
        self.lengths.update(zip(dims, array.shape[split:], strict=True))
        self.inputs.append(None)
        self.has_floats |= array.dtype.kind == "f"
        return ArrayType(_ELEMENTS[array.dtype.kind], tuple(dims))


def _output_shapes(call: LoopCall, arrays: Sequence[Any]) -> tuple[Shape, ...]:
    """As the first sample gives them."""
    kernel, ranks = call.kernel, call.kernel.parsed.ranks
    lengths = np.zeros(sum(ranks), np.int64)
    if lengths.size and (all(call.leading) or not kernel.is_dynamic):
        samples = _first_samples(call, arrays) if kernel.is_dynamic else [lengths] * len(arrays)
        kernel.runner(None)(
            0, 1, [*replace(call, leading=()).arguments([*samples]), lengths], False
        )
    found = iter(np.maximum(lengths, 0).tolist())  # the kernel itself refuses a negative one
    return tuple(tuple(itertools.islice(found, rank)) for rank in ranks)


def _first_samples(call: LoopCall, arrays: Sequence[Any]) -> Iterator[Any]:
    for array, shape in zip(arrays, call.operands, strict=True):
        first = array[(*[0] * (array.ndim - len(shape)), ...)]
        yield np.asarray(first, _ELEMENTS[array.dtype.kind].value, "C")
