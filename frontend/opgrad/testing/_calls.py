"""One drawn sample of one operator, which the checks call in many ways."""

from __future__ import annotations

import copy
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

import opgrad
from opgrad.testing._arrays import (
    Array,
    arrays,
    difference,
    epsilon,
    is_inexact,
    is_sparse,
    largest,
    to_array,
)
from opgrad.testing._derived import Sample
from opgrad.testing._drawing import Drawer, Interval
from opgrad.testing._records import Record
from opgrad_codegen.parse.diagnostics import Origin
from opgrad_runtime.base.dtypes import DType
from opgrad_runtime.base.schema import REQUIRED
from opgrad_runtime.tensor.tensor import Tensor

REFUSALS = (RuntimeError, ValueError, IndexError, TypeError, ZeroDivisionError)


class Fault(Exception):
    """A check failed, through the fault of the given line."""

    def __init__(self, origin: Origin, cause: str) -> None:
        super().__init__(cause)
        self.origin, self.cause = origin, cause


@dataclass(frozen=True)
class Input:
    """A tensor among the arguments."""

    argument: str
    tensor: Tensor
    array: Array
    constant: bool


@dataclass(frozen=True)
class Change:
    """How a probe departs from its sample."""

    label: str = ""
    options: Mapping[str, Any] = field(default_factory=dict)
    magnitudes: Interval | None = None


