"""Teaches Numba the vectors of `lanes`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

from opgrad_runtime.arrays.jit import lanes
from opgrad_runtime.arrays.jit.vectors import LANE, call, splat


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.count = dtype, lanes.BYTES * 8 // dtype.bitwidth
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _define(function: Any, typer: Callable[..., Any], *kinds: Any) -> Callable[[Any], Any]:
    type_callable(function)(lambda _context: typer)
    return lower_builtin(function, *kinds)  # type: ignore[no-any-return]


def _in_matrix(matrix: Any, row: Any, column: Any) -> Vector | None:
    fits = isinstance(matrix, types.Array) and matrix.ndim == 2 and matrix.layout == "C"
    return Vector(matrix.dtype) if fits and isinstance(matrix.dtype, types.Float) else None


def _stored(matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    return types.none if vector == _in_matrix(matrix, row, column) else None


def _one(vector: Any) -> Any:
    return vector if isinstance(vector, Vector) else None


def _two(first: Any, second: Any) -> Any:
    return _one(first) if first == second else None


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    matrix = context.make_array(kind)(context, builder, args[0])
    place = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    element = cgutils.get_item_pointer(context, builder, kind, matrix, place)
    return builder.bitcast(element, context.get_value_type(Vector(kind.dtype)).as_pointer())


def _shuffled(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(LANE, len(places))(list(places)))


def _intrinsic(name: str) -> Callable[..., Any]:
    def lower(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.return_type
        return call(builder, f"{name}.v{vector.count}f{vector.dtype.bitwidth}", args[0].type, *args)

    return lower


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda _context, builder, _signature, args: getattr(builder, name)(
        *args, flags=("contract",)
    )


@_define(lanes.load, _in_matrix, types.Array, types.Integer, types.Integer)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_address(context, builder, signature, args), align=4)


@_define(lanes.store, _stored, types.Array, types.Integer, types.Integer, Vector)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    builder.store(args[3], _address(context, builder, signature, args), align=4)
    return context.get_dummy_value()


@_define(lanes.spread, lambda x: Vector(x) if isinstance(x, types.Float) else None, types.Float)
def _spread(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return splat(builder, args[0], signature.return_type.count)


@_define(lanes.total, lambda vector: vector.dtype if _one(vector) else None, Vector)
def _total(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    vector = args[0]
    while half := vector.type.count // 2:
        halves = [_shuffled(builder, vector, range(start, start + half)) for start in (0, half)]
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, LANE(0))


@_define(lanes.times_sign, _two, Vector, Vector)
def _times_sign(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count, width = signature.return_type.count, signature.return_type.dtype.bitwidth
    integers, zero = ir.VectorType(ir.IntType(width), count), args[0].type(None)
    bits, other_bits = (builder.bitcast(each, integers) for each in args)
    sign = builder.and_(other_bits, integers([-(1 << width - 1)] * count))
    signed = builder.bitcast(builder.xor(bits, sign), zero.type)
    return builder.select(builder.fcmp_ordered("==", args[1], zero), zero, signed)


_define(lanes.sqrt, _one, Vector)(_intrinsic("sqrt"))
_define(abs, _one, Vector)(_intrinsic("fabs"))
for _operator in (operator.add, operator.sub, operator.mul):
    _define(_operator, _two, Vector, Vector)(_arithmetic(f"f{_operator.__name__}"))
