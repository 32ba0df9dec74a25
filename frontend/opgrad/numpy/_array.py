"""The array: a tensor whose methods and operators mean what NumPy's do."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import opgrad
from opgrad.numpy import _keys
from opgrad.numpy._dtypes import ARRAY_TYPES
from opgrad.numpy._memory import (
    Array,
    Scalar,
    mapped,
    mark_saved,
    plain_value,
    plain_view,
    writable,
)
from opgrad.numpy._operands import as_dtype, require
from opgrad_runtime.base.state import state
from opgrad_runtime.methods.copying import of_class
from opgrad_runtime.methods.subclasses import Overriding
from opgrad_runtime.tensor.overrides import disabled, scope
from opgrad_runtime.tensor.tensor import Tensor
from opgrad_runtime.tensor.unwrapping import bottom, elements

_OPERANDS = (Tensor, int, float, complex, list, tuple, range, np.ndarray, np.generic)


def as_array(fresh: Tensor, *, may_be_scalar: bool = True) -> ndarray:
    """An array in place of a tensor that nothing else refers to."""
    return of_class(scalar if may_be_scalar and not fresh._data.ndim else ndarray, fresh)


def as_array_view(tensor: Tensor) -> ndarray:
    """An array that stands for `tensor`, which lives on. A scalar is copied."""
    if type(tensor) is scalar:
        return as_array(plain_value(tensor).clone(), may_be_scalar=False)
    with disabled():
        return as_array(tensor[...], may_be_scalar=False)


def _call(name: str, *args: Any, **options: Any) -> Any:
    return getattr(opgrad.numpy, name)(*args, **options)


def _on_plain_views(function: Callable[..., Any], args: Any, options: Any, finish: Any) -> Any:
    """Call one of opgrad's functions. An array that it writes to and returns comes back as such."""
    opened: list[tuple[Tensor, Tensor]] = []

    def open_(tensor: Tensor) -> Tensor:
        opened.append((plain_view(tensor), tensor))
        return opened[-1][0]

    def close(made: Tensor) -> Any:
        source = next((tensor for view, tensor in opened if view is made), None)
        if made.requires_grad and state.recording:
            for _, tensor in opened:
                mark_saved(tensor)
        return finish(made) if source is None else source

    result = function(*mapped(open_, args), **{k: mapped(open_, v) for k, v in options.items()})
    return mapped(close, result)


