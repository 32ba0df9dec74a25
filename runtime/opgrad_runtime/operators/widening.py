"""The `widen` field: float16 calls run in float32, where sums neither stall nor overflow."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opgrad_runtime.base.dtypes import DTYPES, FLOAT16, FLOAT32, ArrayDType
from opgrad_runtime.tensor.promotion import cast
from opgrad_runtime.tensor.tensor import Tensor, tensors_in

if TYPE_CHECKING:
    from opgrad_runtime.operators.operator import Operator


def all_half(op: Operator, args: Sequence[Any]) -> bool:
    """Whether no tensor is of a wider dtype, which would decide the result's or be refused.

    If the operator promotes, only the arguments that take part count.
    """
    promoted = [args[op.schema.positions[name]] for name in op.promoted] or args
    given = [each._data.dtype for each in tensors_in(promoted) if each._number is None]
    return all(dtype is FLOAT16 for dtype in given if dtype.kind in "fc")


def widened(op: Operator, args: Sequence[Any]) -> Any:
    result = op.call(*[_changed(each, FLOAT16, FLOAT32) for each in args])
    if len(op.schema.results) > 1:
        return op.pack([_changed(each, FLOAT32, FLOAT16) for each in result])
    return _changed(result, FLOAT32, FLOAT16)


def _changed(value: Any, old: ArrayDType, new: ArrayDType) -> Any:
    if isinstance(value, Tensor):
        return cast(value, new) if value._data.dtype is old else value
    if type(value) in (list, tuple):
        return type(value)([_changed(item, old, new) for item in value])
    return DTYPES[new] if value is DTYPES[old] else value