class Call:
    def __init__(
        self,
        record: Record,
        sample: Sample,
        dtype: DType,
        seed: int,
        device: str,
        draw: int = 0,
        change: Change | None = None,
    ) -> None:
        self.change = change = change or Change()
        # By position, the largest that each output has been on the operator's samples.
        self.peaks: dict[int, float] = {}
        self.record, self.sample, self.dtype = record, sample, dtype
        self.seed, self.device, self.draw = seed, device, draw
        # Each sample has a stream of its own, so that it repeats whatever else is run.
        label = f"{record.declaration.full_name} {sample.text} {dtype.name} {seed} {draw}"
        label += change.label
        self.stream = zlib.crc32(label.encode())
        self.rng = np.random.default_rng(self.stream)
        opgrad.manual_seed(self.stream)
        drawer = Drawer(dtype, self.rng, device, change.magnitudes)
        self.args, self.kwargs = drawer.arguments(record, sample.text)
        self.fixed = drawer.fixed
        schema = record.declaration.schema
        for name, value in change.options.items():
            if self.can_take(name) or name in self.kwargs:
                self.kwargs[name] = value
            else:
                self.args[schema.positions[name]] = value
        names = [each.name for each in schema.arguments if not each.keyword_only] or [""]
        named = [(names[min(i, len(names) - 1)], arg) for i, arg in enumerate(self.args)]
        self.inputs = [
            Input(name, each, to_array(each).copy("K"), any(each is c for c in drawer.constants))
            for name, value in (*named, *self.kwargs.items())
            for each in flatten(value)
            if isinstance(each, Tensor)
        ]
        if device != "cpu" and not self.inputs and self.can_take("device"):
            self.kwargs["device"] = device

    def redrawn(
        self, draw: int, change: Change | None = None, sample: Sample | None = None
    ) -> Call:
        sample, change = sample or self.sample, change or self.change
        call = Call(self.record, sample, self.dtype, self.seed, self.device, draw, change)
        call.peaks = self.peaks
        return call

    def moved(self, values: Mapping[int, Array], label: str) -> Call:
        """This call with other elements in some of its inputs."""
        call = copy.copy(self)
        for cached in ("outputs", "values", "_sensitivity"):
            vars(call).pop(cached, None)
        tensors = {i: self.tensor(array) for i, array in values.items()}
        call.args, call.kwargs = self.arguments(tensors)
        call.inputs = [
            replace(each, tensor=tensors[i], array=values[i]) if i in values else each
            for i, each in enumerate(self.inputs)
        ]
        call.change = replace(self.change, label=self.change.label + label)
        return call

    def unit(self, output: int) -> float:
        """What counts as large in an output: 1, unless the operator works in small units."""
        return min(1.0, self.peaks.get(output) or 1.0)

    def size(self, position: int, relative: bool = False) -> Array:
        """How far each element of an input must move to change much.

        Unless `relative`, an element that happens to be near 0 is sized as its neighbours are.
        """
        given = self.inputs[position]
        low, high = self.record.declaration.domain.get(given.argument, (-np.inf, np.inf))
        own = np.abs(np.where(np.isfinite(given.array), given.array, 0)).astype(float)
        usual = min(1.0, largest(own) or 1.0)
        sizes = np.where(own > 0, own, usual) if relative else np.maximum(own, usual)
        return np.asarray(np.minimum(sizes, high - low))

    def differ(self, found: list[Array], due: list[Array], digits: float) -> str | None:
        return difference(found, due, digits=digits, tolerance=self.record.tolerance)

    def can_take(self, keyword: str) -> bool:
        """Whether the operator has this argument, and the sample leaves it out."""
        position = self.record.declaration.schema.positions.get(keyword)
        if position is None or keyword in self.kwargs:
            return False
        argument = self.record.declaration.schema.arguments[position]
        return argument.keyword_only or position >= len(self.args)

    def tensor(self, array: Any) -> Tensor:
        return opgrad.from_numpy(np.array(array, order="K")).to(self.device)

    def arguments(self, replaced: Mapping[int, Any]) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, with some inputs replaced and the others copied."""
        positions = iter(range(len(self.inputs)))

        def rebuilt(value: Any) -> Any:
            if isinstance(value, Tensor):
                position = next(positions)
                if position not in replaced:
                    return value.clone()
                new = replaced[position]
                if is_sparse(value) and isinstance(new, Tensor) and not is_sparse(new):
                    return new.to_sparse(value.sparse_dim())
                return new
            if type(value) in (list, tuple):
                return type(value)([rebuilt(item) for item in value])
            return copy.deepcopy(value) if isinstance(value, opgrad.Generator) else value

        return rebuilt(self.args), {key: rebuilt(value) for key, value in self.kwargs.items()}

    def bound(self, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Every argument by name, with the defaults filled in and lists of numbers as tuples."""
        declaration = self.record.declaration
        positional = [each.name for each in declaration.schema.arguments if not each.keyword_only]
        last = len(positional) - 1
        if declaration.variadic and len(args) > last and not isinstance(args[last], list | tuple):
            args = [*args[:last], args[last] if args[last] is None else args[last:]]
        aliases = self.record.catalogue.table.library.keyword_aliases
        given = dict(zip(positional, args, strict=False))
        for key, value in kwargs.items():
            given[key if key in declaration.schema.by_name else aliases.get(key, key)] = value
        found = {}
        for each in declaration.schema.arguments:
            value = given.get(each.name, each.default)
            if value is REQUIRED:
                cause = f"the sample leaves out `{each.name}`; is it one of another overload?"
                raise Fault(self.sample.origin, cause)
            if each.is_list and not each.is_tensor and value is not None:
                several = isinstance(value, list | tuple | range)
                value = tuple(value) if several else (value,) * (each.length or 1)
            found[each.name] = value
        return found

    def run(
        self,
        replaced: Mapping[int, Tensor] | None = None,
        function: Callable[..., Any] | None = None,
        reseed: int = 0,
    ) -> list[Any]:
        """The processed outputs, as a flat list."""
        args, kwargs = self.arguments(replaced or {})
        passed = [args[0].clone(), *args[1:]] if self.record.writes and args else args
        opgrad.manual_seed(self.stream + reseed)
        result = (function or self.record.function)(*passed, **kwargs)
        return self.processed(result, args, kwargs)

    def processed(self, result: Any, args: list[Any], kwargs: dict[str, Any]) -> list[Any]:
        if self.record.process is not None:
            names = [each.name for each in self.record.declaration.schema.results]
            results = dict(zip(names, result if len(names) > 1 else [result], strict=True))
            values = {**self.bound(args, kwargs), **results, "result": result}
            result = self.record.process(**values)
        return flatten(result)

    @cached_property
    def outputs(self) -> list[Any]:
        return self.run()

    @cached_property
    def values(self) -> list[Array]:
        return arrays(self.outputs)

    @cached_property
    def is_random(self) -> bool:
        return self.record.declaration.random or any(
            difference(arrays(self.run(reseed=reseed)), self.values) for reseed in (1, 2)
        )

    @property
    def has_sparse(self) -> bool:
        tensors = [*(each.tensor for each in self.inputs), *self.outputs]
        return any(is_sparse(each) for each in tensors)

    def mismatch(self, outputs: list[Any], expected: list[Any]) -> str | None:
        """How two sets of outputs differ by more than rounding the inputs would explain."""
        found, due = arrays(outputs), arrays(expected)
        tolerance = self.record.tolerance
        return difference(found, due) and difference(found, due, self._sensitivity, 0.55, tolerance)

    @cached_property
    def _sensitivity(self) -> list[float]:
        """How far each output moves when the inputs move by a few roundings."""
        moves = [0.0] * len(self.values)
        for _ in range(3):
            nudged = {
                i: self.tensor(
                    (a * (1 + 4 * epsilon(a) * self.rng.normal(size=a.shape))).astype(a.dtype)
                )
                for i, a in enumerate(each.array for each in self.inputs)
                if is_inexact(a)
            }
            try:
                moved = arrays(self.run(nudged))
            except Exception as error:
                if not is_out_of_domain(error):
                    raise
                continue
            for i, (here, there) in enumerate(zip(self.values, moved, strict=False)):
                if is_inexact(here) and here.shape == there.shape:
                    moves[i] = max(moves[i], largest(here - there))
        # A jump is not rounding: it must not excuse an error as large as the values.
        return [
            min(10 * move, 0.1 * largest(value)) if move else 0.0
            for move, value in zip(moves, self.values, strict=True)
        ]

    def __str__(self) -> str:
        lines = [f"on the sample `{self.sample.text}` in {self.dtype.name}{self.change.label}"]
        for each in self.inputs:
            shown = np.array2string(each.array, 200, 8, separator=", ", threshold=60)
            lines.append(f"  {each.argument} = {' '.join(shown.split())}")
        return "\n".join(lines)


def flatten(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in flatten(item)]
    return [] if value is None else [value]


def is_refusal(error: Exception) -> bool:
    """Whether the operator declined its input, as opposed to breaking on it."""
    if not isinstance(error, REFUSALS) or "the kernel at" in str(error):
        return False
    return not any(
        isinstance(each, TypeError) and ("ufunc" in str(each) or "numpy" in str(each))
        for each in (error, error.__cause__)
    )


def is_out_of_domain(error: Exception) -> bool:
    """Whether the error may be the kernel's objection to the values that it was given."""
    slips = (TypeError, NameError, AttributeError, ImportError, NotImplementedError)
    return "the kernel at" not in str(error) and not any(
        isinstance(each, slips) for each in (error, error.__cause__)
    )


def described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