class ndarray(Array):
    """A tensor with the methods of NumPy's arrays. It also has those of a tensor that they lack."""

    __slots__ = ()
    _is_traceable = True

    def __new__(cls, shape: Any, dtype: Any = builtins.float) -> Any:
        return _call("empty", shape, dtype)

    def __class_getitem__(cls, _: Any) -> Any:
        return cls

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """opgrad's own functions take arrays, and give plain tensors."""
        return _on_plain_views(func, args, kwargs or {}, lambda made: made)

    # Transforms work on plain tensors, and give arrays back where they found them.

    def _as_leaf(self) -> Tensor:
        mark_saved(self)
        return plain_view(self)

    @staticmethod
    def _from_leaf(leaf: Tensor) -> Tensor:
        with disabled():
            return as_array(leaf[...])

    @property
    def shape(self) -> Any:
        return super().shape if scope.is_disabled else self._data.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        raise AttributeError("an array's `shape` cannot be set; use reshape")

    @property
    def dtype(self) -> Any:
        return super().dtype if scope.is_disabled else ARRAY_TYPES[self._data.dtype]

    @property
    def size(self) -> Any:
        return super().size if scope.is_disabled else self._data.size

    @property
    def strides(self) -> tuple[builtins.int, ...]:
        return tuple(step * self.itemsize for step in self.stride())

    @property
    def flags(self) -> Any:
        return bottom(self)._data.flags

    def tobytes(self, order: Any = "C") -> bytes:
        return elements(self).tobytes(order)

    @property
    def flat(self) -> _Flat:
        return _Flat(self)

    @flat.setter
    def flat(self, values: Any) -> None:
        self.flat[:] = values

    @property
    def grad(self) -> Any:
        found = super().grad
        return found if found is None or scope.is_disabled else as_array_view(found)

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        with disabled():
            vars(Tensor)["grad"].fset(self, grad if grad is None else plain_view(grad))

    def __getitem__(self, key: Any) -> Any:
        if scope.is_disabled:
            return Tensor.__getitem__(self, key)
        key = _keys.plain_key(key, self._data.ndim)
        if _keys.is_view(key, self._data.ndim):
            with disabled():
                return as_array(Tensor.__getitem__(self, key), may_be_scalar=False)
        picked = plain_value(self)[key]
        return as_array(picked if picked._view is None else picked.clone())

    def __setitem__(self, key: Any, value: Any) -> None:  # type: ignore[override]
        if scope.is_disabled:
            Tensor.__setitem__(self, key, value)
        else:
            _keys.assign(self, key, value)

    def __contains__(self, element: Any) -> builtins.bool:
        return builtins.bool((self == element).any())

    def __reversed__(self) -> Any:
        return iter(self[::-1])

    def __copy__(self) -> Any:
        return _call("copy", self)

    def __deepcopy__(self, memo: Any) -> Any:
        return super().__deepcopy__(memo) if self.is_leaf else _call("copy", self)

    def __round__(self, ndigits: builtins.int | None = None) -> Any:
        return round(self.item()) if ndigits is None else _call("round", self, ndigits)

    def _shown(self, show: Callable[[Any], str]) -> str:
        if self.is_meta or bottom(self)._data.shape != self._data.shape:  # as under vmap
            return repr(plain_value(self))
        return show(elements(self)[()] if type(self) is scalar else elements(self))

    def __repr__(self) -> str:
        return self._shown(repr)

    def __str__(self) -> str:
        return self._shown(str)

    def __format__(self, spec: str) -> str:
        return self._shown(lambda array: format(array, spec))


class scalar(ndarray, Scalar):
    """An element, or a result without dimensions. As for NumPy's scalars, `+=` makes a new one."""

    __slots__ = ()

    def __hash__(self) -> builtins.int:
        return id(self) if self.requires_grad else hash(self.item())


