"""What one call does to single elements, for the code that replaces its kernel."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from opgrad._compile.graph.ir import Call, Value, map_args, values_in
from opgrad_runtime.base.dtypes import BOOL, FLOAT32, FLOAT64, ArrayDType
from opgrad_runtime.base.programs import MASK, NUMBER, Straight
from opgrad_runtime.base.state import GradMode
from opgrad_runtime.tensor.tensor import Tensor, wrap

_MOST_TERMS = 1 << 16


@dataclass(frozen=True)
class Pointwise:
    code: Straight
    operands: list[Value]
    constants: tuple[float, ...]
    dtype: ArrayDType  # of its real values


def as_pointwise(call: Call) -> Pointwise | None:
    program = call.op.loop
    if program is None or len(call.results) > 1 or call.op.detour:
        return None
    given = dict(zip(program.arguments, call.args, strict=True))
    if any(
        kind != NUMBER and type(given[name]) is list for name, kind in program.arguments.items()
    ):
        return None
    try:
        code, names, constants = program.specialise(given, program.results)
    except (ArithmeticError, TypeError, ValueError):
        return None
    operands = [given[name] for name in names]
    kinds = zip([*code.inputs, code.kind(code.outputs[0])], [*operands, *call.results], strict=True)
    reals = set()
    for kind, value in kinds:
        if (kind == MASK) != (value.dtype == BOOL):
            return None
        reals |= {value.dtype} - {BOOL}
    if reals not in ({FLOAT32}, {FLOAT64}):
        return None
    return Pointwise(code, operands, constants, reals.pop())


@dataclass(frozen=True)
class Terms:
    """Each result element as a sum of terms, which `starts` divides among the elements.

    A term is an element of the operands laid end to end, times a weight or a second element.
    """

    operands: list[Value]
    starts: Any
    first: Any
    weights: Any = None
    second: Any = None

    @property
    def only_moves(self) -> bool:
        return self.second is None and bool(
            (self.weights == 1).all() and (np.diff(self.starts) <= 1).all()
        )


class _Probe:
    """Calls an operator on chosen elements. Linear ones give their terms away to it."""

    def __init__(self, call: Call, dtype: ArrayDType) -> None:
        assert call.op.derivative is not None
        self.call, self.dtype, self.places = call, dtype, call.op.derivative.positions
        self.operands = values_in(call.args[place] for place in self.places)
        self.ends = np.cumsum([value.size for value in self.operands])
        self.size, self.count = int(self.ends[-1]), call.results[0].size

    def is_possible(self) -> bool:
        fixed = [arg for place, arg in enumerate(self.call.args) if place not in self.places]
        return all(value.constant is not None for value in values_in(fixed))

    def __call__(self, elements: Any) -> Any:
        pieces = iter(np.split(elements.astype(self.dtype), self.ends[:-1]))

        def chosen(value: Value) -> Tensor:
            return wrap(next(pieces).reshape(value.shape))

        def fixed(value: Value) -> Tensor:
            return wrap(value.constant)

        args: list[Any] = []
        for place, arg in enumerate(self.call.args):
            args += map_args(chosen if place in self.places else fixed, Value, [arg])
        with GradMode(False):
            return self.call.op.call(*args)._data.ravel()

    def unit(self, position: int) -> Any:
        elements = np.zeros(self.size)
        elements[position] = 1
        return elements

    def terms(self, rows: Any, first: Any, weights: Any = None, second: Any = None) -> Terms | None:
        """The terms, if they also explain the kernel's result on random elements."""
        order = np.argsort(rows, kind="stable")
        if len(order) > _MOST_TERMS or not ((first >= 0) & (first < self.size)).all():
            return None
        sample = np.random.default_rng(0).uniform(0.5, 1.5, self.size).astype(self.dtype)
        factors = weights if second is None else sample.take(second, mode="clip")
        products = sample[first] * factors
        expected, scale = (
            np.bincount(rows, each, self.count) for each in (products, abs(products))
        )
        if not (abs(self(sample) - expected) <= 64 * np.finfo(self.dtype).eps * scale).all():
            return None
        starts = np.searchsorted(rows[order], np.arange(self.count + 1))
        if second is None:
            return Terms(self.operands, starts, first[order], weights=weights[order])
        return Terms(self.operands, starts, first[order], second=second[order])


def as_terms(call: Call, dtype: ArrayDType) -> Terms | None:
    """The terms of an operator that its derivative declares linear, or bilinear."""
    derivative = call.op.derivative
    if not call.op.builtin:  # its kernel may read Python state, which probing would freeze
        return None
    if derivative is None or derivative.linearity is None or len(call.results) > 1:
        return None
    probe = _Probe(call, dtype)
    if not probe.is_possible() or not probe.size or not probe.count:
        return None
    if derivative.linearity == "linear":
        return _moved(probe) or _weighted(probe)
    return _paired(probe) if len(probe.operands) == 2 else None


def _moved(probe: _Probe) -> Terms | None:
    """If every element is a copy or zero, one call on the positions tells which."""
    sources = probe(np.arange(1, probe.size + 1))
    rows = np.flatnonzero(sources)
    if not np.isfinite(sources).all():
        return None
    return probe.terms(rows, sources[rows].astype(np.int64) - 1, weights=np.ones(len(rows)))


def _columns(columns: list[Any]) -> tuple[Any, Any, Any]:
    """The row, the column and the value of each nonzero."""
    matrix = np.array(columns)
    first, rows = np.nonzero(matrix)
    return rows, first, matrix[first, rows]


def _weighted(probe: _Probe) -> Terms | None:
    rows, first, weights = _columns([probe(probe.unit(i)) for i in range(probe.size)])
    return probe.terms(rows, first, weights=weights)


def _paired(probe: _Probe) -> Terms | None:
    """Each element of the first operand, against the second one's positions."""
    split = probe.operands[0].size
    positions = np.arange(1, probe.size + 1) * (np.arange(probe.size) >= split)
    rows, first, partners = _columns([probe(probe.unit(i) + positions) for i in range(split)])
    return probe.terms(rows, first, second=partners.astype(np.int64) - 1)
