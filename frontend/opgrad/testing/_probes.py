"""Probes: calls made from an operator's samples, which go where mistakes hide from those."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

import opgrad
from opgrad.testing import _sources
from opgrad.testing._arrays import is_inexact
from opgrad.testing._calls import Call, Change, Fault, described
from opgrad.testing._derivatives import DerivativeChecks
from opgrad.testing._derived import Sample, long_sample
from opgrad.testing._drawing import LARGEST
from opgrad.testing._ends import check_finite_derivatives
from opgrad.testing._layouts import check_layouts
from opgrad.testing._plain import check_plain_python
from opgrad.testing._precision import check_float32
from opgrad.testing._records import Record
from opgrad.testing._slices import Slice, differentiable
from opgrad.testing._values import check_reference
from opgrad_codegen.resolve import syntax
from opgrad_runtime.base.schema import REQUIRED, Argument

Probe: TypeAlias = tuple[Call, Callable[[Call], Iterable[Fault] | None]]
_SCALES = {
    "small": (1e-3, 0.1),
    "middling": (1.0, 15.0),
    "large": (15.0, LARGEST),
    "mixed": (1e-3, LARGEST),
}
_ELEMENTS = 6  # of an input, that are differentiated one by one
_ENDS = 3  # elements of an input, that are each put at an end of the domain


class Probes:
    """Each probe of one operator, with the check to run on it."""

    def __init__(
        self, calls: Sequence[Call], derivatives: DerivativeChecks, not_covered: list[str]
    ) -> None:
        self.derivatives, self.not_covered = derivatives, not_covered
        self.fixed = {name for call in calls for name in call.fixed}
        self.calls = [call for call in calls if call.dtype is opgrad.float64 and self._free(call)]

    def __iter__(self) -> Iterator[Probe]:
        for position, call in enumerate(self._chosen()):
            yield call, check_layouts
            yield call, check_float32
            yield from self._options(call)
            yield from self._ends(call)
            if call.record.has_formulas:
                yield from self._elements(call)
                if position == 0 or not call.sample.derived:
                    yield from self._scales(call)

    def _free(self, call: Call) -> list[int]:
        """The inputs with elements, whose gradients the samples have confirmed."""
        inputs = [(i, call.inputs[i]) for i in differentiable(call)]
        confirmed = self.derivatives.verified
        return [i for i, each in inputs if each.array.size and each.argument in confirmed]

    def _chosen(self) -> Iterator[Call]:
        """The first sample, one other at random, and any that has an argument that these lack."""
        if not self.calls:
            return
        first, *others = self.calls
        seen: set[str] = set()
        order = [first, *(others[i] for i in first.rng.permutation(len(others)))]
        for position, call in enumerate(order):
            arguments = {call.inputs[i].argument for i in self._free(call)}
            if position < 2 or arguments - seen:
                seen |= arguments
                yield call

    def _served(self, make: Callable[[], Call], label: str) -> Call | None:
        """The probe, unless the operator refuses it or is nowhere finite on it."""
        try:
            call = make()
            if any(np.isfinite(each).any() for each in call.values if is_inexact(each)):
                return call
            cause = "nothing is finite"
        except Exception as error:
            cause = f"it raises {described(error)}"
        label = label.removeprefix(", ")
        if not any(each.startswith(f"{label},") for each in self.not_covered):
            self.not_covered.append(f"{label}, {cause}")
        return None

    def _changed(self, call: Call, change: Change, sample: Sample | None = None) -> Call | None:
        return self._served(lambda: call.redrawn(0, change, sample), change.label)

    def _options(self, call: Call) -> Iterator[Probe]:
        """Other values of the arguments that have defaults: one by one, and then together."""
        together = {}
        given = call.bound(call.args, call.kwargs)
        for each in call.record.declaration.schema.arguments:
            if each.default is REQUIRED or each.is_tensor or each.name in self.fixed:
                continue
            if given[each.name] not in (each.default, (each.default,) * (each.length or 1)):
                continue
            for value in _other_values(call.record, each):
                if probe := self._changed(call, _with({each.name: value})):
                    together[each.name] = value
                    yield probe, self._check_option
        if together and (probe := self._changed(call, _with(together))):
            yield probe, functools.partial(self._check_option, second_order=True)

    def _check_option(self, call: Call, second_order: bool = False) -> Iterator[Fault]:
        code = call.record.declaration.reference
        # A reference that does not read an argument was written for its default.
        if code and call.change.options.keys() <= syntax.names_read(syntax.function_body(code)):
            check_reference(call, is_main=True)
        check_plain_python(call)
        is_double = all(each.dtype != np.float32 for each in call.values)
        return self.derivatives.run(call, second_order and is_double)

    def _scales(self, call: Call) -> Iterator[Probe]:
        declaration = call.record.declaration
        is_long = declaration.family == "pointwise" and call.sample.derived
        sample = long_sample(declaration) if is_long else None
        for name, magnitudes in _SCALES.items():
            probe = self._changed(call, Change(f", with {name} elements", {}, magnitudes), sample)
            if probe is not None:
                yield probe, functools.partial(self.derivatives.run, second_order=False)
                yield probe, check_float32
                if name == "mixed":
                    yield from self._elements(probe)

    def _elements(self, call: Call) -> Iterator[Probe]:
        for i in self._free(call):
            count = call.inputs[i].array.size
            if count > 1 and not call.has_sparse and not Slice(call, [i]).is_elementwise:
                for element in call.rng.permutation(count)[:_ELEMENTS]:
                    check = self.derivatives.run_on_element
                    yield call, functools.partial(check, position=i, element=int(element))

    def _ends(self, call: Call) -> Iterator[Probe]:
        """One element at an end of its domain, or for a pointwise operator at 0."""
        declaration = call.record.declaration
        is_pointwise = declaration.family == "pointwise"
        for i in self._free(call):
            given = call.inputs[i]
            low, high = declaration.domain.get(given.argument, (-math.inf, math.inf))
            places = [end for end in (low, high) if math.isfinite(end)]
            places += [0.0] * (is_pointwise and low < 0 < high)
            for place in places:
                for element in call.rng.permutation(given.array.size)[
                    : 1 if is_pointwise else _ENDS
                ]:
                    array = given.array.copy()
                    array.flat[element] = place
                    label = f", with `{given.argument}` at {place:g}"
                    make = functools.partial(call.moved, {i: array}, label)
                    if not call.has_sparse and (probe := self._served(make, label)):
                        yield probe, check_finite_derivatives


def _with(options: dict[str, Any]) -> Change:
    words = ", ".join(f"{name}={value!r}" for name, value in options.items())
    return Change(f", with {words}", options)


def _other_values(record: Record, argument: Argument) -> list[Any]:
    """Values near an argument's default, so that a tolerance or a count stays reasonable."""
    default, kind = argument.default, argument.kind
    if kind == "Any":
        kind = type(default).__name__
    values: list[Any] = []
    if argument.name in record.declaration.domain and kind in ("int", "float", "Scalar"):
        low, high = record.declaration.domain[argument.name]
        low, high = max(low, min(high, 2) - 4), min(high, max(low, -2) + 4)
        values = [low + share * (high - low) for share in (0.29, 0.83)]
        values = [round(each) if kind == "int" else float(f"{each:.6g}") for each in values]
    elif isinstance(default, list | tuple):
        values = [[each + 1 for each in default]] if kind in ("int", "float") and default else []
    elif kind == "bool":
        values = [False, True]
    elif kind == "str":
        values = _sources.words_for(argument.name, record.trees)
    elif kind == "int":
        values = [1, 2] if default is None else [default + 1, default - 1]
    elif kind in ("float", "Scalar") and default and np.isfinite(default):
        values = [float(f"{share * default.real:.6g}") for share in (0.6, 1.7)]
    elif kind in ("float", "Scalar"):
        values = [math.copysign(0.7, default or 1)]
    return [each for each in values if each != default]