class _Flat:
    """An array's elements in row-major order."""

    def __init__(self, array: ndarray) -> None:
        self.base = array

    def __len__(self) -> int:
        return self.base.numel()

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.base.ravel())

    def __getitem__(self, key: Any) -> Any:
        return _call("copy", self.base.ravel())[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        _call("put", self.base, _call("arange", len(self))[key], values)


def _define(name: str, method: Callable[..., Any]) -> None:
    """The runtime turns handlers off to work on a subclass, and then means a tensor's methods."""

    @functools.wraps(method)
    def chosen(self: ndarray, *args: Any, **options: Any) -> Any:
        return (getattr(Tensor, name) if scope.is_disabled else method)(self, *args, **options)

    chosen.__name__, chosen.__qualname__ = name, f"ndarray.{name}"
    setattr(ndarray, name, chosen)


def _inherited(name: str) -> Callable[..., Any]:
    def method(self: ndarray, *args: Any, **options: Any) -> Any:
        if name.endswith("_") and not name.endswith("__"):
            writable(self)
            with disabled():  # it may change the shape, which a view could not pass on
                return getattr(Tensor, name)(self, *mapped(plain_view, args), **options)
        return _on_plain_views(getattr(Tensor, name), (self, *args), options, ndarray._from_leaf)

    return method


def _function(name: str) -> Callable[..., Any]:
    return lambda self, *args, **options: _call(name, self, *args, **options)


def _operator(name: str, *, reflected: bool = False, in_place: bool = False) -> Callable[..., Any]:
    def method(self: ndarray, other: Any) -> Any:
        if not isinstance(other, _OPERANDS):
            if name in ("equal", "not_equal") and (other is None or isinstance(other, str)):
                return _call("full", self.shape, name == "not_equal")
            return NotImplemented
        if in_place and type(self) is not scalar:
            return _call(name, self, other, out=self)
        return _call(name, other, self) if reflected else _call(name, self, other)

    return method


def _packed(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def _astype(
    self: ndarray, dtype: Any, order: Any = "K", casting: Any = "unsafe", *, copy: bool = True
) -> Any:
    if not np.can_cast(self._data.dtype, dtype, casting):
        raise TypeError(f"astype: {self.dtype} cannot become {dtype} by the rule {casting!r}")
    made = _call("array", self, dtype, copy=copy or None, order=order)
    return made[()] if type(self) is scalar else made


def _view(self: ndarray, dtype: Any = None) -> Any:
    view = plain_view(self)
    return as_array(view if dtype is None else view.view(as_dtype(dtype)), may_be_scalar=False)


def _item(self: ndarray, *position: Any) -> Any:
    if not position:
        return Tensor.item(self)
    key = _packed(position)
    return (self if isinstance(key, tuple) else self.flat)[key].item()


def _in_place(name: str) -> Callable[..., None]:
    def method(self: ndarray, *args: Any, **options: Any) -> None:
        self[...] = _call(name, self, *args, **options)

    return method


def _to_device(self: ndarray, device: Any, /, *, stream: Any = None) -> Any:
    require("stream", stream, None)
    return self.to(device)


def _part(name: str, getter: str) -> property:
    def get(self: ndarray) -> Any:
        return getattr(super(ndarray, self), name) if scope.is_disabled else _call(getter, self)

    def set_(self: ndarray, value: Any) -> None:
        if name == "imag" and not self.is_complex():
            raise TypeError("a real array has no imaginary part to set")
        get(self)[...] = value

    return property(get, set_)


_FUNCTIONS = """all any argmax argmin argpartition argsort choose conj conjugate cumprod cumsum
    diagonal dot max mean min nonzero prod put ravel repeat round searchsorted squeeze std sum
    swapaxes take trace var"""
_ARITHMETIC = {
    **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"},
    **{"floordiv": "floor_divide", "mod": "remainder", "matmul": "matmul", "divmod": "divmod"},
    **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
    **{"lshift": "left_shift", "rshift": "right_shift"},
}
_COMPARISONS = {
    **{"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal"},
    **{"gt": "greater", "ge": "greater_equal"},
}
_UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}
_METHODS: dict[str, Callable[..., Any]] = {
    **{name: _inherited(name) for name in vars(Overriding) if not name.startswith("_")},
    **{name: _function(name) for name in _FUNCTIONS.split()},
    **{f"__{op}__": _function(name) for op, name in _UNARY.items()},
    **{f"__{op}__": _operator(name) for op, name in (_ARITHMETIC | _COMPARISONS).items()},
    **{f"__r{op}__": _operator(name, reflected=True) for op, name in _ARITHMETIC.items()},
    **{f"__i{op}__": _operator(n, in_place=True) for op, n in _ARITHMETIC.items() if op != n},
    **{f"__i{op}__": _operator(op, in_place=True) for op in ("add", "matmul")},
    "astype": _astype,
    "clip": lambda self, min=None, max=None, **options: _call("clip", self, min, max, **options),
    "compress": lambda self, condition, axis=None: _call("compress", condition, self, axis),
    "copy": lambda self, order="C": _astype(self, self.dtype, order),
    "fill": lambda self, value: _keys.assign(self, ..., value),
    "flatten": lambda self, order="C": _call("copy", _call("ravel", self, order)),
    "item": _item,
    "partition": _in_place("partition"),
    "reshape": lambda self, *shape, **options: _call("reshape", self, _packed(shape), **options),
    "sort": _in_place("sort"),
    "to_device": _to_device,
    "transpose": lambda self, *axes: _call("transpose", self, _packed(axes) if axes else None),
    "view": _view,
}
for _name, _method in _METHODS.items():
    _define(_name, _method)
for _name, _getter in {"T": "transpose", "mT": "matrix_transpose"}.items():
    setattr(ndarray, _name, _part(_name, _getter))
for _name in ("real", "imag"):
    setattr(ndarray, _name, _part(_name, _name))
