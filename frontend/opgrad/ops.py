"""Every operator by its qualified name, as in `opgrad.ops.mylib.scale(x)`."""

from __future__ import annotations

from typing import Any

from opgrad import _compat
from opgrad_runtime.base.schema import did_you_mean as _did_you_mean
from opgrad_runtime.operators.operator import OPERATORS as _OPERATORS
from opgrad_runtime.tensor.arguments import overloaded as _overloaded
from opgrad_runtime.tensor.deferred import load_topics as _load_topics

__all__: list[str] = []
__dir__ = __all__.copy


class _Name:
    """A library, a namespace, an operator or an overload. It is looked up when it is used."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, part: str) -> _Name:
        name = f"{self._name}{'.' if '::' in self._name else '::'}{part}"
        if name.removesuffix(".default") not in _OPERATORS and not self._below(name):
            public = [each for each in _OPERATORS if "::_" not in each]
            raise AttributeError(f"there is no operator {name}{_did_you_mean(name, public)}")
        return _Name(name)

    @staticmethod
    def _below(name: str) -> list[str]:
        return [each for each in _OPERATORS if each.startswith(f"{name}.")]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        exact = self._name.removesuffix(".default")
        names = [exact] if exact != self._name else [exact, *self._below(exact)]
        found = [_OPERATORS[name] for name in names if name in _OPERATORS]
        if not found:
            raise TypeError(f"{self._name} is not an operator")
        if len(found) == 1:
            return found[0].function(*args, **kwargs)
        return _overloaded(exact, __name__, [(op, op.function) for op in found])(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<operator name {self._name}>"


def __getattr__(library: str) -> Any:
    if library.startswith("__") or library == "load_library":
        return _compat.find(__name__, library)
    _load_topics()
    return _Name(library)
