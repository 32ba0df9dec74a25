"""Python's operators, on an operand that has a `__torch_function__` or is of an unknown type."""

from __future__ import annotations

from typing import Any

from opgrad_runtime.tensor import overrides
from opgrad_runtime.tensor.arguments import OPERANDS, conversion_hint, is_foreign_array, type_name
from opgrad_runtime.tensor.tensor import Tensor

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
_FORWARD = {f"__r{name}__": f"__{name}__" for name in _ARITHMETIC}
BINARY = {
    *(f"__{prefix}{name}__" for name in _ARITHMETIC for prefix in ("", "r", "i")),
    *(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")),
}
# The method that a handler is given for a Python operator, where PyTorch gives one.
_METHODS = {
    **{f"__{name}__": name for name in ("add", "sub", "mul", "matmul", "pow", "neg", "abs")},
    **{f"__{name}__": name for name in ("ne", "lt", "le", "gt", "ge")},
    **{f"__i{name}__": f"{name}_" for name in ("add", "sub", "mul", "pow")},
    **{"__radd__": "add", "__rmul__": "mul", "__pos__": "positive"},
    **{"__truediv__": "div", "__itruediv__": "div_"},
    **{"__mod__": "remainder", "__imod__": "remainder_"},
}


def method_for(name: str) -> Any:
    return getattr(Tensor, _METHODS.get(name, name))


def is_unusual(operand: Any) -> bool:
    """Whether a Python operator must leave `operand` to its handler, or to its own method."""
    return not isinstance(operand, OPERANDS) or bool(overrides.overriding((operand,)))


def call_operator(name: str, tensor: Tensor, other: Any) -> Any:
    """A binary operator for which either operand has a handler, or `other` is no operand."""
    if not (isinstance(other, OPERANDS) or hasattr(type(other), "__torch_function__")):
        return _decline(name, other)
    if is_foreign_array(other) and not overrides.overriding((other,)):
        return _decline(name, other)
    if name in _FORWARD and isinstance(other, Tensor):  # Python asks a subclass on the right first
        name, tensor, other = _FORWARD[name], other, tensor
    return overrides.offer(method_for(name), (tensor, other), {})


def _decline(name: str, other: Any) -> Any:
    if is_foreign_array(other):
        hint = conversion_hint([other])
        raise TypeError(f"{name}: the operand must be Tensor, got {type_name(other)}{hint}")
    return NotImplemented
